// What every kernel starts from. The kernels use no toolkit header, so that clang can read them
// too.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

#ifndef __NVCC__
// The toolkit's own names.
// NOLINTBEGIN(clang-diagnostic-reserved-macro-identifier)
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __umulhi __nvvm_mulhi_ui
#define __clz(value) ((value) ? __builtin_clz(value) : 32)
#define __umul64hi __nvvm_mulhi_ull
#define fmaf __builtin_fmaf
// NOLINTEND(clang-diagnostic-reserved-macro-identifier)
#endif

#define DEVICE __device__ inline __attribute__((always_inline))
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)

// Sixteen bytes that are loaded and stored as one.
template <typename T>
struct alignas(16) Four {
    T at[4];
};

// A launch starts at group `first`, and folds its groups into two dimensions. Those past the last
// one return at once.
DEVICE u32 group_index(u32 first)
{
    return first + blockIdx.y * gridDim.x + blockIdx.x;
}

// The first thing in a kernel that `starts_early`. Only Hopper's machine code is launched that way.
// Its inputs must not be __restrict__, or the compiler may load them before this.
DEVICE void await_earlier_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

DEVICE u32 divide_up(u32 value, u32 step)
{
    return (value + step - 1) / step;
}

DEVICE u32 smaller(u32 a, u32 b)
{
    return a < b ? a : b;
}
