// The bindings of a kernel that is one body in the dialect. tools/entry_points writes the file
// that includes this, and defines JOB_ARGS.
#include "dialect.cl"

#include "output.cl"

#define TO_FLOAT convert_float
#define TO_WHOLE convert_uint
#define IS_NAN isnan
#define SQRT sqrt
#define SHARED(job) (job).shared

typedef uint2 u32x2;

struct tensor_job {
    struct JOB_ARGS args;
    __global const uchar *inputs[7];
    __global uchar *y, *updated;
    __local float *shared;
};

#define SWAP_OUTPUTS(job)                                                                          \
    do {                                                                                           \
        __global uchar *was = (job).y;                                                             \
        (job).y = (job).updated;                                                                   \
        (job).updated = was;                                                                       \
    } while (0)

#ifdef __NV_CL_C_VERSION
#define PICK_BYTES pick_bytes
FUNCTION u32 pick_bytes(u32 low, u32 high, u32 picks)
{
    u32 word;
    __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(picks));
    return word;
}
#endif

FUNCTION u32x2 two(u32 x, u32 y)
{
    return (uint2)(x, y);
}

#define load_one(job, slot, bytes, index) load_element((job).inputs[slot], bytes, index)
#define load_output(job, bytes, index) load_element((job).y, bytes, index)
#define store_one(job, bytes, index, bits) store_element((job).y, bytes, index, bits)
#define load_two_words(job, slot, index) ((__global const u32x2 *)(job).inputs[slot])[index]
#define load_four_words(job, slot, index) ((__global const u32x4 *)(job).inputs[slot])[index]
#define store_two_words(job, index, words) (((__global u32x2 *)(job).y)[index] = (words))
#define store_four_words(job, index, words) (((__global u32x4 *)(job).y)[index] = (words))
#define narrows_to_nearest(job) true

// These two need no extension, but Clover aborts on a program that has them, so baselines do not.
#if HELD > 4 || TUNED
FUNCTION float widen_half(u32 bits)
{
    ushort narrow = (ushort)bits;
    return vload_half(0, (const half *)&narrow);
}

FUNCTION u32 narrow_halves(float low, float high)
{
    ushort first = 0, second = 0;
    vstore_half_rte(low, 0, (half *)&first);
    vstore_half_rte(high, 0, (half *)&second);
    return upsample(second, first);
}
#else
#define widen_half f16_to_float
#define narrow_halves(low, high) 0u
#endif
