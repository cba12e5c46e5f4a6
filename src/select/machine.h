/* A machine description, and what selection makes of it. */
#ifndef PK_MACHINE_H
#define PK_MACHINE_H

#include "select/step_runner.h"

#include <stdatomic.h>

#define MAX_REASONS 15

struct route {
    pk_route shown;
    struct route_info info;
    struct identity identity;
    struct restrictions restrictions;
    pk_status failure;   /* if the record says that it does not open */
    bool only_unknown;   /* it is demoted for no other cause than that nothing is known of it */
    bool card_went_down; /* through any backend: nothing optional is to be tried on it */
    char *reasons[MAX_REASONS + 1];
    const char *disabled_names[FEATURE_COUNT + 1];
};

struct pk_machine {
    atomic_uint references;
    struct settings settings;
    struct description description;
    bool live; /* scanned here, so that its routes can be opened */
    struct safeguards safeguards;
    atomic_bool outdated; /* a route that it lists has vanished */
    struct route *routes;
    size_t count;
    char *json;
};

/* ---- scan.c ---- */

/* Fills the description from the record, and from the drivers where that is silent. */
pk_status machine_scan(struct pk_machine *machine);

/* ---- devices.c ---- */

/* Fills the machine's routes from its description, grouped into numbered devices. */
pk_status machine_group_devices(struct pk_machine *machine);

/* Whether the settings' device is this route's, by what any route to that card is called. */
bool machine_device_wanted(const struct pk_machine *machine, const struct route *route);

/* ---- rank.c ---- */

/* Gives each route its verdict, rank and reasons. A pure function of the description, the settings
 * and the quirks: it touches no driver, file or variable. */
pk_status machine_rank(struct pk_machine *machine, const struct quirks *quirks);

/* The recorded result that bars the row, or one of its kernels, on the route. NULL if none does. */
const struct step_result *machine_find_row_bar(const struct pk_machine *machine,
                                               const struct route *route, const struct row *row);

/* Whether opening the route asks its driver about matrix units, so that a failure is worth another
 * try without them. */
bool route_opens_with_matrices(const struct route *route);

struct route *machine_route_at_rank(const struct pk_machine *machine, int rank);

/* Sets the error text for a machine on which no route has a rank. */
void machine_explain_no_route(const struct pk_machine *machine);

#endif
