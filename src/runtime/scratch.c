#include "runtime/runtime.h"

#include "base/numbers.h"

/* What a lane keeps between calls: one huge call must not hold the card's memory for good. */
#define KEPT_BYTES (256 * MIB)

static void drop(struct lane *lane, unsigned slot)
{
    buffer_release(lane->scratch[slot].buffer);
    lane->scratch[slot].buffer = NULL;
}

static uint64_t slot_size(const struct lane *lane, unsigned slot)
{
    return lane->scratch[slot].buffer ? lane->scratch[slot].buffer->size : 0;
}

/* The smallest idle slot of at least `size` bytes, or SCRATCH_SLOTS. */
static unsigned smallest_idle(const struct lane *lane, uint64_t size)
{
    unsigned best = SCRATCH_SLOTS;
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!lane->scratch[i].taken && slot_size(lane, i) >= size &&
            (best == SCRATCH_SLOTS || slot_size(lane, i) < slot_size(lane, best)))
            best = i;
    return best;
}

/* Takes a slot that fits, or else empties and takes the smallest. SCRATCH_SLOTS if none is idle. */
static unsigned claim(struct lane *lane, uint64_t size)
{
    os_lock(&lane->lock);
    unsigned slot = smallest_idle(lane, size);
    if (slot == SCRATCH_SLOTS && (slot = smallest_idle(lane, 0)) < SCRATCH_SLOTS)
        drop(lane, slot);
    if (slot < SCRATCH_SLOTS)
        lane->scratch[slot].taken = size;
    os_unlock(&lane->lock);
    return slot;
}

static pk_status fill(struct lane *lane, unsigned slot, uint64_t size)
{
    struct buffer *buffer = NULL;
    pk_status status = buffer_create(lane->device, size, false, &buffer);
    os_lock(&lane->lock);
    lane->scratch[slot].buffer = buffer;
    lane->scratch[slot].taken = buffer ? size : 0;
    os_unlock(&lane->lock);
    return status;
}

pk_status scratch_take(struct lane *lane, uint64_t size, struct place *out)
{
    size = round_up(max_u64(size, 1), VECTOR_BYTES);
    unsigned slot = claim(lane, size);
    if (slot == SCRATCH_SLOTS)
        return FAIL(PK_ERROR_UNSUPPORTED, "the call needs too many scratch buffers");
    if (!lane->scratch[slot].buffer)
        TRY(fill(lane, slot, size));
    lane->scratch_taken |= 1U << slot;
    uint64_t total = 0;
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        total += lane->scratch[i].taken;
    lane->scratch_peak = max_u64(lane->scratch_peak, total);
    *out = (struct place){lane->scratch[slot].buffer, 0};
    return PK_OK;
}

uint32_t scratch_mark(const struct lane *lane)
{
    return lane->scratch_taken;
}

void scratch_return_to(struct lane *lane, uint32_t mark)
{
    if (lane->scratch_taken == mark)
        return;
    os_lock(&lane->lock);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!(mark >> i & 1))
            lane->scratch[i].taken = 0;
    os_unlock(&lane->lock);
    lane->scratch_taken = mark;
}

void scratch_return_all(struct lane *lane)
{
    scratch_return_to(lane, 0);
    uint64_t kept = 0;
    os_lock(&lane->lock);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++) {
        if (kept + slot_size(lane, i) > KEPT_BYTES)
            drop(lane, i);
        kept += slot_size(lane, i);
    }
    os_unlock(&lane->lock);
}

void scratch_drop_idle(struct lane *lane)
{
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!lane->scratch[i].taken)
            drop(lane, i);
}
