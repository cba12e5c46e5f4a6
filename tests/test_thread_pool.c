/* Many callers share one pool, with jobs of every small size. */
#include "support.h"

#include "os/thread_pool.h"

#include <stdatomic.h>
#include <string.h>

#define POOL_THREADS 4
#define CALLERS 3
#define JOBS 600
#define MOST_TASKS 23

struct tally {
    unsigned most;
    unsigned runs[MOST_TASKS];
    atomic_bool is_busy[POOL_THREADS];
};

static atomic_uint mistakes, helped;

static void count_run(void *user, uint64_t task, unsigned thread)
{
    struct tally *tally = user;
    if (thread >= tally->most || thread >= POOL_THREADS ||
        atomic_exchange(&tally->is_busy[thread], true)) {
        mistakes++;
        return;
    }
    tally->runs[task]++;
    helped += thread != 0;
    if (task == 7)
        os_sleep(2e-4); /* so that the others go to sleep, and have to be woken */
    tally->is_busy[thread] = false;
}

static void call(void *pool, uint64_t caller, unsigned worker)
{
    (void)worker;
    for (unsigned job = 0; job < JOBS; job++) {
        struct tally *tally = threads_borrow(pool, sizeof *tally + job);
        memset(tally, 0, sizeof *tally + job);
        uint64_t tasks = (job + caller) % MOST_TASKS;
        tally->most = 1 + job % 6;
        threads_run(pool, tasks, tally->most, count_run, tally);
        for (uint64_t task = 0; task < MOST_TASKS; task++)
            mistakes += tally->runs[task] != (task < tasks);
        threads_give_back(pool, tally);
    }
}

static void each_task_runs_once_and_no_two_threads_share_a_number(void **state)
{
    (void)state;
    struct thread_pool *pool = threads_create(POOL_THREADS);
    os_parallel_for(CALLERS, CALLERS, call, pool);
    threads_destroy(pool);
    assert_int_equal(mistakes, 0);
    assert_true(helped > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_and_no_two_threads_share_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
