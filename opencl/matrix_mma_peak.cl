// The peak rate of NVIDIA's mma.sync, through inline PTX. A warp keeps adding the product of two
// matrices of ones to its sums. Those start apart, so that the assembler cannot merge them.
#include "common.cl"

#include "output.cl"

#include "ops/peak/args.h"

#define THREAD_SUMS (PEAK_SUMS / PEAK_THREADS)

#if TYPE == TYPE_F16
#define MMA_FORM "m16n8k16.row.col.f32.f16.f16.f32"
#define TO_SUM(whole) as_uint((float)(whole))
#define FROM_SUM(bits) ((u32)as_float(bits))
#else
#define MMA_FORM "m16n8k32.row.col.s32.s8.s8.s32"
#define TO_SUM
#define FROM_SUM
#endif

KERNEL matrix_mma_peak(struct peak_args args, BINDING(u32, words))
{
    u32 sums[THREAD_SUMS];
#pragma unroll
    for (u32 i = 0; i < THREAD_SUMS; i++)
        sums[i] = TO_SUM(i);
#pragma unroll 1
    for (u32 trip = 0; trip < args.trips; trip++) {
#pragma unroll
        for (u32 i = 0; i < PEAK_DEPTH_BYTES / 32 * THREAD_SUMS; i += 4) {
            u32 *d = sums + i % THREAD_SUMS;
            __asm__ volatile("mma.sync.aligned." MMA_FORM
                             " {%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                             : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                             : "r"(args.ones));
        }
    }
    u32 first = FROM_SUM(sums[0]), differences = 0;
#pragma unroll
    for (u32 i = 1; i < THREAD_SUMS; i++)
        differences |= (FROM_SUM(sums[i]) - i) ^ first;
    u32 group = group_index(args.first_group);
    if (group < args.groups)
        BOUND(u32, words)[args.offset + group * THREADS + thread_index()] = first + differences;
}
