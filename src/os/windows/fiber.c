#include "os/fiber.h"

#include "os/windows/win32.h"

#include <stdlib.h>

struct os_fiber {
    void *own, *resumer;
    void (*run)(void *user);
    void *user;
};

static void WINAPI start(void *parameter)
{
    const struct os_fiber *fiber = parameter;
    fiber->run(fiber->user);
}

struct os_fiber *os_fiber_create(void (*run)(void *user), void *user, size_t stack_bytes)
{
    struct os_fiber *fiber = malloc(sizeof *fiber);
    if (!fiber)
        return NULL;
    *fiber = (struct os_fiber){CreateFiberEx(0, stack_bytes, 0, start, fiber), NULL, run, user};
    if (fiber->own)
        return fiber;
    free(fiber);
    return NULL;
}

void os_fiber_destroy(struct os_fiber *fiber)
{
    if (fiber)
        DeleteFiber(fiber->own);
    free(fiber);
}

/* GCC 12 takes this read of the thread's own block for one past an array. */
#pragma GCC diagnostic ignored "-Warray-bounds"

/* The thread is the caller's, so it is left as it was found. */
bool os_fiber_resume(struct os_fiber *fiber)
{
    bool was_fiber = IsThreadAFiber();
    fiber->resumer = was_fiber ? GetCurrentFiber() : ConvertThreadToFiber(NULL);
    if (!fiber->resumer)
        return false;
    SwitchToFiber(fiber->own);
    return was_fiber || ConvertFiberToThread();
}

void os_fiber_yield(struct os_fiber *fiber)
{
    SwitchToFiber(fiber->resumer);
}
