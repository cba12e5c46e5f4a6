#version 450
// Convolution in f32 or f16, as an implicit GEMM on tile.glsl. A is the filters. B, pixels by taps,
// exists only in shared memory, and is gathered in vectors of channels. The sums leave through
// shared memory too, a 4 x 4 block of each thread at a time, so that either layout of y is written
// in runs.
#extension GL_GOOGLE_include_directive : require
#include "words.glsl"

#include "elements.glsl"

#define WITH_TAIL
#define OUTPUT_BINDING 6
#include "conv.glsl"

// clang-format off
layout(binding = 0) readonly buffer X { vec4 x_vectors[]; };
layout(binding = 1) readonly buffer W { float w_floats[]; };
layout(binding = 1) readonly buffer WVectors { vec4 w_vectors[]; };
// clang-format on

float load_float(uint binding, uint at)
{
    return w_floats[at];
}

vec4 load_vector(uint binding, uint at)
{
    return w_vectors[at];
}

#include "panel.glsl"

#define STAGED(at) panels[at]
#include "conv_staged.glsl"

Spot corners[VECTORS(BN)];

// Only its shape is looked at.
Matrix matrix_b()
{
    return Matrix(0, 0, 0, 0, 0, 0, BN, true);
}

vec4 fetch_b(uint i, uint k0, bool whole)
{
    uint k = first_k + k0 / RUN + k_of(matrix_b(), i) / RUN;
    Spot tap = tap_spot(k);
    vec4 values = vec4(0);
    // A whole panel that lies past k is never multiplied.
    if (is_inside(corners[i], tap, (whole && !FETCHES_EARLY) || k < end_k))
        values = x_vectors[corners[i].index + tap.index];
    return values;
}

#include "tile.glsl"

const uint BLOCKS = TM / 4 * (TN / 4);

void main()
{
    if (!find_tile(BN, BM))
        return;
    UNROLL
    for (uint i = 0; i < VECTORS(BN); i++)
        corners[i] = pixel_spot(tile_pixel + row_of(matrix_b(), i));
    uint start = args.w_offset + group * args.filters * args.k + first_k;
    tile_product(Matrix(1, 4 * start, 4 * args.k, tile_filter, args.filters,
                        RUN * (end_k - first_k), BM, true),
                 true);

    // The loop stays rolled, so that the long way to y is compiled once.
    ROLLED
    for (uint block = 0; block < BLOCKS; block++) {
        barrier();
        UNROLL
        for (uint known = 0; known < 4 * BLOCKS; known++) {
            uint at = known / 4 % (TM / 4) * 4 * TN + known / TM * 4 + known % 4;
            if (known / 4 == block)
                panels[(4 * across() + known % 4) * (DOWN + 1) + down()] =
                    vec4(sums[at], sums[at + TN], sums[at + 2 * TN], sums[at + 3 * TN]);
        }
        barrier();
        store_staged(tile_pixel + block / (TM / 4) * 4 * ACROSS,
                     tile_filter + block % (TM / 4) * 4 * DOWN, 0, 4 * ACROSS, DOWN, thread_index(),
                     THREADS);
    }
}
