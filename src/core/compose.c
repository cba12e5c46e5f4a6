#include "core/compose.h"

#define MOST_SCRATCH (128 * MIB)

pk_status composer_take_scratch(struct composer *composer, const struct call *c, struct tensor *t)
{
    composer->scratch_bytes += round_up(tensor_span_bytes(c, t), VECTOR_BYTES);
    if (!composer->track)
        return PK_OK;
    TRY(tensor_take_scratch(composer->track, c, t));
    t->data.host = t->data.place.buffer->memory->host;
    return PK_OK;
}

uint64_t composer_scratch_limit(const struct device *device)
{
    uint64_t memory = device->route->memory_bytes;
    return min_u64(min_u64(MOST_SCRATCH, memory ? memory / 32 : MOST_SCRATCH),
                   operand_limit(device));
}

pk_status compose_halves(struct composer *composer, const struct call *c, unsigned axis)
{
    uint64_t count = c->extents[axis], half = split_point(count);
    struct call part = *c;
    call_narrow(&part, axis, 0, half);
    TRY(composer->run(composer, &part));
    if (!composer->track)
        return PK_OK;
    part = *c;
    call_narrow(&part, axis, half, count - half);
    return composer->run(composer, &part);
}
