/* Arrays of floats in .npy files. */
#ifndef EXAMPLES_ARRAYS_H
#define EXAMPLES_ARRAYS_H

#include "files.h"
#include "shape.h"

struct float_file {
    struct input input;
    struct npy_header header;
    struct npy_array array; /* without its values */
};

struct float_file float_file_open(const char *path);
_Noreturn void float_file_refuse_shape(const struct float_file *file, const char *needed);
/* Closes the file. The caller frees the values. An error counts them in rows of `columns`. */
float *float_file_read(struct float_file *file, uint64_t columns);

/* Reads finite floats of any size and order into a row-major matrix, which the caller frees. The
 * file may have a further first axis of extent 1. */
float *read_matrix(const char *path, uint64_t rows, uint64_t columns);

void write_floats(const struct output *output, const float *values, struct shape shape);

#endif
