#include "check/trial.h"

#include <stdlib.h>
#include <string.h>

/* As a float it is NaN, so a guard that is read spoils the result. */
#define GUARD 0xFF

pk_status trial_alloc(struct trial *t, uint64_t bytes, void *pointer_to_pointer)
{
    void *memory = t->memory_count < MAX_OWNED ? malloc(max_u64(bytes, 1)) : NULL;
    if (!memory)
        return FAIL_HOST_MEMORY();
    t->memory[t->memory_count++] = memset(memory, GUARD, bytes);
    memcpy(pointer_to_pointer, &memory, sizeof memory);
    return PK_OK;
}

pk_status trial_buffer(struct trial *t, pk_memory memory, uint64_t bytes, pk_buffer **buffer)
{
    if (t->buffer_count == MAX_OWNED)
        return FAIL_HOST_MEMORY();
    TRY(pk_buffer_create(t->ctx, memory, bytes, buffer));
    t->buffers[t->buffer_count++] = *buffer;
    return PK_OK;
}

void trial_clean_up(struct trial *t)
{
    while (t->buffer_count)
        pk_buffer_free(t->buffers[--t->buffer_count]);
    while (t->memory_count)
        free(t->memory[--t->memory_count]);
}

const pk_call_info *trial_note_call(struct trial *t)
{
    const pk_call_info *info = pk_last_call(t->queue);
    if (info && !t->variant.name)
        TEXT_APPEND(t->what, " by %s", info->variant);
    return info;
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

void trial_squeeze(struct trial *t, uint64_t least, uint64_t largest)
{
    if (t->clamped && t->number % 2)
        trial_shrink_bindings(t, least, largest);
}

pk_status trial_floats(struct trial *t, uint64_t count, bool exact, float **values)
{
    TRY(trial_alloc(t, count * sizeof **values, values));
    if (exact)
        random_small_integers(&t->random, *values, count);
    else
        random_floats(&t->random, *values, count);
    return PK_OK;
}

pk_status place(struct trial *t, const char *name, const void *data, uint64_t bytes,
                uint64_t element, struct placed *placed)
{
    /* With no guard behind it, an overrun leaves the allocation, where the checking tools see it.
     */
    uint64_t lead =
        trial_one_in(t, 3) ? element * trial_between(t, 1, 70) : 16 * trial_between(t, 0, 20);
    uint64_t size = lead + bytes + (trial_one_in(t, 3) ? 0 : 64);
    *placed = (struct placed){.name = name, .lead = lead, .bytes = bytes, .size = size};
    uint64_t padded = round_up(size, 16);
    TRY(trial_alloc(t, padded, &placed->before));
    if (bytes)
        memcpy(placed->before + lead, data, bytes);

    uint64_t kind = trial_between(t, t->only_device_memory ? 3 : 0, 7);
    const char *where = kind < 2 ? "host" : kind == 2 ? "pinned" : "device";
    TEXT_APPEND(t->what, " %s=%s+%" PRIu64, name, where, lead);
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
    placed->operand = placed->whole;
    placed->operand.offset = lead;
    /* A size of 0 is taken as forgotten unless its operands are left empty. */
    if (!bytes)
        placed->operand = pk_host(NULL);
    return pk_copy(t->queue, placed->whole, pk_host(placed->before), size);
}

static pk_status read_back(struct trial *t, const struct placed *placed, uint8_t **after)
{
    TRY(trial_alloc(t, placed->size, after));
    return pk_copy(t->queue, pk_host(*after), placed->whole, placed->size);
}

pk_status collect(struct trial *t, const struct placed *placed, void *data)
{
    uint8_t *after = NULL;
    TRY(read_back(t, placed, &after));
    uint64_t end = placed->lead + placed->bytes;
    if (memcmp(after, placed->before, placed->lead) != 0 ||
        memcmp(after + end, placed->before + end, placed->size - end) != 0)
        return FAIL(PK_ERROR_WRONG_RESULT, "the guard bytes around %s were written", placed->name);
    memcpy(data, after + placed->lead, placed->bytes);
    return PK_OK;
}

pk_status check_unchanged(struct trial *t, const struct placed *placed)
{
    uint8_t *after = NULL;
    TRY(read_back(t, placed, &after));
    if (memcmp(after, placed->before, placed->size) != 0)
        return FAIL(PK_ERROR_WRONG_RESULT, "the input %s was written", placed->name);
    return PK_OK;
}
