// Copies x or w into vectors of channels; it may widen them to f32, and fold neighbouring pixels
// into one. A thread writes one 16-byte vector. Unless the source's channels are last, pairs of
// threads go along its pixels, so that both the reads and the writes cover whole 32-byte sectors.
#include "common.cl"

#include "conv_output.cl"

// The sizes are constants wherever this is called.
INLINE uint4 gather(const struct conv_pack_args *args, __global const uchar *from, u32 start,
                    u32 left, u32 vector, u32 from_bytes, u32 to_bytes)
{
    u32 words[4] = {0, 0, 0, 0};
#pragma unroll
    for (u32 i = 0; i < 16 / to_bytes; i++) {
        u32 element = vector * (16 / to_bytes) + i;
        u32 column = left + quotient(element, args->channels) * args->dilation;
        u32 at = start + column * args->step_pixel +
                 modulo(element, args->channels) * args->step_channel;
        u32 bits =
            element < args->count && column < args->width ? load_element(from, from_bytes, at) : 0;
        if (from_bytes != to_bytes)
            bits = as_uint(WIDEN(args->from_type, bits));
        words[i * to_bytes / 4] |= bits << i * to_bytes % 4 * 8;
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

KERNEL conv_pack(struct conv_pack_args args, BINDING(const uchar, from), BINDING(uint4, to))
{
    u32 item = group_index(args.first_group) * CONV_THREADS + thread_index();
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
    __global const uchar *from = BOUND(const uchar, from);
    __global uint4 *out = BOUND(uint4, to) + (pixel * args.all_vectors.value + vector);
    vector = modulo(vector, args.vectors);
    if (args.from_type == TYPE_F32)
        *out = gather(&args, from, start, left, vector, 4, 4);
    else if (args.to_type == TYPE_F32)
        *out = gather(&args, from, start, left, vector, 2, 4);
    else
        *out = gather(&args, from, start, left, vector, 2, 2);
}
