// The product on the matrix units of Turing and later that GEMM and convolution share.
//
// A group computes BM x BN outputs, and a warp WM x WN of them, with mma.sync. Shared memory holds
// a ring of STAGES panels, each 128 bytes of k deep, whose vectors are swizzled so that ldmatrix
// meets no bank twice. The next panels are fetched, and the next fragments read, between the
// multiplications. The rows of B are read in an order that leaves each thread with eight
// neighbouring columns.
//
// Rows and columns past the edge are zero, like k past its end: if they repeated the last one,
// every multiprocessor would queue for the same line of the cache.
#pragma once

#include "matrix.cuh"

// Turing has no copy that bypasses the registers, and instructions of half the size.
template <bool AMPERE, typename Rows>
DEVICE void copy_vector(u32 to, const Rows &rows, u32 i)
{
    if constexpr (AMPERE) {
        copy_async<Rows::READ_AGAIN>(to, rows.address(i), rows.inside(i));
    } else {
        Four<u32> vector =
            rows.inside(i) ? *static_cast<const Four<u32> *>(rows.address(i)) : Four<u32>{};
        shared_memory[(to - shared_address(shared_memory)) / 16] = vector;
    }
}

template <bool AMPERE>
DEVICE void end_panel()
{
    if constexpr (AMPERE)
        asm volatile("cp.async.commit_group;");
}

// Waits for all but the last PENDING panels.
template <bool AMPERE, u32 PENDING>
DEVICE void await_panels()
{
    if constexpr (AMPERE)
        asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
    __syncthreads();
}

DEVICE void read_fragments(u32 (&to)[4], u32 from)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from));
}

// 16 x 8 outputs over 32 bytes of k.
template <u32 TYPE, bool AMPERE>
DEVICE void multiply(u32 (&d)[4], const u32 *a, const u32 *b)
{
#define MMA(form)                                                                                  \
    asm volatile("mma.sync.aligned." form                                                          \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    if constexpr (AMPERE && TYPE == TYPE_F16) {
        MMA("m16n8k16.row.col.f32.f16.f16.f32");
    } else if constexpr (AMPERE && TYPE == TYPE_BF16) {
        MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    } else if constexpr (AMPERE) {
        MMA("m16n8k32.row.col.s32.s8.s8.s32");
    } else if constexpr (TYPE == TYPE_F16) {
#pragma unroll
        for (u32 i = 0; i < 2; i++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, "
                         "%5}, {%6}, {%0, %1, %2, %3};"
                         : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                         : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(b[i]));
    } else {
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            asm volatile(
                "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+r"(d[i % 2 * 2]), "+r"(d[i % 2 * 2 + 1])
                : "r"(a[i]), "r"(b[i / 2]));
    }
}

// A thread's vector of the rows that are PASS apart, in one panel after another.
template <u32 PASS>
struct MatrixRows {
    static constexpr bool READ_AGAIN = false;
    const char *data;            // at this thread's vector of the next panel
    u32 step;                    // in bytes
    int rows_left, vectors_left; // from there

    // The rows are `ld` vectors apart and `vectors` long.
    DEVICE MatrixRows(const void *matrix, u32 ld, u32 first, u32 extent, u32 vectors)
        : data(static_cast<const char *>(matrix) +
               (u64{first + threadIdx.x / 8} * ld + threadIdx.x % 8) * 16),
          step(PASS * ld * 16), rows_left(static_cast<int>(extent - first - threadIdx.x / 8)),
          vectors_left(static_cast<int>(vectors - threadIdx.x % 8))
    {
    }

    DEVICE const void *address(u32 i) const
    {
        return data + u64{i} * step;
    }

    DEVICE bool inside(u32 i) const
    {
        return vectors_left > 0 && rows_left > static_cast<int>(i * PASS);
    }

    DEVICE void advance()
    {
        data += ROW_BYTES;
        vectors_left -= 8;
    }
};

template <u32 TYPE, u32 BM, u32 BN, u32 WM, u32 WN, u32 STAGES, bool AMPERE>
struct Group {
    static constexpr u32 THREADS = BM / WM * (BN / WN) * 32, PASS = THREADS / 8;
    static constexpr u32 COPIES = (BM + BN) / PASS, STAGE_BYTES = (BM + BN) * ROW_BYTES;

    u32 sums[WM / 16][WN / 8][4] = {};
    u32 a_values[2][WM / 16][4], b_values[2][WN / 16][4];

    DEVICE static u32 warp_top()
    {
        return threadIdx.x / 32 % (BM / WM) * WM;
    }

    DEVICE static u32 warp_left()
    {
        return threadIdx.x / 32 / (BM / WM) * WN;
    }

    // A quarter of the next panel.
    template <typename A, typename B>
    DEVICE static void fetch(A &a, B &b, u32 stage, u32 quarter)
    {
#pragma unroll
        for (u32 i = 0; i < COPIES; i++) {
            u32 row = threadIdx.x / 8 + i * PASS;
            bool of_a = i < BM / PASS;
            u32 swizzle = of_a ? row % 8 : row % 2 + row / 8 % 4 * 2;
            u32 to = stage + row * ROW_BYTES + (threadIdx.x % 8 ^ swizzle) * 16;
            if (i * 4 / COPIES == quarter && of_a)
                copy_vector<AMPERE>(to, a, i);
            else if (i * 4 / COPIES == quarter)
                copy_vector<AMPERE>(to, b, i - BM / PASS);
        }
        if (quarter == 3) {
            a.advance();
            b.advance();
            end_panel<AMPERE>();
        }
    }

    DEVICE void read(u32 stage, u32 step)
    {
        u32 lane = threadIdx.x % 32;
        u32 a_at = (warp_top() + lane % 16) * ROW_BYTES + ((2 * step + lane / 16) ^ lane % 8) * 16;
        u32 b_row = BM + warp_left() + lane % 8 / 2 * 8 + lane / 16 * 2 + lane % 2;
        u32 b_at = b_row * ROW_BYTES + ((2 * step + lane / 8 % 2) ^ lane % 8) * 16;
#pragma unroll
        for (u32 i = 0; i < WM / 16; i++)
            read_fragments(a_values[step % 2][i], stage + a_at + i * 16 * ROW_BYTES);
#pragma unroll
        for (u32 j = 0; j < WN / 16; j++)
            read_fragments(b_values[step % 2][j],
                           stage + b_at + (j / 2 * 32 + j % 2 * 4) * ROW_BYTES);
    }

    DEVICE void multiply_step(u32 step)
    {
#pragma unroll
        for (u32 n = 0; n < WN / 8 * (WM / 16); n++) {
            u32 j = n / (WM / 16), i = j % 2 ? WM / 16 - 1 - n % (WM / 16) : n % (WM / 16);
            multiply<TYPE, AMPERE>(sums[i][j], a_values[step % 2][i],
                                   b_values[step % 2][j / 2] + j % 2 * 2);
        }
    }

    // For f32 in pairs: the first fragments are high halves, and the second low ones. The units
    // truncate, so the small products go first, and each block's sum leaves them.
    DEVICE void multiply_pairs()
    {
#pragma unroll
        for (u32 j = 0; j < WN / 8; j++) {
            u32 part[WM / 16][4] = {};
#pragma unroll
            for (u32 n = 0; n < 3 * (WM / 16); n++) {
                u32 turn = n / (WM / 16), i = n % (WM / 16);
                multiply<TYPE_F16, AMPERE>(part[i], a_values[turn == 0][i],
                                           b_values[turn == 1][j / 2] + j % 2 * 2);
            }
#pragma unroll
            for (u32 n = 0; n < 4 * (WM / 16); n++) {
                u32 &sum = sums[n / 4][j][n % 4];
                sum = AS_BITS(AS_FLOAT(sum) + AS_FLOAT(part[n / 4][n % 4]));
            }
        }
    }

    DEVICE static u32 next_stage(u32 ring, u32 stage)
    {
        return stage + STAGE_BYTES == ring + STAGES * STAGE_BYTES ? ring : stage + STAGE_BYTES;
    }

    template <typename A, typename B>
    DEVICE void accumulate_pairs(A &a, B &b, u32 vectors)
    {
        u32 ring = shared_address(shared_memory), reading = ring,
            writing = ring + (STAGES - 1) * STAGE_BYTES;
#pragma unroll
        for (u32 i = 0; i < 4 * (STAGES - 1); i++)
            fetch(a, b, ring + i / 4 * STAGE_BYTES, i % 4);
#pragma unroll 1
        for (u32 panel = 0; panel < divide_up(vectors, 8); panel++) {
            await_panels<AMPERE, STAGES - 2>();
#pragma unroll
            for (u32 step = 0; step < 4; step += 2) {
                read(reading, step);
                read(reading, step + 1);
                fetch(a, b, writing, step);
                fetch(a, b, writing, step + 1);
                multiply_pairs();
            }
            writing = reading;
            reading = next_stage(ring, reading);
        }
        await_panels<AMPERE, 0>();
    }

    template <typename A, typename B>
    DEVICE void accumulate(A &a, B &b, u32 vectors)
    {
        u32 ring = shared_address(shared_memory), reading = ring,
            writing = ring + (STAGES - 1) * STAGE_BYTES;
#pragma unroll
        for (u32 i = 0; i < 4 * (STAGES - 1); i++)
            fetch(a, b, ring + i / 4 * STAGE_BYTES, i % 4);
        await_panels<AMPERE, STAGES - 2>();
        read(reading, 0);
#pragma unroll 1
        for (u32 panel = 0; panel < divide_up(vectors, 8); panel++) {
#pragma unroll
            for (u32 step = 0; step < 4; step++) {
                read(reading, (step + 1) % 4);
                if (step < 3)
                    fetch(a, b, writing, step);
                if (step == 2)
                    fetch(a, b, writing, 3);
                multiply_step(step);
                if (step == 2) {
                    await_panels<AMPERE, STAGES - 2>();
                    writing = reading;
                    reading = next_stage(ring, reading);
                }
            }
        }
        await_panels<AMPERE, 0>();
    }

    DEVICE static u32 row_of_eight(u32 i)
    {
        return warp_top() + 8 * i + threadIdx.x % 32 / 4;
    }

    DEVICE static u32 column_of_eight(u32 j)
    {
        return warp_left() + 32 * j + threadIdx.x % 4 * 8;
    }

    // Calls store(i, j, low four, high four) for each run of eight that the thread has.
    template <typename Store>
    DEVICE void for_each_eight(Store store) const
    {
#pragma unroll
        for (u32 i = 0; i < WM / 8; i++) {
#pragma unroll
            for (u32 j = 0; j < WN / 8; j += 4) {
                const u32(*d)[4] = sums[i / 2] + j;
                u32 h = i % 2 * 2;
                store(i, j / 4, Four<u32>{{d[0][h], d[0][h + 1], d[1][h], d[1][h + 1]}},
                      Four<u32>{{d[2][h], d[2][h + 1], d[3][h], d[3][h + 1]}});
            }
        }
    }
};

// By a kernel's AMPERE.
#ifdef WITHOUT_TURING // whose PTX is made for itself
#define ONLY_WHERE_IT_RUNS_0(...)
#else
#define ONLY_WHERE_IT_RUNS_0(...) __VA_ARGS__
#endif
#if __CUDA_ARCH__ >= 800
#define ONLY_WHERE_IT_RUNS_1(...) __VA_ARGS__
#else
#define ONLY_WHERE_IT_RUNS_1(...)
#endif
