#include "os/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Below the stack, so that an overflow is a crash and no wrong result. No page is larger. */
#define GUARD_BYTES 65536

struct os_fiber {
    ucontext_t own, resumer;
    void (*run)(void *user);
    void *user;
    char *memory;
    size_t size;
};

/* makecontext() passes no pointers. */
static _Thread_local struct os_fiber *resumed;

static void start(void)
{
    resumed->run(resumed->user);
}

/* Apart, since compilers take getcontext() to return twice. */
static __attribute__((noinline)) bool capture(ucontext_t *context)
{
    return getcontext(context) == 0;
}

struct os_fiber *os_fiber_create(void (*run)(void *user), void *user, size_t stack_bytes)
{
    struct os_fiber *fiber = malloc(sizeof *fiber);
    if (!fiber)
        return NULL;
    *fiber = (struct os_fiber){.run = run, .user = user, .size = GUARD_BYTES + stack_bytes};
    fiber->memory = mmap(NULL, fiber->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fiber->memory == MAP_FAILED ||
        mprotect(fiber->memory + GUARD_BYTES, stack_bytes, PROT_READ | PROT_WRITE) != 0 ||
        !capture(&fiber->own)) {
        os_fiber_destroy(fiber);
        return NULL;
    }
    fiber->own.uc_stack = (stack_t){.ss_sp = fiber->memory + GUARD_BYTES, .ss_size = stack_bytes};
    makecontext(&fiber->own, start, 0);
    return fiber;
}

void os_fiber_destroy(struct os_fiber *fiber)
{
    if (fiber && fiber->memory != MAP_FAILED)
        munmap(fiber->memory, fiber->size);
    free(fiber);
}

bool os_fiber_resume(struct os_fiber *fiber)
{
    resumed = fiber;
    return swapcontext(&fiber->resumer, &fiber->own) == 0;
}

void os_fiber_yield(struct os_fiber *fiber)
{
    (void)swapcontext(&fiber->own, &fiber->resumer);
}
