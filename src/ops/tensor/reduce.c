/* A reduction as a series of steps, each along one axis. A step that is not the last leaves f32
 * results in scratch memory, with their shrunk sums and counts beside them. A long axis is cut
 * into parts first, to fill the device and to keep each thread's sum short. The steps depend only
 * on the call and the device, so results are the same every time. */
#include "ops/tensor/tensor.h"

/* Elements for one thread. With fewer, the partial results cost more than they gain. */
#define SHORTEST_SHARE 64
#define LONGEST_SHARE 512 /* a longer plain sum could be over 1e-5 off */
/* Enough to keep memory busy, and to even out the last wave. */
#define THREADS_FOR_A_UNIT 2048
#define MOST_PARTIAL_BYTES (64 * MIB)

struct step {
    struct call call;     /* the own axis is the one that is reduced */
    uint64_t part, parts; /* the length of all parts but the last, and how many there are */
    bool is_last;
};

static uint64_t part_length(const struct variant *variant, const struct call *c,
                            const struct device *device)
{
    uint64_t depth = c->extents[OWN_AXIS], outputs = call_count(c, FREE_AXES);
    bool shared = tensor_own_axis_is_densest(c);
    uint64_t lanes = shared ? TENSOR_THREADS : tensor_most_slices(variant, c);
    /* In whole fours, where a thread takes four outputs. */
    uint64_t threads = size_mul(shared ? outputs : divide_up(outputs, 4), lanes);
    uint64_t parts =
        divide_up((uint64_t)device->limits.compute_units * THREADS_FOR_A_UNIT, threads);
    uint64_t share = round_up(divide_up(depth, parts * lanes), SHORTEST_SHARE);
    uint64_t length = min_u64(share, LONGEST_SHARE) * lanes;
    /* Another step would take longer than so little more. */
    if (depth <= min_u64(2 * SHORTEST_SHARE * lanes, 2 * length))
        length = depth;
    for (const struct tensor *t = c->operands; t < c->operands + TENSOR_Y; t++) {
        if (!t->steps[OWN_AXIS])
            continue;
        uint64_t elements = type_values(t->type, operand_limit(device));
        uint64_t most = t->data.host ? elements : (elements - 1) / t->steps[OWN_AXIS] + 1;
        if (length > most)
            length = most < 4 ? most : most / 4 * 4;
    }
    return min_u64(length, depth);
}

/* The longest axis goes first, since that leaves the least. */
static struct step next_step(const struct variant *variant, const struct call *c,
                             const struct device *device)
{
    struct step step = {.call = *c};
    tensor_params(&step.call)->is_step = true;
    unsigned reduced = tensor_inner_axes(c) & FREE_AXES, longest = OWN_AXIS;
    for (unsigned axis = 1; axis < c->rank; axis++)
        if (reduced >> axis & 1 && (!longest || c->extents[axis] > c->extents[longest]))
            longest = axis;
    call_swap_axes(&step.call, OWN_AXIS, longest);
    tensor_simplify(&step.call);
    step.part = part_length(variant, &step.call, device);
    step.parts = step.part ? divide_up(step.call.extents[OWN_AXIS], step.part) : 1;
    step.is_last = step.parts == 1 && !(reduced & ~(1U << longest));
    return step;
}

static bool counts(const struct call *c)
{
    return tensor_params(c)->mode & REDUCE_DIVIDES;
}

/* A power of two, so that what follows a sum lies within the same 16 bytes, and a binding of the
 * sums covers it. */
static uint64_t partial_floats(const struct call *c)
{
    return counts(c) ? 4 : tensor_params(c)->mode & REDUCE_SHRINKS ? 2 : 1;
}

static uint64_t partial_bytes(const struct step *step)
{
    uint64_t results = size_mul(call_count(&step->call, FREE_AXES), step->parts);
    return step->is_last ? 0 : size_mul(results, partial_floats(&step->call) * sizeof(float));
}

/* What lies at that place after each partial sum, if it is there. */
static struct tensor beside(struct tensor sums, unsigned place, bool is_there)
{
    sums.data.place.offset += place * sizeof(float);
    return is_there ? sums : (struct tensor){0};
}

/* Runs a step that is not the last, and gives the reduction that is left. */
static pk_status take_step(struct track *track, const struct variant *variant,
                           const struct step *step, struct place room, struct call *left)
{
    struct call c = step->call;
    unsigned parts_axis = c.rank++;
    uint64_t depth = c.extents[OWN_AXIS], whole = depth / step->part;
    c.extents[parts_axis] = step->parts;
    for (struct tensor *t = c.operands; t < c.operands + TENSOR_Y; t++)
        t->steps[parts_axis] = step->part * t->steps[OWN_AXIS];
    *left = c;

    /* The parts lie side by side if they did in x; also if they are single elements, too far apart
     * for one binding, which the next step must not find again. */
    struct tensor partial = {.data.place = room, .type = PK_TYPE_F32};
    bool parts_first = step->part == 1 || tensor_own_axis_is_densest(&step->call);
    uint64_t distance = partial_floats(&c);
    for (unsigned i = 1; i < c.rank; i++) {
        unsigned axis = !parts_first ? i : i == 1 ? parts_axis : i - 1;
        partial.steps[axis] = distance;
        distance *= c.extents[axis];
    }
    c.operands[TENSOR_Y] = partial;
    tensor_params(&c)->alpha = 1;
    tensor_params(&c)->mode |= REDUCE_PARTIAL;
    for (uint64_t first = 0; first < step->parts; first += whole) {
        struct call run = c;
        call_narrow(&run, parts_axis, first, first ? 1 : whole);
        run.extents[OWN_AXIS] = first ? depth % step->part : step->part;
        TRY(run_part(track, variant, &run));
    }

    left->extents[OWN_AXIS] = 1;
    left->operands[TENSOR_X] = partial;
    left->operands[TENSOR_BIAS] =
        beside(partial, PARTIAL_SHRUNK, tensor_params(left)->mode & REDUCE_SHRINKS);
    left->operands[TENSOR_MASK] = beside(partial, PARTIAL_COUNT, counts(left));
    tensor_params(left)->mode |= counts(left) ? REDUCE_WEIGHTED : 0;
    tensor_simplify(left);
    return PK_OK;
}

static pk_status take_steps(struct track *track, const struct variant *variant, struct step step)
{
    /* No step leaves more than the one before, so two places can take turns. */
    struct place rooms[2] = {0};
    for (unsigned turn = 0; !step.is_last; turn ^= 1) {
        struct call left;
        if (!rooms[turn].buffer)
            TRY(scratch_take(track, partial_bytes(&step), &rooms[turn]));
        TRY(take_step(track, variant, &step, rooms[turn], &left));
        step = next_step(variant, &left, track->device);
    }
    return run_in_parts(track, variant, &step.call);
}

pk_status tensor_run_reduction(struct track *track, const struct variant *variant,
                               const struct call *given)
{
    if (tensor_params(given)->is_step)
        return run_in_parts(track, variant, given);
    struct call c = *given;
    tensor_simplify(&c);
    pk_type type = c.operands[TENSOR_X].type;
    /* No sum of halves or bytes can overflow. */
    if (!(tensor_params(&c)->mode & REDUCE_MAX) && (type == PK_TYPE_F32 || type == PK_TYPE_BF16))
        tensor_params(&c)->mode |= REDUCE_SHRINKS;
    struct step step = next_step(variant, &c, track->device);
    unsigned kept = ~tensor_inner_axes(&c), axis = c.rank - 1;
    while (axis && !(kept >> axis & 1))
        axis--;
    uint64_t room = min_u64(MOST_PARTIAL_BYTES, track->device->limits.max_buffer);
    if (partial_bytes(&step) <= room || !axis)
        return take_steps(track, variant, step);
    return run_halves(track, variant, &c, axis);
}
