/* The manifest makes UTF-8 the code page, so arguments and paths need no conversion. */
#include "../system.h"

#include <stdlib.h>
#include <string.h>
#include <windows.h>

const char *system_program_name(void)
{
    const char *slash = strrchr(_pgmptr, '\\');
    return slash ? slash + 1 : _pgmptr;
}

double system_seconds(void)
{
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&each_second);
    return (double)ticks.QuadPart / (double)each_second.QuadPart;
}
