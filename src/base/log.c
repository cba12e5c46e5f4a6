#include "base/log.h"

#include "os/float_mode.h"

#include <stdarg.h>
#include <stdio.h>

const char *const log_level_names[] = {"off", "error", "warning", "info", "debug", NULL};

void log_say(const struct log *log, pk_log_level level, const char *format, ...)
{
    if (level > log->level)
        return;
    char text[2 * ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    os_float_mode ours = os_float_mode_enter_callers();
    if (log->callback)
        log->callback(log->user, level, text);
    else
        fprintf(stderr, "portkern %s: %s\n", log_level_names[level], text);
    os_float_mode_leave(&ours);
}
