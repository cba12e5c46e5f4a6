/* `compare`: its options, the choice between a pair and a fleet, and its exit status. */
#include "compare.h"

#include "os/os.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TOLERANCE "5"
#define MAX_TOLERANCE 10000

static pk_status read_tolerance(const char *text, double *tolerance)
{
    char *end = NULL;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) ||
        !(percent >= 0 && percent <= MAX_TOLERANCE))
        return FAIL(PK_ERROR_INVALID, "--tolerance takes a percentage from 0 to %d, not '%s'",
                    MAX_TOLERANCE, text);
    *tolerance = percent / 100;
    return PK_OK;
}

/* Times sort as text only in the form that a run writes. */
static bool has_time(const struct run_record *run)
{
    return os_glob_match("*-*-*T??:??:??Z", run->time);
}

static void choose_mode(struct comparison *c, bool fleet)
{
    c->mode = MODE_FLEET;
    if (fleet || c->runs.count != 2 || c->unreadable)
        return;
    const struct run_record *first = &c->runs.items[0], *second = &c->runs.items[1];
    /* A folder has no order: "after.json" sorts first. */
    int order = has_time(first) && has_time(second) ? strcmp(first->time, second->time) : 0;
    c->before = c->from_folder && order > 0 ? second : first;
    c->after = c->before == first ? second : first;
    if (first->host != second->host)
        c->mode = c->from_folder ? MODE_FLEET : MODE_BASELINE;
    else if (are_before_and_after(c->before, c->after) && (order || !c->from_folder))
        c->mode = MODE_BEFORE_AFTER;
    if (c->mode == MODE_BEFORE_AFTER && order > 0 && !c->from_folder)
        add_remark(c, REMARK_NOTE, NULL, (struct place){0})->reason =
            "the report that is taken for after is the older one";
}

static const char *why_nothing_compared(const struct comparison *c)
{
    const struct filter *filter = &c->filter;
    if (c->unreadable == c->runs.count)
        return "no report could be read";
    if (!c->not_compared && (filter->pattern_count || filter->backends || filter->device))
        return "no timed result matches --case, --backend and --device";
    if (!c->not_compared)
        return "no result has a time";
    if (c->mode == MODE_BEFORE_AFTER)
        return "the two reports have timed no case on the same card and backend";
    if (c->runs.count == 1)
        return "the report has no failure, and no two like cards; give a second report";
    return "no two cards of one model have timed the same case on the same backend";
}

static int judge_and_print(struct comparison *c, const struct compare_options *options)
{
    EACH(const struct run_record, run, c->runs)
        if (run->error)
            complain(0, "%s", run->error);
    bool fleet = options->fleet;
    /* What is left of a pair is no fleet. */
    if (c->unreadable && c->runs.count <= (fleet || c->from_folder ? 1U : 2U))
        return EXIT_USAGE;
    assign_models(c);
    choose_mode(c, fleet);
    if (c->mode == MODE_FLEET)
        judge_fleet(c);
    else
        judge_pair(c, c->before, c->after);
    sort_remarks(c);

    if (!options->as_json)
        print_comparison(c);
    else if (print_comparison_json(c) != EXIT_DONE)
        return EXIT_FAILED;
    if (count_named(c))
        return EXIT_FAILED;
    /* A fleet of unlike cards has still been searched for failures. */
    bool unlike = c->mode == MODE_FLEET && c->runs.count > 1 && c->not_compared && !c->unreadable;
    if (!c->compared)
        return complain(unlike ? EXIT_DONE : EXIT_USAGE, "nothing to compare: %s",
                        why_nothing_compared(c));
    return c->unreadable ? EXIT_USAGE : EXIT_DONE;
}

int compare_reports(char *const *paths, int count, const struct compare_options *options)
{
    struct comparison c = {0};
    const char *tolerance = options->tolerance;
    if (read_tolerance(tolerance ? tolerance : DEFAULT_TOLERANCE, &c.tolerance) != PK_OK ||
        filter_init(&c.filter, options) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    load_runs(&c, paths, count);
    int status = judge_and_print(&c, options);
    free(c.remarks.items);
    free_runs(&c);
    names_free();
    return status;
}
