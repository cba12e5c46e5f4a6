// What every kernel starts from. The kernels are OpenCL C 1.1, with no extension.
#ifndef COMMON_CL
#define COMMON_CL
typedef uint u32;

// Private arrays stay in registers only if the functions that index them are inlined. OpenCL C 1.1
// has no static functions.
#define INLINE inline __attribute__((always_inline))
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void

// A binding arrives as a buffer and a byte offset.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define BINDING(type, name) __global type *restrict name##_buffer, ulong name##_bytes
#define BOUND(type, name) ((__global type *)(name##_buffer + name##_bytes / sizeof(type)))
// NOLINTEND(bugprone-macro-parentheses)

// A launch starts at group `first`, and folds its groups into two dimensions. Those past the last
// one store nothing. They must not return before a barrier: PoCL 3.1 then miscompiles the kernel.
INLINE u32 group_index(u32 first)
{
    return first + (u32)(get_group_id(1) * get_num_groups(0) + get_group_id(0));
}

INLINE u32 thread_index(void)
{
    return (u32)get_local_id(0) % THREADS; // tells the compiler the range
}

INLINE u32 divide_up(u32 value, u32 step)
{
    return (value + step - 1) / step;
}

INLINE void spread(float4 vector, float *values)
{
    values[0] = vector.x;
    values[1] = vector.y;
    values[2] = vector.z;
    values[3] = vector.w;
}

#endif
