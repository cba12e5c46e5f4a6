// Elements of any type, and the way from a sum to its place in C. Include common.cl first.
#ifndef OUTPUT_CL
#define OUTPUT_CL

#include "ops/gemm/args.h"

#define FUNCTION INLINE
#define AS_FLOAT as_float
#define AS_BITS as_uint
#define ABSOLUTE fabs
// Each vendor chooses how exact the native functions are, and NVIDIA's spend three more
// instructions on subnormals. So it gets the instructions that CUDA has.
#ifdef __NV_CL_C_VERSION
INLINE float power_of_two(float x)
{
    float power;
    __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

INLINE float reciprocal(float x)
{
    float inverse;
    __asm__("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
}

#define EXP2 power_of_two
#define EXP(x) power_of_two(1.4426950409f * (x))
#define RECIPROCAL reciprocal
#else
#define EXP2 exp2
#define EXP exp
#define RECIPROCAL(x) (1.0f / (x))
#endif
#define PRECISE
#include "ops/gemm/element.h"
#include "ops/sums.h"

INLINE u32 load_element(__global const uchar *data, u32 bytes, u32 index)
{
    if (bytes == 4)
        return ((__global const u32 *)data)[index];
    return bytes == 2 ? ((__global const ushort *)data)[index] : data[index];
}

// Of two bytes or four.
INLINE void store_element(__global uchar *data, u32 bytes, u32 index, u32 bits)
{
    if (bytes == 4)
        ((__global u32 *)data)[index] = bits;
    else
        ((__global ushort *)data)[index] = (ushort)bits;
}

// `sum` holds the bits of a float, or of an integer if C has those. `old` and `added` are those of
// the output and of the bias, or 0 for what is not to be read.
INLINE void finish_output(struct output_args c, __global uchar *data, u32 at, u32 sum, u32 old,
                          u32 added)
{
    u32 bits = c.type == TYPE_I32 ? finish_integer(c.activation, sum, old, added)
                                  : finish_float(c.type, c.bias_type, c.activation,
                                                 c.alpha * as_float(sum), c.beta, old, added);
    store_element(data, TYPE_BYTES(c.type), at, bits);
}

INLINE void store_output(struct output_args c, __global const uchar *bias, __global uchar *data,
                         u32 batch, u32 row, u32 column, u32 sum)
{
    u32 at = c.offset + batch * c.step_batch + row * c.step_m + column * c.step_n;
    u32 old = c.beta != 0 ? load_element(data, TYPE_BYTES(c.type), at) : 0, added = 0;
    if (c.bias_type != TYPE_NONE)
        added = load_element(bias, TYPE_BYTES(c.bias_type),
                             c.bias_offset + row * c.bias_step_m + column * c.bias_step_n);
    finish_output(c, data, at, sum, old, added);
}

#endif
