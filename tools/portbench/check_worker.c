/* The worker that checks one route, beside others; see check_crew.h. */
#include "check_crew.h"

#include "base/numbers.h"
#include "base/text.h"
#include "run/worker.h"
#include "select/machine.h"

#include <math.h>
#include <unistd.h>

static struct check_report report;
static const pk_context *checked;

static cJSON *message_with_counts(const char *what)
{
    static unsigned told_passed, told_failed;
    cJSON *message = message_new(what);
    cJSON_AddNumberToObject(message, "passed", report.passed - told_passed);
    cJSON_AddNumberToObject(message, "failed", report.failed - told_failed);
    cJSON *failures = cJSON_AddArrayToObject(message, "failures");
    for (unsigned i = told_failed; failures && i < min_u64(report.failed, MAX_CHECK_FAILURES); i++)
        cJSON_AddItemToArray(failures, cJSON_CreateString(report.failures[i]));
    told_passed = report.passed;
    told_failed = report.failed;
    return message;
}

/* A new worker goes on with the next part, as it would after a crash. */
static void end_if_lost(void)
{
    if (pk_context_status(checked) == PK_OK)
        return;
    cJSON *message = message_with_counts("ended");
    json_text(message, "how", "has lost its device");
    worker_say(message);
    (void)worker_listen(INFINITY);
}

static void say_case(const char *label, const char *backend)
{
    (void)backend;
    end_if_lost();
    cJSON *message = message_with_counts("case");
    json_text(message, "label", label);
    worker_say(message);
}

static bool claim(const char *kind, const char *label, const char *variant)
{
    end_if_lost();
    char part[256] = "";
    TEXT_APPEND(part, "%s: %s", kind, label);
    cJSON *message = message_with_counts("claim");
    json_text(message, "part", part);
    json_text(message, "variant", variant ? variant : "");
    worker_say(message);
    cJSON *answer = worker_listen(INFINITY);
    bool granted = field_flag(answer, "granted");
    cJSON_Delete(answer);
    return granted;
}

pk_status work_on_check(struct job *job)
{
    /* Validation layers and simulators print their complaints there, where no one listens. */
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    /* The devices have just been listed afresh. Kernels that a driver has refused get a new try. */
    job->bed.machine->settings.flags |= PK_OPTION_RESCAN;
    journal_take_place((unsigned)field_number(job->message, "place"));

    struct seat *seat = &job->bed.seats[0];
    if (!testbed_open(&job->bed, seat))
        return FAIL(seat->status, "%s", seat->reason);
    worker_say(message_new("opened"));
    struct check_options options = {
        .seed = (uint64_t)field_number(job->message, "seed"),
        .quick = field_flag(job->message, "quick"),
        .variants = job->options.variants,
        .shard = (uint64_t)field_number(job->message, "shard"),
        .shards = (uint64_t)field_number(job->message, "shards"),
        .progress = say_case,
        .claim = claim,
    };
    checked = seat->ctx;
    check_route(seat->ctx, &options, &report);
    cJSON *end = message_with_counts("end");
    cJSON_AddNumberToObject(end, "parts", report.parts);
    worker_say(end);
    testbed_free(&job->bed);
    return PK_OK;
}
