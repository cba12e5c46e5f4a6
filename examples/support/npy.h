/* NumPy's .npy files. */
#ifndef EXAMPLES_NPY_H
#define EXAMPLES_NPY_H

#include "files.h"
#include "shape.h"

/* Reads finite floats of any size and order into a row-major matrix, which the caller frees. The
 * file may have a further first axis of extent 1. */
float *npy_read_matrix(const char *path, uint64_t rows, uint64_t columns);

void npy_write(const struct output *output, const float *values, struct shape shape);

#endif
