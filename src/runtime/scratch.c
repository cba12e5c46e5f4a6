#include "runtime/runtime.h"

#include "base/numbers.h"

/* A piece avoids a slot of over this many times its size. The call's next piece may need that slot,
 * and the pool would then hold two large ones. */
#define MOST_SLACK 4
/* On a tape, pieces up to this size take turns, so that calls can run side by side. */
#define SMALL_BYTES (256 * KIB)

static void drop(struct track *track, unsigned slot)
{
    buffer_release(track->scratch[slot].buffer);
    track->scratch[slot].buffer = NULL;
}

static uint64_t slot_size(const struct track *track, unsigned slot)
{
    return track->scratch[slot].buffer ? track->scratch[slot].buffer->size : 0;
}

/* The smallest idle slot of at least `size` bytes, or SCRATCH_SLOTS. */
static unsigned smallest_idle(const struct track *track, uint64_t size)
{
    unsigned best = SCRATCH_SLOTS;
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!track->scratch[i].taken && slot_size(track, i) >= size &&
            (best == SCRATCH_SLOTS || slot_size(track, i) < slot_size(track, best)))
            best = i;
    return best;
}

/* The largest idle slot of under `size` bytes, or SCRATCH_SLOTS. */
static unsigned largest_idle_under(const struct track *track, uint64_t size)
{
    unsigned best = SCRATCH_SLOTS;
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!track->scratch[i].taken && slot_size(track, i) < size &&
            (best == SCRATCH_SLOTS || slot_size(track, i) > slot_size(track, best)))
            best = i;
    return best;
}

/* One that fits without much waste, or else the one that has least to grow. */
static unsigned best_idle(const struct track *track, uint64_t size)
{
    unsigned fitting = smallest_idle(track, size), small = largest_idle_under(track, size);
    bool is_snug = fitting < SCRATCH_SLOTS &&
                   slot_size(track, fitting) / MOST_SLACK <= max_u64(size, SMALL_BYTES);
    return is_snug || small == SCRATCH_SLOTS ? fitting : small;
}

/* The next idle slot that is empty or small, or SCRATCH_SLOTS. */
static unsigned next_small(struct track *track)
{
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++) {
        unsigned slot = track->scratch_turn++ % SCRATCH_SLOTS;
        if (!track->scratch[slot].taken && slot_size(track, slot) <= SMALL_BYTES)
            return slot;
    }
    return SCRATCH_SLOTS;
}

/* Takes a slot, and empties it if it is too small. SCRATCH_SLOTS if none is idle. */
static unsigned claim(struct track *track, uint64_t size)
{
    os_lock(&track->lock);
    unsigned slot = track->tape && size <= SMALL_BYTES ? next_small(track) : SCRATCH_SLOTS;
    if (slot == SCRATCH_SLOTS)
        slot = best_idle(track, size);
    if (slot < SCRATCH_SLOTS && slot_size(track, slot) < size)
        drop(track, slot);
    if (slot < SCRATCH_SLOTS)
        track->scratch[slot].taken = size;
    os_unlock(&track->lock);
    return slot;
}

static pk_status fill(struct track *track, unsigned slot, uint64_t size)
{
    struct buffer *buffer = NULL;
    pk_status status = buffer_create(track->device, size, false, &buffer);
    if (buffer)
        buffer->is_scratch = true;
    os_lock(&track->lock);
    track->scratch[slot].buffer = buffer;
    track->scratch[slot].taken = buffer ? size : 0;
    os_unlock(&track->lock);
    return status;
}

pk_status scratch_take(struct track *track, uint64_t size, struct place *out)
{
    size = round_up(max_u64(size, 1), VECTOR_BYTES);
    unsigned slot = claim(track, size);
    if (slot == SCRATCH_SLOTS)
        return FAIL(PK_ERROR_UNSUPPORTED, "the call needs too many scratch buffers");
    if (!track->scratch[slot].buffer)
        TRY(fill(track, slot, size));
    track->scratch_taken |= 1U << slot;
    uint64_t total = 0;
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        total += track->scratch[i].taken;
    track->scratch_peak = max_u64(track->scratch_peak, total);
    *out = (struct place){track->scratch[slot].buffer, 0};
    return PK_OK;
}

uint32_t scratch_mark(const struct track *track)
{
    return track->scratch_taken;
}

void scratch_return_to(struct track *track, uint32_t mark)
{
    if (track->scratch_taken == mark)
        return;
    os_lock(&track->lock);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!(mark >> i & 1))
            track->scratch[i].taken = 0;
    os_unlock(&track->lock);
    track->scratch_taken = mark;
}

void scratch_end_call(struct track *track, uint32_t mark)
{
    scratch_return_to(track, mark);
    if (mark)
        return;
    uint64_t kept = 0;
    os_lock(&track->lock);
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++) {
        if (kept + slot_size(track, i) > SCRATCH_KEPT_BYTES)
            drop(track, i);
        kept += slot_size(track, i);
    }
    os_unlock(&track->lock);
}

void scratch_drop_idle(struct track *track)
{
    for (unsigned i = 0; i < SCRATCH_SLOTS; i++)
        if (!track->scratch[i].taken)
            drop(track, i);
}
