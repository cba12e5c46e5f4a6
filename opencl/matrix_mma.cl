// GEMM on mma.cl, for f16, bf16, i8 and f32 in pairs. A plain result is stored in whole vectors;
// any other goes through the local memory, to be stored by whole rows.
#include "mma_panel.cl"

#include "output_vectors.cl"

#include "ops/gemm/tile_order.h"

#define BYTES TYPE_BYTES(TYPE)

#define a_rows matrix_rows
#define copy_a copy_row
#define advance_a advance_rows
#include "mma.cl"

INLINE void store_eight(struct output_args c, __global uint4 *vectors, u32 at, uint8 sums)
{
    float8 values = c.alpha * as_float8(sums);
    if (TYPE != TYPE_I8 && c.type == TYPE) {
        vectors[at / 8] = (uint4)(round_pair(values.s01), round_pair(values.s23),
                                  round_pair(values.s45), round_pair(values.s67));
    } else {
        vectors[at / 4] = TYPE == TYPE_I8 ? sums.lo : as_uint4(values.lo);
        vectors[at / 4 + 1] = TYPE == TYPE_I8 ? sums.hi : as_uint4(values.hi);
    }
}

// Past `count`, the last one is loaded again.
INLINE uint4 load_column(__global const uchar *data, u32 bytes, u32 first, u32 step, u32 count)
{
    uint4 at = first + min((uint4)(0, 1, 2, 3), count - 1) * step;
#define FOUR(size)                                                                                 \
    (uint4)(load_element(data, size, at.x), load_element(data, size, at.y),                        \
            load_element(data, size, at.z), load_element(data, size, at.w))
    return bytes == 4 ? FOUR(4) : FOUR(2);
}

// Stores up to four outputs down a column. All loads go first, so that they wait together.
INLINE void store_column(struct output_args c, __global const uchar *bias, __global uchar *data,
                         u32 batch, u32 row, u32 count, u32 column, __local const u32 *sums)
{
    u32 at = c.offset + batch * c.step_batch + row * c.step_m + column;
    if (IS_ONLY_SCALED(c)) {
        EACH(i, 4) {
            float value = c.alpha * as_float(sums[i * BN]);
            if (i < count && c.type == TYPE_F32)
                store_element(data, 4, at + i * c.step_m, as_uint(value));
            else if (i < count)
                store_element(data, 2, at + i * c.step_m, round_pair((float2)(value, 0)));
        }
        return;
    }
    uint4 old = 0, added = 0;
    if (c.beta != 0)
        old = load_column(data, TYPE_BYTES(c.type), at, c.step_m, count);
    if (c.bias_type != TYPE_NONE)
        added = load_column(bias, TYPE_BYTES(c.bias_type),
                            c.bias_offset + row * c.bias_step_m + column * c.bias_step_n,
                            c.bias_step_m, count);
        // Unrolled, its many branches would take the compiler minutes.
#pragma unroll 1
    for (u32 i = 0; i < count; i++, old = old.yzwx, added = added.yzwx)
        finish_output(c, data, at + i * c.step_m, sums[i * BN], old.x, added.x);
}

KERNEL matrix_mma(struct fused_args args, BINDING(const uchar, a), BINDING(const uchar, b),
                  BINDING(const uchar, bias), BINDING(uchar, c))
{
    __local uint4 shared[STAGES * STAGE_BYTES / 16] __attribute__((aligned(ROW_BYTES)));
    struct tile_place tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    u32 vectors = divide_up(tile.depth * BYTES, 16);
    struct group group;
    start_rows(&group.a,
               BOUND(const uchar, a) + (args.a_offset + tile.batch * args.a_step_batch) * BYTES,
               args.lda / (16 / BYTES), tile.top, args.m, vectors);
    __global const uchar *of_b =
        BOUND(const uchar, b) + (args.b_offset + tile.batch * args.b_step_batch) * BYTES;
    if (PLAIN_B)
        start_terms(&group.b, of_b, args.ldb / 8, tile.left, args.n, tile.depth);
    else
        start_rows(&group.b, of_b, args.ldb / (16 / BYTES), tile.left, args.n, vectors);
    accumulate(&group, (u32)(size_t)shared, vectors);

    u32 start = args.c.offset + tile.batch * args.c.step_batch;
    if (TYPE == TYPE_F32) {
        // The sums of pairs are plain, and have rows of whole vectors.
#pragma unroll
        for (u32 i = 0; i < EIGHTS; i++) {
            u32 row = tile.top + row_of_eight(i), column = tile.left + column_of_eight(i);
            __global uint4 *to =
                (__global uint4 *)BOUND(uchar, c) + (start + row * args.c.step_m + column) / 4;
            if (row < args.m && column < args.n)
                to[0] = sums_of_eight(&group, i).lo;
            if (row < args.m && column + 4 < args.n)
                to[1] = sums_of_eight(&group, i).hi;
        }
        return;
    }
    if (args.c.plain && (args.n % 8 == 0 || tile.left + BN <= args.n)) {
#pragma unroll
        for (u32 i = 0; i < EIGHTS; i++) {
            u32 row = tile.top + row_of_eight(i), column = tile.left + column_of_eight(i);
            if (row < args.m && column < args.n)
                store_eight(args.c, (__global uint4 *)BOUND(uchar, c),
                            start + row * args.c.step_m + column, sums_of_eight(&group, i));
        }
        return;
    }
#pragma unroll
    for (u32 i = 0; i < EIGHTS; i++) {
        __local uint4 *to = shared + (row_of_eight(i) * BN + column_of_eight(i)) / 4;
        to[0] = sums_of_eight(&group, i).lo;
        to[1] = sums_of_eight(&group, i).hi;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (TYPE != TYPE_I8 && args.c.vectors && (args.n % 4 == 0 || tile.left + BN <= args.n)) {
        const u32 fours = BN / 4, pass = THREADS / fours;
        u32 column = tile.left + thread_index() % fours * 4, end = min(tile.top + BM, args.m);
#pragma unroll 1
        for (u32 row = tile.top + thread_index() / fours;
             row < end && column < args.n && thread_index() < pass * fours; row += 4 * pass) {
            float4 sums[4];
            EACH(i, 4)
                sums[i] = as_float4(shared[min(row - tile.top + i * pass, BM - 1u) * fours +
                                           thread_index() % fours]);
            store_vectors(args.c, BOUND(const uchar, bias), BOUND(uchar, c), tile.batch, row, pass,
                          end, column, sums, 4);
        }
        return;
    }
    u32 column = thread_index() % BN;
    if (thread_index() >= THREADS / BN * BN)
        return;
#pragma unroll 1
    for (u32 row = thread_index() / BN * 4;
         row < BM && tile.top + row < args.m && tile.left + column < args.n;
         row += THREADS / BN * 4)
        store_column(args.c, BOUND(const uchar, bias), BOUND(uchar, c), tile.batch, tile.top + row,
                     min(4u, args.m - tile.top - row), tile.left + column,
                     (__local u32 *)shared + row * BN + column);
}
