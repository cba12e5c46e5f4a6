/* Arrays of floats in .npy files. */
#ifndef EXAMPLES_ARRAYS_H
#define EXAMPLES_ARRAYS_H

#include "files.h"
#include "shape.h"

/* Reads finite floats of any size and order into a row-major matrix, which the caller frees. The
 * file may have a further first axis of extent 1. */
float *read_matrix(const char *path, uint64_t rows, uint64_t columns);

void write_floats(const struct output *output, const float *values, struct shape shape);

#endif
