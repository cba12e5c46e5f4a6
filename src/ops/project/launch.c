/* The kernel for one row: which calls it takes, and how its groups share them out. */
#include "ops/project/project.h"

#include "ops/project/args.h"

/* Of a group, in the time that it takes for one piece of each of its threads' columns. */
#define COST_OF_A_GROUP 1.0
#define COST_OF_A_ROUND 0.3
/* A compute unit with less than this share of the groups that it can hold mostly waits. */
#define LEAST_BUSY 0.75
/* Fewer threads would not read whole lines of the cache. */
#define GOOD_LANES 32

static unsigned sums_for_a_column(const struct call *c)
{
    return project_params(c)->gate ? 2 : 1;
}

/* The stretch of one buffer that has all the matrices. Its size is 0 if there is none. */
static struct binding span_of_weights(const struct call *c)
{
    const struct place *first = &c->operands[PROJECT_WEIGHTS].data.place;
    uint64_t start = UINT64_MAX, end = 0;
    EACH_MATRIX(c, i)
    {
        const struct tensor *w = &c->operands[PROJECT_WEIGHTS + i];
        if (w->data.place.buffer != first->buffer)
            return (struct binding){0};
        start = min_u64(start, w->data.place.offset);
        end = max_u64(end, w->data.place.offset + tensor_span_bytes(c, w));
    }
    return (struct binding){first->buffer, start, end - start};
}

static bool is_in_reach(struct binding span, const struct device *device)
{
    return span.size && span.size <= operand_limit(device);
}

bool project_is_at_hand(const struct call *c, const struct device *device)
{
    return !staged_slots(c, device) && is_in_reach(span_of_weights(c), device);
}

/* So many groups take the call, and each `width` columns of y with teams of `lanes`. */
struct tiling {
    uint64_t lanes, width, groups;
};

/* The most rounds in which a group's teams can take columns, with the shared memory that is left
 * for their sums. */
static uint64_t most_rounds(const struct row *row, const struct call *c, uint64_t lanes)
{
    uint64_t threads = row->specs[0].threads, floats = row->shared_bytes / sizeof(float);
    uint64_t taken = SUMS_AT(threads, c->extents[PROJECT_K] / PIECE_VALUES);
    uint64_t sums = (floats - min_u64(floats, taken)) / (lanes + 1);
    return min_u64(sums, threads * sums_for_a_column(c)) / (threads / lanes * row->tile_n);
}

static bool lies_in_vectors(const struct tensor *t)
{
    return !t->type || (t->type == PK_TYPE_F32 && t->steps[PROJECT_K] == 1 &&
                        (t->data.host || t->data.place.offset % VECTOR_BYTES == 0));
}

bool project_takes(const struct row *row, const struct call *c)
{
    const struct tensor *w = c->operands + PROJECT_WEIGHTS;
    bool takes = project_params(c)->may_round && c->extents[PROJECT_ROWS] == 1 &&
                 lies_in_vectors(&c->operands[PROJECT_X]) &&
                 lies_in_vectors(&c->operands[PROJECT_SCALE]) &&
                 (!project_params(c)->gate || w[0].type == w[1].type);
    EACH_MATRIX(c, i)
    takes &= type_is_quantized(w[i].type);
    return takes && most_rounds(row, c, GOOD_LANES);
}

static uint64_t groups_for(const struct call *c, uint64_t width)
{
    uint64_t groups = 0;
    EACH_MATRIX(c, i)
    groups += divide_up(c->extents[PROJECT_OUTPUTS + i], width);
    return groups / sums_for_a_column(c);
}

static struct tiling choose_tiling(const struct row *row, const struct call *c,
                                   const struct device *device)
{
    uint64_t threads = row->specs[0].threads, units = device->limits.compute_units;
    uint64_t pieces = c->extents[PROJECT_K] / PIECE_VALUES;
    struct tiling best = {0};
    double least = INFINITY;
    for (uint64_t lanes = pieces < GOOD_LANES ? SUMS_FOLDED : GOOD_LANES; lanes <= threads;
         lanes *= 2) {
        uint64_t in_a_round = threads / lanes * row->tile_n / sums_for_a_column(c);
        uint64_t wanted =
            divide_up(c->extents[PROJECT_COLUMNS], in_a_round * units * row->resident);
        uint64_t rounds = min_u64(wanted, most_rounds(row, c, lanes));
        if (!rounds)
            continue;
        struct tiling tiling = {lanes, rounds * in_a_round, groups_for(c, rounds * in_a_round)};
        double cost = fmax((double)divide_up(tiling.groups, units), LEAST_BUSY * row->resident) *
                      (COST_OF_A_GROUP +
                       (double)rounds * ((double)divide_up(pieces, lanes) + COST_OF_A_ROUND));
        if (cost < least) {
            least = cost;
            best = tiling;
        }
    }
    return best;
}

/* Known-answer tests and repeated calls have each operand in a buffer of its own. */
static pk_status bring_together(struct track *track, struct call *c)
{
    uint64_t bytes = 0;
    EACH_MATRIX(c, i)
    bytes += round_up(tensor_span_bytes(c, &c->operands[PROJECT_WEIGHTS + i]), VECTOR_BYTES);
    TRY(operand_check(track->device, "the weights", bytes));
    struct place to;
    TRY(scratch_take(track, bytes, &to));
    EACH_MATRIX(c, i)
    {
        struct tensor *w = &c->operands[PROJECT_WEIGHTS + i];
        TRY(track_copy(track, to, w->data.place, tensor_span_bytes(c, w)));
        w->data.place = to;
        to.offset += round_up(tensor_span_bytes(c, w), VECTOR_BYTES);
    }
    return PK_OK;
}

static struct matrix_operand matrix_in(const struct call *c, unsigned i, const struct binding *all)
{
    const struct tensor *w = &c->operands[PROJECT_WEIGHTS + i];
    if (!c->extents[PROJECT_OUTPUTS + i])
        return (struct matrix_operand){0};
    return (struct matrix_operand){w->type, (u32)c->extents[PROJECT_OUTPUTS + i],
                                   (u32)(w->data.place.offset - all->offset),
                                   (u32)type_size(w->type, w->steps[PROJECT_OUTPUTS + i])};
}

static u32 form_of(const struct call *c, unsigned slot, struct binding *binding)
{
    return TENSOR_FORM(c->operands[slot].type, 0, bind_tensor(c, &c->operands[slot], binding));
}

pk_status project_encode(struct track *track, const struct variant *variant,
                         const struct call *given)
{
    struct call c = *given;
    if (!is_in_reach(span_of_weights(&c), track->device))
        TRY(bring_together(track, &c));
    struct binding span = span_of_weights(&c), bindings[5];
    bindings[2] = bind_place((struct place){span.buffer, span.offset}, span.size, &(u32){0});
    struct tiling tiling = choose_tiling(variant->row, &c, track->device);
    struct project_args args = {
        .k = (u32)c.extents[PROJECT_K],
        .lanes_log2 = (u32)__builtin_ctzll(tiling.lanes),
        .width = (u32)tiling.width,
        .gate = project_params(&c)->gate,
        .epsilon = project_params(&c)->epsilon,
        .x_form = form_of(&c, PROJECT_X, &bindings[0]),
        .scale_form = form_of(&c, PROJECT_SCALE, &bindings[1]),
        .residual_form = form_of(&c, PROJECT_RESIDUAL, &bindings[3]),
        .residual_step = (u32)c.operands[PROJECT_RESIDUAL].steps[PROJECT_COLUMNS],
        .y_form = form_of(&c, PROJECT_Y, &bindings[4]),
        .first = matrix_in(&c, 0, &bindings[2]),
        .second = matrix_in(&c, 1, &bindings[2]),
        .third = matrix_in(&c, 2, &bindings[2]),
    };
    return variant_launch(track, variant, 0, tiling.groups,
                          (double)((tiling.width * sums_for_a_column(&c) + 16) * args.k), &args,
                          bindings);
}
