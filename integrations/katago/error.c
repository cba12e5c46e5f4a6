#include "error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char text[KATAGO_ERROR_SIZE];

const char *katago_last_error(void)
{
    return text;
}

void katago_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
}
