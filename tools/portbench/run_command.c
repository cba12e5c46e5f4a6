/* The default run and `run`, and their report as JSON. */
#include "portbench.h"

#include "base/numbers.h"
#include "os/os.h"

#include <stdlib.h>
#include <time.h>

/* Its fields are named after it, as clblast_seconds is. */
static void json_rival(cJSON *object, const struct result *result)
{
    const struct timing *rival = &result->rival;
    const struct {
        const char *name;
        double value;
    } numbers[] = {{"seconds", rival->seconds},
                   {"spread", rival->spread},
                   {"ratio", rival->seconds / result->ours.seconds}};
    bool timed = rival->status == PK_OK;
    char key[64];
    snprintf(key, sizeof key, "%s_%s", result->rival_name, timed ? "variant" : "reason");
    json_text(object, key, timed ? rival->variant : rival->reason);
    for (size_t i = 0; timed && i < COUNT_OF(numbers); i++) {
        snprintf(key, sizeof key, "%s_%s", result->rival_name, numbers[i].name);
        cJSON_AddNumberToObject(object, key, numbers[i].value);
    }
}

static void json_result(cJSON *object, const struct result *result)
{
    const struct timing *ours = &result->ours, *peer = &result->peer;
    json_text(object, "case", result->source->name);
    json_seat(object, result->seat);
    cJSON_AddStringToObject(object, "variant", ours->variant);
    json_text(object, "status", status_word(ours));
    json_text(object, "reason", ours->reason);
    json_text(object, "unit", case_unit(result->source));
    if (ours->status != PK_OK)
        return;
    cJSON_AddNumberToObject(object, "seconds", ours->seconds);
    cJSON_AddNumberToObject(object, "spread", ours->spread);
    cJSON_AddNumberToObject(object, "rate", ours->rate);
    cJSON_AddNumberToObject(object, "scratch_bytes", (double)ours->scratch_bytes);
    if (result->peer_name && peer->status == PK_OK) {
        json_text(object, "peer", result->peer_name);
        json_text(object, "peer_variant", peer->variant);
        cJSON_AddNumberToObject(object, "peer_seconds", peer->seconds);
        cJSON_AddNumberToObject(object, "peer_spread", peer->spread);
    }
    json_text(object, "peer_reason", peer->reason);
    if (result->rival_name)
        json_rival(object, result);
    if (result->ceiling > 0)
        cJSON_AddNumberToObject(object, "ceiling", result->ceiling);
    if (result_ratio(result) > 0)
        cJSON_AddNumberToObject(object, "ratio", result_ratio(result));
}

static int report_as_json(const struct testbed *bed, const struct results *results,
                          const struct seat *choice)
{
    char host[256], when[32] = "";
    os_host_name(host, sizeof host);
    time_t now = time(NULL);
    const struct tm *utc = gmtime(&now);
    if (utc)
        strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", utc);

    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", REPORT_FORMAT);
    json_text(root, "version", pk_version());
    json_text(root, "host", host[0] ? host : "unknown");
    json_text(root, "time", when);
    cJSON_AddItemToObject(root, "machine", cJSON_Parse(pk_machine_json(bed->machine)));
    json_choice(root, choice);
    cJSON *list = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; i < results->count; i++)
        json_result(json_append_object(list), &results->items[i]);
    return print_json(root);
}

/* A route that cannot start is news, not a failure; one that answers wrongly, or breaks, is. */
static bool any_failed(const struct results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        pk_status status = results->items[i].ours.status;
        if (status == PK_ERROR_WRONG_RESULT ||
            (results->items[i].seat->ctx && (status == PK_ERROR_LOST || status == PK_ERROR_DRIVER)))
            return true;
    }
    return false;
}

static void note_absent_peers(const struct results *results)
{
    for (size_t i = 0; i < results->count; i++)
        if (results->items[i].peer_name || results->items[i].rival_name)
            return;
    complain(0, "no peer ran: cuBLAS and cuDNN need an NVIDIA card and a gemm or conv case, "
                "CLBlast and OpenBLAS a gemm.f32 case on opencl or cpu");
}

static int measure_and_report(const struct arguments *arguments, const struct run_options *options,
                              const struct testbed *bed, struct results *results)
{
    testbed_open_all(bed, show_progress);
    const struct seat *choice = testbed_choice(bed);
    if (!choice)
        return complain(EXIT_UNAVAILABLE, "%s", pk_last_error());
    pk_status status = run_cases(bed, options, results);
    clear_progress();
    if (status != PK_OK)
        return complain_of(status);
    if (!results->count)
        return complain(EXIT_USAGE, "--variant '%s' matches no variant for these cases",
                        options->variants);
    if (options->peers)
        note_absent_peers(results);
    if (arguments->values[OPTION_JSON]) {
        if (report_as_json(bed, results, choice) != EXIT_DONE)
            return EXIT_FAILED;
    } else {
        print_results(bed, results, options->variants != NULL);
        print_choice(choice);
    }
    return any_failed(results) ? EXIT_FAILED : EXIT_DONE;
}

static int run(const struct arguments *arguments, bool headline_only)
{
    struct run_options options = arguments->run;
    options.headline_only = headline_only;
    options.full = arguments->values[OPTION_FULL];
    options.peers = arguments->values[OPTION_PEERS];
    options.variants = arguments->values[OPTION_VARIANT];
    options.progress = show_progress;
    if (run_check_patterns(&options) != PK_OK)
        return complain_of(PK_ERROR_INVALID);

    struct testbed bed;
    struct results results = {0};
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &bed);
    if (status == EXIT_DONE)
        status = measure_and_report(arguments, &options, &bed, &results);
    free(results.items);
    testbed_free(&bed);
    return status;
}

int command_default(const struct arguments *arguments)
{
    return run(arguments, true);
}

int command_run(const struct arguments *arguments)
{
    return run(arguments, false);
}
