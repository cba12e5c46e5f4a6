/* Products of rounded activations with quantised weights, whose bytes are multiplied as they are.
 * The baseline has none: without an instruction for that, floats are as fast. */
#include "cpu/kernels/unpack.h"

#ifndef LEVEL_BASELINE

/* With a strip in each lane. */
void AT_LEVEL(round_slice)(const float *values, struct rounded_slice *slice)
{
    const vfloat rounder = everywhere(0x1.8p23F);
    for (size_t first = 0; first < SLICE_STRIPS; first += LANES) {
        const char *strips[LANES];
        point_at_rows(strips, values + 16 * first, 16 * sizeof *values, LANES);
        vword x[16], top = {0};
        for (size_t i = 0; i < 16; i += 4)
            load_columns(strips, i * sizeof *values, x + i);
        /* By the bits, so that a NaN reaches the scale. */
        for (size_t i = 0; i < 16; i++)
            top = choose((vint)(x[i] & INT32_MAX) > (vint)top, x[i] & INT32_MAX, top);
        vfloat inverse = (vfloat)((vint)(127 / (vfloat)top) & ((vfloat)top > 0x1p-120F));
        vfloat sum = {0};
        for (size_t i = 0; i < 4; i++) {
            vword word = {0};
            UNROLLED
            for (u32 byte = 0; byte < 4; byte++) {
                vfloat shifted = (vfloat)x[4 * i + byte] * inverse + rounder;
                word |= ((vword)shifted & 0xFF) << 8 * byte;
                sum += shifted - rounder;
            }
            store(&slice->words[i][first], (vfloat)word);
        }
        store(&slice->scales[first], (vfloat)top / 127);
        store(&slice->sums[first], sum);
    }
}

/* In each lane, the sum of the products of 16 weights and 16 activations. No activation is -128. */
INLINED vint dot_strip(enum byte_range range, const vword w[4], const vword a[4])
{
#if defined(LEVEL_AVX512)
    __m512i sum = _mm512_setzero_si512(), excess = sum, half = _mm512_set1_epi8(-128);
    UNROLLED
    for (size_t i = 0; i < 4; i++) {
        if (range == ANY_BYTES) {
            sum = _mm512_dpbusd_epi32(sum, (__m512i)a[i] ^ half, (__m512i)w[i]);
            excess = _mm512_dpbusd_epi32(excess, half, (__m512i)w[i]);
        } else {
            sum = _mm512_dpbusd_epi32(sum, (__m512i)w[i], (__m512i)a[i]);
        }
    }
    return (vint)sum - (vint)excess;
#elif defined(LEVEL_AVX2)
    __m256i pairs[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        pairs[i] = range == ANY_BYTES
                       ? _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)w[i]),
                                              _mm256_sign_epi8((__m256i)a[i], (__m256i)w[i]))
                       : _mm256_maddubs_epi16((__m256i)w[i], (__m256i)a[i]);
    size_t count = range == BELOW_32 ? 1 : range == BELOW_64 ? 2 : 4;
    UNROLLED
    for (size_t i = count; i < 4; i++)
        pairs[i % count] = _mm256_add_epi16(pairs[i % count], pairs[i]);
    vint sum = {0};
    UNROLLED
    for (size_t i = 0; i < count; i++)
        sum += (vint)_mm256_madd_epi16(pairs[i], _mm256_set1_epi16(1));
    return sum;
#else
    (void)range;
    int32x4_t low = vdupq_n_s32(0), high = low;
    UNROLLED
    for (size_t i = 0; i < 4; i += 2) {
        int8x16_t w0 = (int8x16_t)w[i], w1 = (int8x16_t)w[i + 1];
        int8x16_t a0 = (int8x16_t)a[i], a1 = (int8x16_t)a[i + 1];
        low = vpadalq_s16(low, vmlal_s8(vmull_s8(vget_low_s8(w0), vget_low_s8(a0)), vget_low_s8(w1),
                                        vget_low_s8(a1)));
        high = vpadalq_s16(high, vmlal_high_s8(vmull_high_s8(w0, a0), w1, a1));
    }
    return (vint)vpaddq_s32(low, high);
#endif
}

INLINED vfloat add_strip(enum byte_range range, vfloat total, struct unpacked_strip strip,
                         const struct rounded_slice *a, size_t number)
{
    vword words[4];
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        words[i] = a->words[i][number] | (vword){0};
    vfloat sum =
        __builtin_convertvector(dot_strip(range, strip.words, words), vfloat) * strip.scale;
    if (range != ANY_BYTES)
        sum += a->sums[number] * strip.offset;
    return total + a->scales[number] * sum;
}

#ifdef LEVEL_NEON
#define VECTOR_REGISTER "+w"
#else
#define VECTOR_REGISTER "+v"
#endif

/* ---- One row: the weights never leave the registers ---- */

INLINED vfloat dot_blocks(pk_type type, reader_fn *read, const struct column_range *range,
                          const struct rounded_slice *a)
{
    vfloat total = {0};
    for (size_t first = 0; first < range->depth; first += SLICE, a++) {
        vfloat sum = {0};
        for (size_t k = 0; k < min_u64(SLICE, range->depth - first); k += type_block(type)) {
            EACH_OF(number, type_block(type) / PIECE_VALUES) {
                struct piece p = take_piece(type, read, range, first + k, number);
                EACH_OF(second, 2U)
                    sum = add_strip(byte_range_of(type), sum, strip_in(type, p, second), a,
                                    k / STRIP_VALUES + strip_of(type, number, second));
                /* Otherwise gcc moves all prefetches of a block together, where they stall. */
                __asm__ volatile("" : VECTOR_REGISTER(sum));
            }
        }
        total += sum;
    }
    return total;
}

static vfloat dot_columns(pk_type type, const struct column_range *range,
                          const struct rounded_slice *a)
{
#define DOT(NAME, name)                                                                            \
    if (type == PK_TYPE_##NAME)                                                                    \
        return dot_blocks(PK_TYPE_##NAME, read_##name, range, a);
    EACH_FORMAT(DOT)
    return (vfloat){0};
}

/* ---- More rows: a slice is unpacked into the first cache, and serves them all ---- */

#define BYTE_ROWS 4

INLINED void multiply_bytes(enum byte_range range, size_t rows, const struct rounded_slice *a,
                            const struct unpacked_strip *strips, size_t count, float *sums,
                            size_t pitch)
{
    vfloat tile[BYTE_ROWS];
    UNROLLED
    for (size_t i = 0; i < rows; i++)
        tile[i] = (vfloat){0};
    for (size_t s = 0; s < count; s++) {
        const struct unpacked_strip strip = strips[s];
        UNROLLED
        for (size_t i = 0; i < rows; i++)
            tile[i] = add_strip(range, tile[i], strip, a + i, s);
    }
    UNROLLED
    for (size_t i = 0; i < rows; i++)
        store(sums + i * pitch, load(sums + i * pitch) + tile[i]);
}

INLINED void multiply_rounded(enum byte_range range, const struct rounded_slice *a,
                              const struct unpacked_strip *strips, size_t count, struct floats sums)
{
    size_t i = 0;
    for (; i + BYTE_ROWS <= sums.rows; i += BYTE_ROWS)
        multiply_bytes(range, BYTE_ROWS, a + i, strips, count, sums.first + i * sums.pitch,
                       sums.pitch);
    for (; i < sums.rows; i++)
        multiply_bytes(range, 1, a + i, strips, count, sums.first + i * sums.pitch, sums.pitch);
}

static void multiply_slice(pk_type type, const struct column_range *range,
                           const struct rounded_slice *a, struct floats sums)
{
    struct unpacked_strip strips[SLICE_STRIPS];
    size_t count = range->depth / STRIP_VALUES;
    AT_LEVEL(unpack)(type, range, strips);
    if (byte_range_of(type) == BELOW_32)
        multiply_rounded(BELOW_32, a, strips, count, sums);
    else if (byte_range_of(type) == BELOW_64)
        multiply_rounded(BELOW_64, a, strips, count, sums);
    else
        multiply_rounded(ANY_BYTES, a, strips, count, sums);
}

void AT_LEVEL(stream_bytes)(const struct rounded_slice *a, const struct lines *b,
                            struct floats sums)
{
    for (size_t j = 0; j < b->count; j += LANES, sums.first += LANES) {
        struct column_range range = {.depth = b->depth};
        point_at_columns(&range, b, j, LANES);
        if (sums.rows == 1)
            store(sums.first, load(sums.first) + dot_columns(b->type, &range, a));
        for (; sums.rows > 1 && range.first_k < b->depth; range.first_k += SLICE) {
            range.depth = min_u64(SLICE, b->depth - range.first_k);
            multiply_slice(b->type, &range, a + range.first_k / SLICE * sums.rows, sums);
        }
    }
}

#endif
