// How a matrix gets into a panel, and a pair of sums out; mma.cl explains the tiling.
#include "common.cl"

#include "output.cl"

#define ROW_BYTES 128
#define PASS (THREADS / 8)

// A vector, or zeros.
#define COPY_VECTOR(caching, to, from, inside)                                                     \
    __asm__ volatile("cp.async." caching ".shared.global [%0], [%1], 16, %2;" ::"r"(to),           \
                     "l"((ulong)(from)), "r"((inside) ? 16 : 0))

// A thread's vector of the rows that are PASS apart, in one panel after another.
struct matrix_rows {
    __global const uchar *data;             // at this thread's vector of the next panel
    int vectors_left;                       // from there
    u32 starts[(BM > BN ? BM : BN) / PASS]; // of its rows, in bytes
};

// The rows are `ld` vectors apart and `vectors` long.
INLINE void start_rows(struct matrix_rows *rows, u32 height, __global const uchar *matrix, u32 ld,
                       u32 first, u32 extent, u32 vectors)
{
    rows->data = matrix + thread_index() % 8 * 16;
    rows->vectors_left = (int)(vectors - thread_index() % 8);
#pragma unroll
    for (u32 i = 0; i < height / PASS; i++)
        rows->starts[i] = min(first + thread_index() / 8 + i * PASS, extent - 1) * ld * 16;
}

INLINE void copy_row(const struct matrix_rows *rows, u32 i, u32 to)
{
    COPY_VECTOR("cg", to, rows->data + rows->starts[i], rows->vectors_left > 0);
}

INLINE void advance_rows(struct matrix_rows *rows)
{
    rows->data += ROW_BYTES;
    rows->vectors_left -= 8;
}

INLINE u32 round_pair(float2 values)
{
    u32 pair;
#if TYPE == TYPE_BF16
    __asm__("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(values.x), "f"(values.y));
#else
    __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(values.x), "f"(values.y));
#endif
    return pair;
}
