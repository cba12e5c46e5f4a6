// The peak rates of arithmetic in f32, f64, pairs of f16, and 32-bit integers.
#include "dialect.cuh"

#include "ops/peak/args.h"

#define PEAK_KERNEL(name)                                                                          \
    KERNEL(PEAK_THREADS) name(peak_args args, u32 *words)                                          \
    {                                                                                              \
        u32 group = group_index(args.first_group);                                                 \
        if (group < args.groups)                                                                   \
            words[args.offset + group * PEAK_THREADS + threadIdx.x] =                              \
                run_chains(static_cast<int>(threadIdx.x % PEAK_STARTS), args.trips, args.one);     \
    }

namespace f32
{
using value = float;
#define TO_VALUE static_cast<float>
#define FROM_VALUE static_cast<u32>
#define FMA fmaf
#include "ops/peak/kernels/chains.h"
PEAK_KERNEL(peak_0)
} // namespace f32

namespace f64
{
using value = double;
#define TO_VALUE static_cast<double>
#define FROM_VALUE static_cast<u32>
#define FMA(a, b, c) ((a) * (b) + (c))
#include "ops/peak/kernels/chains.h"
PEAK_KERNEL(peak_1)
} // namespace f64

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 530
namespace f16
{
using value = u32;

DEVICE value pair_of(int low, int high)
{
    value pair = 0;
    asm("{.reg .f16 l, h; cvt.rn.f16.s32 l, %1; cvt.rn.f16.s32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(pair)
        : "r"(low), "r"(high));
    return pair;
}

DEVICE u32 sum_of(value pair)
{
    u32 low = 0, high = 0;
    asm("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.rzi.u32.f16 %0, l; cvt.rzi.u32.f16 %1, h;}"
        : "=r"(low), "=r"(high)
        : "r"(pair));
    return low + high;
}

DEVICE value fma_pairs(value a, value b, value c)
{
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

#define TO_PAIR pair_of
#define FROM_VALUE sum_of
#define FMA fma_pairs
#include "ops/peak/kernels/chains.h"
PEAK_KERNEL(peak_2)
} // namespace f16
#endif

namespace int32
{
using value = u32;
#define TO_VALUE static_cast<u32>
#define FROM_VALUE
#include "ops/peak/kernels/chains.h"
PEAK_KERNEL(peak_3)
} // namespace int32
