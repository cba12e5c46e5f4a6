// Copies x or w into vectors of channels; it may widen them to f32, and fold neighbouring pixels
// into one. A thread writes one 16-byte vector. Unless the source's channels are last, pairs of
// threads go along its pixels, so that both the reads and the writes cover whole 32-byte sectors.
#include "conv_output.cuh"

template <u32 FROM_BYTES, u32 TO_BYTES>
DEVICE Four<u32> gather(const conv_pack_args &args, const void *from, u32 start, u32 left,
                        u32 vector)
{
    constexpr u32 COUNT = 16 / TO_BYTES;
    Four<u32> words = {};
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) {
        u32 element = vector * COUNT + i;
        u32 column = left + quotient(element, args.channels) * args.dilation;
        u32 at =
            start + column * args.step_pixel + modulo(element, args.channels) * args.step_channel;
        u32 bits =
            element < args.count && column < args.width ? load_element(from, FROM_BYTES, at) : 0;
        if (FROM_BYTES != TO_BYTES)
            bits = AS_BITS(widen(args.from_type, bits));
        words.at[i * TO_BYTES / 4] |= bits << i * TO_BYTES % 4 * 8;
    }
    return words;
}

KERNEL(CONV_THREADS)
conv_pack(conv_pack_args args, const void *from, Four<u32> *to)
{
    await_earlier_kernel();
    u32 item = group_index(args.first_group) * CONV_THREADS + threadIdx.x;
    u32 pixel =
        args.channels_last ? quotient(item, args.all_vectors) : modulo(item / 2, args.pixels);
    u32 vector = args.channels_last ? modulo(item, args.all_vectors)
                                    : quotient(item / 2, args.pixels) * 2 + item % 2;
    if (pixel >= args.pixels.value || vector >= args.all_vectors.value)
        return;
    u32 line = quotient(pixel, args.out_width),
        left = modulo(pixel, args.out_width) * args.stride - args.pad;
    u32 start = args.offset + quotient(line, args.height) * args.step_image +
                modulo(line, args.height) * args.width * args.step_pixel +
                quotient(vector, args.vectors) * args.channels.value * args.step_channel;
    Four<u32> &out = to[pixel * args.all_vectors.value + vector];
    vector = modulo(vector, args.vectors);
    if (args.from_type == TYPE_F32)
        out = gather<4, 4>(args, from, start, left, vector);
    else if (args.to_type == TYPE_F32)
        out = gather<2, 4>(args, from, start, left, vector);
    else
        out = gather<2, 2>(args, from, start, left, vector);
}
