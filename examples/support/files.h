/* Reading parts of a file, and getting ready to write another. */
#ifndef EXAMPLES_FILES_H
#define EXAMPLES_FILES_H

#include "outputs.h"

#include <stdint.h>
#include <stdio.h>

struct input {
    const char *path;
    FILE *stream;
    uint64_t size;
};

struct input input_open(const char *path);
void input_close(struct input *input);
/* The caller frees the bytes, which are followed by a zero. */
void *input_read(const struct input *input, uint64_t offset, uint64_t bytes);
uint64_t input_read_little_endian(const struct input *input, uint64_t offset, unsigned bytes);

/* Fails now if the output cannot be written, so that no work is lost. */
void prepare_output(struct output *output, const char *input, const char *other_input);

#endif
