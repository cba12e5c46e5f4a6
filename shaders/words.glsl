// The multiplication of tile.glsl. A shader is compiled once for each WORD, since a driver must not
// see an instruction that it lacks. Include this before all else.
#ifndef WORD
#define WORD WORD_F32
#endif
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "common.glsl"

#include "ops/gemm/args.h"

// clang-format off
#if WORD == WORD_DOT_I8
#include "dots.glsl"
#elif WORD == WORD_DOT_F16
// OpFDot2MixAcc32VALVE
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float dot_halves(f16vec2 a, f16vec2 b, float sum);
#endif
// clang-format on

float multiply_add(float a, float b, float sum)
{
#if WORD == WORD_DOT_I8
    return uintBitsToFloat(dot_bytes(floatBitsToUint(a), floatBitsToUint(b), floatBitsToUint(sum)));
#elif WORD == WORD_DOT_F16
    return dot_halves(unpackFloat2x16(floatBitsToUint(a)), unpackFloat2x16(floatBitsToUint(b)),
                      sum);
#else
    return fma(a, b, sum);
#endif
}
