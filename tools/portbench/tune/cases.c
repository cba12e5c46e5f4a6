/* Which shapes a route is tuned at. */
#include "tune/tuner.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>

#define LARGE_CARD_BYTES (5 * GIB)

static const struct op *const tunable[] = {&op_gemm, &op_conv};

/* The first op has no prefix, and takes what no other does. */
static const struct op *op_of_shape(const char *shape)
{
    size_t i = COUNT_OF(tunable) - 1;
    while (i && !text_starts(shape, tunable[i]->tuning->prefix))
        i--;
    return tunable[i];
}

static bool matches_at_size(const char *pattern, bool large)
{
    for (size_t i = 0; i < COUNT_OF(tunable); i++)
        for (const struct tuning_case *c = tunable[i]->tuning->cases; c->name; c++)
            if (os_glob_match(pattern, c->name) && (large ? c->on_large : c->on_small))
                return true;
    return false;
}

static pk_status refuse_pattern(const char *pattern)
{
    char names[ERROR_TEXT_SIZE] = "";
    for (size_t i = 0; i < COUNT_OF(tunable); i++)
        for (const struct tuning_case *c = tunable[i]->tuning->cases; c->name; c++)
            TEXT_APPEND(names, " %s", c->name);
    return FAIL(PK_ERROR_INVALID, "--case '%s' matches none of%s", pattern, names);
}

pk_status tuner_check(const struct tuner_options *options)
{
    for (size_t i = 0; i < options->pattern_count; i++)
        if (!matches_at_size(options->patterns[i], true) &&
            !matches_at_size(options->patterns[i], false))
            return refuse_pattern(options->patterns[i]);
    for (size_t i = 0; i < options->shape_count; i++) {
        struct sweep one = {0}, other = {0};
        pk_status status =
            sweep_init(&one, op_of_shape(options->shapes[i]), options->shapes[i], NULL);
        if (status != PK_OK)
            return FAIL(status, "--shape '%s': %s", options->shapes[i], pk_last_error());
        for (size_t j = 0; j < i; j++) {
            TRY(sweep_init(&other, op_of_shape(options->shapes[j]), options->shapes[j], NULL));
            if (strcmp(one.class_name, other.class_name) == 0)
                return FAIL(PK_ERROR_INVALID, "--shape %s and %s are of one class, %s; give one",
                            options->shapes[j], options->shapes[i], one.class_name);
        }
    }
    return PK_OK;
}

/* A pattern picks among the cases of the route's size, or among the others if it matches none. */
static bool is_selected(const struct tuning_case *c, bool large,
                        const struct tuner_options *options)
{
    bool right_size = large ? c->on_large : c->on_small;
    for (size_t i = 0; i < options->pattern_count; i++)
        if (os_glob_match(options->patterns[i], c->name) &&
            (right_size || !matches_at_size(options->patterns[i], large)))
            return true;
    return right_size && !options->pattern_count && !options->shape_count;
}

/* `name` is NULL for a shape of the user's. */
static pk_status add_sweep(struct route_search *search, const struct op *op, const char *name,
                           const char *shape, const struct tuning *earlier)
{
    struct sweep outline = {0}, stored = {0};
    TRY(sweep_init(&outline, op, shape, NULL));
    for (size_t i = 0; i < search->count; i++)
        if (strcmp(search->sweeps[i].class_name, outline.class_name) == 0)
            return PK_OK;
    const struct tuned *found = tuning_find(earlier, &search->model, outline.class_name);
    /* A case does not undo what the user has tuned at a shape of their own in its class. */
    if (found && name && strcmp(found->shape, outline.shape) != 0 &&
        sweep_init(&stored, op, found->shape, NULL) == PK_OK &&
        strcmp(stored.class_name, outline.class_name) == 0) {
        shape = found->shape;
        name = NULL;
    }

    struct sweep *sweeps = realloc(search->sweeps, (search->count + 1) * sizeof *sweeps);
    if (!sweeps)
        return FAIL_HOST_MEMORY();
    search->sweeps = sweeps;
    struct sweep *sweep = &sweeps[search->count++];
    *sweep = (struct sweep){.barred = search->barred};
    TRY(sweep_init(sweep, op, shape, &search->device));
    size_t kept = 0;
    for (size_t i = 0; i < sweep->count; i++)
        if (restrictions_allow_kernel(&search->route->restrictions, sweep->candidates[i].row->name))
            sweep->candidates[kept++] = sweep->candidates[i];
    sweep->count = kept;
    TEXT_COPY(sweep->name, name ? name : sweep->shape);
    if (found && strcmp(found->shape, sweep->shape) == 0)
        sweep_recall(sweep, found);
    return PK_OK;
}

pk_status route_search_add_sweeps(struct route_search *search, const struct tuner_options *options,
                                  const struct tuning *earlier)
{
    const struct route_info *route = &search->route->info;
    bool large = options->full ||
                 (route->type == PK_DEVICE_DISCRETE && route->memory_bytes >= LARGE_CARD_BYTES);
    for (size_t i = 0; i < options->shape_count; i++)
        TRY(add_sweep(search, op_of_shape(options->shapes[i]), NULL, options->shapes[i], earlier));
    for (size_t i = 0; i < COUNT_OF(tunable); i++)
        for (const struct tuning_case *c = tunable[i]->tuning->cases; c->name; c++)
            if (is_selected(c, large, options))
                TRY(add_sweep(search, tunable[i], c->name, c->shape, earlier));
    return PK_OK;
}
