/* The caller's tie to the helper that runs one route's driver. The contexts of a process share it,
 * as they would share the driver. Whatever the helper writes is copied, and then checked. */
#ifndef PK_LINK_H
#define PK_LINK_H

#include "proxy/board.h"
#include "select/faults.h"
#include "select/helper.h"

struct proxy_marker;

struct link {
    struct link *next;
    unsigned users;
    uint64_t route; /* its key */
    struct helper helper;
    struct board_view view;
    struct link_ring {
        os_mutex lock;
        uint64_t written, known_done;
    } rings[RING_COUNT];

    os_mutex ending_lock;
    _Atomic double looked_at; /* the channel */
    atomic_bool ended;
    struct fault fault; /* why it has */
    atomic_bool fault_is_told;
    struct flight_log flight;

    /* Under the lock of RING_WORK. */
    _Atomic uint64_t last_serial;
    uint32_t marker_count;
    struct proxy_marker *idle_markers;
    bool slot_is_taken[MOST_STREAMS];
};

struct proxy_marker {
    uint32_t number, slot;
    uint64_t serial;
    struct proxy_marker *next_idle;
};

/* Starts a helper like that one, unless the route has one already. */
pk_status link_acquire(const struct helper *helper, const struct setup *setup, struct link **out);
void link_release(struct link *link);

/* With the command's ring locked. It waits for the reply if `reply` is set, and otherwise only for
 * room. A helper that gets nowhere for `seconds` has hung. Once the link has ended, these two give
 * PK_ERROR_LOST. */
pk_status link_send(struct link *link, const struct command *command, double seconds,
                    struct reply *reply);
/* It looks at the channel only now and then, unless it is told to. */
pk_status link_check(struct link *link, bool looks);

/* Stops the helper, and keeps the first reason that it is given. `ring` is the one that has hung,
 * or RING_COUNT. Gives PK_ERROR_LOST. */
pk_status link_end(struct link *link, enum fault_kind kind, enum ring_name ring, const char *why);

#endif
