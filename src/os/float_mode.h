/* A thread's floating-point mode: the direction of rounding, what becomes of subnormal numbers, and
 * which exceptions trap. The library's arithmetic, its tests of drivers and the drivers themselves
 * are right only in the default mode, and a thread passes its mode on to those that it starts. */
#ifndef PK_OS_FLOAT_MODE_H
#define PK_OS_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t os_float_mode;

/* Changes to the default mode, and gives the one before. */
os_float_mode os_float_mode_enter(void);
/* Brings that back, also if a driver has changed the mode meanwhile. */
void os_float_mode_leave(const os_float_mode *before);

/* For an entry point: the default mode holds from here to the end of the block. It takes a few
 * nanoseconds if the thread is in that mode already. */
#define USE_DEFAULT_FLOAT_MODE()                                                                   \
    __attribute__((cleanup(os_float_mode_leave), unused)) const os_float_mode mode_before =        \
        os_float_mode_enter()

/* For a call back into the program: changes to the mode in which it has called the library, and
 * gives the one to leave to. */
os_float_mode os_float_mode_enter_callers(void);

#endif
