/* These go to the registers, since fegetenv() and fesetenv() take as long as a small call. */
#include "os/float_mode.h"

#include <fenv.h>

#if defined(__x86_64__)

/* The control bits of MXCSR, and above them the x87's, by which the C library rounds its text. */
#define SSE_FLAGS 0x3FU
#define X87_MASKS 0x3FU
#define DEFAULT_MODE (0x1F80U | (uint64_t)0x37F << 32)

static os_float_mode read_mode(void)
{
    uint32_t sse = 0;
    uint16_t x87 = 0;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & ~SSE_FLAGS) | (uint64_t)x87 << 32;
}

static void write_mode(os_float_mode mode)
{
    uint32_t sse = 0;
    uint16_t x87 = (uint16_t)(mode >> 32);
    __asm__ volatile("stmxcsr %0" : "=m"(sse));
    sse = (sse & SSE_FLAGS) | (uint32_t)mode;
    /* On the x87, an exception that was noted while it was masked would trap once it is not. */
    if (~x87 & X87_MASKS)
        __asm__ volatile("fnclex");
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}

#elif defined(__aarch64__)

#define DEFAULT_MODE 0

static os_float_mode read_mode(void)
{
    os_float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void write_mode(os_float_mode mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else

/* Standard C knows only the direction of rounding. */
#define DEFAULT_MODE FE_TONEAREST

static os_float_mode read_mode(void)
{
    return (os_float_mode)fegetround();
}

static void write_mode(os_float_mode mode)
{
    fesetround((int)mode);
}

#endif

/* One entry point may call another, which then finds the default mode and leaves this alone. */
static _Thread_local os_float_mode callers_mode = DEFAULT_MODE;

static os_float_mode change_to(os_float_mode mode)
{
    os_float_mode before = read_mode();
    if (before != mode)
        write_mode(mode);
    return before;
}

os_float_mode os_float_mode_enter(void)
{
    os_float_mode before = change_to(DEFAULT_MODE);
    if (before != DEFAULT_MODE)
        callers_mode = before;
    return before;
}

void os_float_mode_leave(const os_float_mode *before)
{
    change_to(*before);
    if (*before != DEFAULT_MODE)
        callers_mode = DEFAULT_MODE;
}

os_float_mode os_float_mode_enter_callers(void)
{
    return change_to(callers_mode);
}
