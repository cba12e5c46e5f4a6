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

#include "conv_strips.cl"

#define PITCH 9
#define ACROSS (WN / 32)
// The loops stay rolled, so that each way to y is compiled once. But a choice between only two
// strips would make the compiler keep the sums in memory.
#if WM / 16 * ACROSS > 2
#define STRIP_BY_STRIP _Pragma("unroll 1")
#else
#define STRIP_BY_STRIP _Pragma("unroll")
#endif

INLINE void stage_strip(const struct group *group, u32 strip, __local uint4 *staged)
{
    u32 lane = thread_index() % 32;
#pragma unroll
    for (u32 known = 0; known < EIGHTS; known++) {
        __local uint4 *to = staged + (known / ACROSS % 2 * 8 + lane / 4) * PITCH + lane % 4 * 2;
        if (known / ACROSS / 2 * ACROSS + known % ACROSS == strip) {
            to[0] = sums_of_eight(group, known).lo;
            to[1] = sums_of_eight(group, known).hi;
        }
    }
    __asm__ volatile("bar.warp.sync -1;" ::: "memory");
}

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

    struct output out = BOUND_OUTPUT_AND_TAIL(args.y);
    __local uint4 *staged = shared + thread_index() / 32 * 16 * PITCH;
    u32 top = tile.pixel + warp_top(), left = tile.filter + warp_left();
    if (!is_usual(args.y)) {
        STRIP_BY_STRIP
        for (u32 strip = 0; strip < WM / 16 * ACROSS; strip++) {
            stage_strip(&group, strip, staged);
            store_staged(&args, out, &tile, top + strip / ACROSS * 16, left + strip % ACROSS * 32,
                         (__local float4 *)staged, PITCH - 1, lane, 32);
            __asm__ volatile("bar.warp.sync -1;" ::: "memory");
        }
        return;
    }
    struct terms terms = {.scales = {1, 1, 1, 1}};
    struct share next;
    find_share(&args, &tile, top, left, 0, &next);
    load_terms(&out, &next, &terms);
    STRIP_BY_STRIP
    for (u32 strip = 0; strip < WM / 16 * ACROSS; strip++) {
        float values[16];
        stage_strip(&group, strip, staged);
        EACH(i, 4)
            spread(as_float4(staged[(lane / 8 + 4 * i) * PITCH + lane % 8]), values + 4 * i);
        __asm__ volatile("bar.warp.sync -1;" ::: "memory");
        struct share share = next;
        combine(&out, &share, &terms, values);
        find_share(&args, &tile, top, left, strip + 1, &next);
        load_terms(&out, &next, &terms);
        finish_share(&out, &share, values);
    }
}
