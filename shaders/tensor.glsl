// The bindings of a kernel that is one body in the dialect. tools/entry_points writes the file
// that includes this, and defines JOB_ARGS, JOB_NAME and INPUTS. UPDATED names an input that is
// written too.
#include "dialect.glsl"

#include "elements.glsl"

#define TO_FLOAT float
#define TO_WHOLE uint
#define IS_NAN isnan
#define EXP2 exp2
#define SQRT sqrt
#define SHARED(job) shared_memory
#define u32x2 uvec2
#define two uvec2

struct tensor_job {
    JOB_ARGS args;
};

// clang-format off
#define BUFFERS(name, place, access)                                                               \
    layout(binding = place) access buffer name##Words { uint name##_words[]; };                    \
    layout(binding = place) access buffer name##Twos { uvec2 name##_twos[]; };                     \
    layout(binding = place) access buffer name##Fours { uvec4 name##_fours[]; };

#ifdef UPDATED
#define READ_ONLY coherent // it is written through one view, and read through another
#else
#define READ_ONLY readonly
#endif

layout(push_constant) uniform JOB_NAME { tensor_job the_job; };
BUFFERS(input0, 0, READ_ONLY)
BUFFERS(y, INPUTS, )

// A function cannot be handed a buffer. The slot is a constant wherever these are used.
#define INPUT FROM_0
#if INPUTS > 1
BUFFERS(input1, 1, READ_ONLY)
#define FROM_0(as, slot, index) ((slot) == 0 ? input0##as[index] : FROM_1(as, slot, index))
#else
#define FROM_0(as, slot, index) input0##as[index]
#endif
#if INPUTS > 2
BUFFERS(input2, 2, READ_ONLY)
#define FROM_1(as, slot, index) ((slot) == 1 ? input1##as[index] : FROM_2(as, slot, index))
#else
#define FROM_1(as, slot, index) input1##as[index]
#endif
#if INPUTS > 3
BUFFERS(input3, 3, READ_ONLY)
#define FROM_2(as, slot, index) ((slot) == 2 ? input2##as[index] : FROM_3(as, slot, index))
#else
#define FROM_2(as, slot, index) input2##as[index]
#endif
#if INPUTS > 4
BUFFERS(input4, 4, READ_ONLY)
#define FROM_3(as, slot, index) ((slot) == 3 ? input3##as[index] : FROM_4(as, slot, index))
#else
#define FROM_3(as, slot, index) input3##as[index]
#endif
#if INPUTS > 5
BUFFERS(input5, 5, READ_ONLY)
#define FROM_4(as, slot, index) ((slot) == 4 ? input4##as[index] : FROM_5(as, slot, index))
#else
#define FROM_4(as, slot, index) input4##as[index]
#endif
#if INPUTS > 6
BUFFERS(input6, 6, READ_ONLY)
#define FROM_5(as, slot, index) ((slot) == 5 ? input5##as[index] : FROM_6(as, slot, index))
#else
#define FROM_5(as, slot, index) input5##as[index]
#endif
#define FROM_6(as, slot, index) input6##as[index]
// clang-format on

#define load_two_words(job, slot, index) INPUT(_twos, slot, index)
#define load_four_words(job, slot, index) INPUT(_fours, slot, index)

#ifdef UPDATED
bool swapped = false;
#define SWAP_OUTPUTS(job) swapped = !swapped
#define WITH_OUTPUT(STORE)                                                                         \
    if (swapped) {                                                                                 \
        STORE(UPDATED);                                                                            \
    } else {                                                                                       \
        STORE(y);                                                                                  \
    }
#else
#define WITH_OUTPUT(STORE) STORE(y);
#endif
#define VIEW(name, as) name##as

void store_two_words(tensor_job job, uint index, uvec2 words)
{
#define STORE_TWO(name) VIEW(name, _twos)[index] = words
    WITH_OUTPUT(STORE_TWO)
}

void store_four_words(tensor_job job, uint index, uvec4 words)
{
#define STORE_FOUR(name) VIEW(name, _fours)[index] = words
    WITH_OUTPUT(STORE_FOUR)
}

// The element is in the low bits, and its neighbours may be above it.
uint load_one(tensor_job job, uint slot, uint bytes, uint index)
{
    return INPUT(_words, slot, index * bytes / 4) >> index * bytes % 4 * 8;
}

uint load_output(tensor_job job, uint bytes, uint index)
{
    return y_words[index * bytes / 4] >> index * bytes % 4 * 8;
}

void store_one(tensor_job job, uint bytes, uint index, uint bits)
{
#define STORE_WORD(name) VIEW(name, _words)[index] = bits
#define STORE_HALF(name) STORE_HALF_IN(VIEW(name, _words), index, bits)
    if (bytes == 4) {
        WITH_OUTPUT(STORE_WORD)
    } else {
        WITH_OUTPUT(STORE_HALF)
    }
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
