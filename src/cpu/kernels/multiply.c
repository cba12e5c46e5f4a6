/* Products of floats.
 *
 * With many rows, a tile of sums stays in registers for a slice of k. Each step loads a row of B's
 * strip, which stays in the first cache, and multiplies it by one value of each row of A.
 *
 * With few rows, reading B is most of the work, so it is read once, as it lies. */
#include "cpu/kernels/level.h"

/* ---- Many rows ---- */

INLINED void multiply_tile(size_t rows, size_t vectors, const float *a, const float *strip,
                           size_t depth, bool adds, float *sums, size_t pitch)
{
    vfloat tile[TILE_ROWS][TILE_VECTORS];
    UNROLLED
    for (size_t i = 0; i < rows; i++) {
        __builtin_prefetch(sums + i * pitch);
        __builtin_prefetch(sums + i * pitch + vectors * LANES - 1);
        UNROLLED
        for (size_t j = 0; j < vectors; j++)
            tile[i][j] = (vfloat){0};
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < depth; k++) {
        vfloat columns[TILE_VECTORS];
        UNROLLED
        for (size_t j = 0; j < vectors; j++)
            columns[j] = load(strip + k * TILE_COLUMNS + j * LANES);
        UNROLLED
        for (size_t i = 0; i < rows; i++) {
            UNROLLED
            for (size_t j = 0; j < vectors; j++)
                tile[i][j] += a[i * SLICE_PITCH + k] * columns[j];
        }
    }
    UNROLLED
    for (size_t i = 0; i < rows; i++) {
        UNROLLED
        for (size_t j = 0; j < vectors; j++) {
            float *to = sums + i * pitch + j * LANES;
            store(to, adds ? load(to) + tile[i][j] : tile[i][j]);
        }
    }
}

INLINED void multiply_strip(size_t vectors, const float *a, const float *strip, size_t depth,
                            bool adds, struct floats sums)
{
    size_t i = 0;
#define TILES_OF(count)                                                                            \
    for (; i + (count) <= sums.rows; i += (count))                                                 \
    multiply_tile(count, vectors, a + i * SLICE_PITCH, strip, depth, adds,                         \
                  sums.first + i * sums.pitch, sums.pitch)
    TILES_OF(TILE_ROWS);
    TILES_OF(4);
    TILES_OF(2);
    TILES_OF(1);
}

void AT_LEVEL(multiply)(const float *a, const float *strips, size_t columns, size_t depth,
                        bool adds, struct floats sums)
{
    size_t j = 0;
    for (; j + TILE_COLUMNS - LANES < columns; j += TILE_COLUMNS, sums.first += TILE_COLUMNS)
        multiply_strip(TILE_VECTORS, a, strips + j * SLICE, depth, adds, sums);
    for (size_t i = 0; j + i < columns; i += LANES, sums.first += LANES)
        multiply_strip(1, a, strips + j * SLICE + i, depth, adds, sums);
}

/* ---- Few rows, and k runs along memory: the lanes share each sum ---- */

#define DOT_ROWS (LANES == 16 ? 4 : 3)
#define DOT_DEPTH 1024 /* four columns of it stay in the first cache */

/* The sum of each vector's lanes. */
INLINED quad add_lanes(const vfloat vectors[4])
{
    vword words[4] = {(vword)vectors[0], (vword)vectors[1], (vword)vectors[2], (vword)vectors[3]};
    transpose_quads(words);
    vfloat sums = ((vfloat)words[0] + (vfloat)words[1]) + ((vfloat)words[2] + (vfloat)words[3]);
    quad quads[LANES / 4];
    memcpy(quads, &sums, sizeof quads);
    UNROLLED
    for (size_t i = 1; i < LANES / 4; i++)
        quads[0] += quads[i];
    return quads[0];
}

/* The terms from `first` to `end`, which do not fill a vector. */
RARE quad dot_rest(pk_type type, const float *a, const char *const columns[4], size_t first,
                   size_t end)
{
    vfloat rest = load_some(PK_TYPE_F32, (const char *)(a + first), end - first), products[4];
    for (size_t j = 0; j < 4; j++)
        products[j] = rest * load_some(type, columns[j] + first * type_bytes(type), end - first);
    return add_lanes(products);
}

INLINED void add_dots(pk_type type, size_t rows, const float *a, size_t pitch,
                      const char *const columns[4], size_t depth, struct floats sums)
{
    vfloat tile[DOT_ROWS][4];
    UNROLLED
    for (size_t i = 0; i < rows; i++)
        tile[i][0] = tile[i][1] = tile[i][2] = tile[i][3] = (vfloat){0};
    size_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        UNROLLED
        for (size_t j = 0; j < 4; j++) {
            vfloat column = load_as_floats(type, columns[j] + k * type_bytes(type));
            UNROLLED
            for (size_t i = 0; i < rows; i++)
                tile[i][j] += load(a + i * pitch + k) * column;
        }
    }
    UNROLLED
    for (size_t i = 0; i < rows; i++) {
        quad total = add_lanes(tile[i]), old;
        if (k < depth)
            total += dot_rest(type, a + i * pitch, columns, k, depth);
        memcpy(&old, sums.first + i * sums.pitch, sizeof old);
        total += old;
        memcpy(sums.first + i * sums.pitch, &total, sizeof total);
    }
}

INLINED void stream_columns(pk_type type, const float *a, size_t pitch, struct lines b,
                            struct floats sums)
{
    for (size_t j = 0; j < b.count; j += 4) {
        for (size_t k = 0; k < b.depth; k += DOT_DEPTH) {
            const char *columns[4];
            for (size_t i = 0; i < 4; i++)
                columns[i] = b.data + (min_u64(j + i, b.count - 1) * b.step + k) * type_bytes(type);
            size_t i = 0, depth = min_u64(DOT_DEPTH, b.depth - k);
#define DOTS_OF(count)                                                                             \
    for (; i + (count) <= sums.rows; i += (count))                                                 \
    add_dots(type, count, a + i * pitch + k, pitch, columns, depth,                                \
             (struct floats){sums.first + i * sums.pitch + j, sums.pitch, count})
            DOTS_OF(DOT_ROWS);
            DOTS_OF(2);
            DOTS_OF(1);
        }
    }
}

/* ---- Few rows, and B's rows run along memory: each is scaled, and added to the sums ---- */

#define ROWS_AT_ONCE 6

/* Two vectors, or `count` values of one. */
INLINED void add_rows(pk_type type, size_t depth, size_t vectors, const float *a, size_t pitch,
                      const char *b, size_t b_pitch, size_t count, struct floats sums)
{
    vfloat rows[ROWS_AT_ONCE][2];
    UNROLLED
    for (size_t k = 0; k < depth; k++, b += b_pitch) {
        rows[k][0] = vectors == 2 ? load_as_floats(type, b) : load_some(type, b, count);
        if (vectors == 2)
            rows[k][1] = load_as_floats(type, b + LANES * type_bytes(type));
    }
    for (size_t i = 0; i < sums.rows; i++, a += pitch, sums.first += sums.pitch) {
        vfloat added[2] = {0};
        UNROLLED
        for (size_t n = 0; n < depth * vectors; n++)
            added[n % vectors] += a[n / vectors] * rows[n / vectors][n % vectors];
        UNROLLED
        for (size_t j = 0; j < vectors; j++)
            store(sums.first + j * LANES, load(sums.first + j * LANES) + added[j]);
    }
}

INLINED void add_rows_across(pk_type type, size_t depth, const float *a, size_t pitch,
                             struct lines b, size_t k, struct floats sums)
{
    size_t size = type_bytes(type), b_pitch = b.k_step * size, j = 0;
    const char *row = b.data + k * b_pitch;
    for (; j + 2 * LANES <= b.count; j += 2 * LANES, sums.first += 2 * LANES)
        add_rows(type, depth, 2, a + k, pitch, row + j * size, b_pitch, 0, sums);
    for (; j < b.count; j += LANES, sums.first += LANES)
        add_rows(type, depth, 1, a + k, pitch, row + j * size, b_pitch, min_u64(LANES, b.count - j),
                 sums);
}

INLINED void stream_rows(pk_type type, const float *a, size_t pitch, struct lines b,
                         struct floats sums)
{
    size_t k = 0;
    for (; k + ROWS_AT_ONCE <= b.depth; k += ROWS_AT_ONCE)
        add_rows_across(type, ROWS_AT_ONCE, a, pitch, b, k, sums);
    for (; k < b.depth; k++)
        add_rows_across(type, 1, a, pitch, b, k, sums);
}

void AT_LEVEL(stream)(const float *a, size_t pitch, const struct lines *b, struct floats sums)
{
#define STREAM_COLUMNS(constant) stream_columns(constant, a, pitch, *b, sums)
#define STREAM_ROWS(constant) stream_rows(constant, a, pitch, *b, sums)
    if (b->k_step == 1)
        WITH_PLAIN_TYPE(b->type, STREAM_COLUMNS);
    else
        WITH_PLAIN_TYPE(b->type, STREAM_ROWS);
}
