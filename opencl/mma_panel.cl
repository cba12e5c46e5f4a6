// How a matrix gets into a panel, and a pair of sums out; mma.cl explains the tiling.
#include "common.cl"

#include "output.cl"

#define ROW_BYTES 128
#define PASS (THREADS / 8)
#ifndef PLAIN_B
#define PLAIN_B 0
#endif

// A vector, or zeros.
#define COPY_VECTOR(caching, to, from, inside)                                                     \
    __asm__ volatile("{.reg .pred zeros; setp.eq.u32 zeros, %2, 0;\n"                              \
                     "cp.async." caching ".shared.global [%0], [%1], 16, zeros;}" ::"r"(to),       \
                     "l"((ulong)(from)), "r"((u32)(inside)))

// A thread's vector of the rows that are PASS apart, in one panel after another.
struct matrix_rows {
    __global const uchar *data;  // at this thread's vector of the next panel
    u32 step;                    // in bytes
    int rows_left, vectors_left; // from there
};

// The rows are `ld` vectors apart and `vectors` long.
INLINE void start_rows(struct matrix_rows *rows, __global const uchar *matrix, u32 ld, u32 first,
                       u32 extent, u32 vectors)
{
    rows->data = matrix + ((ulong)(first + thread_index() / 8) * ld + thread_index() % 8) * 16;
    rows->step = PASS * ld * 16;
    rows->rows_left = (int)(extent - first - thread_index() / 8);
    rows->vectors_left = (int)(vectors - thread_index() % 8);
}

INLINE void copy_row(const struct matrix_rows *rows, u32 i, u32 to)
{
    COPY_VECTOR("cg", to, rows->data + (ulong)i * rows->step,
                (rows->vectors_left > 0) & (rows->rows_left > (int)(i * PASS)));
}

INLINE void advance_rows(struct matrix_rows *rows)
{
    rows->data += ROW_BYTES;
    rows->vectors_left -= 8;
}

// A plain B has n along its memory, and 16 bits. Its panel is boxes of 64 terms by 64 columns, so
// here the rows are terms.
INLINE void start_terms(struct matrix_rows *rows, __global const uchar *matrix, u32 ld, u32 first,
                        u32 extent, u32 terms)
{
    start_rows(rows, matrix + first * 2, ld, 0, terms, divide_up(extent - first, 8));
}

INLINE void copy_term(const struct matrix_rows *rows, u32 i, u32 to)
{
    u32 box = i / (64 / PASS), pass = i % (64 / PASS);
    COPY_VECTOR("cg", to, rows->data + (ulong)pass * rows->step + box * ROW_BYTES,
                (rows->vectors_left > (int)(8 * box)) & (rows->rows_left > (int)(pass * PASS)));
}

INLINE void advance_terms(struct matrix_rows *rows)
{
    rows->data += (ulong)(64 / PASS) * rows->step;
    rows->rows_left -= 64;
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

INLINE float widen(u32 bits)
{
    float value = as_float(bits << 16);
    if (TYPE == TYPE_F16)
        __asm__("{.reg .b16 x, y; mov.b32 {x, y}, %1; cvt.f32.f16 %0, x;}"
                : "=f"(value)
                : "r"(bits));
    return value;
}

// Whatever has 16 bits has the inputs' type.
#define WIDEN(type, bits) widen(bits)
#define NARROW_PAIR(type, low, high) round_pair((float2)(low, high))
