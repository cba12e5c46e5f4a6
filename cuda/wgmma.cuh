// The product on Hopper's matrix units that GEMM and convolution share.
//
// One block stays on each multiprocessor and takes tiles of BM x BN in turn. Its last warps are the
// producers: they fill a ring of STAGES panels of A and B, swizzled, with zeros past the end of k.
// Each four of the other warps multiply 64 rows straight from there (wgmma). The producers run on
// into the next tile while they store this one.
#pragma once

#include "matrix.cuh"

struct alignas(64) TensorMap {
    u64 opaque[16];
};

constexpr u32 WARP_STAGING_BYTES = 4096, BOX_COLUMNS = 32, STAGING_PITCH = BOX_COLUMNS + 8;
// Of an operand whose k does not run along memory: 64 rows or columns by 64 of k.
constexpr u32 TURNED_BOX_BYTES = 64 * ROW_BYTES;

DEVICE void wait_for(u32 barrier, u32 parity)
{
    asm volatile("{.reg .pred done;\n"
                 "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again;}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

DEVICE void expect_bytes(u32 barrier, u32 bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

DEVICE void prefetch_map(const TensorMap &map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

// Tells the compiler that it is the same for the whole warp.
DEVICE u32 uniform_warp()
{
    u32 warp = threadIdx.x / 32;
    asm("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(warp));
    return warp;
}

template <u32 CLUSTER>
DEVICE void sync_blocks()
{
    if (CLUSTER > 1)
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    else
        __syncthreads();
}

// Fetches a box into this block, or to the same place in both blocks of a cluster.
template <bool TO_BOTH>
DEVICE void fetch_box(u32 to, const TensorMap &map, u32 x, u32 y, u32 z, u32 barrier)
{
#define FETCH "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
    if (TO_BOTH)
        asm volatile(FETCH ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                     "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier),
                     "h"(static_cast<unsigned short>(3))
                     : "memory");
    else
        asm volatile(FETCH " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to), "l"(&map), "r"(x), "r"(y),
                     "r"(z), "r"(barrier)
                     : "memory");
}

// Names 32 bytes of k in a panel: its address, the steps between boxes and between groups of eight
// rows, and the 128-byte swizzle.
template <bool K_MAJOR>
DEVICE u64 describe(u32 panel, u32 step)
{
    u32 address = panel + step * (K_MAJOR ? 32 : 16 * ROW_BYTES);
    return u64{address % 0x40000 / 16 | TURNED_BOX_BYTES / 16 << 16} |
           u64{8 * ROW_BYTES / 16} << 32 | u64{1} << 62;
}

// clang-format off
#define SUMS_4(i) "+r"(d[i]), "+r"(d[(i) + 1]), "+r"(d[(i) + 2]), "+r"(d[(i) + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4((i) + 4), SUMS_4((i) + 8), SUMS_4((i) + 12)
#define SUMS_OF_32 SUMS_16(0)
#define SUMS_OF_64 SUMS_OF_32, SUMS_16(16)
#define SUMS_OF_96 SUMS_OF_64, SUMS_16(32)
#define SUMS_OF_128 SUMS_OF_96, SUMS_16(48)
#define SUMS_OF_192 SUMS_OF_128, SUMS_16(64), SUMS_16(80)
#define SUMS_OF_256 SUMS_OF_192, SUMS_16(96), SUMS_16(112)
#define TEN(tens) ",%" #tens "0,%" #tens "1,%" #tens "2,%" #tens "3,%" #tens "4,%" #tens "5,%" #tens "6,%" #tens "7,%" #tens "8,%" #tens "9"
#define NAMES_OF_32 "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define NAMES_OF_64 NAMES_OF_32 ",%19" TEN(2) ",%30,%31,%32,%33,%34"
#define NAMES_OF_96 NAMES_OF_64 ",%35,%36,%37,%38,%39" TEN(4) ",%50"
#define NAMES_OF_128 NAMES_OF_96 ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define NAMES_OF_192 NAMES_OF_128 ",%67,%68,%69" TEN(7) TEN(8) ",%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define NAMES_OF_256 NAMES_OF_192 ",%99" TEN(10) TEN(11) TEN(12) ",%130"
#define WGMMA(n, form, tail)                                                                       \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %2, 0;\n"                                      \
                 "wgmma.mma_async.sync.aligned.m64n" #n form " {" NAMES_OF_##n "}, %0, %1, add"    \
                 tail ";}" : "+l"(a), "+l"(b), "+r"(adds), SUMS_OF_##n)
#define WGMMA_TURNED(n, form)                                                                      \
    if constexpr (A_K_MAJOR && B_K_MAJOR) WGMMA(n, form, ", 1, 1, 0, 0");                          \
    else if constexpr (A_K_MAJOR)         WGMMA(n, form, ", 1, 1, 0, 1");                          \
    else if constexpr (B_K_MAJOR)         WGMMA(n, form, ", 1, 1, 1, 0");                          \
    else                                  WGMMA(n, form, ", 1, 1, 1, 1")
#define WGMMA_OF_WIDTH(n)                                                                          \
    if constexpr (BN == (n) && TYPE == TYPE_F32)  { WGMMA(n, "k16.f32.f16.f16", ", 1, 1, 0, 0"); } \
    if constexpr (BN == (n) && TYPE == TYPE_F16)  { WGMMA_TURNED(n, "k16.f32.f16.f16"); }          \
    if constexpr (BN == (n) && TYPE == TYPE_BF16) { WGMMA_TURNED(n, "k16.f32.bf16.bf16"); }        \
    if constexpr (BN == (n) && TYPE == TYPE_I8)   { WGMMA(n, "k32.s32.s8.s8", ""); }

// Starts d = a * b, or d += a * b. The instruction must name every register of d.
template <u32 TYPE, u32 BN, bool A_K_MAJOR, bool B_K_MAJOR>
DEVICE void multiply(u32 (&d)[BN / 2], u64 a, u64 b, u32 adds)
{
    WGMMA_OF_WIDTH(32) WGMMA_OF_WIDTH(64) WGMMA_OF_WIDTH(96)
    WGMMA_OF_WIDTH(128) WGMMA_OF_WIDTH(192) WGMMA_OF_WIDTH(256)
}
// clang-format on

// A warp's 16 rows of a tile. A thread has rows lane / 4 and 8 below it, in two of every 8 columns.
template <u32 BN>
struct Strip {
    u32 sums[BN / 2];
    u32 *staging;

    // Puts BOX_COLUMNS of the columns into the warp's staging memory.
    DEVICE void stage_box(u32 box) const
    {
        u32 lane = threadIdx.x % 32;
        u64 *to = reinterpret_cast<u64 *>(staging) + lane / 4 * (STAGING_PITCH / 2) + lane % 4;
#pragma unroll
        for (u32 known = 0; known < BN / BOX_COLUMNS; known++) {
            if (known != box)
                continue;
#pragma unroll
            for (u32 i = 0; i < 8; i++)
                to[i % 2 * 4 * STAGING_PITCH + i / 2 * 4] =
                    sums[16 * known + 2 * i] | u64{sums[16 * known + 2 * i + 1]} << 32;
        }
        sync_warp();
    }
};

template <u32 TYPE, u32 BM, u32 BN, u32 STAGES, u32 CLUSTER, bool A_K_MAJOR, bool B_K_MAJOR,
          u32 STAGING_BYTES = WARP_STAGING_BYTES>
struct Pipeline {
    static constexpr u32 WARPS = BM / 16, BK = ROW_BYTES / TYPE_BYTES(TYPE);
    static constexpr u32 STAGE_BYTES = (BM + BN) * ROW_BYTES;
    static constexpr u32 BARRIERS_AT = STAGES * STAGE_BYTES + WARPS * STAGING_BYTES;

    u32 base = shared_address(shared_memory) + skipped();
    u32 stage = 0, parity = 0;

    // The swizzle needs the ring aligned.
    DEVICE static u32 skipped()
    {
        return -shared_address(shared_memory) % 1024;
    }

    DEVICE static u32 *staging(u32 warp)
    {
        return shared_memory[(skipped() + STAGES * STAGE_BYTES + warp * STAGING_BYTES) / 16].at;
    }

    DEVICE u32 full(u32 index) const
    {
        return base + BARRIERS_AT + 8 * index;
    }

    DEVICE u32 empty(u32 index) const
    {
        return full(STAGES + index);
    }

    DEVICE void advance()
    {
        stage = stage + 1 == STAGES ? 0 : stage + 1;
        parity ^= stage == 0;
    }

    // A stage is full when that many have arrived, and the bytes that they expect.
    DEVICE void set_up(u32 producers) const
    {
        if (threadIdx.x < STAGES) {
            asm volatile("mbarrier.init.shared::cta.b64 [%0], %3;\n"
                         "mbarrier.init.shared::cta.b64 [%1], %2;\n"
                         "fence.mbarrier_init.release.cluster;" ::"r"(full(threadIdx.x)),
                         "r"(empty(threadIdx.x)), "n"(WARPS * CLUSTER), "r"(producers)
                         : "memory");
        }
        sync_blocks<CLUSTER>();
        // So far this may have run beside the kernel before, and from here on the next may start.
        asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
    }

    // Gives the address of the stage to fill.
    DEVICE u32 await_empty() const
    {
        wait_for(empty(stage), parity ^ 1);
        return base + stage * STAGE_BYTES;
    }

    // Tells each block that writes into this one that the warp is done with a stage.
    DEVICE void release(u32 index) const
    {
        u32 lane = threadIdx.x % 32;
        if (lane < CLUSTER && CLUSTER > 1)
            asm volatile("{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;\n"
                         "mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(empty(index)),
                         "r"(lane)
                         : "memory");
        else if (lane < CLUSTER)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty(index)) : "memory");
    }

    // One stage is being multiplied while the next is issued. GATHERED: not all of it came through
    // the copy engine, and wgmma reads as that does.
    template <bool GATHERED>
    DEVICE void consume(u32 (&sums)[BN / 2], u32 depth, u32 warp)
    {
        u32 previous = 0, k = 0;
        do {
            u32 panel = base + stage * STAGE_BYTES;
            wait_for(full(stage), parity);
            if (GATHERED)
                asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
            for (u32 step = 0; step < 4; step++)
                multiply<TYPE, BN, A_K_MAJOR, B_K_MAJOR>(
                    sums, describe<A_K_MAJOR>(panel + warp / 4 * 64 * ROW_BYTES, step),
                    describe<B_K_MAJOR>(panel + BM * ROW_BYTES, step), k | step);
            asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                             : "memory");
            if (k)
                release(previous);
            previous = stage;
            advance();
        } while ((k += BK) < depth);
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        // Keeps the compiler from reading the sums before that.
#pragma unroll
        for (u32 &sum : sums)
            asm volatile("" : "+r"(sum)::"memory");
        release(previous);
    }

    // For f32 in pairs: a panel's even steps are high halves, and its odd ones low halves. The
    // units truncate, so the small products go first, and each panel's sum leaves them.
    DEVICE void consume_pairs(u32 (&sums)[BN / 2], u32 depth, u32 warp)
    {
        u32 part[BN / 2] = {};
#pragma unroll
        for (u32 &sum : sums)
            sum = 0;
#pragma unroll 1
        for (u32 k = 0; k < depth; k += BK, advance()) {
            u32 a = base + stage * STAGE_BYTES + warp / 4 * 64 * ROW_BYTES;
            u32 b = base + stage * STAGE_BYTES + BM * ROW_BYTES;
            wait_for(full(stage), parity);
            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
            for (u32 i = 0; i < 6; i++)
                multiply<TYPE, BN, true, true>(part, describe<true>(a, i < 4 ? i : i % 2 * 2),
                                               describe<true>(b, i < 4 ? i ^ 1 : i % 2 * 2), i);
            asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                             : "memory");
            release(stage);
#pragma unroll
            for (u32 i = 0; i < BN / 2; i++) {
                asm volatile("" : "+r"(part[i])::"memory");
                sums[i] = AS_BITS(AS_FLOAT(sums[i]) + AS_FLOAT(part[i]));
            }
        }
    }
};
