/* Which cases go to which routes. */
#include "operation.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

static bool suits(const struct bench_case *c, const pk_route *card, bool full)
{
    if (c->flags & CASE_NEEDS_LINK)
        return full || (card && card->type != PK_DEVICE_CPU);
    /* The full cases keep 1 GiB on the card for each of its three routes. */
    bool fast = full || (card && card->type == PK_DEVICE_DISCRETE && card->memory_bytes >= 5 * GIB);
    return c->flags & CASE_ANY_SPEED || fast == !(c->flags & CASE_SMALL);
}

static bool matches_any_that_suits(const struct run_options *options, const char *pattern,
                                   const pk_route *card, bool full)
{
    for (const struct bench_case *c = options->cases; c < options->cases + options->case_count; c++)
        if (!(c->flags & CASE_OWN) && suits(c, card, full) && os_glob_match(pattern, c->name))
            return true;
    return false;
}

bool case_is_asked_for(const struct bench_case *c, const struct run_options *options)
{
    for (size_t i = 0; i < options->pattern_count; i++)
        if (os_glob_match(options->patterns[i], c->name))
            return true;
    return c->flags & CASE_OWN || (!options->pattern_count && !options->shape_count);
}

/* A pattern picks among the cases of the route's size, or among the others if it matches none. */
bool case_is_selected(const struct bench_case *c, const pk_route *card,
                      const struct run_options *options)
{
    bool right_size = suits(c, card, options->full);
    for (size_t i = 0; i < options->pattern_count; i++)
        if (os_glob_match(options->patterns[i], c->name) &&
            (right_size ||
             !matches_any_that_suits(options, options->patterns[i], card, options->full)))
            return true;
    if (options->pattern_count || options->shape_count)
        return c->flags & CASE_OWN;
    return right_size && !(c->flags & CASE_MODEL) &&
           (!options->headline_only || c->flags & CASE_HEADLINE);
}

const struct bench_case *soak_case(const pk_route *card, const struct run_options *options)
{
    bool chosen = options->pattern_count || options->shape_count;
    const struct bench_case *c = options->cases;
    for (; chosen && c < options->cases + options->case_count; c++)
        if (case_is_selected(c, card, options) && !(c->flags & CASE_HOST_DATA) &&
            !case_is_latency(c))
            return c;
    for (c = options->cases; !(c->flags & CASE_HEADLINE) || !suits(c, card, options->full);)
        c++;
    return c;
}

/* A name that is there already is the same call, written twice. */
pk_status add_case(struct run_options *options, const struct bench_case *c)
{
    for (size_t i = 0; c->flags & CASE_OWN && i < options->case_count; i++)
        if (strcmp(options->cases[i].name, c->name) == 0)
            return PK_OK;
    struct bench_case *cases = realloc(options->cases, (options->case_count + 1) * sizeof *cases);
    if (!cases)
        return FAIL_HOST_MEMORY();
    cases[options->case_count++] = *c;
    options->cases = cases;
    return PK_OK;
}

static pk_status check_pattern(const struct run_options *options, const char *pattern)
{
    for (size_t i = 0; i < options->case_count; i++)
        if (os_glob_match(pattern, options->cases[i].name))
            return PK_OK;
    /* The first case of each family; all would fill a screen. */
    char names[ERROR_TEXT_SIZE] = "";
    for (size_t i = 0; i < options->case_count; i++) {
        const char *name = options->cases[i].name;
        if (!i || strncmp(name, options->cases[i - 1].name, strcspn(name, ".")) != 0)
            TEXT_APPEND(names, " %s,", name);
    }
    return FAIL(PK_ERROR_INVALID,
                "--case '%s' matches none of%s and the like; 'portbench run --list' names them all",
                pattern, names);
}

pk_status list_cases(struct run_options *options)
{
    struct bench_case c;
    for (const struct bench_op *const *op = bench_ops; *op; op++) {
        for (const struct timed_case *row = (*op)->timed; row && row->name; row++) {
            TRY(case_from_table(*op, row, &c));
            TRY(add_case(options, &c));
        }
    }
    TRY(add_model_cases(options));
    for (size_t i = 0; i < options->shape_count; i++) {
        pk_status status = case_from_shape(options->shapes[i], &c);
        if (status != PK_OK)
            return FAIL(status, "--shape '%.120s': %s", options->shapes[i], pk_last_error());
        TRY(add_case(options, &c));
    }
    for (size_t i = 0; i < options->pattern_count; i++)
        TRY(check_pattern(options, options->patterns[i]));
    return PK_OK;
}
