// The three transforms of Winograd's algorithm.
#include "dialect.cl"

#include "conv_output.cl"

#define PICK(condition, yes, no) ((condition) ? (yes) : (no))
#define WIDEN_STORED(bits) WIDEN(TYPE, bits)
#define TO_FLOAT convert_float
#define SHARED(job) (job).shared
#define LEVELS(job) (job).levels
#define FILTER_NOTES(job) (job).filter_notes

struct winograd_job {
    struct winograd_args args;
    __global const float *points;
    __global const u32 *x;
    __global u32 *levels;
    __local u32 *shared;
    __global const uchar *w;
    struct output out;
    __global const u32 *filter_notes;
};

#define load_x(job, index) (job).x[index]
#define load_half_of_x(job, index) ((__global const ushort *)(job).x)[index]
#define load_point(job, element, point) ((job).points + (element))[point]
#define store_point(job, element, point, value)                                                    \
    (((__global float *)(job).out.data + (element))[point] = (value))
#define load_w(job, bytes, index) load_element((job).w, bytes, index)
#define load_residual(job, bytes, index) load_element((job).out.residual, bytes, index)
#define load_scale(job, index) ((__global const float *)(job).out.scale)[index]
#define load_mask(job, index) ((__global const float *)(job).out.mask)[index]
#define store_residual(job, index, bits)                                                           \
    store_element((job).out.residual, TYPE_BYTES(TYPE), index, bits)
#define store_y(job, bytes, index, bits) store_element((job).out.data, bytes, index, bits)

FUNCTION void store_pair(struct winograd_job job, u32 element, u32 point, float high, float low)
{
#if STAGE == WINOGRAD_PAIRS // some drivers abort on a program that has these
    __global half *to = (__global half *)job.out.data + element + point;
    vstore_half_rte(high, 0, to);
    vstore_half_rte(low, PAIRS_BLOCK, to);
#else
    (void)job, (void)element, (void)point, (void)high, (void)low;
#endif
}

FUNCTION float load_channel_bias(struct winograd_job job, u32 channel)
{
    float bias = 0;
    load_bias(&job.out, &bias, 1, channel, 1);
    return bias;
}

#include "ops/conv/kernels/winograd.h"

// Bound as bytes: NVIDIA's compiler would add an offset in words anew to each load's index.
#if STAGE == WINOGRAD_INPUT || STAGE == WINOGRAD_PAIRS
KERNEL winograd(struct winograd_args args, BINDING(uchar, points), BINDING(const uchar, x),
                BINDING(u32, levels))
#else
KERNEL winograd(struct winograd_args args, BINDING(const uchar, points), BINDING(const uchar, x),
                BINDING(u32, levels), BINDING(const uchar, w), TAIL_AND_OUTPUT_BINDINGS,
                BINDING(const u32, filter_notes))
#endif
{
    __local u32 shared[WINOGRAD_SHARED_WORDS(STAGE)];
    struct winograd_job job = {
        args,
        (__global const float *)BOUND(const uchar, points),
        (__global const u32 *)BOUND(const uchar, x),
        BOUND(u32, levels),
        shared,
#if STAGE == WINOGRAD_INPUT || STAGE == WINOGRAD_PAIRS
        0,
        {args.y, 0, 0, BOUND(uchar, points), 0, 0},
        0,
#else
        BOUND(const uchar, w),
        BOUND_OUTPUT_AND_TAIL(args.y),
        BOUND(const u32, filter_notes),
#endif
    };
    run(job);
}
