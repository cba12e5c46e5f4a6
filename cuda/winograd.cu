// The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
// GEMM.
//
// A thread takes one channel of one filter or tile as a square in registers, and transforms its
// columns and then its rows. Neighbouring threads take neighbouring columns of the transformed
// matrices, so those accesses coalesce; if channels are last, so do those of x and y.
#include "conv_output.cuh"

#define CONSTANT __device__ constexpr
#include "ops/conv/winograd_matrices.h"

template <u32 STAGE, u32 SIDE>
struct Square {
    static constexpr u32 FROM = STAGE == WINOGRAD_FILTER ? 3 : SIDE + 2;
    static constexpr u32 TO = STAGE == WINOGRAD_OUTPUT ? SIDE : SIDE + 2;

    float from[FROM][FROM], to[TO][TO];

    // The weights are constants, so the terms without one fall away.
    DEVICE static float combine(u32 index, const float *line, u32 apart)
    {
        float sum = -0.0F;
#pragma unroll
        for (u32 i = 0; i < FROM; i++)
            if (winograd_weight(STAGE, SIDE, index, i) != 0)
                sum += winograd_weight(STAGE, SIDE, index, i) * line[i * apart];
        return sum;
    }

    DEVICE void transform()
    {
#pragma unroll
        for (u32 r = 0; r < TO; r++) {
            float line[FROM];
#pragma unroll
            for (u32 s = 0; s < FROM; s++)
                line[s] = combine(r, &from[0][0] + s, FROM);
#pragma unroll
            for (u32 s = 0; s < TO; s++)
                to[r][s] = combine(s, line, 1);
        }
    }
};

// The rows take turns in the first place, so that the long way to y is compiled once.
template <u32 SIDE>
DEVICE void store_tile(const winograd_args &args, Output out, float (&values)[SIDE][SIDE],
                       u32 image, u32 channel, u32 top, u32 left)
{
    float bias[1];
    out.load_bias(bias, channel, 1);
    u32 at = output_index(args.y, image * args.y.plane.value + top * args.width + left, channel);
#pragma unroll 1
    for (u32 r = 0; r < smaller(SIDE, args.height - top); r++) {
        float run[SIDE];
#pragma unroll
        for (u32 s = 0; s < SIDE; s++) {
            run[s] = values[0][s] + bias[0];
#pragma unroll
            for (u32 i = 1; i < SIDE; i++)
                values[i - 1][s] = values[i][s];
        }
        out.store_run(at + r * args.width * pixel_step(args.y), pixel_step(args.y),
                      args.width - left, run);
    }
}

template <u32 STAGE, u32 SIDE>
DEVICE void winograd(const winograd_args &args, const float *from, Output out)
{
    using S = Square<STAGE, SIDE>;
    u32 item = group_index(args.first_group) * CONV_THREADS + threadIdx.x;
    u32 outer = quotient(item, args.inner), inner = modulo(item, args.inner);
    if (outer >= args.outer)
        return;
    u32 transformed = outer * args.ld + inner, point_step = args.outer * args.ld;
    bool along_channels = (args.channels_last != 0) != (STAGE == WINOGRAD_FILTER);
    u32 channel = along_channels ? inner : outer, image = along_channels ? outer : inner;

    // The tile's corner in x or y. Above or left of the image, coordinates wrap around.
    u32 top = 0, left = 0;
    if (STAGE != WINOGRAD_FILTER) {
        u32 tile = modulo(image, args.tiles_per_image);
        image = quotient(image, args.tiles_per_image);
        top =
            quotient(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_top : 0);
        left =
            modulo(tile, args.tiles_across) * SIDE - (STAGE == WINOGRAD_INPUT ? args.pad_left : 0);
    }
    u32 corner = args.offset + image * args.step_image + channel * args.step_channel +
                 (top * args.width + left) * args.step_pixel;

    S square;
#pragma unroll
    for (u32 r = 0; r < S::FROM; r++) {
        if (STAGE == WINOGRAD_FILTER)
            load_run(square.from[r], from, args.type, corner + 3 * r * args.step_pixel,
                     args.step_pixel, 3);
#pragma unroll
        for (u32 s = 0; s < S::FROM; s++) {
            if (STAGE == WINOGRAD_OUTPUT)
                square.from[r][s] = from[transformed + (r * S::FROM + s) * point_step];
            else if (STAGE == WINOGRAD_INPUT)
                square.from[r][s] = top + r < args.height && left + s < args.width
                                        ? from[corner + (r * args.width + s) * args.step_pixel]
                                        : 0.0F;
        }
    }
    square.transform();
    if constexpr (STAGE == WINOGRAD_OUTPUT) {
        store_tile(args, out, square.to, image, channel, top, left);
    } else {
#pragma unroll
        for (u32 i = 0; i < S::TO * S::TO; i++)
            static_cast<float *>(out.data)[transformed + i * point_step] =
                square.to[i / S::TO][i % S::TO];
    }
}

#define WINOGRAD_KERNEL(stage, side)                                                               \
    KERNEL(CONV_THREADS)                                                                           \
    winograd_##stage##_##side(winograd_args args, const float *__restrict__ from,                  \
                              const void *bias, const void *residual, void *to)                    \
    {                                                                                              \
        winograd<stage, side>(args, from, {args.y, bias, residual, to});                           \
    }
WINOGRAD_KERNEL(0, 4)
WINOGRAD_KERNEL(1, 4)
WINOGRAD_KERNEL(2, 4)
WINOGRAD_KERNEL(0, 5)
WINOGRAD_KERNEL(1, 5)
WINOGRAD_KERNEL(2, 5)
