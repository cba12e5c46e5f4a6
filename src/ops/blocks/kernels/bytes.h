/* Reading from any byte of a binding, since few blocks are a whole number of words. `alignment` is a
 * constant that `at` is known to be a multiple of. Nothing is read beyond the vectors that hold the
 * bytes. */
#include "ops/loops.h"

/* A function, so that LLVM for AMD does not turn the choice into an index. */
FUNCTION u32 either_word(bool condition, u32 if_true, u32 if_false)
{
    return condition ? if_true : if_false;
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
    return funnel(low, load_one(job, slot, 4u, (at + 3u) / 4u), at % 4u * 8u);
}

FUNCTION void read_sixteen(STRUCT tensor_job job, u32 slot, u32 at, u32 alignment,
                           INOUT u32 words[4])
{
    u32 near[8];
    if (alignment >= 16u) {
        u32x4 all = load_four_words(job, slot, at / 16u);
        near[0] = all.x, near[1] = all.y, near[2] = all.z, near[3] = all.w, near[4] = 0u;
    } else if (READING == 0u) {
        EACH_OF(i, 4u)
            near[i] = load_one(job, slot, 4u, at / 4u + i);
        near[4] = alignment >= 4u ? 0u : load_one(job, slot, 4u, (at + 15u) / 4u);
    } else if (READING == 1u) {
        EACH_OF(i, 3u) {
            u32x2 pair = load_two_words(job, slot, i < 2u || alignment >= 8u ? at / 8u + i % 2u : (at + 15u) / 8u);
            near[2u * i] = pair.x, near[2u * i + 1u] = pair.y;
        }
        EACH_OF(i, 5u)
            near[i] = either_word(alignment < 8u && (at & 4u) != 0u, near[i + 1u], near[i]);
    } else {
        u32x4 low = load_four_words(job, slot, at / 16u);
        u32x4 high = load_four_words(job, slot, (at + 15u) / 16u);
        near[0] = low.x, near[1] = low.y, near[2] = low.z, near[3] = low.w;
        near[4] = high.x, near[5] = high.y, near[6] = high.z, near[7] = high.w;
        EACH_OF(i, 6u)
            near[i] = either_word((at & 8u) != 0u, near[i + 2u], near[i]);
        EACH_OF(i, 5u)
            near[i] = either_word(alignment < 8u && (at & 4u) != 0u, near[i + 1u], near[i]);
    }
    EACH_OF(i, 4u)
        words[i] = alignment >= 4u ? near[i] : funnel(near[i], near[i + 1u], at % 4u * 8u);
}
