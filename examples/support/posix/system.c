#include "../system.h"

#include <errno.h>
#include <time.h>

const char *system_program_name(void)
{
    return program_invocation_short_name;
}

double system_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}
