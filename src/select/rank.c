/* Verdicts and the order of routes. Stability outranks speed. */
#include "select/machine.h"

#include "base/numbers.h"
#include "base/text.h"
#include "select/faults.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN_SUBMISSION_MS 20

/* Routes are compared on each in turn; the lower value wins. */
enum criterion {
    BY_LIST,
    BY_HARDWARE,
    BY_VERDICT,
    BY_TYPE,
    BY_KNOWLEDGE,
    BY_VENDOR,
    BY_DRIVER,
    BY_POSITION,
};

PRINTF_LIKE(2) static pk_status add_reason(struct route *route, const char *format, ...)
{
    size_t count = 0;
    while (route->reasons[count])
        count++;
    if (count == MAX_REASONS)
        return PK_OK;
    char text[2 * ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_clean(text);
    route->reasons[count] = strdup(text);
    return route->reasons[count] ? PK_OK : FAIL_HOST_MEMORY();
}

static void worsen(struct route *route, pk_verdict verdict)
{
    if (verdict > route->shown.verdict)
        route->shown.verdict = verdict;
}

/* Puts the last reason first, where messages take the reason for a verdict from. */
static void lead_with_last_reason(struct route *route)
{
    for (size_t i = 1; route->reasons[i]; i++) {
        char *first = route->reasons[0];
        route->reasons[0] = route->reasons[i];
        route->reasons[i] = first;
    }
}

/* With a baseline gone, a whole operation may be. No program needs the ceilings. */
static bool is_needed(const char *row)
{
    return strstr(row, ".baseline") && !text_starts(row, "peak.");
}

static pk_status apply_live_finding(struct route *route, const struct step_result *result)
{
    if (!step_result_bars(result))
        return add_reason(route, "%s has failed once, and a second time would bar it: %s",
                          result->step, result->why);
    for (size_t i = 0, count = row_count(); i < count; i++)
        if (is_needed(row_at(i)->name) && step_is_of_row(result->step, row_at(i)))
            worsen(route, PK_VERDICT_DEMOTED);
    (void)step_result_explain(result);
    TRY(add_reason(route, "%s has failed twice: %s", result->step, pk_last_error()));
    if (step_is_of_route(result->step)) {
        worsen(route, PK_VERDICT_BLOCKED);
        lead_with_last_reason(route);
    }
    return PK_OK;
}

static pk_status apply_finding(struct route *route, const struct step_result *result)
{
    pk_status status = step_result_explain(result);
    struct step_result opening =
        step_result_about(&route->info, STEP_OPEN, route->restrictions.disabled);
    if (strcmp(result->step, opening.step) == 0) {
        route->failure = status;
        worsen(route, PK_VERDICT_BLOCKED);
        TRY(add_reason(route, "it cannot be opened: %s", pk_last_error()));
        lead_with_last_reason(route);
        return PK_OK;
    }
    if (is_needed(result->step))
        worsen(route, PK_VERDICT_DEMOTED);
    return add_reason(route, "%s: %s", result->step, pk_last_error());
}

bool route_opens_with_matrices(const struct route *route)
{
    return route->info.backend == PK_BACKEND_VULKAN &&
           route->info.features & FEATURE_MATRIX & ~route->restrictions.disabled;
}

static const struct step_result *find_bar(const struct pk_machine *machine,
                                          const struct route *route, const char *step)
{
    struct step_result subject =
        step_result_about(&route->info, step, route->restrictions.disabled);
    const struct step_result *found = step_results_find(&machine->description.results, &subject);
    return found && step_result_bars(found) ? found : NULL;
}

const struct step_result *machine_find_row_bar(const struct pk_machine *machine,
                                               const struct route *route, const struct row *row)
{
    const struct step_results *results = &machine->description.results;
    for (const struct step_result *r = results->items; r < results->items + results->count; r++)
        if (r->route == route->info.key && step_is_of_row(r->step, row) && step_result_bars(r))
            return r;
    return find_bar(machine, route, row->name);
}

/* Nothing is tried again on a card that has taken the machine down. */
static pk_status spare_matrices(const struct pk_machine *machine, struct route *route)
{
    const struct step_result *bar = find_bar(machine, route, STEP_OPEN);
    if (!route_opens_with_matrices(route) || !bar || bar->outcome == OUTCOME_WENT_DOWN)
        return PK_OK;
    route->restrictions.disabled |= FEATURE_MATRIX;
    return add_reason(route, "its matrix units are left unused, since it did not open with them");
}

static pk_status note_outage(struct route *route, const char *backend)
{
    route->card_went_down = true;
    return add_reason(route, "the machine went down while %s was tried on this card", backend);
}

/* An outage through a backend that has no route to the card has that backend for its step. */
static bool is_unlisted_outage(const struct step_result *result)
{
    for (pk_backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (strcmp(result->step, backend_names[backend]) == 0)
            return result->outcome == OUTCOME_WENT_DOWN;
    return false;
}

static pk_status apply_findings(const struct pk_machine *machine, struct route *route)
{
    const struct step_results *results = &machine->description.results;
    for (size_t i = 0; i < results->count; i++) {
        const struct step_result *result = &results->items[i];
        if (step_is_of_guest(result->step))
            continue;
        if (is_unlisted_outage(result)) {
            if (result->route == route->info.key)
                TRY(note_outage(route, result->step));
            continue;
        }
        if (result->route == route->info.key && step_is_of_live_work(result->step))
            TRY(apply_live_finding(route, result));
        else if (result->route == route->info.key && step_result_bars(result))
            TRY(apply_finding(route, result));
        for (size_t j = 0; result->outcome == OUTCOME_WENT_DOWN && j < machine->count; j++) {
            const struct route *other = &machine->routes[j];
            if (other->info.key != result->route ||
                other->shown.device_index != route->shown.device_index)
                continue;
            route->card_went_down = true;
            if (other != route)
                TRY(note_outage(route, backend_names[result->backend]));
        }
    }
    return PK_OK;
}

/* They change no verdict. */
static pk_status tell_of_guests(const struct pk_machine *machine, struct route *route)
{
    const struct step_results *results = &machine->description.results;
    for (const struct step_result *r = results->items; r < results->items + results->count; r++) {
        if (r->route == route->info.key && step_is_of_guest(r->step) && step_result_bars(r)) {
            (void)step_result_explain(r);
            TRY(add_reason(route, "%s: %s", r->step, pk_last_error()));
        }
    }
    return PK_OK;
}

static pk_status apply_quirk(struct route *route, const struct quirk *quirk)
{
    worsen(route, quirk->verdict);
    restrictions_add(&route->restrictions, &quirk->restrictions);
    return add_reason(route, "%s [%s%s%s%s%s]", quirk->reason, quirk->name,
                      quirk->evidence ? "; " : "", evidence_names[quirk->evidence],
                      quirk->source[0] ? "; " : "", quirk->source);
}

/* Rules go by these three, so none can speak for a GPU that lacks one. */
static const char *what_is_unknown(const struct route *route)
{
    const struct identity *id = &route->identity;
    bool has_generations =
        id->vendor == VENDOR_NVIDIA || id->vendor == VENDOR_AMD || id->vendor == VENDOR_INTEL;
    return route->info.type == PK_DEVICE_CPU      ? NULL
           : !id->vendor                          ? "this vendor's GPUs"
           : !id->stack                           ? "this driver"
           : has_generations && !id->architecture ? "this chip"
                                                  : NULL;
}

static pk_status doubt_the_unknown(struct route *route)
{
    const char *what = what_is_unknown(route);
    if (!what)
        return PK_OK;
    route->only_unknown = route->shown.verdict == PK_VERDICT_OK;
    worsen(route, PK_VERDICT_DEMOTED);
    restrictions_add(&route->restrictions,
                     &(struct restrictions){.max_submission_ms = UNKNOWN_SUBMISSION_MS});
    return add_reason(route,
                      "this version has no evidence about %s, so work goes to it in pieces of at "
                      "most %d ms",
                      what, UNKNOWN_SUBMISSION_MS);
}

static bool is_wanted(const struct pk_machine *machine, const struct route *route)
{
    return settings_backend_place(&machine->settings, route->info.backend) >= 0 &&
           machine_device_wanted(machine, route);
}

/* Leaves the rank at 0 for a route that may be used, and at -1 for one that may not. */
static pk_status judge(const struct pk_machine *machine, const struct quirks *quirks,
                       struct route *route)
{
    const struct settings *settings = &machine->settings;
    route->restrictions.disabled = settings->disabled;
    for (size_t i = 0; i < quirks->count; i++)
        if (quirk_matches(&quirks->items[i], machine->description.os, &route->info,
                          &route->identity))
            TRY(apply_quirk(route, &quirks->items[i]));
    TRY(spare_matrices(machine, route));
    for (unsigned i = 0, count = 0; i < FEATURE_COUNT; i++)
        if (route->restrictions.disabled >> i & 1)
            route->disabled_names[count++] = feature_names[i];
    TRY(apply_findings(machine, route));
    TRY(doubt_the_unknown(route));

    bool blocked = route->shown.verdict == PK_VERDICT_BLOCKED, wanted = is_wanted(machine, route);
    route->shown.rank = wanted && !route->failure && (!blocked || settings->forced) ? 0 : -1;
    if (!wanted)
        return add_reason(route, "not the %s that was asked for",
                          machine_device_wanted(machine, route) ? "backend" : "device");
    if (settings->forced && route->shown.verdict != PK_VERDICT_OK && !route->failure)
        TRY(add_reason(route, "warning: the forced backend overrides this verdict"));
    return tell_of_guests(machine, route);
}

static int vendor_place(const struct route *route)
{
    pk_backend backend = route->info.backend;
    if (route->identity.vendor == VENDOR_NVIDIA)
        return backend == PK_BACKEND_CUDA ? 0 : backend == PK_BACKEND_VULKAN ? 1 : 2;
    pk_backend first =
        route->identity.vendor == VENDOR_QUALCOMM ? PK_BACKEND_OPENCL : PK_BACKEND_VULKAN;
    return backend == first ? 0 : 1;
}

static bool is_beside_radv(const struct pk_machine *machine, const struct route *route)
{
    for (const struct route *r = machine->routes; r < machine->routes + machine->count; r++)
        if (r->identity.stack == STACK_RADV && route->identity.stack != STACK_RADV &&
            r->shown.device_index == route->shown.device_index &&
            r->info.backend == route->info.backend)
            return true;
    return false;
}

static int score(const struct pk_machine *machine, const struct route *route,
                 enum criterion criterion)
{
    switch (criterion) {
    case BY_LIST:
        return settings_backend_place(&machine->settings, route->info.backend);
    case BY_HARDWARE:
        return route->info.type != PK_DEVICE_CPU       ? 0
               : route->info.backend == PK_BACKEND_CPU ? 1
                                                       : 2;
    case BY_VERDICT:
        /* A card that is merely newer than this library must not lose to a processor's graphics. */
        return route->only_unknown ? PK_VERDICT_OK : (int)route->shown.verdict;
    case BY_TYPE:
        return (int)route->info.type;
    case BY_KNOWLEDGE:
        return route->only_unknown;
    case BY_VENDOR:
        return vendor_place(route);
    case BY_DRIVER:
        return is_beside_radv(machine, route);
    default:
        return (int)(route - machine->routes);
    }
}

static enum criterion deciding(const struct pk_machine *machine, const struct route *a,
                               const struct route *b)
{
    enum criterion criterion = BY_LIST;
    while (criterion < BY_POSITION && score(machine, a, criterion) == score(machine, b, criterion))
        criterion++;
    return criterion;
}

static const char *why_ahead(const struct pk_machine *machine, const struct route *first,
                             const struct route *second)
{
    switch (deciding(machine, first, second)) {
    case BY_LIST:
        return "the backends were asked for in that order";
    case BY_HARDWARE:
        if (first->info.type == PK_DEVICE_CPU)
            return "the CPU backend comes before software Vulkan and OpenCL";
        return "a GPU comes before anything that runs on the CPU";
    case BY_VERDICT:
        return "a route with no known fault comes before one with a fault";
    case BY_TYPE:
        return "a discrete GPU comes before an integrated one, and both before other kinds";
    case BY_KNOWLEDGE:
        return "a chip and a driver that are known come before ones that are not";
    case BY_DRIVER:
        return "a card that has RADV uses AMD's own Vulkan drivers last";
    case BY_VENDOR:
        if (first->shown.device_index != second->shown.device_index &&
            first->identity.vendor != second->identity.vendor)
            return "each card's preferred backend comes before another card's second";
        if (first->identity.vendor == VENDOR_NVIDIA)
            return "on NVIDIA cards the order of stability is CUDA, Vulkan, OpenCL";
        if (first->identity.vendor == VENDOR_QUALCOMM)
            return "on Qualcomm GPUs the order of stability is OpenCL, Vulkan";
        return "on this hardware the order of stability is Vulkan, OpenCL";
    default:
        return "among equals, the first one listed is taken";
    }
}

static pk_status explain_place(const struct pk_machine *machine, struct route *route)
{
    if (route->shown.rank > 0) {
        const struct route *winner = machine_route_at_rank(machine, 0);
        return add_reason(route, "behind %s on %s: %s", backend_names[winner->info.backend],
                          winner->info.device, why_ahead(machine, winner, route));
    }
    const struct settings *settings = &machine->settings;
    const struct route *second = machine_route_at_rank(machine, 1);
    if (settings->backend_count == 1)
        return add_reason(route, "first: its backend was asked for");
    if (!settings->backend_count && !settings->device[0] && route->info.backend == PK_BACKEND_CPU)
        return add_reason(route, "first: no GPU can be used%s",
                          second ? ", and the CPU backend comes before software drivers" : "");
    return add_reason(route, "first: %s",
                      second ? why_ahead(machine, route, second) : "no other route may be used");
}

pk_status machine_rank(struct pk_machine *machine, const struct quirks *quirks)
{
    struct route *routes = machine->routes;
    for (size_t i = 0; i < machine->count; i++)
        TRY(judge(machine, quirks, &routes[i]));
    /* A route's rank is the number of usable routes that beat it. */
    for (size_t i = 0; i < machine->count; i++) {
        for (size_t j = 0; j < machine->count && routes[i].shown.rank >= 0; j++) {
            enum criterion by = deciding(machine, &routes[j], &routes[i]);
            routes[i].shown.rank += routes[j].shown.rank >= 0 &&
                                    score(machine, &routes[j], by) < score(machine, &routes[i], by);
        }
    }
    for (size_t i = 0; i < machine->count; i++)
        if (routes[i].shown.rank >= 0)
            TRY(explain_place(machine, &routes[i]));
    return PK_OK;
}

struct route *machine_route_at_rank(const struct pk_machine *machine, int rank)
{
    for (size_t i = 0; i < machine->count; i++)
        if (machine->routes[i].shown.rank == rank)
            return &machine->routes[i];
    return NULL;
}

void machine_explain_no_route(const struct pk_machine *machine)
{
    const struct settings *settings = &machine->settings;
    char text[ERROR_TEXT_SIZE] = "", seen[512] = "";
    for (unsigned i = 0; i < settings->backend_count; i++) {
        pk_backend backend = settings->backends[i];
        const char *missing = machine->description.missing[backend];
        if (missing[0])
            TEXT_APPEND(text, "; %s cannot be used: %s", backend_names[backend], missing);
    }
    bool any_wanted = false;
    for (size_t i = 0; i < machine->count; i++) {
        const struct route *route = &machine->routes[i];
        const char *backend = backend_names[route->info.backend];
        if (settings_backend_place(settings, route->info.backend) >= 0)
            TEXT_APPEND(seen, ", %s on %s", backend, route->info.device);
        if (is_wanted(machine, route)) {
            any_wanted = true;
            TEXT_APPEND(text, "; %s on %s is blocked: %s", backend, route->info.device,
                        route->reasons[0]);
        }
    }
    if (seen[0] && !any_wanted)
        TEXT_APPEND(text, "; no device matches '%s' among %s", settings->device, seen + 2);
    error_set("%s", text[0] ? text + 2 : "the machine has no route for the backend asked for");
}
