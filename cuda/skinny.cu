// A product with few rows, whose time goes into reading B once. A group computes ROWS rows of
// SKINNY_COLUMNS columns. Its threads share out k in 16-byte vectors of B, and their sums are added
// through shared memory in two steps, always in the same order.
//
// Rows and columns past the edge repeat the last one, and are not stored.
#include "output.cuh"

// Element i of those in `vectors`.
template <u32 TYPE>
DEVICE float unpack(const Four<u32> *vectors, u32 i)
{
    constexpr u32 BYTES = TYPE_BYTES(TYPE);
    u32 bits = vectors[i * BYTES / 16].at[i * BYTES / 4 % 4] >> i * BYTES % 4 * 8;
#ifdef __CUDA_ARCH__
    float value;
    if (TYPE == TYPE_F16) {
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<unsigned short>(bits)));
        return value;
    }
#endif
    return element_to_float(TYPE, bits);
}

template <u32 ROWS, u32 A_TYPE, u32 B_TYPE>
DEVICE void skinny(const fused_args &args, const Four<u32> *a, const Four<u32> *b, const void *bias,
                   void *c)
{
    constexpr u32 OUTPUTS = ROWS * SKINNY_COLUMNS, A_WIDTH = 16 / TYPE_BYTES(A_TYPE),
                  WIDTH = 16 / TYPE_BYTES(B_TYPE);
    constexpr u32 A_VECTORS = WIDTH / A_WIDTH;
    __shared__ float partial[OUTPUTS][SKINNY_THREADS + 8];
    u32 group = group_index(args.first_group), thread = threadIdx.x;
    u32 blocks = divide_up(args.m, ROWS), strips = divide_up(args.n, SKINNY_COLUMNS);
    u32 top = group % blocks * ROWS, left = group / blocks % strips * SKINNY_COLUMNS,
        batch = group / blocks / strips;
    if (batch >= args.batch)
        return;
    u32 depth = batch + 1 == args.batch ? args.last_k : args.k;
    a += (args.a_offset + batch * args.a_step_batch) / A_WIDTH;
    b += (args.b_offset + batch * args.b_step_batch) / WIDTH;

    float sums[OUTPUTS] = {};
#ifndef __clang__ // which cannot, around inline PTX
#pragma unroll 2
#endif
    for (u32 vector = thread; vector * WIDTH < depth; vector += SKINNY_THREADS) {
        Four<u32> columns[SKINNY_COLUMNS];
#pragma unroll
        for (u32 j = 0; j < SKINNY_COLUMNS; j++)
            columns[j] = b[smaller(left + j, args.n - 1) * (args.ldb / WIDTH) + vector];
#pragma unroll
        for (u32 i = 0; i < ROWS; i++) {
            // A wider A ends in zeros only as far as its own vector goes.
            Four<u32> row[A_VECTORS] = {};
#pragma unroll
            for (u32 v = 0; v < A_VECTORS; v++)
                if (v == 0 || vector * WIDTH + v * A_WIDTH < depth)
                    row[v] = a[smaller(top + i, args.m - 1) * (args.lda / A_WIDTH) +
                               vector * A_VECTORS + v];
#pragma unroll
            for (u32 e = 0; e < WIDTH * SKINNY_COLUMNS; e++) {
                float &sum = sums[i * SKINNY_COLUMNS + e % SKINNY_COLUMNS];
                sum = fmaf(unpack<A_TYPE>(row, e / SKINNY_COLUMNS),
                           unpack<B_TYPE>(columns + e % SKINNY_COLUMNS, e / SKINNY_COLUMNS), sum);
            }
        }
    }

#pragma unroll
    for (u32 i = 0; i < OUTPUTS; i++)
        partial[i][thread] = sums[i];
    __syncthreads();
    float *line = partial[thread / 8 % OUTPUTS], total = 0;
    if (thread < 8 * OUTPUTS) {
#pragma unroll
        for (u32 i = 0; i < SKINNY_THREADS; i += 8)
            total += line[i + thread % 8];
        line[SKINNY_THREADS + thread % 8] = total;
    }
    __syncthreads();
    u32 row = top + thread / SKINNY_COLUMNS, column = left + thread % SKINNY_COLUMNS;
    if (thread >= OUTPUTS || row >= args.m || column >= args.n)
        return;
    total = 0;
#pragma unroll
    for (u32 i = 0; i < 8; i++)
        total += partial[thread][SKINNY_THREADS + i];
    store_output(args.c, bias, c, batch, row, column, AS_BITS(total));
}

#define ENTRY(name, rows, a_type, b_type)                                                          \
    KERNEL(SKINNY_THREADS)                                                                         \
    name(fused_args args, const Four<u32> *a, const Four<u32> *b, const void *bias, void *c)       \
    {                                                                                              \
        await_earlier_kernel();                                                                    \
        skinny<rows, a_type, b_type>(args, a, b, bias, c);                                         \
    }
#include "entries/skinny.h"
