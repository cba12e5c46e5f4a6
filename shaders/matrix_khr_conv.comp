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

#include "conv_strips.glsl"

const uint STRIP_PITCH = 9;

void stage_strip(uint strip, uint own)
{
    UNROLL
    for (uint known = 0; known < DOWN * ACROSS; known++) {
        uint row = known / ACROSS * M, column = known % ACROSS * N;
        if (row / 16 * STRIPS_ACROSS + column / 32 == strip)
            coopMatStore(sums[known], panels, own + row % 16 * STRIP_PITCH + column % 32 / 4,
                         STRIP_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    subgroupBarrier();
}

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
    uint own = gl_SubgroupID * 16 * STRIP_PITCH, lane = gl_SubgroupInvocationID;
    uint top = tile_pixel + subgroup_top(), left = tile_filter + subgroup_left();
    if (is_usual())
        load_terms(share_of(top, left, 0));
    barrier();

    // The loops stay rolled, so that each way to y is compiled once.
    if (!is_usual()) {
        ROLLED
        for (uint strip = 0; strip < STRIPS; strip++) {
            stage_strip(strip, own);
            store_staged(top + strip / STRIPS_ACROSS * 16, left + strip % STRIPS_ACROSS * 32, own,
                         16, STRIP_PITCH - 1, lane, LANES);
            subgroupBarrier();
        }
        return;
    }
    ROLLED
    for (uint strip = 0; strip < STRIPS; strip++) {
        stage_strip(strip, own);
        UNROLL
        for (uint i = 0; i < HELD; i++)
            values[i] = STAGED(own + (lane / 8 + i * APART) * STRIP_PITCH + lane % 8);
        subgroupBarrier();
        combine(share_of(top, left, strip));
        load_terms(share_of(top, left, strip + 1));
        finish_share(share_of(top, left, strip));
    }
}
