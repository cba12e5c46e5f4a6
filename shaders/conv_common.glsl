// What every convolution shader starts from. Include elements.glsl first, and perhaps define WIDEN.
#include "ops/conv/args.h"

#define MULTIPLY_HIGH multiply_high
#define BIT_LENGTH(value) uint(findMSB(value) + 1)
#include "ops/conv/indices.h"

// For f16 and bf16, from the low bits.
#ifndef WIDEN
#define WIDEN(type, bits) widen(type, bits)
float widen(uint type, uint bits)
{
    return type == TYPE_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}
#endif

vec4 widen_four(uint type, uvec2 bits)
{
    return vec4(WIDEN(type, bits.x), WIDEN(type, bits.x >> 16), WIDEN(type, bits.y),
                WIDEN(type, bits.y >> 16));
}

#define LOAD_FLOAT(words, type, at)                                                                \
    ((type) == TYPE_F32 ? AS_FLOAT(words[at]) : WIDEN(type, LOAD_ELEMENT(words, 2, at)))
