/* What a program has done to itself, and its children inherit. A driver that fails under such
 * limits may be sound. */
#ifndef PK_OS_CONFINEMENT_H
#define PK_OS_CONFINEMENT_H

#include "os/os.h"

#define OS_LIMITS_SIZE 256

/* Lists the limits that a driver might run into, as "address space 273 MiB, open files 20". With
 * `lifted`, only those that os_lift_limits() would leave. False if there are none. */
bool os_tight_limits(bool lifted, char text[OS_LIMITS_SIZE]);

/* For the helper alone: gives the processes that it starts what room it may. */
void os_lift_limits(void);

/* Whether other programs get the processor first. */
bool os_has_low_priority(void);

#endif
