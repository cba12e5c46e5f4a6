/* Moving operands between the host and the device. */
#include "core/region.h"
#include "core/run.h"

#include <stdlib.h>

/* Shorter runs on the host are gathered before they are sent. */
#define LEAST_RUN 256
/* A shorter gap is read back with the rest, which costs less than another copy. */
#define LEAST_GAP KIB

static pk_status cross(struct track *track, const struct call *c, const struct tensor *on_host,
                       const struct tensor *on_device, bool uploads)
{
    struct region region = tensor_region(c, on_host);
    uint64_t bytes = region_dense_bytes(&region);
    uint64_t size = on_device->padded ? type_size(on_host->type, c->extents[on_host->row_axis])
                    : region.run < LEAST_RUN ? bytes
                                             : region.run;
    uint64_t pitch = on_device->padded ? round_up(size, VECTOR_BYTES) : size;
    struct rows rows = {on_host->data.host, bytes / size, size, size};
    char *gathered = NULL;
    if (region.rank == 1 && region.run == size)
        rows.pitch = region.axes[0].step;
    else if (region.rank && !(rows.first = gathered = malloc(bytes)))
        return FAIL_HOST_MEMORY();

    if (gathered && uploads)
        region_gather(&region, gathered);
    pk_status status = uploads ? track_upload(track, on_device->data.place, pitch, rows)
                               : track_download(track, rows, on_device->data.place, pitch);
    if (gathered && !uploads && status == PK_OK)
        region_scatter(&region, gathered);
    free(gathered);
    return status;
}

pk_status tensor_move(struct track *track, const struct call *c, const struct tensor *to,
                      const struct tensor *from)
{
    if (from->data.host || to->data.host)
        return from->data.host ? cross(track, c, from, to, true) : cross(track, c, to, from, false);
    struct region written = tensor_region(c, to), read = tensor_region(c, from);
    uint64_t size = min_u64(written.run, read.run);
    return track_copy_rows(track, to->data.place, written.rank ? written.axes[0].step : size,
                           from->data.place, read.rank ? read.axes[0].step : size,
                           region_dense_bytes(&read) / size, size);
}

struct readback plan_readback(const struct call *c, const struct tensor *t)
{
    struct region region = tensor_region(c, t);
    if (region.rank == 1 && region.axes[0].step >= region.run + LEAST_GAP)
        return (struct readback){tensor_like(c, t, false), region.axes[0].count, region.run,
                                 region.axes[0].step};
    struct readback whole = {*t, 1, region_span_bytes(&region), region_span_bytes(&region)};
    whole.copy.data = (struct operand){0};
    return whole;
}

pk_status tensor_fetch(struct track *track, const struct call *c, const struct tensor *t,
                       struct tensor *copy)
{
    struct readback back = plan_readback(c, t);
    *copy = t->data.host ? tensor_like(c, t, false) : back.copy;
    copy->data.host = malloc(tensor_span_bytes(c, copy));
    if (!copy->data.host)
        return FAIL_HOST_MEMORY();
    if (!t->data.host)
        return track_download(track,
                              (struct rows){copy->data.host, back.count, back.size, back.size},
                              t->data.place, back.pitch);
    struct region region = tensor_region(c, t);
    region_gather(&region, copy->data.host);
    return PK_OK;
}
