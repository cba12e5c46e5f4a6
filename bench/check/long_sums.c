/* Products with few outputs and very many terms, all positive. Terms that are all the same round
 * one way, and those of a uniform spread lose their smallest. */
#include "check/trial.h"
#include "reference_conv.h"
#include "reference_gemm.h"

#include <math.h>

#define MOST_OUTPUTS 12

bool takes_long_sums(pk_context *ctx, struct lab_variant variant)
{
    /* A software driver takes seconds over a large tile. */
    bool affordable = variant.tile_m <= 32 || pk_context_route(ctx)->type != PK_DEVICE_CPU;
    return affordable && variant.types[0] != PK_TYPE_I8;
}

static uint64_t choose_length(struct trial *t)
{
    uint64_t least = t->clamped ? 600 : !t->variant.name ? 200000 : trial_on_card(t) ? 30000 : 8000;
    return trial_between(t, least, least + least / 2);
}

/* Gives the operand, which has its type, a place and values, and those as floats too. */
static pk_status fill(struct trial *t, const char *name, uint64_t count, pk_operand *operand,
                      float **values)
{
    pk_type type = operand->type = operand->type ? operand->type : PK_TYPE_F32;
    uint64_t element = reference_type_bytes(type);
    void *stored = NULL;
    TRY(trial_alloc(t, count * sizeof **values, values));
    TRY(trial_alloc(t, count * element, &stored));
    random_floats(&t->random, *values, count);
    for (uint64_t i = 0; i < count; i++)
        reference_store(stored, type, i, fabsf((*values)[t->number % 2 ? 0 : i]));
    reference_widen(stored, type, 0, count, *values);
    struct placed placed;
    TRY(place(t, name, stored, count * element, element, &placed));
    *operand = pk_typed(placed.operand, type);
    return PK_OK;
}

static pk_status judge(float found, struct expected sum, const char *name, uint64_t index)
{
    return reference_compare(found, sum.value, LONG_SUM_ERROR * sum.value, name, index);
}

pk_status try_long_gemm(struct trial *t)
{
    const struct lab_variant *v = &t->variant;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    float *a = NULL, *b = NULL, c[MOST_OUTPUTS] = {0};
    g.m = 2;
    g.n = 3;
    g.k = choose_length(t);
    /* A batch goes in longer slices, which are held to the bound only on terms that vary. */
    g.batch = t->number % 2 ? 1 : trial_between(t, 1, 2);
    g.transpose_a = !v->any_layout && v->transpose_a;
    g.transpose_b = !v->name || v->any_layout || v->transpose_b;
    g.lda = g.transpose_a ? g.m : g.k;
    g.ldb = g.transpose_b ? g.k : g.n;
    g.stride_a = g.m * g.k;
    g.stride_c = g.m * g.n;
    g.a.type = v->types[0];
    g.b.type = v->types[1];
    g.c = pk_host(c);
    TEXT_APPEND(t->what, "k=%" PRIu64 " batch=%" PRIu64, g.k, g.batch);
    TRY(fill(t, "a", g.batch * g.stride_a, &g.a, &a));
    TRY(fill(t, "b", g.n * g.k, &g.b, &b));
    TRY(pk_gemm(t->queue, &g));
    trial_note_call(t);

    float *row = NULL, *column = NULL;
    TRY(trial_alloc(t, g.k * sizeof *row, &row));
    TRY(trial_alloc(t, g.k * sizeof *column, &column));
    g.a = pk_typed(pk_host(a), PK_TYPE_F32);
    g.b = pk_typed(pk_host(b), PK_TYPE_F32);
    for (uint64_t i = 0; i < g.batch * g.stride_c; i++) {
        reference_gemm_row(&g, i / g.stride_c, i / g.n % g.m, row);
        reference_gemm_column(&g, 0, i % g.n, column);
        TRY(judge(c[i], reference_dot(row, column, g.k), "c", i));
    }
    return PK_OK;
}

pk_status try_long_conv(struct trial *t)
{
    const struct lab_variant *v = &t->variant;
    pk_conv_desc d = PK_CONV_DESC_INIT;
    float *x = NULL, *w = NULL, y[MOST_OUTPUTS] = {0};
    /* Some software drivers take no longer filter. */
    uint64_t taps = min_u64(choose_length(t), trial_on_card(t) ? 300000 : 16000);
    d.flags = v->any_layout || v->transpose_b ? PK_CHANNELS_LAST : 0;
    d.batch = d.stride_height = d.stride_width = d.dilation_height = d.dilation_width = 1;
    d.out_channels = 4;
    d.groups = v->depthwise ? d.out_channels : 1;
    d.kernel_height = v->winograd ? 3 : 1;
    d.kernel_width = v->depthwise ? taps : v->pointwise ? 1 : 3;
    d.in_channels = v->depthwise ? d.groups : taps / d.kernel_height / d.kernel_width / 4 * 4;
    if (v->winograd)
        d.in_channels = min_u64(d.in_channels, 4096); /* the most that it takes */
    d.height = d.kernel_height;
    d.width = d.kernel_width + 2;
    d.x.type = d.w.type = v->types[0];
    d.y = pk_host(y);
    struct conv_shape shape = reference_conv_shape(&d);
    TEXT_APPEND(t->what, "taps=%" PRIu64, shape.taps);
    TRY(fill(t, "x", shape.x_count, &d.x, &x));
    TRY(fill(t, "w", shape.w_count, &d.w, &w));
    TRY(pk_conv(t->queue, &d));
    trial_note_call(t);
    for (uint64_t i = 0; i < shape.y_count; i++)
        TRY(judge(y[i], reference_conv_dot(&d, x, w, i), "y", i));
    return PK_OK;
}
