// What comes before a guest kernel's source in CUDA.
#include "dialect.cuh"

#define STRUCT struct
#define THREADS PK_THREADS
#define PK_GLOBAL
#define PK_LOCAL
#include "dialect/common.h"
#include "dialect/pointers.h"

#define TO_FLOAT static_cast<float>
#define TO_WHOLE static_cast<u32>
#ifdef __CUDACC_VER_MAJOR__
#define AS_FLOAT __uint_as_float
#define AS_BITS __float_as_uint
#define ABSOLUTE fabsf
#define SQRT sqrtf
#define EXP2 exp2f
#define LOG2 log2f
#define ATOMIC_ADD(place, value) atomicAdd(&(place), value)
#define ATOMIC_MIN(place, value) atomicMin(&(place), value)
#define ATOMIC_MAX(place, value) atomicMax(&(place), value)
#define ATOMIC_AND(place, value) atomicAnd(&(place), value)
#define ATOMIC_OR(place, value) atomicOr(&(place), value)
#define ATOMIC_XOR(place, value) atomicXor(&(place), value)
#define ATOMIC_SWAP(place, value) atomicExch(&(place), value)
#define ATOMIC_SWAP_IF(place, old, value) atomicCAS(&(place), old, value)
#else
#ifdef __CUDA_ARCH__
#define EXP2 __nvvm_ex2_approx_f
#define LOG2 __nvvm_lg2_approx_f
#endif
#include "dialect/builtins.h"
#endif

#define PK_PARAMETER(name, slot) , void *pk_##slot
#define PK_POINTERS(name, slot) , static_cast<u32 *>(pk_##slot), static_cast<u32x4 *>(pk_##slot)
#define PK_ENTRY_POINT                                                                             \
    KERNEL(THREADS) PK_ENTRY(pk_arguments args PK_INPUTS(PK_PARAMETER) PK_OUTPUTS(PK_PARAMETER))   \
    {                                                                                              \
        __shared__ u32 shared[PK_SHARED_WORDS] __attribute__((aligned(16)));                       \
        run(pk_job{args, shared PK_INPUTS(PK_POINTERS) PK_OUTPUTS(PK_POINTERS)});                  \
    }
