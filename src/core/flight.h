/* What a device was doing, for whoever has to explain its end. It is plain data, so another process
 * of this build can read what a dead one has left. */
#ifndef PK_FLIGHT_H
#define PK_FLIGHT_H

#include "core/op.h"

#define KEPT_CALLS 64

struct flight_log {
    struct activity activity; /* first, since a device knows only this */
    atomic_bool is_being_written;
    /* The last call of each row that was larger than those before it. Rows share places. */
    struct kept_call {
        uint64_t checksum, row;
        struct call call;
    } calls[KEPT_CALLS];
    /* The names of the guest rows that the driver has been given. Their numbers mean nothing to
     * another process. */
    char guests[MOST_GUEST_ROWS][GUEST_NAME_SIZE];
};

/* Both do nothing if the device has no log. */
void flight_keep_guest(const struct device *device, const struct row *row);
void flight_keep_call(const struct device *device, const struct row *row, const struct call *c);
/* False if there is none. Its pointers tell only where its operands were. */
bool flight_find_call(const struct flight_log *flight, const struct row *row, struct call *c);

#endif
