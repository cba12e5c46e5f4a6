#include "shape.h"

#include <string.h>

uint64_t shape_bytes(struct shape shape, size_t element_size)
{
    uint64_t bytes = element_size;
    for (uint32_t i = 0; i < shape.rank; i++)
        if (__builtin_mul_overflow(bytes, shape.extents[i], &bytes))
            return UINT64_MAX;
    return bytes;
}

bool shape_equal(struct shape a, struct shape b)
{
    return a.rank == b.rank && memcmp(a.extents, b.extents, a.rank * sizeof *a.extents) == 0;
}

struct shape_text shape_text(struct shape shape)
{
    struct shape_text out;
    npy_shape_text(shape.rank, shape.extents, out.text);
    return out;
}
