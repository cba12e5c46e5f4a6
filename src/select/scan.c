/* Finding a machine's routes, with the three APIs side by side. */
#include "select/machine.h"

#include "base/text.h"

#include <stdlib.h>

struct scan {
    struct safeguards *shared;
    struct listing {
        bool needs_driver;
        struct setup setup;
        struct step_runner runner;
        struct description found;
    } listings[BACKEND_COUNT];
};

static void list_backend(void *user, uint64_t backend, unsigned worker)
{
    (void)worker;
    struct scan *scan = user;
    struct listing *listing = &scan->listings[backend];
    if (!listing->needs_driver)
        return;
    record_fingerprint_drivers(&scan->shared->record, backend);
    setup_init(&listing->setup, &(struct route_info){.backend = backend}, &(struct restrictions){0},
               scan->shared->record.settings);
    step_runner_init(&listing->runner, scan->shared, &listing->setup);
    step_list(&listing->runner, &listing->found);
}

static pk_status merge(struct pk_machine *machine, pk_backend backend,
                       const struct description *found)
{
    struct description *description = &machine->description;
    TEXT_COPY(description->missing[backend], found->missing[backend]);
    text_clean(description->missing[backend]);
    if (description->missing[backend][0])
        log_say(&machine->settings.log, PK_LOG_INFO, "no %s: %s", backend_names[backend],
                description->missing[backend]);
    for (size_t i = 0; i < found->routes.count; i++)
        TRY(route_list_add(&description->routes, &found->routes.items[i]));
    for (size_t i = 0; i < found->results.count; i++)
        TRY(step_results_put(&description->results, &found->results.items[i]));
    return PK_OK;
}

static pk_status list_drivers(struct pk_machine *machine, struct scan *scan)
{
    const struct settings *settings = &machine->settings;
    struct safeguards *shared = scan->shared;
    safeguards_init(shared, settings);
    /* Inside this process, drivers are loaded one at a time and on the caller's thread. */
    os_parallel_for(BACKEND_COUNT, shared->helper[0] ? BACKEND_COUNT : 1, list_backend, scan);
    for (pk_backend backend = 0; backend < BACKEND_COUNT; backend++)
        if (scan->listings[backend].runner.no_helper[0])
            TEXT_COPY(shared->no_helper, scan->listings[backend].runner.no_helper);
    if (!shared->no_helper[0])
        return PK_OK;
    if (settings_require_helper(settings))
        return FAIL(PK_ERROR_UNAVAILABLE, "there is no helper process: %s", shared->no_helper);
    log_say(&settings->log, settings->flags & PK_OPTION_NO_HELPER ? PK_LOG_INFO : PK_LOG_WARNING,
            "there is no helper process, so a driver that crashes or hangs will take this program "
            "with it: %s",
            shared->no_helper);
    return PK_OK;
}

pk_status machine_scan(struct pk_machine *machine)
{
    const struct settings *settings = &machine->settings;
    struct scan *scan = calloc(1, sizeof *scan);
    if (!scan)
        return FAIL_HOST_MEMORY();
    scan->shared = &machine->safeguards;
    uint64_t index = 0;
    bool needs_all = settings_device_index(settings, &index), any_driver = false;
    for (pk_backend backend = 0; backend < BACKEND_COUNT; backend++) {
        struct listing *listing = &scan->listings[backend];
        if (!needs_all && settings_backend_place(settings, backend) < 0)
            continue;
        /* Kernels that are missing are no fault of a driver's, so the record is not told. */
        pk_status located = backend_locate(backend);
        if (located != PK_OK && backend_get(backend))
            log_say(&settings->log, PK_LOG_WARNING, "no %s: %s", backend_names[backend],
                    pk_last_error());
        listing->needs_driver = backend != PK_BACKEND_CPU && located == PK_OK;
        any_driver |= listing->needs_driver;
        if (located != PK_OK ||
            (!listing->needs_driver && backend_list(backend, &listing->found.routes) != PK_OK))
            TEXT_COPY(listing->found.missing[backend], pk_last_error());
    }
    pk_status status = any_driver ? list_drivers(machine, scan) : PK_OK;
    for (pk_backend backend = 0; backend < BACKEND_COUNT; backend++) {
        if (status == PK_OK)
            status = merge(machine, backend, &scan->listings[backend].found);
        description_free(&scan->listings[backend].found);
    }
    free(scan);
    if (any_driver)
        journal_read_unlisted(&machine->safeguards.record, &machine->description);
    TEXT_COPY(machine->description.os, os_name());
    machine->live = true;
    return status;
}
