/* Copies of a product's inputs as floats, in the order in which multiply.c reads them. */
#include "cpu/kernels/level.h"

/* to[j * to_pitch + i] = rows[i][j], for all lanes i. */
INLINED void transpose(const char *const rows[LANES], size_t length, float *to, size_t to_pitch)
{
    size_t j = 0;
    for (; j + 4 <= length; j += 4) {
        vword words[4];
        load_columns(rows, j * sizeof(float), words);
        UNROLLED
        for (size_t i = 0; i < 4; i++)
            store(to + (j + i) * to_pitch, (vfloat)words[i]);
    }
    for (; j < length; j++)
        for (size_t i = 0; i < LANES; i++)
            memcpy(&to[j * to_pitch + i], rows[i] + j * sizeof(float), sizeof(float));
}

/* The same from up to LANES runs of at most SLICE elements, which are `step` apart. */
static void transpose_runs(pk_type type, const char *first, uint64_t step, size_t count,
                           size_t length, float *to, size_t to_pitch)
{
    float widened[LANES][SLICE_PITCH];
    const char *rows[LANES];
    if (type == PK_TYPE_F32) {
        point_at_rows(rows, first, step * sizeof(float), count);
    } else {
        for (size_t i = 0; i < count; i++)
            AT_LEVEL(widen)(type, first + type_size(type, i * step), length, widened[i]);
        point_at_rows(rows, widened, sizeof *widened, count);
    }
    transpose(rows, length, to, to_pitch);
}

void AT_LEVEL(pack_rows)(const struct lines *lines, float *rows, size_t pitch)
{
    for (size_t i = 0; lines->k_step == 1 && i < lines->count; i++)
        AT_LEVEL(widen)
    (lines->type, lines_part(*lines, i, 1, 0, 0).data, lines->depth, rows + i * pitch);
    for (size_t k = 0; lines->k_step != 1 && k < lines->depth; k += LANES)
        transpose_runs(lines->type, lines_part(*lines, 0, 0, k, 0).data, lines->k_step,
                       min_u64(LANES, lines->depth - k), lines->count, rows + k, pitch);
}

/* Where the vector that starts at a column has its first row. */
INLINED float *in_strips(float *strips, size_t column)
{
    return strips + column / TILE_COLUMNS * TILE_COLUMNS * SLICE + column % TILE_COLUMNS;
}

INLINED void spread_rows(pk_type type, struct lines b, float *strips)
{
    for (size_t k = 0; k < b.depth; k++, strips += TILE_COLUMNS) {
        const char *row = b.data + k * b.k_step * type_bytes(type);
        size_t j = 0;
        for (; j + TILE_COLUMNS <= b.count; j += TILE_COLUMNS) {
            UNROLLED
            for (size_t i = 0; i < TILE_COLUMNS; i += LANES)
                store(strips + j * SLICE + i,
                      load_as_floats(type, row + (j + i) * type_bytes(type)));
        }
        for (; j < b.count; j += LANES)
            store(in_strips(strips, j),
                  load_some(type, row + j * type_bytes(type), min_u64(LANES, b.count - j)));
    }
}

void AT_LEVEL(pack_strips)(const struct lines *lines, float *strips)
{
#define SPREAD(constant) spread_rows(constant, *lines, strips)
    if (lines->k_step != 1)
        WITH_PLAIN_TYPE(lines->type, SPREAD);
    for (size_t j = 0; lines->k_step == 1 && j < lines->count; j += LANES)
        transpose_runs(lines->type, lines_part(*lines, j, 0, 0, 0).data, lines->step,
                       min_u64(LANES, lines->count - j), lines->depth, in_strips(strips, j),
                       TILE_COLUMNS);
}
