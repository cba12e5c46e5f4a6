/* What differs between compilers and object formats. */
#ifndef PK_OS_COMPILER_H
#define PK_OS_COMPILER_H

/* In a loop that waits for another thread, which may share the core. */
#if defined(__x86_64__)
#define OS_SPIN_PAUSE() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define OS_SPIN_PAUSE() __extension__({ __asm__ volatile("yield"); })
#else
#define OS_SPIN_PAUSE() ((void)0)
#endif

/* For vectors of integers: picks lanes of two. gcc had no __builtin_shufflevector before
 * version 12. */
#if defined(__clang__) || __GNUC__ >= 12
#define OS_SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define OS_SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (__typeof__(x)){__VA_ARGS__})
#endif

/* To MinGW's gcc, plain `printf` means Microsoft's, which has no %zu. The build uses MinGW's own.
 */
#if defined(_WIN32) && !defined(__clang__)
#define OS_PRINTF(format_at, values_at) __attribute__((format(gnu_printf, format_at, values_at)))
#else
#define OS_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#endif

/* Assembly around constant data, and the attribute of a label in it. */
#ifdef _WIN32
#define OS_BEGIN_CONSTANTS ".section .rdata,\"dr\"\n"
#define OS_END_CONSTANTS ".text"
#define OS_HIDDEN
#else
#define OS_BEGIN_CONSTANTS ".pushsection .rodata\n"
#define OS_END_CONSTANTS ".popsection"
#define OS_HIDDEN __attribute__((visibility("hidden")))
#endif

#endif
