/* Functions with stacks of their own, which take turns on one thread. */
#ifndef PK_OS_FIBER_H
#define PK_OS_FIBER_H

#include "os/os.h"

struct os_fiber;

/* `run` starts at the first resume, and must never return. NULL if out of memory. */
struct os_fiber *os_fiber_create(void (*run)(void *user), void *user, size_t stack_bytes);
void os_fiber_destroy(struct os_fiber *fiber); /* wherever it has got to; it may be NULL */

/* Runs it until it yields. False if out of memory. */
bool os_fiber_resume(struct os_fiber *fiber);
void os_fiber_yield(struct os_fiber *fiber);

#endif
