#include "select/examine.h"

#include "base/text.h"
#include "ops/replay.h"
#include "select/advice.h"

#include <stdlib.h>
#include <string.h>

/* In units of the time-out setting. */
#define LIST_TIMEOUTS 1
#define OPEN_TIMEOUTS 2
#define TEST_TIMEOUTS 3
/* Two processes ahead of us may each use up the limit before the step is barred. */
#define LOCK_TIMEOUTS 2.5
/* One fresh time-out, or two variants that the record bars for theirs. */
#define OUT_OF_PATIENCE 2

void examination_init(struct examination *shared, const struct settings *settings)
{
    record_open(&shared->record, settings);
    if (helper_find(settings, shared->helper) != PK_OK) {
        shared->helper[0] = '\0';
        TEXT_COPY(shared->no_helper, pk_last_error());
        TEXT_APPEND(shared->record.circumstances, " no helper");
    }
    journal_tidy(&shared->record);
}

void examiner_init(struct examiner *examiner, const struct examination *shared,
                   const struct setup *setup)
{
    const struct record *record = &shared->record;
    *examiner = (struct examiner){.shared = shared, .setup = setup};
    ward_init(&examiner->ward, record, setup->route.backend,
              setup->route.key ? &setup->route : NULL);
    if (!cache_entry_path(&record->journal, examiner->ward.intent, examiner->intent))
        examiner->intent[0] = '\0';
    examiner->helper = (struct helper){.path = shared->helper,
                                       .intent = examiner->intent,
                                       .audible = record->settings->log.level == PK_LOG_DEBUG};
    TEXT_COPY(examiner->no_helper, shared->no_helper);
}

void examiner_rest(struct examiner *examiner)
{
    helper_stop(&examiner->helper);
    examiner->opened = false;
}

/* One step, from the question to the answer. */
struct inquiry {
    struct examiner *examiner;
    struct helper_request request;
    double seconds;
    struct finding finding;
    struct route_list routes;
    step_fn step;
    void *user;
    bool recalled, done_here;
    bool hurried;  /* `seconds` is too short to show a hang */
    bool familiar; /* the record has a pass or a strike */
};

static struct finding about(const struct examiner *examiner, const char *step)
{
    const struct setup *setup = examiner->setup;
    return finding_about(&setup->route, step, setup->restrictions.disabled);
}

static bool settles(const struct finding *finding, const struct settings *settings)
{
    bool afresh = settings->flags & PK_OPTION_RESCAN;
    if (finding->outcome == OUTCOME_PASSED)
        return finding->route || !afresh;
    return finding_bars(finding) &&
           !(finding->outcome == OUTCOME_REFUSED && (afresh || settings->forced));
}

static bool recall(struct inquiry *inquiry)
{
    const struct record *record = &inquiry->examiner->shared->record;
    struct description known;
    record_read(record, inquiry->finding.backend, &known);
    const struct finding *finding = findings_find(&known.findings, &inquiry->finding);
    /* The tuner wants more than to know that the step passes. */
    inquiry->recalled = finding && settles(finding, record->settings) &&
                        !(inquiry->request.tuning && finding->outcome == OUTCOME_PASSED);
    inquiry->familiar = finding && finding->outcome != OUTCOME_REFUSED;
    if (inquiry->recalled) {
        inquiry->finding = *finding;
        inquiry->routes = known.routes;
        known.routes = (struct route_list){0};
    }
    description_free(&known);
    return inquiry->recalled;
}

static void ask(struct examiner *examiner, const struct helper_request *request, double seconds,
                struct finding *finding, struct route_list *routes)
{
    journal_begin(&examiner->shared->record, &examiner->ward, finding);
    helper_ask(&examiner->helper, request, seconds, finding, routes);
    journal_end(&examiner->shared->record, &examiner->ward, finding);
}

/* Lists or opens in a new helper, and again in another if the driver fails to start. False if no
 * helper will run. */
static bool start_in_helper(struct examiner *examiner, const struct helper_request *request,
                            double seconds, struct finding *finding, struct route_list *routes)
{
    bool installed =
        examiner->shared->record.backends[finding->backend].installed || finding->route;
    for (unsigned tried = 1;; tried++) {
        examiner_rest(examiner);
        if (helper_start(&examiner->helper) != PK_OK) {
            TEXT_COPY(examiner->no_helper, pk_last_error());
            return false;
        }
        if (routes)
            routes->count = 0;
        ask(examiner, request, seconds, finding, routes);
        bool refused = finding->outcome == OUTCOME_REFUSED || finding->outcome == OUTCOME_NONE;
        /* A listing or an opening that is repeated has had its tries. */
        bool last = tried == START_TRIES || (examiner->helper.clean && routes);
        if (!refused || !installed || last || !start_may_succeed_later(finding->status))
            return true;
        start_pause(tried);
    }
}

/* False if the helper cannot open the device, as when the card admits one process only. */
static bool test_in_helper(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    if (examiner->opened) {
        ask(examiner, &inquiry->request, inquiry->seconds, &inquiry->finding, NULL);
        /* It may just have left for want of work. */
        if (inquiry->finding.status != PK_ERROR_BUSY)
            return true;
    }
    struct helper_request request = {.what = HELPER_OPEN, .setup = *examiner->setup};
    struct finding opening = about(examiner, STEP_OPEN);
    double seconds = setup_time_limit(examiner->setup, OPEN_TIMEOUTS);
    if (!start_in_helper(examiner, &request, seconds, &opening, NULL))
        return false;
    if (opening.outcome != OUTCOME_PASSED) {
        TEXT_APPEND(examiner->no_helper, "it cannot open the device too: %s", opening.why);
        return false;
    }
    ask(examiner, &inquiry->request, inquiry->seconds, &inquiry->finding, NULL);
    return true;
}

/* False if no helper can take the step. */
static bool attempt_in_helper(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    bool of_row = inquiry->request.what >= HELPER_TEST;
    if (examiner->no_helper[0] ||
        !(of_row ? test_in_helper(inquiry)
                 : start_in_helper(examiner, &inquiry->request, inquiry->seconds, &inquiry->finding,
                                   &inquiry->routes)))
        return false;
    if (inquiry->hurried && inquiry->finding.outcome == OUTCOME_INCONCLUSIVE) {
        inquiry->finding.outcome = OUTCOME_NONE;
        inquiry->finding.status = PK_ERROR_TIMEOUT;
    }
    examiner->opened =
        (of_row || inquiry->request.tuning) && inquiry->finding.outcome == OUTCOME_PASSED;
    /* The card must be free before the caller opens it. */
    if (!examiner->opened)
        examiner_rest(examiner);
    return true;
}

/* A driver keeps the files that it opens. */
static pk_status step_here(const struct inquiry *inquiry)
{
    os_hold_streams();
    pk_status status = inquiry->step(inquiry->user);
    os_release_streams();
    return status;
}

static void attempt(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    const struct record *record = &examiner->shared->record;
    if (attempt_in_helper(inquiry))
        return;
    if (inquiry->request.tuning || settings_require_helper(record->settings)) {
        inquiry->finding.outcome = OUTCOME_NONE;
        inquiry->finding.status = PK_ERROR_UNAVAILABLE;
        snprintf(inquiry->finding.why, sizeof inquiry->finding.why,
                 "there is no helper process: %.900s", examiner->no_helper);
        return;
    }
    journal_begin(record, &examiner->ward, &inquiry->finding);
    pk_status status = step_here(inquiry);
    finding_from_status(&inquiry->finding, status, pk_last_error());
    journal_end(record, &examiner->ward, &inquiry->finding);
    inquiry->done_here = true;
}

/* Gives what a clean helper makes of the step, or OUTCOME_NONE if there can be no such helper. */
static struct finding repeat_cleanly(const struct inquiry *first)
{
    struct examiner *examiner = first->examiner;
    struct inquiry again = *first;
    again.routes = (struct route_list){0};
    again.finding.outcome = OUTCOME_NONE;
    char limits[OS_LIMITS_SIZE];
    if (examiner->no_helper[0] || !examiner->shared->record.entries.folder[0] ||
        os_tight_limits(true, limits))
        return again.finding;
    examiner_rest(examiner);
    examiner->helper.clean = true;
    (void)attempt_in_helper(&again);
    examiner_rest(examiner);
    examiner->helper.clean = false;
    examiner->no_helper[0] = '\0';
    free(again.routes.items);
    return again.finding;
}

/* The user's own rules may leave a kernel too little to work with. */
static bool may_be_the_rules(const struct inquiry *inquiry)
{
    const struct examiner *examiner = inquiry->examiner;
    const struct restrictions *restrictions = &examiner->setup->restrictions;
    return inquiry->finding.status == PK_ERROR_UNSUPPORTED &&
           examiner->shared->record.settings->quirks[0] &&
           (restrictions->max_allocation || restrictions->max_loop);
}

/* Records a failure if a clean helper shows it too, which gives true. Otherwise it is a strike that
 * bars nothing, however often it comes. */
static bool record_failure(const struct inquiry *inquiry)
{
    const struct record *record = &inquiry->examiner->shared->record;
    const struct finding *first = &inquiry->finding;
    struct finding shown = {.outcome = OUTCOME_NONE};
    char limits[OS_LIMITS_SIZE];
    /* A hang takes too long to repeat at once. The next program does that. */
    if (first->outcome != OUTCOME_INCONCLUSIVE && !may_be_the_rules(inquiry))
        shown = repeat_cleanly(inquiry);
    else if (first->outcome == OUTCOME_INCONCLUSIVE && !inquiry->done_here &&
             !os_tight_limits(false, limits))
        shown = *first;
    bool repeats = shown.outcome != OUTCOME_NONE && shown.outcome != OUTCOME_PASSED;
    /* A replay that the helper cannot run shows nothing. */
    if (inquiry->request.what == HELPER_REPEAT && shown.outcome == OUTCOME_REFUSED)
        repeats = false;
    struct finding kept = repeats && shown.status != first->status ? shown : *first;
    kept.outcome = repeats ? shown.outcome : OUTCOME_INCONCLUSIVE;
    kept.patience = repeats && kept.outcome == OUTCOME_INCONCLUSIVE ? record->patience : 0;
    record_write(record, &kept, NULL);
    return repeats;
}

static void record_pass(struct inquiry *inquiry)
{
    const struct examiner *examiner = inquiry->examiner;
    bool listing = !inquiry->finding.route;
    /* A pass at one shape does not undo a strike at another. */
    if (inquiry->request.tuning && inquiry->familiar)
        return;
    /* Whatever kept the helper from starting may have kept a driver from it too. */
    if (listing && inquiry->done_here && !examiner->shared->no_helper[0])
        return;
    record_write(&examiner->shared->record, &inquiry->finding, listing ? &inquiry->routes : NULL);
}

static void inquire(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    const struct record *record = &examiner->shared->record;
    if (recall(inquiry))
        return;
    ward_lock(&examiner->ward, record, inquiry->seconds * LOCK_TIMEOUTS);
    /* Whoever held the lock may have taken this very step. */
    if (!recall(inquiry)) {
        attempt(inquiry);
        struct finding *finding = &inquiry->finding;
        if (finding->outcome == OUTCOME_PASSED)
            record_pass(inquiry);
        else if ((finding->outcome == OUTCOME_NONE || !record_failure(inquiry)) &&
                 record->backends[finding->backend].installed)
            advise_of_limits(finding);
    }
    ward_unlock(&examiner->ward);
}

/* For a step that the helper has passed and this process has not. Sets the error text. */
static bool inquire_again(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    finding_from_status(&inquiry->finding, PK_ERROR_WRONG_RESULT, pk_last_error());
    ward_lock(&examiner->ward, &examiner->shared->record, inquiry->seconds * LOCK_TIMEOUTS);
    bool repeats = record_failure(inquiry);
    ward_unlock(&examiner->ward);
    error_set("%s", inquiry->finding.why);
    return repeats;
}

static pk_status verdict(const struct inquiry *inquiry)
{
    const struct finding *finding = &inquiry->finding;
    if (finding->outcome == OUTCOME_PASSED)
        return PK_OK;
    /* That no driver is installed needs no note on how to forget it: installing one does. */
    bool installed = inquiry->examiner->shared->record.backends[finding->backend].installed;
    if (inquiry->recalled && (installed || finding->outcome != OUTCOME_REFUSED))
        return finding_explain(finding);
    return FAIL(finding->status, "%s", finding->why);
}

static pk_status list_here(void *user)
{
    struct inquiry *inquiry = user;
    pk_backend backend = inquiry->finding.backend;
    bool installed = inquiry->examiner->shared->record.backends[backend].installed;
    for (unsigned tried = 1;; tried++) {
        inquiry->routes.count = 0;
        pk_status status = backend_list(backend, &inquiry->routes);
        if (!installed || tried == START_TRIES || !start_may_succeed_later(status))
            return status;
        start_pause(tried);
    }
}

void examine_listing(struct examiner *examiner, struct description *found)
{
    const struct record *record = &examiner->shared->record;
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_LIST, .setup = *examiner->setup},
                              .seconds = setup_time_limit(examiner->setup, LIST_TIMEOUTS),
                              .finding = about(examiner, STEP_LIST),
                              .step = list_here,
                              .user = &inquiry};
    inquire(&inquiry);
    pk_backend backend = inquiry.finding.backend;
    if (inquiry.finding.outcome == OUTCOME_REFUSED && record->backends[backend].installed)
        advise_of_home(&inquiry.finding);
    record_read(record, backend, found);
    free(found->routes.items);
    found->routes = inquiry.routes;
    /* These routes are not the record's, if that could not be written. */
    journal_read(record, backend, found);
    if (verdict(&inquiry) != PK_OK) {
        TEXT_COPY(found->missing[backend], pk_last_error());
        found->routes.count = 0;
    }
    size_t kept = 0;
    for (size_t i = 0; i < found->findings.count; i++) {
        const struct finding *finding = &found->findings.items[i];
        if (finding->route && finding->outcome != OUTCOME_PASSED &&
            (finding->outcome != OUTCOME_REFUSED || settles(finding, record->settings)))
            found->findings.items[kept++] = *finding;
    }
    found->findings.count = kept;
}

/* A pass elsewhere or earlier is no reason to skip the test here, where it costs little. */
static pk_status examine(struct inquiry *inquiry)
{
    struct examiner *examiner = inquiry->examiner;
    const struct record *record = &examiner->shared->record;
    inquire(inquiry);
    free(inquiry->routes.items);
    if (inquiry->done_here && !examiner->shared->no_helper[0] && !examiner->warned) {
        log_say(&record->settings->log, PK_LOG_WARNING,
                "%s is probed inside this process, with no helper: %s",
                examiner->setup->route.device, examiner->no_helper);
        examiner->warned = true;
    }
    TRY(verdict(inquiry));
    pk_status status = inquiry->done_here ? PK_OK : step_here(inquiry);
    if (status == PK_ERROR_WRONG_RESULT)
        (void)inquire_again(inquiry);
    return status;
}

pk_status examine_opening(struct examiner *examiner, step_fn step, void *user)
{
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_OPEN, .setup = *examiner->setup},
                              .seconds = setup_time_limit(examiner->setup, OPEN_TIMEOUTS),
                              .finding = about(examiner, STEP_OPEN),
                              .step = step,
                              .user = user};
    return examine(&inquiry);
}

pk_status examine_row(struct examiner *examiner, size_t row, step_fn step, void *user)
{
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_TEST, .row = row},
                              .seconds = setup_time_limit(examiner->setup, TEST_TIMEOUTS),
                              .finding = about(examiner, table[row].name),
                              .step = step,
                              .user = user};
    /* A driver that hangs on one tuned kernel may well hang on them all, one after another. */
    if (examiner->impatience >= OUT_OF_PATIENCE && table[row].features & FEATURE_TUNED) {
        bool known = recall(&inquiry);
        free(inquiry.routes.items);
        inquiry.routes = (struct route_list){0};
        if (!known)
            return FAIL(PK_ERROR_DRIVER, "it was not tried, since the driver has hung on others");
    }
    pk_status status = examine(&inquiry);
    if (inquiry.finding.outcome == OUTCOME_INCONCLUSIVE)
        examiner->impatience += inquiry.recalled ? 1 : OUT_OF_PATIENCE;
    return status;
}

static pk_status examine_for_tuner(struct inquiry *inquiry)
{
    inquiry->request.tuning = true;
    inquire(inquiry);
    free(inquiry->routes.items);
    /* A helper that could not open the card may be able to next time. */
    TEXT_COPY(inquiry->examiner->no_helper, inquiry->examiner->shared->no_helper);
    return verdict(inquiry);
}

pk_status examine_device(struct examiner *examiner, struct device *device)
{
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_OPEN, .setup = *examiner->setup},
                              .seconds = setup_time_limit(examiner->setup, OPEN_TIMEOUTS),
                              .finding = about(examiner, STEP_OPEN)};
    TRY(examine_for_tuner(&inquiry));
    *device = (struct device){.route = &examiner->setup->route,
                              .features = examiner->helper.answer.features,
                              .limits = examiner->helper.answer.limits};
    return PK_OK;
}

pk_status examine_trial(struct examiner *examiner, size_t row, const struct trial *trial,
                        struct trial_result *result, enum outcome *outcome)
{
    const struct setup *setup = examiner->setup;
    double calls = TRIAL_CALLS * trial->patience * 100 / setup->duty;
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_TRIAL, .row = row, .trial = *trial},
                              .seconds = setup_time_limit(setup, TEST_TIMEOUTS) + calls,
                              .finding = about(examiner, table[row].name)};
    inquiry.hurried = trial->allowance > 0 && trial->allowance + calls < inquiry.seconds;
    if (inquiry.hurried)
        inquiry.seconds = trial->allowance + calls;
    pk_status status = examine_for_tuner(&inquiry);
    *result = examiner->helper.answer.trial;
    *outcome = inquiry.finding.outcome;
    return status;
}

bool examine_wrong_result(struct examiner *examiner, size_t row, const struct replay *replay)
{
    struct inquiry inquiry = {.examiner = examiner,
                              .request = {.what = HELPER_REPEAT,
                                          .row = row,
                                          .replay = replay,
                                          .replay_bytes = replay ? replay_bytes(replay) : 0},
                              .seconds = setup_time_limit(examiner->setup, TEST_TIMEOUTS),
                              .finding = about(examiner, table[row].name),
                              .hurried = true};
    return inquire_again(&inquiry);
}

void examiner_doubt_listing(const struct examiner *examiner)
{
    struct route_info api = {.backend = examiner->setup->route.backend};
    struct finding finding = finding_about(&api, STEP_LIST, 0);
    record_write(&examiner->shared->record, &finding, NULL);
}
