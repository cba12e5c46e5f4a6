/* The extents of a dense array. */
#ifndef EXAMPLES_SHAPE_H
#define EXAMPLES_SHAPE_H

#include "npy.h"

#include <portkern.h>

#include <stdbool.h>

struct shape {
    uint32_t rank;
    uint64_t extents[PK_MAX_RANK];
};

#define SHAPE(...)                                                                                 \
    ((struct shape){sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), {__VA_ARGS__}})

struct shape_text {
    char text[NPY_SHAPE_TEXT_SIZE];
};

/* The size of the array in bytes, or UINT64_MAX if that overflows. */
uint64_t shape_bytes(struct shape shape, size_t element_size);
bool shape_equal(struct shape a, struct shape b);
/* As Python writes a tuple. */
struct shape_text shape_text(struct shape shape);

#endif
