#include "testbed.h"

#include "base/text.h"
#include "select/machine.h"

#include <stdlib.h>

static bool card_has(const pk_machine *machine, const pk_route *card, pk_backend backend)
{
    const pk_route *route = NULL;
    for (size_t i = 0; (route = pk_machine_route(machine, i)); i++) {
        /* A route that cannot be matched to any card may well be to this one. */
        bool unmatched = route->type != PK_DEVICE_CPU && !route->pci[0] && !route->uuid[0];
        if (route->backend == backend && (route->device_index == card->device_index || unmatched))
            return true;
    }
    return false;
}

static struct seat *add_seat(struct testbed *bed, pk_backend backend, pk_status status)
{
    struct seat *seat = &bed->seats[bed->count++];
    seat->backend = backend;
    seat->status = status;
    return seat;
}

/* A card that one API shows and another does not lacks a driver. */
static void add_gaps(struct testbed *bed, const pk_route *card)
{
    for (pk_backend backend = PK_BACKEND_VULKAN; pk_backend_name(backend); backend++) {
        if (card->type == PK_DEVICE_CPU || !card->pci[0] || card_has(bed->machine, card, backend) ||
            !lab_backend_wanted(bed->machine, backend) ||
            pk_machine_missing(bed->machine, backend) ||
            (backend == PK_BACKEND_CUDA && !text_equal(card->stack, "nvidia")))
            continue;
        struct seat *seat = add_seat(bed, backend, PK_ERROR_UNAVAILABLE);
        seat->card = card;
        /* The library's hint is for the system that it runs on, and a replay may be of another. */
        TEXT_APPEND(seat->reason, "no driver lists this card; %s",
                    text_equal(bed->machine->description.os, os_name())
                        ? lab_install_hint(backend)
                        : "install the newest driver from the card's maker");
    }
}

pk_status testbed_init(struct testbed *bed, pk_machine *machine)
{
    size_t routes = pk_machine_route_count(machine);
    *bed = (struct testbed){machine, calloc(4 * (routes + 1), sizeof *bed->seats), 0};
    if (!bed->seats)
        return FAIL_HOST_MEMORY();
    const pk_route *card = NULL;
    for (size_t i = 0; i < routes; i++) {
        const pk_route *route = pk_machine_route(machine, i);
        const pk_route *next = pk_machine_route(machine, i + 1);
        if (lab_route_wanted(machine, i)) {
            bool blocked = route->rank < 0;
            pk_status failure = lab_route_failure(machine, i);
            struct seat *seat =
                add_seat(bed, route->backend, blocked && !failure ? PK_ERROR_UNAVAILABLE : failure);
            seat->route = seat->card = card = route;
            seat->index = i;
            if (blocked)
                TEXT_APPEND(seat->reason, "blocked: %s", route->reasons[0]);
        }
        if (card && (!next || next->device_index != route->device_index)) {
            add_gaps(bed, card);
            card = NULL;
        }
    }
    for (pk_backend backend = 0; pk_backend_name(backend); backend++) {
        const char *missing = pk_machine_missing(machine, backend);
        if (missing && lab_backend_wanted(machine, backend))
            TEXT_COPY(add_seat(bed, backend, PK_ERROR_UNAVAILABLE)->reason, missing);
    }
    return PK_OK;
}

void testbed_free(struct testbed *bed)
{
    for (size_t i = 0; i < bed->count; i++)
        pk_close(bed->seats[i].ctx);
    free(bed->seats);
    pk_machine_free(bed->machine);
}

bool testbed_open(const struct testbed *bed, struct seat *seat)
{
    if (!seat->ctx && seat->status == PK_OK) {
        seat->status = pk_open_route(bed->machine, seat->index, &seat->ctx);
        if (seat->status != PK_OK)
            TEXT_COPY(seat->reason, pk_last_error());
    }
    return seat->ctx != NULL;
}

struct seat *testbed_choice(const struct testbed *bed)
{
    if (lab_require_route(bed->machine) != PK_OK)
        return NULL;
    char why[ERROR_TEXT_SIZE] = "";
    for (int rank = 0; rank < (int)bed->count; rank++) {
        for (struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++) {
            if (!seat->route || seat->route->rank != rank)
                continue;
            if (testbed_open(bed, seat))
                return seat;
            TEXT_APPEND(why, "%s%s", rank ? "; " : "", seat->reason);
        }
    }
    error_set("%s", why);
    return NULL;
}

static int tier_of(const struct seat *seat)
{
    return !seat->route                         ? 0
           : seat->route->type != PK_DEVICE_CPU ? 3
           : seat->backend != PK_BACKEND_CPU    ? 2
                                                : 1;
}

const struct seat *testbed_card(const struct testbed *bed, size_t number)
{
    int best = 1;
    for (size_t i = 0; i < bed->count; i++)
        best = tier_of(&bed->seats[i]) > best ? tier_of(&bed->seats[i]) : best;
    const struct seat *last = NULL;
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++) {
        if (tier_of(seat) != best || (last && last->card->device_index == seat->card->device_index))
            continue;
        if (!number--)
            return seat;
        last = seat;
    }
    return NULL;
}

bool seats_share_hardware(const struct seat *a, const struct seat *b)
{
    return a->card && b->card &&
           (a->card->device_index == b->card->device_index ||
            (a->card->type == PK_DEVICE_CPU && b->card->type == PK_DEVICE_CPU));
}

bool seat_bears_company(const pk_machine *machine, const struct seat *seat)
{
    return machine->settings.duty == 100 && !machine->routes[seat->index].card_went_down;
}

const char *seat_device(const struct seat *seat)
{
    return seat->card ? seat->card->device : "";
}
