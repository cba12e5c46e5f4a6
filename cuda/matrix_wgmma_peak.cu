// The peak rate of Hopper's wgmma, on one pair of panels that stays in shared memory.
#include "matrix_peak.cuh"
#include "wgmma.cuh"

constexpr u32 ROWS = 64, COLUMNS = PEAK_SUMS / ROWS;

template <u32 TYPE>
DEVICE void peak(const peak_args &args, u32 *words)
{
    alignas(1024) __shared__ u32 panels[(ROWS + COLUMNS) * ROW_BYTES / 4];
    for (u32 i = threadIdx.x; i < sizeof panels / 4; i += PEAK_THREADS)
        panels[i] = args.ones;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    u32 a = shared_address(panels), b = a + ROWS * ROW_BYTES, sums[THREAD_SUMS] = {};
#pragma unroll 1
    for (u32 trip = 0; trip < args.trips; trip++) {
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (u32 step = 0; step < PEAK_DEPTH_BYTES / 32; step++)
            multiply<TYPE, COLUMNS, true, true>(sums, describe<true>(a, step),
                                                describe<true>(b, step), 1);
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                         : "memory");
    }
    // Keeps the compiler from reading the sums before that.
#pragma unroll
    for (u32 &sum : sums)
        asm volatile("" : "+r"(sum)::"memory");
    store_depth<TYPE>(args, sums, words);
}

#define ENTRY(name, type)                                                                          \
    KERNEL(PEAK_THREADS) name(peak_args args, u32 *words)                                          \
    {                                                                                              \
        peak<type>(args, words);                                                                   \
    }
#include "entries/matrix_wgmma_peak.h"
