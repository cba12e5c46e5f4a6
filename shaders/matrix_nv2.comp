#version 450
// GEMM on VK_NV_cooperative_matrix2. A group holds BM x BN sums as one matrix, and walks k in steps
// of BK bytes. The driver does the staging through shared memory. Its loads are much faster where
// they need no clamping, so those are kept for the edges. It stores only what finishes_itself in
// steps.c allows.
#extension GL_GOOGLE_include_directive : require
#extension GL_NV_cooperative_matrix2 : require
#include "matrix_gemm.glsl"

layout(constant_id = 1) const uint BM = 128;
layout(constant_id = 2) const uint BN = 128;
layout(constant_id = 3) const uint BK = 128;
layout(constant_id = 4) const uint STEPS_AT_ONCE = 8;
const uint DEPTH = BK / BYTES, WIDTH = 16 / BYTES;

// clang-format off
layout(binding = 0) readonly buffer A { Element a_elements[]; };
layout(binding = 1) readonly buffer B { Element b_elements[]; };
layout(binding = 3) buffer CElements { Element c_elements[]; };
    // clang-format on

#define Sums coopmat<Sum, gl_ScopeWorkgroup, BM, BN, gl_MatrixUseAccumulator>
#define Results coopmat<Element, gl_ScopeWorkgroup, BM, BN, gl_MatrixUseAccumulator>
#define UNCLAMPED gl_CooperativeMatrixClampModeUndefinedNV
#define CLAMPED gl_CooperativeMatrixClampModeConstantNV

#define LAYOUT(clamp, rows, columns, ld)                                                           \
    setTensorLayoutStrideNV(                                                                       \
        setTensorLayoutDimensionNV(createTensorLayoutNV(2, clamp), rows, columns), ld, 1)

// The masks tell the compiler that rows are aligned.
#define MULTIPLY(clamp, k)                                                                         \
    {                                                                                              \
        coopmat<Element, gl_ScopeWorkgroup, BM, DEPTH, gl_MatrixUseA> a;                           \
        coopmat<Element, gl_ScopeWorkgroup, DEPTH, BN, gl_MatrixUseB> b;                           \
        coopMatLoadTensorNV(                                                                       \
            a, a_elements, a_start,                                                                \
            sliceTensorLayoutNV(LAYOUT(clamp, args.m, tile.depth, args.lda & ~(WIDTH - 1)), top,   \
                                BM, k, DEPTH));                                                    \
        coopMatLoadTensorNV(                                                                       \
            b, b_elements, b_start,                                                                \
            sliceTensorLayoutNV(LAYOUT(clamp, args.n, tile.depth, args.ldb & ~(WIDTH - 1)), left,  \
                                BN, k, DEPTH),                                                     \
            createTensorViewNV(2, false, 1, 0));                                                   \
        sums = coopMatMulAdd(a, b, sums);                                                          \
    }

tile_place tile;
uint top, left;

// The masks again tell of alignment; `width` elements make a vector.
#define WHOLE_VECTORS(width)                                                                       \
    sliceTensorLayoutNV(LAYOUT(UNCLAMPED, args.m, args.n, args.c.step_m & ~((width)-1)), top, BM,  \
                        left & ~7u, BN)
#define ANY_TILE                                                                                   \
    sliceTensorLayoutNV(LAYOUT(CLAMPED, args.m, args.n, args.c.step_m), top, BM, left, BN)
#define STORE(results, elements, width)                                                            \
    if (whole_vectors)                                                                             \
        coopMatStoreTensorNV(results, elements, start & ~((width)-1), WHOLE_VECTORS(width));       \
    else                                                                                           \
        coopMatStoreTensorNV(results, elements, start, ANY_TILE)

void store(Sums sums, bool inside)
{
    uint start = args.c.offset + tile.batch * args.c.step_batch;
    bool whole_vectors = args.c.plain != 0 && inside && left % 8 == 0;
    sums = SCALED(sums);
#if TYPE == TYPE_F16
    if (args.c.type == TYPE_F16) {
        Results results = Results(sums);
        STORE(results, c_elements, 8u);
        return;
    }
#endif
    if (args.c.beta != 0) {
        Sums old = Sums(0);
        coopMatLoadTensorNV(old, c_sums, start, ANY_TILE);
        sums += old * Sum(args.c.beta);
    }
    STORE(sums, c_sums, 4u);
}

void main()
{
    tile = place_tile(args, group_index(args.first_group), BM, BN);
    if (tile.batch >= args.batch)
        return;
    uint a_start = (args.a_offset + tile.batch * args.a_step_batch) & ~(WIDTH - 1);
    uint b_start = (args.b_offset + tile.batch * args.b_step_batch) & ~(WIDTH - 1);
    // A tile at the edge moves inwards, over its neighbour: both store the same bits there, unless
    // they add to C.
    top = args.c.beta != 0 ? tile.top : min(tile.top, max(args.m, BM) - BM);
    left = args.c.beta != 0 ? tile.left : min(tile.left, max(args.n, BN) - BN);
    bool inside = top + BM <= args.m && left + BN <= args.n;

    Sums sums = Sums(0);
    uint k = 0, whole = inside ? tile.depth : 0;
    ROLLED
    for (; k + STEPS_AT_ONCE * DEPTH <= whole; k += STEPS_AT_ONCE * DEPTH) {
        UNROLL
        for (uint i = 0; i < STEPS_AT_ONCE; i++)
            MULTIPLY(UNCLAMPED, k + i * DEPTH)
    }
    ROLLED
    for (; k + DEPTH <= whole; k += DEPTH)
        MULTIPLY(UNCLAMPED, k)
    ROLLED
    for (; k < tile.depth; k += DEPTH)
        MULTIPLY(CLAMPED, k)

    store(sums, inside);
}
