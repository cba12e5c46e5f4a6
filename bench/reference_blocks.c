/* GGUF's quantised formats, one value at a time, as their layouts are published. */
#include "reference.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

#define NO_OFFSET 0xFF

static const struct format {
    const char *name;
    unsigned bytes, values;
    unsigned scale_at, offset_at; /* of its halves */
    int range_log2;               /* of what the scale multiplies */
} formats[] = {
    [PK_TYPE_Q4_0] = {"q4_0", 18, 32, 0, NO_OFFSET, 3},
    [PK_TYPE_Q4_1] = {"q4_1", 20, 32, 0, 2, 4},
    [PK_TYPE_Q5_0] = {"q5_0", 22, 32, 0, NO_OFFSET, 4},
    [PK_TYPE_Q5_1] = {"q5_1", 24, 32, 0, 2, 5},
    [PK_TYPE_Q8_0] = {"q8_0", 34, 32, 0, NO_OFFSET, 7},
    [PK_TYPE_IQ4_NL] = {"iq4_nl", 18, 32, 0, NO_OFFSET, 7},
    [PK_TYPE_MXFP4] = {"mxfp4", 17, 32, 0, NO_OFFSET, 0},
    [PK_TYPE_Q2_K] = {"q2_k", 84, 256, 80, 82, 5},
    [PK_TYPE_Q3_K] = {"q3_k", 110, 256, 108, NO_OFFSET, 7},
    [PK_TYPE_Q4_K] = {"q4_k", 144, 256, 0, 2, 9},
    [PK_TYPE_Q5_K] = {"q5_k", 176, 256, 0, 2, 10},
    [PK_TYPE_Q6_K] = {"q6_k", 210, 256, 208, NO_OFFSET, 11},
    [PK_TYPE_IQ4_XS] = {"iq4_xs", 136, 256, 0, NO_OFFSET, 11},
};

uint64_t reference_block(pk_type type)
{
    return type < PK_TYPE_Q4_0 ? 1 : formats[type].values;
}

uint64_t reference_block_bytes(pk_type type)
{
    return formats[type].bytes;
}

const char *reference_block_name(pk_type type)
{
    return formats[type].name;
}

static double half_at(const uint8_t *bytes)
{
    uint16_t bits;
    memcpy(&bits, bytes, sizeof bits);
    return reference_load(&bits, PK_TYPE_F16, 0);
}

/* Field i of so many bits. A run of `run` bytes has the lowest fields first, then the next. */
static int field(const uint8_t *bytes, unsigned bits, unsigned run, unsigned i)
{
    unsigned in_run = run * 8 / bits;
    return bytes[i / in_run * run + i % run] >> i % in_run / run * bits & ((1 << bits) - 1);
}

/* Scale j of Q4_K or Q5_K, or with `from` 4 its offset. */
static int six_bits(const uint8_t *packed, unsigned from, unsigned j)
{
    if (j < 4)
        return packed[from + j] & 63;
    return (packed[4 + j] >> from & 15) | packed[from + j - 4] >> 6 << 4;
}

static double value_in_block(const uint8_t *b, pk_type type, unsigned i)
{
    static const double steps[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};
    static const double tiny_floats[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    const struct format *f = &formats[type];
    double d = half_at(b + f->scale_at),
           m = f->offset_at == NO_OFFSET ? 0 : half_at(b + f->offset_at);
    switch (type) {
    case PK_TYPE_Q4_0:
        return d * (field(b + 2, 4, 16, i) - 8);
    case PK_TYPE_Q4_1:
        return d * field(b + 4, 4, 16, i) + m;
    case PK_TYPE_Q5_0:
        return d * (field(b + 6, 4, 16, i) + 16 * field(b + 2, 1, 1, i) - 16);
    case PK_TYPE_Q5_1:
        return d * (field(b + 8, 4, 16, i) + 16 * field(b + 4, 1, 1, i)) + m;
    case PK_TYPE_Q8_0:
        return d * (int8_t)b[2 + i];
    case PK_TYPE_IQ4_NL:
        return d * steps[field(b + 2, 4, 16, i)];
    case PK_TYPE_MXFP4:
        return ldexp(tiny_floats[field(b + 1, 4, 16, i) % 8], b[0] - 127) *
               (field(b + 1, 4, 16, i) < 8 ? 1 : -1);
    case PK_TYPE_Q2_K:
        return d * (b[i / 16] & 15) * field(b + 16, 2, 32, i) - m * (b[i / 16] >> 4);
    case PK_TYPE_Q3_K:
        return d * (field(b + 96, 4, 8, i / 16) + 16 * field(b + 104, 2, 4, i / 16) - 32) *
               (field(b + 32, 2, 32, i) + 4 * field(b, 1, 32, i) - 4);
    case PK_TYPE_Q4_K:
        return d * six_bits(b + 4, 0, i / 32) * field(b + 16, 4, 32, i) -
               m * six_bits(b + 4, 4, i / 32);
    case PK_TYPE_Q5_K:
        return d * six_bits(b + 4, 0, i / 32) *
                   (field(b + 48, 4, 32, i) + 16 * field(b + 16, 1, 32, i)) -
               m * six_bits(b + 4, 4, i / 32);
    case PK_TYPE_Q6_K:
        return d * (int8_t)b[192 + i / 16] *
               (field(b, 4, 64, i) + 16 * field(b + 128, 2, 32, i) - 32);
    default:
        return d * (field(b + 4, 4, 1, i / 32) + 16 * field(b + 2, 2, 1, i / 32) - 32) *
               steps[field(b + 8, 4, 16, i)];
    }
}

double reference_block_value(const void *data, pk_type type, uint64_t index)
{
    const struct format *f = &formats[type];
    return (float)value_in_block((const uint8_t *)data + index / f->values * f->bytes, type,
                                 index % f->values);
}

/* Of either sign, from half of 2^exponent up to that. */
static void put_random_half(uint64_t *state, uint8_t *at, int exponent)
{
    uint16_t bits = (uint16_t)((random_next(state) & 0x83FF) | (unsigned)(14 + exponent) << 10);
    memcpy(at, &bits, sizeof bits);
}

void random_blocks(uint64_t *state, void *data, pk_type type, uint64_t blocks)
{
    const struct format *f = &formats[type];
    random_bytes(state, data, blocks * f->bytes);
    for (uint8_t *b = data; blocks--; b += f->bytes) {
        if (type == PK_TYPE_MXFP4)
            b[0] = 122 + b[0] % 4;
        else
            put_random_half(state, b + f->scale_at, -f->range_log2);
        if (f->offset_at != NO_OFFSET)
            put_random_half(state, b + f->offset_at, f->values > 32 ? -6 : -1);
    }
}
