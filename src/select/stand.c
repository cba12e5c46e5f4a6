#include "select/stand.h"

#include "core/sample.h"

#include <stdlib.h>

/* Inputs repeat after this many bytes: a prime number of vectors, so that no two rows are alike. */
#define PATTERN_BYTES ((uint64_t)65537 * VECTOR_BYTES)
/* Operands take turns until they amount to more than any card's cache. */
#define ROTATED_BYTES (128 * MIB)
#define COPY_ALIGNMENT 256

/* Repeats the pattern over the start of the buffer, by copies on the device. */
static pk_status fill(struct stand *stand, struct buffer *buffer, uint64_t bytes)
{
    uint64_t done = min_u64(bytes, PATTERN_BYTES);
    struct place start = {buffer, 0};
    TRY(track_upload(stand->track, start, done, (struct rows){stand->pattern, 1, done, done}));
    for (; done < bytes; done *= 2)
        TRY(track_copy(stand->track, (struct place){buffer, done}, start,
                       min_u64(done, bytes - done)));
    return track_wait(stand->track, PK_FOREVER);
}

static pk_status fill_randomly(struct stand *stand, struct buffer *buffer, pk_type type)
{
    uint64_t count = type_values(type, min_u64(buffer->size, PATTERN_BYTES));
    for (uint64_t i = 0; i < count; i++) {
        double value = (double)(random_next(&stand->random) >> 40) * 0x1p-23 - 1;
        element_set(stand->pattern, type, i, type == PK_TYPE_I8 ? value * 127 : value);
    }
    return fill(stand, buffer, buffer->size);
}

pk_status stand_make_operands(struct stand *stand)
{
    struct device *device = stand->track->device;
    const struct call *c = &stand->job.call;
    unsigned count = c->op->operand_count;
    uint64_t copies = device->route->type == PK_DEVICE_CPU || stand->is_quick ? 1 : MOST_COPIES;
    stand->pattern = malloc(PATTERN_BYTES);
    if (!stand->pattern)
        return FAIL_HOST_MEMORY();
    /* Each row gets its own data: what another left in scratch memory must not pass for its own. */
    stand->random = row_number(stand->variant->row);
    for (unsigned i = 0; i < count; i++) {
        stand->pitches[i] = round_up(tensor_span_bytes(c, &c->operands[i]), COPY_ALIGNMENT);
        stand->bytes += stand->pitches[i];
        copies = min_u64(copies, device->limits.max_buffer / max_u64(stand->pitches[i], 1));
    }
    stand->room = min_u64(ROTATED_BYTES, device->route->memory_bytes / 16);
    stand->copies = max_u64(min_u64(copies, divide_up(stand->room, max_u64(stand->bytes, 1))), 1);
    for (unsigned i = 0; i < count; i++)
        if (stand->pitches[i])
            TRY(buffer_create(device, stand->copies * stand->pitches[i], false,
                              &stand->buffers[i]));
    for (unsigned i = 0; i + 1 < count; i++)
        if (stand->pitches[i])
            TRY(fill_randomly(stand, stand->buffers[i], c->operands[i].type));
    return PK_OK;
}

void stand_aim(struct stand *stand, uint64_t copy)
{
    struct call *c = &stand->job.call;
    c->prepared = stand->prepared[copy];
    for (unsigned i = 0; i < c->op->operand_count; i++)
        c->operands[i].data.place = (struct place){stand->buffers[i], copy * stand->pitches[i]};
}

/* Each copy gets its own, so that they leave the cache too. They may be many times larger than the
 * weights, and then fewer copies fill the room. */
pk_status stand_prepare_weights(struct stand *stand)
{
    struct call *c = &stand->job.call;
    uint64_t copy = 0;
    for (uint64_t used = 0; !copy || (copy < stand->copies && used < stand->room); copy++) {
        stand_aim(stand, copy);
        pk_status status = c->op->prepare(stand->track, stand->variant, c);
        stand->prepared[copy] = c->prepared;
        scratch_end_call(stand->track, 0);
        TRY(status);
        used += stand->bytes + (c->prepared.row ? c->prepared.place.buffer->size : 0);
    }
    stand->copies = copy;
    return track_wait(stand->track, PK_FOREVER);
}

static pk_status run_calls(struct stand *stand, uint64_t count, double *seconds)
{
    struct track *track = stand->track;
    struct event *first = NULL, *last = NULL;
    double start = os_now();
    pk_status status = track_mark(track, true, &first);
    for (uint64_t i = 0; i < count && status == PK_OK; i++) {
        stand_aim(stand, stand->turn++ % stand->copies);
        status = variant_run(track, stand->variant, &stand->job.call);
    }
    if (status == PK_OK)
        status = track_mark(track, true, &last);
    if (status == PK_OK)
        status = track_wait(track, PK_FOREVER);
    if (status == PK_OK && (stand->is_quick ||
                            track->device->backend->elapsed(track->device, first->marker,
                                                            last->marker, seconds) != PK_OK ||
                            !(*seconds > 0)))
        *seconds = os_now() - start;
    event_release(first);
    event_release(last);
    return status;
}

pk_status stand_time(struct stand *stand, uint64_t count, bool burst, double *seconds)
{
    struct pacing *pacing = &stand->track->device->pacing;
    unsigned duty = pacing->duty;
    pacing_rest(pacing);
    double start = os_now();
    pacing->duty = burst ? 100 : duty;
    pk_status status = run_calls(stand, count, seconds);
    pacing->duty = duty;
    if (duty < 100 && burst)
        pacing->rest_until = start + (os_now() - start) * 100 / duty;
    else if (duty < 100)
        *seconds = (fmax(pacing->rest_until, os_now()) - start) * duty / 100;
    *seconds = fmax(*seconds / (double)count, 1e-9);
    return status;
}

pk_status stand_spoil_output(struct stand *stand)
{
    /* All ones is NaN in every floating type. */
    unsigned output = stand->job.call.op->operand_count - 1;
    memset(stand->pattern, 0xFF, PATTERN_BYTES);
    return fill(stand, stand->buffers[output], stand->pitches[output]);
}

void stand_release(struct stand *stand)
{
    /* The next stand may reach the same card through another API. */
    pacing_rest(&stand->track->device->pacing);
    for (size_t i = 0; i < COUNT_OF(stand->buffers); i++)
        buffer_release(stand->buffers[i]);
    for (size_t i = 0; i < COUNT_OF(stand->prepared); i++)
        buffer_release(stand->prepared[i].place.buffer);
    free(stand->pattern);
}
