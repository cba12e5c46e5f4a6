// Adds up partial sums in their order, and does the rest of a GEMM: scaling, bias, activation and
// rounding. A thread takes four neighbouring outputs.
#include "common.cl"

#include "output_vectors.cl"

KERNEL finish(struct finish_args args, BINDING(const uint4, sums), BINDING(const uchar, bias),
              BINDING(uchar, c))
{
    u32 item = group_index(args.first_group) * FINISH_THREADS + thread_index();
    u32 across = divide_up(args.n, 4), each = across * args.m;
    u32 batch = item / each, row = item % each / across, column = item % across * 4;
    if (batch >= args.batch)
        return;
    uint4 total = 0;
    float4 sum = 0, recent = 0;
    u32 start = args.sums_offset / 4 + batch * args.splits * each + item % each;
    // The loads of a turn wait together.
    for (u32 first = 0; first < args.splits; first += 8) {
        uint4 parts[8];
        EACH(i, 8) {
            parts[i] = 0;
            if (first + i < args.splits)
                parts[i] = BOUND(const uint4, sums)[start + (first + i) * each];
        }
        if (args.c.type == TYPE_I32) {
            EACH(i, 8)
                total += args.sums_type == TYPE_I32 ? parts[i]
                                                    : as_uint4(convert_int4(as_float4(parts[i])));
        } else {
            EACH(i, 8)
                recent += as_float4(parts[i]);
            CARRY_FOUR(sum, recent)
            total = as_uint4(sum);
        }
    }
    if (args.c.vectors && column + 4 <= args.n) {
        float4 four = as_float4(total);
        store_vectors(args.c, BOUND(const uchar, bias), BOUND(uchar, c), batch, row, 1, row + 1,
                      column, &four, 1);
        return;
    }
    for (u32 j = 0; j < min(4u, args.n - column); j++, total = total.yzwx)
        store_output(args.c, BOUND(const uchar, bias), BOUND(uchar, c), batch, row, column + j,
                     total.x);
}
