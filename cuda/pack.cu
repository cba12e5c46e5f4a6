// Copies a matrix into aligned rows that end in zeros; it may transpose it, or widen it to f32. A
// thread writes one 16-byte vector. When transposing, pairs of threads go down the rows, so that
// both the reads and the writes cover whole 32-byte sectors.
#include "output.cuh"

template <u32 FROM_BYTES, u32 TO_BYTES>
DEVICE Four<u32> gather(const pack_args &args, const void *from, u32 start, u32 vector)
{
    constexpr u32 COUNT = 16 / TO_BYTES;
    Four<u32> words = {};
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) {
        u32 column = vector * COUNT + i;
        u32 bits = column < args.columns
                       ? load_element(from, FROM_BYTES, start + column * args.step_column)
                       : 0;
        if (FROM_BYTES != TO_BYTES)
            bits = AS_BITS(element_to_float(args.from_type, bits));
        words.at[i * TO_BYTES / 4] |= bits << i * TO_BYTES % 4 * 8;
    }
    return words;
}

KERNEL(PACK_THREADS) pack(pack_args args, const void *from, Four<u32> *to)
{
    await_earlier_kernel();
    u32 item = group_index(args.first_group) * PACK_THREADS + threadIdx.x;
    u32 pair = item / 2, pairs = divide_up(args.vectors, 2);
    bool turns = args.step_column != 1;
    // Few divisions, since they cost more than the copying.
    u32 inner = turns ? args.rows : pairs, outer = turns ? pairs : args.rows;
    u32 line = pair / inner, along = pair - line * inner;
    u32 batch = line / outer, across = line - batch * outer;
    u32 row = turns ? along : across, vector = (turns ? across : along) * 2 + item % 2;
    if (batch >= args.count || vector >= args.vectors)
        return;
    u32 start = args.offset + batch * args.step_batch + row * args.step_row;
    u32 bytes = TYPE_BYTES(args.from_type);
    Four<u32> &out = to[(batch * args.rows + row) * args.vectors + vector];
    if (bytes == 4)
        out = gather<4, 4>(args, from, start, vector);
    else if (args.to_type == TYPE_F32)
        out = bytes == 2 ? gather<2, 4>(args, from, start, vector)
                         : gather<1, 4>(args, from, start, vector);
    else
        out = bytes == 2 ? gather<2, 2>(args, from, start, vector)
                         : gather<1, 1>(args, from, start, vector);
}
