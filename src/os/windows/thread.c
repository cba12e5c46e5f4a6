#include "os/windows/win32.h"

#include <math.h>
#include <process.h>

/* As on Linux. The default is whatever the program was linked with. */
#define STACK_BYTES (8 << 20)

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 2
#endif

_Static_assert(sizeof(os_mutex) == sizeof(SRWLOCK), "an os_mutex is an SRWLOCK");

double os_now(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

void win32_wait(HANDLE event, double seconds)
{
    if (isinf(seconds)) {
        WaitForSingleObject(event, INFINITE);
        return;
    }
    /* A plain wait lasts for a tick of 16 ms, which is longer than most kernels take. */
    HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER from_now = {.QuadPart = -(LONGLONG)ceil(seconds * 1e7)};
    if (timer && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE))
        WaitForMultipleObjects(event ? 2 : 1, (HANDLE[]){timer, event}, FALSE, INFINITE);
    else
        WaitForSingleObject(event ? event : GetCurrentThread(), (DWORD)ceil(seconds * 1e3));
    if (timer)
        CloseHandle(timer);
}

void os_sleep(double seconds)
{
    if (seconds > 0)
        win32_wait(NULL, seconds);
}

void os_after_fork(atomic_flag *is_set_up, void (*in_child)(void))
{
    (void)is_set_up, (void)in_child;
}

void os_mutex_init(os_mutex *mutex)
{
    InitializeSRWLock((SRWLOCK *)mutex);
}

void os_mutex_destroy(os_mutex *mutex)
{
    (void)mutex;
}

void os_lock(os_mutex *mutex)
{
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_unlock(os_mutex *mutex)
{
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

static unsigned __stdcall run_thread(void *argument)
{
    struct os_thread *thread = argument;
    thread->run(thread->user);
    return 0;
}

bool platform_thread_start(struct os_thread *thread, bool deaf)
{
    (void)deaf; /* Ctrl-C gets a thread of its own */
    uintptr_t handle = _beginthreadex(NULL, STACK_BYTES, run_thread, thread,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    thread->handle = (HANDLE)handle; /* NOLINT(performance-no-int-to-ptr) */
    return handle;
}

void platform_thread_join(struct os_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void platform_condition_wait(os_condition *condition, os_mutex *mutex)
{
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void platform_condition_wake(os_condition *condition, unsigned threads)
{
    if (threads == WAKE_ALL)
        WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
    else
        while (threads--)
            WakeConditionVariable((CONDITION_VARIABLE *)condition);
}
