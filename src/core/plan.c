/* What a plan fixes of the calls that name it, and the weights that it keeps. It fixes traits even
 * where its kernel would take more, so that a program that is right on one route is right on all.
 */
#include "core/request.h"
#include "core/run.h"

#include <stdio.h>
#include <stdlib.h>

#define BLOCK 32 /* of a transposition, which stays in the cache */

pk_status request_take_plan(struct request *request, const pk_plan *plan)
{
    if (!plan || request->new_plan)
        return PK_OK;
    if (plan->ctx != request->checker.ctx)
        return FAIL(PK_ERROR_INVALID, "plan belongs to another context");
    if (plan->op != request->call.op)
        return FAIL(PK_ERROR_INVALID, "plan was made for another operation: for %s, not %s",
                    plan->op->name, request->call.op->name);
    request->plan = plan;
    return PK_OK;
}

const char *flag_word(uint32_t value)
{
    return value ? "set" : "not set";
}

struct value_text {
    char text[24];
};

static struct value_text value_text(const struct trait *trait, uint64_t value)
{
    struct value_text made;
    if (trait->word)
        snprintf(made.text, sizeof made.text, "%s", trait->word((uint32_t)value));
    else
        snprintf(made.text, sizeof made.text, "%" PRIu64, value);
    return made;
}

pk_status request_hold_to_traits(struct request *request, const struct trait *traits, size_t count)
{
    const pk_plan *plan = request->plan;
    for (size_t i = 0; i < count; i++) {
        const struct trait *trait = &traits[i];
        if (request->new_plan)
            request->new_plan->traits[i] = trait->value;
        if (plan && plan->traits[i] != trait->value)
            return FAIL(PK_ERROR_INVALID,
                        "plan was made for another %s: %s is %s in the plan and %s in the call",
                        trait->topic, trait->name, value_text(trait, plan->traits[i]).text,
                        value_text(trait, trait->value).text);
    }
    return PK_OK;
}

/* On the host, since it happens once. Within one type the bits are kept, those of a NaN too. */
static void rearrange(const struct call *c, const struct tensor *to, const struct tensor *from)
{
    struct call pair = *c;
    pair.operands[0] = *to;
    pair.operands[1] = *from;
    unsigned along = to->row_axis, others = 0;
    for (unsigned axis = 0; axis < c->rank; axis++)
        others |= (unsigned)(to->steps[axis] && axis != along) << axis;
    if (type_is_quantized(from->type)) {
        for (uint64_t row = 0, rows = call_count(c, others); row < rows; row++) {
            struct spot spot = call_spot(&pair, others, row, (struct spot){0});
            memcpy(to->data.host + type_size(to->type, spot.at[0]),
                   from->data.host + type_size(to->type, spot.at[1]),
                   type_size(to->type, c->extents[along]));
        }
        return;
    }
    for (uint64_t first = 0; first < c->extents[along]; first += BLOCK) {
        for (uint64_t row = 0, rows = call_count(c, others); row < rows; row++) {
            struct spot spot = call_spot(&pair, others, row, (struct spot){0});
            for (uint64_t i = first; i < min_u64(first + BLOCK, c->extents[along]); i++) {
                u32 bits =
                    element_bits(from->data.host, from->type, spot.at[1] + i * from->steps[along]);
                if (to->type != from->type)
                    bits = float_to_element(to->type, element_to_float(from->type, bits));
                element_set_bits(to->data.host, to->type, spot.at[0] + i, bits);
            }
        }
    }
}

/* `to` has its place on the device, and zeroed memory on the host. */
static pk_status fill(struct track *track, const struct call *c, const struct tensor *to,
                      const struct tensor *from)
{
    struct tensor fetched = {0};
    pk_status status = from->data.host ? PK_OK : tensor_fetch(track, c, from, &fetched);
    if (status == PK_OK)
        rearrange(c, to, from->data.host ? from : &fetched);
    free(fetched.data.host);
    TRY(status);
    const struct buffer *buffer = to->data.place.buffer;
    if (to->data.host != buffer->memory->host)
        TRY(track_upload(track, to->data.place, buffer->size,
                         (struct rows){to->data.host, 1, buffer->size, buffer->size}));
    return track_wait(track, PK_FOREVER);
}

pk_status request_keep(struct request *request, unsigned slot, struct tensor form)
{
    struct call *c = &request->call;
    uint64_t bytes = round_up(tensor_span_bytes(c, &form), VECTOR_BYTES);
    TRY(buffer_create(request->device, bytes, false, &form.data.place.buffer));
    form.data.host = form.data.place.buffer->memory->host;
    form.whole_bytes = bytes;
    request->new_plan->kept[slot] = form;
    request->new_plan->kept_buffers[slot] =
        (pk_buffer){request->checker.ctx, form.data.place.buffer, 0, bytes,
                    .read_only = true,    .is_of_plan = true};
    memcpy(request->new_plan->extents, c->extents, sizeof c->extents);

    char *image = form.data.host ? NULL : calloc(1, bytes);
    form.data.host = image ? image : form.data.host;
    struct track *track = NULL;
    pk_status status = form.data.host ? track_create(request->device, &track) : FAIL_HOST_MEMORY();
    if (status == PK_OK)
        status = fill(track, c, &form, &c->operands[slot]);
    track_destroy(track);
    free(image);
    c->operands[slot] = request->new_plan->kept[slot];
    return status;
}

void plan_release_memory(pk_plan *plan)
{
    for (unsigned slot = 0; slot < MOST_KEPT; slot++)
        buffer_release(plan->kept[slot].data.place.buffer);
    buffer_release(plan->prepared.place.buffer);
}
