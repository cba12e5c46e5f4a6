/* The decoders of GGUF's formats; valid as C and in the dialect. Each gives a piece as signed
 * bytes, with a scale and an offset for each strip. A value is scale * byte + offset, and that
 * product is exact in f32. A format without offsets moves its bits to the top of the byte, where
 * flipping the sign bit centres them.
 *
 * The including file gives the readers of bytes.h, and HALF_TO_FLOAT. */

/* The CPU backend has vectors for these, with another row in each lane. */
#ifndef PIECE_WORD
#define PIECE_WORD u32
#define PIECE_FLOAT float
#define PIECE_ZERO 0.0f
#define CHOOSE(condition, yes, no) ((condition) ? (yes) : (no))
/* The values of so many bits in each byte, less half their range, times 256 >> bits. */
#define CENTRED(word, bits) ((word) << (8u - (bits)) ^ IN_EVERY_BYTE(128u))
#endif

struct piece {
    PIECE_WORD words[8]; /* four for each strip */
    PIECE_FLOAT scales[2], offsets[2];
};

#define EACH_WORD(i) EACH_OF(i, 4u)
#define IN_EVERY_BYTE(byte) ((byte)*0x01010101u)
#define NIBBLES(word, strip) ((word) >> 4u * (strip)&IN_EVERY_BYTE(15u))

FUNCTION bool has_offsets(u32 type)
{
    return type == TYPE_Q4_1 || type == TYPE_Q5_1 || type == TYPE_Q2_K || type == TYPE_Q4_K ||
           type == TYPE_Q5_K;
}

/* Which strip of its row a piece's first or second is. */
FUNCTION u32 strip_of(u32 type, u32 piece, u32 second)
{
    u32 apart = type == TYPE_Q6_K ? 4u : type >= TYPE_Q2_K && type <= TYPE_Q5_K ? 2u : 1u;
    return 2u * piece - (piece & (apart - 1u)) + second * apart;
}

/* By its bits, which is quicker than a conversion on most cards. */
FUNCTION PIECE_FLOAT signed_byte(PIECE_WORD word, u32 place)
{
    PIECE_WORD half_word = word >> place / 2u * 16u;
    PRECISE PIECE_FLOAT value = place % 2u == 0u
                                    ? AS_FLOAT((half_word & 0xFFu) ^ 0x4B000080u) - 8388736.0f
                                    : AS_FLOAT((half_word & 0xFF00u) ^ 0x47008000u) - 32896.0f;
    return value;
}

/* Four bits, one in each byte. */
FUNCTION PIECE_WORD spread_bits(PIECE_WORD bits)
{
    return (bits & 15u) * 0x00204081u & IN_EVERY_BYTE(1u);
}

/* Each byte is the number of one of the sixteen bytes of a table. */
FUNCTION PIECE_WORD look_up(PIECE_WORD numbers, u32 first, u32 second, u32 third, u32 fourth)
{
#if defined(LOOK_UP)
    return LOOK_UP(numbers, first, second, third, fourth);
#elif defined(PICK_BYTES)
    u32 pairs = numbers | numbers >> 4, picks = (pairs & 0xFFu) | (pairs >> 8 & 0xFF00u);
    return PICK_BYTES(PICK_BYTES(first, second, picks & 0x7777u),
                      PICK_BYTES(third, fourth, picks & 0x7777u), 0x3210u | (picks & 0x8888u) >> 1);
#else
    u32 found = 0u;
    EACH_OF(i, 4u) {
        u32 number = numbers >> 8u * i;
        u32 low = (number & 4u) != 0u ? second : first, high = (number & 4u) != 0u ? fourth : third;
        found |= (((number & 8u) != 0u ? high : low) >> (number & 3u) * 8u & 0xFFu) << 8u * i;
    }
    return found;
#endif
}

FUNCTION STRUCT piece with_scale(STRUCT piece p, PIECE_FLOAT scale, PIECE_FLOAT offset)
{
    p.scales[0] = p.scales[1] = scale;
    p.offsets[0] = p.offsets[1] = offset;
    return p;
}

FUNCTION STRUCT piece read_nibbles(STRUCT tensor_job job, u32 slot, u32 at, u32 alignment)
{
    PIECE_WORD bits[4];
    read_sixteen(job, slot, at, alignment, bits);
    STRUCT piece p;
    EACH_OF(i, 8u)
        p.words[i] = NIBBLES(bits[i % 4u], i / 4u);
    p.scales[0] = p.scales[1] = p.offsets[0] = p.offsets[1] = PIECE_ZERO;
    return p;
}

FUNCTION STRUCT piece with_fifth_bits(STRUCT piece p, PIECE_WORD bits)
{
    EACH_OF(i, 8u)
        p.words[i] |= spread_bits(bits >> 4u * i) << 4;
    return p;
}

FUNCTION STRUCT piece centred(STRUCT piece p, u32 bits)
{
    EACH_OF(i, 8u)
        p.words[i] = CENTRED(p.words[i], bits);
    return p;
}

FUNCTION STRUCT piece with_uneven_steps(STRUCT piece p)
{
    EACH_OF(i, 8u)
        p.words[i] = look_up(p.words[i], 0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u);
    return p;
}

#define READ_HALF(at) HALF_TO_FLOAT(read_small(job, slot, at, 2u))

/* ---- Blocks of 32 values: a scale, perhaps an offset and fifth bits, and the values ---- */

FUNCTION STRUCT piece read_q4_0(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 18u;
    return with_scale(centred(read_nibbles(job, slot, at + 2u, 2u), 4u), READ_HALF(at) * 0.0625f,
                      PIECE_ZERO);
}

FUNCTION STRUCT piece read_q4_1(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 20u;
    PIECE_WORD halves = read_word(job, slot, at, 4u);
    return with_scale(read_nibbles(job, slot, at + 4u, 4u), HALF_TO_FLOAT(halves),
                      HALF_TO_FLOAT(halves >> 16));
}

FUNCTION STRUCT piece read_q5_0(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 22u;
    STRUCT piece p =
        with_fifth_bits(read_nibbles(job, slot, at + 6u, 2u), read_word(job, slot, at + 2u, 2u));
    return with_scale(centred(p, 5u), READ_HALF(at) * 0.125f, PIECE_ZERO);
}

FUNCTION STRUCT piece read_q5_1(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 24u;
    PIECE_WORD halves = read_word(job, slot, at, 8u);
    STRUCT piece p =
        with_fifth_bits(read_nibbles(job, slot, at + 8u, 8u), read_word(job, slot, at + 4u, 4u));
    return with_scale(p, HALF_TO_FLOAT(halves), HALF_TO_FLOAT(halves >> 16));
}

FUNCTION STRUCT piece read_q8_0(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 34u;
    PIECE_WORD low[4], high[4];
    read_sixteen(job, slot, at + 2u, 2u, low);
    read_sixteen(job, slot, at + 18u, 2u, high);
    STRUCT piece p;
    EACH_WORD(i)
        p.words[i] = low[i], p.words[4u + i] = high[i];
    p.scales[0] = p.scales[1] = READ_HALF(at);
    p.offsets[0] = p.offsets[1] = PIECE_ZERO;
    return p;
}

FUNCTION STRUCT piece read_iq4_nl(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 18u;
    return with_scale(with_uneven_steps(read_nibbles(job, slot, at + 2u, 2u)), READ_HALF(at),
                      PIECE_ZERO);
}

/* The values are floats of four bits, here doubled, and the scale is a power of two. */
FUNCTION STRUCT piece read_mxfp4(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number * 17u;
    STRUCT piece p = read_nibbles(job, slot, at + 1u, 1u);
    EACH_OF(i, 8u)
        p.words[i] = look_up(p.words[i], 0x03020100u, 0x0C080604u, 0xFDFEFF00u, 0xF4F8FAFCu);
    PIECE_WORD exponent = read_small(job, slot, at, 1u);
    return with_scale(p,
                      AS_FLOAT(CHOOSE(exponent < 2u, 0x200000u << exponent, (exponent - 1u) << 23)),
                      PIECE_ZERO);
}

/* ---- Blocks of 256 values, whose strips have small scales of their own ---- */

/* 16 bytes of scales and offsets, 64 of values, and two halves. */
FUNCTION STRUCT piece read_q2_k(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 84u, n = number % 8u;
    PIECE_WORD bits[4], halves = read_word(job, slot, at + 80u, 4u);
    PIECE_WORD small = read_word(job, slot, at + n / 2u * 4u, 4u) >> n % 2u * 8u;
    read_sixteen(job, slot, at + 16u + n / 4u * 32u + n % 2u * 16u, 4u, bits);
    STRUCT piece p;
    EACH_OF(i, 8u)
        p.words[i] = bits[i % 4u] >> ((n & 2u) * 2u + i / 4u * 2u) & IN_EVERY_BYTE(3u);
    EACH_OF(s, 2u) {
        p.scales[s] = HALF_TO_FLOAT(halves) * TO_FLOAT(small >> 16u * s & 15u);
        p.offsets[s] = -HALF_TO_FLOAT(halves >> 16) * TO_FLOAT(small >> (16u * s + 4u) & 15u);
    }
    return p;
}

/* 32 bytes of third bits, 64 of the others, 12 of scales with 6 bits, and a half. */
FUNCTION STRUCT piece read_q3_k(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 110u, n = number % 8u;
    PIECE_WORD bits[4], thirds[4];
    read_sixteen(job, slot, at + n % 2u * 16u, 2u, thirds);
    read_sixteen(job, slot, at + 32u + n / 4u * 32u + n % 2u * 16u, 2u, bits);
    PIECE_WORD low =
        read_word(job, slot, at + 96u + (n & 2u) * 2u, 2u) >> (n & 4u) & IN_EVERY_BYTE(15u);
    PIECE_WORD high = read_word(job, slot, at + 104u, 2u) >> (n & 6u) & IN_EVERY_BYTE(3u);
    PIECE_WORD small = (low | high << 4) >> n % 2u * 8u;
    STRUCT piece p;
    EACH_OF(i, 8u)
        p.words[i] = (bits[i % 4u] >> ((n & 2u) * 2u + i / 4u * 2u) & IN_EVERY_BYTE(3u)) |
                     (thirds[i % 4u] >> ((n & 6u) + i / 4u) & IN_EVERY_BYTE(1u)) << 2;
    PIECE_FLOAT scale = READ_HALF(at + 108u) * 0.03125f;
    EACH_OF(s, 2u) {
        p.scales[s] = scale * (TO_FLOAT(small >> 16u * s & 63u) - 32.0f);
        p.offsets[s] = PIECE_ZERO;
    }
    return centred(p, 3u);
}

/* Q4_K and Q5_K begin with two halves, and eight scales and eight offsets of 6 bits. */
FUNCTION STRUCT piece with_six_bit_scales(STRUCT tensor_job job, u32 slot, u32 at, u32 n,
                                          STRUCT piece p)
{
    PIECE_WORD head[4];
    u32 by = (n & 2u) * 8u;
    read_sixteen(job, slot, at, 16u, head);
    PIECE_WORD scales = head[1] >> by, offsets = head[2] >> by, later = head[3] >> by;
    scales = n < 4u ? scales : (later & 0x0F0Fu) | (scales >> 2 & 0x3030u);
    offsets = n < 4u ? offsets : (later >> 4 & 0x0F0Fu) | (offsets >> 2 & 0x3030u);
    EACH_OF(s, 2u) {
        p.scales[s] = HALF_TO_FLOAT(head[0]) * TO_FLOAT(scales >> 8u * s & 63u);
        p.offsets[s] = -HALF_TO_FLOAT(head[0] >> 16) * TO_FLOAT(offsets >> 8u * s & 63u);
    }
    return p;
}

FUNCTION STRUCT piece read_q4_k(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 144u, n = number % 8u;
    return with_six_bit_scales(job, slot, at, n, read_nibbles(job, slot, at + 16u + 16u * n, 16u));
}

FUNCTION STRUCT piece read_q5_k(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 176u, n = number % 8u;
    PIECE_WORD fifths[4];
    read_sixteen(job, slot, at + 16u + n % 2u * 16u, 16u, fifths);
    STRUCT piece p = read_nibbles(job, slot, at + 48u + 16u * n, 16u);
    EACH_OF(i, 8u)
        p.words[i] |= (fifths[i % 4u] >> ((n & 6u) + i / 4u) & IN_EVERY_BYTE(1u)) << 4;
    return with_six_bit_scales(job, slot, at, n, p);
}

/* 128 bytes of low nibbles, 64 of the two high bits, 16 signed scales, and a half. */
FUNCTION STRUCT piece read_q6_k(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 210u, n = number % 8u;
    PIECE_WORD high[4];
    read_sixteen(job, slot, at + 128u + n / 4u * 32u + n % 2u * 16u, 2u, high);
    STRUCT piece p = read_nibbles(job, slot, at + 16u * n, 2u);
    EACH_OF(i, 8u)
        p.words[i] |= (high[i % 4u] >> (n & 2u)) << (4u - i / 4u * 4u) & IN_EVERY_BYTE(48u);
    PIECE_FLOAT scale = READ_HALF(at + 208u) * 0.25f;
    EACH_OF(s, 2u)
        p.scales[s] =
            scale * signed_byte(read_small(job, slot, at + 192u + n + (n & 4u) + 4u * s, 1u), 0u);
    return centred(p, 6u);
}

/* A half, the high and the low bits of eight scales, and the values of IQ4_NL. */
FUNCTION STRUCT piece read_iq4_xs(STRUCT tensor_job job, u32 slot, u32 row, u32 number)
{
    u32 at = row + number / 8u * 136u, n = number % 8u;
    PIECE_WORD first = read_word(job, slot, at, 8u), low = read_word(job, slot, at + 4u, 4u);
    PIECE_WORD small = (low >> 4u * n & 15u) | (first >> (16u + 2u * n) & 3u) << 4;
    return with_scale(with_uneven_steps(read_nibbles(job, slot, at + 8u + 16u * n, 8u)),
                      HALF_TO_FLOAT(first) * (TO_FLOAT(small) - 32.0f), PIECE_ZERO);
}

/* APPLY(reader) with the type's reader, which gives piece `number` of the row at byte `row`. */
/* clang-format off */
#define WITH_READER(type, APPLY) \
    if ((type) == TYPE_Q4_K) { APPLY(read_q4_k); } \
    else if ((type) == TYPE_Q6_K) { APPLY(read_q6_k); } \
    else if ((type) == TYPE_Q8_0) { APPLY(read_q8_0); } \
    else if ((type) == TYPE_Q4_0) { APPLY(read_q4_0); } \
    else if ((type) == TYPE_Q5_K) { APPLY(read_q5_k); } \
    else if ((type) == TYPE_Q5_0) { APPLY(read_q5_0); } \
    else if ((type) == TYPE_Q4_1) { APPLY(read_q4_1); } \
    else if ((type) == TYPE_Q5_1) { APPLY(read_q5_1); } \
    else if ((type) == TYPE_Q2_K) { APPLY(read_q2_k); } \
    else if ((type) == TYPE_Q3_K) { APPLY(read_q3_k); } \
    else if ((type) == TYPE_MXFP4) { APPLY(read_mxfp4); } \
    else if ((type) == TYPE_IQ4_NL) { APPLY(read_iq4_nl); } \
    else { APPLY(read_iq4_xs); }
/* clang-format on */

FUNCTION STRUCT piece read_piece(STRUCT tensor_job job, u32 slot, u32 type, u32 row, u32 number)
{
    STRUCT piece p;
#define READ_ONE(reader) p = reader(job, slot, row, number)
    WITH_READER(type, READ_ONE)
    return p;
}
