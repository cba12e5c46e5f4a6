/* `check`: the conformance suite on every route. */
#include "check_crew.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>

#define SECONDS_BETWEEN_LINES 10

/* A check takes minutes, so a log gets a line now and then too. */
static void report_progress(const char *what, const char *where)
{
    static double next_line_at;
    if (os_is_terminal(stderr)) {
        show_progress(what, where);
    } else if (os_now() >= next_line_at) {
        (void)complain(EXIT_DONE, "checking %s on %s", what, where);
        next_line_at = os_now() + SECONDS_BETWEEN_LINES;
    }
}

static void print_check(const struct seat *seat, const struct check_report *report)
{
    printf("%-6s %s on %s: %u cases on %u variants", report->failed ? "FAILED" : "ok",
           pk_backend_name(seat->backend), seat_device(seat), report->passed + report->failed,
           report->variants);
    if (report->failed)
        printf(", %u failed", report->failed);
    putchar('\n');
    for (unsigned i = 0; i < min_u64(report->failed, MAX_CHECK_FAILURES); i++)
        print_wrapped(7, "%s", report->failures[i]);
    fflush(stdout);
}

static void json_report(cJSON *object, const struct seat *seat, const struct check_report *report)
{
    json_seat(object, seat);
    json_text(object, "status", report->failed ? "failed" : seat->status ? "unavailable" : "ok");
    json_text(object, "reason", seat->reason);
    cJSON_AddNumberToObject(object, "variants", report->variants);
    cJSON_AddNumberToObject(object, "passed", report->passed);
    cJSON_AddNumberToObject(object, "failed", report->failed);
    cJSON *failures = cJSON_AddArrayToObject(object, "failures");
    for (unsigned i = 0; failures && i < min_u64(report->failed, MAX_CHECK_FAILURES); i++)
        cJSON_AddItemToArray(failures, cJSON_CreateString(report->failures[i]));
}

/* What has come of the seats so far. */
struct tally {
    cJSON *routes;
    bool as_json, any_opened;
    unsigned passed, failed, parts;
    char refusals[ERROR_TEXT_SIZE];
};

static void add_to_tally(void *user, const struct seat *seat, const struct check_report *report)
{
    struct tally *tally = user;
    clear_progress();
    tally->passed += report->passed;
    tally->failed += report->failed;
    tally->parts += report->parts;
    tally->any_opened |= seat->status == PK_OK;
    if (seat->status != PK_OK && seat->route && seat->route->rank >= 0)
        TEXT_APPEND(tally->refusals, "%s%s", tally->refusals[0] ? "; " : "", seat->reason);
    json_report(json_append_object(tally->routes), seat, report);
    if (!tally->as_json && (report->passed || report->failed))
        print_check(seat, report);
}

static void check_here(const struct testbed *bed, const struct check_options *options,
                       struct tally *tally)
{
    for (struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++) {
        struct check_report report = {0};
        if (testbed_open(bed, seat))
            check_route(seat->ctx, options, &report);
        else
            check_unopened(seat, &report);
        add_to_tally(tally, seat, &report);
    }
}

/* With no `jobs`, all is done in this process. */
static int check_all(const struct arguments *arguments, const struct testbed *bed,
                     const struct check_options *options, unsigned jobs)
{
    if (lab_require_route(bed->machine) != PK_OK)
        return complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    cJSON_AddNumberToObject(root, "seed", (double)options->seed);
    struct tally tally = {.routes = cJSON_AddArrayToObject(root, "routes"),
                          .as_json = arguments->values[OPTION_JSON]};
    int status = EXIT_DONE;
    if (!jobs)
        check_here(bed, options, &tally);
    if (jobs && crew_check(arguments, bed, options, jobs, add_to_tally, &tally) != PK_OK) {
        status = complain(EXIT_FAILED, "%s", pk_last_error());
    } else if (!tally.any_opened) {
        status = complain(EXIT_UNAVAILABLE, "%s", tally.refusals);
    } else if (!tally.parts && !tally.failed) {
        status = complain(EXIT_USAGE, "--variant '%s' matches no variant", options->variants);
    } else if (tally.as_json) {
        status = print_json(cJSON_Duplicate(root, true));
    } else {
        print_unavailable(bed, true);
        printf("%u passed, %u failed\n", tally.passed, tally.failed);
    }
    cJSON_Delete(root);
    return status == EXIT_DONE && tally.failed ? EXIT_FAILED : status;
}

static int read_jobs(const struct arguments *arguments, uint64_t *jobs)
{
    const char *const *values = arguments->values;
    /* Shards are meant to run side by side. */
    *jobs = values[OPTION_NO_HELPER] ? 0
            : values[OPTION_SHARD]   ? 1
                                     : min_u64(os_cpu_count(), MAX_JOBS);
    const char *text = values[OPTION_JOBS];
    if (text && values[OPTION_NO_HELPER])
        return complain(EXIT_USAGE, "--jobs does not go with --no-helper");
    if (text && (!text_to_number(text, jobs) || *jobs < 1 || *jobs > MAX_JOBS))
        return complain(EXIT_USAGE, "--jobs: '%s' is not a whole number from 1 to %d", text,
                        MAX_JOBS);
    return EXIT_DONE;
}

static bool read_shard(const char *text, struct check_options *options)
{
    char copy[48] = "";
    TEXT_COPY(copy, text ? text : "1/1");
    char *slash = strchr(copy, '/');
    if (slash)
        *slash = 0;
    return slash && text_to_number(copy, &options->shard) &&
           text_to_number(slash + 1, &options->shards) && options->shard-- > 0 &&
           options->shard < options->shards;
}

int command_check(const struct arguments *arguments)
{
    if (arguments->values[OPTION_BUNDLE])
        return command_bundle(arguments, false);
    struct check_options options = {
        .seed = 1,
        .quick = arguments->values[OPTION_QUICK],
        .variants = arguments->values[OPTION_VARIANT],
        .progress = report_progress,
    };
    const char *seed = arguments->values[OPTION_SEED];
    if (seed && (!text_to_number(seed, &options.seed) || options.seed > UINT32_MAX))
        return complain(EXIT_USAGE, "--seed: '%s' is not a whole number below 2^32", seed);
    const char *shard = arguments->values[OPTION_SHARD];
    if (!read_shard(shard, &options))
        return complain(EXIT_USAGE, "--shard: '%s' is not I/N with I from 1 to N", shard);
    uint64_t jobs = 0;
    if (read_jobs(arguments, &jobs) != EXIT_DONE)
        return EXIT_USAGE;
    struct testbed bed;
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &bed);
    if (status == EXIT_DONE)
        status = check_all(arguments, &bed, &options, (unsigned)jobs);
    testbed_free(&bed);
    return status;
}
