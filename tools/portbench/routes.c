/* Finding routes, and the commands that do no more than that: devices, explain and forget. */
#include "portbench.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"
#include "run/soak_journal.h"
#include "select/tuning.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MACHINE_BYTES (16 * MIB)

const char *verdict_name(pk_verdict verdict)
{
    static const char *const names[] = {"ok", "demoted", "blocked"};
    return names[verdict];
}

static int replay(const char *path, const pk_options *options, pk_machine **machine)
{
    char *text = NULL;
    if (!os_read_text(path, MAX_MACHINE_BYTES, &text))
        return complain(EXIT_USAGE, "cannot read %s: %s", path, strerror(errno));
    pk_status status = pk_machine_parse(text, options, machine);
    free(text);
    if (status == PK_OK)
        return EXIT_DONE;
    /* The fault may also be in a setting or a file of quirks, which name themselves. */
    if (text_starts(pk_last_error(), "machine description"))
        error_set("%s: %s", path, pk_last_error());
    return complain(EXIT_USAGE, "%s", pk_last_error());
}

int scan_routes(const struct arguments *arguments, uint32_t flags, struct testbed *bed)
{
    *bed = (struct testbed){0};
    pk_options options = library_options(arguments);
    options.flags |= flags;
    pk_machine *machine = NULL;
    pk_status status = PK_OK;
    if (arguments->values[OPTION_MACHINE]) {
        if (replay(arguments->values[OPTION_MACHINE], &options, &machine) != EXIT_DONE)
            return EXIT_USAGE;
    } else {
        show_progress("listing devices", "");
        status = pk_machine_scan(&options, &machine);
        clear_progress();
    }
    if (status == PK_OK)
        status = testbed_init(bed, machine);
    return status == PK_OK ? EXIT_DONE : complain_of(status);
}

int open_context(const struct arguments *arguments, pk_context **ctx)
{
    pk_options options = library_options(arguments);
    pk_status status = pk_open(&options, ctx);
    if (status == PK_OK)
        return EXIT_DONE;
    return status == PK_ERROR_INVALID ? complain_of(status)
                                      : complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
}

static const char *choice_reason(const struct seat *choice)
{
    if (choice->route->rank > 0)
        return "the routes ranked before it could not be opened";
    const char *const *reason = choice->route->reasons;
    while (reason[1])
        reason++;
    return *reason + (text_starts(*reason, "first: ") ? strlen("first: ") : 0);
}

void json_seat(cJSON *object, const struct seat *seat)
{
    json_text(object, "backend", pk_backend_name(seat->backend));
    cJSON_AddStringToObject(object, "device", seat_device(seat));
    cJSON_AddStringToObject(object, "pci", seat->card ? seat->card->pci : "");
    cJSON_AddStringToObject(object, "type",
                            seat->card ? lab_device_type_name(seat->card->type) : "");
    if (seat->card)
        cJSON_AddNumberToObject(object, "index", seat->card->device_index);
}

void json_choice(cJSON *root, const struct seat *choice)
{
    if (!choice) {
        cJSON_AddNullToObject(root, "choice");
        return;
    }
    cJSON *object = cJSON_AddObjectToObject(root, "choice");
    json_seat(object, choice);
    json_text(object, "reason", choice_reason(choice));
}

void print_unavailable(const struct testbed *bed, bool routes_too)
{
    bool any = false;
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++) {
        if (seat->route && (!routes_too || seat->status == PK_OK))
            continue;
        if (!any)
            printf("%sNot available\n", routes_too ? "" : "\n");
        any = true;
        print_absent_route(pk_backend_name(seat->backend), seat_device(seat), seat->reason);
    }
}

static void print_devices(const struct testbed *bed)
{
    const pk_route *route = NULL, *previous = NULL;
    for (size_t i = 0; (route = pk_machine_route(bed->machine, i)); previous = route, i++) {
        if (!previous || previous->device_index != route->device_index) {
            bool software = route->type == PK_DEVICE_CPU && route->backend != PK_BACKEND_CPU;
            printf("%u  %s (%s", route->device_index, route->device,
                   software ? "software" : lab_device_type_name(route->type));
            const char *facts[] = {route->architecture, route->pci};
            for (size_t j = 0; j < COUNT_OF(facts); j++)
                if (facts[j][0])
                    printf(", %s", facts[j]);
            printf(", %.1f GiB)\n", (double)route->memory_bytes / (double)GIB);
        }
        printf("     %-7s %s%s%s%s%s\n", pk_backend_name(route->backend), route->stack,
               route->stack[0] ? " " : "", route->driver, route->verdict ? ", " : "",
               route->verdict ? verdict_name(route->verdict) : "");
    }
    print_unavailable(bed, false);
}

int command_devices(const struct arguments *arguments)
{
    struct testbed bed;
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &bed);
    if (status == EXIT_DONE) {
        if (arguments->values[OPTION_JSON])
            puts(pk_machine_json(bed.machine));
        else
            print_devices(&bed);
        if (lab_require_route(bed.machine) != PK_OK)
            status = complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    }
    testbed_free(&bed);
    return status;
}

/* Why the route could not be opened, if that was tried. */
static const char *open_failure(const struct testbed *bed, const pk_route *route)
{
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++)
        if (seat->route == route && route->rank >= 0 && seat->status != PK_OK)
            return seat->reason;
    return NULL;
}

static const pk_context *context_of(const struct testbed *bed, const pk_route *route)
{
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++)
        if (seat->route == route)
            return seat->ctx;
    return NULL;
}

static int explain_as_json(const struct testbed *bed, const struct seat *choice)
{
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    json_choice(root, choice);
    cJSON *routes = cJSON_AddArrayToObject(root, "routes");
    const pk_route *route = NULL;
    for (size_t i = 0; (route = pk_machine_route(bed->machine, i)); i++) {
        const char *failure = open_failure(bed, route);
        cJSON *object = json_append_object(routes);
        json_seat(object, &(struct seat){.backend = route->backend, .card = route});
        json_text(object, "verdict", verdict_name(failure ? PK_VERDICT_BLOCKED : route->verdict));
        if (route->rank >= 0)
            cJSON_AddNumberToObject(object, "rank", route->rank);
        json_text(object, "architecture", route->architecture);
        json_text(object, "stack", route->stack);
        json_list(object, "disabled", route->disabled);
        if (route->rank >= 0 && !failure) {
            const pk_context *ctx = context_of(bed, route);
            cJSON_AddItemToObject(object, "kernels", route_kernels(bed->machine, i, ctx));
            cJSON_AddBoolToObject(object, "kernels_estimated", !ctx);
        }
        cJSON *reasons = json_list(object, "reasons", route->reasons);
        if (failure && reasons)
            cJSON_AddItemToArray(reasons, cJSON_CreateString(failure));
    }
    cJSON *missing = cJSON_AddObjectToObject(root, "missing");
    for (pk_backend backend = 0; pk_backend_name(backend); backend++)
        if (pk_machine_missing(bed->machine, backend))
            json_text(missing, pk_backend_name(backend), pk_machine_missing(bed->machine, backend));
    return print_json(root);
}

static void print_kernels(const struct testbed *bed, size_t index)
{
    const pk_context *ctx = context_of(bed, pk_machine_route(bed->machine, index));
    cJSON *kernels = route_kernels(bed->machine, index, ctx), *kernel = NULL;
    cJSON_ArrayForEach(kernel, kernels)
        printf("      %-20s %s %s\n", cJSON_GetObjectItem(kernel, "case")->valuestring,
               ctx ? "gets" : "should get", cJSON_GetObjectItem(kernel, "variant")->valuestring);
    cJSON_Delete(kernels);
}

static void explain_route(const struct testbed *bed, size_t index)
{
    const pk_route *route = pk_machine_route(bed->machine, index);
    const char *failure = open_failure(bed, route);
    char place[16] = "-", disabled[128] = "";
    if (route->rank >= 0)
        snprintf(place, sizeof place, "%d.", route->rank + 1);
    printf("%-3s %s on %s: %s\n", place, pk_backend_name(route->backend), route->device,
           verdict_name(failure ? PK_VERDICT_BLOCKED : route->verdict));
    for (const char *const *reason = route->reasons; *reason; reason++)
        print_wrapped(6, "%s", *reason);
    for (const char *const *feature = route->disabled; *feature; feature++)
        TEXT_APPEND(disabled, " %s", *feature);
    if (disabled[0])
        print_wrapped(6, "left unused:%s", disabled);
    if (failure)
        print_wrapped(6, "it cannot be opened: %s", failure);
    else if (route->rank >= 0 && (route->type != PK_DEVICE_CPU || route->rank == 0))
        print_kernels(bed, index);
}

static int explain_as_text(const struct testbed *bed, const struct seat *choice)
{
    /* In the order of rank, with those that have none last. */
    int count = (int)pk_machine_route_count(bed->machine);
    for (int rank = 0; rank <= count; rank++)
        for (int i = 0; i < count; i++)
            if (pk_machine_route(bed->machine, (size_t)i)->rank == (rank < count ? rank : -1))
                explain_route(bed, (size_t)i);
    print_unavailable(bed, false);
    if (choice) {
        putchar('\n');
        print_choice(pk_backend_name(choice->backend), seat_device(choice), choice_reason(choice));
    }
    return EXIT_DONE;
}

static const struct seat *first_on_paper(const struct testbed *bed)
{
    for (const struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++)
        if (seat->route && seat->route->rank == 0)
            return seat;
    (void)lab_require_route(bed->machine);
    return NULL;
}

int command_explain(const struct arguments *arguments)
{
    struct testbed bed;
    int status = scan_routes(arguments, 0, &bed);
    if (status == EXIT_DONE) {
        const struct seat *choice =
            arguments->values[OPTION_MACHINE] ? first_on_paper(&bed) : testbed_choice(&bed);
        status = arguments->values[OPTION_JSON] ? explain_as_json(&bed, choice)
                                                : explain_as_text(&bed, choice);
        if (!choice)
            status = complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    }
    testbed_free(&bed);
    return status;
}

static pk_status forget_the_rest(const pk_options *options, bool tuning)
{
    struct settings settings;
    struct cache store;
    TRY(settings_resolve(options, &settings));
    soak_journal_forget(&settings);
    if (!tuning)
        return PK_OK;
    tuning_open(&store, &settings);
    return tuning_forget(&store);
}

int command_forget(const struct arguments *arguments)
{
    pk_options options = library_options(arguments);
    pk_status status = pk_forget(&options);
    bool tuning = arguments->values[OPTION_TUNING];
    if (status == PK_OK)
        status = forget_the_rest(&options, tuning);
    if (status != PK_OK)
        return complain(status == PK_ERROR_INVALID ? EXIT_USAGE : EXIT_FAILED, "%s",
                        pk_last_error());
    if (arguments->values[OPTION_JSON])
        printf("{\"format\": 1, \"cleared\": true, \"tuning_cleared\": %s}\n",
               tuning ? "true" : "false");
    else
        puts(tuning
                 ? "The record is cleared, and so are the results of tuning."
                 : "The record is cleared. Any results of tuning are kept; --tuning clears them.");
    return EXIT_DONE;
}
