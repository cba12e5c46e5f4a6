/* Takes a bundle through every route, and prints what came of it. */
#include "trials.h"

#include "base/text.h"
#include "select/machine.h"

#include <math.h>

/* In units of the time-out setting: more than a hung test and a hung launch take to be noticed. */
#define PATIENCE 20

struct comparison {
    const struct arguments *arguments;
    const pk_bundle *bundle;
    bool is_timed, as_json;
    struct testbed bed;
    struct cpu_code cpu_code;
    cJSON *results;
    unsigned passed, failed;
};

/* How far one route has got. */
struct progress {
    struct seat *seat;
    struct bundle_trial trial;
    unsigned done;
    bool has_more;
};

static void note_result(struct comparison *c, struct progress *p, pk_status status,
                        const char *reason, double seconds)
{
    const pk_kernel *kernel = p->trial.kernel;
    bool has_time = c->is_timed && status == PK_OK;
    cJSON *result = json_append_object(c->results);
    json_seat(result, p->seat);
    json_text(result, "kernel", kernel->build->name);
    json_text(result, "variant", kernel->name);
    json_text(result, "status", status == PK_OK ? "ok" : "failed");
    json_text(result, "reason", reason);
    if (c->is_timed)
        cJSON_AddNumberToObject(result, "example", p->trial.number);
    if (has_time)
        cJSON_AddNumberToObject(result, "seconds", seconds);
    if (!c->as_json) {
        char name[BUILD_NAME_SIZE + 16] = "", time[32] = "";
        TEXT_APPEND(name, p->trial.number ? "%s [%u]" : "%s", kernel->build->name, p->trial.number);
        if (has_time)
            TEXT_APPEND(time, "%12.1f us", seconds * 1e6);
        if (!p->done)
            printf("%s on %s\n", pk_backend_name(p->seat->backend), seat_device(p->seat));
        print_unfolded(2, "%-6s %-28s %s", status == PK_OK ? "ok" : "FAILED", name, time);
        if (status != PK_OK)
            print_wrapped(9, "%s", reason);
        fflush(stdout);
    }
    ++*(status == PK_OK ? &c->passed : &c->failed);
    p->done++;
    p->has_more = next_bundle_trial(c->bundle, c->is_timed, &p->trial);
}

static void refuse_seat(struct seat *seat, pk_status status, const char *reason)
{
    seat->status = status;
    TEXT_COPY(seat->reason, reason);
}

/* Each worker ends with a trial done, or with the seat refused. */
static void follow_worker(struct comparison *c, struct progress *p)
{
    cJSON *job = job_new("bundle", c->arguments, &(struct run_options){0});
    job_add_route(job, &c->bed, p->seat);
    cJSON_AddStringToObject(job, "bundle", c->arguments->values[OPTION_BUNDLE]);
    if (p->seat->backend == PK_BACKEND_CPU)
        cJSON_AddStringToObject(job, "cpu_code", c->cpu_code.library);
    cJSON_AddBoolToObject(job, "timed", c->is_timed);
    cJSON_AddNumberToObject(job, "first", p->done);
    struct worker worker;
    worker_start(&worker, job, PATIENCE * (double)c->bed.machine->settings.timeout);
    for (bool is_over = false; !is_over;) {
        cJSON *message = worker_hear(&worker, 1);
        char how[ERROR_TEXT_SIZE] = "";
        TEXT_APPEND(how, "the process that ran it %s", field_text(message, "how"));
        pk_status status = message_status(message);
        bool has_ended = field_is(message, "what", "ended"),
             is_done = field_is(message, "what", "done");
        if (field_is(message, "what", "result") && p->has_more)
            note_result(c, p, status, field_text(message, "reason"),
                        field_number(message, "seconds"));
        else if (has_ended && p->has_more)
            note_result(c, p, PK_ERROR_DRIVER, how, 0);
        else if (is_done && status != PK_OK)
            refuse_seat(p->seat, status, field_text(message, "reason"));
        is_over = has_ended || is_done;
        cJSON_Delete(message);
    }
    worker_stop(&worker);
}

static bool has_code_for(const pk_bundle *bundle, pk_backend backend)
{
    const struct code_file *code = bundle->kernels->guest.code;
    return backend == PK_BACKEND_VULKAN   ? code[CODE_SPIRV].size
           : backend == PK_BACKEND_OPENCL ? code[CODE_OPENCL].size
           : backend == PK_BACKEND_CUDA   ? code[CODE_FATBIN].size || code[CODE_OLD_PTX].size
                                          : true;
}

static void try_seat(struct comparison *c, struct seat *seat)
{
    if (seat->status == PK_OK && !has_code_for(c->bundle, seat->backend))
        refuse_seat(seat, PK_ERROR_UNAVAILABLE, "the bundle was made without this backend");
    if (seat->status == PK_OK && seat->backend == PK_BACKEND_CPU &&
        cpu_code_compile(c->bundle, &c->cpu_code) != PK_OK)
        refuse_seat(seat, PK_ERROR_UNAVAILABLE, pk_last_error());
    struct progress p = {.seat = seat};
    p.has_more = next_bundle_trial(c->bundle, c->is_timed, &p.trial);
    while (p.has_more && seat->status == PK_OK)
        follow_worker(c, &p);
    if (seat->status == PK_OK)
        return;
    cJSON *result = json_append_object(c->results);
    json_seat(result, seat);
    json_text(result, "status", "unavailable");
    json_text(result, "reason", seat->reason);
}

static int compare_routes(struct comparison *c)
{
    if (lab_require_route(c->bed.machine) != PK_OK)
        return complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    json_text(root, "bundle", c->bundle->manifest.name);
    c->results = cJSON_AddArrayToObject(root, "results");
    for (struct seat *seat = c->bed.seats; seat < c->bed.seats + c->bed.count; seat++)
        try_seat(c, seat);
    cpu_code_remove(&c->cpu_code);
    int status = c->failed ? EXIT_FAILED : c->passed ? EXIT_DONE : EXIT_UNAVAILABLE;
    if (c->as_json)
        return print_json(root) == EXIT_DONE ? status : EXIT_FAILED;
    cJSON_Delete(root);
    print_unavailable(&c->bed, true);
    printf("%u passed, %u failed\n", c->passed, c->failed);
    return status;
}

int command_bundle(const struct arguments *arguments, bool is_timed)
{
    for (enum option_id option = OPTION_VERSION + 1; option < OPTION_COUNT; option++)
        if (arguments->values[option] && option != OPTION_BUNDLE)
            return complain(EXIT_USAGE, "--%s does not go with --bundle", option_name(option));
    struct comparison c = {
        .arguments = arguments, .is_timed = is_timed, .as_json = arguments->values[OPTION_JSON]};
    if (bundle_read(arguments->values[OPTION_BUNDLE], NULL, &c.bundle) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &c.bed);
    if (status == EXIT_DONE)
        status = compare_routes(&c);
    testbed_free(&c.bed);
    return status;
}
