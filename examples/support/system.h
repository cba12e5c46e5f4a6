/* What the examples do differently on Windows. */
#ifndef EXAMPLES_SYSTEM_H
#define EXAMPLES_SYSTEM_H

#include <stdio.h>

#ifdef _WIN32
#define PRINTF_LIKE(format_at)                                                                     \
    __attribute__((format(__MINGW_PRINTF_FORMAT, format_at, (format_at) + 1)))
#else
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#endif

const char *system_program_name(void);
double system_seconds(void); /* by a clock that never goes back */

#endif
