/* The text of a failure. */
#ifndef KATAGO_ERROR_H
#define KATAGO_ERROR_H

#include "katago.h"

#define KATAGO_ERROR_SIZE 1024

#define TRY(call)                                                                                  \
    do {                                                                                           \
        pk_status status_ = (call);                                                                \
        if (status_ != PK_OK)                                                                      \
            return status_;                                                                        \
    } while (0)

__attribute__((format(printf, 1, 2))) void katago_set_error(const char *format, ...);
#define FAIL(status, ...) (katago_set_error(__VA_ARGS__), (status))
#define FAIL_MEMORY() FAIL(PK_ERROR_OUT_OF_MEMORY, "out of memory on the host")

/* Passes on the status of a call of portkern's, with its text. */
static inline pk_status checked(pk_status status)
{
    return status == PK_OK ? PK_OK : FAIL(status, "%s", pk_last_error());
}

#endif
