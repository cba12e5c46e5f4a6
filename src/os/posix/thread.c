#include "os/platform.h"

#include <signal.h>
#include <time.h>

double os_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void os_sleep(double seconds)
{
    struct timespec pause = {.tv_sec = (time_t)seconds};
    pause.tv_nsec = (long)((seconds - (double)pause.tv_sec) * 1e9);
    nanosleep(&pause, NULL);
}

void os_after_fork(atomic_flag *is_set_up, void (*in_child)(void))
{
    if (!atomic_flag_test_and_set(is_set_up))
        pthread_atfork(NULL, NULL, in_child);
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

bool platform_thread_start(struct os_thread *thread, bool deaf)
{
    sigset_t all, before;
    sigfillset(&all);
    /* A fault comes to the thread that made it. Blocked, it would pass over the program's handler.
     */
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, deaf ? &all : NULL, &before);
    bool started = pthread_create(&thread->handle, NULL, run_thread, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

void platform_thread_join(struct os_thread *thread)
{
    pthread_join(thread->handle, NULL);
}

void platform_condition_wait(os_condition *condition, os_mutex *mutex)
{
    pthread_cond_wait(condition, mutex);
}

void platform_condition_wake(os_condition *condition, unsigned threads)
{
    if (threads == WAKE_ALL)
        pthread_cond_broadcast(condition);
    else
        while (threads--)
            pthread_cond_signal(condition);
}
