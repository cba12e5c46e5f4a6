/* Reading keys and values of any type. Only a tuned row may count on aligned rows. */
#define HALF_TO_FLOAT(bits) (TUNED != 0u ? widen_half(bits) : f16_to_float(bits))
#include "ops/blocks/kernels/bytes.h"
#include "ops/blocks/kernels/formats.h"

/* ---- Less than a piece, of the two formats that a cache may have ---- */

struct strip {
    u32 words[4];
    float scale;
};

struct quarter {
    u32 word;
    float scale;
};

#define CACHE_BLOCK(type, row, column) ((row) + (column) / 32u * ((type) == TYPE_Q8_0 ? 34u : 18u))
#define CACHE_BYTE(type, column) (2u + ((column) & ((type) == TYPE_Q8_0 ? 31u : 15u)))
#define CACHE_WORD(type, word, column)                                                             \
    ((type) == TYPE_Q8_0 ? (word) : CENTRED(NIBBLES(word, (column) / 16u % 2u), 4u))
#define CACHE_SCALE(type, at) (READ_HALF(at) * ((type) == TYPE_Q8_0 ? 1.0f : 0.0625f))

FUNCTION STRUCT strip read_strip(STRUCT tensor_job job, u32 slot, u32 type, u32 row, u32 column)
{
    u32 at = CACHE_BLOCK(type, row, column);
    STRUCT strip s;
    read_sixteen(job, slot, at + CACHE_BYTE(type, column), 2u, s.words);
    EACH_WORD(i)
        s.words[i] = CACHE_WORD(type, s.words[i], column);
    s.scale = CACHE_SCALE(type, at);
    return s;
}

FUNCTION STRUCT quarter read_quarter(STRUCT tensor_job job, u32 slot, u32 type, u32 row, u32 column)
{
    u32 at = CACHE_BLOCK(type, row, column),
        word = read_word(job, slot, at + CACHE_BYTE(type, column), 2u);
    STRUCT quarter q;
    q.word = CACHE_WORD(type, word, column);
    q.scale = CACHE_SCALE(type, at);
    return q;
}

/* ---- Rows ---- */

FUNCTION void widen_pairs(u32 type, u32 words[8], INOUT float values[16])
{
    if (type == TYPE_F16) {
        EACH_OF(i, 16u)
            values[i] = HALF_TO_FLOAT(words[i / 2u] >> i % 2u * 16u);
    } else {
        EACH_OF(i, 16u)
            values[i] = bf16_to_float(words[i / 2u] >> i % 2u * 16u);
    }
}

/* Four values from each of four places. `rows` counts bytes, and a column is a multiple of 4. Past
 * the size of a row, its last value repeats. */
FUNCTION void read_floats(STRUCT tensor_job job, u32 slot, u32 type, u32 size, u32 rows[4],
                          u32 columns[4], INOUT float values[16])
{
    u32 words[8];
    if (TUNED == 0u) {
        EACH_OF(i, 16u)
            values[i] = load_value(job, slot, type,
                                   rows[i / 4u] / TYPE_BYTES(type) +
                                       smaller(columns[i / 4u] + i % 4u, size - 1u));
    } else if (type == TYPE_F32) {
        EACH_OF(i, 4u) {
            u32x4 some =
                load_four_words(job, slot, rows[i] / 16u + smaller(columns[i], size - 4u) / 4u);
            values[4u * i] = AS_FLOAT(some.x), values[4u * i + 1u] = AS_FLOAT(some.y);
            values[4u * i + 2u] = AS_FLOAT(some.z), values[4u * i + 3u] = AS_FLOAT(some.w);
        }
    } else {
        EACH_OF(i, 4u) {
            u32x2 some =
                load_two_words(job, slot, rows[i] / 8u + smaller(columns[i], size - 4u) / 4u);
            words[2u * i] = some.x, words[2u * i + 1u] = some.y;
        }
        widen_pairs(type, words, values);
    }
}

/* The same for the same column of four rows of any type. */
FUNCTION void read_values(STRUCT tensor_job job, u32 slot, u32 type, u32 size, u32 rows[4],
                          u32 column, INOUT float values[16])
{
    u32 columns[4];
    columns[0] = columns[1] = columns[2] = columns[3] = column;
    if (!IS_QUANTIZED(type)) {
        read_floats(job, slot, type, size, rows, columns, values);
        return;
    }
    EACH_OF(i, 4u) {
        STRUCT quarter q = read_quarter(job, slot, type, rows[i], column);
        EACH_OF(j, 4u)
            values[4u * i + j] = q.scale * signed_byte(q.word, j);
    }
}

/* A strip of one key. */
FUNCTION void read_key(STRUCT tensor_job job, u32 slot, u32 type, u32 size, u32 row, u32 column,
                       INOUT float values[16])
{
    u32 words[8], rows[4], columns[4];
    if (IS_QUANTIZED(type)) {
        STRUCT strip s = read_strip(job, slot, type, row, column);
        EACH_OF(i, 16u)
            values[i] = s.scale * signed_byte(s.words[i / 4u], i % 4u);
    } else if (TUNED != 0u && type != TYPE_F32) {
        EACH_OF(i, 2u) {
            u32x4 some =
                load_four_words(job, slot, row / 16u + smaller(column / 8u + i, size / 8u - 1u));
            words[4u * i] = some.x, words[4u * i + 1u] = some.y;
            words[4u * i + 2u] = some.z, words[4u * i + 3u] = some.w;
        }
        widen_pairs(type, words, values);
    } else {
        EACH_OF(i, 4u)
            rows[i] = row, columns[i] = column + 4u * i;
        read_floats(job, slot, type, size, rows, columns, values);
    }
}
