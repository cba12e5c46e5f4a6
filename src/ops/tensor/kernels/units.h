/* Loading and storing any type. A thread holds HELD values, in units of WIDTH neighbours: 4 where
 * every operand is aligned to as many, else 1. A thread asks for all its units before it converts
 * any, which keeps the memory busy. Types are run-time arguments, tested once for all the values.
 *
 * The including file gives load_*() and store_*() on the bindings, and the device's conversions of
 * halves, which the baselines do without. */
#include "ops/loops.h"

#define UNITS (HELD / WIDTH)
#define IS_BASELINE (HELD == 4u)
#define MINUS_INFINITY AS_FLOAT(0xFF800000u)

#define EACH_VALUE(i) EACH_OF(i, HELD)
#define EACH_UNIT(u) EACH_OF(u, UNITS)
#define EACH_PAIR(k) EACH_OF(k, HELD / 2u)
#define EACH_IN_UNIT(j) EACH_OF(j, WIDTH)

/* Where a thread's units of one operand are. */
struct span {
    u32 form, at, step, count;
    bool repeats; /* one element stands for a unit */
};

/* Place `j` of unit `u`. The remainder keeps indices in range in code that WIDTH rules out. */
#define WORD(u, j) (WIDTH * (u) + (j) % WIDTH)

/* A unit that is not there reads the last one again, which costs less than a test. */
FUNCTION u32 steps_to(STRUCT span s, u32 unit)
{
    return smaller(unit, s.count - 1u);
}

/* Leaves each unit's bytes in its first words. A unit has `distinct` elements, WIDTH or 1, of
 * `bytes` each; both are constants. There is at least one unit. */
FUNCTION void fetch_units(STRUCT tensor_job job, u32 slot, STRUCT span s, u32 distinct, u32 bytes,
                          INOUT u32 bits[HELD])
{
    EACH_UNIT(u) {
        u32 at = s.at / distinct + steps_to(s, u) * (s.step / distinct);
        u32x4 words = four(0u, 0u, 0u, 0u);
        if (distinct * bytes == 16u) {
            words = load_four_words(job, slot, at);
        } else if (distinct * bytes == 8u) {
            u32x2 pair = load_two_words(job, slot, at);
            words = four(pair.x, pair.y, 0u, 0u);
        } else {
            words.x = load_one(job, slot, distinct * bytes, at);
        }
        bits[WORD(u, 3u)] = words.w;
        bits[WORD(u, 2u)] = words.z;
        bits[WORD(u, 1u)] = words.y;
        bits[WORD(u, 0u)] = words.x;
    }
}

/* Value `i` has `size` bits and is element `j` of its unit: the word that it is in, and where. */
#define WORD_OF(i, j, size) WORD((i) / WIDTH, (j) * (size) / 32u)
#define SHIFT_OF(j, size) ((j) * (size) % 32u)
#define PART(bits, i, j, size) ((bits)[WORD_OF(i, j, size)] >> SHIFT_OF(j, size))
#define IS_ZERO(bits, i, size, tested)                                                             \
    (((bits)[WORD_OF(i, (i) % WIDTH, size)] & (tested) << SHIFT_OF((i) % WIDTH, size)) == 0u)

FUNCTION void fetch_by_size(STRUCT tensor_job job, u32 slot, STRUCT span s, u32 distinct,
                            INOUT u32 bits[HELD])
{
    if (TYPE_OF(s.form) == TYPE_F32)
        fetch_units(job, slot, s, distinct, 4u, bits);
    else if (TYPE_OF(s.form) == TYPE_U8)
        fetch_units(job, slot, s, distinct, 1u, bits);
    else
        fetch_units(job, slot, s, distinct, 2u, bits);
}

/* Nothing waits for the bits until they are used, so a thread can ask for several operands and wait
 * for memory once. */
FUNCTION void fetch(STRUCT tensor_job job, u32 slot, STRUCT span s, INOUT u32 bits[HELD])
{
    if (WIDTH > 1u && s.repeats)
        fetch_by_size(job, slot, s, 1u, bits);
    else
        fetch_by_size(job, slot, s, WIDTH, bits);
}

FUNCTION void widen_units(u32 type, u32 distinct, u32 bits[HELD], INOUT float values[HELD])
{
    if (type == TYPE_F32) {
        EACH_VALUE(i)
            values[i] = AS_FLOAT(PART(bits, i, i % distinct, 32u));
    } else if (type == TYPE_U8) {
        EACH_VALUE(i)
            values[i] = TO_FLOAT(PART(bits, i, i % distinct, 8u) & 0xFFu);
    } else if (type == TYPE_BF16) {
        EACH_VALUE(i)
            values[i] = bf16_to_float(PART(bits, i, i % distinct, 16u));
    } else {
        EACH_VALUE(i) {
            u32 part = PART(bits, i, i % distinct, 16u);
            values[i] = IS_BASELINE ? f16_to_float(part) : widen_half(part);
        }
    }
}

FUNCTION void widen_fetched(STRUCT span s, u32 bits[HELD], INOUT float values[HELD])
{
    if (WIDTH > 1u && s.repeats)
        widen_units(TYPE_OF(s.form), 1u, bits, values);
    else
        widen_units(TYPE_OF(s.form), WIDTH, bits, values);
}

FUNCTION void load_units(STRUCT tensor_job job, u32 slot, STRUCT span s, u32 distinct,
                         INOUT float values[HELD])
{
    u32 type = TYPE_OF(s.form), bits[HELD];
    if (type == TYPE_F32) {
        fetch_units(job, slot, s, distinct, 4u, bits);
        EACH_VALUE(i)
            values[i] = AS_FLOAT(PART(bits, i, i % distinct, 32u));
    } else if (type == TYPE_U8) {
        fetch_units(job, slot, s, distinct, 1u, bits);
        EACH_VALUE(i)
            values[i] = TO_FLOAT(PART(bits, i, i % distinct, 8u) & 0xFFu);
    } else {
        fetch_units(job, slot, s, distinct, 2u, bits);
        if (type == TYPE_BF16) {
            EACH_VALUE(i)
                values[i] = bf16_to_float(PART(bits, i, i % distinct, 16u));
        } else {
            EACH_VALUE(i) {
                u32 part = PART(bits, i, i % distinct, 16u);
                values[i] = IS_BASELINE ? f16_to_float(part) : widen_half(part);
            }
        }
    }
}

FUNCTION void load(STRUCT tensor_job job, u32 slot, STRUCT span s, INOUT float values[HELD])
{
    if (WIDTH > 1u && s.repeats)
        load_units(job, slot, s, 1u, values);
    else
        load_units(job, slot, s, WIDTH, values);
}

/* Whether the element of a mask in the low bits is 0. That shows in its bits without the sign. */
FUNCTION bool drops(u32 type, u32 bits)
{
    return (bits & (type == TYPE_F32 ? 0x7FFFFFFFu : type == TYPE_U8 ? 0xFFu : 0x7FFFu)) == 0u;
}

/* Written in place, this becomes a store under a condition. LLVM for AMD then merges such stores
 * into one with a variable index, which puts the whole array in memory. */
#ifdef __AMDGCN__
FUNCTION float either(bool condition, float if_true, float if_false)
{
    return condition ? if_true : if_false;
}
#else
#define either(condition, if_true, if_false) ((condition) ? (if_true) : (if_false))
#endif

/* Replaces the values whose mask is 0. */
FUNCTION void drop(STRUCT span mask, u32 bits[HELD], float dropped, INOUT float values[HELD])
{
    u32 type = TYPE_OF(mask.form);
    if (WIDTH == 1u || mask.repeats) {
        EACH_VALUE(i)
            values[i] = either(drops(type, bits[WORD(i / WIDTH, 0u)]), dropped, values[i]);
    } else if (type == TYPE_F32) {
        EACH_VALUE(i)
            values[i] = either(IS_ZERO(bits, i, 32u, 0x7FFFFFFFu), dropped, values[i]);
    } else if (type != TYPE_U8) {
        EACH_VALUE(i)
            values[i] = either(IS_ZERO(bits, i, 16u, 0x7FFFu), dropped, values[i]);
    } else {
        EACH_VALUE(i)
            values[i] = either(IS_ZERO(bits, i, 8u, 0xFFu), dropped, values[i]);
    }
}

/* Also for a thread with no units, which still has to meet the others at a barrier. */
FUNCTION void clear(INOUT float values[HELD])
{
    EACH_VALUE(i)
        values[i] = 0.0f;
}

FUNCTION void store(STRUCT tensor_job job, STRUCT span s, float values[HELD])
{
    u32 type = TYPE_OF(s.form), pairs[HELD / 2u];
    if (type == TYPE_F32) {
        EACH_UNIT(u) {
            if (WIDTH == 1u && u < s.count)
                store_one(job, 4u, s.at + u * s.step, AS_BITS(values[u]));
            else if (u < s.count)
                store_four_words(job, s.at / 4u + u * (s.step / 4u),
                                 four(AS_BITS(values[WORD(u, 0u)]), AS_BITS(values[WORD(u, 1u)]),
                                      AS_BITS(values[WORD(u, 2u)]), AS_BITS(values[WORD(u, 3u)])));
        }
        return;
    }
    if (type == TYPE_BF16) {
        EACH_PAIR(k)
            pairs[k] = float_to_bf16(values[2u * k]) | float_to_bf16(values[2u * k + 1u]) << 16;
    } else if (!IS_BASELINE && narrows_to_nearest(job)) {
        EACH_PAIR(k)
            pairs[k] = narrow_halves(values[2u * k], values[2u * k + 1u]);
    } else {
        EACH_PAIR(k)
            pairs[k] = float_to_f16(values[2u * k]) | float_to_f16(values[2u * k + 1u]) << 16;
    }
    EACH_UNIT(u) {
        if (WIDTH == 1u && u < s.count)
            store_one(job, 2u, s.at + u * s.step, pairs[u / 2u] >> u % 2u * 16u & 0xFFFFu);
        else if (u < s.count)
            store_two_words(job, s.at / 4u + u * (s.step / 4u),
                            two(pairs[WORD(u, 0u) / 2u], pairs[WORD(u, 2u) / 2u]));
    }
}
