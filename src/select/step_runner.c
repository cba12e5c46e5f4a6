#include "select/step_runner.h"

#include "base/text.h"
#include "core/replay.h"
#include "select/advice.h"
#include "select/forks.h"

#include <stdlib.h>
#include <string.h>

/* In units of the time-out setting. */
#define LIST_TIMEOUTS 1
#define OPEN_TIMEOUTS 2
#define TEST_TIMEOUTS 3
/* Two processes ahead of us may each use up the limit before the step is barred. */
#define LOCK_TIMEOUTS 2.5
/* One fresh time-out, or two variants that the record bars for theirs. */
#define TOO_MANY_HANGS 2
/* A fault may show only now and then. A crash may also need the driver to have run for a while. */
#define REPEATS 32
#define REPEATS_FOR_A_CRASH 256

void safeguards_init(struct safeguards *shared, const struct settings *settings)
{
    record_open(&shared->record, settings);
    if (helper_find(settings, shared->helper) != PK_OK) {
        shared->helper[0] = '\0';
        TEXT_COPY(shared->no_helper, pk_last_error());
        TEXT_APPEND(shared->record.circumstances, " no helper");
    }
    journal_tidy(&shared->record);
}

void step_runner_init(struct step_runner *runner, const struct safeguards *shared,
                      const struct setup *setup)
{
    const struct record *record = &shared->record;
    *runner = (struct step_runner){.shared = shared, .setup = setup};
    journal_scope_init(&runner->scope, record, setup->route.backend,
                       setup->route.key ? &setup->route : NULL);
    if (!cache_entry_path(&record->journal, runner->scope.intent, runner->intent))
        runner->intent[0] = '\0';
    runner->helper = (struct helper){.path = shared->helper,
                                     .is_named = record->settings->helper[0],
                                     .intent = runner->intent,
                                     .audible = record->settings->log.level == PK_LOG_DEBUG};
    TEXT_COPY(runner->no_helper, shared->no_helper);
}

void step_runner_stop_helper(struct step_runner *runner)
{
    helper_stop(&runner->helper);
    runner->opened = false;
}

/* One step, from the question to the answer. */
struct step {
    struct step_runner *runner;
    struct helper_request request;
    double seconds;
    struct step_result result;
    struct route_list routes;
    step_fn here;
    void *user;
    const struct rating *rating_here; /* where `here` leaves one, if it does */
    bool recalled, done_here;
    bool hurried;  /* `seconds` is too short to show a hang */
    bool familiar; /* the record has a pass or a strike */
};

static struct step_result about(const struct step_runner *runner, const char *step)
{
    const struct setup *setup = runner->setup;
    return step_result_about(&setup->route, step, setup->restrictions.disabled);
}

static bool settles(const struct step_result *result, const struct settings *settings)
{
    bool afresh = settings->flags & PK_OPTION_RESCAN;
    if (result->outcome == OUTCOME_PASSED)
        return result->route || !afresh;
    return step_result_bars(result) &&
           !(result->outcome == OUTCOME_REFUSED && (afresh || settings->forced));
}

static bool recall(struct step *step)
{
    const struct record *record = &step->runner->shared->record;
    struct description known;
    record_read(record, step->result.backend, &known);
    const struct step_result *result = step_results_find(&known.results, &step->result);
    /* The tuner and calibration want more than to know that the step passes. */
    bool wants_more = step->request.tuning ||
                      (step->request.what == HELPER_RATE && result && !result->rating.speed);
    step->recalled = result && settles(result, record->settings) &&
                     !(wants_more && result->outcome == OUTCOME_PASSED);
    step->familiar = result && result->outcome != OUTCOME_REFUSED;
    if (step->recalled) {
        step->result = *result;
        step->routes = known.routes;
        known.routes = (struct route_list){0};
    }
    description_free(&known);
    return step->recalled;
}

static void ask(struct step_runner *runner, const struct helper_request *request, double seconds,
                struct step_result *result, struct route_list *routes)
{
    journal_begin(&runner->shared->record, &runner->scope, result);
    helper_ask(&runner->helper, request, seconds, result, routes);
    journal_end(&runner->shared->record, &runner->scope, result);
}

/* Lists or opens in a new helper, and again in another if the driver fails to start. False if no
 * helper will run. */
static bool start_in_helper(struct step_runner *runner, const struct helper_request *request,
                            double seconds, struct step_result *result, struct route_list *routes)
{
    bool installed = runner->shared->record.backends[result->backend].installed || result->route;
    for (unsigned tried = 1;; tried++) {
        step_runner_stop_helper(runner);
        if (helper_start(&runner->helper) != PK_OK) {
            TEXT_COPY(runner->no_helper, pk_last_error());
            return false;
        }
        if (routes)
            routes->count = 0;
        ask(runner, request, seconds, result, routes);
        bool refused = result->outcome == OUTCOME_REFUSED || result->outcome == OUTCOME_NONE;
        /* A listing or an opening that is repeated has had its tries. */
        bool last = tried == START_TRIES || (runner->helper.clean && routes);
        if (!refused || !installed || last || !start_may_succeed_later(result->status))
            return true;
        start_pause(tried);
    }
}

/* False if the helper cannot open the device, as when the card admits one process only. */
static bool test_in_helper(struct step *step)
{
    struct step_runner *runner = step->runner;
    if (runner->opened) {
        ask(runner, &step->request, step->seconds, &step->result, NULL);
        /* It may just have left for want of work. */
        if (step->result.status != PK_ERROR_BUSY)
            return true;
    }
    struct helper_request request = {.what = HELPER_OPEN, .setup = *runner->setup};
    struct step_result opening = about(runner, STEP_OPEN);
    double seconds = setup_time_limit(runner->setup, OPEN_TIMEOUTS);
    if (!start_in_helper(runner, &request, seconds, &opening, NULL))
        return false;
    if (opening.outcome != OUTCOME_PASSED) {
        TEXT_APPEND(runner->no_helper, "it cannot open the device too: %s", opening.why);
        return false;
    }
    ask(runner, &step->request, step->seconds, &step->result, NULL);
    return true;
}

/* False if no helper can take the step. */
static bool attempt_in_helper(struct step *step)
{
    struct step_runner *runner = step->runner;
    bool of_row = step->request.what >= HELPER_TEST;
    if (runner->no_helper[0] || !(of_row ? test_in_helper(step)
                                         : start_in_helper(runner, &step->request, step->seconds,
                                                           &step->result, &step->routes)))
        return false;
    if (step->hurried && step->result.outcome == OUTCOME_INCONCLUSIVE) {
        step->result.outcome = OUTCOME_NONE;
        step->result.status = PK_ERROR_TIMEOUT;
    }
    runner->opened = (of_row || step->request.tuning) && step->result.outcome == OUTCOME_PASSED;
    /* The card must be free before the caller opens it. */
    if (!runner->opened)
        step_runner_stop_helper(runner);
    return true;
}

/* A driver keeps the files that it opens. */
static pk_status step_here(const struct step *step)
{
    os_hold_streams();
    pk_status status = step->here(step->user);
    os_release_streams();
    return status;
}

static void attempt(struct step *step)
{
    struct step_runner *runner = step->runner;
    const struct record *record = &runner->shared->record;
    if (attempt_in_helper(step))
        return;
    if (step->request.tuning ||
        (settings_require_helper(record->settings) && !runner->is_isolated)) {
        step->result.outcome = OUTCOME_NONE;
        step->result.status = PK_ERROR_UNAVAILABLE;
        snprintf(step->result.why, sizeof step->result.why, "there is no helper process: %.900s",
                 runner->no_helper);
        return;
    }
    journal_begin(record, &runner->scope, &step->result);
    pk_status status = step_here(step);
    step_result_from_status(&step->result, status, pk_last_error());
    if (step->rating_here)
        step->result.rating = *step->rating_here;
    journal_end(record, &runner->scope, &step->result);
    step->done_here = true;
}

/* Gives what a clean helper makes of the step, or OUTCOME_NONE if there can be no such helper. */
static struct step_result repeat_cleanly(const struct step *first)
{
    struct step_runner *runner = first->runner;
    struct step again = *first;
    again.routes = (struct route_list){0};
    again.result.outcome = OUTCOME_NONE;
    char limits[OS_LIMITS_SIZE];
    if (runner->no_helper[0] || !runner->shared->record.entries.folder[0] ||
        os_tight_limits(true, limits))
        return again.result;
    step_runner_stop_helper(runner);
    runner->helper.clean = true;
    (void)attempt_in_helper(&again);
    step_runner_stop_helper(runner);
    runner->helper.clean = false;
    runner->no_helper[0] = '\0';
    free(again.routes.items);
    return again.result;
}

/* The user's own rules may leave a kernel too little to work with. */
static bool may_be_the_rules(const struct step *step)
{
    const struct step_runner *runner = step->runner;
    const struct restrictions *restrictions = &runner->setup->restrictions;
    return step->result.status == PK_ERROR_UNSUPPORTED &&
           runner->shared->record.settings->quirks[0] &&
           (restrictions->max_allocation || restrictions->max_loop);
}

/* Records a failure if a clean helper shows it too, which gives true. Otherwise it is a strike that
 * bars nothing, however often it comes. */
static bool record_failure(const struct step *step)
{
    const struct record *record = &step->runner->shared->record;
    const struct step_result *first = &step->result;
    struct step_result shown = {.outcome = OUTCOME_NONE};
    char limits[OS_LIMITS_SIZE];
    /* A hang takes too long to repeat at once. The next program does that. */
    if (first->outcome != OUTCOME_INCONCLUSIVE && !may_be_the_rules(step))
        shown = repeat_cleanly(step);
    else if (first->outcome == OUTCOME_INCONCLUSIVE && !step->done_here &&
             !os_tight_limits(false, limits))
        shown = *first;
    bool repeats = shown.outcome != OUTCOME_NONE && shown.outcome != OUTCOME_PASSED;
    /* A replay that the helper cannot run shows nothing. */
    if (step->request.what == HELPER_REPEAT && shown.outcome == OUTCOME_REFUSED)
        repeats = false;
    struct step_result kept = repeats && shown.status != first->status ? shown : *first;
    kept.outcome = repeats ? shown.outcome : OUTCOME_INCONCLUSIVE;
    kept.timeout_ms = repeats && kept.outcome == OUTCOME_INCONCLUSIVE ? record->timeout_ms : 0;
    record_write(record, &kept, NULL);
    return repeats;
}

static void record_pass(struct step *step)
{
    const struct step_runner *runner = step->runner;
    bool listing = !step->result.route;
    /* A pass at one shape does not undo a strike at another. */
    if (step->request.tuning && step->familiar)
        return;
    /* Whatever kept the helper from starting may have kept a driver from it too. */
    if (listing && step->done_here && !runner->shared->no_helper[0])
        return;
    /* Each edit of a guest is a new step, and the old ones would pile up. */
    if (step->request.bundle)
        step->result.seconds = LONGEST_STRIKE_SECONDS;
    record_write(&runner->shared->record, &step->result, listing ? &step->routes : NULL);
}

static void take(struct step *step)
{
    struct step_runner *runner = step->runner;
    const struct record *record = &runner->shared->record;
    if (recall(step))
        return;
    journal_lock(&runner->scope, record, step->seconds * LOCK_TIMEOUTS);
    /* Whoever held the lock may have taken this very step. */
    if (!recall(step)) {
        attempt(step);
        struct step_result *result = &step->result;
        if (result->outcome == OUTCOME_PASSED)
            record_pass(step);
        else if ((result->outcome == OUTCOME_NONE || !record_failure(step)) &&
                 record->backends[result->backend].installed)
            advise_of_limits(result);
    }
    journal_unlock(&runner->scope);
}

/* For a step that the helper has passed and this process has not. Sets the error text. */
static bool take_again(struct step *step)
{
    struct step_runner *runner = step->runner;
    step_result_from_status(&step->result, PK_ERROR_WRONG_RESULT, pk_last_error());
    journal_lock(&runner->scope, &runner->shared->record, step->seconds * LOCK_TIMEOUTS);
    bool repeats = record_failure(step);
    journal_unlock(&runner->scope);
    error_set("%s", step->result.why);
    return repeats;
}

static pk_status status_of(const struct step *step)
{
    const struct step_result *result = &step->result;
    if (result->outcome == OUTCOME_PASSED)
        return PK_OK;
    /* That no driver is installed needs no note on how to forget it: installing one does. */
    bool installed = step->runner->shared->record.backends[result->backend].installed;
    if (step->recalled && (installed || result->outcome != OUTCOME_REFUSED))
        return step_result_explain(result);
    return FAIL(result->status, "%s", result->why);
}

static pk_status list_here(void *user)
{
    struct step *step = user;
    pk_backend backend = step->result.backend;
    bool installed = step->runner->shared->record.backends[backend].installed;
    TRY(forks_check_driver(backend));
    for (unsigned tried = 1;; tried++) {
        step->routes.count = 0;
        pk_status status = backend_list(backend, &step->routes);
        if (!installed || tried == START_TRIES || !start_may_succeed_later(status))
            return status;
        start_pause(tried);
    }
}

void step_list(struct step_runner *runner, struct description *found)
{
    const struct record *record = &runner->shared->record;
    struct step step = {.runner = runner,
                        .request = {.what = HELPER_LIST, .setup = *runner->setup},
                        .seconds = setup_time_limit(runner->setup, LIST_TIMEOUTS),
                        .result = about(runner, STEP_LIST),
                        .here = list_here,
                        .user = &step};
    take(&step);
    pk_backend backend = step.result.backend;
    if (step.result.outcome == OUTCOME_REFUSED && record->backends[backend].installed)
        advise_of_home(&step.result);
    record_read(record, backend, found);
    free(found->routes.items);
    found->routes = step.routes;
    /* These routes are not the record's, if that could not be written. */
    journal_read(record, backend, found);
    if (status_of(&step) != PK_OK) {
        TEXT_COPY(found->missing[backend], pk_last_error());
        found->routes.count = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < found->results.count; i++) {
        const struct step_result *result = &found->results.items[i];
        if (result->route && result->outcome != OUTCOME_PASSED &&
            (result->outcome != OUTCOME_REFUSED || settles(result, record->settings)))
            found->results.items[kept++] = *result;
    }
    found->results.count = kept;
}

/* A pass elsewhere or earlier is no reason to skip the test here, where it costs little. */
static pk_status take_then_run_here(struct step *step)
{
    struct step_runner *runner = step->runner;
    const struct record *record = &runner->shared->record;
    take(step);
    free(step->routes.items);
    if (step->done_here && !runner->shared->no_helper[0] && !runner->is_isolated &&
        !runner->warned) {
        log_say(&record->settings->log, PK_LOG_WARNING,
                "%s is probed inside this process, with no helper: %s", runner->setup->route.device,
                runner->no_helper);
        runner->warned = true;
    }
    TRY(status_of(step));
    pk_status status = step->done_here ? PK_OK : step_here(step);
    if (status == PK_ERROR_WRONG_RESULT)
        (void)take_again(step);
    return status;
}

pk_status step_open(struct step_runner *runner, step_fn here, void *user)
{
    struct step step = {.runner = runner,
                        .request = {.what = HELPER_OPEN, .setup = *runner->setup},
                        .seconds = setup_time_limit(runner->setup, OPEN_TIMEOUTS),
                        .result = about(runner, STEP_OPEN),
                        .here = here,
                        .user = user};
    return take_then_run_here(&step);
}

static struct step step_about_row(struct step_runner *runner, const struct row *row)
{
    struct step step = {.runner = runner,
                        .seconds = setup_time_limit(runner->setup, TEST_TIMEOUTS),
                        .result = about(runner, row->name)};
    TEXT_COPY(step.request.row, row->name);
    if (row_is_guest(row)) {
        const struct code_set *file = row->specs[0].source->guest->file;
        step.request.bundle = file->bytes;
        step.request.bundle_bytes = file->size;
    }
    return step;
}

static pk_status take_unless_hanging(struct step *step, const struct row *row,
                                     pk_status (*take_it)(struct step *step))
{
    struct step_runner *runner = step->runner;
    /* A driver that hangs on one tuned kernel may well hang on them all, one after another. */
    if (runner->hang_score >= TOO_MANY_HANGS && row->features & FEATURE_TUNED) {
        bool known = recall(step);
        free(step->routes.items);
        step->routes = (struct route_list){0};
        if (!known)
            return FAIL(PK_ERROR_DRIVER, "it was not tried, since the driver has hung on others");
    }
    pk_status status = take_it(step);
    if (step->result.outcome == OUTCOME_INCONCLUSIVE && !row_is_guest(row))
        runner->hang_score += step->recalled ? 1 : TOO_MANY_HANGS;
    return status;
}

pk_status step_test_row(struct step_runner *runner, const struct row *row, step_fn here, void *user)
{
    struct step step = step_about_row(runner, row);
    step.request.what = HELPER_TEST;
    step.here = here;
    step.user = user;
    return take_unless_hanging(&step, row, take_then_run_here);
}

static pk_status take_alone(struct step *step)
{
    take(step);
    free(step->routes.items);
    return status_of(step);
}

pk_status step_rate_row(struct step_runner *runner, const struct row *row, bool is_rival,
                        step_fn here, void *user, struct rating *rating)
{
    struct step step = step_about_row(runner, row);
    step.request.what = HELPER_RATE;
    step.request.is_rival = is_rival;
    step.here = here;
    step.user = user;
    step.rating_here = rating;
    pk_status status = take_unless_hanging(&step, row, take_alone);
    *rating = step.result.rating;
    return status;
}

void step_recall_ratings(const struct step_runner *runner, struct rating *ratings)
{
    struct description known;
    record_read(&runner->shared->record, runner->setup->route.backend, &known);
    for (size_t i = 0, count = row_count(); i < count; i++) {
        if (row_at(i)->cpu)
            continue;
        struct step_result subject = about(runner, row_at(i)->name);
        const struct step_result *result = step_results_find(&known.results, &subject);
        if (result && result->outcome == OUTCOME_PASSED)
            ratings[i] = result->rating;
    }
    description_free(&known);
}

static pk_status take_for_tuner(struct step *step)
{
    step->request.tuning = true;
    pk_status status = take_alone(step);
    /* A helper that could not open the card may be able to next time. */
    TEXT_COPY(step->runner->no_helper, step->runner->shared->no_helper);
    return status;
}

pk_status step_describe_device(struct step_runner *runner, struct device *device)
{
    struct step step = {.runner = runner,
                        .request = {.what = HELPER_OPEN, .setup = *runner->setup},
                        .seconds = setup_time_limit(runner->setup, OPEN_TIMEOUTS),
                        .result = about(runner, STEP_OPEN)};
    TRY(take_for_tuner(&step));
    *device = (struct device){.route = &runner->setup->route,
                              .features = runner->helper.answer.features,
                              .limits = runner->helper.answer.limits};
    return PK_OK;
}

pk_status step_tryout(struct step_runner *runner, const struct row *row,
                      const struct tryout *tryout, struct tryout_result *result,
                      enum outcome *outcome)
{
    const struct setup *setup = runner->setup;
    double calls = TRYOUT_CALLS * tryout->longest_call * 100 / setup->duty;
    struct step step = step_about_row(runner, row);
    step.request.what = HELPER_TRYOUT;
    step.request.tryout = *tryout;
    step.seconds += calls;
    step.hurried = tryout->compile_limit > 0 && tryout->compile_limit + calls < step.seconds;
    if (step.hurried)
        step.seconds = tryout->compile_limit + calls;
    pk_status status = take_for_tuner(&step);
    *result = runner->helper.answer.tryout;
    *outcome = step.result.outcome;
    return status;
}

static struct step step_to_repeat(struct step_runner *runner, const struct row *row,
                                  const struct replay *replay, unsigned repeats)
{
    struct step step = step_about_row(runner, row);
    step.request.what = HELPER_REPEAT;
    step.request.replay = replay;
    step.request.replay_bytes = replay ? replay_bytes(replay) : 0;
    step.request.repeats = repeats;
    return step;
}

bool step_repeat_wrong_result(struct step_runner *runner, const struct row *row,
                              const struct replay *replay)
{
    struct step step = step_to_repeat(runner, row, replay, REPEATS);
    step.hurried = true;
    return take_again(&step);
}

bool step_replay_fault(struct step_runner *runner, const struct row *row,
                       const struct replay *replay)
{
    const struct record *record = &runner->shared->record;
    struct step step = step_to_repeat(runner, row, replay, REPEATS_FOR_A_CRASH);
    /* A card that admits one process may be free now. */
    TEXT_COPY(runner->no_helper, runner->shared->no_helper);
    journal_lock(&runner->scope, record, step.seconds * LOCK_TIMEOUTS);
    struct step_result shown = repeat_cleanly(&step);
    bool repeats = shown.outcome == OUTCOME_FAILED || shown.outcome == OUTCOME_INCONCLUSIVE;
    if (shown.outcome == OUTCOME_INCONCLUSIVE) {
        /* The live fault was its first strike. */
        shown.timeout_ms = record->timeout_ms;
        record_write(record, &shown, NULL);
    }
    if (repeats)
        record_write(record, &shown, NULL);
    journal_unlock(&runner->scope);
    return repeats;
}

void step_runner_forget_listing(const struct step_runner *runner)
{
    struct route_info api = {.backend = runner->setup->route.backend};
    struct step_result result = step_result_about(&api, STEP_LIST, 0);
    record_write(&runner->shared->record, &result, NULL);
}
