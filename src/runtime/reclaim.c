/* Getting back memory that only waits to be released: freed buffers that batches still hold, and
 * the pools of every track. Any thread may do this to any track, under that track's lock. The
 * device's list of tracks is locked first, and no lock is held during a wait. */
#include "runtime/runtime.h"

#include "base/numbers.h"

/* Some drivers grant any allocation, and page or fail later. So an allocation does not wait for a
 * refusal once this much has been freed and is still held. */
#define MOST_FREED_BYTES GIB
#define MOST_FREED_SHARE 8 /* one part in so many of the device's memory */

void reclaim_add_track(struct track *track)
{
    struct holdings *holdings = &track->device->holdings;
    os_lock(&holdings->lock);
    track->number = ++holdings->tracks_made;
    track->older = holdings->newest_track;
    holdings->newest_track = track;
    os_unlock(&holdings->lock);
}

void reclaim_remove_track(struct track *track)
{
    struct holdings *holdings = &track->device->holdings;
    os_lock(&holdings->lock);
    struct track **link = &holdings->newest_track;
    while (*link != track)
        link = &(*link)->older;
    *link = track->older;
    os_unlock(&holdings->lock);
}

/* Releases what can go at once from the next track whose number is below `*number`, which becomes 0
 * if there is none. `*holder` is as in track_shed(). */
static pk_status visit_track(struct holdings *holdings, uint64_t *number, bool pools,
                             struct event **holder)
{
    os_lock(&holdings->lock);
    struct track *track = holdings->newest_track;
    while (track && track->number >= *number)
        track = track->older;
    *number = track ? track->number : 0;
    pk_status status = PK_OK;
    if (track) {
        os_lock(&track->lock);
        if (pools) {
            scratch_drop_idle(track);
            staging_drop_idle(track);
        }
        status = track_shed(track, holder);
        os_unlock(&track->lock);
    }
    os_unlock(&holdings->lock);
    return status;
}

static pk_status visit_tracks(struct device *device, bool pools, bool waits)
{
    for (uint64_t number = UINT64_MAX; number && !device->lost;) {
        struct event *holder = NULL;
        pk_status status = visit_track(&device->holdings, &number, pools, &holder);
        if (holder && waits)
            status = event_wait(holder, PK_FOREVER);
        event_release(holder);
        TRY(status);
    }
    return PK_OK;
}

pk_status reclaim(struct device *device, enum reclaim_scope scope)
{
    TRY(visit_tracks(device, scope == RECLAIM_POOLS_TOO, true));
    return visit_tracks(device, false, false);
}

pk_status reclaim_ahead(struct device *device)
{
    uint64_t freed = device->holdings.freed_bytes, memory = device->route->memory_bytes;
    uint64_t most = min_u64(MOST_FREED_BYTES, memory ? memory / MOST_FREED_SHARE : SIZE_OVERFLOW);
    if (freed > most)
        return reclaim(device, RECLAIM_FREED);
    /* A lent queue gets no submission that its owner has not asked for, unless memory is short. */
    return freed && !device->loan ? visit_tracks(device, false, false) : PK_OK;
}
