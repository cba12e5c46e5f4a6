/* Messages, progress and JSON. Results go to standard output, all else to standard error. */
#ifndef PORTBENCH_CONSOLE_H
#define PORTBENCH_CONSOLE_H

#include "base/error.h"
#include "select/json.h"

#include <cjson/cJSON.h>
#include <stdio.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,      /* a wrong result or a failed check */
    EXIT_USAGE = 2,       /* bad usage or input */
    EXIT_UNAVAILABLE = 3, /* the backend or device cannot be used */
    EXIT_INTERRUPTED = 130,
};

/* Prints "portbench: ..." on standard error, and returns `status`. */
PRINTF_LIKE(2) int complain(int status, const char *format, ...);
/* The same for the library's last error. */
int complain_of(pk_status status);

/* Writes out standard output. If it has ever failed, this says so once and gives EXIT_FAILED. */
int flush_results(void);

void show_progress(const char *what, const char *where);
void clear_progress(void);

/* Prints a line of text, folded to fit. Lines after the first are indented two more. */
PRINTF_LIKE(2) void print_wrapped(int indent, const char *format, ...);

/* The same without folding, and with no blanks at its end. */
PRINTF_LIKE(2) void print_unfolded(int indent, const char *format, ...);

/* A pk_log_fn. A warning that several processes give is printed once. */
void print_log(void *user, pk_log_level level, const char *message);

/* Prints and deletes. */
int print_json(cJSON *root);
/* Adds cleaned text; does nothing if it is empty. */
void json_text(cJSON *object, const char *name, const char *text);
/* `items` end with NULL. */
cJSON *json_list(cJSON *object, const char *name, const char *const *items);

#endif
