// Adds up partial sums in their order, and does the rest of a GEMM: scaling, bias, activation and
// rounding. A thread takes four neighbouring outputs.
#include "output_vectors.cuh"

KERNEL(FINISH_THREADS) finish(finish_args args, const Four<u32> *sums, const void *bias, void *c)
{
    await_earlier_kernel();
    u32 item = group_index(args.first_group) * FINISH_THREADS + threadIdx.x;
    u32 across = divide_up(args.n, 4), each = across * args.m;
    u32 batch = item / each, row = item % each / across, column = item % across * 4;
    if (batch >= args.batch)
        return;
    Four<u32> total = {};
    float sum[4] = {}, recent[4] = {};
    sums += args.sums_offset / 4 + batch * args.splits * each + item % each;
    // The loads of a turn wait together.
    for (u32 first = 0; first < args.splits; first += 8) {
        Four<u32> parts[8] = {};
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            if (first + i < args.splits)
                parts[i] = sums[(first + i) * each];
#pragma unroll
        for (u32 j = 0; j < 4; j++) {
            if (args.c.type == TYPE_I32) {
#pragma unroll
                for (const Four<u32> &part : parts)
                    total.at[j] += args.sums_type == TYPE_I32
                                       ? part.at[j]
                                       : static_cast<int>(AS_FLOAT(part.at[j]));
            } else {
#pragma unroll
                for (const Four<u32> &part : parts)
                    recent[j] += AS_FLOAT(part.at[j]);
                CARRY(sum[j], recent[j])
                total.at[j] = AS_BITS(sum[j]);
            }
        }
    }
    if (args.c.vectors && column + 4 <= args.n) {
        store_vectors<1>(args.c, bias, c, batch, row, 1, row + 1, column,
                         [&](u32) { return same_bits<Four<float>>(total); });
        return;
    }
#pragma unroll
    for (u32 j = 0; j < 4; j++)
        if (column + j < args.n)
            store_output(args.c, bias, c, batch, row, column + j, total.at[j]);
}
