/* The log that FAKE_LOG names, and its clock. */
#include "control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int log_file = -1;

__attribute__((constructor)) static void open_log(void)
{
    const char *path = getenv("FAKE_LOG");
    if (path && *path)
        log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

void log_event(const char *format, ...)
{
    on_event(format);
    if (log_file < 0)
        return;
    char detail[400], line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    /* One write, so that the lines of several processes do not mix. */
    int length = snprintf(line, sizeof line, "%s %d %s\n", config.api, (int)getpid(), detail);
    if (write(log_file, line, length) != length)
        perror("FAKE_LOG");
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_until(double seconds)
{
    struct timespec end = {.tv_sec = (time_t)seconds};
    end.tv_nsec = (long)((seconds - (double)end.tv_sec) * 1e9);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
}
