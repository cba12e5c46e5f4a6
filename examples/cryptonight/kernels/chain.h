/* The ceiling of mix.h: the same chain of reads and writes, with next to nothing between them. */
#include "layout.h"

FUNCTION void run(JOB job)
{
    u32 hash = group_number(job) * THREADS + thread_index();
    if (hash >= job.args.hashes)
        return;
    u32x4 a = FOUR(job, states, hash * STATE_FOURS + STATE_A);
    ROLLED
    for (u32 i = 0u; i < 2u * job.args.count; i++) {
        u32 at = hash * PAD_FOURS + a.x / 16u % PAD_FOURS;
        u32x4 found = FOUR(job, pads, at);
        a = four(a.x ^ found.x, a.y ^ found.y, a.z ^ found.z, a.w ^ found.w);
        FOUR(job, pads, at) = four(a.y, a.z, a.w, a.x);
    }
    FOUR(job, states, hash * STATE_FOURS + STATE_A) = a;
}
