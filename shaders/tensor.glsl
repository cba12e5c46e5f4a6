// The bindings of the tensor kernels. The including file declares `shared_memory` if it needs any,
// and defines FOURTH_INPUT if it has one.
#include "dialect.glsl"

#include "elements.glsl"

#include "ops/tensor/args.h"

layout(constant_id = 1) const uint WIDTH = 1;
layout(constant_id = 2) const uint HELD = 4;

#define TO_FLOAT float
#define IS_NAN isnan
#define EXP2 exp2
#define SQRT sqrt
#define SHARED(job) shared_memory
#define u32x2 uvec2
#define two uvec2

struct tensor_job {
    tensor_args args;
};

// clang-format off
#define VIEWS(name, place, access)                                                                 \
    layout(binding = place) access buffer name##Words { uint name##_words[]; };                    \
    layout(binding = place) access buffer name##Twos { uvec2 name##_twos[]; };                     \
    layout(binding = place) access buffer name##Fours { uvec4 name##_fours[]; };

layout(push_constant) uniform Arguments { tensor_job the_job; };
VIEWS(first, 0, readonly)
VIEWS(second, 1, readonly)
VIEWS(third, 2, readonly)
#ifdef FOURTH_INPUT
VIEWS(fourth, 3, readonly)
VIEWS(y, 4, )
#define LAST_INPUT(view, slot, index) ((slot) == 2 ? third##view[index] : fourth##view[index])
#else
VIEWS(y, 3, )
#define LAST_INPUT(view, slot, index) third##view[index]
#endif
// clang-format on

// A function cannot be handed a buffer. The slot is a constant wherever these are used.
#define INPUT(view, slot, index)                                                                   \
    ((slot) == 0   ? first##view[index]                                                            \
     : (slot) == 1 ? second##view[index]                                                           \
                   : LAST_INPUT(view, slot, index))

#define load_two_words(job, slot, index) INPUT(_twos, slot, index)
#define load_four_words(job, slot, index) INPUT(_fours, slot, index)
#define store_two_words(job, index, words) y_twos[index] = words
#define store_four_words(job, index, words) y_fours[index] = words

#define HALF_WORDS y_words
#include "store_half.glsl"

// The element is in the low bits, and its neighbours may be above it.
uint load_one(tensor_job job, uint slot, uint bytes, uint index)
{
    return INPUT(_words, slot, index * bytes / 4) >> index * bytes % 4 * 8;
}

void store_one(tensor_job job, uint bytes, uint index, uint bits)
{
    if (bytes == 4)
        y_words[index] = bits;
    else
        store_half(index, bits);
}

float widen_half(uint bits)
{
    return unpackHalf2x16(bits).x;
}

uint narrow_halves(float low, float high)
{
    return packHalf2x16(vec2(low, high));
}

// Vulkan leaves the rounding to the driver, and some truncate. So two ties are tried, one of them
// subnormal, with a zero added that keeps the compiler from working out the answer itself.
bool narrows_to_nearest(tensor_job job)
{
    float zero = AS_FLOAT(job.args.first_group >> 31);
    return narrow_halves(1.00146484375 + zero, 8.94069671630859375e-8 + zero) == 0x00023C02u;
}
