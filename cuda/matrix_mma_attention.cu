// Attention on mma.sync, from Turing on.
#include "attention.cuh"
#include "mma.cuh"

#define AWAIT_COPIES()                                                                             \
    end_panel<AMPERE>();                                                                           \
    await_panels<AMPERE, 0>()

template <u32 TYPE, u32 SIZE, u32 WARPS, u32 STRIPS, u32 KEYS_AT_ONCE, bool AMPERE>
struct Attention {
#include "ops/attention/kernels/mma.h"

#include "ops/attention/kernels/matrix.h"
};

#define ENTRY(name, type, size, warps, strips, keys, resident, ampere)                             \
    ONLY_WHERE_IT_RUNS_##ampere(                                                                   \
        ATTENTION_ENTRY(name, warps, resident, type, size, warps, strips, keys, ampere))
#include "entries/matrix_mma_attention.h"
