// Winograd's products on mma.cl, with f32 operands widened to f64 in registers. On the cards that
// have fast matrix units for f64 those peak where the f32 pipes do, but come much closer to it. It
// takes only a plain C whose rows are whole vectors.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#undef TYPE
#define TYPE TYPE_F32
#include "mma_panel.cl"

#include "ops/gemm/tile_order.h"

#define a_rows matrix_rows
#define copy_a copy_row
#define advance_a advance_rows
#include "mma.cl"

KERNEL matrix_f64(struct fused_args args, BINDING(const uchar, a), BINDING(const uchar, b),
                  BINDING(const uchar, bias), BINDING(uint4, c))
{
    (void)bias_buffer, (void)bias_bytes; // GEMM's launch binds one, but Winograd has none
    __local uint4 shared[STAGES * STAGE_BYTES / 16] __attribute__((aligned(ROW_BYTES)));
    struct tile_place tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    u32 vectors = divide_up(tile.depth, 4);
    struct group group;
    start_rows(&group.a,
               BOUND(const uchar, a) + (args.a_offset + tile.batch * args.a_step_batch) * 4,
               args.lda / 4, tile.top, args.m, vectors);
    start_rows(&group.b,
               BOUND(const uchar, b) + (args.b_offset + tile.batch * args.b_step_batch) * 4,
               args.ldb / 4, tile.left, args.n, vectors);
    accumulate(&group, (u32)(size_t)shared, vectors);
#pragma unroll
    for (u32 i = 0; i < EIGHTS; i++) {
        u32 row = tile.top + row_of_eight(i), column = tile.left + column_of_eight(i);
        u32 at =
            (args.c.offset + tile.batch * args.c.step_batch + row * args.c.step_m + column) / 4;
        if (row < args.m && column < args.n)
            BOUND(uint4, c)[at] = sums_of_eight(&group, i).lo;
        if (row < args.m && column + 4 < args.n)
            BOUND(uint4, c)[at + 1] = sums_of_eight(&group, i).hi;
    }
}
