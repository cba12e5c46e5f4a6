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

// The element is in the low bits, and its neighbours may be above it.
#define LOAD_ELEMENT(words, bytes, index)                                                          \
    (words[(index) * (bytes) / 4] >> (index) * (bytes) % 4 * 8)
