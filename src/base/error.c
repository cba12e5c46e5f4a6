#include "base/error.h"

#include "base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[ERROR_TEXT_SIZE];

void error_set(const char *format, ...)
{
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *pk_last_error(void)
{
    return message;
}

const char *pk_status_name(pk_status status)
{
    static const char *const names[] = {
        [PK_OK] = "ok",
        [PK_ERROR_INVALID] = "invalid argument",
        [PK_ERROR_UNSUPPORTED] = "unsupported",
        [PK_ERROR_UNAVAILABLE] = "unavailable",
        [PK_ERROR_OUT_OF_MEMORY] = "out of memory",
        [PK_ERROR_BUSY] = "device busy",
        [PK_ERROR_TIMEOUT] = "timed out",
        [PK_ERROR_LOST] = "device lost",
        [PK_ERROR_WRONG_RESULT] = "wrong result",
        [PK_ERROR_DRIVER] = "driver failure",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown status";
}
