/* Arithmetic on lines of values. Most of it is plain loops, which the compiler puts into vectors.
 */
static inline float quick_exp(float x);
#define EXP quick_exp /* for activate() */
#include "cpu/kernels/level.h"

/* For x up to 88, within two units in the last place. Subnormal results, which are slow on many
 * CPUs, become 0. */
INLINED float quick_exp(float x)
{
    const float rounder = 0x1.8p23F, lowest = -87;
    float held = x < lowest ? 0 : x;
    float shifted = held * 1.44269504F + rounder, power = shifted - rounder;
    /* The first part of ln 2 is so short that its product is exact. */
    float r = held - power * 0.693359375F + power * 2.12194440e-4F;
    float series = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720));
    series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * series)));
    return x < lowest ? 0 : series * float_of_bits((bits_of_float(shifted) + 127) << 23);
}

/* ---- Types ---- */

INLINED void widen_plain(pk_type type, const char *from, size_t count, float *to)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(to + i, load_as_floats(type, from + i * type_bytes(type)));
    if (i < count && i)
        store(to + count - LANES, load_as_floats(type, from + (count - LANES) * type_bytes(type)));
    else
        for (; i < count; i++)
            to[i] = element_to_float(type, element_bits(from, type, i));
}

/* Q8_0 and Q4_0: a half, and 32 values that it scales. */
INLINED void widen_cache(pk_type type, const char *block, size_t count, float *to)
{
    for (; count; count -= 32, to += 32, block += type_bytes(type)) {
        vfloat scale = everywhere(f16_to_float(element_bits(block, PK_TYPE_F16, 0)));
        char centred[32];
        const char *bytes = type == PK_TYPE_Q8_0 ? block + 2 : centred;
        if (type == PK_TYPE_Q4_0) {
            IN_LANES
            for (size_t i = 0; i < 16; i++) {
                centred[i] = (char)((block[2 + i] & 15) - 8);
                centred[16 + i] = (char)(((uint8_t)block[2 + i] >> 4) - 8);
            }
        }
        UNROLLED
        for (size_t i = 0; i < 32; i += LANES)
            store(to + i, scale * load_as_floats(PK_TYPE_I8, bytes + i));
    }
}

void AT_LEVEL(widen)(pk_type type, const void *from, size_t count, float *to)
{
#define WIDEN(constant) widen_plain(constant, from, count, to)
    if (type == PK_TYPE_Q8_0)
        widen_cache(PK_TYPE_Q8_0, from, count, to);
    else if (type == PK_TYPE_Q4_0)
        widen_cache(PK_TYPE_Q4_0, from, count, to);
    else
        WITH_PLAIN_TYPE(type, WIDEN);
}

/* Gives how many it has done. */
INLINED size_t narrow_by_instruction(const float *from, size_t count, uint16_t *to)
{
    size_t i = 0;
#if defined(LEVEL_AVX512) || defined(LEVEL_AVX2)
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
#elif defined(LEVEL_NEON)
    for (; i + 4 <= count; i += 4)
        vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
#else
    (void)from, (void)count, (void)to;
#endif
    return i;
}

void AT_LEVEL(narrow)(pk_type type, const float *from, size_t count, void *to)
{
    uint16_t *halves = to;
    if (type == PK_TYPE_F16) {
        size_t done = narrow_by_instruction(from, count, halves);
        IN_LANES
        for (size_t i = done; i < count; i++)
            halves[i] = (uint16_t)float_to_f16(from[i]);
    } else if (type == PK_TYPE_BF16) {
        IN_LANES
        for (size_t i = 0; i < count; i++)
            halves[i] = (uint16_t)float_to_bf16(from[i]);
    } else if (to != from) {
        memcpy(to, from, count * sizeof *from);
    }
}

/* ---- Blending ---- */

/* A term as a line, which stays where it is if it has one value. */
struct reader {
    const float *line;
    size_t index_mask;
    vfloat repeated;
};

INLINED void start_reader(struct reader *reader, struct term term)
{
    reader->repeated = everywhere(term.value);
    reader->line = term.line ? term.line : (const float *)&reader->repeated;
    reader->index_mask = term.line ? SIZE_MAX : 0;
}

INLINED vfloat read_term(const struct reader *reader, size_t first, size_t count)
{
    const float *from = reader->line + (first & reader->index_mask);
    return count < LANES && reader->index_mask ? load_some(PK_TYPE_F32, (const char *)from, count)
                                               : load(from);
}

INLINED vfloat blend_vector(const struct reader terms[4], const vfloat factors[3], size_t first,
                            size_t count)
{
    vfloat sum =
        factors[0] * read_term(&terms[0], first, count) * read_term(&terms[1], first, count);
    sum =
        sum + factors[1] * read_term(&terms[2], first, count) + read_term(&terms[3], first, count);
    return (vfloat)((vint)sum & ~(sum < factors[2]));
}

INLINED void activate_line(u32 activation, float *y, size_t count)
{
    IN_LANES
    for (size_t i = 0; i < count; i++)
        y[i] = activate(activation, y[i]);
}

__attribute__((flatten)) void AT_LEVEL(blend)(const struct blend *blend, size_t count, float *y)
{
    struct reader terms[4];
    start_reader(&terms[0], blend->x);
    start_reader(&terms[1], blend->scale);
    start_reader(&terms[2], blend->weighted);
    start_reader(&terms[3], blend->added);
    /* The third is the value under which a sum becomes 0. */
    const vfloat factors[3] = {everywhere(blend->alpha), everywhere(blend->beta),
                               everywhere(blend->activation == PK_ACTIVATION_RELU ? 0 : -INFINITY)};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(y + i, blend_vector(terms, factors, i, LANES));
    if (i < count) {
        vfloat rest = blend_vector(terms, factors, i, count - i);
        memcpy(y + i, &rest, (count - i) * sizeof *y);
    }
#define ACTIVATE(constant) activate_line(constant, y, count)
    if (blend->activation > PK_ACTIVATION_RELU) {
        WITH_SMOOTH_ACTIVATION(blend->activation, ACTIVATE);
    }
}

void AT_LEVEL(replace_marked)(const float *x, const float *marks, float sign, float other,
                              size_t count, float *y)
{
    IN_LANES
    for (size_t i = 0; i < count; i++) {
        float value = x[i];
        y[i] = marks[i] == sign ? other : value;
    }
}

INLINED void add_pairs(pk_type type, const struct line_pair *pairs, size_t pair_count, size_t count,
                       float *y)
{
    for (size_t i = 0; i < count; i += LANES) {
        vfloat sum = {0};
        for (const struct line_pair *pair = pairs; pair < pairs + pair_count; pair++) {
            const char *x = pair->x + i * type_bytes(type);
            sum += load(pair->weights + i) *
                   (i + LANES <= count ? load_as_floats(type, x) : load_some(type, x, count - i));
        }
        store(y + i, sum);
    }
}

void AT_LEVEL(sum_of_products)(pk_type type, const struct line_pair *pairs, size_t pair_count,
                               size_t count, float *y)
{
#define ADD_PAIRS(constant) add_pairs(constant, pairs, pair_count, count, y)
    WITH_PLAIN_TYPE(type, ADD_PAIRS);
}

/* ---- Normalisation and softmax ---- */

double AT_LEVEL(deviations)(const float *x, size_t count, double centre, bool squared)
{
    double sum = 0;
    if (squared) {
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < count; i++)
            sum += (x[i] - centre) * (x[i] - centre);
    } else {
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < count; i++)
            sum += x[i] - centre;
    }
    return sum;
}

void AT_LEVEL(standardize)(const float *x, size_t count, double mean, double factor, float *y)
{
    IN_LANES
    for (size_t i = 0; i < count; i++)
        y[i] = (float)((x[i] - mean) * factor);
}

INLINED double logit_at(struct logits l, bool has_bias, size_t i)
{
    return has_bias ? (double)l.alpha * l.x[i] + l.bias[i] : (double)l.alpha * l.x[i];
}

INLINED double largest(struct logits l, bool has_bias, double top)
{
    double tops[2 * LANES];
    for (size_t j = 0; j < 2 * LANES; j++)
        tops[j] = top;
    size_t i = 0;
    for (; i + 2 * LANES <= l.count; i += 2 * LANES) {
        IN_LANES
        for (size_t j = 0; j < 2 * LANES; j++) {
            double logit = logit_at(l, has_bias, i + j);
            tops[j] = logit > tops[j] ? logit : tops[j];
        }
    }
    for (size_t j = 0; j < 2 * LANES; j++)
        top = tops[j] > top ? tops[j] : top;
    for (; i < l.count; i++)
        top = logit_at(l, has_bias, i) > top ? logit_at(l, has_bias, i) : top;
    return top;
}

double AT_LEVEL(largest_logit)(const struct logits *logits, double top)
{
    return logits->bias ? largest(*logits, true, top) : largest(*logits, false, top);
}

INLINED void exponentiate(struct logits l, bool has_bias, double top, float *y)
{
    IN_LANES
    for (size_t i = 0; i < l.count; i++)
        y[i] = quick_exp((float)(logit_at(l, has_bias, i) - top));
}

double AT_LEVEL(exponentials)(const struct logits *logits, double top, float *y)
{
    if (logits->bias)
        exponentiate(*logits, true, top, y);
    else
        exponentiate(*logits, false, top, y);
    return AT_LEVEL(deviations)(y, logits->count, 0, false);
}
