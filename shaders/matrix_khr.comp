#version 450
// GEMM on khr.glsl. The sums leave through the panels' memory, each subgroup's in strips of 16
// rows. Only plain ones of 32 bits go straight to C.
#extension GL_GOOGLE_include_directive : require
#include "matrix_gemm.glsl"

#include "khr_panel.glsl"
#include "output_vectors.glsl"

uint a_starts[A_COPIES];

uvec4 fetch_a(uint i, uint first, bool within_k)
{
    uvec4 vector = uvec4(0);
    if (within_k)
        vector = a_vectors[a_starts[i] + first];
    return vector;
}

#include "khr.glsl"

// In vectors of four sums, with one more to pad a row.
const uint STRIP_FOURS = WN < 32 ? 4 : 8, STRIP_PITCH = STRIP_FOURS + 1;
const uint STRIPS_ACROSS = WN / 4 / STRIP_FOURS;

void store_strip(uint own, uint batch, uint top, uint left)
{
    const uint ROWS_APART = LANES / STRIP_FOURS;
    uint lane = gl_SubgroupInvocationID, four = lane % STRIP_FOURS, end = min(top + 16, args.m);
    if (TYPE == TYPE_F32) {
        // The sums of pairs are plain, and have rows of whole vectors.
        uint at = args.c.offset + batch * args.c.step_batch + left + 4 * four;
        for (uint row = lane / STRIP_FOURS; top + row < end; row += ROWS_APART) {
            if (left + 4 * four < args.n)
                c_vectors[(at + (top + row) * args.c.step_m) / 4] =
                    panels[own + row * STRIP_PITCH + four];
        }
    } else if (TYPE != TYPE_I8 && args.c.vectors != 0 &&
               (args.n % 4 == 0 || left + 4 * STRIP_FOURS <= args.n)) {
        // Only subgroups of under 32 go round more than once.
        ROLLED
        for (uint row = lane / STRIP_FOURS; top + row < end && left + 4 * four < args.n;
             row += 4 * ROWS_APART) {
            UNROLL
            for (uint i = 0; i < 4; i++)
                fours[i] = AS_FLOAT(panels[own + (row + i * ROWS_APART) % 16 * STRIP_PITCH + four]);
            store_vectors(batch, top + row, ROWS_APART, end, left + 4 * four, 4);
        }
    } else if (IS_ONLY_SCALED(args.c)) {
        uint start = args.c.offset + batch * args.c.step_batch + left;
        UNROLL
        for (uint first = 0; first < 16 * STRIP_FOURS; first += LANES) {
            uint row = first / STRIP_FOURS + lane / STRIP_FOURS;
            vec4 values = args.c.alpha * AS_FLOAT(panels[own + row * STRIP_PITCH + four]);
            uint at = start + (top + row) * args.c.step_m + 4 * four;
            UNROLL
            for (uint j = 0; j < 4; j++) {
                if (top + row < end && left + 4 * four + j < args.n) {
                    if (args.c.type == TYPE_F32)
                        c_words[at + j] = AS_BITS(values[j]);
                    else
                        store_half(at + j, round_pair(vec2(values[j], 0)) & 0xFFFF);
                }
            }
        }
    } else {
        ROLLED
        for (uint i = lane; top + i / (4 * STRIP_FOURS) < end; i += LANES) {
            uint row = i / (4 * STRIP_FOURS), column = i % (4 * STRIP_FOURS);
            if (left + column < args.n)
                store_output(batch, top + row, left + column,
                             panels[own + row * STRIP_PITCH + column / 4][column % 4]);
        }
    }
}

#if TYPE == TYPE_F16
// Rounded first, a strip has all of the subgroup's columns.
void store_halves(uint batch, uint top, uint left)
{
    const uint EIGHTS = WN / 8;
    uint own = gl_SubgroupID * M * (EIGHTS + 1);
    uint start = (args.c.offset + batch * args.c.step_batch + left) / 8;
    UNROLL
    for (uint i = 0; i < DOWN; i++) {
        UNROLL
        for (uint j = 0; j < ACROSS; j++)
            coopMatStore(coopmat<Element, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(
                             SCALED(sums[i * ACROSS + j])),
                         panels, own + j * N / 8, EIGHTS + 1, gl_CooperativeMatrixLayoutRowMajor);
        subgroupBarrier();
        UNROLL
        for (uint first = 0; first < M * EIGHTS; first += LANES) {
            uint item = first + gl_SubgroupInvocationID % LANES;
            uint row = item / EIGHTS, eight = item % EIGHTS;
            if (row < M && top + i * M + row < args.m && left + 8 * eight < args.n)
                c_vectors[start + (top + i * M + row) * (args.c.step_m / 8) + eight] =
                    panels[own + row * (EIGHTS + 1) + eight];
        }
        subgroupBarrier();
    }
}
#endif

// The choices are made for the group's tile, so that its subgroups all go the same way: lavapipe
// takes a subgroup's barrier for the group's, and drops those that wait at one when another has
// ended.
void store(tile_place tile)
{
    uint top = tile.top + subgroup_top(), left = tile.left + subgroup_left();
    bool has_all_columns = tile.left + BN <= args.n;
    if (args.c.plain != 0 && TYPE_BYTES(args.c.type) == 4 && has_all_columns &&
        tile.top + BM <= args.m) {
        // Through `c_words`: the validation layer sees a hazard in a view that only matrices use.
        uint corner = args.c.offset + tile.batch * args.c.step_batch + top * args.c.step_m + left;
        UNROLL
        for (uint i = 0; i < DOWN * ACROSS; i++)
            coopMatStore(SCALED(sums[i]), c_words,
                         corner + i / ACROSS * M * args.c.step_m + i % ACROSS * N, args.c.step_m,
                         gl_CooperativeMatrixLayoutRowMajor);
        return;
    }
    barrier();
#if TYPE == TYPE_F16
    if (args.c.plain != 0 && args.c.type == TYPE && (has_all_columns || args.n % 8 == 0)) {
        store_halves(tile.batch, top, left);
        return;
    }
#endif
    // The loop stays rolled, so that the long way to C is compiled once.
    uint own = gl_SubgroupID * 16 * STRIP_PITCH;
    ROLLED
    for (uint strip = 0; strip < WM / 16 * STRIPS_ACROSS; strip++) {
        UNROLL
        for (uint known = 0; known < DOWN * ACROSS; known++) {
            uint row = known / ACROSS * M, four = known % ACROSS * N / 4;
            if (row / 16 * STRIPS_ACROSS + four / STRIP_FOURS == strip)
                coopMatStore(sums[known], panels, own + row % 16 * STRIP_PITCH + four % STRIP_FOURS,
                             STRIP_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        subgroupBarrier();
        store_strip(own, tile.batch, top + strip / STRIPS_ACROSS * 16,
                    left + strip % STRIPS_ACROSS * 4 * STRIP_FOURS);
        subgroupBarrier();
    }
}

void main()
{
    tile_place tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    const uint WIDTH = 16 / BYTES;
    uint a_start = (args.a_offset + tile.batch * args.a_step_batch) / WIDTH;
    UNROLL
    for (uint i = 0; i < A_COPIES; i++)
        a_starts[i] = a_start + min(tile.top + row_of(i), args.m - 1) * (args.lda / WIDTH) +
                      thread_index() % VECTORS;
    uint b_start = (args.b_offset + tile.batch * args.b_step_batch) / WIDTH;
    if (PLAIN_B != 0)
        start_plain_b(b_start, args.ldb / WIDTH, tile.left, args.n, tile.depth);
    else
        start_b(b_start, args.ldb / WIDTH, tile.left, args.n);
    accumulate(divide_up(tile.depth * BYTES, 16));
    store(tile);
}
