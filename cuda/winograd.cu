// The three transforms of Winograd's algorithm.
#include "conv_output.cuh"

#undef FUNCTION
#include "dialect.cuh"

#define PICK(condition, yes, no) ((condition) ? (yes) : (no))
#define TO_FLOAT static_cast<float>
#define WIDEN widen
#define WIDEN_STORED(bits) widen(TYPE, bits)
#define NARROW_PAIR narrow_pair
#define SHARED(job) (job).shared
#define LEVELS(job) (job).levels
#define FILTER_NOTES(job) (job).filter_notes

struct winograd_job {
    const winograd_args &args;
    const float *points;
    const u32 *x;
    const void *w;
    u32 *levels, *shared;
    Output out;
    const u32 *filter_notes;
};

#define load_x(job, index) (job).x[index]
#define load_half_of_x(job, index) load_element((job).x, 2, index)
#define load_w(job, bytes, index) load_element((job).w, bytes, index)
#define load_residual(job, bytes, index) load_element((job).out.residual, bytes, index)
#define load_scale(job, index) (job).out.scale[index]
#define load_mask(job, index) (job).out.mask[index]
#define store_residual(job, index, bits)                                                           \
    store_element((job).out.residual, TYPE_BYTES(TYPE), index, bits)
#define store_y(job, bytes, index, bits) store_element((job).out.data, bytes, index, bits)

DEVICE float load_point(const winograd_job &job, u32 element, u32 point)
{
    return (job.points + element)[point];
}

DEVICE void store_point(const winograd_job &job, u32 element, u32 point, float value)
{
    (static_cast<float *>(job.out.data) + element)[point] = value;
}

DEVICE void store_pair(const winograd_job &job, u32 element, u32 point, float high, float low)
{
    unsigned short *to = static_cast<unsigned short *>(job.out.data) + element + point;
    u32 both = narrow_pair(TYPE_F16, high, low);
    to[0] = static_cast<unsigned short>(both);
    to[PAIRS_BLOCK] = static_cast<unsigned short>(both >> 16);
}

DEVICE float load_channel_bias(const winograd_job &job, u32 channel)
{
    float bias[1];
    job.out.load_bias(bias, channel, 1);
    return bias[0];
}

template <u32 STAGE, u32 SIDE, u32 TYPE, u32 IN_PAIRS>
struct winograd_body {
#include "ops/conv/kernels/winograd.h"
};

#define ENTRY(name, stage, side, type, in_pairs)                                                   \
    KERNEL(CONV_THREADS)                                                                           \
    name(winograd_args args, const float *__restrict__ points, const u32 *__restrict__ x,          \
         u32 *levels, const void *__restrict__ w, const float *scale, const float *mask,           \
         const void *bias, void *residual, void *to, const u32 *filter_notes)                      \
    {                                                                                              \
        __shared__ u32 shared[WINOGRAD_SHARED_WORDS(stage)];                                       \
        winograd_body<stage, side, type, in_pairs>::run(                                           \
            {args,                                                                                 \
             points,                                                                               \
             x,                                                                                    \
             w,                                                                                    \
             levels,                                                                               \
             shared,                                                                               \
             {args.y, bias, residual, to, scale, mask},                                            \
             filter_notes});                                                                       \
    }
#include "entries/winograd.h"
