#version 450
// The peak rates of arithmetic in f32, f64, pairs of f16, and 32-bit integers. It is compiled once
// for every KIND, since a type cannot be a specialization constant.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#include "peak.glsl"

#if KIND == PEAK_F32
#define value float
#define FROM_VALUE uint
#elif KIND == PEAK_F64
#define value double
#define FROM_VALUE uint
#elif KIND == PEAK_F16
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define value f16vec2
#define FROM_VALUE(pair) (uint((pair).x) + uint((pair).y))
#else
#define value uint
#define FROM_VALUE
#endif

#if KIND != PEAK_INT32
#define FMA fma
#endif
#if KIND == PEAK_F16
#define TO_PAIR value
#else
#define TO_VALUE value
#endif
#define FUNCTION
#include "ops/peak/kernels/chains.h"

void main()
{
    uint group = group_index(args.first_group);
    if (group < args.groups)
        words[args.offset + group * THREADS + thread_index()] =
            run_chains(int(thread_index() % PEAK_STARTS), args.trips, args.one);
}
