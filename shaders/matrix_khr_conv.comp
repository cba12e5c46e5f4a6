#version 450
// Convolution in f16 or bf16, as an implicit GEMM on khr.glsl. A is the pixels, gathered in vectors
// of eight channels, and B the filters. The sums leave through the panels' memory, each subgroup's
// in strips of 16 pixels by 32 filters.
#extension GL_GOOGLE_include_directive : require
#include "matrix.glsl"

#define WITH_TAIL
#define OUTPUT_BINDING 6
#include "conv.glsl"

#include "khr_panel.glsl"

Spot corners[A_COPIES];

uvec4 fetch_a(uint i, uint first, bool within_k)
{
    Spot tap = tap_spot(first_k + first + thread_index() % VECTORS);
    uvec4 vector = uvec4(0);
    if (is_inside(corners[i], tap, within_k))
        vector = a_vectors[corners[i].index + tap.index];
    return vector;
}

#include "khr.glsl"

#define STAGED(at) AS_FLOAT(panels[at])
#include "conv_staged.glsl"

const uint STRIP_PITCH = 9, STRIPS_ACROSS = WN / 32;

void main()
{
    if (!find_tile(BM, BN))
        return;
    UNROLL
    for (uint i = 0; i < A_COPIES; i++)
        corners[i] = pixel_spot(tile_pixel + row_of(i));
    start_b(args.w_offset + group * args.filters * args.k + first_k, args.k, tile_filter,
            args.filters);
    accumulate(end_k - first_k);
    barrier();

    // The loop stays rolled, so that the long way to y is compiled once.
    uint own = gl_SubgroupID * 16 * STRIP_PITCH;
    ROLLED
    for (uint strip = 0; strip < WM / 16 * STRIPS_ACROSS; strip++) {
        UNROLL
        for (uint known = 0; known < DOWN * ACROSS; known++) {
            uint row = known / ACROSS * M, column = known % ACROSS * N;
            if (row / 16 * STRIPS_ACROSS + column / 32 == strip)
                coopMatStore(sums[known], panels, own + row % 16 * STRIP_PITCH + column % 32 / 4,
                             STRIP_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        subgroupBarrier();
        store_staged(tile_pixel + subgroup_top() + strip / STRIPS_ACROSS * 16,
                     tile_filter + subgroup_left() + strip % STRIPS_ACROSS * 32, own, 16,
                     STRIP_PITCH - 1, gl_SubgroupInvocationID, LANES);
        subgroupBarrier();
    }
}
