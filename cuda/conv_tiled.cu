// Convolution in f32 or f16, as an implicit GEMM on tile.cuh. A is the filters. B, pixels by taps,
// exists only in shared memory, and is gathered in vectors of channels. The sums leave through
// shared memory too, a 4 x 4 block of each thread at a time, so that either layout of y is written
// in runs.
#include "conv.cuh"
#include "tile.cuh"

template <u32 BN, u32 BK, u32 THREADS, u32 WORD>
struct PixelLoader : PanelLoader<BN, BK, THREADS, true, WORD> {
    using Base = PanelLoader<BN, BK, THREADS, true, WORD>;
    static constexpr bool aligned = true;

    const conv_args &args;
    const Four<float> *__restrict__ x;
    u32 first_k, end_k;
    Spot corners[Base::COUNT] = {};

    DEVICE PixelLoader(const conv_args &args, const Four<float> *x, const ConvTile &tile)
        : args(args), x(x), first_k(tile.first_k), end_k(tile.end_k)
    {
#pragma unroll
        for (u32 i = 0; i < Base::COUNT; i++)
            corners[i] = pixel_spot(args, tile.group, tile.pixel + Base::row_of(i));
    }

    template <bool>
    DEVICE void fetch(u32 k0)
    {
#pragma unroll
        for (u32 i = 0; i < Base::COUNT; i++) {
            u32 k = first_k + k0 / Base::RUN + Base::k_of(i) / Base::RUN;
            Spot tap = tap_spot(args, k);
            Four<float> values = {};
            if ((k < end_k) & inside_image(args, corners[i], tap))
                values = x[corners[i].index + tap.index];
            this->held[i] = values;
        }
    }
};

template <u32 BM, u32 BN, u32 BK, u32 TM, u32 TN, u32 WORD>
DEVICE void conv(const conv_args &args, const Four<float> *x, const Four<float> *w, Output out)
{
    using T = Tile<BM, BN, BK, TM, TN, WORD>;
    constexpr u32 PITCH = T::DOWN + 1, BLOCKS = TM / 4 * (TN / 4);
    __shared__ union {
        typename T::Shared panels;
        Four<float> staged[4 * T::ACROSS * PITCH];
    } shared;
    static_assert(sizeof shared == sizeof shared.panels, "the other APIs stage sums in the panels");
    ConvTile place(args, group_index(args.first_group), BN, BM);
    if (!place.exists())
        return;
    u32 depth = 4 * LINES_OF_WORD(WORD) * (place.end_k - place.first_k);
    w += args.w_offset + place.group * args.filters * args.k + place.first_k;
    MatrixLoader<BM, BK, T::THREADS, true, WORD> filters = {w->at,        4 * args.k, place.filter,
                                                            args.filters, depth,      true};
    PixelLoader<BN, BK, T::THREADS, WORD> pixels(args, x, place);
    T tile;
    tile.accumulate(shared.panels, filters, pixels, depth);

    // The loop stays rolled, so that the long way to y is compiled once.
#pragma unroll 1
    for (u32 block = 0; block < BLOCKS; block++) {
        __syncthreads();
#pragma unroll
        for (u32 known = 0; known < 4 * BLOCKS; known++) {
            u32 i = known / 4 % (TM / 4) * 4, j = known / TM * 4 + known % 4;
            if (known / 4 == block)
                shared.staged[(4 * T::across() + known % 4) * PITCH + T::down()] = {
                    {tile.sums[i][j], tile.sums[i + 1][j], tile.sums[i + 2][j],
                     tile.sums[i + 3][j]}};
        }
        __syncthreads();
        store_staged<4 * T::ACROSS, T::DOWN, PITCH, T::THREADS>(
            args, out, place, place.pixel + block / (TM / 4) * 4 * T::ACROSS,
            place.filter + block % (TM / 4) * 4 * T::DOWN, shared.staged, threadIdx.x);
    }
}

#define ENTRY(name, bm, bn, bk, tm, tn, word)                                                      \
    TILE_KERNEL(bm, bn, tm, tn)                                                                    \
    name(conv_args args, const Four<float> *__restrict__ x, const Four<float> *__restrict__ w,     \
         const float *scale, const float *mask, const void *bias, void *residual, void *y)         \
    {                                                                                              \
        conv<bm, bn, bk, tm, tn, word>(args, x, w, {args.y, bias, residual, y, scale, mask});      \
    }
#include "entries/conv_tiled.h"
