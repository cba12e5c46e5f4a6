// GEMM on mma.cuh, for f16, i8 and from Ampere on bf16 and f32 in pairs. A plain result is stored
// in whole vectors; any other goes through the shared memory, to be stored by whole rows.
#include "mma.cuh"

template <u32 TYPE>
DEVICE void store_eight(const output_args &c, void *data, u32 at, Four<u32> low, Four<u32> high)
{
    Four<u32> *vectors = static_cast<Four<u32> *>(data);
    if (TYPE_BYTES(TYPE) == 2 && c.type == TYPE) {
        vectors[at / 8] = {{round_pair<TYPE>(c.alpha, low.at[0], low.at[1]),
                            round_pair<TYPE>(c.alpha, low.at[2], low.at[3]),
                            round_pair<TYPE>(c.alpha, high.at[0], high.at[1]),
                            round_pair<TYPE>(c.alpha, high.at[2], high.at[3])}};
        return;
    }
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        low.at[i] = scale<TYPE>(c.alpha, low.at[i]);
        high.at[i] = scale<TYPE>(c.alpha, high.at[i]);
    }
    vectors[at / 4] = low;
    vectors[at / 4 + 1] = high;
}

template <u32 TYPE, u32 BM, u32 BN, u32 WM, u32 WN, u32 STAGES, bool AMPERE>
DEVICE void gemm(const fused_args &args, const char *a, const char *b, const void *bias, void *c)
{
    using G = Group<TYPE, BM, BN, WM, WN, STAGES, AMPERE>;
    static_assert(TYPE == TYPE_F32 || STAGES * G::STAGE_BYTES >= BM * BN * 4,
                  "the sums must fit the ring");
    constexpr u32 BYTES = TYPE_BYTES(TYPE);
    tile_place tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    u32 vectors = divide_up(tile.depth * BYTES, 16);
    MatrixRows<G::PASS> rows(a + (args.a_offset + tile.batch * args.a_step_batch) * BYTES,
                             args.lda / (16 / BYTES), tile.top, args.m, vectors);
    MatrixRows<G::PASS> columns(b + (args.b_offset + tile.batch * args.b_step_batch) * BYTES,
                                args.ldb / (16 / BYTES), tile.left, args.n, vectors);
    G group;
    u32 corner =
        args.c.offset + tile.batch * args.c.step_batch + tile.top * args.c.step_m + tile.left;
    if constexpr (TYPE == TYPE_F32) {
        // The sums of pairs are plain, and have rows of whole vectors.
        group.accumulate_pairs(rows, columns, vectors);
        group.for_each_eight([&](u32 i, u32 j, Four<u32> low, Four<u32> high)
                                 __attribute__((always_inline)) {
                                     u32 row = G::row_of_eight(i), column = G::column_of_eight(j);
                                     Four<u32> *to = static_cast<Four<u32> *>(c) +
                                                     (corner + row * args.c.step_m + column) / 4;
                                     if (tile.top + row < args.m && tile.left + column < args.n)
                                         to[0] = low;
                                     if (tile.top + row < args.m && tile.left + column + 4 < args.n)
                                         to[1] = high;
                                 });
        return;
    }
    group.accumulate(rows, columns, vectors);

    if (args.c.plain && (args.n % 8 == 0 || tile.left + BN <= args.n)) {
        group.for_each_eight([&](u32 i, u32 j, Four<u32> low, Four<u32> high) {
            u32 row = G::row_of_eight(i), column = G::column_of_eight(j);
            if (tile.top + row < args.m && tile.left + column < args.n)
                store_eight<TYPE>(args.c, c, corner + row * args.c.step_m + column, low, high);
        });
        return;
    }
    group.for_each_eight([](u32 i, u32 j, Four<u32> low, Four<u32> high) {
        u32 row = G::row_of_eight(i), column = G::column_of_eight(j);
        shared_memory[(row * BN + column) / 4] = low;
        shared_memory[(row * BN + column) / 4 + 1] = high;
    });
    __syncthreads();
    if (TYPE != TYPE_I8 && args.c.vectors && (args.n % 4 == 0 || tile.left + BN <= args.n)) {
        constexpr u32 FOURS = BN / 4, PASS = G::THREADS / FOURS;
        static_assert(TYPE == TYPE_F32 || BM % (4 * PASS) == 0,
                      "a thread takes four rows at a time");
        const Four<float> *own = reinterpret_cast<Four<float> *>(shared_memory) + threadIdx.x;
        u32 column = tile.left + threadIdx.x % FOURS * 4, end = smaller(tile.top + BM, args.m);
#pragma unroll 1
        for (u32 row = tile.top + threadIdx.x / FOURS; row < end && column < args.n;
             row += 4 * PASS, own += 4 * G::THREADS)
            store_vectors<4>(args.c, bias, c, tile.batch, row, PASS, end, column,
                             [&](u32 i) { return own[i * G::THREADS]; });
        return;
    }
    u32 column = threadIdx.x % BN;
#pragma unroll 1
    for (u32 row = threadIdx.x / BN * 4; row < BM && tile.left + column < args.n;
         row += G::THREADS / BN * 4)
        store_column<4>(args.c, bias, c, tile.batch, tile.top + row, args.m, tile.left + column,
                        reinterpret_cast<u32 *>(shared_memory) + row * BN + column, BN);
}

#define ENTRY(name, type, bm, bn, wm, wn, stages, ampere)                                          \
    ONLY_WHERE_IT_RUNS_##ampere(                                                                   \
        extern "C" __global__ void __launch_bounds__((bm) / (wm) * ((bn) / (wn)) * 32, 1)          \
            name(fused_args args, const char *__restrict__ a, const char *__restrict__ b,          \
                 const void *bias,                                                                 \
                 void *c) { gemm<type, bm, bn, wm, wn, stages, ampere>(args, a, b, bias, c); })
#include "entries/matrix_mma.h"
