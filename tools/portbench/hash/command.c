/* `hash`: prints or checks the digests of files, as sha256sum, xxhsum and b3sum do. */
#include "hash.h"

#include "base/numbers.h"
#include "select/settings.h"

#include <stdlib.h>
#include <string.h>

/* ---- Options ---- */

static const struct {
    enum option_id option, other;
} conflicts[] = {
    {OPTION_TAG, OPTION_CHECK},     {OPTION_TAG, OPTION_JSON},       {OPTION_ZERO, OPTION_CHECK},
    {OPTION_ZERO, OPTION_JSON},     {OPTION_BINARY, OPTION_CHECK},   {OPTION_BINARY, OPTION_JSON},
    {OPTION_BINARY, OPTION_TEXT},   {OPTION_NO_NAMES, OPTION_CHECK}, {OPTION_NO_NAMES, OPTION_TAG},
    {OPTION_NO_NAMES, OPTION_JSON}, {OPTION_STATUS, OPTION_JSON},    {OPTION_SEED, OPTION_KEY_FILE},
};

static const enum option_id for_checks[] = {OPTION_QUIET, OPTION_STATUS, OPTION_IGNORE_MISSING,
                                            OPTION_STRICT, OPTION_WARN};

static int refuse_conflicts(const struct arguments *arguments)
{
    const char *const *given = arguments->values;
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (given[conflicts[i].option] && given[conflicts[i].other])
            return complain(EXIT_USAGE, "--%s does not go with --%s",
                            option_name(conflicts[i].option), option_name(conflicts[i].other));
    bool key_from_stdin = given[OPTION_KEY_FILE] && names_stdin(given[OPTION_KEY_FILE]);
    for (int i = 0; key_from_stdin && i < input_count(arguments); i++)
        if (names_stdin(input_name(arguments, i)))
            return complain(EXIT_USAGE, "standard input cannot be both the key and a FILE");
    return EXIT_DONE;
}

static int refuse_idle_options(const struct arguments *arguments, const struct algorithm *algorithm)
{
    const char *const *given = arguments->values;
    bool like_xxhsum = !algorithm || algorithm->tool == LIKE_XXHSUM;
    if (given[OPTION_LITTLE_ENDIAN] && !like_xxhsum)
        return complain(EXIT_USAGE, "--little-endian goes only with xxHash");
    if (given[OPTION_CHECK])
        return EXIT_DONE;
    if (given[OPTION_LITTLE_ENDIAN] && given[OPTION_JSON])
        return complain(EXIT_USAGE, "--little-endian does not go with --json");
    /* Scripts give xxhsum -q to silence its progress. */
    for (size_t i = 0; i < COUNT_OF(for_checks); i++)
        if (given[for_checks[i]] && !(for_checks[i] == OPTION_QUIET && like_xxhsum))
            return complain(EXIT_USAGE, "--%s goes only with --check", option_name(for_checks[i]));
    return EXIT_DONE;
}

/* ---- Printing digests ---- */

struct listing {
    const struct arguments *arguments;
    const struct algorithm *algorithm;
    struct line_style style;
    struct hash_report report;
    int next_input, status;
};

static bool next_file(void *user, struct hash_job *job)
{
    struct listing *listing = user;
    if (listing->next_input == input_count(listing->arguments))
        return false;
    job->file.name = input_name(listing->arguments, listing->next_input++);
    job->file.algorithm = listing->algorithm;
    job->from_stdin = names_stdin(job->file.name);
    return true;
}

static void print_file(void *user, const struct hash_job *job)
{
    struct listing *listing = user;
    if (job->error)
        listing->status = complain(EXIT_USAGE, "%s: %s", job->file.name, strerror(job->error));
    else if (listing->arguments->values[OPTION_JSON])
        report_digest(&listing->report, &job->file);
    else
        print_checksum(&job->file, &listing->style);
}

static int list_files(const struct arguments *arguments, const struct algorithm *algorithm,
                      struct file_hasher *hasher)
{
    const char *const *given = arguments->values;
    struct listing listing = {.arguments = arguments,
                              .algorithm = algorithm,
                              .style = {.tag = given[OPTION_TAG] != NULL,
                                        .binary = given[OPTION_BINARY] != NULL,
                                        .zero = given[OPTION_ZERO] != NULL,
                                        .no_names = given[OPTION_NO_NAMES] != NULL,
                                        .little_endian = given[OPTION_LITTLE_ENDIAN] != NULL}};
    int ran = file_hasher_run(hasher, &(struct hash_client){next_file, print_file, &listing});
    return ran == EXIT_DONE ? listing.status : ran;
}

/* ---- The command ---- */

/* Unless the user has chosen, work starts on the CPU: most runs end before a GPU would be open. */
static int open_for_files(const struct arguments *arguments, pk_context **ctx, bool *automatic)
{
    pk_options options = library_options(arguments);
    struct settings settings;
    pk_status status = settings_resolve(&options, &settings);
    if (status != PK_OK)
        return complain_of(status);
    struct arguments chosen = *arguments;
    *automatic = !settings.backend_count && !settings.device[0];
    if (*automatic)
        chosen.values[OPTION_BACKEND] = pk_backend_name(PK_BACKEND_CPU);
    return open_context(&chosen, ctx);
}

static int run(const struct arguments *arguments, const struct hash_settings *settings,
               pk_context *ctx, bool automatic)
{
    pk_options options = library_options(arguments);
    struct file_hasher *hasher = file_hasher_create(ctx, automatic ? &options : NULL, settings);
    if (!hasher)
        return complain(EXIT_FAILED, "out of memory");
    bool json = arguments->values[OPTION_JSON], check = arguments->values[OPTION_CHECK];
    if (json)
        report_begin(settings->algorithm);
    struct check_counts counts = {0};
    int status = check ? check_lists(arguments, settings, hasher, &counts)
                       : list_files(arguments, settings->algorithm, hasher);
    if (json)
        status =
            worse_status(status, report_end(check ? &counts : NULL, file_hasher_route(hasher)));
    file_hasher_free(hasher);
    return status;
}

int command_hash(const struct arguments *arguments)
{
    struct hash_settings settings = {0};
    pk_context *ctx = NULL;
    bool automatic = false;
    int status = refuse_conflicts(arguments);
    if (status == EXIT_DONE)
        status = read_hash_settings(arguments, &settings);
    if (status == EXIT_DONE)
        status = refuse_idle_options(arguments, settings.algorithm);
    if (status == EXIT_DONE)
        status = open_for_files(arguments, &ctx, &automatic);
    if (status == EXIT_DONE)
        status = run(arguments, &settings, ctx, automatic);
    pk_close(ctx);
    free(settings.key);
    return status;
}
