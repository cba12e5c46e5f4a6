#include "selection.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>

/* A processor has no link, and its transfers are plain copies. */
#define LARGEST_TRANSFER_ON_CPU (16 * MIB)

static bool suits(const struct bench_case *c, const pk_route *card, bool full)
{
    if (case_is_transfer(c) && c->data.bytes > LARGEST_TRANSFER_ON_CPU)
        return full || (card && card->type != PK_DEVICE_CPU);
    /* The full cases keep 1 GiB on the card for each of its three routes. */
    bool fast = full || (card && card->type == PK_DEVICE_DISCRETE && card->memory_bytes >= 5 * GIB);
    return c->flags & CASE_ANY_SPEED || fast == !(c->flags & CASE_SMALL);
}

static bool matches_any_that_suits(const char *pattern, const pk_route *card, bool full)
{
    for (size_t i = 0; i < bench_case_count; i++)
        if (suits(&bench_cases[i], card, full) && os_glob_match(pattern, bench_cases[i].name))
            return true;
    return false;
}

/* A pattern picks among the cases of the route's size, or among the others if it matches none. */
bool case_is_selected(const struct bench_case *c, const pk_route *card,
                      const struct run_options *options)
{
    bool right_size = suits(c, card, options->full);
    for (size_t i = 0; i < options->pattern_count; i++)
        if (os_glob_match(options->patterns[i], c->name) &&
            (right_size || !matches_any_that_suits(options->patterns[i], card, options->full)))
            return true;
    return !options->pattern_count && right_size &&
           (!options->headline_only || c->flags & CASE_HEADLINE);
}

const struct bench_case *soak_case(const pk_route *card, const struct run_options *options)
{
    const struct bench_case *c = bench_cases;
    for (; options->pattern_count && c < bench_cases + bench_case_count; c++)
        if (case_is_selected(c, card, options) && c->feed == FEED_DEVICE && !case_is_latency(c))
            return c;
    for (c = bench_cases; !(c->flags & CASE_HEADLINE) || !suits(c, card, options->full);)
        c++;
    return c;
}

const struct bench_case *first_call_case(void)
{
    return soak_case(NULL, &(struct run_options){0});
}

pk_status run_check_patterns(const struct run_options *options)
{
    for (size_t i = 0; i < options->pattern_count; i++) {
        const char *pattern = options->patterns[i];
        if (matches_any_that_suits(pattern, NULL, true) ||
            matches_any_that_suits(pattern, NULL, false))
            continue;
        /* The first case of each operation; all would fill a screen. */
        char names[ERROR_TEXT_SIZE] = "";
        for (size_t j = 0; j < bench_case_count; j++) {
            const char *name = bench_cases[j].name;
            if (!j || strncmp(name, bench_cases[j - 1].name, strcspn(name, ".")) != 0)
                TEXT_APPEND(names, " %s,", name);
        }
        return FAIL(PK_ERROR_INVALID, "--case '%s' matches none of%s and the like", pattern, names);
    }
    return PK_OK;
}
