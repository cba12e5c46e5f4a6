/* Group normalisation. A set is one group of channels of one image. There are few sets, and they
 * are large, so many groups of threads share each. */
#include "core/request.h"
#include "ops/group_normalize/args.h"
#include "ops/strided.h"
#include "ops/tensor/tensor.h"

/* A thread's share of it is merged one step after another. */
#define LARGEST_SET (64 * MIB)
#define VALUES_IN_A_SLICE 4096
#define MOST_SLICES_IN_A_LAUNCH MIB

enum {
    X,
    SCALE,
    BIAS,
    MASK,
    Y
};
enum {
    POSITIONS,
    CHANNELS, /* of one group */
    GROUPS,
    IMAGES,
    RANK
};
#define SET_AXES (1U << GROUPS | 1U << IMAGES)
#define VALUE_AXES (1U << POSITIONS | 1U << CHANNELS)

/* The kernels of a row. Only a tuned one has the last two. */
enum {
    KERNEL_MEASURE,
    KERNEL_SCALE,
    KERNEL_WEIGHTS,
    KERNEL_MEASURE_FOURS,
    KERNEL_SCALE_FOURS
};

struct set_params {
    float epsilon;
    pk_activation activation;
    bool is_rms;
};
DEFINE_PARAMS(set_params)

static pk_status describe(const void *given, struct request *request)
{
    static const unsigned axes[] = {IMAGES, CHANNELS, POSITIONS};
    pk_group_normalize_desc desc;
    TRY(READ_DESC(given, pk_group_normalize_desc, reserved, &desc));
    TRY(check_known(desc.flags, PK_NORMALIZE_RMS, desc.reserved, desc.activation));
    TRY(check_epsilon(desc.epsilon));
    struct call *c = &request->call;
    c->rank = RANK;
    *set_params(c) =
        (struct set_params){(float)desc.epsilon, desc.activation, desc.flags & PK_NORMALIZE_RMS};
    TRY(request_take_shape(request, X, &desc.x, axes, 3, 3));
    if (!desc.groups || c->extents[CHANNELS] % desc.groups)
        return FAIL(PK_ERROR_INVALID,
                    "groups is %" PRIu64 ", which does not divide the %" PRIu64 " channels",
                    desc.groups, c->extents[CHANNELS]);
    TRY(request_lay(request, X, &desc.x, axes, 3));
    TRY(request_lay(request, SCALE, &desc.scale, axes + 1, 1));
    TRY(request_lay(request, BIAS, &desc.bias, axes + 1, 1));
    TRY(request_lay_loosely(request, MASK, &desc.mask, axes, 3));
    TRY(request_lay(request, Y, &desc.y, axes, 3));
    c->extents[GROUPS] = desc.groups;
    c->extents[CHANNELS] /= desc.groups;
    for (struct tensor *t = c->operands; t <= &c->operands[Y]; t++)
        t->steps[GROUPS] = size_mul(t->steps[CHANNELS], c->extents[CHANNELS]);
    request->empty = !call_count(c, ALL_AXES);
    return request_resolve(request,
                           (const pk_operand *[]){&desc.x.data, &desc.scale.data, &desc.bias.data,
                                                  &desc.mask.data, &desc.y.data});
}

/* ---- On a GPU ---- */

static pk_status check(const struct call *c, const struct device *device)
{
    (void)device;
    if (call_count(c, VALUE_AXES) <= LARGEST_SET)
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "x: a group of one image has %" PRIu64 " values, over a GPU's limit of 2^26",
                call_count(c, VALUE_AXES));
}

/* `start` counts the pairs of words before them in the scratch memory. */
static pk_status copy_weights(struct track *track, const struct variant *variant,
                              const struct call *c, struct binding scratch, uint64_t start)
{
    static const unsigned axes[] = {CHANNELS, GROUPS, NO_AXIS, NO_AXIS};
    struct binding bindings[3] = {[2] = scratch};
    struct set_weights_args args = {
        .channels = (u32)c->extents[CHANNELS],
        .groups = (u32)c->extents[GROUPS],
        .start = (u32)start,
        .scale = kernel_operand(c, SCALE, axes, &bindings[0]),
        .bias = kernel_operand(c, BIAS, axes, &bindings[1]),
    };
    return variant_launch(track, variant, KERNEL_WEIGHTS,
                          divide_up(c->extents[CHANNELS] * c->extents[GROUPS], SET_THREADS),
                          SET_THREADS * 16.0, &args, bindings);
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    uint64_t values = call_count(c, VALUE_AXES), sets = call_count(c, SET_AXES);
    uint64_t slices = min_u64(divide_up(values, VALUES_IN_A_SLICE), SET_THREADS);
    uint64_t bytes = sets * slices * VECTOR_BYTES + c->extents[GROUPS] * c->extents[CHANNELS] * 8;
    if (sets > 1 &&
        (sets * slices > MOST_SLICES_IN_A_LAUNCH || bytes > operand_limit(track->device)))
        return run_halves(track, variant, c, c->extents[IMAGES] > 1 ? IMAGES : GROUPS);
    TRY(operand_check(track->device, "one group's scales and biases", bytes));
    const uint64_t *steps = c->operands[X].steps;
    bool along_channels = c->extents[CHANNELS] > 1 &&
                          (steps[CHANNELS] < steps[POSITIONS] || c->extents[POSITIONS] == 1);
    const unsigned axes[] = {along_channels, !along_channels, GROUPS, IMAGES};
    struct binding x, mask, scratch, y;
    struct set_args args = {
        .line = (u32)c->extents[axes[0]],
        .lines = (u32)c->extents[axes[1]],
        .along_channels = along_channels,
        .groups = (u32)c->extents[GROUPS],
        .sets = (u32)sets,
        .slices = (u32)slices,
        .activation = set_params(c)->activation,
        .is_rms = set_params(c)->is_rms,
        .epsilon = set_params(c)->epsilon,
        .has_weights = c->operands[SCALE].type || c->operands[BIAS].type,
        .x = kernel_operand(c, X, axes, &x),
        .mask = kernel_operand(c, MASK, axes, &mask),
        .y = kernel_operand(c, Y, axes, &y),
    };
    TRY(take_scratch_binding(track, bytes, &scratch));
    if (args.has_weights)
        TRY(copy_weights(track, variant, c, scratch, 2 * sets * slices));
    bool fours = variant->row->features & FEATURE_TUNED && args.line % 4 == 0 &&
                 lies_in_runs(args.x, 0, 4) && lies_in_runs(args.y, 0, 4) &&
                 (!args.mask.steps[0] || lies_in_runs(args.mask, 0, 4));
    double work = 16 * (double)(divide_up(values, slices) + VALUES_IN_A_SLICE);
    TRY(variant_launch(track, variant, fours ? KERNEL_MEASURE_FOURS : KERNEL_MEASURE, sets * slices,
                       work, &args, (struct binding[]){x, mask, scratch}));
    return variant_launch(track, variant, fours ? KERNEL_SCALE_FOURS : KERNEL_SCALE, sets * slices,
                          work, &args, (struct binding[]){x, mask, scratch, y});
}

/* ---- On the host, in f64 ---- */

struct statistics {
    double mean, factor;
    double largest; /* size; NaN if a value is not tame */
};

static bool is_kept(const struct call *c, uint64_t at)
{
    const struct tensor *mask = &c->operands[MASK];
    return !mask->type || tensor_value(mask, at) != 0;
}

static struct statistics measure(const struct call *c, struct spot start)
{
    const struct tensor *x = &c->operands[X];
    double first = 0, sum = 0, squares = 0, largest = 0, count = 0;
    for (uint64_t channel = 0; channel < c->extents[CHANNELS]; channel++) {
        struct spot spot = call_spot(c, 1U << CHANNELS, channel, start);
        for (uint64_t i = 0; i < c->extents[POSITIONS]; i++) {
            if (!is_kept(c, spot.at[MASK] + i * c->operands[MASK].steps[POSITIONS]))
                continue;
            double value = value_or(x, spot.at[X] + i * x->steps[POSITIONS], 0);
            first = count++ ? first : value;
            sum += value - first;
            squares += (value - first) * (value - first);
            largest = !is_tame(value) ? NAN : fabs(value) > largest ? fabs(value) : largest;
        }
    }
    double mean = first + sum / count, variance = squares / count - sum / count * (sum / count);
    bool is_rms = set_params(c)->is_rms;
    return (struct statistics){
        is_rms ? 0 : mean, 1 / sqrt(variance + (is_rms ? mean * mean : 0) + set_params(c)->epsilon),
        largest};
}

/* Before the activation. */
static double output_at(const struct call *c, struct spot spot, struct statistics s)
{
    return (value_or(&c->operands[X], spot.at[X], 0) - s.mean) * s.factor *
               value_or(&c->operands[SCALE], spot.at[SCALE], 1) +
           value_or(&c->operands[BIAS], spot.at[BIAS], 0);
}

static void normalize_set(const struct call *c, struct spot start, uint64_t number)
{
    (void)number;
    struct statistics s = measure(c, start);
    const struct tensor *y = &c->operands[Y];
    for (uint64_t channel = 0; channel < c->extents[CHANNELS]; channel++) {
        struct spot spot = call_spot(c, 1U << CHANNELS, channel, start);
        for (uint64_t i = 0; i < c->extents[POSITIONS]; i++) {
            element_set(y->data.host, y->type, spot.at[Y],
                        is_kept(c, spot.at[MASK])
                            ? activate(set_params(c)->activation, (float)output_at(c, spot, s))
                            : 0);
            spot.at[MASK] += c->operands[MASK].steps[POSITIONS];
            spot.at[X] += c->operands[X].steps[POSITIONS];
            spot.at[Y] += y->steps[POSITIONS];
        }
    }
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    each_position(c, SET_AXES, 4 * call_count(c, VALUE_AXES), threads, normalize_set);
    return PK_OK;
}

static pk_status judge_set(const struct sample *sample, struct spot start, uint64_t number)
{
    (void)number;
    const struct call *c = &sample->call;
    struct statistics s = measure(c, start);
    uint64_t count = call_count(c, VALUE_AXES);
    /* Each merge rounds the mean. */
    double merges = 32 + (double)count / SET_THREADS / SET_THREADS,
           error = merges * 0x1p-23 * (1 + s.largest * s.factor);
    for (uint64_t i = 0; is_tame(s.factor) && error < 0.01 && i < count; i++) {
        struct spot spot = call_spot(c, VALUE_AXES, i, start);
        if (!is_kept(c, spot.at[MASK])) {
            TRY(judge_element(call_output(c), spot.at[Y], 0, 0));
            continue;
        }
        double scale = value_or(&c->operands[SCALE], spot.at[SCALE], 1),
               bias = value_or(&c->operands[BIAS], spot.at[BIAS], 0);
        double value = output_at(c, spot, s),
               bound = error * (fabs(scale) + 2 * fabs(value - bias)) + 0x1p-22 * fabs(bias);
        if (set_params(c)->activation)
            bound = 1.2 * bound + 1e-5 * fabs(value);
        if (is_tame(scale) && is_tame(bias))
            TRY(judge_element(call_output(c), spot.at[Y],
                              activate(set_params(c)->activation, (float)value), bound));
    }
    return PK_OK;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, SET_AXES, judge_set);
}

static void choose_sample(struct sample *sample)
{
    sample_outputs(sample, 2);
}

/* Both layouts, in fours and not, a set of two slices, and masks. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row;
    bool last = index % 2;
    /* The conformance suite shrinks bindings far below any device's. */
    uint64_t positions = index ? 9 : min_u64(1100, operand_limit(device) / 64 * 4);
    const uint64_t extents[] = {positions, 4 - index / 2, index ? 2 : 1, index ? 2 : 1};
    c->rank = RANK;
    memcpy(c->extents, extents, sizeof extents);
    *set_params(c) =
        (struct set_params){0.5F, last ? PK_ACTIVATION_SILU : PK_ACTIVATION_NONE, last};
    static const unsigned axes[2][4] = {{POSITIONS, CHANNELS, GROUPS, IMAGES},
                                        {CHANNELS, GROUPS, POSITIONS, IMAGES}};
    c->operands[X] = tensor_laid(c, index % 3 ? PK_TYPE_F32 : PK_TYPE_F16, axes[last], 4, false);
    c->operands[SCALE] = tensor_laid(c, PK_TYPE_F32, axes[1], 2, false);
    if (index)
        c->operands[BIAS] = tensor_laid(c, PK_TYPE_F16, axes[1], 2, false);
    if (index)
        c->operands[MASK] = tensor_laid(c, index == 2 ? PK_TYPE_F16 : PK_TYPE_F32,
                                        (unsigned[]){POSITIONS, IMAGES}, 2, false);
    c->operands[Y] = tensor_laid(c, index == 1 ? PK_TYPE_F16 : PK_TYPE_F32, axes[last], 4, false);
    return index < 4;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES, .may_be_output = true},
    {.name = "scale", .types = FLOAT_TYPES, .optional = true},
    {.name = "bias", .types = FLOAT_TYPES, .optional = true},
    {.name = "mask", .types = FLOAT_TYPES | TYPE_BIT(PK_TYPE_U8), .optional = true},
    {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_group_normalize = {
    .name = "tensor.group_normalize",
    .id = PK_OP_GROUP_NORMALIZE,
    .rows = &group_normalize_rows,
    OPERANDS(operands),
    .describe = describe,
    .check = check,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = SET_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
};

pk_status pk_group_normalize(pk_queue *queue, const pk_group_normalize_desc *desc)
{
    return call_run(queue, &op_group_normalize, desc);
}
