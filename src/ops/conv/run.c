/* Brings a call's operands and weights to where its algorithm wants them. A call that is over a
 * binding or over its scratch memory is halved until it is not. */
#include "ops/conv/conv.h"

#include "base/numbers.h"

#include <math.h>

/* For an algorithm's own use, in a call that sets no limit. A track keeps this much between calls.
 */
#define USUAL_SCRATCH (192 * MIB)
/* Rearranging weights takes as long as moving this many times the bytes that it writes. */
#define PREPARING_PASSES 3

static bool has_prepared(const struct row *row, const struct conv_call *c)
{
    /* By name, since the tuner weighs copies of rows. */
    return c->prepared.promised || (c->prepared.row && c->prepared.row->name == row->name);
}

/* Turns an operand into what it will be on the device, and gives the bytes borrowed for that. */
static uint64_t foresee_staging(struct matrix *operand, const struct device *device)
{
    if (!dense_is_staged(operand, device))
        return 0;
    *operand = matrix_dense(*operand, NULL);
    return round_up(matrix_dense_bytes(operand), VECTOR_BYTES);
}

static bool fits(const struct matrix *operand, const struct device *device)
{
    return operand_fits(operand->data, matrix_dense_bytes(operand), device);
}

/* What a part takes if it runs whole. */
struct demand {
    struct conv_needs needs;
    uint64_t room;         /* that the algorithm may use */
    uint64_t weight_bytes; /* borrowed for w and the bias */
    uint64_t total_bytes;
    bool weights_fit, all_fits;
};

static struct demand demand_of(const struct row *row, const struct conv_call *c,
                               const struct device *device)
{
    struct conv_call staged = *c;
    uint64_t limit = c->scratch_limit ? c->scratch_limit : SIZE_OVERFLOW;
    uint64_t weights = foresee_staging(&staged.w, device) + foresee_staging(&staged.bias, device);
    uint64_t tensors = foresee_staging(&staged.x, device) + foresee_staging(&staged.y, device) +
                       foresee_staging(&staged.residual, device);
    const struct conv_algorithm *algorithm = conv_algorithm_of(row);
    struct demand d = {.needs = algorithm->needs(row, &staged, device, 0)};
    bool prepares = d.needs.weight_bytes && !has_prepared(row, c);
    d.weight_bytes = size_add(weights, prepares ? d.needs.weight_bytes : 0);
    uint64_t fixed = size_add(d.weight_bytes, tensors);
    d.room = min_u64(c->scratch_limit ? limit - min_u64(fixed, limit) : USUAL_SCRATCH,
                     operand_limit(device));
    d.weights_fit = fits(&c->w, device) && fits(&c->bias, device) &&
                    d.needs.weight_bytes <= operand_limit(device);
    d.all_fits = d.weights_fit && fits(&c->x, device) && fits(&c->y, device) &&
                 fits(&c->residual, device) && fixed <= limit && d.needs.scratch_bytes <= d.room;
    if (d.all_fits && algorithm->uses_room)
        d.needs = algorithm->needs(row, &staged, device, d.room);
    d.total_bytes = size_add(fixed, d.needs.scratch_bytes);

    if (prepares)
        d.needs.seconds += pass_seconds(device, PREPARING_PASSES * (double)d.needs.weight_bytes);
    if (algorithm->adds_only_in_place && c->residual.rows && !conv_adds_in_place(c))
        d.needs.seconds += pass_seconds(device, 2 * (double)matrix_dense_bytes(&c->y));
    return d;
}

/* For a part that does not fit. Cutting its filters costs it the prepared weights, so that comes
 * last unless the weights are at fault. */
static enum conv_cut choose_cut(const struct conv_call *c, const struct demand *d)
{
    static const enum conv_cut orders[][4] = {{CUT_IMAGES, CUT_LINES, CUT_GROUPS, CUT_FILTERS},
                                              {CUT_IMAGES, CUT_GROUPS, CUT_FILTERS, CUT_LINES}};
    bool by_weights =
        !d->weights_fit || (c->scratch_limit && d->weight_bytes > c->scratch_limit / 2);
    for (size_t i = 0; i < COUNT_OF(orders[0]); i++)
        if (conv_extent(c, orders[by_weights][i]) > 1)
            return orders[by_weights][i];
    return CUT_NONE;
}

/* Narrows the call to its largest part that fits, or else to its smallest, and counts such parts.
 */
static struct demand narrow(const struct row *row, struct conv_call *c, const struct device *device,
                            double *parts)
{
    for (*parts = 1;;) {
        struct demand d = demand_of(row, c, device);
        enum conv_cut cut = d.all_fits ? CUT_NONE : choose_cut(c, &d);
        if (cut == CUT_NONE)
            return d;
        uint64_t count = conv_extent(c, cut), half = split_point(count);
        half = max_u64(half, count - half);
        *parts *= (double)count / (double)half;
        *c = conv_largest_part(*c, cut, half);
    }
}

struct conv_outlook conv_foresee(const struct row *row, const struct conv_call *c,
                                 const struct device *device)
{
    struct conv_call part = *c;
    double parts = 1;
    struct demand d = narrow(row, &part, device, &parts);
    if (!d.all_fits)
        return (struct conv_outlook){INFINITY, 0};
    if (parts == 1 || c->scratch_limit)
        return (struct conv_outlook){parts * d.needs.seconds,
                                     parts == 1 ? d.total_bytes : c->scratch_limit};
    /* A smaller part may be cut less often, or have more use for scratch memory. */
    uint64_t bytes = d.room;
    const struct matrix *operands[] = {&c->x, &c->w, &c->y, &c->residual, &c->bias};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (dense_is_staged(operands[i], device))
            bytes += round_up(min_u64(matrix_dense_bytes(operands[i]), operand_limit(device)),
                              VECTOR_BYTES);
    if (!has_prepared(row, &part))
        bytes += min_u64(demand_of(row, c, device).needs.weight_bytes, operand_limit(device));
    return (struct conv_outlook){parts * d.needs.seconds, bytes};
}

pk_status conv_check_parts(const struct row *row, const struct conv_call *c,
                           const struct device *device)
{
    struct conv_call part = *c;
    double parts = 1;
    struct demand d = narrow(row, &part, device, &parts);
    if (d.all_fits)
        return PK_OK;
    TRY(operand_check(device, "x: the input of one row of y", matrix_dense_bytes(&part.x)));
    TRY(operand_check(device, "w: one filter", matrix_dense_bytes(&part.w)));
    TRY(operand_check(device, "y: one row", matrix_dense_bytes(&part.y)));
    if (c->scratch_limit && d.total_bytes > c->scratch_limit)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "scratch_limit is %" PRIu64 " bytes, but %s needs %" PRIu64
                    " for one row of y with these operands",
                    c->scratch_limit, row->name, d.total_bytes);
    return FAIL(PK_ERROR_UNSUPPORTED, "x: the input of one row of y is too large for %s",
                row->name);
}

static pk_status copy_residual_to_y(struct track *track, struct conv_call *c)
{
    const struct matrix *from = &c->residual;
    uint64_t size = type_bytes(from->type);
    TRY(track_copy_rows(track, c->y.data.place, c->y.ld * size, from->data.place, from->ld * size,
                        matrix_count(from) * from->rows, from->columns * size));
    c->residual = c->y;
    return PK_OK;
}

static pk_status run_whole(struct track *track, const struct variant *variant,
                           const struct conv_call *c, const struct demand *d)
{
    const struct conv_algorithm *algorithm = conv_algorithm_of(variant->row);
    struct conv_call staged = *c;
    TRY(dense_stage(track, &c->x, true, &staged.x));
    TRY(dense_stage(track, &c->w, true, &staged.w));
    TRY(dense_stage(track, &c->bias, true, &staged.bias));
    TRY(dense_stage(track, &c->residual, true, &staged.residual));
    TRY(dense_stage(track, &c->y, false, &staged.y));
    /* The kernels have one pitch for both. */
    if (c->residual.rows && !conv_adds_in_place(&staged) &&
        (algorithm->adds_only_in_place || staged.residual.ld != staged.y.ld))
        TRY(copy_residual_to_y(track, &staged));
    if (d->needs.weight_bytes && c->prepared.row != variant->row) {
        staged.prepared.row = variant->row;
        TRY(scratch_take(track, d->needs.weight_bytes, &staged.prepared.place));
        TRY(algorithm->prepare(track, variant, &staged));
    }
    TRY(algorithm->launch(track, variant, &staged, d->room));
    return dense_unstage(track, &c->y, &staged.y);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the call */
static pk_status run_parts(struct track *track, const struct variant *variant,
                           const struct conv_call *c, bool is_whole)
{
    struct demand d = demand_of(variant->row, c, track->device);
    if (d.all_fits)
        return run_whole(track, variant, c, &d);
    enum conv_cut cut = choose_cut(c, &d);
    if (is_whole || cut == CUT_NONE)
        TRY(conv_check_parts(variant->row, c, track->device));
    uint64_t count = conv_extent(c, cut), half = split_point(count);
    struct conv_call first = conv_part(*c, cut, 0, half),
                     second = conv_part(*c, cut, half, count - half);
    TRY(run_parts(track, variant, &first, false));
    scratch_return_all(track);
    return run_parts(track, variant, &second, false);
}

pk_status conv_run(struct track *track, const struct variant *variant, const void *call)
{
    return run_parts(track, variant, call, true);
}

pk_status conv_prepare(struct track *track, const struct variant *variant, void *call,
                       struct buffer **kept)
{
    struct conv_call *c = call;
    c->prepared = (struct conv_prepared){0};
    if (variant->row->cpu)
        return PK_OK;
    struct demand d = demand_of(variant->row, c, track->device);
    /* Weights that no launch can take whole are rearranged a part at a time, in each call. */
    if (!d.needs.weight_bytes || !d.weights_fit)
        return PK_OK;
    TRY(buffer_create(track->device, d.needs.weight_bytes, false, kept));
    c->prepared = (struct conv_prepared){variant->row, {*kept, 0}, false};
    return conv_algorithm_of(variant->row)->prepare(track, variant, c);
}
