/* Picks a kernel for a call on the device, and lays the call's axes on the kernel's four. */
#include "ops/tensor/tensor.h"

/* Along a shorter side, most of a tile would be idle. */
#define LEAST_TRANSPOSED_SIDE 16
/* A dense run this long goes in fours, and leaves its odd end to a second launch. */
#define LEAST_RUN_WITH_A_TAIL 65536

/* Fewer neighbours would not fill the pieces in which memory is read and written. */
#define LEAST_LANES 4
/* Of a reduction: they make the lanes' sharing of results a small part of the work. */
#define CHUNKS_FOR_A_LANE 4
/* Of one down the columns: the fewest elements that make a slice worth its share of the folding. */
#define LEAST_SLICE_DEPTH 32
/* With more, the lanes that are left would read too short a piece of each row of halves. */
#define MOST_SLICES 4

struct layout {
    unsigned kernel;
    unsigned axes[4];
};

static uint64_t extent_of(const struct call *c, unsigned axis)
{
    return axis < c->rank ? c->extents[axis] : 1;
}

static uint64_t step_of(const struct call *c, const struct tensor *t, unsigned axis)
{
    return extent_of(c, axis) > 1 ? t->steps[axis] : 0;
}

/* Whether the operand can be read in aligned fours along that axis, or repeats along it. */
static bool is_aligned(const struct call *c, const struct tensor *t, unsigned along)
{
    if (!t->type || !step_of(c, t, along))
        return true;
    uint64_t starts = type_values(t->type, t->data.place.offset);
    for (unsigned axis = 0; axis < c->rank; axis++)
        starts |= axis == along ? 0 : step_of(c, t, axis);
    return t->steps[along] == 1 && starts % 4 == 0;
}

static bool all_aligned(const struct call *c, unsigned along)
{
    /* A reduction stores its outputs one by one. */
    for (unsigned slot = 0;
         slot < (tensor_params(c)->kind == TENSOR_REDUCE ? TENSOR_Y : TENSOR_SLOTS); slot++)
        if (!is_aligned(c, &c->operands[slot], along))
            return false;
    return true;
}

static bool goes_in_fours(const struct call *c, unsigned along)
{
    return extent_of(c, along) % 4 == 0 && all_aligned(c, along);
}

static bool is_tuned(const struct variant *variant)
{
    return variant->row->features & FEATURE_TUNED;
}

bool tensor_own_axis_is_densest(const struct call *c)
{
    const struct tensor *x = &c->operands[TENSOR_X];
    return step_of(c, x, 1) == 0 || x->steps[OWN_AXIS] <= x->steps[1];
}

static bool reduces_down(const struct variant *variant, const struct call *c)
{
    return is_tuned(variant) && tensor_params(c)->kind == TENSOR_REDUCE &&
           !tensor_own_axis_is_densest(c) && goes_in_fours(c, 1);
}

uint64_t tensor_most_slices(const struct variant *variant, const struct call *c)
{
    return reduces_down(variant, c) ? MOST_SLICES : 1;
}

/* The axis along which a plain copy reads runs, if it writes them along another. */
static unsigned transposed_axis(const struct call *c)
{
    const struct tensor *t = c->operands;
    if (tensor_params(c)->kind != TENSOR_ELEMENTWISE || t[TENSOR_SCALE].type ||
        t[TENSOR_BIAS].type || t[TENSOR_MASK].type || tensor_params(c)->alpha != 1 ||
        tensor_params(c)->mode || t[TENSOR_Y].steps[1] != 1 || t[TENSOR_X].steps[1] <= 1 ||
        c->extents[1] < LEAST_TRANSPOSED_SIDE)
        return NO_AXIS;
    for (unsigned axis = 2; axis < c->rank; axis++)
        if (t[TENSOR_X].steps[axis] == 1 && c->extents[axis] >= LEAST_TRANSPOSED_SIDE)
            return axis;
    return NO_AXIS;
}

static struct layout transposing(const struct call *c, unsigned turned)
{
    bool fours = (c->extents[1] | c->extents[turned]) % 4 == 0 &&
                 is_aligned(c, &c->operands[TENSOR_X], turned) &&
                 is_aligned(c, &c->operands[TENSOR_Y], 1);
    return (struct layout){fours ? TENSOR_KERNEL_TRANSPOSE_FOURS : TENSOR_KERNEL_TRANSPOSE_ONES,
                           {1, turned, turned == 2 ? 3 : 2, turned <= 3 ? 4 : 3}};
}

/* How many threads share a row if each takes at most `each` columns: a power of two. */
static uint64_t lanes_for(uint64_t columns, uint64_t width, uint64_t each)
{
    uint64_t lanes = max_u64(divide_up(columns, each), min_u64(columns / width, LEAST_LANES));
    return min_u64(power_of_two_below(2 * max_u64(lanes, 1) - 1), TENSOR_THREADS);
}

/* Of the kernels that hold the whole row, the one with the fewest idle places. */
static unsigned kernel_for_rows(const struct row *row, uint64_t columns)
{
    unsigned best = TENSOR_KERNEL_FOURS;
    uint64_t least = SIZE_OVERFLOW;
    for (unsigned k = TENSOR_KERNEL_FOURS; k < MAX_ROW_KERNELS && row->specs[k].source; k++) {
        uint64_t held = row->specs[k].values[1], places = lanes_for(columns, 4, held) * held;
        if (places >= columns && places <= least) {
            best = k;
            least = places;
        }
    }
    return best;
}

static struct layout lay_out(const struct variant *variant, const struct call *c)
{
    bool tuned = is_tuned(variant);
    unsigned turned = tuned ? transposed_axis(c) : NO_AXIS;
    if (turned != NO_AXIS)
        return transposing(c, turned);
    unsigned shrinks =
        tensor_params(c)->kind == TENSOR_REDUCE && tensor_params(c)->mode & REDUCE_SHRINKS;
    if (reduces_down(variant, c))
        return (struct layout){TENSOR_KERNEL_DOWN + shrinks, {1, 2, 3, OWN_AXIS}};

    struct layout layout = {TENSOR_KERNEL_ONES, {OWN_AXIS, 1, 2, 3}};
    if (tensor_params(c)->kind == TENSOR_GATHER && c->operands[TENSOR_INDICES].steps[1])
        layout.axes[0] = NO_AXIS; /* a thread has one index */
    else if (!tensor_has_rows(c) && tensor_params(c)->kind != TENSOR_REDUCE)
        layout = (struct layout){TENSOR_KERNEL_ONES, {1, 2, 3, 4}};
    if (tuned && goes_in_fours(c, layout.axes[0]))
        layout.kernel = tensor_has_rows(c) ? kernel_for_rows(variant->row, c->extents[OWN_AXIS])
                                           : TENSOR_KERNEL_FOURS + shrinks;
    return layout;
}

/* An operand that is absent must still be bound to something, and keeps the binding it has. */
static struct tensor_operand describe(const struct call *c, const struct tensor *t,
                                      const struct layout *layout, struct binding *binding)
{
    struct tensor_operand operand = {0};
    if (!t->type)
        return operand;
    operand.form = TENSOR_FORM(t->type, 0, bind_tensor(c, t, binding));
    for (unsigned i = 0; i < 4; i++)
        operand.steps[i] = (u32)step_of(c, t, layout->axes[i]);
    return operand;
}

/* Sets the lanes of a row, and gives the groups and the elements that each takes. */
static uint64_t tile(const struct variant *variant, const struct call *c, unsigned kernel,
                     struct tensor_args *args, uint64_t *elements)
{
    const struct kernel_spec *spec = &variant->row->specs[kernel];
    uint64_t width = spec->values[0], held = spec->values[1];
    *elements = TENSOR_THREADS * held;
    if (tensor_params(c)->kind == TENSOR_ELEMENTWISE && kernel >= TENSOR_KERNEL_TRANSPOSE_ONES)
        return divide_up(args->columns, TRANSPOSE_SIDE) * divide_up(args->extent1, TRANSPOSE_SIDE) *
               (args->rows / args->extent1);

    bool reduces = tensor_params(c)->kind == TENSOR_REDUCE,
         down = reduces && kernel >= TENSOR_KERNEL_DOWN;
    uint64_t each = down ? width : reduces ? CHUNKS_FOR_A_LANE * held : held;
    uint64_t slices =
        min_u64(tensor_most_slices(variant, c),
                power_of_two_below(max_u64(c->extents[OWN_AXIS] / LEAST_SLICE_DEPTH, 1)));
    uint64_t lanes = min_u64(lanes_for(args->columns, width, each), TENSOR_THREADS / slices);
    if (down)
        REDUCE_SLICES_LOG2(*args) = (u32)__builtin_ctzll(slices);
    /* One lane to a row makes neighbouring threads read neighbouring rows. */
    if (reduces && !down && !tensor_own_axis_is_densest(c))
        lanes = 1;
    args->inputs[0].form |= TENSOR_FORM(0, (u32)__builtin_ctzll(lanes), 0);
    uint64_t rows_each = TENSOR_THREADS / lanes / slices, groups = divide_up(args->rows, rows_each);
    if (reduces || tensor_has_rows(c))
        *elements =
            max_u64(*elements, c->extents[OWN_AXIS] * rows_each * (down ? lanes * width : 1));
    bool in_whole_rows = tensor_has_rows(c) || (reduces && !down);
    return in_whole_rows ? groups : groups * divide_up(args->columns, lanes * each);
}

static pk_status launch_box(struct track *track, const struct variant *variant,
                            const struct call *c, const struct layout *layout)
{
    const struct kernel_spec *spec = &variant->row->specs[layout->kernel];
    const unsigned *axes = layout->axes;
    struct tensor_args args = {
        .columns = (u32)max_u64(extent_of(c, axes[0]), 1),
        .extent1 = (u32)extent_of(c, axes[1]),
        .extent2 = (u32)extent_of(c, axes[2]),
        .alpha = tensor_params(c)->alpha,
        .beta = tensor_params(c)->kind == TENSOR_NORMALIZE ? sqrtf(tensor_params(c)->alpha)
                                                           : tensor_params(c)->beta,
    };
    args.rows =
        args.extent1 * args.extent2 * (axes[3] == OWN_AXIS ? 1 : (u32)extent_of(c, axes[3]));

    struct binding bindings[TENSOR_SLOTS];
    unsigned inputs = spec->source->bindings - 1;
    args.y = describe(c, &c->operands[TENSOR_Y], layout, &bindings[inputs]);
    args.y.form |= TENSOR_FORM(0, tensor_params(c)->mode, 0);
    for (unsigned slot = 0; slot < inputs; slot++) {
        /* With three inputs, a mask is the second, since none of those calls has a scale too. */
        bool is_mask = slot == 1 && inputs == 3 && c->operands[TENSOR_MASK].type;
        bindings[slot] = bindings[inputs];
        args.inputs[slot] =
            describe(c, &c->operands[is_mask ? TENSOR_MASK : slot], layout, &bindings[slot]);
    }
    if (tensor_params(c)->kind == TENSOR_REDUCE)
        REDUCE_DEPTH(args) = (u32)c->extents[OWN_AXIS];
    if (tensor_params(c)->kind == TENSOR_GATHER) {
        GATHER_STEP(args) = (u32)step_of(c, &c->operands[TENSOR_X], OWN_AXIS);
        GATHER_FIRST(args) = (u32)tensor_params(c)->first_row;
        GATHER_COUNT(args) = (u32)c->extents[OWN_AXIS];
    }
    uint64_t elements = 0, groups = tile(variant, c, layout->kernel, &args, &elements);
    return variant_launch(track, variant, layout->kernel, groups, (double)elements * sizeof(float),
                          &args, bindings);
}

/* The shortest free axis past the first, if the kernel has no room for them all. */
static unsigned axis_too_many(const struct call *c, const struct layout *layout)
{
    unsigned room = 0, shortest = 2;
    for (unsigned i = 0; i < 4; i++)
        room += layout->axes[i] != OWN_AXIS && layout->axes[i] != NO_AXIS;
    for (unsigned axis = 3; axis < c->rank; axis++)
        shortest = c->extents[axis] < c->extents[shortest] ? axis : shortest;
    return c->rank - 1 > room ? shortest : NO_AXIS;
}

/* NOLINTBEGIN(misc-no-recursion): each level takes away an axis, a tail or the mask */
static pk_status launch_part(struct track *track, const struct variant *variant,
                             const struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    struct call part = *c;
    call_narrow(&part, axis, first, count);
    return tensor_encode(track, variant, &part);
}

/* For the elementwise baseline, which has one binding too few. */
static pk_status mask_afterwards(struct track *track, const struct variant *variant, struct call c)
{
    struct tensor mask = c.operands[TENSOR_MASK], absent = {0};
    c.operands[TENSOR_MASK] = absent;
    TRY(tensor_encode(track, variant, &c));
    c.operands[TENSOR_X] = c.operands[TENSOR_Y];
    c.operands[TENSOR_SCALE] = c.operands[TENSOR_BIAS] = absent;
    c.operands[TENSOR_MASK] = mask;
    tensor_params(&c)->alpha = 1;
    tensor_params(&c)->mode = ELEMENTWISE_SECOND_IS_MASK;
    return tensor_encode(track, variant, &c);
}

static pk_status launch_simplified(struct track *track, const struct variant *variant,
                                   const struct call *c)
{
    struct layout layout = lay_out(variant, c);
    unsigned extra = axis_too_many(c, &layout);
    if (extra != NO_AXIS) {
        for (uint64_t i = 0; i < c->extents[extra]; i++)
            TRY(launch_part(track, variant, c, extra, i, 1));
        return PK_OK;
    }
    if (tensor_params(c)->kind != TENSOR_ELEMENTWISE)
        return launch_box(track, variant, c, &layout);
    if (!is_tuned(variant) && c->operands[TENSOR_MASK].type &&
        tensor_params(c)->mode != ELEMENTWISE_SECOND_IS_MASK)
        return mask_afterwards(track, variant, *c);
    uint64_t run = c->extents[1], tail = run % 4;
    if (!is_tuned(variant) || !tail || run < LEAST_RUN_WITH_A_TAIL || !all_aligned(c, 1))
        return launch_box(track, variant, c, &layout);
    TRY(launch_part(track, variant, c, 1, 0, run - tail));
    return launch_part(track, variant, c, 1, run - tail, tail);
}

/* A part may have lost an axis, and a staged operand its gaps. */
pk_status tensor_encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct call simple = *c;
    tensor_simplify(&simple);
    return launch_simplified(track, variant, &simple);
}
/* NOLINTEND(misc-no-recursion) */
