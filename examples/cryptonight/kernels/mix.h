/* The next rounds of CryptoNight's main loop. A thread takes one hash. Each round reads and writes
 * two places that depend on what was read before, so the thread mostly waits for memory. What does
 * not need a load's result comes right after it, and is done meanwhile. So half of variant r's
 * program follows each load. */
#include "layout.h"

#define COPIES 1u
#include "aes.h"
#include "integers.h"
#include "program.h"

/* Of two pairs of 64 bits. */
FUNCTION u32x4 add_fours(u32x4 a, u32x4 b)
{
    u64 low = add64(join(a.x, a.y), join(b.x, b.y)), high = add64(join(a.z, a.w), join(b.z, b.w));
    return four(low_word(low), high_word(low), low_word(high), high_word(high));
}

/* Of the first 64 bits of each. The high half comes first. */
FUNCTION u32x4 multiply_fours(u32x4 a, u32x4 b)
{
    u64 x = join(a.x, a.y), y = join(b.x, b.y), high = multiply_high64(x, y),
        low = multiply64(x, y);
    return four(low_word(high), high_word(high), low_word(low), high_word(low));
}

/* From variant 2 on, a step also changes the other three fours of its 64 bytes. */
struct line {
    u32x4 own, first, second, third;
};

FUNCTION STRUCT line load_line(JOB job, u32 at)
{
    STRUCT line l;
    l.first = l.second = l.third = l.own = FOUR(job, pads, at);
    if (VARIANT >= 2u) {
        l.first = FOUR(job, pads, at ^ 1u);
        l.second = FOUR(job, pads, at ^ 2u);
        l.third = FOUR(job, pads, at ^ 3u);
    }
    return l;
}

/* Gives c, into which variant r mixes the three. */
FUNCTION u32x4 shuffle_line(JOB job, u32 at, STRUCT line l, u32x4 a, u32x4 b, u32x4 older_b,
                            u32x4 c)
{
    if (VARIANT >= 2u) {
        FOUR(job, pads, at ^ 1u) = add_fours(l.third, older_b);
        FOUR(job, pads, at ^ 2u) = add_fours(l.first, b);
        FOUR(job, pads, at ^ 3u) = add_fours(l.second, a);
    }
    if (VARIANT == VARIANT_R)
        c = xor_fours(xor_fours(c, l.first), xor_fours(l.second, l.third));
    return c;
}

/* Variant 1 flips up to two bits of byte 11, by three others. */
FUNCTION u32x4 tweak(u32x4 v)
{
    if (VARIANT == 1u)
        v.z ^= (0x75310u >> 2u * ((v.z >> 27 & 6u) | (v.z >> 24 & 1u)) & 0x30u) << 24;
    return v;
}

FUNCTION u32x4 divide_and_take_root(u32x4 c, u32 root)
{
    u64 both = divide(c.z, c.w, (c.x + 2u * root) | 0x80000001u);
    return four(low_word(both), high_word(both), square_root(add64(join(c.x, c.y), both)), 0u);
}

FUNCTION void run(JOB job)
{
    /* An odd count is made even by a stage that does nothing. */
    u32 stages = (smaller(WORD(job, constants, STAGE_COUNT), LONGEST_PROGRAM) + 1u) / 2u * 2u;
    u32 middle = stages / 4u * 2u;
    load_table(job);
    if (VARIANT == VARIANT_R)
        load_program(job, stages);
    BARRIER();
    u32 hash = group_number(job) * THREADS + thread_index();
    if (hash >= job.args.hashes)
        return;

    u32 state = hash * STATE_FOURS, pad = hash * PAD_FOURS;
    u32x4 a = FOUR(job, states, state + STATE_A), b = FOUR(job, states, state + STATE_B);
    u32x4 older_b = FOUR(job, states, state + STATE_OLDER_B);
    u32x4 extra = FOUR(job, states, state + STATE_EXTRA);
    u32 at = pad + a.x / 16u % PAD_FOURS;
    STRUCT line l = load_line(job, at);
    ROLLED
    for (u32 i = 0u; i < job.args.count; i++) {
        u32x4 before = extra;
        if (VARIANT == VARIANT_R) {
            l = load_line(job, at);
            extra = run_stages(job, 0u, middle, extra, a, b, older_b);
        }
        u32x4 c = shuffle_line(job, at, l, a, b, older_b, aes_round(job, l.own, a));
        FOUR(job, pads, at) = tweak(xor_fours(b, c));

        at = pad + c.x / 16u % PAD_FOURS;
        l = load_line(job, at);
        if (VARIANT == VARIANT_R)
            extra = run_stages(job, middle, stages, extra, a, b, older_b);
        u32x4 d = l.own, sum = a;
        if (VARIANT == 2u) {
            extra = divide_and_take_root(c, extra.z);
            d = xor_fours(d, four(before.x, before.y ^ before.z, 0u, 0u));
        } else if (VARIANT == VARIANT_R) {
            d = xor_fours(d, four(before.x + before.y, before.z + before.w, 0u, 0u));
            sum = xor_fours(a, four(extra.z, extra.w, extra.x, extra.y));
        }
        u32x4 product = multiply_fours(c, d);
        if (VARIANT == 2u) {
            l.first = xor_fours(l.first, product);
            product = xor_fours(product, l.second);
        }
        c = shuffle_line(job, at, l, a, b, older_b, c);
        sum = add_fours(sum, product);
        FOUR(job, pads, at) = xor_fours(
            sum, four(0u, 0u, VARIANT == 1u ? extra.x : 0u, VARIANT == 1u ? extra.y : 0u));
        a = xor_fours(sum, d);
        older_b = b;
        b = c;
        at = pad + a.x / 16u % PAD_FOURS;
        /* Compilers wait for a load from the round before when they come to an inner loop. */
        if (VARIANT != VARIANT_R)
            l = load_line(job, at);
    }
    FOUR(job, states, state + STATE_A) = a;
    FOUR(job, states, state + STATE_B) = b;
    FOUR(job, states, state + STATE_OLDER_B) = older_b;
    FOUR(job, states, state + STATE_EXTRA) = extra;
}
