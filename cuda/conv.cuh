// Where an implicit GEMM finds its tile and its input. All of x is counted in 16-byte vectors.
#pragma once

#include "conv_output.cuh"

struct ConvTile {
    u32 pixel, filter; // its first, the filter counted within the group
    u32 group, slice, first_k, end_k;

    // Neighbouring groups have the same pixels, and so find them in the cache.
    DEVICE ConvTile(const conv_args &args, u32 index, u32 pixels, u32 filters)
    {
        u32 across = divide_up(args.filters, filters), down = divide_up(args.y.pixels, pixels);
        u32 line = index / across, product = line / down;
        filter = (index - line * across) * filters;
        pixel = (line - product * down) * pixels;
        slice = product / args.groups;
        group = product - slice * args.groups;
        first_k = slice * args.depth;
        end_k = smaller(first_k + args.depth, args.k);
    }

    DEVICE bool exists() const
    {
        return first_k < end_k;
    }
};

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct Spot {
    u32 index, row, column;
};

// Pixels past the last repeat it.
DEVICE Spot pixel_spot(const conv_args &args, u32 group, u32 pixel)
{
    pixel = smaller(pixel, args.y.pixels - 1);
    u32 row = first_row(args, pixel), column = first_column(args, pixel);
    u32 place = (quotient(pixel, args.y.plane) * args.height + row) * args.width + column;
    return {args.x_offset + place * args.x_pitch + group * args.inner.value, row, column};
}

DEVICE Spot tap_spot(const conv_args &args, u32 k)
{
    u32 tap = quotient(k, args.inner);
    u32 row = quotient(tap, args.kernel_width) * args.dilation_height;
    u32 column = modulo(tap, args.kernel_width) * args.dilation_width;
    return {(row * args.width + column) * args.x_pitch + modulo(k, args.inner), row, column};
}

DEVICE bool inside_image(const conv_args &args, Spot pixel, Spot tap)
{
    return (pixel.row + tap.row < args.height) & (pixel.column + tap.column < args.width);
}

// For the matrix kernels: a thread's vector of COUNT pixels, in one panel after another.
template <u32 COUNT>
struct PixelRows {
    static constexpr bool READ_AGAIN = true; // by neighbouring taps
    const conv_args &args;
    const Four<u32> *x;
    u32 k, end_k;
    Spot tap = {}, corners[COUNT] = {};

    // The thread has vector `own` of a panel, in the rows from `row` on that are `apart`.
    DEVICE PixelRows(const conv_args &args, const Four<u32> *x, const ConvTile &tile, u32 own,
                     u32 row, u32 apart)
        : args(args), x(x), k(tile.first_k + own), end_k(tile.end_k), tap(tap_spot(args, k))
    {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            corners[i] = pixel_spot(args, tile.group, tile.pixel + row + i * apart);
    }

    DEVICE const void *address(u32 i) const
    {
        return x + (corners[i].index + tap.index);
    }

    DEVICE bool inside(u32 i) const
    {
        return (k < end_k) & inside_image(args, corners[i], tap);
    }

    DEVICE void advance()
    {
        k += 8;
        tap = tap_spot(args, k);
    }
};

// Stores a part of a tile from shared memory, where each of its PIXELS has FOURS vectors of sums.
// `pixel` and `filter` are the part's first, and `thread` counts the THREADS that share the work.
template <u32 PIXELS, u32 FOURS, u32 PITCH, u32 THREADS>
DEVICE void store_staged(const conv_args &args, Output out, const ConvTile &tile, u32 pixel,
                         u32 filter, const Four<float> *staged, u32 thread)
{
    constexpr u32 PASS = THREADS / FOURS;
    static_assert(PIXELS == 4 * PASS, "a thread has four vectors");
    const conv_output &y = args.y;
    u32 first_channel = tile.group * args.filters;
    out.skip = tile.slice * y.pixels * y.pitch;
    if (has_form(y, FORM_VECTORS)) {
        filter += thread % FOURS * 4;
        pixel += thread / FOURS;
        if (filter < args.filters && pixel < y.pixels)
            out.store_vectors<4, true>(
                pixel, PASS, divide_up(y.pixels - pixel, PASS), first_channel + filter, [&](u32 i) {
                    return staged[(thread / FOURS + i * PASS) * PITCH + thread % FOURS];
                });
        return;
    }
    // Neighbouring threads take what is next to each other in y.
    bool last = has_form(y, FORM_CHANNELS_LAST);
#pragma unroll 1
    for (u32 item = thread; item < PIXELS * FOURS; item += THREADS) {
        u32 row = last ? item / FOURS : item % PIXELS, four = last ? item % FOURS : item / PIXELS;
        u32 own = filter + 4 * four;
        Four<float> sums = staged[row * PITCH + four];
        if (pixel + row < y.pixels && own < args.filters)
            out.store_channels(pixel + row, first_channel + own, args.filters - own, sums.at);
    }
}
