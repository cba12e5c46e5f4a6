/* Listing and ranking the routes of a machine. */
#include "api/api.h"

#include "base/environment.h"
#include "base/text.h"

#include <stdlib.h>

#define QUOTE(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *pk_version(void)
{
    return VERSION_TEXT(PK_VERSION_MAJOR, PK_VERSION_MINOR, PK_VERSION_PATCH);
}

pk_status read_options(const pk_options *given, pk_options *options)
{
    *options = (pk_options)PK_OPTIONS_INIT;
    if (!given)
        return PK_OK;
    return read_sized(given, "options", SIZE_THROUGH(pk_options, timeout), options,
                      sizeof *options);
}

pk_status options_report(const pk_options *options, pk_status status)
{
    if (status != PK_OK && options && options->size >= SIZE_THROUGH(pk_options, timeout) &&
        options->error)
        text_copy(options->error, options->error_size, pk_last_error());
    return status;
}

static pk_status replay(pk_machine *machine, const char *json)
{
    static const struct route_info cpu = {.type = PK_DEVICE_CPU, .device = "CPU"};
    struct route_list *routes = &machine->description.routes;
    pk_status status = description_parse(text_skip_mark(json), &machine->description);
    if (status != PK_OK)
        return FAIL(status, "machine description: %s", pk_last_error());
    for (size_t i = 0; i < routes->count; i++)
        if (routes->items[i].backend == PK_BACKEND_CPU)
            return PK_OK;
    return route_list_add(routes, &cpu);
}

static pk_status describe(pk_machine *machine)
{
    uint32_t *indexes = calloc(machine->count + 1, sizeof *indexes);
    if (!indexes)
        return FAIL_HOST_MEMORY();
    /* The description takes the routes' order, and loses any that were listed twice. */
    machine->description.routes.count = machine->count;
    for (size_t i = 0; i < machine->count; i++) {
        struct route *route = &machine->routes[i];
        route->shown.isolated = machine->live && !machine->safeguards.no_helper[0];
        machine->description.routes.items[i] = route->info;
        indexes[i] = route->shown.device_index;
    }
    pk_status status = description_print(&machine->description, indexes, &machine->json);
    free(indexes);
    return status;
}

static pk_status fill(pk_machine *machine, const pk_options *given, const char *json,
                      struct quirks *quirks)
{
    pk_options options;
    environment_mend();
    TRY(read_options(given, &options));
    TRY(settings_resolve(&options, &machine->settings));
    TRY(quirks_load(quirks, machine->settings.quirks));
    TRY(json ? replay(machine, json) : machine_scan(machine));
    TRY(machine_group_devices(machine));
    TRY(machine_rank(machine, quirks));
    return describe(machine);
}

static pk_status create(const pk_options *options, bool parse, const char *json,
                        pk_machine **machine)
{
    USE_DEFAULT_FLOAT_MODE();
    REQUIRE(machine);
    *machine = NULL;
    if (parse)
        REQUIRE(json);
    pk_machine *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_HOST_MEMORY();
    made->references = 1;
    struct quirks quirks = {0};
    pk_status status = fill(made, options, json, &quirks);
    free(quirks.items);
    if (status == PK_OK)
        *machine = made;
    else
        pk_machine_free(made);
    return status;
}

pk_status pk_machine_scan(const pk_options *options, pk_machine **machine)
{
    return options_report(options, create(options, false, NULL, machine));
}

pk_status pk_machine_parse(const char *json, const pk_options *options, pk_machine **machine)
{
    return options_report(options, create(options, true, json, machine));
}

static pk_status forget(const pk_options *given)
{
    pk_options options;
    struct settings settings;
    TRY(read_options(given, &options));
    TRY(settings_resolve(&options, &settings));
    return record_forget(&settings);
}

pk_status pk_forget(const pk_options *options)
{
    USE_DEFAULT_FLOAT_MODE();
    return options_report(options, forget(options));
}

int pk_helper_main(int argc, char *const *argv)
{
    USE_DEFAULT_FLOAT_MODE();
    return helper_main(argc, argv);
}

void pk_machine_free(pk_machine *machine)
{
    if (!machine || --machine->references)
        return;
    for (size_t i = 0; i < machine->count; i++)
        for (char **reason = machine->routes[i].reasons; *reason; reason++)
            free(*reason);
    free(machine->routes);
    description_free(&machine->description);
    description_free_json(machine->json);
    free(machine);
}

size_t pk_machine_route_count(const pk_machine *machine)
{
    return machine ? machine->count : 0;
}

const pk_route *pk_machine_route(const pk_machine *machine, size_t index)
{
    return machine && index < machine->count ? &machine->routes[index].shown : NULL;
}

const char *pk_machine_json(const pk_machine *machine)
{
    return machine ? machine->json : NULL;
}

const char *pk_machine_missing(const pk_machine *machine, pk_backend backend)
{
    if (!machine || !pk_backend_name(backend) || !machine->description.missing[backend][0])
        return NULL;
    return machine->description.missing[backend];
}
