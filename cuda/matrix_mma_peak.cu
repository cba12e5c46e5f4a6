// The peak rate of mma.sync, on operands that stay in registers.
#include "matrix_peak.cuh"
#include "mma.cuh"

template <u32 TYPE, bool AMPERE>
DEVICE void peak(const peak_args &args, u32 *words)
{
    const u32 ones[4] = {args.ones, args.ones, args.ones, args.ones};
    // They start apart, so that the assembler cannot merge them.
    u32 sums[THREAD_SUMS / 4][4];
    auto start = [](u32 i) { return TYPE == TYPE_I8 ? i : AS_BITS(static_cast<float>(i)); };
#pragma unroll
    for (u32 i = 0; i < THREAD_SUMS; i++)
        sums[i / 4][i % 4] = start(i);
#pragma unroll 1
    for (u32 trip = 0; trip < args.trips; trip++) {
#pragma unroll
        for (u32 i = 0; i < PEAK_DEPTH_BYTES / 32 * THREAD_SUMS / 4; i++)
            multiply<TYPE, AMPERE>(sums[i % (THREAD_SUMS / 4)], ones, ones);
    }
    u32 gains[THREAD_SUMS];
#pragma unroll
    for (u32 i = 0; i < THREAD_SUMS; i++) {
        u32 sum = sums[i / 4][i % 4];
        gains[i] = TYPE == TYPE_I8 ? sum - i : AS_BITS(AS_FLOAT(sum) - static_cast<float>(i));
    }
    store_depth<TYPE>(args, gains, words);
}

#define ENTRY(name, type, ampere)                                                                  \
    ONLY_WHERE_IT_RUNS_##ampere(KERNEL(PEAK_THREADS) name(peak_args args, u32 *words) {            \
        peak<type, ampere>(args, words);                                                           \
    })
#include "entries/matrix_mma_peak.h"
