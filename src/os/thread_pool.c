/* The caller that leads a job offers seats at it, and takes tasks itself. It never waits for a
 * thread to wake: when the tasks run out, it withdraws the seats that are left. */
#include "os/thread_pool.h"

#include "os/platform.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The next step of a network usually comes sooner than a thread could sleep and wake again. */
#define SPIN_SECONDS 100e-6
#define BLOCK_HEAD 64 /* holds its size, and keeps the rest aligned */

struct job {
    uint64_t count;
    os_task_fn run;
    void *user;
    _Atomic uint64_t next;
};

/* Where threads wait for something that the others change without a lock. */
struct bell {
    os_condition condition;
    atomic_uint sleepers;
};

struct thread_pool {
    unsigned count;
    _Atomic(char *) spare_block;
    /* The process of the thread that leads, or 0. One that a parent has left there holds nothing.
     */
    atomic_ulong leader;

    struct job *job;
    atomic_uint seats, working;
    atomic_bool ends;
    os_mutex lock;
    struct bell has_seats, is_done;

    unsigned long process; /* that has the threads */
    unsigned started;
    struct os_thread threads[];
};

static void await(struct thread_pool *pool, struct bell *bell,
                  bool (*has_come)(const struct thread_pool *))
{
    for (double end = os_now() + SPIN_SECONDS; os_now() < end; OS_SPIN_PAUSE())
        if (has_come(pool))
            return;
    os_lock(&pool->lock);
    bell->sleepers++;
    while (!has_come(pool))
        platform_condition_wait(&bell->condition, &pool->lock);
    bell->sleepers--;
    os_unlock(&pool->lock);
}

static void ring(struct thread_pool *pool, struct bell *bell, unsigned wanted)
{
    if (!bell->sleepers)
        return;
    os_lock(&pool->lock);
    platform_condition_wake(&bell->condition, wanted < bell->sleepers ? wanted : WAKE_ALL);
    os_unlock(&pool->lock);
}

static bool is_needed(const struct thread_pool *pool)
{
    return pool->seats || pool->ends;
}

static bool is_idle(const struct thread_pool *pool)
{
    return !pool->working;
}

/* Its number, or 0 if none is left. */
static unsigned take_seat(struct thread_pool *pool)
{
    unsigned seat = pool->seats;
    while (seat && !atomic_compare_exchange_weak(&pool->seats, &seat, seat - 1))
        continue;
    return seat;
}

static void serve(void *user)
{
    struct thread_pool *pool = user;
    for (await(pool, &pool->has_seats, is_needed); !pool->ends;
         await(pool, &pool->has_seats, is_needed)) {
        pool->working++;
        unsigned seat = take_seat(pool);
        struct job *job = seat ? pool->job : NULL;
        for (uint64_t task; job && (task = job->next++) < job->count;)
            job->run(job->user, task, seat);
        if (!--pool->working)
            ring(pool, &pool->is_done, 1);
    }
}

/* Also after fork(), which copies the pool in any state, but none of its threads. */
static void start_afresh(struct thread_pool *pool, unsigned long process)
{
    pool->process = process;
    pool->started = 0;
    pool->seats = 0;
    pool->working = 0;
    pool->has_seats = (struct bell){OS_CONDITION_INIT, 0};
    pool->is_done = (struct bell){OS_CONDITION_INIT, 0};
    os_mutex_init(&pool->lock);
}

static bool try_to_lead(struct thread_pool *pool, unsigned long process, struct job *job,
                        unsigned seats)
{
    unsigned long leader = pool->leader;
    if (leader == process || !atomic_compare_exchange_strong(&pool->leader, &leader, process))
        return false;
    if (pool->process != process)
        start_afresh(pool, process);
    pool->job = job;
    pool->seats = seats;
    ring(pool, &pool->has_seats, seats);
    /* A thread that cannot start only leaves more for the others. */
    for (; pool->started < seats; pool->started++) {
        pool->threads[pool->started] = (struct os_thread){.run = serve, .user = pool};
        if (!platform_thread_start(&pool->threads[pool->started], true))
            break;
    }
    return true;
}

void threads_run(struct thread_pool *pool, uint64_t count, unsigned most, os_task_fn run,
                 void *user)
{
    struct job job = {count, run, user, 0};
    most = most < threads_count(pool) ? most : threads_count(pool);
    unsigned long process = most > 1 && count > 1 ? os_process_id() : 0;
    bool leads = false;
    for (uint64_t task; (task = job.next++) < count; run(user, task, 0)) {
        uint64_t wanted = count - task < most ? count - task : most;
        if (!leads && wanted > 1)
            leads = try_to_lead(pool, process, &job, (unsigned)wanted - 1);
    }
    if (!leads)
        return;
    pool->seats = 0;
    await(pool, &pool->is_done, is_idle);
    pool->leader = 0;
}

struct thread_pool *threads_create(unsigned count)
{
    count = count < MOST_POOL_THREADS ? count : MOST_POOL_THREADS;
    struct thread_pool *pool = calloc(1, sizeof *pool + count * sizeof *pool->threads);
    if (!pool)
        return NULL;
    pool->count = count;
    start_afresh(pool, os_process_id());
    return pool;
}

void threads_destroy(struct thread_pool *pool)
{
    if (!pool)
        return;
    if (pool->process == os_process_id()) {
        pool->ends = true;
        ring(pool, &pool->has_seats, WAKE_ALL);
        while (pool->started)
            platform_thread_join(&pool->threads[--pool->started]);
        os_mutex_destroy(&pool->lock);
    }
    os_aligned_free(pool->spare_block);
    free(pool);
}

unsigned threads_count(const struct thread_pool *pool)
{
    return pool ? pool->count : 1;
}

unsigned threads_for(const struct thread_pool *pool, double seconds)
{
    double wanted = seconds / SECONDS_FOR_A_THREAD;
    return wanted < 1 ? 1 : wanted < threads_count(pool) ? (unsigned)wanted : threads_count(pool);
}

void *threads_borrow(struct thread_pool *pool, uint64_t bytes)
{
    char *block = pool ? atomic_exchange(&pool->spare_block, NULL) : NULL;
    if (block && *(uint64_t *)block >= bytes)
        return block + BLOCK_HEAD;
    os_aligned_free(block);
    block = bytes < UINT64_MAX - BLOCK_HEAD ? os_aligned_alloc(bytes + BLOCK_HEAD) : NULL;
    if (!block)
        return NULL;
    *(uint64_t *)block = bytes;
    return block + BLOCK_HEAD;
}

void threads_give_back(struct thread_pool *pool, void *memory)
{
    char *block = (char *)memory - BLOCK_HEAD;
    os_aligned_free(pool ? atomic_exchange(&pool->spare_block, block) : block);
}
