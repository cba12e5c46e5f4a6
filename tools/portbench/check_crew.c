#include "check_crew.h"

#include "base/numbers.h"
#include "base/text.h"
#include "run/worker.h"
#include "select/machine.h"

#include <stdlib.h>

/* For a worker and its helper, on the card and again on the host. */
#define WORKER_BYTES (2 * GIB)
/* Such a GPU shares its memory and its power with the cores, and usually draws the desktop. */
#define WORKERS_ON_INTEGRATED_GPU 2
/* The CPU backend and the software drivers spread a launch over all cores by themselves. */
#define CORES_FOR_WORKER_ON_HOST 4
/* Seconds for one case, in units of PORTKERN_TIMEOUT. */
#define CASE_TIMEOUTS_ON_GPU 18
#define CASE_TIMEOUTS_ON_HOST 180
#define DEATHS_TO_GIVE_UP 3
#define LISTENING_SECONDS 0.001

/* The check of one seat. */
struct route_check {
    struct seat *seat;
    struct check_report report;
    cJSON *claimed, *variants; /* sets of names */
    unsigned workers, deaths;
    unsigned room; /* for workers on its hardware, those of other routes too */
    bool opened;
    bool closed; /* it needs no new worker */
};

struct checker {
    struct worker worker;
    struct route_check *check; /* NULL while the place is free */
    bool had_company;          /* on its hardware, when it started */
    char variant[128], label[128];
    unsigned cases; /* begun in the part in hand */
};

struct crew {
    const struct arguments *arguments;
    const struct testbed *bed;
    const struct check_options *options;
    struct route_check *checks; /* one for each seat */
    size_t count;
    struct checker checkers[MAX_JOBS];
};

static unsigned room_on(const struct testbed *bed, const struct seat *seat)
{
    if (seat->card->type == PK_DEVICE_CPU)
        return (unsigned)max_u64(os_cpu_count() / CORES_FOR_WORKER_ON_HOST, 1);
    if (!seat_bears_company(bed->machine, seat))
        return 1;
    uint64_t most = seat->card->type == PK_DEVICE_DISCRETE ? MAX_JOBS : WORKERS_ON_INTEGRATED_GPU;
    return (unsigned)min_u64(max_u64(seat->card->memory_bytes / WORKER_BYTES, 1), most);
}

static unsigned workers_on_hardware(const struct crew *crew, const struct route_check *check)
{
    unsigned count = 0;
    for (const struct route_check *other = crew->checks; other < crew->checks + crew->count;
         other++)
        count += seats_share_hardware(other->seat, check->seat) ? other->workers : 0;
    return count;
}

/* A card that admits one process only must find the first in place when the second comes. */
static bool takes_worker(const struct crew *crew, const struct route_check *check)
{
    if (check->closed || (check->workers && !check->opened))
        return false;
    bool in_use = false;
    for (const struct route_check *other = crew->checks; other < crew->checks + crew->count;
         other++)
        in_use |= other->workers && other->opened && seats_share_hardware(other->seat, check->seat);
    unsigned workers = workers_on_hardware(crew, check);
    return !workers || (in_use && workers < check->room);
}

static void start_worker(struct crew *crew, struct checker *checker)
{
    struct route_check *check = NULL;
    for (struct route_check *each = crew->checks; each < crew->checks + crew->count; each++)
        if (takes_worker(crew, each) && (!check || each->workers < check->workers))
            check = each;
    if (!check)
        return;
    const struct check_options *options = crew->options;
    cJSON *job =
        job_new("check", crew->arguments, &(struct run_options){.variants = options->variants});
    job_add_route(job, crew->bed, check->seat);
    cJSON_AddNumberToObject(job, "seed", (double)options->seed);
    cJSON_AddBoolToObject(job, "quick", options->quick);
    cJSON_AddNumberToObject(job, "shard", (double)options->shard);
    cJSON_AddNumberToObject(job, "shards", (double)options->shards);
    cJSON_AddNumberToObject(job, "place", (double)(checker - crew->checkers));
    *checker = (struct checker){.check = check, .had_company = workers_on_hardware(crew, check)};
    check->workers++;
    bool on_host = check->seat->card->type == PK_DEVICE_CPU;
    worker_start(&checker->worker, job,
                 crew->bed->machine->settings.timeout *
                     (on_host ? CASE_TIMEOUTS_ON_HOST : CASE_TIMEOUTS_ON_GPU));
}

static void add_failure(struct check_report *report, const char *text)
{
    if (report->failed++ < MAX_CHECK_FAILURES)
        TEXT_COPY(report->failures[report->failed - 1], text);
}

/* A driver that lists a device and then fails its smoke test has failed the check. */
void check_unopened(const struct seat *seat, struct check_report *report)
{
    if (seat->status == PK_ERROR_WRONG_RESULT || seat->status == PK_ERROR_DRIVER ||
        seat->status == PK_ERROR_LOST)
        add_failure(report, seat->reason);
}

static void take_refusal(const struct crew *crew, const struct checker *checker,
                         const cJSON *message)
{
    struct route_check *check = checker->check;
    pk_status status = message_status(message);
    unsigned others = workers_on_hardware(crew, check) - 1;
    bool may_be_full = check->opened || status == PK_ERROR_BUSY || status == PK_ERROR_OUT_OF_MEMORY;
    if (may_be_full && (others || checker->had_company)) {
        check->room = (unsigned)max_u64(min_u64(others, check->room - 1), 1);
        return;
    }
    if (check->opened && !check->closed) {
        char text[ERROR_TEXT_SIZE] = "";
        TEXT_APPEND(text, "the route opened at first, and then no more: %s",
                    field_text(message, "reason"));
        add_failure(&check->report, text);
    } else if (!check->opened) {
        check->seat->status = status;
        TEXT_COPY(check->seat->reason, field_text(message, "reason"));
        check_unopened(check->seat, &check->report);
    }
    check->closed = true;
}

/* The part that it was in stays claimed, so a new worker goes on behind it. */
static void take_death(const struct checker *checker, const char *how)
{
    struct route_check *check = checker->check;
    char text[ERROR_TEXT_SIZE] = "";
    if (checker->cases)
        TEXT_APPEND(text, "%s, case %u: ", checker->label, checker->cases - 1);
    TEXT_APPEND(text, "the process that checks it %s", how);
    if (!check->closed && ++check->deaths == DEATHS_TO_GIVE_UP) {
        TEXT_APPEND(text, "; after %d such ends, no new one is started", DEATHS_TO_GIVE_UP);
        check->closed = true;
    }
    add_failure(&check->report, text);
}

/* True if it was not there. */
static bool add_to_set(cJSON *set, const char *name)
{
    return !field(set, name) && cJSON_AddTrueToObject(set, name);
}

static void take_counts(struct check_report *report, const cJSON *message)
{
    const cJSON *failures = field_list(message, "failures");
    unsigned failed = report->failed + (unsigned)field_number(message, "failed");
    FOR_EACH(failure, failures)
        add_failure(report, failure->valuestring);
    report->failed = failed;
    report->passed += (unsigned)field_number(message, "passed");
}

static void take_progress(const struct crew *crew, struct checker *checker, const cJSON *message)
{
    struct route_check *check = checker->check;
    take_counts(&check->report, message);
    if (field_is(message, "what", "case")) {
        TEXT_COPY(checker->label, field_text(message, "label"));
        if (!checker->cases++ && checker->variant[0])
            check->report.variants += add_to_set(check->variants, checker->variant);
        crew->options->progress(checker->label, pk_backend_name(check->seat->backend));
        return;
    }
    checker->cases = 0;
    if (field_is(message, "what", "claim")) {
        TEXT_COPY(checker->variant, field_text(message, "variant"));
        cJSON *answer = message_new("answer");
        cJSON_AddBoolToObject(answer, "granted",
                              add_to_set(check->claimed, field_text(message, "part")));
        worker_tell(&checker->worker, answer);
    } else {
        check->report.parts = (unsigned)field_number(message, "parts");
        check->closed = true;
    }
}

/* Until the worker falls silent for a moment. */
static void listen_to(const struct crew *crew, struct checker *checker)
{
    cJSON *message = NULL;
    while (checker->check && (message = worker_hear(&checker->worker, LISTENING_SECONDS))) {
        bool died = field_is(message, "what", "ended"), done = field_is(message, "what", "done");
        if (died) {
            take_counts(&checker->check->report, message);
            take_death(checker, field_text(message, "how"));
        } else if (done && message_status(message) != PK_OK) {
            take_refusal(crew, checker, message);
        } else if (field_is(message, "what", "opened")) {
            checker->check->opened = true;
        } else if (field(message, "passed")) {
            take_progress(crew, checker, message);
        }
        cJSON_Delete(message);
        if (died || done) {
            worker_stop(&checker->worker);
            checker->check->workers--;
            checker->check = NULL;
        }
    }
}

static pk_status plan_checks(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        struct seat *seat = &crew->bed->seats[i];
        struct route_check *check = &crew->checks[i];
        check->seat = seat;
        check->closed = seat->status != PK_OK;
        check->room = check->closed ? 0 : room_on(crew->bed, seat);
        check_unopened(seat, &check->report);
        check->claimed = cJSON_CreateObject();
        check->variants = cJSON_CreateObject();
        if (!check->claimed || !check->variants)
            return FAIL_HOST_MEMORY();
    }
    return PK_OK;
}

pk_status crew_check(const struct arguments *arguments, const struct testbed *bed,
                     const struct check_options *options, unsigned jobs, checked_fn checked,
                     void *user)
{
    struct crew crew = {arguments, bed, options, .count = bed->count,
                        .checks = calloc(bed->count + 1, sizeof(struct route_check))};
    if (!crew.checks)
        return FAIL_HOST_MEMORY();
    jobs = (unsigned)min_u64(jobs, max_u64(os_memory_bytes() / WORKER_BYTES, 1));
    pk_status status = plan_checks(&crew);
    for (const struct route_check *check = crew.checks; check < crew.checks + crew.count && !status;
         check++) {
        while (!check->closed || check->workers) {
            for (struct checker *checker = crew.checkers; checker < crew.checkers + jobs;
                 checker++) {
                if (!checker->check)
                    start_worker(&crew, checker);
                listen_to(&crew, checker);
            }
        }
        checked(user, check->seat, &check->report);
    }
    for (size_t i = 0; i < crew.count; i++) {
        cJSON_Delete(crew.checks[i].claimed);
        cJSON_Delete(crew.checks[i].variants);
    }
    free(crew.checks);
    return status;
}
