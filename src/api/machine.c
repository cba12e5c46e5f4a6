/* Listing and ranking the routes of a machine. */
#include "api/api.h"

#include "base/text.h"

#include <stdlib.h>

#define QUOTE(number) #number
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *pk_version(void)
{
    return VERSION_TEXT(PK_VERSION_MAJOR, PK_VERSION_MINOR, PK_VERSION_PATCH);
}

static pk_status read_options(const pk_options *given, pk_options *options)
{
    *options = (pk_options)PK_OPTIONS_INIT;
    if (!given)
        return PK_OK;
    return read_sized(given, "options", SIZE_THROUGH(pk_options, log_level), options,
                      sizeof *options);
}

pk_status options_report(const pk_options *options, pk_status status)
{
    if (status != PK_OK && options && options->size >= SIZE_THROUGH(pk_options, log_level) &&
        options->error)
        text_copy(options->error, options->error_size, pk_last_error());
    return status;
}

/* A backend that is not wanted stays unloaded: that is the way around a driver that crashes. */
static void scan(pk_machine *machine)
{
    const struct settings *settings = &machine->settings;
    struct description *description = &machine->description;
    uint64_t index = 0;
    bool needs_all = settings_device_index(settings, &index);
    TEXT_COPY(description->os, os_name());
    for (pk_backend backend = 0; backend < BACKEND_COUNT; backend++) {
        if (!needs_all && settings_backend_place(settings, backend) < 0)
            continue;
        if (backend_list(backend, &description->routes) != PK_OK) {
            TEXT_COPY(description->missing[backend], pk_last_error());
            text_clean(description->missing[backend]);
            log_say(&settings->log, PK_LOG_INFO, "no %s: %s", backend_names[backend],
                    description->missing[backend]);
        }
    }
    machine->live = true;
}

static pk_status fill(pk_machine *machine, const pk_options *given, const char *json,
                      struct quirks *quirks)
{
    pk_options options;
    TRY(read_options(given, &options));
    TRY(settings_resolve(&options, &machine->settings));
    TRY(quirks_load(quirks, machine->settings.quirks));
    pk_status status =
        json ? description_parse(text_skip_mark(json), &machine->description) : PK_OK;
    if (status != PK_OK)
        return FAIL(status, "machine description: %s", pk_last_error());
    if (!json)
        scan(machine);
    TRY(machine_group_devices(machine));
    TRY(machine_rank(machine, quirks));
    return description_print(machine, &machine->json);
}

static pk_status create(const pk_options *options, bool parse, const char *json,
                        pk_machine **machine)
{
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

void pk_machine_free(pk_machine *machine)
{
    if (!machine || --machine->references)
        return;
    for (size_t i = 0; i < machine->count; i++)
        for (char **reason = machine->routes[i].reasons; *reason; reason++)
            free(*reason);
    free(machine->routes);
    free(machine->description.routes.items);
    description_free_json(machine->json);
    free(machine);
}

size_t pk_machine_route_count(const pk_machine *machine)
{
    return machine ? machine->count : 0;
}

const pk_route *pk_machine_route(const pk_machine *machine, size_t index)
{
    return machine && index < machine->count ? &machine->routes[index].view : NULL;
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
