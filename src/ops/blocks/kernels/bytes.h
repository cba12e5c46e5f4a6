/* Reading from any byte of a binding, since few blocks are a whole number of words. `alignment` is
 * a constant that `at` is known to be a multiple of. Nothing is read beyond the vectors that hold
 * the bytes. */
#include "ops/loops.h"

/* The word at byte `at`, from the two that it lies in. */
FUNCTION u32 word_between(u32 low, u32 high, u32 at, u32 alignment)
{
#ifdef GL_core_profile /* which has no funnel shift */
    if (alignment == 2u)
        return (at & 2u) != 0u ? low >> 16 | high << 16 : low;
#endif
    return funnel(low, high, (at & (4u - alignment)) * 8u);
}

/* One byte, or two that are aligned. */
FUNCTION u32 read_small(STRUCT tensor_job job, u32 slot, u32 at, u32 bytes)
{
    return load_one(job, slot, bytes, at / bytes) & (bytes == 1u ? 0xFFu : 0xFFFFu);
}

FUNCTION u32 read_word(STRUCT tensor_job job, u32 slot, u32 at, u32 alignment)
{
    u32 low = load_one(job, slot, 4u, at / 4u);
    if (alignment >= 4u)
        return low;
    return word_between(low, load_one(job, slot, 4u, (at + 3u) / 4u), at, alignment);
}

FUNCTION void read_sixteen(STRUCT tensor_job job, u32 slot, u32 at, u32 alignment,
                           INOUT u32 words[4])
{
    u32 near[5];
    if (alignment >= 16u) {
        u32x4 all = load_four_words(job, slot, at / 16u);
        near[0] = all.x, near[1] = all.y, near[2] = all.z, near[3] = all.w, near[4] = 0u;
    } else {
        EACH_OF(i, 4u)
            near[i] = load_one(job, slot, 4u, at / 4u + i);
        near[4] = alignment >= 4u ? 0u : load_one(job, slot, 4u, (at + 15u) / 4u);
    }
    EACH_OF(i, 4u)
        words[i] = alignment >= 4u ? near[i] : word_between(near[i], near[i + 1u], at, alignment);
}
