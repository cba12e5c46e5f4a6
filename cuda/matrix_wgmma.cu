// GEMM on wgmma.cuh, for f16, bf16, i8 and f32 in pairs. The one producer has the copy engine (TMA)
// fetch A and B, with zeros past every edge.
//
// With CLUSTER = 2, two blocks take tiles one above the other, and each fetches half of B for both.
//
// A 16-bit result with no beta leaves through the copy engine, in boxes of 16 x 32 from a small
// ring of each warp's own. Anything else goes through the same memory, to be stored by whole rows.
#include "wgmma.cuh"

// COUNT rows of A, or columns of B, from `first` on.
template <u32 COUNT, bool K_MAJOR, bool TO_BOTH>
DEVICE void fetch_panel(u32 to, const TensorMap &map, u32 first, u32 k, u32 z, u32 barrier)
{
    if constexpr (K_MAJOR) {
        fetch_box<TO_BOTH>(to, map, k, first, z, barrier);
    } else {
#pragma unroll
        for (u32 i = 0; i < COUNT / 64; i++)
            fetch_box<TO_BOTH>(to + i * TURNED_BOX_BYTES, map, first + 64 * i, k, z, barrier);
    }
}

template <u32 BM, u32 BN, u32 CLUSTER, bool A_K_MAJOR, bool B_K_MAJOR, typename P>
DEVICE void produce(P &pipeline, const fused_args &args, const tile_place &tile, const TensorMap &a,
                    const TensorMap &b)
{
    u32 first_k = args.splits > 1 ? tile.batch * args.k : 0, z = args.splits > 1 ? 0 : tile.batch;
    u32 share = blockIdx.x % CLUSTER * (BN / CLUSTER);
    // A box has no more rows than A. The rest of the panel goes to sums that are not stored.
    u32 spared = A_K_MAJOR && CLUSTER == 1 ? BM - smaller(BM, divide_up(args.m, 8) * 8) : 0;
    for (u32 k = first_k; k < first_k + tile.depth; k += P::BK, pipeline.advance()) {
        u32 panel = pipeline.await_empty(), barrier = pipeline.full(pipeline.stage);
        expect_bytes(barrier, P::STAGE_BYTES - spared * ROW_BYTES);
        fetch_panel<BM, A_K_MAJOR, false>(panel, a, tile.top, k, args.a_step_batch ? z : 0,
                                          barrier);
        fetch_panel<BN / CLUSTER, B_K_MAJOR, (CLUSTER > 1)>(panel + (BM + share) * ROW_BYTES, b,
                                                            tile.left + share, k,
                                                            args.b_step_batch ? z : 0, barrier);
    }
}

DEVICE float from_lane(float value, u32 lane)
{
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(lane));
    return value;
}

DEVICE void activate_all(u32 activation, float (&values)[16])
{
#pragma unroll
    for (float &value : values)
        value = activate(activation, value);
}

template <u32 TYPE, u32 BN>
struct GemmStrip : Strip<BN> {
    using Strip<BN>::sums, Strip<BN>::staging;
    u32 boxes_sent = 0;

    DEVICE void send_box(const float (&d)[16], const TensorMap &map, u32 batch, u32 top, u32 left)
    {
        u32 lane = threadIdx.x % 32, row = lane % 16;
        u32 room = shared_address(staging) + boxes_sent++ % 4 * 1024;
        asm volatile("cp.async.bulk.wait_group.read 3;" ::: "memory");
        sync_warp();
#pragma unroll
        for (u32 i = 0; i < 16; i += 8) {
            u32 at = room + row * 64 + ((i / 4 + lane / 16) ^ row / 2 % 4) * 16;
            asm volatile(
                "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(at),
                "r"(narrow_pair(TYPE, d[i], d[i + 1])), "r"(narrow_pair(TYPE, d[i + 2], d[i + 3])),
                "r"(narrow_pair(TYPE, d[i + 4], d[i + 5])),
                "r"(narrow_pair(TYPE, d[i + 6], d[i + 7]))
                : "memory");
        }
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        sync_warp();
        if (lane == 0)
            asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, "
                         "%3}], [%4];\n"
                         "cp.async.bulk.commit_group;" ::"l"(&map),
                         "r"(left), "r"(top), "r"(batch), "r"(room)
                         : "memory");
    }

    DEVICE void scale_box(float (&d)[16], float alpha, u32 box) const
    {
#pragma unroll
        for (u32 i = 0; i < 16; i++)
            d[i] = alpha * AS_FLOAT(sums[16 * box + i]);
    }

    DEVICE void send_boxes(float alpha, const TensorMap &map, u32 batch, u32 top, u32 left)
    {
#pragma unroll
        for (u32 box = 0; box < BN / BOX_COLUMNS; box++) {
            float d[16];
            scale_box(d, alpha, box);
            send_box(d, map, batch, top, left + box * BOX_COLUMNS);
        }
    }

    // Each lane loads the bias of one row or column of a box.
    DEVICE static u32 load_bias(const fused_args &args, const void *bias, u32 top, u32 left)
    {
        u32 lane = threadIdx.x % 32;
        u32 at =
            args.c.bias_step_m ? smaller(top + lane, args.m - 1) : smaller(left + lane, args.n - 1);
        return args.c.bias_type == TYPE_NONE
                   ? 0
                   : load_element(bias, TYPE_BYTES(args.c.bias_type), args.c.bias_offset + at);
    }

    // With a bias and an activation. The loop stays rolled, so that those are compiled once.
    DEVICE void send_finished_boxes(const fused_args &args, const void *bias, const TensorMap &map,
                                    u32 batch, u32 top, u32 left)
    {
        u32 lane = threadIdx.x % 32, next = load_bias(args, bias, top, left);
#pragma unroll 1
        for (u32 box = 0; box < BN / BOX_COLUMNS; box++, left += BOX_COLUMNS) {
            float d[16] = {}, own = args.c.bias_type == TYPE ? widen(TYPE, next) : AS_FLOAT(next);
            next = load_bias(args, bias, top, left + BOX_COLUMNS);
#pragma unroll
            for (u32 known = 0; known < BN / BOX_COLUMNS; known++)
                if (known == box)
                    scale_box(d, 1, known);
#pragma unroll
            // Not above, where the compiler would scale all sums ahead, and run out of registers.
            for (float &value : d)
                value *= args.c.alpha;
            if (args.c.bias_step_m) {
                float of_rows[] = {from_lane(own, lane / 4), from_lane(own, lane / 4 + 8)};
#pragma unroll
                for (u32 i = 0; i < 16; i++)
                    d[i] += of_rows[i / 2 % 2];
            } else {
#pragma unroll
                for (u32 i = 0; i < 8; i++) {
                    float of_column = from_lane(own, i / 2 * 8 + lane % 4 * 2 + i % 2);
                    d[i / 2 * 4 + i % 2] += of_column;
                    d[i / 2 * 4 + i % 2 + 2] += of_column;
                }
            }
#define APPLY(known) activate_all(known, d)
            if (args.c.activation == ACTIVATION_RELU) {
                APPLY(ACTIVATION_RELU);
            } else if (args.c.activation) {
                WITH_SMOOTH_ACTIVATION(args.c.activation, APPLY);
            }
#undef APPLY
            send_box(d, map, batch, top, left);
        }
    }

    // For 32-bit results, of which four threads fill a sector.
    DEVICE void store_twos(const fused_args &args, void *c, u32 batch, u32 top, u32 left) const
    {
        u32 lane = threadIdx.x % 32, column = left + lane % 4 * 2;
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
            u32 row = top + lane / 4 + 8 * i;
            u64 *out =
                static_cast<u64 *>(c) +
                (args.c.offset + batch * args.c.step_batch + row * args.c.step_m + column) / 2;
#pragma unroll
            for (u32 j = 0; j < BN / 8; j++)
                if (row < args.m && column + 8 * j < args.n)
                    out[4 * j] = scale<TYPE>(args.c.alpha, sums[4 * j + 2 * i]) |
                                 u64{scale<TYPE>(args.c.alpha, sums[4 * j + 2 * i + 1])} << 32;
        }
    }

    // From the staging memory. A thread has four columns of every fourth row, ROWS at a time.
    template <u32 ROWS>
    DEVICE void store_box(const fused_args &args, const void *bias, void *c, u32 batch, u32 top,
                          u32 left) const
    {
        u32 lane = threadIdx.x % 32, column = left + lane % 8 * 4;
        const Four<float> *own = reinterpret_cast<Four<float> *>(staging) + lane % 8;
#pragma unroll 1
        for (u32 first = 0; first < 16; first += 4 * ROWS) {
            u32 row = first + lane / 8;
            if (top + row < args.m && column < args.n)
                store_vectors<ROWS>(
                    args.c, bias, c, batch, top + row, 4, args.m, column,
                    [&](u32 i) { return own[(row + 4 * i) * (STAGING_PITCH / 4)]; });
        }
    }

    // The loop stays rolled, so that the long way to C is compiled once.
    template <u32 ROWS>
    DEVICE void store_rows(const fused_args &args, const void *bias, void *c, u32 batch, u32 top,
                           u32 left)
    {
        u32 lane = threadIdx.x % 32;
#pragma unroll 1
        for (u32 box = 0; box < BN / BOX_COLUMNS; box++) {
            this->stage_box(box);
            u32 first = left + box * BOX_COLUMNS;
            if (TYPE != TYPE_I8 && args.c.vectors &&
                (args.n % 4 == 0 || first + BOX_COLUMNS <= args.n)) {
                store_box<ROWS>(args, bias, c, batch, top, first);
            } else {
#pragma unroll 1
                for (u32 row = 0; row < 16 && first + lane < args.n; row += 4)
                    store_column<4>(args.c, bias, c, batch, top + row, args.m, first + lane,
                                    staging + row * STAGING_PITCH + lane, STAGING_PITCH);
            }
            sync_warp();
        }
    }
};

template <u32 TYPE, u32 BM, u32 BN, u32 STAGES, u32 CLUSTER, bool A_K_MAJOR, bool B_K_MAJOR>
DEVICE void gemm(const fused_args &args, const void *bias, void *c, const TensorMap &a_map,
                 const TensorMap &b_map, const TensorMap &c_map)
{
    using P = Pipeline<TYPE, BM, BN, STAGES, CLUSTER, A_K_MAJOR, B_K_MAJOR>;
    constexpr u32 ROWS_AT_ONCE = BM > 128 ? 2 : 4; // more threads have fewer registers
    P pipeline;
    u32 warp = uniform_warp();
    if (threadIdx.x == 32 * P::WARPS) {
        prefetch_map(a_map);
        prefetch_map(b_map);
    }
    pipeline.set_up(1);
    auto place = [&](u32 index) {
        tile_place tile = place_tile(args, args.first_group + index, BM * CLUSTER, BN);
        tile.top += blockIdx.x % CLUSTER * BM;
        return tile;
    };
    u32 first = blockIdx.x / CLUSTER, step = gridDim.x / CLUSTER;
    if (warp == P::WARPS) {
        for (u32 index = first; index < args.group_count && threadIdx.x % 32 == 0; index += step)
            produce<BM, BN, CLUSTER, A_K_MAJOR, B_K_MAJOR>(pipeline, args, place(index), a_map,
                                                           b_map);
    } else {
        GemmStrip<TYPE, BN> strip;
        strip.staging = P::staging(warp);
        for (u32 index = first; index < args.group_count; index += step) {
            tile_place tile = place(index);
            u32 top = tile.top + 16 * warp;
            if constexpr (TYPE == TYPE_F32) {
                pipeline.consume_pairs(strip.sums, tile.depth, warp);
                strip.store_twos(args, c, tile.batch, top, tile.left);
            } else {
                pipeline.template consume<false>(strip.sums, tile.depth, warp);
                bool in_boxes = TYPE != TYPE_I8 && args.c.type == TYPE && args.c.vectors &&
                                args.c.beta == 0 && args.n % 8 == 0;
                if (top >= args.m)
                    continue;
                if (in_boxes && args.c.plain)
                    strip.send_boxes(args.c.alpha, c_map, tile.batch, top, tile.left);
                else if (in_boxes)
                    strip.send_finished_boxes(args, bias, c_map, tile.batch, top, tile.left);
                else if (args.c.plain && args.c.type != TYPE && args.n % 2 == 0)
                    strip.store_twos(args, c, tile.batch, top, tile.left);
                else
                    strip.template store_rows<ROWS_AT_ONCE>(args, bias, c, tile.batch, top,
                                                            tile.left);
            }
        }
        asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    // The other block may still be signalling this one.
    if (CLUSTER > 1)
        sync_blocks<CLUSTER>();
}

#define CLUSTER_OF_1
#define CLUSTER_OF_2 __cluster_dims__(2, 1, 1)
#define ENTRY(name, type, bm, bn, stages, cluster, ta, tb)                                         \
    extern "C" __global__ void CLUSTER_OF_##cluster __launch_bounds__(2 * (bm) + 32, 1)            \
        name(const __grid_constant__ fused_args args, const void *, const void *,                  \
             const void *bias, void *c, const __grid_constant__ TensorMap a_map,                   \
             const __grid_constant__ TensorMap b_map, const __grid_constant__ TensorMap c_map)     \
    {                                                                                              \
        gemm<type, bm, bn, stages, cluster, !(ta), tb>(args, bias, c, a_map, b_map, c_map);        \
    }
#include "entries/matrix_wgmma.h"
