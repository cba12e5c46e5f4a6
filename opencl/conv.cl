// Where an implicit GEMM finds its tile and its input. All of x is counted in 16-byte vectors.
// Structs are returned through a pointer, since Oclgrind 21.10 cannot run a function that returns
// one.
#include "conv_output.cl"

struct conv_tile {
    u32 pixel, filter; // its first, the filter counted within the group
    u32 group, slice, first_k, end_k;
};

// Neighbouring groups have the same pixels, and so find them in the cache. One past the last gets a
// tile with no k, and no filter to store.
INLINE void find_tile(const struct conv_args *args, u32 pixels, u32 filters, struct conv_tile *tile)
{
    u32 across = divide_up(args->filters, filters), down = divide_up(args->y.pixels, pixels);
    u32 index = group_index(args->first_group), line = index / across, product = line / down;
    tile->filter = (index - line * across) * filters;
    tile->pixel = (line - product * down) * pixels;
    tile->slice = product / args->groups;
    tile->group = product - tile->slice * args->groups;
    tile->first_k = min(tile->slice * args->depth, args->k);
    tile->end_k = min(tile->first_k + args->depth, args->k);
    if (tile->slice && tile->first_k == args->k)
        tile->filter = args->filters;
}

// A place in x: of a pixel's first tap, or of a tap relative to the first.
struct spot {
    u32 index, row, column;
};

// Pixels past the last repeat it.
INLINE void find_pixel(const struct conv_args *args, u32 group, u32 pixel, struct spot *spot)
{
    pixel = min(pixel, args->y.pixels - 1);
    spot->row = first_row(*args, pixel);
    spot->column = first_column(*args, pixel);
    u32 place =
        (quotient(pixel, args->y.plane) * args->height + spot->row) * args->width + spot->column;
    spot->index = args->x_offset + place * args->x_pitch + group * args->inner.value;
}

INLINE void find_tap(const struct conv_args *args, u32 k, struct spot *spot)
{
    u32 tap = quotient(k, args->inner);
    spot->row = quotient(tap, args->kernel_width) * args->dilation_height;
    spot->column = modulo(tap, args->kernel_width) * args->dilation_width;
    spot->index = (spot->row * args->width + spot->column) * args->x_pitch + modulo(k, args->inner);
}

INLINE bool inside_image(const struct conv_args *args, struct spot pixel, struct spot tap)
{
    return (pixel.row + tap.row < args->height) & (pixel.column + tap.column < args->width);
}

// Stores a part of a tile from local memory, where each pixel has `fours` vectors of sums and one
// of padding. `pixel` and `filter` are the part's first. `thread` counts the `threads` that share
// the work, each of which has four vectors.
INLINE void store_staged(const struct conv_args *args, struct output out,
                         const struct conv_tile *tile, u32 pixel, u32 filter,
                         __local const float4 *staged, u32 fours, u32 thread, u32 threads)
{
    u32 pass = threads / fours, pixels = 4 * pass, first_channel = tile->group * args->filters;
    out.y.offset += tile->slice * out.y.pixels * out.y.pitch;
    if (has_form(out.y, FORM_VECTORS)) {
        float4 sums[4];
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            sums[i] = staged[(thread / fours + i * pass) * (fours + 1) + thread % fours];
        filter += thread % fours * 4;
        pixel += thread / fours;
        if (filter < args->filters && pixel < out.y.pixels)
            store_vectors(&out, pixel, pass, divide_up(out.y.pixels - pixel, pass),
                          first_channel + filter, sums, 4, true);
        return;
    }
    // Neighbouring threads take what is next to each other in y.
    bool last = has_form(out.y, FORM_CHANNELS_LAST);
#pragma unroll 1
    for (u32 i = 0; i < 4; i++) {
        u32 item = thread + i * threads;
        u32 row = last ? item / fours : item % pixels, four = last ? item % fours : item / pixels;
        u32 own = filter + 4 * four;
        float sums[4];
        spread(staged[row * (fours + 1) + four], sums);
        if (pixel + row < out.y.pixels && own < args->filters)
            store_channels(&out, pixel + row, first_channel + own, args->filters - own, sums, 4);
    }
}
