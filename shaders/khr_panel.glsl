// The parameters and the panels of khr.glsl, which explains the tiling.
layout(constant_id = 1) const uint BM = 32;
layout(constant_id = 2) const uint BN = 32;
layout(constant_id = 3) const uint BK = 64;
layout(constant_id = 4) const uint WM = 16;
layout(constant_id = 5) const uint WN = 16;
layout(constant_id = 6) const uint PLAIN_B = 0; // n runs along its memory, and it has 16 bits
layout(constant_id = 9) const uint M = 16;
layout(constant_id = 10) const uint N = 16;
layout(constant_id = 11) const uint K = 16;
layout(constant_id = 12) const uint LANES = 32;

// clang-format off
layout(binding = 0) readonly buffer A { uvec4 a_vectors[]; };
layout(binding = 1) readonly buffer B { uvec4 b_vectors[]; };
// clang-format on

// Rows are padded by one vector, so that those of a matrix fall into different banks.
const uint VECTORS = BK / 16, PITCH = VECTORS + 1, PANEL = (BM + BN) * PITCH;
const uint PASS = THREADS / VECTORS, A_COPIES = (BM + PASS - 1) / PASS,
           COPIES = A_COPIES + (BN + PASS - 1) / PASS;
// A panel of a plain B has a row for each term.
const uint B_VECTORS = BN / 8, B_PITCH = B_VECTORS + 1, B_PASS = THREADS / B_VECTORS;
const uint DOWN = WM / M, ACROSS = WN / N;

shared uvec4 panels[2 * PANEL];

// The row of A, or of B, that this thread's copy i is in.
uint row_of(uint i)
{
    // Eight threads store at once. With four to a row, rows that are four apart share no bank.
    uint row = thread_index() / VECTORS;
    if (VECTORS == 4 && PASS % 8 == 0)
        row = row / 8 * 8 + row % 2 * 4 + row / 2 % 4;
    return row + (i < A_COPIES ? i : i - A_COPIES) * PASS;
}
