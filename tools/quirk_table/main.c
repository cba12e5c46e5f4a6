/* Keeps the table of rules in docs/appendix/quirks.md in step with the rules that the library
 * embeds. */
#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"
#include "select/quirks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BEGIN_MARK "<!-- begin generated rules -->\n"
#define END_MARK "<!-- end generated rules -->"

/* One cell of the table: phrases parted by semicolons. */
struct cell {
    char text[2048];
};

static void start_phrase(struct cell *cell, const char *words)
{
    TEXT_APPEND(cell->text, "%s%s", cell->text[0] ? "; " : "", words);
}

static void add_set(struct cell *cell, const char *label, const char *const *names, uint32_t set)
{
    if (set)
        start_phrase(cell, label);
    for (unsigned i = 0; names[i]; i++)
        if (set >> i & 1)
            TEXT_APPEND(cell->text, "%s%s", names[i], set >> i >> 1 ? ", " : "");
}

static void add_version(struct cell *cell, const char *before, const struct version *version)
{
    for (unsigned i = 0; i < version->count; i++)
        TEXT_APPEND(cell->text, "%s%" PRIu32, i ? "." : before, version->parts[i]);
}

static struct cell describe_routes(const struct quirk *rule)
{
    static const char *const kinds[VERSION_KINDS] = {"driver", "release", "compiler", "API"};
    struct cell cell = {""};
    add_set(&cell, "", backend_names, rule->backends);
    add_set(&cell, "on ", system_names, rule->systems);
    add_set(&cell, "vendor ", vendor_names, rule->vendors);
    add_set(&cell, "", architecture_names, rule->architectures);
    add_set(&cell, "stack ", stack_names, rule->stacks);
    if (rule->devices[0])
        start_phrase(&cell, "named ");
    for (const char *at = rule->devices; *at; at = strchr(at, '\n') + 1)
        TEXT_APPEND(cell.text, "%s%.*s", at == rule->devices ? "" : ", ", (int)strcspn(at, "\n"),
                    at);
    if (rule->driver_series_count)
        start_phrase(&cell, "driver");
    for (unsigned i = 0; i < rule->driver_series_count; i++)
        add_version(&cell, i ? ", " : " ", &rule->driver_series[i]);
    for (unsigned kind = 0; kind < VERSION_KINDS; kind++) {
        const struct version_range *range = &rule->ranges[kind];
        if (kind == VERSION_COMPILER && rule->compiler[0])
            TEXT_APPEND(cell.text, "%scompiler %s", cell.text[0] ? "; " : "", rule->compiler);
        else if (range->from.count || range->below.count)
            start_phrase(&cell, kinds[kind]);
        add_version(&cell, " from ", &range->from);
        add_version(&cell, " below ", &range->below);
    }
    if (rule->beside_native)
        start_phrase(&cell, "beside a native driver");
    return cell;
}

static void add_cap(struct cell *cell, const char *label, uint64_t cap, const char *unit)
{
    if (!cap)
        return;
    start_phrase(cell, label);
    TEXT_APPEND(cell->text, " at most %" PRIu64 " %s", cap, unit);
}

static struct cell describe_effect(const struct quirk *rule)
{
    const struct restrictions *held = &rule->restrictions;
    struct cell cell = {""};
    if (rule->verdict)
        start_phrase(&cell, rule->verdict == PK_VERDICT_BLOCKED ? "**blocked**" : "demoted");
    add_set(&cell, "no ", feature_names, held->disabled);
    if (held->disabled_kernels[0]) {
        start_phrase(&cell, "no ");
        TEXT_APPEND(cell.text, "`%s`", held->disabled_kernels);
    }
    add_cap(&cell, "loops of", held->max_loop, "trips");
    add_cap(&cell, "allocations of", held->max_allocation / MIB, "MiB");
    add_cap(&cell, "submissions of", held->max_submission_ms, "ms");
    return cell;
}

/* A link to GitHub is shown as its repository's name, with the number of a thread. */
static void add_link(struct cell *cell, const char *link)
{
    char repository[128];
    const char *last = strrchr(link, '/') + 1;
    uint64_t thread = 0;
    if (sscanf(link, "https://github.com/%*[^/]/%127[^/]", repository) != 1)
        TEXT_APPEND(cell->text, "<%s>", link);
    else if (text_to_number(last, &thread))
        TEXT_APPEND(cell->text, "[%s#%s](%s)", repository, last, link);
    else
        TEXT_APPEND(cell->text, "[%s](%s)", repository, link);
}

static struct cell describe_sources(const struct quirk *rule)
{
    struct cell cell = {""};
    char word[sizeof rule->source];
    for (const char *at = rule->source; *at; at += strspn(at, " ")) {
        text_copy(word, strcspn(at, " ") + 1, at);
        at += strlen(word);
        if (text_starts(word, "https://"))
            add_link(&cell, word);
        else
            TEXT_APPEND(cell.text, "%s", word);
        TEXT_APPEND(cell.text, "%s", *at ? " " : "");
    }
    return cell;
}

/* Returns text to free, or NULL. */
static char *make_table(const struct quirks *quirks)
{
    size_t size = (quirks->count + 1) * 4 * sizeof(struct cell);
    char *table = calloc(1, size);
    if (!table)
        return NULL;
    text_append(table, size, "| Rule | Routes | Effect | Why | Evidence | Sources |\n");
    text_append(table, size, "|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < quirks->count; i++) {
        const struct quirk *rule = &quirks->items[i];
        struct cell routes = describe_routes(rule), effect = describe_effect(rule),
                    sources = describe_sources(rule);
        text_append(table, size, "| `%s` | %s | %s | %s | %s | %s |\n", rule->name, routes.text,
                    effect.text, rule->reason, evidence_names[rule->evidence], sources.text);
    }
    return table;
}

static pk_status update(const char *path, const char *page, const char *table, bool write)
{
    const char *begin = strstr(page, BEGIN_MARK), *end = begin ? strstr(begin, END_MARK) : NULL;
    if (!end)
        return FAIL(PK_ERROR_INVALID, "%s lacks the marks around its table", path);
    begin += strlen(BEGIN_MARK);
    if ((size_t)(end - begin) == strlen(table) && strncmp(begin, table, strlen(table)) == 0)
        return PK_OK;
    if (!write)
        return FAIL(PK_ERROR_INVALID,
                    "%s is behind src/select/quirks.ini; regenerate it with\n"
                    "    cmake --build build --target update_quirk_table",
                    path);
    FILE *file = fopen(path, "w");
    bool written = file && fprintf(file, "%.*s%s%s", (int)(begin - page), page, table, end) >= 0;
    if ((file && fclose(file) != 0) || !written)
        return FAIL(PK_ERROR_INVALID, "cannot write %s: %s", path, strerror(errno));
    return PK_OK;
}

int main(int argc, char **argv)
{
    bool write = argc == 3 && strcmp(argv[1], "--write") == 0;
    if (argc != 3 || (!write && strcmp(argv[1], "--check") != 0)) {
        fputs("usage: quirk_table --check|--write docs/appendix/quirks.md\n", stderr);
        return 2;
    }
    struct quirks quirks = {0};
    char *page = NULL, *table = NULL;
    if (!os_read_text(argv[2], MIB, &page)) {
        fprintf(stderr, "cannot read %s: %s\n", argv[2], strerror(errno));
        return 2;
    }
    pk_status status = quirks_load(&quirks, "");
    if (status == PK_OK) {
        table = make_table(&quirks);
        status = table ? update(argv[2], page, table, write) : FAIL_HOST_MEMORY();
    }
    if (status != PK_OK)
        fprintf(stderr, "%s\n", pk_last_error());
    free(table);
    free(page);
    free(quirks.items);
    return status != PK_OK;
}
