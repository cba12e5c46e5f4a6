#version 450
// The three transforms of Winograd's algorithm.
#extension GL_GOOGLE_include_directive : require
// It is compiled once for each TYPE, and for pairs, since f16 and pairs need 16-bit storage.
#extension GL_EXT_shader_16bit_storage : require
#include "dialect.glsl"

#include "elements.glsl"

#include "conv_common.glsl"

layout(constant_id = 1) const uint STAGE = 0;
layout(constant_id = 2) const uint SIDE = 4;
layout(constant_id = 4) const uint IN_PAIRS = 0;

// clang-format off
layout(push_constant) uniform Arguments { winograd_args args; };
layout(binding = 0) readonly buffer Points { float points[]; };
layout(binding = 1) readonly buffer X { uint x_words[]; };
layout(binding = 2) buffer Levels { uint levels[]; };
layout(binding = 3) readonly buffer W { uint w_words[]; };
layout(binding = 9) readonly buffer FilterNotes { uint filter_notes[]; };
    // clang-format on

#if TYPE == TYPE_F16
#define STORES_HALVES
#endif
#define WITH_TAIL
#define OUTPUT_BINDING 8
#include "conv_output.glsl"

shared uint shared_memory[WINOGRAD_SHARED_WORDS(STAGE)];

// A choice by ?: would be a branch.
#define PICK(condition, yes, no) mix(no, yes, condition)
#define WIDEN_STORED(bits) WIDEN(TYPE, bits | hidden_zero())
#define TO_FLOAT float
#define SHARED(job) shared_memory
#define LEVELS(job) levels
#define FILTER_NOTES(job) filter_notes

struct winograd_job {
    winograd_args args;
};

#define load_x(job, index) x_words[index]
#define load_half_of_x(job, index) LOAD_ELEMENT(x_words, 2, index)
#define load_point(job, element, point) points[(element) + (point)]
#define store_point(job, element, point, value) y_words[(element) + (point)] = AS_BITS(value)
#define load_channel_bias(job, channel) bias_of(channel)
#define load_w(job, bytes, index) LOAD_ELEMENT(w_words, bytes, index)
#define load_residual(job, bytes, index) LOAD_ELEMENT(residual_words, bytes, index)
#define load_scale(job, index) scales[index]
#define load_mask(job, index) masks[index]

#if TYPE == TYPE_F16
// clang-format off
layout(binding = OUTPUT_BINDING - 1) buffer ResidualHalves { uint16_t residual_halves[]; };
// clang-format on
#define store_residual(job, index, bits) residual_halves[index] = uint16_t(bits)
#else
#define store_residual(job, index, bits) residual_words[index] = bits
#endif

void store_pair(winograd_job job, uint element, uint point, float high, float low)
{
    uint both = packHalf2x16(vec2(high, low));
    store_half(element + point, both & 0xFFFFu);
    store_half(element + point + PAIRS_BLOCK, both >> 16);
}

void store_y(winograd_job job, uint bytes, uint index, uint bits)
{
    if (bytes == 4)
        y_words[index] = bits;
    else
        store_half(index, bits);
}

#include "ops/conv/kernels/winograd.h"

void main()
{
    run(winograd_job(args));
}
