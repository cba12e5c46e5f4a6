/* Every class on every route gets one candidate tried before any gets its next, so that a short
 * budget goes to the candidates that promise most. */
#include "tune/tuner.h"

#include "base/text.h"

#include <stdlib.h>

/* A driver that hangs on two variants may well hang on them all. */
#define MOST_TIME_OUTS 2
/* One call of the table's choice may take this part of the budget, and one of its rivals this many
 * times the best so far. */
#define BUDGET_SHARE (1.0 / 16)
#define RIVAL_SLOWNESS 4
#define LEAST_CALL_LIMIT 0.25
/* A software driver may take minutes to compile a tile, and is not taken for hung until then. */
#define SOFTWARE_COMPILE_SECONDS 5

static double seconds_left(const struct tuner *tuner)
{
    return tuner->start + tuner->options->seconds - os_now();
}

static pk_status bar(struct route_search *search, size_t row, const char *why)
{
    free(search->barred[row]);
    search->barred[row] = strdup(why);
    return search->barred[row] ? PK_OK : FAIL_HOST_MEMORY();
}

static pk_status bar_known(const struct tuner *tuner, struct route_search *search)
{
    const struct route *route = search->route;
    for (size_t i = 0; i < row_count(); i++) {
        const struct step_result *result = machine_find_row_bar(tuner->machine, route, row_at(i));
        if (result && step_result_explain(result) != PK_OK)
            TRY(bar(search, i, pk_last_error()));
    }
    return PK_OK;
}

/* The card may admit one process only, or lack the memory for several. True if trying again may
 * now help. */
static bool make_way(struct tuner *tuner, const struct route_search *search, pk_status status)
{
    bool any = false;
    for (size_t i = 0; i < tuner->count && start_may_succeed_later(status); i++) {
        struct route_search *other = &tuner->searches[i];
        if (other != search && other->runner.opened) {
            step_runner_stop_helper(&other->runner);
            any = true;
        }
    }
    return any;
}

/* Saves `touched`, and every class that has a winner: a row that is barred in one is in all. */
static pk_status save(const struct tuner *tuner, const struct route_search *search,
                      const struct sweep *touched)
{
    struct tuning tuning = {0};
    pk_status status = PK_OK;
    for (size_t i = 0; i < search->count && status == PK_OK; i++)
        if (&search->sweeps[i] == touched || sweep_winner(&search->sweeps[i]))
            status = sweep_note(&search->sweeps[i], &search->model, &tuning);
    if (status == PK_OK)
        status = tuning_save(&tuner->store, &tuning);
    tuning_free(&tuning);
    return status;
}

static const char *why_passed_over(const struct tuner *tuner, const struct route_search *search)
{
    const struct route_info *route = &search->route->info;
    if (route->backend == PK_BACKEND_CPU)
        return "the CPU backend has nothing to tune";
    for (const struct route_search *other = tuner->searches; other < tuner->searches + tuner->count;
         other++) {
        if (route->type == PK_DEVICE_CPU && other->route->info.type != PK_DEVICE_CPU)
            return "beside a card, a software driver is tuned only if --device names it";
        if (other < search && other->count && model_equal(&other->model, &search->model))
            return "it shares the results of an identical card";
    }
    return NULL;
}

static pk_status open_route(struct tuner *tuner, struct route_search *search)
{
    const struct safeguards *shared = &tuner->machine->safeguards;
    const struct route *route = search->route;
    setup_init(&search->setup, &route->info, &route->restrictions, &tuner->machine->settings);
    step_runner_init(&search->runner, shared, &search->setup);
    if (route->card_went_down)
        return FAIL(PK_ERROR_UNAVAILABLE,
                    "the machine went down while this card was being tried, so it is not tuned on "
                    "any backend. Check its power supply and cooling; 'portbench forget' then "
                    "allows tuning again, and PORTKERN_DUTY makes it gentler");
    if (route->shown.rank < 0)
        return FAIL(PK_ERROR_UNAVAILABLE, "blocked: %s", route->reasons[0]);
    tuner->options->progress(search, "opening", "", seconds_left(tuner));
    pk_status status = step_describe_device(&search->runner, &search->device);
    if (make_way(tuner, search, status))
        status = step_describe_device(&search->runner, &search->device);
    return status;
}

static pk_status start_route(struct tuner *tuner, struct route_search *search)
{
    const char *why = why_passed_over(tuner, search);
    search->passed_over = why;
    if (why || open_route(tuner, search) != PK_OK) {
        TEXT_COPY(search->stopped, why ? why : pk_last_error());
        return PK_OK;
    }
    search->barred = calloc(row_count(), sizeof *search->barred);
    if (!search->barred)
        return FAIL_HOST_MEMORY();
    TRY(bar_known(tuner, search));
    struct tuning earlier = {0};
    if (!tuner->options->again)
        tuning_load(&tuner->store, &search->model, false, &earlier);
    pk_status status = route_search_add_sweeps(search, tuner->options, &earlier);
    tuning_free(&earlier);
    /* The table or the record may have changed since, and the winners with them. */
    return status == PK_OK ? save(tuner, search, NULL) : status;
}

static struct tryout tryout_for(const struct tuner *tuner, const struct route_search *search,
                                const struct sweep *sweep)
{
    const struct candidate *winner = sweep_winner(sweep);
    struct tryout tryout = {.best = winner ? winner->result.seconds : 0};
    double share = tuner->options->seconds * BUDGET_SHARE * search->setup.duty / 100;
    tryout.longest_call = fmax(LEAST_CALL_LIMIT, winner ? RIVAL_SLOWNESS * tryout.best : share);
    if (winner && search->route->info.type == PK_DEVICE_CPU)
        tryout.compile_limit = SOFTWARE_COMPILE_SECONDS;
    TEXT_COPY(tryout.shape, sweep->shape);
    return tryout;
}

/* It would be no quicker to compile for another class. */
static void abandon_row(struct route_search *search, const struct row *row, double seconds)
{
    for (struct sweep *sweep = search->sweeps; sweep < search->sweeps + search->count; sweep++)
        for (struct candidate *c = sweep->candidates; c < sweep->candidates + sweep->count; c++)
            if (c->row == row && !c->result.seconds && c != sweep_default(sweep))
                c->result = (struct tryout_result){.seconds = seconds, .abandoned = true};
}

static pk_status try_candidate(struct tuner *tuner, struct route_search *search,
                               struct sweep *sweep, struct candidate *candidate)
{
    size_t row = row_number(candidate->row);
    struct tryout tryout = tryout_for(tuner, search, sweep);
    struct tryout_result result = {0};
    enum outcome outcome = OUTCOME_NONE;
    tuner->options->progress(search, sweep->name, candidate->row->name, seconds_left(tuner));
    tuner->tryouts++;
    pk_status status = step_tryout(&search->runner, candidate->row, &tryout, &result, &outcome);
    if (outcome == OUTCOME_NONE && make_way(tuner, search, status))
        status = step_tryout(&search->runner, candidate->row, &tryout, &result, &outcome);

    if (status == PK_ERROR_TIMEOUT && outcome == OUTCOME_NONE) {
        abandon_row(search, candidate->row, tryout.compile_limit);
        return save(tuner, search, sweep);
    }
    /* Neither of these says anything about the variant. */
    if (outcome == OUTCOME_NONE) {
        text_copy(status == PK_ERROR_UNAVAILABLE ? search->stopped : sweep->stopped,
                  ERROR_TEXT_SIZE, pk_last_error());
        return PK_OK;
    }
    if (status == PK_OK && result.abandoned && !tryout.best) {
        TEXT_APPEND(sweep->stopped, "one call would take about %.2g s, too long for the budget",
                    result.seconds);
        return PK_OK;
    }

    if (status == PK_OK)
        candidate->result = result;
    else
        TRY(bar(search, row, pk_last_error()));
    /* A variant that the driver finds too large for the card is no fault of either. */
    tuner->failures += status != PK_OK && status != PK_ERROR_UNSUPPORTED;
    if (outcome == OUTCOME_INCONCLUSIVE && ++search->time_outs == MOST_TIME_OUTS)
        TEXT_APPEND(search->stopped, "the driver has hung on %d variants", MOST_TIME_OUTS);
    return save(tuner, search, sweep);
}

static pk_status try_all(struct tuner *tuner)
{
    size_t most = 0;
    for (size_t i = 0; i < tuner->count; i++)
        most = tuner->searches[i].count > most ? tuner->searches[i].count : most;
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < most * tuner->count && seconds_left(tuner) > 0; i++) {
            struct route_search *search = &tuner->searches[i % tuner->count];
            if (search->stopped[0] || i / tuner->count >= search->count)
                continue;
            struct sweep *sweep = &search->sweeps[i / tuner->count];
            struct candidate *candidate = sweep_next(sweep);
            if (candidate)
                TRY(try_candidate(tuner, search, sweep, candidate));
            any |= candidate != NULL;
        }
    }
    return PK_OK;
}

/* Without its journal and its record, tuning could take a machine down again and again. */
static pk_status require_safeguards(struct tuner *tuner)
{
    const struct safeguards *shared = &tuner->machine->safeguards;
    const struct settings *settings = &tuner->machine->settings;
    if (shared->no_helper[0])
        return FAIL(PK_ERROR_UNAVAILABLE, "tuning needs the helper process: %s", shared->no_helper);
    tuning_open(&tuner->store, settings);
    TRY(tuning_require_writable(&tuner->store, settings));
    TRY(tuning_require_writable(&shared->record.entries, settings));
    return tuning_require_writable(&shared->record.journal, settings);
}

pk_status tuner_run(struct tuner *tuner, const struct pk_machine *machine,
                    const struct tuner_options *options)
{
    *tuner = (struct tuner){.options = options, .machine = machine, .start = os_now()};
    tuner->searches = calloc(machine->count + 1, sizeof *tuner->searches);
    if (!tuner->searches)
        return FAIL_HOST_MEMORY();
    bool any_driver = false;
    size_t count = 0;
    for (size_t i = 0; i < machine->count; i++) {
        const struct route *route = &machine->routes[i];
        if (settings_backend_place(&machine->settings, route->info.backend) < 0 ||
            !machine_device_wanted(machine, route))
            continue;
        tuner->searches[count].route = route;
        tuner->searches[count++].model = model_of(&route->info);
        any_driver |= route->info.backend != PK_BACKEND_CPU;
    }
    tuner->count = count;
    if (any_driver)
        TRY(require_safeguards(tuner));
    for (size_t i = 0; i < count; i++)
        TRY(start_route(tuner, &tuner->searches[i]));
    return try_all(tuner);
}

void tuner_free(struct tuner *tuner)
{
    for (size_t i = 0; i < tuner->count; i++) {
        struct route_search *search = &tuner->searches[i];
        step_runner_stop_helper(&search->runner);
        for (size_t j = 0; j < search->count; j++)
            free(search->sweeps[j].candidates);
        for (size_t j = 0; search->barred && j < row_count(); j++)
            free(search->barred[j]);
        free(search->sweeps);
        free(search->barred);
    }
    free(tuner->searches);
}
