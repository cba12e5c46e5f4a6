#include "core/flight.h"

#include "base/text.h"

#include <string.h>
#include <xxhash.h>

static uint64_t checksum(const struct kept_call *kept)
{
    return XXH3_64bits_withSeed(&kept->call, sizeof kept->call, kept->row);
}

void flight_keep_guest(const struct device *device, const struct row *row)
{
    struct flight_log *flight = (struct flight_log *)device->activity;
    if (!flight)
        return;
    while (atomic_exchange(&flight->is_being_written, true))
        continue;
    TEXT_COPY(flight->guests[row_number(row) - row_count()], row->name);
    flight->is_being_written = false;
}

void flight_keep_call(const struct device *device, const struct row *row, const struct call *c)
{
    struct flight_log *flight = (struct flight_log *)device->activity;
    if (!flight || row_is_guest(row) || atomic_exchange(&flight->is_being_written, true))
        return;
    struct kept_call *kept = &flight->calls[row_number(row) % KEPT_CALLS];
    kept->row = row_number(row);
    memcpy(&kept->call, c, sizeof *c);
    kept->checksum = checksum(kept);
    flight->is_being_written = false;
}

bool flight_find_call(const struct flight_log *flight, const struct row *row, struct call *c)
{
    struct kept_call kept;
    memcpy(&kept, &flight->calls[row_number(row) % KEPT_CALLS], sizeof kept);
    *c = kept.call;
    c->op = row_op(row);
    return kept.row == row_number(row) && kept.checksum == checksum(&kept);
}
