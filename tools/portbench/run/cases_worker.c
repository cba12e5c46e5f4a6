/* The worker that runs the cases on the routes of one card, or on those of the host. It says:
 *
 *     entering   whose driver it calls next: a `seat`, a `guest`, or with neither, all at once
 *     route      how a seat opened, or something more about it
 *     case       the `index` of the case that it begins; all before it are reported
 *     result     one of that case's */
#include "worker.h"

#include "base/numbers.h"
#include "base/text.h"
#include "select/record.h"

#include <stdlib.h>

static const struct job *the_job;

static void entering(const struct seat *seat, const char *guest)
{
    cJSON *message = job_message(the_job, "entering", seat);
    json_text(message, "guest", guest ? guest : "");
    worker_say(message);
}

/* Its fields are named after it, as clblast_seconds is. */
static void json_rival(cJSON *object, const struct result *result)
{
    const struct contestant *rival = &result->rival;
    const struct {
        const char *name;
        double value;
    } numbers[] = {{"seconds", rival->seconds},
                   {"spread", rival->spread},
                   {"ratio", rival->seconds / result->ours.seconds}};
    bool timed = rival->status == PK_OK;
    char key[64];
    snprintf(key, sizeof key, "%s_%s", rival->steps->name, timed ? "variant" : "reason");
    json_text(object, key, timed ? rival->variant : rival->reason);
    for (size_t i = 0; timed && i < COUNT_OF(numbers); i++) {
        snprintf(key, sizeof key, "%s_%s", rival->steps->name, numbers[i].name);
        cJSON_AddNumberToObject(object, key, numbers[i].value);
    }
}

static void json_measured(cJSON *object, const struct result *result)
{
    const struct contestant *ours = &result->ours, *peer = &result->peer;
    cJSON_AddNumberToObject(object, "seconds", ours->seconds);
    cJSON_AddNumberToObject(object, "spread", ours->spread);
    cJSON_AddNumberToObject(object, "rate", ours->rate);
    cJSON_AddNumberToObject(object, "scratch_bytes", (double)ours->scratch_bytes);
    if (result->demand.bytes > 0)
        cJSON_AddNumberToObject(object, "bytes", result->demand.bytes);
    if (result->demand.arithmetic) {
        json_text(object, "arithmetic", result->demand.arithmetic);
        cJSON_AddNumberToObject(object, "operations", result->demand.operations);
    }
    if (peer->steps && peer->status == PK_OK) {
        json_text(object, "peer", peer->steps->name);
        json_text(object, "peer_variant", peer->variant);
        cJSON_AddNumberToObject(object, "peer_seconds", peer->seconds);
        cJSON_AddNumberToObject(object, "peer_spread", peer->spread);
        cJSON_AddNumberToObject(object, "ratio", peer->seconds / ours->seconds);
    }
    json_text(object, "peer_reason", peer->reason);
    if (result->rival.steps)
        json_rival(object, result);
}

static void say_result(const struct result *result)
{
    cJSON *message = job_message(the_job, "result", result->ours.seat);
    message_set_status(message, result->ours.status, result->ours.reason);
    json_text(message, "variant", result->ours.variant);
    cJSON *fields = cJSON_AddObjectToObject(message, "fields");
    if (result->numa_node >= 0) {
        cJSON_AddNumberToObject(fields, "numa_node", result->numa_node);
        json_text(fields, "numa_memory", result->memory_bound ? "bound" : "first-touch");
    }
    if (result->ours.status == PK_OK)
        json_measured(fields, result);
    worker_say(message);
}

static void say_route(const struct seat *seat, const char *name, cJSON *value)
{
    cJSON *message = job_message(the_job, "route", seat);
    message_set_status(message, seat->status, seat->reason);
    cJSON *fields = cJSON_AddObjectToObject(message, "fields");
    if (seat->ctx)
        cJSON_AddItemToObject(fields, name, value);
    else
        cJSON_Delete(value);
    if (seat->ctx && lab_runs_old_code(seat->ctx))
        cJSON_AddTrueToObject(fields, "old_code");
    worker_say(message);
}

static bool wants_latency(const struct job *job, const struct seat *seat)
{
    const struct run_options *options = &job->options;
    for (const struct bench_case *c = options->cases; c < options->cases + options->case_count; c++)
        if (case_is_latency(c) && case_is_selected(c, seat->card, options))
            return !options->variants;
    return false;
}

static void open_seat(const struct job *job, struct seat *seat)
{
    entering(seat, NULL);
    /* Or the routes of a card would take turns to compile. */
    bool apart = seat->route && seat->route->type != PK_DEVICE_CPU &&
                 seat_bears_company(job->bed.machine, seat);
    journal_take_place(apart ? (unsigned)(seat - job->bed.seats) : 0);
    double start = os_now();
    testbed_open(&job->bed, seat);
    say_route(seat, "open_seconds", cJSON_CreateNumber(os_now() - start));
}

/* A failure here is that of GEMM, which its own cases report. */
static void time_first_call_of(const struct job *job, const struct seat *seat)
{
    double seconds = 0;
    if (!seat->ctx || !wants_latency(job, seat))
        return;
    entering(seat, NULL);
    if (time_first_call(seat->ctx, &job->options, &seconds) == PK_OK)
        say_route(seat, "first_call_seconds", cJSON_CreateNumber(seconds));
}

static void say_case(size_t index)
{
    cJSON *message = message_new("case");
    cJSON_AddNumberToObject(message, "index", (double)index);
    worker_say(message);
}

/* The host has no memory for the case's data. */
static void say_refused(const struct lineup *lineup, const struct bench_case *c, pk_status status)
{
    for (const struct seat *seat = lineup->seats; seat < lineup->seats + lineup->count; seat++) {
        struct result result = {.ours = {.seat = seat, .status = status}, .numa_node = -1};
        TEXT_COPY(result.ours.reason, pk_last_error());
        if (seat->ctx && case_is_selected(c, seat->card, lineup->options))
            say_result(&result);
    }
}

pk_status work_on_cases(struct job *job)
{
    the_job = job;
    struct lineup lineup = {job->bed.machine, job->bed.seats, job->bed.count, &job->options,
                            entering};
    bool resumed = field_flag(job->message, "resumed");
    for (size_t i = 0; i < job->bed.count; i++)
        open_seat(job, &job->bed.seats[i]);
    for (size_t i = 0; i < job->bed.count; i++)
        time_first_call_of(job, &job->bed.seats[i]);
    /* After a crash, it must be clear whose it is. */
    if (!resumed && !job->options.variants)
        compile_cases(&lineup);
    for (size_t i = (size_t)field_number(job->message, "first_case"); i < job->options.case_count;
         i++) {
        say_case(i);
        struct results results;
        pk_status status = measure_case(&lineup, &job->options.cases[i], &results);
        for (size_t j = 0; status == PK_OK && j < results.count; j++)
            say_result(&results.items[j]);
        if (status != PK_OK)
            say_refused(&lineup, &job->options.cases[i], status);
        free(results.items);
    }
    say_case(job->options.case_count);
    return PK_OK;
}
