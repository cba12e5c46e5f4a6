/* Quantised weights, with one column of B in each lane. The decoders are the GPU's, with a vector
 * in place of each word. So even the scales of a block are worked out for many columns at once. */
#ifndef PK_CPU_UNPACK_H
#define PK_CPU_UNPACK_H

#include "cpu/kernels/level.h"

#include "ops/blocks/args.h"

/* ---- The dialect, for vectors ---- */

#undef FUNCTION
#undef AS_FLOAT
#define FUNCTION INLINED
#define INOUT
#define PRECISE
#define UNROLL UNROLLED
#define AS_FLOAT (vfloat)
#define TO_FLOAT(word) __builtin_convertvector((vint)(word), vfloat)
#define HALF_TO_FLOAT widen_halves
#include "ops/loops.h"

#define PIECE_WORD vword
#define PIECE_FLOAT vfloat
#define PIECE_ZERO ((vfloat){0})
#define CHOOSE choose
#define LOOK_UP look_up_bytes
/* x86 multiplies unsigned bytes by signed ones, so an offset does the centring. */
#define CENTRED(word, bits) ((void)(bits), word)

/* One block of each column. */
struct tensor_job {
    const char *const *columns;
    size_t start, size;
};

INLINED void read_sixteen(struct tensor_job job, u32 slot, u32 at, u32 alignment, vword words[4])
{
    (void)slot, (void)alignment;
    load_columns(job.columns, job.start + at, words);
}

/* Small values come out of sixteen bytes too, which the compiler reads once for all of them. */
INLINED vword read_small(struct tensor_job job, u32 slot, u32 at, u32 bytes)
{
    u32 first = (u32)min_u64(at & ~15U, job.size - 16), word = (at - first) / 4;
    u32 shift = (at - first) % 4 * 8;
    vword words[4];
    read_sixteen(job, slot, first, 1, words);
    vword value = words[word] >> shift;
    if (shift + 8 * bytes > 32)
        value |= words[word + 1] << (32 - shift);
    return value & (UINT32_MAX >> (32 - 8 * bytes));
}

INLINED vword read_word(struct tensor_job job, u32 slot, u32 at, u32 alignment)
{
    (void)alignment;
    return read_small(job, slot, at, 4);
}

/* In the baseline, the next two are loops. */
#ifdef LEVEL_BASELINE
#define ONE_INSTRUCTION RARE
#else
#define ONE_INSTRUCTION INLINED
#endif

/* Of the low half of each word. */
ONE_INSTRUCTION vfloat widen_halves(vword words)
{
#if defined(LEVEL_AVX512)
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)words));
#elif defined(LEVEL_AVX2)
    __m256i low = (__m256i)(words & 0xFFFF);
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
#elif defined(LEVEL_NEON)
    return (vfloat)vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((uint32x4_t)words)));
#else
    vfloat values;
    for (size_t i = 0; i < LANES; i++)
        values[i] = f16_to_float(words[i]);
    return values;
#endif
}

#define WHOLE_QUAD(q, a, b, c, d) a, b, c, d

ONE_INSTRUCTION vword look_up_bytes(vword numbers, u32 first, u32 second, u32 third, u32 fourth)
{
    const vword table = {EACH_QUAD(WHOLE_QUAD, first, second, third, fourth)};
#if defined(LEVEL_AVX512)
    return (vword)_mm512_shuffle_epi8((__m512i)table, (__m512i)numbers);
#elif defined(LEVEL_AVX2)
    return (vword)_mm256_shuffle_epi8((__m256i)table, (__m256i)numbers);
#elif defined(LEVEL_NEON)
    return (vword)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)numbers);
#else
    uint8_t *bytes = (uint8_t *)&numbers;
    for (size_t i = 0; i < sizeof numbers; i++)
        bytes[i] = ((const uint8_t *)&table)[bytes[i]];
    return numbers;
#endif
}

#include "ops/blocks/kernels/formats.h"

/* ---- Strips ---- */

/* Sixteen values of each column, as signed bytes. A value is scale * byte + offset. */
struct unpacked_strip {
    vword words[4];
    vfloat scale, offset;
};

/* The bytes of a format, which decide how many products a sum of 16 bits can hold. */
enum byte_range {
    BELOW_32,
    BELOW_64,
    ANY_BYTES, /* these have no offset */
};

static inline enum byte_range byte_range_of(pk_type type)
{
    bool any = type == PK_TYPE_Q8_0 || type == PK_TYPE_IQ4_NL || type == PK_TYPE_IQ4_XS ||
               type == PK_TYPE_MXFP4;
    return any ? ANY_BYTES : type == PK_TYPE_Q6_K ? BELOW_64 : BELOW_32;
}

/* Of a format whose decoder would centre them; otherwise 0. */
INLINED u32 centred_bits(pk_type type)
{
    return type == PK_TYPE_Q3_K   ? 3
           : type == PK_TYPE_Q4_0 ? 4
           : type == PK_TYPE_Q5_0 ? 5
           : type == PK_TYPE_Q6_K ? 6
                                  : 0;
}

INLINED struct unpacked_strip strip_in(pk_type type, struct piece p, u32 second)
{
    const vword *words = p.words + 4 * second;
    u32 bits = centred_bits(type);
    return (struct unpacked_strip){{words[0], words[1], words[2], words[3]},
                                   bits ? p.scales[second] * (float)(256 >> bits)
                                        : p.scales[second],
                                   bits ? p.scales[second] * -128.0F : p.offsets[second]};
}

typedef struct piece reader_fn(struct tensor_job job, u32 slot, u32 row, u32 number);

/* clang-format off */
#define EACH_FORMAT(DO)                                                                            \
    DO(Q4_0, q4_0) DO(Q4_1, q4_1) DO(Q5_0, q5_0) DO(Q5_1, q5_1) DO(Q8_0, q8_0) DO(IQ4_NL, iq4_nl)  \
    DO(MXFP4, mxfp4) DO(Q2_K, q2_k) DO(Q3_K, q3_k) DO(Q4_K, q4_k) DO(Q5_K, q5_k) DO(Q6_K, q6_k)    \
    DO(IQ4_XS, iq4_xs)
/* clang-format on */

/* A range of k, which starts on a block, in some columns. */
struct column_range {
    const char *columns[LANES];
    size_t first_k, depth;
    const char *next_columns;
};

INLINED void point_at_columns(struct column_range *range, const struct lines *b, size_t first,
                              size_t ahead)
{
    size_t pitch = type_size(b->type, b->step);
    point_at_rows(range->columns, b->data + first * pitch, pitch, b->count - first);
    range->next_columns = range->columns[0] + ahead * pitch;
}

/* A CPU is slow to follow so many short streams. So each piece asks for its share of the next
 * columns, which usually lie one after the other. */
INLINED struct piece take_piece(pk_type type, reader_fn *read, const struct column_range *range,
                                size_t k, u32 number)
{
    size_t size = type_bytes(type), at = k / type_block(type) * size;
    size_t share = LANES * size * PIECE_VALUES / type_block(type);
    UNROLLED
    for (size_t line = round_up(number * share, 64); line < (number + 1) * share; line += 64)
        __builtin_prefetch(range->next_columns + at * LANES + line, 0, 2);
    return read((struct tensor_job){range->columns, at, size}, 0, 0, number);
}

/* At most a slice. */
void AT_LEVEL(unpack)(pk_type type, const struct column_range *range,
                      struct unpacked_strip *strips);

#endif
