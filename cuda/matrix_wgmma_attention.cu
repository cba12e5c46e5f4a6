// Attention on Hopper's wgmma. Each four warps multiply their 64 rows, from registers, with keys or
// values in shared memory.
#include "attention.cuh"
#include "wgmma.cuh"

// clang-format off
#define LEFT_OF_32 "%19,%20,%21,%22"
#define LEFT_OF_64 "%35,%36,%37,%38"
#define LEFT_OF_128 "%67,%68,%69,%70"
#define LEFT_OF_256 "%131,%132,%133,%134"
#define FROM_REGISTERS(n, types, turn)                                                             \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %2, 0;\n"                                      \
                 "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." types " {" NAMES_OF_##n "}, {"  \
                 LEFT_OF_##n "}, %1, add, 1, 1, " #turn ";}"                                       \
                 : "+r"(unused), "+l"(b), "+r"(adds), SUMS_OF_##n                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define FROM_REGISTERS_OF_WIDTH(n)                                                                 \
    if constexpr (N == (n) && TYPE == TYPE_F16 && !TRANSPOSES)  FROM_REGISTERS(n, "f16.f16", 0);        \
    if constexpr (N == (n) && TYPE == TYPE_F16 && TRANSPOSES)   FROM_REGISTERS(n, "f16.f16", 1);        \
    if constexpr (N == (n) && TYPE == TYPE_BF16 && !TRANSPOSES) FROM_REGISTERS(n, "bf16.bf16", 0);      \
    if constexpr (N == (n) && TYPE == TYPE_BF16 && TRANSPOSES)  FROM_REGISTERS(n, "bf16.bf16", 1);

template <u32 TYPE, u32 N, bool TRANSPOSES>
DEVICE void multiply_registers(u32 (&d)[N / 2], const u32 *a, u64 b, u32 adds)
{
    u32 unused = 0; // keeps the operands' numbers as wgmma.cuh has them
    FROM_REGISTERS_OF_WIDTH(32) FROM_REGISTERS_OF_WIDTH(64)
    FROM_REGISTERS_OF_WIDTH(128) FROM_REGISTERS_OF_WIDTH(256)
}
// clang-format on

// Keeps the compiler from moving the use of these registers across a wait.
template <u32 COUNT>
DEVICE void pin(u32 (&registers)[COUNT])
{
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        asm volatile("" : "+r"(registers[i])::"memory");
}

#define OVERLAPS true
#define AWAIT_COPIES()                                                                             \
    asm volatile("cp.async.wait_all; fence.proxy.async.shared::cta;" ::: "memory");                \
    __syncthreads()
#define AWAIT_LOGITS(f, pending)                                                                   \
    asm volatile("wgmma.wait_group.sync.aligned " #pending ";" ::: "memory");                      \
    pin((f)->logits[0])
#define AWAIT_SUMS(f)                                                                              \
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");                                 \
    pin((f)->sums[0]), pin((f)->weights[0])

template <u32 TYPE, u32 SIZE, u32 WARPS, u32 KEYS_AT_ONCE>
struct Attention {
    static constexpr u32 STRIPS = 1;
    static constexpr bool AMPERE = true;
#include "ops/attention/kernels/fragments.h"

    // Its address, the steps between panels and between groups of eight keys, and the swizzle.
    FUNCTION u64 describe_stage(u32 address)
    {
        return u64{address % 0x40000 / 16 | KEYS_AT_ONCE * PANEL_ROW_BYTES / 16 << 16} |
               u64{8 * PANEL_ROW_BYTES / 16} << 32 | u64{SIZE < 64 ? 2 : 1} << 62;
    }

    FUNCTION void start_logits(fragments *f, u32 stage)
    {
        EACH_OF(i, KEYS_AT_ONCE / 2)
            asm volatile("" : "=r"(f->logits[0][i])); // what they held is not needed
        pin(f->queries[0]), pin(f->sums[0]), pin(f->weights[0]);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        EACH_OF(k, SIZE / 16)
            multiply_registers<TYPE, KEYS_AT_ONCE, false>(
                f->logits[0], f->queries[0] + 4 * k,
                describe_stage(stage) + place_in_stage(0, 2 * k) / 16, k);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

    FUNCTION void start_sums(fragments *f, u32 stage)
    {
        pin(f->weights[0]);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        EACH_OF(k, KEYS_AT_ONCE / 16)
            multiply_registers<TYPE, SIZE, true>(f->sums[0], f->weights[0] + 4 * k,
                                                 describe_stage(stage) + k * PANEL_ROW_BYTES, 1);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    }

#include "ops/attention/kernels/matrix.h"
};

#define ENTRY(name, type, size, warps, strips, keys, resident, ampere)                             \
    ATTENTION_ENTRY(name, warps, resident, type, size, warps, keys)
#include "entries/matrix_wgmma_attention.h"
