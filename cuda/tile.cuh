// The tiled product that GEMM and convolution share.
//
// A group computes BM x BN outputs, walking k in steps of BK. Shared memory holds two panels of
// each operand, as [k][row]: while one is multiplied, the next is on its way through registers, so
// a step needs one barrier. A thread keeps TM x TN sums, as 4 x 4 blocks spread evenly over the
// tile, and reads the values for the next k while it multiplies those of this one.
//
// Rows and columns past the edge repeat the last one, and are not stored. Only k is zero-filled.
//
// Inputs of f16 and i8 come as words of several values, which gemm/args.h lists. k then counts the
// lines of a panel. Words, and sums of integers, are carried in floats as their bits.
#pragma once

#include "dots.cuh"
#include "output.cuh"

// A shift would be one more instruction.
DEVICE float widen_high(u32 bits)
{
    float value = 0;
#ifdef __CUDA_ARCH__
    asm("{.reg .b16 x, y; mov.b32 {x, y}, %1; cvt.f32.f16 %0, y;}" : "=f"(value) : "r"(bits));
#else
    value = f16_to_float(bits >> 16);
#endif
    return value;
}

template <u32 WORD>
DEVICE float multiply_add(float a, float b, float sum)
{
    static_assert(WORD != WORD_DOT_F16, "NVIDIA has no such instruction");
    if (WORD != WORD_DOT_I8)
        return fmaf(a, b, sum);
    return AS_FLOAT(dot_bytes(AS_BITS(a), AS_BITS(b), AS_BITS(sum)));
}

// Rows are padded by one vector, so that transposing stores fall into different banks.
template <u32 WIDTH, u32 BK>
using Panel = Four<float>[BK][WIDTH / 4 + 1];

// Holds WIDTH rows of A, or columns of B, on their way into a panel. K_MAJOR: k runs along memory.
template <u32 WIDTH, u32 BK, u32 THREADS, bool K_MAJOR, u32 WORD>
struct PanelLoader {
    static constexpr u32 LINES = LINES_OF_WORD(WORD), RUN = 4 * LINES; // of a word; of a vector
    static constexpr u32 COUNT = WIDTH * BK / RUN / THREADS, PAIR = BK > RUN ? 2 : 1;
    static_assert(COUNT * RUN * THREADS == WIDTH * BK && BK % 8 == 0, "threads must share evenly");
    static_assert(K_MAJOR || WORD == WORD_F32, "a word's values follow each other along k");

    Four<float> held[COUNT] = {};

    // Where this thread's vector i starts. In K_MAJOR two neighbours share a 32-byte sector.
    DEVICE static u32 row_of(u32 i)
    {
        u32 item = threadIdx.x + i * THREADS;
        return K_MAJOR ? item / PAIR % WIDTH : item % (WIDTH / 4) * 4;
    }

    // With RUN factored out, ptxas makes convolution up to 12% slower on Hopper.
    DEVICE static u32 k_of(u32 i)
    {
        u32 item = threadIdx.x + i * THREADS;
        return K_MAJOR ? item % PAIR * RUN + item / (PAIR * WIDTH) * (PAIR * RUN)
                       : item / (WIDTH / 4);
    }

    DEVICE void commit(Panel<WIDTH, BK> &panel) const
    {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) {
            if (!K_MAJOR) {
                (&panel[0][0])[k_of(i) * (WIDTH / 4 + 1) + row_of(i) / 4] = held[i];
            } else {
                float *to = panel[0][0].at + (k_of(i) * (WIDTH + 4) + row_of(i));
#pragma unroll
                for (u32 j = 0; j < RUN; j++) {
                    float word = held[i].at[j / LINES];
                    to[j * (WIDTH + 4)] = WORD != WORD_HALVES ? word
                                          : j % 2             ? widen_high(AS_BITS(word))
                                                              : widen(TYPE_F16, AS_BITS(word));
                }
            }
        }
    }
};

// `ld` counts words.
template <u32 WIDTH, u32 BK, u32 THREADS, bool K_MAJOR, u32 WORD = WORD_F32>
struct MatrixLoader : PanelLoader<WIDTH, BK, THREADS, K_MAJOR, WORD> {
    using Base = PanelLoader<WIDTH, BK, THREADS, K_MAJOR, WORD>;
    using Base::COUNT, Base::LINES, Base::held, Base::k_of, Base::row_of;

    u32 ld, first, extent, depth;
    bool aligned;
    const float *next[COUNT] = {}; // cheaper to move on than to work out for each panel

    DEVICE MatrixLoader(const float *data, u32 ld, u32 first, u32 extent, u32 depth, bool aligned)
        : ld(ld), first(first), extent(extent), depth(depth), aligned(aligned)
    {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            next[i] = data + (K_MAJOR ? clamped_row(i) * ld + k_of(i) / LINES
                                      : k_of(i) * ld + clamped_row(i));
    }

    DEVICE u32 clamped_row(u32 i) const
    {
        return smaller(first + row_of(i), K_MAJOR ? extent - 1 : (extent - 1) & ~3U);
    }

    // Panels are fetched in their order. WHOLE: the matrix is aligned, and k does not end within
    // this one. Past k, it gives the last again.
    template <bool WHOLE>
    DEVICE void fetch(u32 k0)
    {
        u32 distance = k0 == 0 || k0 >= depth ? 0 : K_MAJOR ? BK / LINES : BK * ld;
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) {
            const float *from = next[i] += distance;
            if (WHOLE) {
                held[i] = *reinterpret_cast<const Four<float> *>(from);
            } else {
#pragma unroll
                for (u32 j = 0; j < 4; j++) {
                    u32 k = k0 + k_of(i);
                    bool inside =
                        K_MAJOR ? k + j * LINES < depth : k < depth && clamped_row(i) + j < extent;
                    held[i].at[j] = inside ? from[j] : 0.0F;
                }
            }
        }
    }
};

template <u32 BM, u32 BN, u32 BK, u32 TM, u32 TN, u32 WORD = WORD_F32>
struct Tile {
    static constexpr u32 ACROSS = BN / TN, DOWN = BM / TM, THREADS = ACROSS * DOWN;
    static_assert(ACROSS % 8 == 0 && DOWN % 4 == 0, "a warp is 8 threads across and 4 down");

    struct Pair {
        Panel<BM, BK> a;
        Panel<BN, BK> b;
    };
    using Shared = Pair[2];

    float sums[TM][TN] = {};
    Four<float> a_values[2][TM / 4], b_values[2][TN / 4];

    // Lanes zigzag so that neighbours read the same vector, which halves shared memory's passes.
    DEVICE static u32 across()
    {
        return threadIdx.x / 2 % 8 + threadIdx.x / 32 % (ACROSS / 8) * 8;
    }

    DEVICE static u32 down()
    {
        return threadIdx.x % 2 + threadIdx.x / 16 % 2 * 2 + threadIdx.x / 32 / (ACROSS / 8) * 4;
    }

    DEVICE void read(const Shared &shared, u32 side, u32 k)
    {
#pragma unroll
        for (u32 i = 0; i < TM / 4; i++)
            a_values[k % 2][i] = shared[side].a[k][down() + i * DOWN];
#pragma unroll
        for (u32 j = 0; j < TN / 4; j++)
            b_values[k % 2][j] = shared[side].b[k][across() + j * ACROSS];
    }

    // Back and forth, so that each multiplication shares an operand with the one before.
    DEVICE void multiply(u32 k)
    {
#pragma unroll
        for (u32 i = 0; i < TM; i++) {
#pragma unroll
            for (u32 step = 0; step < TN; step++) {
                u32 j = i % 2 ? TN - 1 - step : step;
                sums[i][j] = multiply_add<WORD>(a_values[k % 2][i / 4].at[i % 4],
                                                b_values[k % 2][j / 4].at[j % 4], sums[i][j]);
            }
        }
    }

    // Puts what was fetched into the panels on `side`, and reads their first values. The panels at
    // `fetch_k` are asked for before the barrier: a compiler would otherwise sink the loads to
    // their use.
    template <bool WHOLE, typename A, typename B>
    DEVICE void commit(Shared &shared, u32 side, u32 fetch_k, A &a, B &b)
    {
        a.commit(shared[side].a);
        b.commit(shared[side].b);
        a.template fetch<WHOLE>(fetch_k);
        b.template fetch<WHOLE>(fetch_k);
        __syncthreads();
        read(shared, side, 0);
    }

    // Multiplies the panels that start at k0, while the next ones replace the other pair.
    template <bool WHOLE, typename A, typename B>
    DEVICE void advance(Shared &shared, u32 side, u32 k0, A &a, B &b)
    {
#pragma unroll
        for (u32 k = 0; k + 1 < BK; k++) {
            read(shared, side, k + 1);
            multiply(k);
        }
        commit<WHOLE>(shared, side ^ 1, k0 + 2 * BK, a, b);
        multiply(BK - 1);
    }

    template <typename A, typename B>
    DEVICE void accumulate(Shared &shared, A &a, B &b, u32 depth)
    {
        u32 k0 = 0, whole = a.aligned && b.aligned ? depth : 0;
        if (whole >= 2 * BK) {
            a.template fetch<true>(0);
            b.template fetch<true>(0);
            commit<true>(shared, 0, BK, a, b);
        } else {
            a.template fetch<false>(0);
            b.template fetch<false>(0);
            commit<false>(shared, 0, BK, a, b);
        }

        // The first loop has no edge to test for. It takes two panels at a time, so that their
        // addresses are constants, unless that would outgrow the instruction cache. The second
        // finishes, or does it all.
        constexpr u32 STEP = TM * TN > 64 ? BK : 2 * BK;
#pragma unroll 1
        for (u32 ahead = whole % BK ? STEP + 2 * BK : STEP; k0 + ahead <= whole; k0 += STEP) {
            advance<true>(shared, STEP == BK ? k0 / BK % 2 : 0, k0, a, b);
            if (STEP > BK)
                advance<true>(shared, 1, k0 + BK, a, b);
        }
#pragma unroll 1
        for (; k0 < depth; k0 += BK)
            advance<false>(shared, k0 / BK % 2, k0, a, b);
    }

    // Calls store(row, column, four sums), with places counted from the tile's corner.
    template <typename Store>
    DEVICE void finish(Store store) const
    {
#pragma unroll
        for (u32 j = 0; j < TN; j += 4) {
#pragma unroll
            for (u32 i = 0; i < TM; i++)
                store((down() + i / 4 * DOWN) * 4 + i % 4, (across() + j / 4 * ACROSS) * 4,
                      Four<float>{{sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]}});
        }
    }
};

// How many threads must fit a multiprocessor. With nvcc's 384 or 512, the old PTX would spill.
#ifdef __NVCC__
#define RESIDENT_THREADS(outputs, sums) ((sums) > 64 ? 256 : (outputs) > 8192 ? 512 : 384)
#else
#define RESIDENT_THREADS(outputs, sums) ((sums) > 32 ? 256 : 384)
#endif
#define TILE_KERNEL(bm, bn, tm, tn)                                                                \
    extern "C" __global__ void __launch_bounds__((bm) / (tm) * ((bn) / (tn)),                      \
                                                 RESIDENT_THREADS((bm) * (bn), (tm) * (tn)) /      \
                                                     ((bm) / (tm) * ((bn) / (tn))))
