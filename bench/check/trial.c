#include "operation.h"

#include <math.h>
#include <string.h>

/* As a float it is NaN, so a guard that is read spoils the result. */
#define GUARD 0xFF

pk_status trial_alloc(struct trial *t, uint64_t bytes, void *pointer_to_pointer)
{
    void *memory = NULL;
    TRY(workload_alloc(&t->workload, bytes, &memory));
    memset(memory, GUARD, bytes);
    memcpy(pointer_to_pointer, &memory, sizeof memory);
    return PK_OK;
}

pk_status trial_buffer(struct trial *t, pk_memory memory, uint64_t bytes, pk_buffer **buffer)
{
    if (t->buffer_count == COUNT_OF(t->buffers))
        return FAIL_HOST_MEMORY();
    TRY(pk_buffer_create(t->ctx, memory, bytes, buffer));
    t->buffers[t->buffer_count++] = *buffer;
    return PK_OK;
}

bool trial_on_card(const struct trial *t)
{
    return pk_context_route(t->ctx)->type != PK_DEVICE_CPU;
}

uint64_t trial_between(struct trial *t, uint64_t low, uint64_t high)
{
    return random_between(&t->random, low, high);
}

bool trial_one_in(struct trial *t, uint64_t chances)
{
    return trial_between(t, 1, chances) == 1;
}

uint64_t trial_size(struct trial *t, uint32_t tile, unsigned axis)
{
    if (!t->variant.name) {
        if (trial_one_in(t, 8))
            return trial_between(t, 0, 1);
        return trial_between(t, 2, t->quick ? 24 : trial_one_in(t, 4) ? 300 : 70);
    }
    /* The CPU's rows have blocks of 192 x 256 x 256, which they do not declare. */
    uint64_t edge = tile ? tile : axis ? 256 : 192;
    const uint64_t edges[TRIAL_EDGE_CASES] = {edge + 1, edge, 3 * edge + 1, max_u64(edge - 1, 1),
                                              2 * edge, 1};
    if (t->quick)
        return axis == 2 ? 3 * edge + t->number % 4 : trial_between(t, 1, edge + 1);
    /* Each axis takes every edge once, and meets different ones of the other axes. */
    if (t->number < TRIAL_EDGE_CASES)
        return edges[(t->number + axis) % TRIAL_EDGE_CASES];
    /* Most go deep enough for a kernel's loop without edge tests, in whole vectors or not. */
    if (axis == 2 && tile)
        return round_up(trial_between(t, 2 * edge, 7 * edge + 20), trial_one_in(t, 2) ? 4 : 1);
    return trial_between(t, 1, 2 * edge + 3);
}

void trial_shrink_bindings(struct trial *t, uint64_t least, uint64_t largest)
{
    if (pk_context_route(t->ctx)->backend == PK_BACKEND_CPU)
        return;
    /* A binding loses up to twice its alignment. The self-tests of new variants need some room. */
    struct lab_caps caps = lab_get_caps(t->ctx);
    uint64_t bytes = max_u64(max_u64(least, 4 * KIB), largest / trial_between(t, 2, 9)) + 512;
    caps.binding_bytes = min_u64(caps.binding_bytes, bytes);
    lab_set_caps(t->ctx, caps);
    TEXT_APPEND(t->what, " binding=%" PRIu64, caps.binding_bytes);
}

/* Between two spans that are laid out as the tensor. The gaps are left alone. */
static void copy_elements(const pk_tensor *tensor, uint8_t *to, const uint8_t *from)
{
    pk_type type = tensor->data.type;
    uint64_t element = reference_bytes(type, 1), count = reference_count(tensor);
    uint64_t width = reference_extent(tensor, 1), step = reference_step(tensor, 1) * element;
    for (uint64_t first = 0; first < count; first += width) {
        uint64_t at = reference_bytes(type, reference_offset(tensor, tensor, first));
        for (uint64_t i = 0; i < width; i += reference_block(type), at += step)
            memcpy(to + at, from + at, element);
    }
}

pk_status trial_blank(struct workload *w, unsigned slot)
{
    TRY(workload_alloc_operand(w, slot));
    memset(w->host[slot], GUARD, w->size[slot]);
    return PK_OK;
}

pk_status trial_fill(struct trial *t, struct workload *w, unsigned slot)
{
    const pk_tensor *tensor = &w->tensors[slot];
    uint64_t span = reference_span(tensor);
    TRY(trial_blank(w, slot));
    uint8_t *values = w->host[slot];
    if (span != reference_count(tensor))
        TRY(trial_alloc(t, w->size[slot], &values));
    random_elements(&t->random, values, tensor->data.type, span, t->summation == SUM_EXACT);
    if (values != w->host[slot])
        copy_elements(tensor, w->host[slot], values);
    return PK_OK;
}

uint64_t long_sum_terms(struct trial *t)
{
    uint64_t least = t->clamped ? 600 : !t->variant.name ? 200000 : trial_on_card(t) ? 30000 : 8000;
    return trial_between(t, least, least + least / 2);
}

pk_status long_sum_fill(struct trial *t, struct workload *w)
{
    t->summation = SUM_LONG;
    t->split = SPLIT_NEVER;
    for (unsigned slot = SLOT_FIRST; slot <= SLOT_SECOND; slot++) {
        TRY(workload_alloc_operand(w, slot));
        float value = 0;
        for (uint64_t i = 0, count = reference_span(&w->tensors[slot]); i < count; i++) {
            if (!i || t->number % 2 == 0)
                random_floats(&t->random, &value, 1);
            reference_store(w->host[slot], w->tensors[slot].data.type, i, fabsf(value));
        }
    }
    return PK_OK;
}

unsigned long_sum_recount(const struct trial *t, unsigned count)
{
    /* A software driver takes seconds over a large tile. */
    bool affordable = !t->quick && (t->variant.tile_m <= 32 || trial_on_card(t));
    return affordable && t->variant.types[0] != PK_TYPE_I8 ? count : 0;
}

/* An operand between guard bytes, in a random kind of memory, at a random offset. */
struct placed {
    pk_operand whole;
    uint8_t *before; /* the whole as it was placed; NULL if the slot has nothing of its own */
    uint64_t lead, size;
};

static pk_status place(struct trial *t, const struct workload *w, unsigned slot,
                       struct placed *placed, pk_operand *operand)
{
    uint64_t bytes = w->size[slot];
    uint64_t step = max_u64(t->alignment[slot], reference_type_bytes(w->tensors[slot].data.type));
    /* With no guard behind it, an overrun leaves the allocation, where the checking tools see it.
     */
    uint64_t lead =
        trial_one_in(t, 3) ? step * trial_between(t, 1, 70) : 16 * trial_between(t, 0, 20);
    uint64_t size = lead + bytes + (trial_one_in(t, 3) ? 0 : 64);
    *placed = (struct placed){.lead = lead, .size = size};
    uint64_t padded = round_up(size, 16);
    TRY(trial_alloc(t, padded, &placed->before));
    memcpy(placed->before + lead, w->host[slot], bytes);

    uint64_t kind = trial_between(t, t->only_device_memory ? 3 : 0, 7);
    const char *where = kind < 2 ? "host" : kind == 2 ? "pinned" : "device";
    TEXT_APPEND(t->what, " %s=%s+%" PRIu64, w->op->operands[slot], where, lead);
    if (kind < 2) {
        void *host = NULL;
        TRY(trial_alloc(t, size, &host));
        placed->whole = pk_host(host);
    } else {
        /* Kernels may load the library's own padding, and a simulator wants it initialised. */
        size = t->quick ? padded : size;
        pk_buffer *buffer = NULL;
        TRY(trial_buffer(t, kind == 2 ? PK_MEMORY_PINNED : PK_MEMORY_DEVICE, size, &buffer));
        placed->whole = pk_device(buffer, 0);
    }
    *operand = placed->whole;
    operand->offset = lead;
    /* A size of 0 is taken as forgotten unless its operands are left empty. */
    if (!bytes)
        *operand = pk_host(NULL);
    return pk_copy(t->queue, placed->whole, pk_host(placed->before), size);
}

static pk_status place_all(struct trial *t, struct workload *w, struct placed *placed,
                           struct placement *p)
{
    if (!w->host[SLOT_OUTPUT])
        TRY(trial_blank(w, SLOT_OUTPUT));
    uint64_t largest = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (!w->tensors[slot].data.type)
            continue;
        if (!w->host[slot])
            TRY(trial_fill(t, w, slot));
        largest = max_u64(largest, w->size[slot]);
    }
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        if (w->host[slot] && !w->is_output[slot])
            TRY(place(t, w, slot, &placed[slot], &p->at[slot]));
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        if (w->is_output[slot])
            p->at[slot] = p->at[SLOT_OUTPUT];
    if (t->split == SPLIT_ALWAYS || (t->split == SPLIT_SOMETIMES && t->clamped && t->number % 2))
        trial_shrink_bindings(t, t->least_binding, t->split_bytes ? t->split_bytes : largest);
    return PK_OK;
}

/* Nothing but the output's elements may have been written. Those are copied to `found`. */
static pk_status read_back(struct trial *t, const struct workload *w, unsigned slot,
                           const struct placed *placed, uint8_t *found)
{
    uint8_t *after = NULL;
    TRY(trial_alloc(t, placed->size, &after));
    TRY(pk_copy(t->queue, pk_host(after), placed->whole, placed->size));
    bool is_written = slot == SLOT_OUTPUT || (slot && slot == w->written_too);
    if (is_written) {
        memcpy(found, after + placed->lead, w->size[slot]);
        copy_elements(&w->tensors[slot], after + placed->lead, w->host[slot]);
    }
    if (memcmp(after, placed->before, placed->size) == 0)
        return PK_OK;
    const char *name = w->op->operands[slot];
    if (!is_written)
        return FAIL(PK_ERROR_WRONG_RESULT, "the input %s was written", name);
    uint64_t byte = 0;
    while (after[byte] == placed->before[byte])
        byte++;
    if (byte < placed->lead || byte >= placed->lead + w->size[slot])
        return FAIL(PK_ERROR_WRONG_RESULT, "the guard bytes around %s were written", name);
    return FAIL(PK_ERROR_WRONG_RESULT, "%s[%" PRIu64 "], in a gap, was written", name,
                (byte - placed->lead) / reference_type_bytes(w->tensors[slot].data.type));
}

static pk_status call_and_judge(struct trial *t, const struct check_part *part, struct workload *w)
{
    struct placed placed[SLOT_COUNT] = {0};
    struct placement p = {.ctx = t->ctx, .queue = t->queue};
    TRY(part->draw(t, w));
    TRY(place_all(t, w, placed, &p));
    TRY(part->call ? part->call(t, w, &p) : w->op->enqueue(w, &p));
    if (t->excused)
        return PK_OK;
    if (pk_last_call(t->queue) && !t->variant.name)
        TEXT_APPEND(t->what, " by %s", pk_last_call(t->queue)->variant);
    struct accuracy accuracy = last_call_accuracy(t->ctx, t->queue);
    if (t->summation != SUM_ROUNDED)
        accuracy.summation = t->summation;

    uint8_t *found = NULL, *found_too = NULL;
    TRY(trial_alloc(t, w->size[SLOT_OUTPUT], &found));
    if (w->written_too)
        TRY(trial_alloc(t, w->size[w->written_too], &found_too));
    w->found_too = found_too;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        if (placed[slot].before)
            TRY(read_back(t, w, slot, &placed[slot], slot == SLOT_OUTPUT ? found : found_too));
    return w->op->judge(w, found, accuracy);
}

pk_status trial_attempt(struct trial *t, const struct bench_op *op, const struct check_part *part)
{
    pk_status status = workload_begin(&t->workload, op);
    if (status == PK_OK)
        status = part->attempt ? part->attempt(t) : call_and_judge(t, part, &t->workload);
    workload_free(&t->workload);
    while (t->buffer_count)
        pk_buffer_free(t->buffers[--t->buffer_count]);
    return status;
}
