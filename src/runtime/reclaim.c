/* Getting back memory that only waits to be released: freed buffers that batches still hold, and
 * the pools of every lane. Any thread may do this to any lane, under that lane's lock. The device's
 * list of lanes is locked first, and no lock is held during a wait. */
#include "runtime/runtime.h"

#include "base/numbers.h"

/* Some drivers grant any allocation, and page or fail later. So an allocation does not wait for a
 * refusal once this much has been freed and is still held. */
#define MOST_FREED_BYTES GIB
#define MOST_FREED_SHARE 8 /* one part in so many of the device's memory */

void reclaim_add_lane(struct lane *lane)
{
    struct holdings *holdings = &lane->device->holdings;
    os_lock(&holdings->lock);
    lane->number = ++holdings->lanes_made;
    lane->older = holdings->newest_lane;
    holdings->newest_lane = lane;
    os_unlock(&holdings->lock);
}

void reclaim_remove_lane(struct lane *lane)
{
    struct holdings *holdings = &lane->device->holdings;
    os_lock(&holdings->lock);
    struct lane **link = &holdings->newest_lane;
    while (*link != lane)
        link = &(*link)->older;
    *link = lane->older;
    os_unlock(&holdings->lock);
}

/* Releases what can go at once from the next lane whose number is below `*number`, which becomes 0
 * if there is none. `*holder` is as in lane_shed(). */
static pk_status visit_lane(struct holdings *holdings, uint64_t *number, bool pools,
                            struct event **holder)
{
    os_lock(&holdings->lock);
    struct lane *lane = holdings->newest_lane;
    while (lane && lane->number >= *number)
        lane = lane->older;
    *number = lane ? lane->number : 0;
    pk_status status = PK_OK;
    if (lane) {
        os_lock(&lane->lock);
        if (pools) {
            scratch_drop_idle(lane);
            staging_drop_idle(lane);
        }
        status = lane_shed(lane, holder);
        os_unlock(&lane->lock);
    }
    os_unlock(&holdings->lock);
    return status;
}

static pk_status visit_lanes(struct device *device, bool pools, bool waits)
{
    for (uint64_t number = UINT64_MAX; number && !device->lost;) {
        struct event *holder = NULL;
        pk_status status = visit_lane(&device->holdings, &number, pools, &holder);
        if (holder && waits)
            status = event_wait(holder, PK_FOREVER);
        event_release(holder);
        TRY(status);
    }
    return PK_OK;
}

pk_status reclaim(struct device *device, enum reclaim_scope scope)
{
    TRY(visit_lanes(device, scope == RECLAIM_POOLS_TOO, true));
    return visit_lanes(device, false, false);
}

pk_status reclaim_ahead(struct device *device)
{
    uint64_t freed = device->holdings.freed_bytes, memory = device->route->memory_bytes;
    uint64_t most = min_u64(MOST_FREED_BYTES, memory ? memory / MOST_FREED_SHARE : SIZE_OVERFLOW);
    if (freed > most)
        return reclaim(device, RECLAIM_FREED);
    /* A lent queue gets no submission that its owner has not asked for, unless memory is short. */
    return freed && !device->loan ? visit_lanes(device, false, false) : PK_OK;
}
