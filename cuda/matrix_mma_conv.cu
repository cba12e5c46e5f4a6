// Convolution in f16 or bf16, as an implicit GEMM on mma.cuh. A is the pixels, gathered in vectors
// of eight channels, and B the filters. The sums leave as conv_strips.cuh says.
#include "conv_strips.cuh"
#include "mma.cuh"

template <u32 TYPE, u32 BM, u32 BN, u32 WM, u32 WN, u32 STAGES, bool AMPERE>
DEVICE void conv(const conv_args &args, const Four<u32> *x, const Four<u32> *w, Output out)
{
    using G = Group<TYPE, BM, BN, WM, WN, STAGES, AMPERE>;
    constexpr u32 PITCH = 9, ACROSS = WN / 32;
    ConvTile tile(args, group_index(args.first_group), BM, BN);
    if (!tile.exists())
        return;
    u32 vectors = tile.end_k - tile.first_k, lane = threadIdx.x % 32;
    PixelRows<BM / G::PASS> pixels(args, x, tile, threadIdx.x % 8, threadIdx.x / 8, G::PASS);
    MatrixRows<G::PASS> filters(
        w + (args.w_offset + tile.group * args.filters * args.k + tile.first_k), args.k,
        tile.filter, args.filters, vectors);
    G group;
    group.accumulate(pixels, filters, vectors);

    Four<u32> *staged = shared_memory + threadIdx.x / 32 * 16 * PITCH;
    Strips<TYPE, WM / 16, ACROSS, PITCH> strips(args, out, tile, G::warp_top(), G::warp_left());
    strips.store(
        reinterpret_cast<Four<float> *>(staged), [&](u32 strip) __attribute__((always_inline)) {
            group.for_each_eight([&](u32 i, u32 j, Four<u32> low, Four<u32> high) {
                Four<u32> *to = staged + (i % 2 * 8 + lane / 4) * PITCH + lane % 4 * 2;
                if (i / 2 * ACROSS + j == strip) {
                    to[0] = low;
                    to[1] = high;
                }
            });
            sync_warp();
        });
}

#define ENTRY(name, type, bm, bn, wm, wn, stages, ampere)                                          \
    ONLY_WHERE_IT_RUNS_##ampere(                                                                   \
        extern "C" __global__ void __launch_bounds__((bm) / (wm) * ((bn) / (wn)) * 32, 1) name(    \
            conv_args args, const Four<u32> *__restrict__ x, const Four<u32> *__restrict__ w,      \
            const float *scale, const float *mask, const void *bias, void *residual, void *y) {    \
            conv<type, bm, bn, wm, wn, stages, ampere>(args, x, w,                                 \
                                                       {args.y, bias, residual, y, scale, mask});  \
        })
#include "entries/matrix_mma_conv.h"
