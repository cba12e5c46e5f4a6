/* Running a launch, a group at a time. For the sake of barriers, each of its threads is a
 * fiber. They switch with the compiler's own setjmp: swapcontext makes a system call each time. */
#include "kernels.h"
#include "thread.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#define STACK_BYTES (64 << 10)

struct fiber {
    void *resume[5];
    bool started, finished;
};

struct place threadIdx, blockIdx, gridDim;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct call *running;
static struct fiber fibers[MAX_THREADS];
static void *scheduler[5];

/* The builtin may not be in the function that it returns to. */
static __attribute__((noinline)) void jump(void **to)
{
    __builtin_longjmp(to, 1);
}

__attribute__((noinline)) void wait_at_barrier(void)
{
    if (!__builtin_setjmp(fibers[threadIdx.x].resume))
        jump(scheduler);
}

/* A fiber lasts as long as the process, and runs one thread of every group. */
static void fiber_main(void)
{
    for (;;) {
        running->entry.family->invoke(running);
        fibers[threadIdx.x].finished = true;
        wait_at_barrier();
    }
}

static __attribute__((noinline)) void start_fiber(void)
{
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_stack.ss_sp =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (context.uc_stack.ss_sp == MAP_FAILED)
        abort();
    makecontext(&context, fiber_main, 0);
    fibers[threadIdx.x].started = true;
    setcontext(&context);
}

static __attribute__((noinline)) void run_to_barrier(void)
{
    if (__builtin_setjmp(scheduler))
        return;
    if (fibers[threadIdx.x].started)
        jump(fibers[threadIdx.x].resume);
    start_fiber();
}

static void run_group_on_fibers(unsigned threads)
{
    for (unsigned i = 0; i < threads; i++)
        fibers[i].finished = false;
    for (unsigned left = threads; left;) {
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {
            if (fibers[threadIdx.x].finished)
                continue;
            run_to_barrier();
            left -= fibers[threadIdx.x].finished;
        }
    }
}

void kernel_run(const struct call *call)
{
    pthread_mutex_lock(&lock);
    running = call;
    gridDim = (struct place){call->groups[0], call->groups[1]};
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++) {
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            run_group_on_fibers(call->threads);
    }
    running = NULL;
    pthread_mutex_unlock(&lock);
}
