#include "core/sample.h"

#include <stdlib.h>

/* A value that is judged in f64 costs about as much as this many floats of a product's check. */
#define FLOATS_FOR_A_VALUE 12

uint64_t sample_pick(struct sample *sample, uint64_t extent, uint64_t count)
{
    uint64_t last = extent - count, kind = random_between(&sample->random, 0, 7);
    if (sample->place != SAMPLE_ANYWHERE)
        kind = sample->place == SAMPLE_LAST;
    return kind == 0 ? 0 : kind == 1 ? last : random_between(&sample->random, 0, last);
}

void sample_narrow(struct sample *sample, unsigned axis, uint64_t most)
{
    uint64_t extent = sample->part.extents[axis], count = min_u64(most, extent);
    call_narrow(&sample->part, axis, sample_pick(sample, extent, count), count);
}

static uint64_t floats_touched(const struct call *c, uint64_t values_each)
{
    const struct tensor *output = call_output(c);
    uint64_t outputs = type_values(output->type, tensor_dense_bytes(c, output));
    uint64_t floats = size_mul(outputs, size_mul(values_each, FLOATS_FOR_A_VALUE));
    for (unsigned slot = 0; slot < c->op->operand_count; slot++)
        floats = size_add(floats, tensor_span_bytes(c, &c->operands[slot]) / sizeof(float) / 8);
    return floats;
}

void sample_outputs(struct sample *sample, uint64_t values_each)
{
    struct call *c = &sample->part;
    unsigned order[MAX_AXES];
    for (unsigned i = tensor_order(c, call_output(c), order); i--;) {
        unsigned axis = order[i];
        if (!(call_cuttable(c) >> axis & 1))
            continue;
        struct call smaller = *c;
        while (smaller.extents[axis] > 1 && floats_touched(&smaller, values_each) > sample->budget)
            call_narrow_anywhere(&smaller, axis, smaller.extents[axis] / 2);
        sample_narrow(sample, axis, smaller.extents[axis]);
    }
    sample->floats = floats_touched(c, values_each);
}

static double rounded(pk_type type, double value)
{
    return element_to_float(type, float_to_element(type, (float)value));
}

pk_status judge_element(const struct tensor *t, uint64_t at, double expected, double bound)
{
    pk_type type = t->type;
    double found = element_value(t->data.host, type, at);
    if (found >= rounded(type, expected - bound) && found <= rounded(type, expected + bound))
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "an output is %.9g, not %.9g", found, expected);
}

const struct tensor *take_source(const struct call *part, unsigned take, enum take_time *time)
{
    bool has_before = part->reads_output || call_updated_slot(part);
    if (take == MAX_OPERANDS ? !has_before : take >= part->op->operand_count)
        return NULL;
    const struct tensor *t = take == MAX_OPERANDS ? call_updated(part) : &part->operands[take];
    bool changes = take == MAX_OPERANDS || t->is_output || part->op->operands[take].stays_on_host;
    *time = changes ? TAKE_BEFORE : TAKE_AFTER;
    return tensor_span_bytes(part, t) ? t : NULL;
}

struct tensor *take_copy(struct sample *sample, unsigned take)
{
    return take == MAX_OPERANDS ? &sample->before : &sample->call.operands[take];
}

void sample_start(struct sample *sample, const struct call *c, uint64_t budget, uint64_t random,
                  enum sample_place place)
{
    *sample = (struct sample){.budget = budget, .random = random, .place = place, .part = *c};
    if (place != SAMPLE_WHOLE)
        c->op->sample(sample);
    sample->call = sample->part;
    for (unsigned take = 0; take < MAX_TAKES; take++) {
        enum take_time time = TAKE_AFTER;
        const struct tensor *t = take_source(&sample->part, take, &time);
        if (!t || (t->data.host && time == TAKE_AFTER))
            continue;
        struct readback back = plan_readback(&sample->part, t);
        sample->bytes += round_up(back.count * back.size, VECTOR_BYTES);
        sample->copies += t->data.host ? 0 : back.count;
    }
}

void sample_release(struct sample *sample)
{
    for (unsigned take = 0; take < MAX_TAKES; take++) {
        free(sample->owned[take]);
        sample->owned[take] = NULL;
    }
}

pk_status sample_take(struct sample *sample, struct track *track, enum take_time time,
                      struct place room)
{
    struct place to = room;
    for (unsigned take = 0; take < MAX_TAKES; take++) {
        enum take_time due = TAKE_AFTER;
        const struct tensor *t = take_source(&sample->part, take, &due);
        struct tensor *copy = take_copy(sample, take);
        /* What is on the host and still there after the call is read where it is. */
        if (!t || (t->data.host && due == TAKE_AFTER))
            continue;
        struct readback back = plan_readback(&sample->part, t);
        if (due == time && (!room.buffer || t->data.host)) {
            pk_status status = tensor_fetch(track, &sample->part, t, copy);
            sample->owned[take] = copy->data.host;
            TRY(status);
        } else if (due == time) {
            TRY(track_copy_rows(track, to, back.size, t->data.place, back.pitch, back.count,
                                back.size));
            *copy = back.copy;
            copy->data.host = room.buffer->memory->host + to.offset;
        }
        to.offset += round_up(back.count * back.size, VECTOR_BYTES);
    }
    return PK_OK;
}

pk_status sample_run(struct sample *sample, struct track *track, const struct variant *variant,
                     const struct call *c)
{
    TRY(sample_take(sample, track, TAKE_BEFORE, (struct place){0}));
    TRY(variant_run(track, variant, c));
    TRY(track_wait(track, PK_FOREVER));
    TRY(sample_take(sample, track, TAKE_AFTER, (struct place){0}));
    return c->op->verify(variant->row, sample);
}
