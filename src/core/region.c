#include "core/region.h"

#include <string.h>

void region_repeat(struct region *region, uint64_t count, uint64_t step)
{
    struct region_axis *last = region->rank ? &region->axes[region->rank - 1] : NULL;
    if (!count || (!last && step == region->run))
        region->run *= count;
    else if (last && step == size_mul(last->count, last->step))
        last->count *= count;
    else if (count > 1)
        region->axes[region->rank++] = (struct region_axis){count, step};
}

struct region tensor_region(const struct call *c, const struct tensor *t)
{
    unsigned order[MAX_AXES], count = tensor_order(c, t, order);
    struct region region = region_of_bytes(t->data, t->type ? type_bytes(t->type) : 0);
    for (unsigned i = 0; i < count; i++) {
        uint64_t extent = c->extents[order[i]], step = t->steps[order[i]];
        /* Along the dense axis, it is blocks that repeat. */
        if (step == 1)
            region_repeat(&region, extent >> type_traits(t->type)->block_log2, type_bytes(t->type));
        else
            region_repeat(&region, extent, type_size(t->type, step));
    }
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

void region_gather(const struct region *region, char *dense)
{
    struct region_cursor at = {0};
    for (bool more = region->run; more; more = region_advance(region, &at), dense += region->run)
        memcpy(dense, region->data.host + at.offset, region->run);
}

void region_scatter(const struct region *region, const char *dense)
{
    struct region_cursor at = {0};
    for (bool more = region->run; more; more = region_advance(region, &at), dense += region->run)
        memcpy(region->data.host + at.offset, dense, region->run);
}
