/* NumPy's .npy files, for portbench and the examples. Of the library it needs only the header. */
#ifndef NPY_H
#define NPY_H

#include "outputs.h"

#include <portkern.h>

#include <stdbool.h>

#define NPY_MAX_RANK 8
#define NPY_LONGEST_HEADER (12 + 65535)
#define NPY_SHAPE_TEXT_SIZE (NPY_MAX_RANK * 22 + 4)

/* Dense values in row-major order. */
struct npy_array {
    unsigned rank;
    uint64_t shape[NPY_MAX_RANK];
    uint64_t count;
    pk_type type;    /* f32, f16, i8 or i32 */
    void *values;    /* the caller's */
    bool was_double; /* and has been rounded */
};

/* Both give UINT64_MAX if the shape overflows. */
uint64_t npy_count(const struct npy_array *array);
uint64_t npy_bytes(const struct npy_array *array);
/* As NumPy names it, such as "float16". */
const char *npy_type_name(const struct npy_array *array);
/* As Python writes a tuple. */
void npy_shape_text(unsigned rank, const uint64_t *shape, char text[NPY_SHAPE_TEXT_SIZE]);

/* How a file keeps its values. */
struct npy_header {
    size_t size; /* the values fill the rest of the file */
    size_t element_bytes;
    bool swapped, fortran;
    char why[160]; /* the file is refused, as in "FILE: it is empty" */
};

/* Takes formats 1 to 3, in either byte order and either axis order. `start` is the whole file, or
 * at least NPY_LONGEST_HEADER bytes of it. Fills in all of the array but its values. */
bool npy_parse_header(const char *start, uint64_t file_size, struct npy_header *header,
                      struct npy_array *array);
/* From what follows the header into `values`, which has npy_bytes(). float64 becomes f32. */
void npy_read_values(const char *data, const struct npy_header *header, struct npy_array *array);

/* A failure sets errno. */
bool npy_write(const struct output *output, const struct npy_array *array);

#endif
