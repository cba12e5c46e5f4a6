/* Reading quantised tensors, writing rows of a cache, and rounding rows to i8. */
#include "tensors.h"

#include <math.h>

#define FORMAT_COUNT (PK_TYPE_IQ4_XS - PK_TYPE_Q4_0 + 1)

static uint64_t some(struct trial *t, uint64_t most)
{
    return trial_between(t, 1, t->quick ? 2 : trial_on_card(t) ? 4 * most : most);
}

/* ---- Dequantising, by pk_convert() or pk_gather() ---- */

static pk_status dequantize(const struct workload *w, const struct placement *p)
{
    pk_gather_desc d = PK_GATHER_DESC_INIT;
    d.x = placed_tensor(w, p, X);
    d.indices = placed_tensor(w, p, INDICES);
    d.y = placed_tensor(w, p, Y);
    return w->size[INDICES] ? pk_gather(p->queue, &d) : pk_convert(p->queue, d.y, d.x);
}

static pk_status judge_decoded(struct line *line)
{
    const pk_tensor *x = &line->workload->tensors[X], *indices = &line->workload->tensors[INDICES];
    uint64_t row = line->first / line->width;
    double entry = load_or(indices, reference_offset(indices, indices, row), (double)row);
    bool is_inside = entry >= 0 && entry * (double)line->width < (double)reference_count(x);
    uint64_t start = is_inside ? reference_offset(x, x, (uint64_t)entry * line->width) : 0;
    for (uint64_t i = 0; i < line->width; i++)
        TRY(line_expect(line, i, is_inside ? load_or(x, start + i, 0) : 0, 0));
    return PK_OK;
}

static pk_status draw_decoded(struct trial *t, struct workload *w)
{
    pk_type type =
        PK_TYPE_Q4_0 +
        (t->variant.name && !t->quick ? t->number : trial_between(t, 0, 99)) % FORMAT_COUNT;
    uint64_t width = reference_block(type) * some(t, 3), rows = some(t, 12), batch = some(t, 2);
    DRAW_TENSOR(t, w, Y, draw_float_type(t), trial_between(t, 0, 2) * 4, batch, rows, width);
    t->least_binding = longest_row(w);
    if (trial_one_in(t, 2)) {
        DRAW_TENSOR(t, w, X, type, 1, batch, rows, width);
        return PK_OK;
    }
    DRAW_TENSOR(t, w, X, type, 1, some(t, 40), width);
    DRAW_TENSOR(t, w, INDICES, PK_TYPE_I32, 0, batch, rows);
    return draw_indices(t, w, INDICES, w->tensors[X].shape[0]);
}

const struct bench_op dequantize_bench = {
    .name = "dequantize",
    .variants = "tensor.dequantize",
    .operands = {"x", "indices", "y"},
    .family = &(const struct tensor_family){PK_OP_DEQUANTIZE, judge_decoded},
    .enqueue = dequantize,
    .judge = judge_lines,
    .parts =
        (const struct check_part[]){{"dequantize", FORMAT_COUNT, 6, 26, .draw = draw_decoded}, {0}},
};

/* ---- Scattering, and pk_convert() into blocks ---- */

static pk_status scatter(const struct workload *w, const struct placement *p)
{
    pk_scatter_desc d = {sizeof d, 0, placed_tensor(w, p, X), placed_tensor(w, p, INDICES),
                         placed_tensor(w, p, Y)};
    return w->size[INDICES] ? pk_scatter(p->queue, &d) : pk_convert(p->queue, d.y, d.x);
}

/* Half a step of its block, or a whole one for a value that Q4_0 clips. */
static double rounding_of_block(const pk_tensor *x, uint64_t number, pk_type type)
{
    double top = 0, value = load_or(x, reference_offset(x, x, number), 0);
    for (uint64_t i = number / 32 * 32; i < number / 32 * 32 + 32; i++)
        top = fmax(top, fabs(load_or(x, reference_offset(x, x, i), 0)));
    double steps = type == PK_TYPE_Q8_0 ? 254 : fabs(value) > top * 15 / 16 ? 8 : 16;
    return top * (1 / steps + 0x1p-10);
}

static pk_status judge_scattered(struct line *line)
{
    const pk_tensor *all = line->workload->tensors, *x = &all[X], *y = &all[Y];
    uint64_t row = line->first / line->width, rows = x->shape[1], from = row / y->shape[1] * rows;
    uint64_t end = from + rows;
    pk_tensor choices = {.rank = 2, .shape = {x->shape[0], rows}};
    while (from < end && load_or(&all[INDICES], reference_offset(&all[INDICES], &choices, from),
                                 (double)(from % rows)) != (double)(row % y->shape[1]))
        from++;
    for (uint64_t i = 0; i < line->width; i++) {
        uint64_t number = from * line->width + i;
        if (from == end)
            TRY(line_expect(line, i, line_input(line, Y, i), 0));
        else
            TRY(line_expect(line, i, load_or(x, reference_offset(x, x, number), 0),
                            reference_block(y->data.type) > 1
                                ? rounding_of_block(x, number, y->data.type)
                                : 0));
    }
    return PK_OK;
}

static pk_status draw_scattered(struct trial *t, struct workload *w)
{
    pk_type type = t->number % 3 == 2 ? draw_float_type(t)
                   : t->number % 3    ? PK_TYPE_Q4_0
                                      : PK_TYPE_Q8_0;
    bool has_blocks = reference_block(type) > 1, converts = has_blocks && trial_one_in(t, 3);
    uint64_t unit = trial_between(t, 0, 1) * 4, batch = some(t, 2), rows = some(t, 6);
    uint64_t width = has_blocks ? 32 * some(t, 3) : round_up(some(t, 70), max_u64(unit, 1));
    uint64_t entries = converts ? rows : rows + some(t, 20);
    DRAW_TENSOR(t, w, X, draw_float_type(t), unit, batch, rows, width);
    DRAW_TENSOR(t, w, Y, type, unit, batch, entries, width);
    t->least_binding = longest_row(w);
    TRY(trial_fill(t, w, Y));
    if (converts)
        return PK_OK;
    DRAW_TENSOR(t, w, INDICES, PK_TYPE_I32, 0, trial_one_in(t, 2) ? 1 : batch, rows);
    TRY(trial_blank(w, INDICES));
    /* No two of a batch name the same row, and some name none. */
    const pk_tensor *indices = &w->tensors[INDICES];
    for (uint64_t i = 0, first = trial_between(t, 0, entries); i < reference_count(indices); i++) {
        double entry = (double)(entries - 1 - (first + i) % entries);
        reference_store(w->host[INDICES], PK_TYPE_I32, reference_offset(indices, indices, i),
                        trial_one_in(t, 5) ? entry + (trial_one_in(t, 2) ? 1 : -1) * (double)entries
                                           : entry);
    }
    return PK_OK;
}

const struct bench_op scatter_bench = {
    .name = "scatter",
    .variants = "tensor.scatter",
    .operands = {"x", "indices", "y"},
    .family = &(const struct tensor_family){PK_OP_SCATTER, judge_scattered},
    .enqueue = scatter,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"scatter", 12, 6, 24, .draw = draw_scattered}, {0}},
};

/* ---- Rounding to i8 ---- */

static pk_status quantize(const struct workload *w, const struct placement *p)
{
    pk_quantize_desc d = {sizeof d, 0, placed_tensor(w, p, X), placed_tensor(w, p, SCALE),
                          placed_tensor(w, p, Y)};
    return pk_quantize(p->queue, &d);
}

static pk_status judge_rounded(struct line *line)
{
    const struct workload *w = line->workload;
    uint64_t row = line->first / line->width;
    double top = 0;
    for (uint64_t i = 0; i < line->width; i++)
        top = fmax(top, fabs(line_input(line, X, i)));
    TRY(reference_compare(
        reference_load(w->found_too, F32, row * reference_step(&w->tensors[SCALE], 1)), top / 127,
        ULP * top / 127, "scales", row));
    for (uint64_t i = 0; i < line->width; i++)
        TRY(line_expect(line, i, top == 0 ? 0 : line_input(line, X, i) * 127 / top, 0.5001));
    return PK_OK;
}

static pk_status draw_rounded(struct trial *t, struct workload *w)
{
    uint64_t rows = some(t, 9), width = 4 * some(t, t->number % 2 ? 400 : 20);
    DRAW_TENSOR(t, w, X, draw_float_type(t), trial_between(t, 0, 1) * 4, rows, width);
    DRAW_TENSOR(t, w, SCALE, F32, 0, rows);
    DRAW_TENSOR(t, w, Y, PK_TYPE_I8, 4, rows, width);
    w->written_too = SCALE;
    t->least_binding = longest_row(w);
    return PK_OK;
}

const struct bench_op quantize_bench = {
    .name = "quantize",
    .variants = "tensor.quantize",
    .operands = {"x", "scales", "y"},
    .family = &(const struct tensor_family){PK_OP_QUANTIZE, judge_rounded},
    .enqueue = quantize,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"quantize", 6, 4, 12, .draw = draw_rounded}, {0}},
};
