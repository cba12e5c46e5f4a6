/* `hash -c`: reads lists of checksums, and compares the files with them. */
#include "hash.h"

#include "base/numbers.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>

struct check {
    const char *const *options;
    const struct hash_settings *settings;
    const char *list; /* as messages name it */
    bool stdin_is_taken;
    /* The reading thread has these two to itself. */
    struct list_reader reader;
    struct list_form form;
    struct hash_report *report;
    struct check_counts counts;
    const char *first_flaw;
    uint64_t first_flaw_line;
};

/* ---- Lines to jobs ---- */

/* xxhsum writes "stdin" for standard input, but a file may have that name too. */
static bool means_stdin(const struct checksum *file)
{
    return names_stdin(file->name) || (file->algorithm->tool == LIKE_XXHSUM &&
                                       strcmp(file->name, "stdin") == 0 && !os_exists(file->name));
}

/* Blanks at the end of a name may belong to it, or come from pasting the line. */
static void drop_stray_blanks(char *name)
{
    size_t length = strlen(name), kept = length;
    while (kept && strchr(" \t", name[kept - 1]))
        kept--;
    if (kept == length || os_exists(name))
        return;
    char blank = name[kept];
    name[kept] = '\0';
    if (!os_exists(name))
        name[kept] = blank;
}

static void plan_job(struct check *check, char *line, struct hash_job *job)
{
    struct checksum listed = {0};
    job->flaw = parse_checksum(line, &check->form, &listed);
    if (job->flaw || !listed.algorithm)
        return;
    drop_stray_blanks(line + (listed.name - line));
    job->from_stdin = means_stdin(&listed);
    if (algorithm_objection(listed.algorithm, check->settings)) {
        job->refused = listed.algorithm;
    } else if (job->from_stdin && check->stdin_is_taken) {
        job->flaw = "it names standard input, which is already in use";
    } else {
        job->file = listed;
        memcpy(job->expected, listed.digest, sizeof job->expected);
    }
}

/* A line that cannot be checked is a job too, so that messages keep the list's order. */
static bool next_line(void *user, struct hash_job *job)
{
    struct check *check = user;
    struct list_line *line = &check->reader.line;
    if (!list_next(&check->reader))
        return false;
    job->line = check->reader.line_number;
    if (line->kind == OS_LINE_TEXT)
        plan_job(check, line->text + (text_skip_mark(line->text) - line->text), job);
    else if (line->kind == OS_LINE_TOO_LONG)
        job->flaw = "it is too long";
    else
        job->flaw = "it is binary data, or UTF-16 without a byte-order mark";
    return true;
}

/* ---- Results ---- */

static void note_malformed(struct check *check, const struct hash_job *job)
{
    if (!check->counts.malformed++) {
        check->first_flaw = job->flaw;
        check->first_flaw_line = job->line;
    }
    if (check->options[OPTION_WARN] && !check->options[OPTION_STATUS])
        complain(0, "%s: %" PRIu64 ": improperly formatted checksum line: %s", check->list,
                 job->line, job->flaw);
}

/* The line is sound, but the options do not allow it to be checked. */
static void note_refused(struct check *check, const struct hash_job *job)
{
    if (check->counts.refused++)
        return;
    if (job->refused)
        complain(0, "%s: %" PRIu64 ": %s %s", check->list, job->line, job->refused->tag,
                 algorithm_objection(job->refused, check->settings));
    else
        complain(0, "%s: %" PRIu64 ": the line has no tag; name its algorithm with -a", check->list,
                 job->line);
}

/* `verdict` is NULL for a file that plain output does not mention. */
static void show(struct check *check, const struct hash_job *job, const char *status,
                 const char *verdict)
{
    if (check->options[OPTION_JSON])
        report_verdict(check->report, job, check->list, status);
    else if (verdict && !check->options[OPTION_STATUS])
        print_verdict(&job->file, verdict);
}

static void complain_of_file(const struct check *check, const struct hash_job *job)
{
    const char *name = job->file.name, *cr = strchr(name, '\r');
    /* What follows a CR would overwrite the message on a terminal, and may be many lines. */
    if (cr && (job->error == ENOENT || job->error == ENAMETOOLONG))
        complain(0,
                 "%.*s\\r...: %s (%s: %" PRIu64
                 ": the name has a carriage return, and what follows that is no checksum line)",
                 (int)(cr - name), name, strerror(job->error), check->list, job->line);
    else if (job->error == ENOENT && strchr(" *", name[0]))
        complain(0,
                 "'%s': %s (%s: %" PRIu64 ": the name begins with '%c'. If the list's first line "
                 "has one blank after its digest, so must all)",
                 name, strerror(job->error), check->list, job->line, name[0]);
    else
        complain(0, "%s: %s", name, strerror(job->error));
}

static void judge(void *user, const struct hash_job *job)
{
    struct check *check = user;
    const struct checksum *file = &job->file;
    if (job->flaw) {
        note_malformed(check, job);
    } else if (!file->algorithm) {
        note_refused(check, job);
    } else if (job->error == ENOENT && check->options[OPTION_IGNORE_MISSING]) {
        check->counts.missing++;
        show(check, job, "missing", NULL);
    } else if (job->error) {
        check->counts.unreadable++;
        complain_of_file(check, job);
        show(check, job, "unreadable", "FAILED open or read");
    } else if (memcmp(file->digest, job->expected, pk_digest_size(file->algorithm->id)) != 0) {
        check->counts.failed++;
        show(check, job, "failed", "FAILED");
    } else {
        check->counts.ok++;
        if (!check->options[OPTION_QUIET])
            show(check, job, "ok", "OK");
    }
}

static void warn_of(uint64_t count, const char *one, const char *many, const char *what)
{
    if (count)
        complain(0, "WARNING: %" PRIu64 " %s %s", count, count == 1 ? one : many, what);
}

static int complain_of_no_lines(const struct check *check)
{
    char cause[128] = "";
    if (check->first_flaw)
        TEXT_APPEND(cause, " (line %" PRIu64 ": %s)", check->first_flaw_line, check->first_flaw);
    else
        TEXT_APPEND(cause, " (the list %s)",
                    check->reader.line_number ? "has only comments and blank lines" : "is empty");
    return complain(EXIT_USAGE, "%s: no properly formatted checksum lines found%s", check->list,
                    cause);
}

static int conclude(const struct check *check)
{
    const struct check_counts *counts = &check->counts;
    bool any = counts->ok || counts->failed || counts->unreadable || counts->missing;
    int error = check->reader.line.error;
    if (any && !check->options[OPTION_STATUS]) {
        warn_of(counts->malformed, "line is", "lines are", "improperly formatted");
        warn_of(counts->refused, "line", "lines", "could not be checked");
        warn_of(counts->unreadable, "listed file", "listed files", "could not be read");
        warn_of(counts->failed, "computed checksum", "computed checksums", "did NOT match");
        if (check->options[OPTION_IGNORE_MISSING] && !counts->ok)
            complain(0, "%s: no file was verified", check->list);
    }
    if (error == EILSEQ)
        return complain(EXIT_USAGE, "%s: %" PRIu64 ": the UTF-16 text is broken", check->list,
                        check->reader.line_number + 1);
    if (error)
        return complain(EXIT_USAGE, "%s: %s", check->list, strerror(error));
    if (counts->refused)
        return EXIT_USAGE;
    if (!any)
        return complain_of_no_lines(check);
    bool failed = !counts->ok || counts->failed || counts->unreadable ||
                  (counts->malformed && check->options[OPTION_STRICT]);
    return failed ? EXIT_FAILED : EXIT_DONE;
}

static void add_counts(struct check_counts *total, const struct check_counts *counts)
{
    total->ok += counts->ok;
    total->failed += counts->failed;
    total->unreadable += counts->unreadable;
    total->missing += counts->missing;
    total->malformed += counts->malformed;
    total->refused += counts->refused;
}

int check_lists(const struct arguments *arguments, const struct hash_settings *settings,
                struct file_hasher *hasher, struct check_counts *total)
{
    struct hash_report report = {0};
    int status = EXIT_DONE;
    for (int i = 0; i < input_count(arguments); i++) {
        const char *name = input_name(arguments, i);
        bool from_stdin = names_stdin(name);
        struct check check = {.options = arguments->values,
                              .settings = settings,
                              .list = from_stdin ? "standard input" : name,
                              .stdin_is_taken = from_stdin || settings->key_from_stdin,
                              .form = {.assumed = settings->algorithm,
                                       .little_endian = arguments->values[OPTION_LITTLE_ENDIAN]},
                              .report = &report};
        check.reader.lines = os_lines_open(from_stdin ? NULL : name);
        if (!check.reader.lines) {
            status = complain(EXIT_USAGE, "%s: %s", check.list, strerror(errno));
            continue;
        }
        int ran = file_hasher_run(hasher, &(struct hash_client){next_line, judge, &check});
        os_lines_close(check.reader.lines);
        add_counts(total, &check.counts);
        if (ran != EXIT_DONE)
            return ran;
        status = worse_status(status, conclude(&check));
    }
    return status;
}
