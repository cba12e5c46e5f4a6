// The product on VK_KHR_cooperative_matrix that GEMM and convolution share, with matrices of
// M x N x K as the device reports them.
//
// A group computes BM x BN outputs, and a subgroup WM x WN of them. Shared memory holds two panels
// of BK bytes of k: while one is multiplied, the other is filled, so a panel needs one barrier.
// A third is on its way through registers, since Vulkan has no copy that bypasses them.
//
// Rows and columns past the edge repeat the last one, and are not stored. Only k is zero-filled.
//
// The including file defines, after khr_panel.glsl: fetch_a(), for one of a thread's vectors.

coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[DOWN * ACROSS];
uint b_starts[COPIES - A_COPIES];
uvec4 held[COPIES];
uint depth;       // in vectors
uint terms, b_ld; // for a plain B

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

uint term_of(uint i)
{
    return thread_index() / B_VECTORS + (i - A_COPIES) * B_PASS;
}

void start_plain_b(uint start, uint ld, uint first, uint extent, uint k)
{
    terms = k;
    b_ld = ld;
    start += min(first / 8 + thread_index() % B_VECTORS, (extent - 1) / 8);
    UNROLL
    for (uint i = A_COPIES; i < COPIES; i++)
        b_starts[i - A_COPIES] = start + term_of(i) * ld;
}

void fetch(uint i, uint first)
{
    bool within_k = first + thread_index() % VECTORS < depth;
    held[i] = uvec4(0);
    if (i < A_COPIES)
        held[i] = fetch_a(i, first, within_k);
    else if (PLAIN_B == 0 ? within_k : 8 * first + term_of(i) < terms)
        held[i] = b_vectors[b_starts[max(i, A_COPIES) - A_COPIES] +
                            (PLAIN_B == 0 ? first : 8 * first * b_ld)];
}

void commit(uint i, uint panel)
{
    if (PLAIN_B != 0 && i >= A_COPIES)
        panels[panel + BM * PITCH + term_of(i) * B_PITCH + thread_index() % B_VECTORS] = held[i];
    else if (row_of(i) < (i < A_COPIES ? BM : BN))
        panels[panel + (row_of(i) + (i < A_COPIES ? 0 : BM)) * PITCH + thread_index() % VECTORS] =
            held[i];
}

// Between the turns of a panel's multiplication, the next goes to shared memory, and the one after
// is asked for. Pairs have longer turns, and gain by spreading that over half of them.
void move_copies(uint turn, uint turns, uint first, uint panel)
{
    UNROLL
    for (uint i = 0; i < COPIES; i++) {
        if (turn == (TYPE == TYPE_F32 ? i * (turns / 2) / COPIES : 0)) {
            commit(i, PANEL - panel);
            fetch(i, first + 2 * VECTORS);
        }
    }
}

#if TYPE == TYPE_F32
// A block of pairs is two vectors of high halves and two of low ones. The units truncate, so the
// small products go first, and each step's sum leaves them.
void multiply(uint first, uint panel)
{
    uint a_at = panel + subgroup_top() * PITCH, b_at = panel + (BM + subgroup_left()) * PITCH;
    UNROLL
    for (uint step = 0; step < VECTORS / 2; step += K / 8) {
        uint vector = step / 2 * 4 + step % 2;
        coopmat<Element, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a[2 * DOWN];
        UNROLL
        for (uint i = 0; i < 2 * DOWN; i++)
            coopMatLoad(a[i], panels, a_at + i / 2 * M * PITCH + vector + i % 2 * 2, PITCH,
                        gl_CooperativeMatrixLayoutRowMajor);
        UNROLL
        for (uint j = 0; j < ACROSS; j++) {
            coopmat<Element, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[2];
            UNROLL
            for (uint i = 0; i < 2; i++)
                coopMatLoad(b[i], panels, b_at + j * N * PITCH + vector + 2 * i, PITCH,
                            gl_CooperativeMatrixLayoutColumnMajor);
            UNROLL
            for (uint i = 0; i < DOWN; i++) {
                coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> part =
                    coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
                part = coopMatMulAdd(a[2 * i + 1], b[0], part);
                part = coopMatMulAdd(a[2 * i], b[1], part);
                sums[i * ACROSS + j] += coopMatMulAdd(a[2 * i], b[0], part);
            }
            move_copies(step / (K / 8) * ACROSS + j, VECTORS / 2 / (K / 8) * ACROSS, first, panel);
        }
    }
}
#else
void multiply(uint first, uint panel)
{
    uint a_at = panel + subgroup_top() * PITCH, b_at = panel + (BM + subgroup_left()) * PITCH;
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
            if (PLAIN_B == 0)
                coopMatLoad(b, panels, b_at + j * N * PITCH + vector, PITCH,
                            gl_CooperativeMatrixLayoutColumnMajor);
            else
                coopMatLoad(b, panels,
                            panel + BM * PITCH + 8 * vector * B_PITCH +
                                (subgroup_left() + j * N) / 8,
                            B_PITCH, gl_CooperativeMatrixLayoutRowMajor);
            UNROLL
            for (uint i = 0; i < DOWN; i++)
                sums[i * ACROSS + j] = coopMatMulAdd(a[i], b, sums[i * ACROSS + j]);
            move_copies(vector * 16 / (K * BYTES) * ACROSS + j, BK / (K * BYTES) * ACROSS, first,
                        panel);
        }
    }
}
#endif

void accumulate(uint vectors)
{
    UNROLL
    for (uint i = 0; i < DOWN * ACROSS; i++)
        sums[i] = coopmat<Sum, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
    depth = vectors;
    UNROLL
    for (uint i = 0; i < COPIES; i++)
        fetch(i, 0);
    UNROLL
    for (uint i = 0; i < COPIES; i++) {
        commit(i, 0);
        fetch(i, VECTORS);
    }
    ROLLED
    for (uint first = 0, panel = 0; first < vectors; first += VECTORS, panel = PANEL - panel) {
        barrier();
        multiply(first, panel);
    }
}
