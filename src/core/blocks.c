#include "core/blocks.h"

#include "ops/blocks/args.h"

/* ---- The dialect, for C ---- */

#define INOUT
#define PRECISE
#define UNROLL _Pragma("GCC unroll 16")
#define TO_FLOAT (float)
#define TO_WHOLE (u32)
#define HALF_TO_FLOAT f16_to_float
#define LARGER fmaxf
#include "ops/loops.h"

struct tensor_job {
    const char *bytes;
};

FUNCTION u32 smaller(u32 a, u32 b)
{
    return a < b ? a : b;
}

FUNCTION u32 read_small(struct tensor_job job, u32 slot, u32 at, u32 bytes)
{
    (void)slot;
    u32 word = 0;
    memcpy(&word, job.bytes + at, bytes);
    return word;
}

FUNCTION u32 read_word(struct tensor_job job, u32 slot, u32 at, u32 alignment)
{
    (void)alignment;
    return read_small(job, slot, at, 4);
}

FUNCTION void read_sixteen(struct tensor_job job, u32 slot, u32 at, u32 alignment, u32 words[4])
{
    (void)slot, (void)alignment;
    memcpy(words, job.bytes + at, 16);
}

#include "ops/blocks/kernels/formats.h"
#include "ops/blocks/kernels/rounding.h"

/* ---- Blocks ---- */

static void decode(pk_type type, const char *blocks, uint64_t count, float *values)
{
    for (; count; count -= type_block(type), values += type_block(type), blocks += type_bytes(type))
        for (u32 number = 0; number < type_block(type) / PIECE_VALUES; number++) {
            struct piece p = read_piece((struct tensor_job){blocks}, 0, type, 0, number);
            const int8_t *bytes = (const int8_t *)p.words;
            for (u32 strip = 0; strip < 2; strip++) {
                float *to = values + strip_of(type, number, strip) * STRIP_VALUES;
                for (u32 i = 0; i < STRIP_VALUES; i++)
                    to[i] = p.scales[strip] * bytes[strip * STRIP_VALUES + i] + p.offsets[strip];
            }
        }
}

void widen_values(pk_type type, const void *from, uint64_t count, float *restrict to)
{
    const uint16_t *halves = from;
    const int8_t *bytes = from;
    if (type == PK_TYPE_F32)
        memcpy(to, from, count * sizeof *to);
    else if (type == PK_TYPE_F16)
        for (uint64_t i = 0; i < count; i++)
            to[i] = f16_to_float(halves[i]);
    else if (type == PK_TYPE_BF16)
        for (uint64_t i = 0; i < count; i++)
            to[i] = bf16_to_float(halves[i]);
    else if (type == PK_TYPE_I8)
        for (uint64_t i = 0; i < count; i++)
            to[i] = bytes[i];
    else
        decode(type, from, count, to);
}

void block_encode(pk_type type, const float *values, char *block)
{
    float copy[PIECE_VALUES];
    u32 words[8] = {0};
    memcpy(copy, values, sizeof copy);
    uint16_t scale = (uint16_t)round_block(type, copy, words);
    memcpy(block, &scale, sizeof scale);
    memcpy(block + sizeof scale, words, type_bytes(type) - sizeof scale);
}

struct row_rounding row_rounding(u32 top)
{
    return (struct row_rounding){row_scale(top), row_inverse(top)};
}

float block_reach(pk_type type, const char *block)
{
    float reach = 0;
    for (u32 number = 0; number < type_block(type) / PIECE_VALUES; number++) {
        struct piece p = read_piece((struct tensor_job){block}, 0, type, 0, number);
        for (u32 strip = 0; strip < 2; strip++)
            reach = fmaxf(reach, 128 * fabsf(p.scales[strip]) + fabsf(p.offsets[strip]));
    }
    return reach;
}

void blocks_draw(pk_type type, char *blocks, uint64_t bytes, uint64_t *random)
{
    uint64_t size = type_bytes(type), halves = has_offsets(type) ? 2 : 1;
    bool scales_come_last = type == PK_TYPE_Q2_K || type == PK_TYPE_Q3_K || type == PK_TYPE_Q6_K;
    /* Subnormals only where they are the whole draw, since larger values would hide their loss. */
    uint64_t exponent = random_between(random, 0, 1) * 9;
    random_bytes(random, (uint8_t *)blocks, bytes);
    for (char *block = blocks; block < blocks + bytes; block += size) {
        if (type == PK_TYPE_MXFP4) {
            *block = (char)random_between(random, 120, 126);
            continue;
        }
        for (uint64_t i = 0; i < halves; i++) {
            char *high = block + (scales_come_last ? size - 2 * halves : 0) + 2 * i + 1;
            *high = (char)((*high & 0x83) | exponent << 2);
        }
    }
}
