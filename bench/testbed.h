/* The routes that a command works on: those that opened, and why the others did not. */
#ifndef PK_TESTBED_H
#define PK_TESTBED_H

#include "api/lab.h"
#include "base/error.h"

/* A route that the options ask for, or the lack of one. */
struct seat {
    pk_backend backend;
    const pk_route *route; /* NULL if the backend has no driver for the card, or none at all */
    const pk_route *card;  /* some route to the same device; NULL if the backend is missing whole */
    size_t index;          /* of the route in the machine */
    pk_context *ctx;       /* NULL until opened, and if it cannot be */
    pk_status status;      /* why not */
    char reason[ERROR_TEXT_SIZE];
};

struct testbed {
    pk_machine *machine;
    struct seat *seats;
    size_t count;
};

typedef void (*progress_fn)(const char *what, const char *where);

/* Takes over the machine, also when it fails. Opens nothing. */
pk_status testbed_init(struct testbed *bed, pk_machine *machine);
void testbed_free(struct testbed *bed);

/* True if the seat has a context afterwards. */
bool testbed_open(const struct testbed *bed, struct seat *seat);

/* What pk_open() would take: the best-ranked route that opens. NULL, with an error text, if none.
 */
struct seat *testbed_choice(const struct testbed *bed);

/* The first seat of the Nth card, or NULL. The cards are the GPUs; with none, the devices of
 * software drivers; with none of those, the CPU. */
const struct seat *testbed_card(const struct testbed *bed, size_t number);

/* One card; or the host, which the CPU backend and the software drivers all run on. */
bool seats_share_hardware(const struct seat *a, const struct seat *b);

/* Whether several contexts may work on the route's card at once. Not if the machine has gone down
 * under it, nor below full duty: each would keep to that by itself, and all together would not. */
bool seat_bears_company(const pk_machine *machine, const struct seat *seat);

/* The device's name, or "" for a missing backend. */
const char *seat_device(const struct seat *seat);

#endif
