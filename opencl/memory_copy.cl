// A copy within the device. A thread loads all its vectors before it stores any; neighbours take
// consecutive ones.
#include "common.cl"

#include "ops/memory/args.h"

KERNEL memory_copy(struct copy_args args, BINDING(const uint4, from), BINDING(uint4, to))
{
    u32 first = group_index(args.first_group) * COPY_VECTORS * COPY_THREADS + thread_index();
    uint4 held[COPY_VECTORS];
#pragma unroll
    for (u32 i = 0; i < COPY_VECTORS; i++)
        held[i] = BOUND(const uint4,
                        from)[args.from_offset + min(first + i * COPY_THREADS, args.count - 1)];
#pragma unroll
    for (u32 i = 0; i < COPY_VECTORS; i++)
        if (first + i * COPY_THREADS < args.count)
            BOUND(uint4, to)[args.to_offset + first + i * COPY_THREADS] = held[i];
}
