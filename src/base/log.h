#ifndef PK_LOG_H
#define PK_LOG_H

#include "base/error.h"

struct log {
    pk_log_fn callback; /* NULL: standard error */
    void *user;
    pk_log_level level; /* PK_LOG_DEFAULT: silence */
};

/* Names by pk_log_level, ending with NULL. */
extern const char *const log_level_names[];

PRINTF_LIKE(3) void log_say(const struct log *log, pk_log_level level, const char *format, ...);

#endif
