// What comes before a guest kernel's source in GLSL.
#include "dialect.glsl"

// Only GLSL forbids these names.
#define length pk_length
#define input pk_input
#define output pk_output
#define filter pk_filter
#define sample pk_sample

#include "dialect/common.h"

struct pk_job {
    pk_arguments args;
};

// clang-format off
layout(push_constant) uniform PkJob { pk_job pk_the_job; };
#define PK_BUFFER(access, name, slot)                                                              \
    layout(binding = slot) access buffer PkWords##name { uint pk_words##name[]; };                 \
    layout(binding = slot) access buffer PkFours##name { uvec4 pk_fours##name[]; };
#define PK_INPUT(name, slot) PK_BUFFER(readonly, _##name, slot)
#define PK_OUTPUT(name, slot) PK_BUFFER(, _##name, slot)
PK_INPUTS(PK_INPUT)
PK_OUTPUTS(PK_OUTPUT)
shared uint pk_shared[PK_SHARED_WORDS];
// clang-format on

#define WORD(job, name, index) pk_words_##name[index]
#define FOUR(job, name, index) pk_fours_##name[index]
#define SHARED(job, name, index) pk_shared[pk_start_of_##name + (index)]

#define TO_FLOAT float
#define TO_WHOLE uint
#define AS_FLOAT uintBitsToFloat
#define AS_BITS floatBitsToUint
#define ABSOLUTE abs
#define SQRT sqrt
#define EXP2 exp2
#define LOG2 log2
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MIN atomicMin
#define ATOMIC_MAX atomicMax
#define ATOMIC_AND atomicAnd
#define ATOMIC_OR atomicOr
#define ATOMIC_XOR atomicXor
#define ATOMIC_SWAP atomicExchange
#define ATOMIC_SWAP_IF atomicCompSwap

#define PK_ENTRY_POINT                                                                             \
    void main()                                                                                    \
    {                                                                                              \
        run(pk_the_job);                                                                           \
    }
