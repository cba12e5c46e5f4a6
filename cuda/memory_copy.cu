// A copy within the device. A thread loads all its vectors before it stores any; neighbours take
// consecutive ones.
#include "common.cuh"

#include "ops/memory/args.h"

KERNEL(COPY_THREADS) memory_copy(copy_args args, const Four<u32> *from, Four<u32> *to)
{
    u32 first = group_index(args.first_group) * COPY_VECTORS * COPY_THREADS + threadIdx.x;
    u32 held[COPY_VECTORS][4]; // clang would keep an array of structs in memory
#pragma unroll
    for (u32 i = 0; i < COPY_VECTORS; i++) {
        Four<u32> words =
            from[args.from_offset + smaller(first + i * COPY_THREADS, args.count - 1)];
#pragma unroll
        for (u32 j = 0; j < 4; j++)
            held[i][j] = words.at[j];
    }
#pragma unroll
    for (u32 i = 0; i < COPY_VECTORS; i++)
        if (first + i * COPY_THREADS < args.count)
            to[args.to_offset + first + i * COPY_THREADS] = {
                {held[i][0], held[i][1], held[i][2], held[i][3]}};
}
