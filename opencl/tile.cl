// The tiled product that GEMM and convolution share.
//
// A group computes BM x BN outputs, walking k in steps of BK. Local memory holds two panels of each
// operand, as [k][row]: while one is multiplied, the next is on its way through registers, so a
// step needs one barrier. A thread keeps TM x TN sums, as 4 x 4 blocks spread evenly over the tile,
// and reads the values for the next k while it multiplies those of this one.
//
// Rows and columns past the edge repeat the last one, and are not stored. Only k is zero-filled.
//
// Inputs of f16 and i8 come as words of several values, which gemm/args.h lists. k then counts the
// lines of a panel. Words, and sums of integers, are carried in floats as their bits.
//
// The including file defines, after panel.cl: fetch_b(), and a struct job with B as `b` and its
// `cursors`.

#define ACROSS (BN / TN)
#define DOWN (BM / TM)
#define A_PANEL (BK * PITCH(BM))
#define B_PANEL (BK * PITCH(BN))
#define SHARED_VECTORS (2 * (A_PANEL + B_PANEL))

struct tile {
    float sums[TM][TN];
    float a_values[2][TM], b_values[2][TN];
    struct cursor a[VECTORS(BM)];
};

// Lanes zigzag so that neighbours read the same vector, which halves local memory's passes.
INLINE u32 across(void)
{
    return thread_index() / 2 % 8 + thread_index() / 32 % (ACROSS / 8) * 8;
}

INLINE u32 down(void)
{
    u32 t = thread_index();
    return t % 2 + t / 16 % 2 * 2 + t / 32 / (ACROSS / 8) * 4;
}

// The constants are added to pointers, so that they become the loads' offsets. One loop takes both
// operands: next to a loop of one trip, NVIDIA's compiler leaves the other rolled.
INLINE void read_values(struct tile *tile, __local const float4 *panels, u32 k)
{
    __local const float4 *a = panels + down(), *b = panels + across();
#pragma unroll
    for (u32 i = 0; i < (TM + TN) / 4; i++) {
        u32 j = i - TM / 4;
        if (i < TM / 4)
            spread(a[k * PITCH(BM) + i * DOWN], tile->a_values[k % 2] + 4 * i);
        else
            spread(b[A_PANEL + k * PITCH(BN) + j * ACROSS], tile->b_values[k % 2] + 4 * j);
    }
}

#if WORD == WORD_DOT_I8
#include "dots.cl"
#endif

// The plain arithmetic at the end lets software drivers test the rest of the kernel.
INLINE float multiply_add(float a, float b, float sum)
{
#if WORD == WORD_DOT_I8
    return as_float(dot_bytes(as_uint(a), as_uint(b), as_uint(sum)));
#elif WORD == WORD_DOT_F16 && defined(__AMDGCN__)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    return __builtin_amdgcn_fdot2(as_half2(a), as_half2(b), sum, false);
#elif WORD == WORD_DOT_F16
    return sum + dot(widen_word(a), widen_word(b));
#else
    return sum + a * b;
#endif
}

// Back and forth, so that each multiplication shares an operand with the one before.
INLINE void multiply(struct tile *tile, u32 k)
{
#pragma unroll
    for (u32 i = 0; i < TM; i++) {
#pragma unroll
        for (u32 step = 0; step < TN; step++) {
            u32 j = i % 2 ? TN - 1 - step : step;
            tile->sums[i][j] =
                multiply_add(tile->a_values[k % 2][i], tile->b_values[k % 2][j], tile->sums[i][j]);
        }
    }
#ifdef __AMDGCN__
    // Its compiler would put off all multiplications until it has read a whole panel into
    // registers.
#pragma unroll
    for (u32 i = 0; i < TM * TN; i++)
        __asm__ volatile("" : "+v"(tile->sums[i / TN][i % TN]));
#endif
}

INLINE void fetch(struct tile *tile, struct matrix a, struct job *job, u32 k0, bool whole)
{
#pragma unroll
    for (u32 i = 0; i < VECTORS(BM); i++)
        matrix_fetch(a, i, k0, whole, &tile->a[i]);
    fetch_b(job, k0, whole);
}

// Puts what was fetched into `panels`, and reads their first values. The panels at `fetch_k` are
// asked for before the barrier: a compiler would otherwise sink the loads to their use.
INLINE void commit(struct tile *tile, struct matrix a, struct job *job, __local float4 *panels,
                   u32 fetch_k, bool whole)
{
#pragma unroll
    for (u32 i = 0; i < VECTORS(BM); i++)
        matrix_commit(a, i, tile->a[i].held, panels);
#pragma unroll
    for (u32 i = 0; i < VECTORS(BN); i++)
        matrix_commit(job->b, i, job->cursors[i].held, panels + A_PANEL);
    fetch(tile, a, job, fetch_k, whole);
    barrier(CLK_LOCAL_MEM_FENCE);
    read_values(tile, panels, 0);
}

// Multiplies the panels that start at k0, while the next ones replace the other pair.
INLINE void advance(struct tile *tile, struct matrix a, struct job *job, __local float4 *shared,
                    u32 side, u32 k0, bool whole)
{
#pragma unroll
    for (u32 k = 0; k + 1 < BK; k++) {
        read_values(tile, shared + side * (A_PANEL + B_PANEL), k + 1);
        multiply(tile, k);
    }
    commit(tile, a, job, shared + (side ^ 1) * (A_PANEL + B_PANEL), k0 + 2 * BK, whole);
    multiply(tile, BK - 1);
}

INLINE void tile_product(struct tile *tile, struct matrix a, struct job *job, bool aligned,
                         __local float4 *shared)
{
#pragma unroll
    for (u32 i = 0; i < TM; i++) {
#pragma unroll
        for (u32 j = 0; j < TN; j++)
            tile->sums[i][j] = 0;
    }
#pragma unroll
    for (u32 i = 0; i < VECTORS(BM); i++)
        matrix_start(a, i, &tile->a[i]);
    u32 k0 = 0, whole = aligned ? a.depth : 0;
    if (whole >= 2 * BK) {
        fetch(tile, a, job, 0, true);
        commit(tile, a, job, shared, BK, true);
    } else {
        fetch(tile, a, job, 0, false);
        commit(tile, a, job, shared, BK, false);
    }

    // The first loop has no edge to test for. It takes two panels at a time, so that their
    // addresses are constants, unless that would outgrow the instruction cache. The second
    // finishes, or does it all.
    const u32 step = TM * TN > 64 ? BK : 2 * BK;
#pragma unroll 1
    for (u32 ahead = whole % BK ? step + 2 * BK : step; k0 + ahead <= whole; k0 += step) {
        advance(tile, a, job, shared, step == BK ? k0 / BK % 2 : 0, k0, true);
        if (step > BK)
            advance(tile, a, job, shared, 1, k0 + BK, true);
    }
#pragma unroll 1
    for (; k0 < a.depth; k0 += BK)
        advance(tile, a, job, shared, k0 / BK % 2, k0, false);
}
