// Convolution in f16 or bf16, as an implicit GEMM on mma.cl. A is the pixels, gathered in vectors
// of eight channels, and B the filters. The sums leave through local memory, each warp's in strips
// of 16 pixels by 32 filters.
#include "mma_panel.cl"

#include "conv.cl"

// A thread's vector of the pixels that are PASS apart, in one panel after another.
struct a_rows {
    struct conv_args args;
    __global const uint4 *x;
    u32 k, end_k;
    struct spot tap, corners[BM / PASS];
};

// Neighbouring taps read the same vectors, so they are kept in the multiprocessor's cache.
INLINE void copy_a(const struct a_rows *rows, u32 i, u32 to)
{
    bool inside = (rows->k < rows->end_k) & inside_image(&rows->args, rows->corners[i], rows->tap);
    COPY_VECTOR("ca", to, rows->x + (rows->corners[i].index + rows->tap.index), inside);
}

INLINE void advance_a(struct a_rows *rows)
{
    rows->k += 8;
    find_tap(&rows->args, rows->k, &rows->tap);
}

#include "mma.cl"

#define PITCH 9
#define ACROSS (WN / 32)

KERNEL matrix_mma_conv(struct conv_args args, BINDING(const uint4, x), BINDING(const uchar, w),
                       TAIL_AND_OUTPUT_BINDINGS)
{
    __local uint4 shared[STAGES * STAGE_BYTES / 16] __attribute__((aligned(ROW_BYTES)));
    struct conv_tile tile;
    find_tile(&args, BM, BN, &tile);
    u32 vectors = tile.end_k - tile.first_k, lane = thread_index() % 32;
    if (!vectors)
        return;
    struct group group;
    group.a.args = args;
    group.a.x = BOUND(const uint4, x);
    group.a.k = tile.first_k + thread_index() % 8;
    group.a.end_k = tile.end_k;
    find_tap(&args, group.a.k, &group.a.tap);
#pragma unroll
    for (u32 i = 0; i < BM / PASS; i++)
        find_pixel(&args, tile.group, tile.pixel + thread_index() / 8 + i * PASS,
                   &group.a.corners[i]);
    u32 start = args.w_offset + tile.group * args.filters * args.k + tile.first_k;
    start_rows(&group.b, BOUND(const uchar, w) + start * 16, args.k, tile.filter, args.filters,
               vectors);
    accumulate(&group, (u32)(size_t)shared, vectors);

    // The loop stays rolled, so that the long way to y is compiled once.
    struct output out = BOUND_OUTPUT_AND_TAIL(args.y);
    __local uint4 *staged = shared + thread_index() / 32 * 16 * PITCH;
#pragma unroll 1
    for (u32 strip = 0; strip < WM / 16 * ACROSS; strip++) {
#pragma unroll
        for (u32 known = 0; known < EIGHTS; known++) {
            __local uint4 *to = staged + (known / ACROSS % 2 * 8 + lane / 4) * PITCH + lane % 4 * 2;
            if (known / ACROSS / 2 * ACROSS + known % ACROSS == strip) {
                to[0] = sums_of_eight(&group, known).lo;
                to[1] = sums_of_eight(&group, known).hi;
            }
        }
        __asm__ volatile("bar.warp.sync -1;" ::: "memory");
        store_staged(&args, out, &tile, tile.pixel + warp_top() + strip / ACROSS * 16,
                     tile.filter + warp_left() + strip % ACROSS * 32, (__local float4 *)staged,
                     PITCH - 1, lane, 32);
        __asm__ volatile("bar.warp.sync -1;" ::: "memory");
    }
}
