// Winograd's products on mma.cuh, with f32 operands widened to f64 in registers. On the cards that
// have fast matrix units for f64 those peak where the f32 pipes do, but come much closer to it. It
// takes only a plain C whose rows are whole vectors.
#include "mma.cuh"

template <u32 BM, u32 BN, u32 WM, u32 WN, u32 STAGES>
DEVICE void product(const fused_args &args, const float *a, const float *b, Four<u32> *c)
{
    using G = Group<TYPE_F32, BM, BN, WM, WN, STAGES, true>;
    tile_place tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    u32 vectors = divide_up(tile.depth, 4);
    MatrixRows<G::PASS> rows(a + (args.a_offset + tile.batch * args.a_step_batch), args.lda / 4,
                             tile.top, args.m, vectors);
    MatrixRows<G::PASS> columns(b + (args.b_offset + tile.batch * args.b_step_batch), args.ldb / 4,
                                tile.left, args.n, vectors);
    G group;
    group.accumulate(rows, columns, vectors);
    group.for_each_eight([&](u32 i, u32 j, Four<u32> low, Four<u32> high) {
        u32 row = tile.top + G::row_of_eight(i), column = tile.left + G::column_of_eight(j);
        u32 at =
            (args.c.offset + tile.batch * args.c.step_batch + row * args.c.step_m + column) / 4;
        if (row < args.m && column < args.n)
            c[at] = low;
        if (row < args.m && column + 4 < args.n)
            c[at + 1] = high;
    });
}

#define ENTRY(name, bm, bn, wm, wn, stages)                                                        \
    KERNEL((bm) / (wm) * ((bn) / (wn)) * 32)                                                       \
    name(fused_args args, const float *__restrict__ a, const float *__restrict__ b, const void *,  \
         Four<u32> *c)                                                                             \
    {                                                                                              \
        product<bm, bn, wm, wn, stages>(args, a, b, c);                                            \
    }
#include "entries/matrix_f64.h"
