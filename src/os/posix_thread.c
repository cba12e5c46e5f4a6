#include "os/os.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define MAX_WORKERS 256

double os_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

uint64_t os_date(void)
{
    return (uint64_t)time(NULL);
}

void os_sleep(double seconds)
{
    struct timespec pause = {.tv_sec = (time_t)seconds};
    pause.tv_nsec = (long)((seconds - (double)pause.tv_sec) * 1e9);
    nanosleep(&pause, NULL);
}

void os_mutex_init(os_mutex *mutex)
{
    pthread_mutex_init(mutex, NULL);
}

void os_mutex_destroy(os_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void os_lock(os_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

void os_unlock(os_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

static void *run_thread(void *argument)
{
    struct os_thread *thread = argument;
    thread->run(thread->user);
    return NULL;
}

void os_thread_start(struct os_thread *thread, void (*run)(void *user), void *user)
{
    *thread = (struct os_thread){.run = run, .user = user};
    thread->started = pthread_create(&thread->handle, NULL, run_thread, thread) == 0;
}

void os_thread_finish(struct os_thread *thread)
{
    if (thread->started)
        pthread_join(thread->handle, NULL);
    else if (thread->run)
        thread->run(thread->user);
}

struct crew {
    uint64_t count;
    os_task_fn run;
    void *user;
    _Atomic uint64_t next_task;
    atomic_uint next_worker;
};

static void *work(void *argument)
{
    struct crew *crew = argument;
    unsigned worker = crew->next_worker++;
    for (uint64_t task = crew->next_task++; task < crew->count; task = crew->next_task++)
        crew->run(crew->user, task, worker);
    return NULL;
}

void os_parallel_for(uint64_t count, unsigned workers, os_task_fn run, void *user)
{
    struct crew crew = {.count = count, .run = run, .user = user};
    pthread_t threads[MAX_WORKERS];
    unsigned started = 0;
    if (workers > 1 && count > 1) {
        /* The caller's signals must not land on our threads. */
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        /* A thread that cannot start only leaves more for the others. */
        while (started + 1 < workers && started + 1 < count && started < MAX_WORKERS &&
               pthread_create(&threads[started], NULL, work, &crew) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    work(&crew);
    while (started)
        pthread_join(threads[--started], NULL);
}
