/* `tune`: the search, and moving its results between machines. */
#include "portbench.h"

#include "base/numbers.h"
#include "base/text.h"
#include "tune/tuner.h"

#include <errno.h>
#include <stdlib.h>

#define DEFAULT_SECONDS 60
#define MOST_SECONDS 1e6
#define MAX_TUNING_BYTES (16 * MIB)

static int report_moved(const struct tuning *tuning, const char *verb, bool as_json)
{
    if (as_json) {
        printf("{\"format\": 1, \"%s\": %zu}\n", verb, tuning->count);
        return EXIT_DONE;
    }
    printf("%zu result%s %s.\n", tuning->count, tuning->count == 1 ? "" : "s", verb);
    for (size_t i = 0; i < tuning->count; i++) {
        const struct model *model = &tuning->items[i].model;
        if (!i || !model_equal(model, &tuning->items[i - 1].model))
            printf("  for %s on %s, driver %s\n", model->backend, model->device, model->driver);
    }
    return EXIT_DONE;
}

static int export_to(const struct arguments *arguments, const struct cache *store,
                     struct tuning *tuning)
{
    struct output output = {.path = arguments->values[OPTION_EXPORT]};
    if (prepare_files(arguments, &output, 1) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    char *json = NULL;
    if (tuning_load_all(store, tuning) != PK_OK || tuning_print(tuning, false, &json) != PK_OK)
        return complain(EXIT_FAILED, "%s", pk_last_error());
    int status = EXIT_DONE;
    if (!tuning->count)
        status = complain(EXIT_USAGE, "there are no results to export; run 'portbench tune' first");
    else if (write_file(&output, json, strlen(json), "\n", 1) != PK_OK)
        status = complain_of(PK_ERROR_INVALID);
    description_free_json(json);
    return status;
}

static int import_from(const char *path, const struct cache *store, const struct settings *settings,
                       struct tuning *tuning)
{
    char *json = NULL;
    if (!os_read_text(path, MAX_TUNING_BYTES, &json))
        return complain(EXIT_USAGE, "cannot read %s: %s", path,
                        errno == EILSEQ ? "it is not text" : strerror(errno));
    pk_status status = tuning_parse(json, tuning);
    free(json);
    if (status != PK_OK)
        return complain(EXIT_USAGE, "%s: %s; nothing was imported", path, pk_last_error());
    if (tuning_require_writable(store, settings) != PK_OK || tuning_save(store, tuning) != PK_OK)
        return complain(EXIT_FAILED, "%s", pk_last_error());
    return EXIT_DONE;
}

static int move_results(const struct arguments *arguments)
{
    const char *to = arguments->values[OPTION_EXPORT], *from = arguments->values[OPTION_IMPORT];
    for (int i = 0; i < OPTION_COUNT; i++)
        if (arguments->values[i] && i != OPTION_JSON && i != (to ? OPTION_EXPORT : OPTION_IMPORT))
            return complain(EXIT_USAGE, "--%s moves all results, and takes no option but --json",
                            to ? "export" : "import");
    pk_options options = library_options(arguments);
    struct settings settings;
    pk_status resolved = settings_resolve(&options, &settings);
    if (resolved != PK_OK)
        return complain_of(resolved);
    struct cache store;
    struct tuning tuning = {0};
    tuning_open(&store, &settings);
    int status =
        to ? export_to(arguments, &store, &tuning) : import_from(from, &store, &settings, &tuning);
    if (status == EXIT_DONE)
        status =
            report_moved(&tuning, to ? "exported" : "imported", arguments->values[OPTION_JSON]);
    tuning_free(&tuning);
    return status;
}

/* A log gets every line: if the machine goes down, the last one tells where. */
static void show_step(const struct route_search *search, const char *what, const char *variant,
                      double seconds_left)
{
    char line[256] = "";
    TEXT_APPEND(line, "%3.0f s left, %s %s", fmax(seconds_left, 0), search->model.backend, what);
    if (os_is_terminal(stderr))
        show_progress(line, variant);
    else
        fprintf(stderr, "%s%s%s\n", line, variant[0] ? ": " : "", variant);
}

static int exit_status(const struct tuner *tuner)
{
    bool any_tuned = false, any_refused = false;
    for (const struct route_search *c = tuner->searches; c < tuner->searches + tuner->count; c++) {
        any_tuned |= c->count > 0;
        if (c->stopped[0] && !c->passed_over) {
            complain(0, "%s on %s: %s", c->model.backend, c->model.device, c->stopped);
            any_refused = true;
        }
    }
    if (tuner->failures)
        return complain(EXIT_FAILED, "%u of the candidates failed; the results leave them out",
                        tuner->failures);
    return any_refused && !any_tuned ? EXIT_UNAVAILABLE : EXIT_DONE;
}

static int tune(const pk_machine *machine, const struct tuner_options *options, bool as_json)
{
    if (lab_require_route(machine) != PK_OK)
        return complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    struct tuner tuner;
    pk_status result = tuner_run(&tuner, machine, options);
    clear_progress();
    int status = result == PK_OK ? print_sweeps(&tuner, as_json)
                                 : complain(EXIT_FAILED, "%s", pk_last_error());
    if (status == EXIT_DONE)
        status = exit_status(&tuner);
    tuner_free(&tuner);
    return status;
}

int command_tune(const struct arguments *arguments)
{
    if (arguments->values[OPTION_EXPORT] || arguments->values[OPTION_IMPORT])
        return move_results(arguments);
    struct tuner_options options = {.patterns = arguments->run.patterns,
                                    .pattern_count = arguments->run.pattern_count,
                                    .shapes = arguments->run.shapes,
                                    .shape_count = arguments->run.shape_count,
                                    .seconds = DEFAULT_SECONDS,
                                    .again = arguments->values[OPTION_AGAIN],
                                    .full = arguments->values[OPTION_FULL],
                                    .progress = show_step};
    const char *seconds = arguments->values[OPTION_SECONDS];
    if (seconds) {
        char *end = NULL;
        options.seconds = strtod(seconds, &end);
        if (end == seconds || *end || !(options.seconds >= 0 && options.seconds <= MOST_SECONDS))
            return complain(EXIT_USAGE, "--seconds must be a number from 0 to %.0f, not '%s'",
                            MOST_SECONDS, seconds);
    }
    pk_status checked = tuner_check(&options);
    if (checked != PK_OK)
        return complain_of(checked);
    struct testbed bed;
    int status = scan_routes(arguments, PK_OPTION_REQUIRE_HELPER, &bed);
    if (status == EXIT_DONE)
        status = tune(bed.machine, &options, arguments->values[OPTION_JSON]);
    testbed_free(&bed);
    return status;
}
