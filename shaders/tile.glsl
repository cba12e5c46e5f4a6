// The tiled f32 product that GEMM and convolution share.
//
// A group computes BM x BN outputs, walking k in steps of BK. Shared memory holds two panels of
// each operand, as [k][row]: while one is multiplied, the next is on its way through registers, so
// a step needs one barrier. A thread keeps TM x TN sums, as 4 x 4 blocks spread evenly over the
// tile, and reads the values for the next k while it multiplies those of this one.
//
// Rows and columns past the edge repeat the last one, and are not stored. Only k is zero-filled.
//
// The including file defines, after panel.glsl: matrix_b(), and fetch_b() for one of its vectors.

const uint ACROSS = BN / TN, DOWN = BM / TM;

float sums[TM * TN];
vec4 a_values[2 * TM / 4], b_values[2 * TN / 4];
vec4 a_held[VECTORS(BM)], b_held[VECTORS(BN)];

// Lanes zigzag so that neighbours read the same vector, which halves shared memory's passes.
uint across()
{
    return thread_index() / 2 % 8 + thread_index() / 32 % (ACROSS / 8) * 8;
}

uint down()
{
    uint t = thread_index();
    return t % 2 + t / 16 % 2 * 2 + t / 32 / (ACROSS / 8) * 4;
}

void read_values(uint pair, uint k)
{
    UNROLL
    for (uint i = 0; i < TM / 4; i++)
        a_values[k % 2 * TM / 4 + i] = panels[pair + down() + (k * PITCH(BM) + i * DOWN)];
    UNROLL
    for (uint j = 0; j < TN / 4; j++)
        b_values[k % 2 * TN / 4 + j] =
            panels[pair + across() + (A_PANEL + k * PITCH(BN) + j * ACROSS)];
}

// Back and forth, so that each multiplication shares an operand with the one before.
void multiply(uint k)
{
    UNROLL
    for (uint i = 0; i < TM; i++) {
        UNROLL
        for (uint n = 0; n < TN; n++) {
            uint j = i % 2 == 1 ? TN - 1 - n : n;
            sums[i * TN + j] = fma(a_values[(k % 2 * TM + i) / 4][i % 4],
                                   b_values[(k % 2 * TN + j) / 4][j % 4], sums[i * TN + j]);
        }
    }
}

void fetch(Matrix a, uint k0, bool whole)
{
    UNROLL
    for (uint i = 0; i < VECTORS(BM); i++)
        a_held[i] = matrix_fetch(a, i, k0, whole);
    UNROLL
    for (uint i = 0; i < VECTORS(BN); i++)
        b_held[i] = fetch_b(i, k0, whole);
}

// Puts what was fetched into the panels at `pair`, and reads their first values. The panels at
// `fetch_k` are asked for before the barrier: a compiler would otherwise sink the loads to their
// use.
void commit(Matrix a, uint pair, uint fetch_k, bool whole)
{
    UNROLL
    for (uint i = 0; i < VECTORS(BM); i++)
        matrix_commit(a, i, a_held[i], pair);
    UNROLL
    for (uint i = 0; i < VECTORS(BN); i++)
        matrix_commit(matrix_b(), i, b_held[i], pair + A_PANEL);
    fetch(a, fetch_k, whole);
    barrier();
    read_values(pair, 0);
}

// Multiplies the panels that start at k0, while the next ones replace the other pair.
void advance(Matrix a, uint k0, bool whole)
{
    uint side = k0 / BK % 2;
    UNROLL
    for (uint k = 0; k < BK - 1; k++) {
        read_values(side * (A_PANEL + B_PANEL), k + 1);
        multiply(k);
    }
    commit(a, (side ^ 1) * (A_PANEL + B_PANEL), k0 + 2 * BK, whole);
    multiply(BK - 1);
}

void tile_product(Matrix a, bool aligned)
{
    UNROLL
    for (uint i = 0; i < TM; i++) {
        UNROLL
        for (uint j = 0; j < TN; j++)
            sums[i * TN + j] = 0;
    }
    uint k0 = 0, whole = aligned ? a.depth : 0;
    if (whole >= 2 * BK) {
        fetch(a, 0, true);
        commit(a, 0, BK, true);
    } else {
        fetch(a, 0, false);
        commit(a, 0, BK, false);
    }

    // The first loop has no edge to test for. The second finishes, or does it all.
    ROLLED
    for (uint ahead = whole % BK != 0 ? 3 * BK : BK; k0 + ahead <= whole; k0 += BK)
        advance(a, k0, true);
    ROLLED
    for (; k0 < a.depth; k0 += BK)
        advance(a, k0, false);
}
