// Elements of any type, in buffers of words.
#include "common.glsl"

#include "ops/gemm/args.h"

#define FUNCTION
#define AS_FLOAT uintBitsToFloat
#define AS_BITS floatBitsToUint
#define ABSOLUTE abs
#define EXP exp
#define RECIPROCAL(x) (1.0 / (x))
#define PRECISE precise
#include "ops/gemm/element.h"
#include "ops/sums.h"

// Another invocation may own the other half of the word. Their order does not matter.
#define STORE_HALF_IN(words, at, bits)                                                             \
    atomicAnd(words[(at) / 2], ~(0xFFFFu << (at) % 2 * 16));                                       \
    atomicOr(words[(at) / 2], (bits) << (at) % 2 * 16)

// The element is in the low bits, and its neighbours may be above it.
#define LOAD_ELEMENT(words, bytes, index)                                                          \
    (words[(index) * (bytes) / 4] >> (index) * (bytes) % 4 * 8)
