/* Products with quantised weights. A slice of one vector of columns is unpacked into the first
 * cache, and then serves all rows: as bytes if those are rounded, and otherwise as floats. */
#include "cpu/kernels/unpack.h"

/* ---- Rounding the activations, with a strip in each lane ---- */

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

/* ---- Bytes ---- */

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
#elif defined(LEVEL_NEON)
    (void)range;
    int32x4_t low = vdupq_n_s32(0), high = low;
    UNROLLED
    for (size_t i = 0; i < 4; i += 2) {
        int8x16_t w0 = (int8x16_t)w[i], w1 = (int8x16_t)w[i + 1];
        int8x16_t a0 = (int8x16_t)a[i], a1 = (int8x16_t)a[i + 1];
        low = vpadalq_s16(low, vmlal_s8(vmull_s8(vget_low_s8(w0), vget_low_s8(a0)), vget_low_s8(w1), vget_low_s8(a1)));
        high = vpadalq_s16(high, vmlal_high_s8(vmull_high_s8(w0, a0), w1, a1));
    }
    return (vint)vpaddq_s32(low, high);
#else
    /* No row takes this way: floats are as fast. */
    (void)range;
    vint sum = {0};
    for (size_t i = 0; i < 16; i++)
        sum += ((vint)(w[i / 4] << i % 4 * 8) >> 24) * ((vint)(a[i / 4] << i % 4 * 8) >> 24);
    return sum;
#endif
}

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
        for (size_t i = 0; i < rows; i++) {
            vword words[4];
            UNROLLED
            for (size_t j = 0; j < 4; j++)
                words[j] = a[i].words[j][s] | (vword){0};
            vfloat sum = __builtin_convertvector(dot_strip(range, strip.words, words), vfloat) * strip.scale;
            if (range != ANY_BYTES)
                sum += a[i].sums[s] * strip.offset;
            tile[i] += a[i].scales[s] * sum;
        }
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
        multiply_bytes(range, BYTE_ROWS, a + i, strips, count, sums.first + i * sums.pitch, sums.pitch);
    for (; i < sums.rows; i++)
        multiply_bytes(range, 1, a + i, strips, count, sums.first + i * sums.pitch, sums.pitch);
}

/* ---- Floats ---- */

/* Writes one vector of a strip as multiply() reads it. */
static void expand(bool has_offsets, const struct unpacked_strip *strips, size_t count, float *to)
{
    for (size_t s = 0; s < count; s++) {
        const struct unpacked_strip strip = strips[s];
        vfloat offset = has_offsets ? strip.offset : (vfloat){0};
        UNROLLED
        for (u32 i = 0; i < 16; i++, to += TILE_COLUMNS) {
            vint bytes = (vint)(strip.words[i / 4] << (24 - i % 4 * 8)) >> 24;
            store(to, __builtin_convertvector(bytes, vfloat) * strip.scale + offset);
        }
    }
}

/* ---- Streaming ---- */

/* A CPU is slow to follow so many short streams, so the next columns are asked for ahead. */
INLINED void unpack_slice(const struct lines *b, const char *const columns[LANES], size_t k,
                          size_t depth, size_t ahead, struct unpacked_strip *strips)
{
    size_t at = type_size(b->type, k), end = at + type_size(b->type, depth);
    for (size_t line = round_up(at, 64); line < end; line += 64) {
        UNROLLED
        for (size_t i = 0; i < LANES; i++)
            __builtin_prefetch(columns[i] + ahead + line, 0, 2);
    }
    AT_LEVEL(unpack)(b->type, columns, at, depth, strips);
}

static void stream_rounded(const struct rounded_slice *a, const struct lines *b, struct floats sums)
{
    size_t pitch = type_size(b->type, b->step);
    enum byte_range range = byte_range_of(b->type);
    for (size_t j = 0; j < b->count; j += LANES, sums.first += LANES) {
        const char *columns[LANES];
        point_at_rows(columns, b->data + j * pitch, pitch, b->count - j);
        for (size_t k = 0; k < b->depth; k += SLICE) {
            struct unpacked_strip strips[SLICE_STRIPS];
            const struct rounded_slice *slices = a + k / SLICE * sums.rows;
            size_t depth = min_u64(SLICE, b->depth - k);
            unpack_slice(b, columns, k, depth, LANES * pitch, strips);
            if (range == BELOW_32)
                multiply_rounded(BELOW_32, slices, strips, depth / 16, sums);
            else if (range == BELOW_64)
                multiply_rounded(BELOW_64, slices, strips, depth / 16, sums);
            else
                multiply_rounded(ANY_BYTES, slices, strips, depth / 16, sums);
        }
    }
}

static void stream_exactly(const float *a, const struct lines *b, struct floats sums)
{
    size_t pitch = type_size(b->type, b->step);
    for (size_t j = 0; j < b->count; j += TILE_COLUMNS, sums.first += TILE_COLUMNS) {
        size_t count = min_u64(TILE_COLUMNS, b->count - j);
        for (size_t k = 0; k < b->depth; k += SLICE) {
            _Alignas(64) float expanded[SLICE * TILE_COLUMNS];
            size_t depth = min_u64(SLICE, b->depth - k);
            for (size_t i = 0; i < count; i += LANES) {
                const char *columns[LANES];
                struct unpacked_strip strips[SLICE_STRIPS];
                point_at_rows(columns, b->data + (j + i) * pitch, pitch, count - i);
                unpack_slice(b, columns, k, depth, TILE_COLUMNS * pitch, strips);
                expand(byte_range_of(b->type) != ANY_BYTES, strips, depth / 16, expanded + i);
            }
            AT_LEVEL(multiply)(a + k / SLICE * sums.rows * SLICE_PITCH, expanded, count, depth, true, sums);
        }
    }
}

void AT_LEVEL(stream_blocks)(const void *a, bool is_rounded, const struct lines *b,
                             struct floats sums)
{
    if (is_rounded)
        stream_rounded(a, b, sums);
    else
        stream_exactly(a, b, sums);
}
