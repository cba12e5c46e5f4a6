// What comes before a guest kernel's source in OpenCL. The library defines THREADS.
#include "dialect.cl"

#define STRUCT struct
#define PK_GLOBAL __global
#define PK_LOCAL __local
#include "dialect/common.h"
#include "dialect/pointers.h"

#define TO_FLOAT convert_float
#define TO_WHOLE convert_uint
#define AS_FLOAT as_float
#define AS_BITS as_uint
#define ABSOLUTE fabs
#define SQRT sqrt
#define EXP2 exp2
#define LOG2 log2
#define ATOMIC_ADD(place, value) atomic_add(&(place), value)
#define ATOMIC_MIN(place, value) atomic_min(&(place), value)
#define ATOMIC_MAX(place, value) atomic_max(&(place), value)
#define ATOMIC_AND(place, value) atomic_and(&(place), value)
#define ATOMIC_OR(place, value) atomic_or(&(place), value)
#define ATOMIC_XOR(place, value) atomic_xor(&(place), value)
#define ATOMIC_SWAP(place, value) atomic_xchg(&(place), value)
#define ATOMIC_SWAP_IF(place, old, value) atomic_cmpxchg(&(place), old, value)

#define PK_PARAMETER(name, slot) , BINDING(uchar, pk_##slot)
#define PK_POINTERS(name, slot)                                                                    \
    , (__global u32 *)BOUND(uchar, pk_##slot), (__global u32x4 *)BOUND(uchar, pk_##slot)
#define PK_ENTRY_POINT                                                                             \
    KERNEL PK_ENTRY(struct pk_arguments args PK_INPUTS(PK_PARAMETER) PK_OUTPUTS(PK_PARAMETER))     \
    {                                                                                              \
        __local u32 shared[PK_SHARED_WORDS] __attribute__((aligned(16)));                          \
        struct pk_job job = {args, shared PK_INPUTS(PK_POINTERS) PK_OUTPUTS(PK_POINTERS)};         \
        run(job);                                                                                  \
    }
