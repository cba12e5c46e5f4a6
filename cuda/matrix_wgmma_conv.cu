// Convolution in f16 or bf16, as an implicit GEMM on wgmma.cuh. A is the pixels and B the filters.
//
// The producers are four warps: they gather A in vectors of eight channels, and one of their
// threads has the copy engine fetch B. The sums leave as conv_strips.cuh says.
#include "conv_strips.cuh"
#include "wgmma.cuh"

constexpr u32 PRODUCERS = 128;

template <u32 BM, u32 BN, typename P>
DEVICE void produce(P &pipeline, const conv_args &args, const ConvTile &tile, const Four<u32> *x,
                    const TensorMap &filters)
{
    constexpr u32 PASS = PRODUCERS / 8;
    u32 own = threadIdx.x % 8, row = threadIdx.x % PRODUCERS / 8;
    PixelRows<BM / PASS> pixels(args, x, tile, own, row, PASS);
    for (u32 k = tile.first_k; k < tile.end_k; k += 8, pipeline.advance(), pixels.advance()) {
        u32 panel = pipeline.await_empty(), barrier = pipeline.full(pipeline.stage);
        if (threadIdx.x % PRODUCERS == 0) {
            expect_bytes(barrier, BN * ROW_BYTES);
            fetch_box<false>(panel + BM * ROW_BYTES, filters, 8 * k,
                             tile.group * args.filters + tile.filter, 0, barrier);
        }
#pragma unroll
        for (u32 i = 0; i < BM / PASS; i++)
            copy_async<true>(panel + (row + i * PASS) * ROW_BYTES + (own ^ row % 8) * 16,
                             pixels.address(i), pixels.inside(i));
        asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier)
                     : "memory");
    }
}

template <u32 TYPE, u32 BM, u32 BN, u32 STAGES>
DEVICE void conv(const conv_args &args, const Four<u32> *x, const TensorMap &filters, Output out)
{
    using P = Pipeline<TYPE, BM, BN, STAGES, 1, true, true, 16 * STAGING_PITCH * 4>;
    P pipeline;
    u32 warp = uniform_warp();
    if (threadIdx.x == 32 * P::WARPS)
        prefetch_map(filters);
    pipeline.set_up(PRODUCERS + 1);
    // With many sums, the producers give up registers. All threads start with an equal share.
    constexpr u32 SHARE = 65536 / (2 * BM + PRODUCERS) / 8 * 8, LEFT = BM > 128 ? 56 : 72;
    if (warp >= P::WARPS) {
        if constexpr (BN > 128)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(LEFT));
        for (u32 index = blockIdx.x; index < args.group_count; index += gridDim.x)
            produce<BM, BN>(pipeline, args, ConvTile(args, args.first_group + index, BM, BN), x,
                            filters);
        asm volatile("cp.async.wait_all;" ::: "memory");
        return;
    }
    if constexpr (BN > 128)
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(SHARE + (SHARE - LEFT) * 64 / BM));
    Strip<BN> strip;
    strip.staging = P::staging(warp);
    for (u32 index = blockIdx.x; index < args.group_count; index += gridDim.x) {
        ConvTile tile(args, args.first_group + index, BM, BN);
        Strips<TYPE, 1, BN / BOX_COLUMNS, STAGING_PITCH / 4> strips(args, out, tile, 16 * warp, 0);
        strips.prefetch(args, out, tile, 16 * warp, 0);
        pipeline.template consume<true>(strip.sums, 8 * (tile.end_k - tile.first_k), warp);
        strips.store(reinterpret_cast<Four<float> *>(strip.staging),
                     [&](u32 box) { strip.stage_box(box); });
    }
}

#define ENTRY(name, type, bm, bn, stages)                                                          \
    extern "C" __global__ void __launch_bounds__(2 * (bm) + PRODUCERS, 1)                          \
        name(const __grid_constant__ conv_args args, const Four<u32> *x, const void *,             \
             const float *scale, const float *mask, const void *bias, void *residual, void *y,     \
             const __grid_constant__ TensorMap filters)                                            \
    {                                                                                              \
        conv<type, bm, bn, stages>(args, x, filters, {args.y, bias, residual, y, scale, mask});    \
    }
#include "entries/matrix_wgmma_conv.h"
