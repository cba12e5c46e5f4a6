/* The files that portbench and the examples write for the user. docs/portbench.md has the rules.
 * Paths are UTF-8. */
#ifndef OUTPUTS_H
#define OUTPUTS_H

#include <stdbool.h>
#include <stddef.h>

#define OUTPUT_PATH_MAX 4096

struct output {
    const char *path; /* NULL if it is not wanted */
    int descriptor;   /* if the path names one, a copy of it; otherwise -1 */
};

/* What is wrong, as in "cannot write PATH: CAUSE". */
struct output_refusal {
    const char *path;
    char cause[OUTPUT_PATH_MAX + 64];
};

/* Call this before any work, with the paths set. It refuses an output that cannot be written, or
 * that is the same file as an input or as another output. An input may be NULL. If an output is
 * standard output, all that is printed from now on goes to standard error. */
bool outputs_prepare(struct output *outputs, size_t count, const char *const *inputs,
                     size_t input_count, struct output_refusal *refusal);

/* Writes head then body. A failure sets errno. */
bool output_write(const struct output *output, const void *head, size_t head_size, const void *body,
                  size_t body_size);

/* Whether the path leads to a descriptor, a pipe or a device. */
bool output_is_stream(const char *path);

#endif
