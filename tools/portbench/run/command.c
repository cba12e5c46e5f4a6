/* The default run and `run`: their options, their order of work, and where the report goes. */
#include "ranks.h"
#include "session.h"
#include "soak_journal.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_SOAK_SECONDS (7 * 24 * 3600)
#define MOST_GPUS 4096
#define RANKS_REPORT "portbench-%h-%r.json"

enum run_file {
    REPORT_FILE,
    PAGE_FILE,
    FILE_COUNT
};

struct request {
    struct rank rank;
    uint64_t soak_seconds, required_gpus;
    struct output files[FILE_COUNT];
    char paths[FILE_COUNT][OS_PATH_MAX];
};

static pk_status read_count(const struct arguments *arguments, enum option_id option,
                            uint64_t least, uint64_t most, uint64_t *count)
{
    const char *text = arguments->values[option];
    if (text && (!text_to_number(text, count) || *count < least || *count > most))
        return FAIL(PK_ERROR_INVALID,
                    "--%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                    option_name(option), text, least, most);
    return PK_OK;
}

static pk_status name_file(struct request *request, enum run_file which, const char *pattern)
{
    if (!pattern)
        return PK_OK;
    request->files[which].path = request->paths[which];
    /* All ranks may write to one stream, whose name must stay as it is. */
    struct rank rank = request->rank;
    rank.launched &= !output_is_stream(pattern);
    return rank_name_file(&rank, pattern, request->paths[which], OS_PATH_MAX);
}

static pk_status read_request(struct session *session, bool headline_only, struct request *request)
{
    const struct arguments *arguments = session->arguments;
    const char *const *values = arguments->values;
    *request = (struct request){.rank = rank_from_environment()};
    TRY(read_count(arguments, OPTION_SOAK, 1, LONGEST_SOAK_SECONDS, &request->soak_seconds));
    TRY(read_count(arguments, OPTION_REQUIRE_GPUS, 0, MOST_GPUS, &request->required_gpus));
    if (values[OPTION_SOAK] && values[OPTION_VARIANT])
        return FAIL(PK_ERROR_INVALID, "--variant does not go with --soak");

    session->options = arguments->run;
    session->options.headline_only = headline_only || values[OPTION_SOAK];
    session->options.full = values[OPTION_FULL];
    session->options.peers = values[OPTION_PEERS];
    session->options.variants = values[OPTION_VARIANT];
    TRY(list_cases(&session->options));
    pk_options options = library_options(arguments);
    TRY(settings_resolve(&options, &session->settings));

    const char *json = values[OPTION_OUTPUT];
    TRY(name_file(request, REPORT_FILE, !json && request->rank.launched ? RANKS_REPORT : json));
    TRY(name_file(request, PAGE_FILE, values[OPTION_HTML]));
    return prepare_files(arguments, request->files, FILE_COUNT);
}

static void note_absent_peers(const cJSON *report)
{
    const cJSON *results = field_list(report, "results");
    FOR_EACH(result, results)
        FOR_EACH(item, result)
            if (text_starts(item->string, "peer") || text_find(item->string, "blas"))
                return;
    complain(0, "no peer ran: cuBLAS and cuDNN need an NVIDIA card and a plain gemm or conv case, "
                "CLBlast and OpenBLAS a gemm.f32 case on opencl or cpu");
}

static void complete_report(struct session *session, const struct request *request)
{
    cJSON *report = session->report;
    if (request->rank.launched) {
        cJSON_AddNumberToObject(report, "rank", (double)request->rank.number);
        cJSON_AddNumberToObject(report, "local_rank", (double)request->rank.local);
    }
    if (request->rank.local_count && request->rank.launched)
        cJSON_AddNumberToObject(report, "local_ranks", (double)request->rank.local_count);
    if (session_interrupted())
        cJSON_AddTrueToObject(report, "interrupted");
    const struct seat *choice = session_choice(session);
    json_choice(report, choice);
    if (choice && choice->route->rank > 0 && request->rank.launched)
        cJSON_ReplaceItemInObject(cJSON_GetObjectItem(report, "choice"), "reason",
                                  cJSON_CreateString("it is the best route to this rank's cards"));
    unsigned gpus = session_count_gpus(session);
    cJSON_AddNumberToObject(report, "gpus", gpus);
    if (request->required_gpus)
        cJSON_AddNumberToObject(report, "required_gpus", (double)request->required_gpus);
    if (gpus < request->required_gpus)
        session->failed = complain(true, "--require-gpus: %u of %" PRIu64 " GPUs work", gpus,
                                   request->required_gpus);
    ceilings_set(report);
    findings_set(report);
}

static pk_status write_report(const cJSON *report, const struct request *request)
{
    const struct output *file = &request->files[REPORT_FILE];
    char *text = cJSON_Print(report);
    if (!text)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "cannot write %s: out of memory", file->path);
    pk_status status = write_file(file, text, strlen(text), "\n", 1);
    cJSON_free(text);
    if (status == PK_OK && request->rank.launched)
        complain(0, "rank %" PRIu64 " wrote %s", request->rank.number, file->path);
    return status;
}

static bool write_files(const cJSON *report, const struct request *request)
{
    bool written = true;
    if (request->files[REPORT_FILE].path && write_report(report, request) != PK_OK)
        written = complain(false, "%s", pk_last_error());
    if (request->files[PAGE_FILE].path && html_write(report, &request->files[PAGE_FILE]) != PK_OK)
        written = complain(false, "%s", pk_last_error());
    return written;
}

static void fill_report(struct session *session, const struct request *request)
{
    session_begin(session);
    cJSON *unfinished = soak_journal_unfinished(&session->settings);
    if (unfinished)
        cJSON_AddItemToObject(session->report, "unfinished_soaks", unfinished);
    /* Said at once, since this run may take the host down again before it has any findings. */
    FOR_EACH(death, unfinished)
        if (field_flag(death, "rebooted") &&
            field_number(death, "elapsed") + field_number(death, "load") >= 0)
            complain(0, "the host went down in the soak of %s, after %.0f s, at %.0f%% load",
                     field_text(death, "time"), field_number(death, "elapsed"),
                     field_number(death, "load"));
    watcher_start(session);
    /* The cases would put a card at full load before the ramp has. */
    if (request->soak_seconds && session_choice(session))
        soak(session, (double)request->soak_seconds);
    measure_cases(session);
    watcher_drain(session);
    watcher_stop(session);
    complete_report(session, request);
}

static int measure_and_report(struct session *session, struct request *request)
{
    char no_card[ERROR_TEXT_SIZE] = "";
    request->rank.sees_only_own |= session->settings.device[0] != '\0';
    if (request->rank.launched && testbed_card(&session->bed, 0) &&
        rank_take_cards(&request->rank, &session->bed) != PK_OK)
        TEXT_COPY(no_card, pk_last_error());
    fill_report(session, request);

    /* A fleet needs the report of a host whose card is gone, too. */
    const cJSON *report = session->report;
    bool written = write_files(report, request);
    if (!session_choice(session))
        return complain(EXIT_UNAVAILABLE, "%s", no_card[0] ? no_card : pk_last_error());
    if (!cJSON_GetArraySize(field(report, "results")) && !session_interrupted())
        return complain(EXIT_USAGE, "--variant '%s' matches no variant for these cases",
                        session->options.variants);
    if (session->options.peers && !session_interrupted())
        note_absent_peers(report);
    if (session->arguments->values[OPTION_JSON])
        written &= print_json(cJSON_Duplicate(report, true)) == EXIT_DONE;
    else if (print_report(report) != PK_OK)
        written = complain(false, "%s", pk_last_error());
    return session_interrupted()         ? EXIT_INTERRUPTED
           : session->failed || !written ? EXIT_FAILED
                                         : EXIT_DONE;
}

static int scan_and_measure(const struct arguments *arguments, bool headline_only)
{
    struct session session = {.arguments = arguments};
    struct request request;
    if (read_request(&session, headline_only, &request) != PK_OK) {
        free(session.options.cases);
        return complain_of(PK_ERROR_INVALID);
    }
    /* Written in one piece, the ranks' outputs do not mix line by line. */
    static char whole_output[64 * KIB];
    if (request.rank.launched)
        setvbuf(stdout, whole_output, _IOFBF, sizeof whole_output);
    int status = scan_routes(arguments, PK_OPTION_RESCAN, &session.bed);
    if (status == EXIT_DONE)
        status = measure_and_report(&session, &request);
    cJSON_Delete(session.report);
    testbed_free(&session.bed);
    free(session.options.cases);
    return status;
}

static int print_names(const struct run_options *options, bool as_json)
{
    cJSON *root = as_json ? cJSON_CreateObject() : NULL;
    cJSON_AddNumberToObject(root, "format", 1);
    cJSON *names = cJSON_AddArrayToObject(root, "cases");
    for (const struct bench_case *c = options->cases; c < options->cases + options->case_count;
         c++) {
        if (!case_is_asked_for(c, options))
            continue;
        if (as_json)
            cJSON_AddItemToArray(names, cJSON_CreateString(c->name));
        else
            puts(c->name);
    }
    return as_json ? print_json(root) : EXIT_DONE;
}

/* It opens no driver, so it names the cases of every size. */
static int list_names(const struct arguments *arguments)
{
    static const enum option_id need_a_run[] = {OPTION_OUTPUT, OPTION_HTML, OPTION_SOAK,
                                                OPTION_REQUIRE_GPUS};
    for (size_t i = 0; i < COUNT_OF(need_a_run); i++)
        if (arguments->values[need_a_run[i]])
            return complain(EXIT_USAGE, "--%s does not go with --list", option_name(need_a_run[i]));
    struct run_options options = arguments->run;
    pk_status listed = list_cases(&options);
    int status = listed == PK_OK ? print_names(&options, arguments->values[OPTION_JSON])
                                 : complain_of(listed);
    free(options.cases);
    return status;
}

int command_default(const struct arguments *arguments)
{
    return scan_and_measure(arguments, true);
}

int command_run(const struct arguments *arguments)
{
    if (arguments->values[OPTION_BUNDLE])
        return command_bundle(arguments, true);
    return arguments->values[OPTION_LIST] ? list_names(arguments)
                                          : scan_and_measure(arguments, false);
}
