/* Spot checks and the known-answer test. The bounds are worst cases, and a row that rests on a
 * value which a GPU might overflow or flush is passed over. */
#include "ops/attention/attention.h"

#define ULP 0x1p-23
/* A value that is read and judged in f64 costs about as much as so many floats. */
#define FLOATS_FOR_A_TERM 2

void attention_sample(struct sample *sample)
{
    const struct call *c = &sample->part;
    for (unsigned axis = ATTENTION_QUERIES;
         sample->budget != SIZE_OVERFLOW && axis <= ATTENTION_BATCH; axis++)
        sample_narrow(sample, axis, 1);
    sample->floats =
        size_mul(call_count(c, ATTENTION_ROW_AXES | 1U << ATTENTION_KEYS),
                 FLOATS_FOR_A_TERM * (c->extents[ATTENTION_DEPTH] + c->extents[ATTENTION_WIDTH]));
}

struct judged_row {
    double top, total;
    double logit_error; /* the most of any key, in proportion to its weight */
    double sums[LARGEST_HEAD], sizes[LARGEST_HEAD];
    double unweighted; /* the sum of each value's largest size */
};

static void add_key(struct judged_row *j, double logit, double error, const float *values,
                    uint64_t width)
{
    double top = fmax(j->top, logit), factor = exp(j->top - top), weight = exp(logit - top),
           largest = 0;
    for (uint64_t i = 0; i < width; i++) {
        j->sums[i] = j->sums[i] * factor + weight * values[i];
        j->sizes[i] = j->sizes[i] * factor + weight * fabsf(values[i]);
        largest = fabsf(values[i]) > largest ? fabsf(values[i]) : largest;
    }
    /* Keys that are far outweighed lose their say in it. */
    j->logit_error = fmax(top - j->top > 100 + j->logit_error ? 0 : j->logit_error,
                          top - logit > 100 + error ? 0 : error);
    j->total = j->total * factor + weight;
    j->unweighted += largest;
    j->top = top;
}

static bool has_odd_value(const struct call *c, struct spot spot, uint64_t column)
{
    float values[LARGEST_HEAD];
    for (uint64_t i = 0; i < c->extents[ATTENTION_KEYS]; i++) {
        attention_read(c, ATTENTION_V, spot, i, values);
        if (!isfinite(values[column]))
            return true;
    }
    return false;
}

static pk_status judge_row(const struct row *kernels, const struct call *c, uint64_t number)
{
    const struct attention_params *p = attention_params(c);
    struct attention_row row =
        attention_row(c, call_spot(c, ATTENTION_ROW_AXES, number, (struct spot){0}), number);
    uint64_t depth = c->extents[ATTENTION_DEPTH], width = c->extents[ATTENTION_WIDTH];
    double rounding = !kernels->matrix_units ? 0 : kernels->type == PK_TYPE_F16 ? 0x1p-10 : 0x1p-7;
    bool rounds_q = kernels->matrix_units && c->operands[ATTENTION_Q].type != kernels->type;
    float query[LARGEST_HEAD], key[LARGEST_HEAD], values[LARGEST_HEAD] = {0};
    attention_read(c, ATTENTION_Q, row.spot, 0, query);
    struct judged_row j = {.top = -1e30};
    double sink = value_or(&c->operands[ATTENTION_SINKS], row.spot.at[ATTENTION_SINKS], -INFINITY);
    add_key(&j, sink, sink == -INFINITY ? 0 : 4 * ULP * fabs(sink), values, 0);
    for (uint64_t i = 0; i < row.keys; i++) {
        double bias = attention_bias(c, &row, i), dot = 0, size = 0, keys = 0;
        if (bias == -INFINITY)
            continue;
        attention_read(c, ATTENTION_K, row.spot, i, key);
        attention_read(c, ATTENTION_V, row.spot, i, values);
        for (uint64_t d = 0; d < depth; d++) {
            dot += (double)query[d] * key[d];
            size += fabs((double)query[d] * key[d]);
            keys += fabsf(key[d]);
            if (rounds_q && !(fabsf(query[d]) < 65504))
                return PK_OK;
        }
        double error =
            ((double)depth + 8) * ULP * size + (rounds_q ? rounding * size + 0x1p-24 * keys : 0);
        double logit =
            p->soft_cap ? p->soft_cap * tanh(p->scale * dot / p->soft_cap) : p->scale * dot;
        if (!(size + keys < 1e30 && fabs(bias) < 1e29))
            return PK_OK;
        add_key(&j, logit + bias, fabsf(p->scale) * error + 8 * ULP * (fabs(bias) + p->soft_cap),
                values, width);
    }
    /* Vulkan lets exp2(t) be off by 3 + 2 |t| units in the last place. */
    double relative = 3 * j.logit_error + 2 * rounding + (600 + fmin((double)row.keys, 8192)) * ULP;
    double lost = (kernels->matrix_units ? 0x1p-23 : 0x1p-100) * j.unweighted;
    for (uint64_t i = 0; relative < 0.2 && j.unweighted < 1e30 && !isnan(j.total) && i < width;
         i++) {
        uint64_t at = row.spot.at[ATTENTION_Y] + i;
        /* A weight of 0 does not hide a dropped value that is not finite. */
        if (isnan(j.sums[i]) ||
            (isnan(value_or(call_output(c), at, 0)) && has_odd_value(c, row.spot, i)))
            continue;
        double total = j.total ? j.total : 1;
        TRY(judge_element(call_output(c), at, j.sums[i] / total,
                          (relative * j.sizes[i] + lost) / total + 1e-36));
    }
    return PK_OK;
}

pk_status attention_verify(const struct row *row, const struct sample *sample)
{
    for (uint64_t i = 0, count = call_count(&sample->call, ATTENTION_ROW_AXES); i < count; i++)
        TRY(judge_row(row, &sample->call, i));
    return PK_OK;
}

/* ---- The known-answer test ---- */

static void lay(struct call *c, unsigned slot, pk_type type, const unsigned *axes, unsigned count)
{
    c->operands[slot] = tensor_laid(c, type, axes, count, false);
}
#define LAY(slot, type, ...)                                                                       \
    lay(c, slot, type, (unsigned[]){__VA_ARGS__},                                                  \
        sizeof((unsigned[]){__VA_ARGS__}) / sizeof(unsigned))

/* A causal call, one with every extra and split keys, and one with distances. Without matrix units
 * they have each type of cache. */
bool attention_example(const struct row *row, unsigned index, const struct device *device,
                       struct call *c)
{
    static const pk_type caches[][2] = {{PK_TYPE_F16, PK_TYPE_F32},
                                        {PK_TYPE_Q8_0, PK_TYPE_F16},
                                        {PK_TYPE_F32, PK_TYPE_Q4_0},
                                        {PK_TYPE_BF16, PK_TYPE_Q8_0},
                                        {PK_TYPE_Q4_0, PK_TYPE_BF16}};
    bool is_matrix = row->matrix_units;
    if (index >= (is_matrix ? 3 : COUNT_OF(caches)))
        return false;
    uint64_t size = is_matrix ? row->tile_n - 8 * (index % 2) : 32, extras = index % 3;
    /* The conformance suite shrinks bindings far below any device's. */
    uint64_t keys = min_u64(extras == 1 ? 270
                            : index     ? 21
                                        : row->tile_k + 9,
                            operand_limit(device) / 4 / size);
    const uint64_t extents[] = {2, index ? 2 : row->tile_m / 2 + 1, 1, 1, keys, size, size};
    c->rank = ATTENTION_AXES;
    memcpy(c->extents, extents, sizeof extents);
    *attention_params(c) = (struct attention_params){
        .scale = 0.125F, .soft_cap = extras == 1 ? 3 : 0, .causal = !extras, .may_round = true};
    pk_type floats = is_matrix && index != 2 ? row->type : PK_TYPE_F32;
    LAY(ATTENTION_Q, floats, ATTENTION_DEPTH, ATTENTION_FAMILY, ATTENTION_QUERIES);
    LAY(ATTENTION_K, is_matrix ? row->type : caches[index][0], ATTENTION_DEPTH, ATTENTION_KEYS);
    LAY(ATTENTION_V, is_matrix ? row->type : caches[index][1], ATTENTION_WIDTH, ATTENTION_KEYS);
    LAY(ATTENTION_Y, index == 4 ? PK_TYPE_F16 : floats, ATTENTION_WIDTH, ATTENTION_QUERIES,
        ATTENTION_FAMILY);
    if (extras)
        LAY(ATTENTION_SLOPES, PK_TYPE_F32, ATTENTION_FAMILY);
    if (extras == 1) {
        LAY(ATTENTION_MASK, PK_TYPE_F16, ATTENTION_KEYS, ATTENTION_QUERIES);
        LAY(ATTENTION_SINKS, PK_TYPE_F32, ATTENTION_FAMILY);
        LAY(ATTENTION_LENGTHS, PK_TYPE_I32, ATTENTION_BATCH);
    }
    return true;
}

double attention_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                      uint64_t *random)
{
    (void)row;
    uint64_t keys = c->extents[ATTENTION_KEYS];
    if (slot == ATTENTION_LENGTHS)
        return (double)keys - 3;
    if (slot == ATTENTION_MASK && (index % keys / 128 == 1 || random_between(random, 0, 3) == 0))
        return -INFINITY;
    return slot == ATTENTION_SLOPES ? 0.25 * (double)(index + 1) : small_integer(random);
}
