/* Guest kernels on the CPU. Each worker of the pool takes whole groups. For the sake of barriers,
 * a group's threads run on fibers. A fiber goes on to the next thread if its own ends, so a kernel
 * without barriers needs only one. */
#include "bundle/bundle.h"

#include "base/text.h"
#include "bundle/cpu_thread.h"
#include "os/fiber.h"

#include <stdlib.h>
#include <string.h>

#define STACK_BYTES (256 * KIB)
/* Shared memory starts undefined on a GPU, so a kernel must not come to rely on zeros. */
#define UNSET_BYTE 0xA5

struct launch_job {
    const pk_kernel *kernel;
    void (*function)(void *);
    struct cpu_thread first; /* what all threads have in common */
    struct crew *crews;      /* one for each worker */
    _Atomic pk_status status;
    char why[256];
};

struct strand {
    struct cpu_thread thread; /* first, since the kernel hands it back */
    struct crew *crew;
    struct os_fiber *fiber;
};

struct crew {
    struct launch_job *job;
    struct strand *strands;
    void *shared;
    uint32_t group, started, finished;
};

static void note_failure(struct launch_job *job, pk_status status)
{
    pk_status none = PK_OK;
    if (atomic_compare_exchange_strong(&job->status, &none, status))
        TEXT_COPY(job->why, pk_last_error());
}

static void wait_at_barrier(struct cpu_thread *thread)
{
    os_fiber_yield(((struct strand *)thread)->fiber);
}

static void stray(struct cpu_thread *thread, const char *access, unsigned index,
                  unsigned long long count)
{
    struct strand *strand = (struct strand *)thread;
    note_failure(strand->crew->job,
                 FAIL(PK_ERROR_INVALID, "thread %u of group %u takes %s at %u, but there are %llu",
                      thread->index, thread->group, access, index, count));
    os_fiber_yield(strand->fiber);
}

static void run_strand(void *user)
{
    struct strand *strand = user;
    struct crew *crew = strand->crew;
    for (;; os_fiber_yield(strand->fiber)) {
        for (; crew->started < crew->job->kernel->build->threads; crew->finished++) {
            strand->thread.group = crew->group;
            strand->thread.index = crew->started++;
            crew->job->function(&strand->thread);
        }
    }
}

static void resume(struct crew *crew, struct strand *strand)
{
    if (!strand->fiber) {
        *strand = (struct strand){crew->job->first, crew, NULL};
        strand->thread.shared = crew->shared;
        strand->fiber = os_fiber_create(run_strand, strand, STACK_BYTES);
    }
    if (!strand->fiber || !os_fiber_resume(strand->fiber))
        note_failure(crew->job, FAIL_HOST_MEMORY());
}

static void run_group(void *user, uint64_t group, unsigned worker)
{
    struct launch_job *job = user;
    struct crew *crew = &job->crews[worker];
    const struct build *b = job->kernel->build;
    if (job->status)
        return;
    if (!crew->job) {
        *crew = (struct crew){.job = job,
                              .strands = calloc(b->threads, sizeof *crew->strands),
                              .shared = malloc((b->shared_words + 1) * sizeof(u32))};
    }
    if (!crew->strands || !crew->shared) {
        note_failure(job, FAIL_HOST_MEMORY());
        return;
    }
    memset(crew->shared, UNSET_BYTE, b->shared_words * sizeof(u32));
    crew->group = (uint32_t)group;
    crew->started = crew->finished = 0;
    uint32_t used = 0;
    while (crew->started < b->threads && !job->status)
        resume(crew, &crew->strands[used++]);
    while (!crew->finished && !job->status)
        for (uint32_t i = 0; i < used && !job->status; i++)
            resume(crew, &crew->strands[i]);
    if (crew->finished != b->threads)
        note_failure(job, FAIL(PK_ERROR_INVALID,
                               "%u threads of group %u wait at a barrier that the others skip",
                               b->threads - crew->finished, crew->group));
}

pk_status guest_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    const pk_kernel *kernel = kernel_of_row(row);
    const struct launch_params *p = launch_params(c);
    struct launch_job job = {
        .kernel = kernel,
        .function = kernel->function,
        .first = {.arguments = p->block, .barrier = wait_at_barrier, .stray = stray},
    };
    if (!job.function)
        return FAIL(PK_ERROR_UNAVAILABLE,
                    "the CPU needs the bundle's C file to be compiled into the program");
    for (unsigned slot = 0; slot < c->rank; slot++) {
        job.first.buffers[slot] = c->operands[slot].data.host;
        job.first.bytes[slot] = c->extents[slot];
    }
    unsigned workers = (unsigned)min_u64(threads_count(threads), p->groups);
    if (!(job.crews = calloc(workers, sizeof *job.crews)))
        return FAIL_HOST_MEMORY();
    threads_run(threads, p->groups, workers, run_group, &job);
    for (struct crew *crew = job.crews; crew < job.crews + workers; crew++) {
        for (uint32_t i = 0; crew->strands && i < kernel->build->threads; i++)
            os_fiber_destroy(crew->strands[i].fiber);
        free(crew->strands);
        free(crew->shared);
    }
    free(job.crews);
    return job.status == PK_OK ? PK_OK : FAIL(job.status, "%s", job.why);
}
