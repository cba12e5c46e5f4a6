/* The threads that compute for one context. They start when a job first needs them, and sleep
 * between jobs. The child of a fork() starts its own. NULL stands for the caller's thread alone. */
#ifndef PK_OS_THREAD_POOL_H
#define PK_OS_THREAD_POOL_H

#include "os/os.h"

#define MOST_POOL_THREADS 1024

/* Work that is shorter than this is done before another thread could help. */
#define SECONDS_FOR_A_THREAD 15e-6

struct thread_pool;

/* The count includes the caller's thread. NULL if out of memory. */
struct thread_pool *threads_create(unsigned count);
void threads_destroy(struct thread_pool *pool);

unsigned threads_count(const struct thread_pool *pool);
/* How many of them should share work that takes one so long. */
unsigned threads_for(const struct thread_pool *pool, double seconds);

/* Runs tasks 0 to count - 1 on at most `most` threads, which are numbered from 0. While the pool
 * serves another caller, this one works alone. So a task must never wait for another. */
void threads_run(struct thread_pool *pool, uint64_t count, unsigned most, os_task_fn run,
                 void *user);

/* Memory for a job, aligned for any vector; NULL if there is none. The pool keeps one block between
 * jobs, since fresh pages would cost a small job more than its arithmetic. */
void *threads_borrow(struct thread_pool *pool, uint64_t bytes);
void threads_give_back(struct thread_pool *pool, void *memory);

#endif
