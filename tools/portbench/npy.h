/* numpy's .npy files. */
#ifndef PK_NPY_H
#define PK_NPY_H

#include "base/error.h"

#include <stdbool.h>

#define NPY_MAX_RANK 8

/* Dense values in row-major order. */
struct array {
    unsigned rank;
    uint64_t shape[NPY_MAX_RANK];
    uint64_t count;
    pk_type type;    /* f32, f16, i8 or i32 */
    void *values;    /* to free */
    bool was_double; /* and has been rounded */
};

/* Takes formats 1 to 3, in either byte order and either axis order. float64 becomes f32. */
pk_status npy_parse(const char *bytes, size_t size, struct array *array);
pk_status npy_read(const char *path, struct array *array);

/* Sets the count and allocates the values for the shape and the type. */
pk_status array_allocate(struct array *array);
/* Turns f16 into f32, and leaves the other types alone. */
pk_status array_widen(struct array *array);
/* As numpy names it, such as "float16". */
const char *array_type_name(const struct array *array);
void array_shape_text(const struct array *array, char *text, size_t size);

/* What comes before the values in a file. Gives its size. */
#define NPY_HEADER_ROOM 512
size_t npy_header(const struct array *array, char header[NPY_HEADER_ROOM]);

#endif
