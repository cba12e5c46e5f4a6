// The peak rates of arithmetic in f32, f64, pairs of f16, and 32-bit integers.
#include "dialect.cl"

#include "ops/peak/args.h"

// Not fma(), which is a library call on devices that have no such instruction.
#if KIND != PEAK_INT32
#define FMA(a, b, c) ((a) * (b) + (c))
#endif

#if KIND == PEAK_F32
typedef float value;
#define TO_VALUE convert_float
#define FROM_VALUE convert_uint
#elif KIND == PEAK_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double value;
#define TO_VALUE convert_double
#define FROM_VALUE convert_uint
#elif KIND == PEAK_F16 && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half2 value;
#define TO_PAIR(low, high) ((half2)(convert_half(low), convert_half(high)))
#define FROM_VALUE(pair) (convert_uint((pair).x) + convert_uint((pair).y))
#elif KIND == PEAK_F16
// NVIDIA's driver has halves only through inline PTX.
typedef u32 value;

INLINE value pair_of(int low, int high)
{
    value pair;
    __asm__("{.reg .f16 l, h; cvt.rn.f16.s32 l, %1; cvt.rn.f16.s32 h, %2; mov.b32 %0, {l, h};}"
            : "=r"(pair)
            : "r"(low), "r"(high));
    return pair;
}

INLINE u32 sum_of(value pair)
{
    u32 low, high;
    __asm__("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.rzi.u32.f16 %0, l; cvt.rzi.u32.f16 %1, h;}"
            : "=r"(low), "=r"(high)
            : "r"(pair));
    return low + high;
}

INLINE value fma_pairs(value a, value b, value c)
{
    __asm__("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

#define TO_PAIR pair_of
#define FROM_VALUE sum_of
#undef FMA
#define FMA fma_pairs
#else
typedef u32 value;
#define TO_VALUE (u32)
#define FROM_VALUE
#endif

#include "ops/peak/kernels/chains.h"

KERNEL peak(struct peak_args args, BINDING(u32, words))
{
    u32 group = group_index(args.first_group);
    __global u32 *words = BOUND(u32, words) + args.offset;
    if (group < args.groups)
        words[group * THREADS + thread_index()] =
            run_chains((int)(thread_index() % PEAK_STARTS), args.trips, args.one);
}
