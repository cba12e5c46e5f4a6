// The product on VK_KHR_cooperative_matrix that GEMM and convolution share, with matrices of
// M x N x K as the device reports them.
//
// A group computes BM x BN outputs, and a subgroup WM x WN of them. Shared memory holds two panels
// of BK bytes of k: while one is multiplied, the next is on its way through registers, so a step
// needs one barrier.
//
// Rows and columns past the edge repeat the last one, and are not stored. Only k is zero-filled.
//
// The including file defines, after khr_panel.glsl: fetch_a(), for one of a thread's vectors.

coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[DOWN * ACROSS];
uint b_starts[COPIES - A_COPIES];
uvec4 held[COPIES];

uint subgroup_top()
{
    return gl_SubgroupID % (BM / WM) * WM;
}

uint subgroup_left()
{
    return gl_SubgroupID / (BM / WM) * WN;
}

// `start` and `ld` count vectors.
void start_b(uint start, uint ld, uint first, uint extent)
{
    UNROLL
    for (uint i = A_COPIES; i < COPIES; i++)
        b_starts[i - A_COPIES] =
            start + min(first + row_of(i), extent - 1) * ld + thread_index() % VECTORS;
}

void fetch(uint first, uint vectors)
{
    bool within_k = first + thread_index() % VECTORS < vectors;
    UNROLL
    for (uint i = 0; i < A_COPIES; i++)
        held[i] = fetch_a(i, first, within_k);
    UNROLL
    for (uint i = A_COPIES; i < COPIES; i++) {
        held[i] = uvec4(0);
        if (within_k)
            held[i] = b_vectors[b_starts[i - A_COPIES] + first];
    }
}

void commit(uint panel)
{
    UNROLL
    for (uint i = 0; i < COPIES; i++) {
        if (row_of(i) < (i < A_COPIES ? BM : BN))
            panels[panel + (row_of(i) + (i < A_COPIES ? 0 : BM)) * PITCH +
                   thread_index() % VECTORS] = held[i];
    }
}

void multiply(uint a_at, uint b_at)
{
    UNROLL
    for (uint vector = 0; vector < VECTORS; vector += K * BYTES / 16) {
        coopmat<Element, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a[DOWN];
        UNROLL
        for (uint i = 0; i < DOWN; i++)
            coopMatLoad(a[i], panels, a_at + i * M * PITCH + vector, PITCH,
                        gl_CooperativeMatrixLayoutRowMajor);
        UNROLL
        for (uint j = 0; j < ACROSS; j++) {
            coopmat<Element, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b;
            coopMatLoad(b, panels, b_at + j * N * PITCH + vector, PITCH,
                        gl_CooperativeMatrixLayoutColumnMajor);
            UNROLL
            for (uint i = 0; i < DOWN; i++)
                sums[i * ACROSS + j] = coopMatMulAdd(a[i], b, sums[i * ACROSS + j]);
        }
    }
}

void accumulate(uint vectors)
{
    UNROLL
    for (uint i = 0; i < DOWN * ACROSS; i++)
        sums[i] = coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
    fetch(0, vectors);
    ROLLED
    for (uint first = 0, panel = 0; first < vectors; first += VECTORS, panel = PANEL - panel) {
        commit(panel);
        fetch(first + VECTORS, vectors);
        barrier();
        multiply(panel + subgroup_top() * PITCH, panel + (BM + subgroup_left()) * PITCH);
    }
}
