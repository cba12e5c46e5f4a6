/* `check`: the conformance suite on every route. */
#include "portbench.h"

#include "base/numbers.h"
#include "base/text.h"
#include "check/check.h"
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
    json_text(object, "status", report->failed ? "failed" : seat->ctx ? "ok" : "unavailable");
    json_text(object, "reason", seat->reason);
    cJSON_AddNumberToObject(object, "variants", report->variants);
    cJSON_AddNumberToObject(object, "passed", report->passed);
    cJSON_AddNumberToObject(object, "failed", report->failed);
    cJSON *failures = cJSON_AddArrayToObject(object, "failures");
    for (unsigned i = 0; failures && i < min_u64(report->failed, MAX_CHECK_FAILURES); i++)
        cJSON_AddItemToArray(failures, cJSON_CreateString(report->failures[i]));
}

/* A driver that lists a device and then fails its smoke test has failed the check. */
static void check_seat(const struct testbed *bed, struct seat *seat,
                       const struct check_options *options, struct check_report *report)
{
    *report = (struct check_report){0};
    if (testbed_open(bed, seat)) {
        check_route(seat->ctx, options, report);
    } else if (seat->status == PK_ERROR_WRONG_RESULT || seat->status == PK_ERROR_DRIVER ||
               seat->status == PK_ERROR_LOST) {
        report->failed = 1;
        TEXT_COPY(report->failures[0], seat->reason);
    }
    clear_progress();
}

static int check_all(const struct testbed *bed, const struct check_options *options, bool as_json)
{
    if (!testbed_choice(bed))
        return complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    cJSON_AddNumberToObject(root, "seed", (double)options->seed);
    cJSON *routes = cJSON_AddArrayToObject(root, "routes");
    unsigned passed = 0, failed = 0, parts = 0;
    for (struct seat *seat = bed->seats; seat < bed->seats + bed->count; seat++) {
        struct check_report report;
        check_seat(bed, seat, options, &report);
        passed += report.passed;
        failed += report.failed;
        parts += report.parts;
        json_report(json_append_object(routes), seat, &report);
        if (!as_json && (report.passed || report.failed))
            print_check(seat, &report);
    }
    if (!parts && !failed) {
        cJSON_Delete(root);
        return complain(EXIT_USAGE, "--variant '%s' matches no variant", options->variants);
    }
    if (as_json) {
        failed += print_json(root) != EXIT_DONE;
    } else {
        cJSON_Delete(root);
        print_unavailable(bed, true);
        printf("%u passed, %u failed\n", passed, failed);
    }
    return failed ? EXIT_FAILED : EXIT_DONE;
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
    struct testbed bed;
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &bed);
    if (status == EXIT_DONE)
        status = check_all(&bed, &options, arguments->values[OPTION_JSON]);
    testbed_free(&bed);
    return status;
}
