// Panels, and how a matrix gets into one; tile.glsl explains the tiling. Include common.glsl first,
// and define load_float() and load_vector().
layout(constant_id = 1) const uint BM = 32;
layout(constant_id = 2) const uint BN = 32;
layout(constant_id = 3) const uint BK = 8;
layout(constant_id = 4) const uint TM = 4;
layout(constant_id = 5) const uint TN = 4;

// Rows are padded by one vector, so that transposing stores fall into different banks.
#define PITCH(width) ((width) / 4 + 1)
#define VECTORS(width) (BK * (width) / 4 / THREADS) // of a panel, for each thread

const uint A_PANEL = BK * PITCH(BM), B_PANEL = BK * PITCH(BN);
shared vec4 panels[2 * (A_PANEL + B_PANEL)];

// `width` rows of A, or columns of B, from `first` on. k_major: k runs along memory.
struct Matrix {
    uint binding, offset, ld, first, extent, depth, width;
    bool k_major;
};

// Where this thread's vector i starts. With k_major two neighbours share a 32-byte sector.
uint row_of(Matrix m, uint i)
{
    uint item = thread_index() + i * THREADS;
    return m.k_major ? item / 2 % m.width : item % (m.width / 4) * 4;
}

uint k_of(Matrix m, uint i)
{
    uint item = thread_index() + i * THREADS;
    return m.k_major ? item % 2 * 4 + item / (2 * m.width) * 8 : item / (m.width / 4);
}

// whole: the matrix is aligned, and k does not end within this panel. Past k, it gives the last
// again.
vec4 matrix_fetch(Matrix m, uint i, uint k0, bool whole)
{
    uint row = min(m.first + row_of(m, i), m.k_major ? m.extent - 1 : (m.extent - 1) & ~3u);
    uint start = m.offset + (m.k_major ? row * m.ld + k_of(m, i) : k_of(m, i) * m.ld + row);
    if (whole)
        return load_vector(m.binding,
                           start / 4 + min(k0, m.depth - BK) / 4 * (m.k_major ? 1 : m.ld));
    uint k = k0 + k_of(m, i);
    uint count = k >= m.depth ? 0 : m.k_major ? m.depth - k : m.extent - row;
    vec4 values = vec4(0);
    UNROLL
    for (uint j = 0; j < 4; j++) {
        if (j < count)
            values[j] = load_float(m.binding, start + k0 * (m.k_major ? 1 : m.ld) + j);
    }
    return values;
}

void matrix_commit(Matrix m, uint i, vec4 held, uint panel)
{
    uint row = row_of(m, i), at = panel + k_of(m, i) * PITCH(m.width) + row / 4;
    if (m.k_major) {
        UNROLL
        for (uint j = 0; j < 4; j++)
            panels[at + j * PITCH(m.width)][row % 4] = held[j];
    } else {
        panels[at] = held;
    }
}
