/* Checking a sample of a GEMM on the host. */
#include "ops/gemm/gemm.h"

#include "core/blocks.h"
#include "core/sample.h"

#include <float.h>

#define WIDENED_DEPTH MOST_BLOCK_VALUES

static char *row_of(const struct tensor *c, uint64_t batch, uint64_t row)
{
    return c->data.host + type_size(c->type, batch * c->steps[GEMM_BATCH] + row * c->steps[GEMM_M]);
}

/* From memory where element (i, k) is at data[i * step + k * k_step]. */
static void panel_pack(const struct panel *panel, const float *data, uint64_t step, uint64_t k_step)
{
    data += panel->first * step + panel->first_k * k_step;
    uint64_t count = panel->count, depth = panel->depth, pitch = panel->pitch, i = 0;
    float *out = panel->out;
    if (step == 1 && count == PANEL_MAX_COUNT) {
        for (uint64_t k = 0; k < depth; k++)
            memcpy(out + k * pitch, data + k * k_step, PANEL_MAX_COUNT * sizeof *out);
        return;
    }
    /* Four lines at a time: sixteen whose pitch is a power of two would push each other out of the
     * cache. */
    for (; k_step == 1 && i + 4 <= count; i += 4) {
        const float *line = data + i * step;
        for (uint64_t k = 0; k < depth; k++) {
            const float four[] = {line[k], line[step + k], line[2 * step + k], line[3 * step + k]};
            memcpy(out + k * pitch + i, four, sizeof four);
        }
    }
    for (; i < count; i++)
        for (uint64_t k = 0; k < depth; k++)
            out[k * pitch + i] = data[i * step + k * k_step];
}

/* Elements are widened along memory, and then transposed as floats are. */
static void pack_narrow(pk_type type, const char *data, uint64_t step, uint64_t k_step,
                        const struct panel *panel)
{
    data += type_size(type, panel->first * step + panel->first_k * k_step);
    if (k_step != 1) {
        for (uint64_t k = 0; k < panel->depth; k++)
            widen_values(type, data + type_size(type, k * k_step), panel->count,
                         panel->out + k * panel->pitch);
        return;
    }
    float lines[PANEL_MAX_COUNT * WIDENED_DEPTH];
    for (uint64_t k = 0; k < panel->depth; k += WIDENED_DEPTH) {
        struct panel part = {.count = panel->count,
                             .depth = min_u64(WIDENED_DEPTH, panel->depth - k),
                             .pitch = panel->pitch,
                             .out = panel->out + k * panel->pitch};
        for (uint64_t i = 0; i < part.count; i++)
            widen_values(type, data + type_size(type, i * step + k), part.depth,
                         lines + i * WIDENED_DEPTH);
        panel_pack(&part, lines, WIDENED_DEPTH, 1);
    }
}

void gemm_pack_panel(const struct tensor *t, uint64_t batch_step, uint64_t step, uint64_t k_step,
                     const struct panel *panel)
{
    const char *data = t->data.host + type_size(t->type, panel->batch * batch_step);
    if (t->type == PK_TYPE_F32)
        panel_pack(panel, (const float *)data, step, k_step);
    else
        pack_narrow(t->type, data, step, k_step, panel);
}

static void pack_a(const void *call, const struct panel *panel)
{
    const struct tensor *a = &((const struct call *)call)->operands[GEMM_A];
    gemm_pack_panel(a, a->steps[GEMM_BATCH], a->steps[GEMM_M], a->steps[GEMM_K], panel);
}

static void pack_b(const void *call, const struct panel *panel)
{
    const struct tensor *b = &((const struct call *)call)->operands[GEMM_B];
    gemm_pack_panel(b, b->steps[GEMM_BATCH], b->steps[GEMM_N], b->steps[GEMM_K], panel);
}

/* The product's `call` is that of a sample. */
static void load(const void *call, uint64_t batch, uint64_t row, const struct output_row *out)
{
    const struct call *g = call;
    const struct sample *s = call;
    const struct tensor *c = call_output(g), *bias = &g->operands[GEMM_BIAS];
    const char *found = row_of(c, batch, row);
    const char *before = g->reads_output ? row_of(&s->before, batch, row) : NULL;
    for (uint64_t j = 0; j < g->extents[GEMM_N]; j++) {
        double old = before ? gemm_params(g)->beta * element_value(before, c->type, j) : 0;
        uint64_t at = bias->row_axis == GEMM_M ? row : j;
        double added = bias->type ? element_value(bias->data.host, bias->type, at) : 0;
        out->found[j] = element_value(found, c->type, j);
        out->added[j] = old + added;
        out->added_magnitude[j] = fabs(old) + fabs(added);
    }
}

void gemm_sample(struct sample *sample)
{
    const struct call *g = &sample->part;
    if (sample->budget != SIZE_OVERFLOW) {
        /* An activation rules out the projection, so every row costs a pass over B. */
        uint64_t side = product_window(g->extents[GEMM_K], sample->budget);
        sample_narrow(sample, GEMM_BATCH, 1);
        sample_narrow(sample, GEMM_M, gemm_params(g)->activation ? 1 : side);
        sample_narrow(sample, GEMM_N, side);
    }
    sample->floats = product_check_floats(gemm_size(g));
}

pk_status gemm_verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    _Static_assert(offsetof(struct sample, call) == 0, "load() takes the one for the other");
    const struct call *g = &sample->call;
    const struct gemm_params *p = gemm_params(g);
    /* A GPU may take a subnormal value for zero: beta, or an element of C or the bias. */
    if (fpclassify(p->beta) == FP_SUBNORMAL)
        return PK_OK;
    struct product_source source = {sample, pack_a, pack_b, load};
    struct product_form form = {p->alpha, (1 + fabsf(p->beta)) * (double)FLT_MIN,
                                call_output(g)->type, p->activation, sample->is_example};
    return product_verify(gemm_size(g), &source, form, sample->random);
}
