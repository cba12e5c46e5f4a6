// Convolution in f32 or f16, as an implicit GEMM on tile.cl. A is the filters. B, pixels by taps,
// exists only in local memory, and is gathered in vectors of channels. The sums leave through local
// memory too, a 4 x 4 block of each thread at a time, so that either layout of y is written in
// runs.
#include "panel.cl"

#include "conv.cl"

struct job {
    struct conv_args args;
    struct conv_tile tile;
    struct matrix b; // only for its shape
    __global const float4 *x;
    struct spot corners[VECTORS(BN)];
    struct cursor cursors[VECTORS(BN)];
};

INLINE void fetch_b(struct job *job, u32 k0, bool whole)
{
    (void)whole;
#pragma unroll
    for (u32 i = 0; i < VECTORS(BN); i++) {
        u32 k = job->tile.first_k + k0 / RUN + k_of(job->b, i) / RUN;
        struct spot tap;
        find_tap(&job->args, k, &tap);
        job->cursors[i].held = 0;
        if ((k < job->tile.end_k) & inside_image(&job->args, job->corners[i], tap))
            job->cursors[i].held = job->x[job->corners[i].index + tap.index];
    }
}

#include "tile.cl"

#define BLOCKS (TM / 4 * (TN / 4))

KERNEL conv_tiled(struct conv_args args, BINDING(const float4, x), BINDING(const float, w),
                  TAIL_AND_OUTPUT_BINDINGS)
{
    __local float4 shared[SHARED_VECTORS];
    struct job job;
    job.args = args;
    find_tile(&job.args, BN, BM, &job.tile);
    job.b.width = BN;
    job.b.k_major = true;
    job.x = BOUND(const float4, x);
#pragma unroll
    for (u32 i = 0; i < VECTORS(BN); i++)
        find_pixel(&job.args, job.tile.group, job.tile.pixel + row_of(job.b, i), &job.corners[i]);
    u32 start = args.w_offset + job.tile.group * args.filters * args.k + job.tile.first_k;
    struct matrix filters = {BOUND(const float, w) + 4 * start,
                             4 * args.k,
                             job.tile.filter,
                             args.filters,
                             RUN * (job.tile.end_k - job.tile.first_k),
                             BM,
                             true};
    struct tile tile;
    tile_product(&tile, filters, &job, true, shared);

    // The loop stays rolled, so that the long way to y is compiled once.
    struct output out = BOUND_OUTPUT_AND_TAIL(args.y);
#pragma unroll 1
    for (u32 block = 0; block < BLOCKS; block++) {
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (u32 known = 0; known < 4 * BLOCKS; known++) {
            u32 i = known / 4 % (TM / 4) * 4, j = known / TM * 4 + known % 4;
            if (known / 4 == block)
                shared[(4 * across() + known % 4) * (DOWN + 1) + down()] =
                    (float4)(tile.sums[i][j], tile.sums[i + 1][j], tile.sums[i + 2][j],
                             tile.sums[i + 3][j]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        store_staged(&job.args, out, &job.tile, job.tile.pixel + block / (TM / 4) * 4 * ACROSS,
                     job.tile.filter + block % (TM / 4) * 4 * DOWN, shared, DOWN, thread_index(),
                     THREADS);
    }
}
