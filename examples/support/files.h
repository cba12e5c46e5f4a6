/* Reading parts of a file, and writing one that appears whole or not at all. */
#ifndef EXAMPLES_FILES_H
#define EXAMPLES_FILES_H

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

/* Fails now if output_write() could not create the file, so that no work is lost. */
void output_check(const char *path);
void output_write(const char *path, const void *header, size_t header_size, const void *data,
                  size_t data_size);

#endif
