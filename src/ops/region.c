#include "ops/region.h"

#include <string.h>

void region_repeat(struct region *region, uint64_t count, uint64_t step)
{
    if (!count || (!region->rank && step == region->run))
        region->run *= count;
    else if (count > 1)
        region->axes[region->rank++] = (struct region_axis){count, step};
}

struct region region_of_matrix(const struct matrix *matrix)
{
    uint64_t size = type_bytes(matrix->type);
    struct region region = region_of_bytes(matrix->data, matrix->columns * size);
    region_repeat(&region, matrix->rows, matrix->ld * size);
    region_repeat(&region, matrix_count(matrix), matrix->stride * size);
    return region;
}

uint64_t region_span_bytes(const struct region *region)
{
    uint64_t bytes = region->run;
    for (unsigned i = 0; i < region->rank; i++)
        bytes = size_span(region->axes[i].count, bytes, region->axes[i].step);
    return bytes;
}

uint64_t region_dense_bytes(const struct region *region)
{
    uint64_t bytes = region->run;
    for (unsigned i = 0; i < region->rank; i++)
        bytes = size_mul(bytes, region->axes[i].count);
    return bytes;
}

/* A place in a walk over the runs. */
struct cursor {
    uint64_t offset, index[REGION_AXES];
};

/* False after the last run. */
static inline bool advance(const struct region *region, struct cursor *cursor)
{
    for (unsigned i = 0; i < region->rank; i++) {
        const struct region_axis *axis = &region->axes[i];
        cursor->offset += axis->step;
        if (++cursor->index[i] < axis->count)
            return true;
        cursor->offset -= axis->count * axis->step;
        cursor->index[i] = 0;
    }
    return false;
}

void region_gather(const struct region *region, char *dense)
{
    struct cursor at = {0};
    for (bool more = region->run; more; more = advance(region, &at), dense += region->run)
        memcpy(dense, region->data.host + at.offset, region->run);
}

void region_scatter(const struct region *region, const char *dense)
{
    struct cursor at = {0};
    for (bool more = region->run; more; more = advance(region, &at), dense += region->run)
        memcpy(region->data.host + at.offset, dense, region->run);
}
