/* The rotary position embedding. */
#include "core/request.h"
#include "ops/rope/args.h"
#include "ops/strided.h"

#define TWO_PI 6.283185307179586

enum {
    X,
    POSITIONS,
    FACTORS,
    TURNS,
    Y
};
enum {
    COLUMNS,
    HEADS,
    TOKENS,
    BATCH,
    TURNED_PAIRS,
    TURNED_COLUMNS,
    RANK
};
#define HEAD_AXES (1U << HEADS | 1U << TOKENS | 1U << BATCH)

/* As the kernel has them. */
struct rope_params {
    bool in_halves;
    float fall, scale, magnitude, extrapolation, ramp_start, ramp_slope;
};
DEFINE_PARAMS(rope_params)

/* ---- From the descriptor to a call ---- */

/* The pair that makes so many turns in the original context. */
static double pair_with_turns(const pk_rope_desc *desc, double turns)
{
    return (double)desc->rotated * log(desc->original_context / (turns * TWO_PI)) /
           (2 * log(desc->base));
}

static bool is_positive(double value)
{
    return (float)value > 0 && isfinite((float)value);
}

static pk_status read_numbers(pk_rope_desc desc, struct rope_params *p)
{
    desc.base = desc.base ? desc.base : 10000;
    *p = (struct rope_params){desc.flags & PK_ROPE_HALVES,
                              (float)(-2 * log2(desc.base) / (double)max_u64(desc.rotated, 1)),
                              desc.frequency_scale ? (float)desc.frequency_scale : 1,
                              desc.magnitude ? (float)desc.magnitude : 1,
                              (float)desc.extrapolation,
                              0,
                              0};
    if (!is_positive(desc.base) || !is_positive(p->scale) ||
        !isfinite(p->magnitude + p->extrapolation))
        return FAIL(PK_ERROR_INVALID,
                    "base and frequency_scale must be positive, and all numbers finite");
    if (!desc.extrapolation)
        return PK_OK;
    if (!is_positive(desc.original_context) || !is_positive(desc.beta_fast) ||
        !is_positive(desc.beta_slow) || desc.base == 1)
        return FAIL(PK_ERROR_INVALID, "YaRN needs a positive original_context, beta_fast and "
                                      "beta_slow, and a base other than 1");
    double start = fmax(floor(pair_with_turns(&desc, desc.beta_fast)), 0);
    double end = fmin(ceil(pair_with_turns(&desc, desc.beta_slow)), (double)desc.rotated - 1);
    p->ramp_start = (float)start;
    p->ramp_slope = (float)(1 / fmax(end - start, 0.001));
    return PK_OK;
}

static pk_status lay_angles(struct request *request, const pk_rope_desc *desc)
{
    static const unsigned axes[] = {BATCH, TOKENS, HEADS, TURNED_COLUMNS};
    TRY(request_lay(request, FACTORS, &desc->factors, (unsigned[]){TURNED_PAIRS}, 1));
    TRY(request_lay_loosely(request, TURNS, &desc->turns, axes, 4));
    if (!request->call.operands[TURNS].type)
        return request_lay_loosely(request, POSITIONS, &desc->positions, axes, 2);
    if (is_given(&desc->positions.data) || request->call.operands[FACTORS].type ||
        desc->base != 0 || desc->frequency_scale != 0 || desc->extrapolation != 0)
        return FAIL(PK_ERROR_INVALID, "turns are given, so positions, factors, base, "
                                      "frequency_scale and extrapolation must not be");
    return PK_OK;
}

static pk_status describe(const void *given, struct request *request)
{
    static const unsigned axes[] = {BATCH, TOKENS, HEADS, COLUMNS};
    pk_rope_desc desc;
    TRY(READ_DESC(given, pk_rope_desc, factors, &desc));
    TRY(check_known(desc.flags, PK_ROPE_HALVES, 0, 0));
    struct call *c = &request->call;
    c->rank = RANK;
    TRY(request_take_shape(request, X, &desc.x, axes, 3, 4));
    uint64_t size = c->extents[COLUMNS];
    desc.rotated = desc.rotated ? desc.rotated : size;
    if ((size | desc.rotated) % 2 || desc.rotated > size)
        return FAIL(PK_ERROR_INVALID,
                    "a head has %" PRIu64 " values, and %" PRIu64
                    " are to be rotated: both must be even, and the second no larger",
                    size, desc.rotated);
    c->extents[TURNED_PAIRS] = desc.rotated / 2;
    c->extents[TURNED_COLUMNS] = desc.rotated;
    TRY(read_numbers(desc, rope_params(c)));
    TRY(request_lay(request, X, &desc.x, axes + 4 - desc.x.rank, desc.x.rank));
    TRY(lay_angles(request, &desc));
    TRY(request_lay(request, Y, &desc.y, axes + 4 - desc.x.rank, desc.x.rank));
    request->empty = !call_count(c, HEAD_AXES | 1U << COLUMNS);
    return request_resolve(request, (const pk_operand *[]){&desc.x.data, &desc.positions.data,
                                                           &desc.factors.data, &desc.turns.data,
                                                           &desc.y.data});
}

/* ---- On a GPU ---- */

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    static const unsigned axes[] = {COLUMNS, HEADS, TOKENS, BATCH};
    const struct rope_params *p = rope_params(c);
    struct binding bindings[4];
    struct tensor_operand factors = kernel_operand(
        c, FACTORS, (unsigned[]){TURNED_PAIRS, NO_AXIS, NO_AXIS, NO_AXIS}, &bindings[FACTORS]);
    struct rope_args args = {
        .pairs = (u32)c->extents[COLUMNS] / 2,
        .turned_pairs = (u32)c->extents[TURNED_PAIRS],
        .in_halves = p->in_halves,
        .heads = (u32)c->extents[HEADS],
        .tokens = (u32)c->extents[TOKENS],
        .batch = (u32)c->extents[BATCH],
        .fall = p->fall,
        .scale = p->scale,
        .magnitude = p->magnitude,
        .extrapolation = p->extrapolation,
        .ramp_start = p->ramp_start,
        .ramp_slope = p->ramp_slope,
        .factors_form = factors.form,
        .factors_step = factors.steps[0],
        .x = kernel_operand(c, X, axes, &bindings[X]),
        .positions = kernel_operand(c, c->operands[TURNS].type ? TURNS : POSITIONS,
                                    (unsigned[]){TURNED_COLUMNS, HEADS, TOKENS, BATCH},
                                    &bindings[POSITIONS]),
        .y = kernel_operand(c, Y, axes, &bindings[3]),
    };
    bool fours = variant->row->features & FEATURE_TUNED &&
                 (args.pairs | args.turned_pairs) % 4 == 0 && lies_in_runs(args.x, 0, 4) &&
                 lies_in_runs(args.y, 0, 4);
    uint64_t threads = call_count(c, HEAD_AXES) * args.pairs / (fours ? 4 : 1);
    return variant_launch(track, variant, fours, divide_up(threads, ROPE_THREADS),
                          ROPE_THREADS * (fours ? 256.0 : 64.0), &args, bindings);
}

/* ---- On the host, in f64 ---- */

struct pair {
    uint64_t at[2]; /* in y */
    double values[2];
    double error; /* that a GPU may make; NaN if that cannot be told */
};

struct turn {
    double cosine, sine;
    double error; /* that a GPU may make, as a part of the pair's size */
};

static struct turn find_turn(const struct call *c, const struct spot *spot, uint64_t number)
{
    const struct rope_params *p = rope_params(c);
    const struct tensor *factors = &c->operands[FACTORS], *turns = &c->operands[TURNS];
    if (turns->type) {
        uint64_t step = turns->steps[TURNED_COLUMNS], at = spot->at[TURNS] + 2 * number * step;
        double cosine = value_or(turns, at, 0), sine = value_or(turns, at + step, 0);
        bool tame = is_tame(cosine) && is_tame(sine);
        return (struct turn){cosine, sine, tame ? (fabs(cosine) + fabs(sine)) * 0x1p-21 : NAN};
    }
    double mix =
        p->extrapolation * (1 - fmin(fmax(((double)number - p->ramp_start) * p->ramp_slope, 0), 1));
    double fall = (double)number * p->fall;
    double plain = value_or(&c->operands[POSITIONS], spot->at[POSITIONS], 0) * exp2(fall) /
                   value_or(factors, spot->at[FACTORS] + number * factors->steps[TURNED_PAIRS], 1);
    double angle = plain * (p->scale * (1 - mix) + mix);
    double widest = fabs(plain) * (p->scale + 1) * (1 + fabsf(p->extrapolation));
    double off = (8 + widest * (16 + 4 * fabs(fall))) * 0x1p-23;
    return (struct turn){cos(angle), sin(angle), off < 0.5 ? off : NAN};
}

static struct pair turn_pair(const struct call *c, struct spot spot, uint64_t number)
{
    const struct rope_params *p = rope_params(c);
    const struct tensor *x = &c->operands[X];
    bool turns = number < c->extents[TURNED_PAIRS], in_halves = turns && p->in_halves;
    struct pair pair = {0};
    for (unsigned i = 0; i < 2; i++) {
        uint64_t column = in_halves ? number + i * c->extents[TURNED_PAIRS] : 2 * number + i;
        pair.at[i] = spot.at[Y] + column * c->operands[Y].steps[COLUMNS];
        pair.values[i] = value_or(x, spot.at[X] + column * x->steps[COLUMNS], 0);
    }
    double a = pair.values[0], b = pair.values[1];
    pair.error = is_tame(a) && is_tame(b) && is_tame(p->magnitude) ? 0 : NAN;
    if (!turns)
        return pair;
    struct turn t = find_turn(c, &spot, number);
    pair.values[0] = p->magnitude * (a * t.cosine - b * t.sine);
    pair.values[1] = p->magnitude * (a * t.sine + b * t.cosine);
    pair.error += t.error * fabsf(p->magnitude) * (fabs(a) + fabs(b));
    return pair;
}

static void turn_head(const struct call *c, struct spot spot, uint64_t number)
{
    (void)number;
    for (uint64_t i = 0; i < c->extents[COLUMNS] / 2; i++) {
        struct pair pair = turn_pair(c, spot, i);
        for (unsigned j = 0; j < 2; j++)
            element_set(c->operands[Y].data.host, c->operands[Y].type, pair.at[j], pair.values[j]);
    }
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    each_position(c, HEAD_AXES, 16 * c->extents[COLUMNS], threads, turn_head);
    return PK_OK;
}

static pk_status judge_head(const struct sample *sample, struct spot spot, uint64_t number)
{
    (void)number;
    const struct call *c = &sample->call;
    for (uint64_t i = 0; i < c->extents[COLUMNS] / 2; i++) {
        struct pair pair = turn_pair(c, spot, i);
        for (unsigned j = 0; j < 2 && !isnan(pair.error); j++)
            TRY(judge_element(call_output(c), pair.at[j], pair.values[j], pair.error));
    }
    return PK_OK;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, HEAD_AXES, judge_head);
}

static void choose_sample(struct sample *sample)
{
    sample_outputs(sample, 2);
}

/* Both pairings, in fours and not. The last two have turns. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    bool odd = index / 2 == 1 || index == 5, has_turns = index > 3;
    const uint64_t extents[] = {odd ? 22 : 32, 3, 7, 1, odd ? 9 : 12, odd ? 18 : 24};
    c->rank = RANK;
    memcpy(c->extents, extents, sizeof extents);
    *rope_params(c) = (struct rope_params){index % 2, -0.5F, 0.25F, 1.5F, 1, 2, 0.2F};
    const unsigned axes[] = {COLUMNS, HEADS, TOKENS};
    c->operands[X] = tensor_laid(c, index % 3 ? PK_TYPE_F32 : PK_TYPE_F16, axes, 3, false);
    if (has_turns)
        c->operands[TURNS] = tensor_laid(c, odd ? PK_TYPE_F16 : PK_TYPE_F32,
                                         (unsigned[]){TURNED_COLUMNS, HEADS, TOKENS}, 3, false);
    else
        c->operands[POSITIONS] = tensor_laid(c, PK_TYPE_I32, axes + 2, 1, false);
    if (index % 2 && !has_turns)
        c->operands[FACTORS] = tensor_laid(c, PK_TYPE_F32, (unsigned[]){TURNED_PAIRS}, 1, false);
    c->operands[Y] = tensor_laid(c, index == 1 ? PK_TYPE_F16 : PK_TYPE_F32, axes, 3, false);
    return index < 6;
}

static double draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)c;
    return slot == POSITIONS ? 13.0 * (double)index - 20
           : slot == FACTORS ? 1 + (double)index
                             : small_integer(random);
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES, .may_be_output = true},
    {.name = "positions", .types = TYPE_BIT(PK_TYPE_I32)},
    {.name = "factors", .types = FLOAT_TYPES, .optional = true},
    {.name = "turns", .types = FLOAT_TYPES, .optional = true},
    {.name = "y", .types = FLOAT_TYPES},
};

const struct op op_rope = {
    .name = "tensor.rope",
    .id = PK_OP_ROPE,
    .rows = &rope_rows,
    OPERANDS(operands),
    .describe = describe,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = HEAD_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
    .draw = draw,
};

pk_status pk_rope(pk_queue *queue, const pk_rope_desc *desc)
{
    return call_run(queue, &op_rope, desc);
}
