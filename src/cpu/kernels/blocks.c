/* Products of floats with quantised weights. A slice of one strip of columns is decoded into the
 * first cache, and then serves all rows. */
#include "cpu/kernels/unpack.h"

INLINED void unpack_blocks(pk_type type, reader_fn *read, const struct column_range *range,
                           struct unpacked_strip *strips)
{
    const struct column_range own = *range; /* which the stores cannot change */
    for (size_t k = 0; k < own.depth; k += type_block(type)) {
        EACH_OF(number, type_block(type) / PIECE_VALUES) {
            struct piece p = take_piece(type, read, &own, own.first_k + k, number);
            EACH_OF(second, 2U)
                strips[k / STRIP_VALUES + strip_of(type, number, second)] =
                    strip_in(type, p, second);
        }
    }
}

void AT_LEVEL(unpack)(pk_type type, const struct column_range *range, struct unpacked_strip *strips)
{
#define UNPACK(NAME, name)                                                                         \
    if (type == PK_TYPE_##NAME)                                                                    \
        unpack_blocks(PK_TYPE_##NAME, read_##name, range, strips);
    EACH_FORMAT(UNPACK)
}

INLINED vfloat value_of(const struct unpacked_strip *strip, u32 i)
{
    vint bytes = (vint)(strip->words[i / 4] << (24 - i % 4 * 8)) >> 24;
    return __builtin_convertvector(bytes, vfloat) * strip->scale + strip->offset;
}

/* Writes one vector of a strip as multiply() reads it. */
static void expand(const struct unpacked_strip *strips, size_t count, float *to)
{
    for (size_t s = 0; s < count; s++) {
        const struct unpacked_strip strip = strips[s];
        UNROLLED
        for (u32 i = 0; i < STRIP_VALUES; i++, to += TILE_COLUMNS)
            store(to, value_of(&strip, i));
    }
}

/* One row would not repay that. */
static void add_one_row(const struct unpacked_strip *strips, size_t count, const float *a,
                        float *sums)
{
    vfloat chains[4] = {0};
    for (size_t s = 0; s < count; s++, a += STRIP_VALUES) {
        UNROLLED
        for (u32 i = 0; i < STRIP_VALUES; i++)
            chains[i % 4] += a[i] * value_of(&strips[s], i);
    }
    store(sums, load(sums) + ((chains[0] + chains[1]) + (chains[2] + chains[3])));
}

void AT_LEVEL(stream_blocks)(const float *a, const struct lines *b, struct floats sums)
{
    for (size_t j = 0; j < b->count; j += TILE_COLUMNS, sums.first += TILE_COLUMNS) {
        size_t count = min_u64(TILE_COLUMNS, b->count - j);
        for (size_t k = 0; k < b->depth; k += SLICE) {
            _Alignas(64) float expanded[SLICE * TILE_COLUMNS];
            size_t depth = min_u64(SLICE, b->depth - k);
            const float *slices = a + k / SLICE * sums.rows * SLICE_PITCH;
            for (size_t i = 0; i < count; i += LANES) {
                struct column_range range = {.first_k = k, .depth = depth};
                struct unpacked_strip strips[SLICE_STRIPS];
                point_at_columns(&range, b, j + i, TILE_COLUMNS);
                AT_LEVEL(unpack)(b->type, &range, strips);
                if (sums.rows == 1)
                    add_one_row(strips, depth / STRIP_VALUES, slices, sums.first + i);
                else
                    expand(strips, depth / STRIP_VALUES, expanded + i);
            }
            if (sums.rows > 1)
                AT_LEVEL(multiply)(slices, expanded, count, depth, true, sums);
        }
    }
}
