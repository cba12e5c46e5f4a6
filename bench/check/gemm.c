/* Gives a case of GEMM its data, runs it and judges it. */
#include "check/gemm_case.h"
#include "reference_gemm.h"

#include <math.h>
#include <string.h>

#define SAMPLES 100000
#define FREE_SCRATCH (64 * KIB)

/* A batch of matrices as it lies in memory. */
struct stored {
    const char *name;
    pk_type type;
    uint64_t lines, length, count; /* stored rows or columns, their length, and matrices */
    uint64_t ld, stride, span;     /* in elements */
    uint8_t *values;               /* the gaps hold NaN, or -1 */
    struct placed placed;
};

enum {
    A,
    B,
    C,
    BIAS,
    OPERANDS
};

static struct stored shape(const char *name, pk_type type, uint64_t rows, uint64_t columns,
                           bool flipped, uint64_t count)
{
    return (struct stored){name,  type,          flipped ? columns : rows, flipped ? rows : columns,
                           count, .values = NULL};
}

static uint64_t pad(struct trial *t, uint64_t size, uint64_t vector, bool aligned)
{
    uint64_t style = aligned ? 2 : trial_between(t, 0, 2);
    return style == 0   ? size
           : style == 1 ? size + trial_between(t, 1, 9)
                        : round_up(size, vector) + vector * trial_between(t, 0, 1);
}

static void lay_out(struct trial *t, struct stored *s, bool aligned, bool may_share)
{
    uint64_t vector = 16 / reference_type_bytes(s->type);
    if (s->count > 1 && may_share && trial_one_in(t, 3))
        s->count = 1;
    if (s->count > 1 && trial_one_in(t, 3)) {
        /* Side by side, as the heads of attention are. */
        s->stride = pad(t, s->length, vector, aligned);
        s->ld = pad(t, s->count * s->stride, vector, aligned);
    } else {
        s->ld = pad(t, s->length, vector, aligned);
        s->stride = s->count > 1 ? pad(t, s->lines * s->ld, vector, aligned) : 0;
    }
    s->span = size_span(s->count, size_span(s->lines, s->length, s->ld), s->stride);
    TEXT_APPEND(t->what, " ld%s=%" PRIu64, s->name, s->ld);
    if (s->stride)
        TEXT_APPEND(t->what, "/%" PRIu64, s->stride);
}

static uint64_t line_offset(const struct stored *s, uint64_t line)
{
    return (line / s->lines * s->stride + line % s->lines * s->ld) * reference_type_bytes(s->type);
}

/* An operand that must not be read is NaN throughout. */
static pk_status fill(struct trial *t, struct stored *s, bool exact, bool readable, bool aligned)
{
    uint64_t element = reference_type_bytes(s->type);
    TRY(trial_alloc(t, s->span * element, &s->values));
    /* Bytes of one sign make sums that f32 cannot hold. */
    bool large = s->type == PK_TYPE_I8 && exact;
    for (uint64_t line = 0; readable && s->span && line < s->count * s->lines; line++) {
        uint8_t *values = s->values + line_offset(s, line);
        random_elements(&t->random, values, s->type, s->length, exact);
        for (uint64_t i = 0; large && i < s->length; i++)
            values[i] = 0x80 | (values[i] & 0x0F);
    }
    TRY(place(t, s->name, s->values, s->span * element, aligned ? 16 : element, &s->placed));
    s->placed.operand.type = s->type;
    return PK_OK;
}

static pk_status make_operands(struct trial *t, struct gemm_case *c, struct stored *s)
{
    pk_gemm_desc *g = &c->desc;
    bool flip = g->flags & PK_COLUMN_MAJOR;
    s[A] = shape("a", g->a.type, g->m, g->k, flip != !!g->transpose_a, g->batch);
    s[B] = shape("b", g->b.type, g->k, g->n, flip != !!g->transpose_b, g->batch);
    s[C] = shape("c", g->c.type, g->m, g->n, flip, g->batch);
    s[BIAS] = shape("bias", g->bias.type, 1, g->flags & PK_BIAS_PER_ROW ? g->m : g->n, false, 1);
    for (int i = A; i <= C; i++) {
        bool aligned = i == C ? c->aligned_out : c->aligned_in;
        lay_out(t, &s[i], aligned, i != C);
        TRY(fill(t, &s[i], c->exact, (i == C ? g->beta : g->alpha) != 0, aligned));
    }
    if (c->has_bias) {
        s[BIAS].span = s[BIAS].length;
        TRY(fill(t, &s[BIAS], c->exact, true, false));
        g->bias = s[BIAS].placed.operand;
    }
    g->a = s[A].placed.operand, g->b = s[B].placed.operand, g->c = s[C].placed.operand;
    g->lda = s[A].ld, g->ldb = s[B].ld, g->ldc = s[C].ld;
    g->stride_a = s[A].stride, g->stride_b = s[B].stride, g->stride_c = s[C].stride;
    return PK_OK;
}

/* The plan sees only what it prepares, and often another size of the other input. */
static pk_status call_through_plan(struct trial *t, const struct gemm_case *c)
{
    pk_gemm_desc planned = c->desc, call = c->desc;
    planned.flags |= c->prepare;
    planned.c = (pk_operand){.type = call.c.type};
    *(c->prepare & PK_PREPARE_A ? &call.a : &planned.a) = (pk_operand){.type = call.a.type};
    *(c->prepare & PK_PREPARE_B ? &call.b : &planned.b) = (pk_operand){.type = call.b.type};
    if (!(c->prepare & PK_PREPARE_A) && trial_one_in(t, 2))
        planned.m = trial_between(t, 1, call.m);
    if (!(c->prepare & PK_PREPARE_B) && trial_one_in(t, 2))
        planned.n = trial_between(t, 1, call.n);
    TEXT_APPEND(t->what, " planned=%" PRIu64 "x%" PRIu64, planned.m, planned.n);
    pk_plan *plan = NULL;
    TRY(pk_wait(t->queue, PK_FOREVER));
    TRY(pk_plan_gemm(t->ctx, &planned, &plan));
    call.plan = plan;
    pk_status status = pk_gemm(t->queue, &call);
    pk_plan_free(plan);
    return status;
}

static pk_status check_scratch(const struct stored *s, uint64_t scratch)
{
    uint64_t bytes = 0;
    for (int i = 0; i < OPERANDS && s[i].values; i++) {
        const pk_buffer *buffer = s[i].placed.operand.buffer;
        if (!buffer || pk_buffer_host(buffer))
            return PK_OK; /* staging is scratch too */
        bytes += s[i].count * s[i].lines * s[i].length * reference_type_bytes(s[i].type);
    }
    if (scratch <= max_u64(bytes, FREE_SCRATCH))
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT,
                "it took %" PRIu64 " bytes of scratch for operands of %" PRIu64, scratch, bytes);
}

static pk_status judge_values(struct trial *t, const pk_gemm_desc *g, bool sampled,
                              enum summation summation, const void *found)
{
    float *rows = NULL, *columns = NULL;
    TRY(trial_alloc(t, g->m * g->k * sizeof *rows, &rows));
    TRY(trial_alloc(t, g->n * g->k * sizeof *columns, &columns));
    uint64_t count = g->m * g->n, longest_step = sampled ? 2 * count / SAMPLES + 1 : 1;
    for (uint64_t item = 0; item < g->batch; item++) {
        for (uint64_t row = 0; row < g->m; row++)
            reference_gemm_row(g, item, row, rows + row * g->k);
        for (uint64_t column = 0; column < g->n; column++)
            reference_gemm_column(g, item, column, columns + column * g->k);
        for (uint64_t i = 0; i < count; i += sampled ? trial_between(t, 1, longest_step) : 1) {
            struct gemm_index at = {item, i / g->n, i % g->n};
            struct expected dot =
                reference_dot(rows + at.row * g->k, columns + at.column * g->k, g->k);
            struct bound bound = reference_gemm_bound(g, at, dot, summation, 1);
            uint64_t index = reference_gemm_c_index(g, at);
            pk_status status = reference_compare(reference_load(found, g->c.type, index),
                                                 bound.value, bound.tolerance, "c", index);
            if (status != PK_OK) {
                TEXT_APPEND(t->what, "; product %" PRIu64 ", row %" PRIu64 ", column %" PRIu64,
                            item, at.row, at.column);
                return status;
            }
        }
    }
    return PK_OK;
}

/* Spoils `found`: with its matrices put back, it must be what it was before the call. */
static pk_status judge_gaps(const struct stored *c, uint8_t *found)
{
    uint64_t element = reference_type_bytes(c->type);
    for (uint64_t line = 0; c->span && line < c->count * c->lines; line++)
        memcpy(found + line_offset(c, line), c->values + line_offset(c, line), c->length * element);
    if (memcmp(found, c->values, c->span * element) == 0)
        return PK_OK;
    uint64_t byte = 0;
    while (found[byte] == c->values[byte])
        byte++;
    return FAIL(PK_ERROR_WRONG_RESULT, "c[%" PRIu64 "], in a gap, was written", byte / element);
}

pk_status try_gemm(struct trial *t)
{
    struct gemm_case c;
    struct stored s[OPERANDS];
    gemm_case_choose(t, &c);
    TRY(make_operands(t, &c, s));
    trial_squeeze(t, 0, max_u64(max_u64(s[A].placed.bytes, s[B].placed.bytes), s[C].placed.bytes));
    TRY(c.prepare ? call_through_plan(t, &c) : pk_gemm(t->queue, &c.desc));

    struct lab_variant ran = {0};
    const pk_call_info *call = trial_note_call(t);
    if (call && lab_find_variant(t->ctx, call->variant, &ran))
        TRY(check_scratch(s, call->scratch_bytes));

    uint8_t *found = NULL;
    TRY(trial_alloc(t, s[C].placed.bytes, &found));
    TRY(collect(t, &s[C].placed, found));
    pk_gemm_desc g = c.desc;
    pk_operand *operands[OPERANDS] = {&g.a, &g.b, &g.c, &g.bias};
    for (int i = 0; i < OPERANDS && s[i].values; i++) {
        if (i != C)
            TRY(check_unchanged(t, &s[i].placed));
        *operands[i] = (pk_operand){.host = s[i].values, .type = s[i].type};
    }
    enum summation summation = c.exact ? SUM_EXACT : ran.matrix_units ? SUM_TRUNCATED : SUM_ROUNDED;
    TRY(judge_values(t, &g, c.sampled, summation, found));
    return judge_gaps(&s[C], found);
}
