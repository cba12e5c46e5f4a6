/* What `tune` has found, as text and as JSON. */
#include "portbench.h"

#include "tune/tuner.h"

/* NULL for a candidate that is not worth a line. */
static const char *state_of(const struct sweep *sweep, const struct candidate *candidate)
{
    if (sweep_barred(sweep, candidate))
        return "barred";
    if (candidate->result.seconds > 0)
        return candidate->result.abandoned ? "slow" : "ok";
    return sweep_hopeless(sweep, candidate) ? NULL : "untried";
}

static bool is_timed(const struct sweep *sweep, const struct candidate *candidate)
{
    return candidate->result.seconds > 0 && !candidate->result.abandoned &&
           !sweep_barred(sweep, candidate);
}

static size_t count_untried(const struct sweep *sweep)
{
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const char *state = state_of(sweep, &sweep->candidates[i]);
        count += state && strcmp(state, "untried") == 0;
    }
    return count;
}

/* Those that a longer budget would have reached. */
static size_t count_left(const struct tuner *tuner)
{
    size_t count = 0;
    for (const struct route_search *c = tuner->searches; c < tuner->searches + tuner->count; c++)
        for (size_t i = 0; i < c->count && !c->stopped[0]; i++)
            count += c->sweeps[i].stopped[0] ? 0 : count_untried(&c->sweeps[i]);
    return count;
}

static void json_sweep(cJSON *object, const struct sweep *sweep)
{
    const struct candidate *standard = sweep_default(sweep), *winner = sweep_winner(sweep);
    json_text(object, "case", sweep->name);
    json_text(object, "shape", sweep->shape);
    json_text(object, "class", sweep->class_name);
    json_text(object, "unit", arithmetic_unit(sweep->class_name));
    json_text(object, "default", standard ? standard->row->name : "");
    json_text(object, "winner", winner ? winner->row->name : "");
    json_text(object, "reason", sweep->stopped);
    cJSON *list = cJSON_AddArrayToObject(object, "candidates");
    for (const struct candidate *c = sweep->candidates; c < sweep->candidates + sweep->count; c++) {
        if (!state_of(sweep, c))
            continue;
        cJSON *item = json_append_object(list);
        json_text(item, "variant", c->row->name);
        json_text(item, "status", state_of(sweep, c));
        json_text(item, "reason", sweep_barred(sweep, c) ? sweep_barred(sweep, c) : "");
        if (!is_timed(sweep, c))
            continue;
        cJSON_AddNumberToObject(item, "seconds", c->result.seconds);
        cJSON_AddNumberToObject(item, "spread", c->result.spread);
        cJSON_AddNumberToObject(item, "rate", sweep->flops / c->result.seconds * 1e-9);
        cJSON_AddBoolToObject(item, "recalled", c->recalled);
    }
}

static int sweeps_as_json(const struct tuner *tuner)
{
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    json_text(root, "version", pk_version());
    json_text(root, "unit", FLOAT_UNIT);
    cJSON_AddNumberToObject(root, "tried", tuner->tryouts);
    cJSON_AddNumberToObject(root, "left", (double)count_left(tuner));
    cJSON *routes = cJSON_AddArrayToObject(root, "routes");
    for (const struct route_search *c = tuner->searches; c < tuner->searches + tuner->count; c++) {
        cJSON *object = json_append_object(routes);
        const pk_route *route = &c->route->shown;
        json_seat(object, &(struct seat){.backend = route->backend, .card = route});
        json_text(object, "driver", route->driver);
        json_text(object, "reason", c->stopped);
        cJSON *list = cJSON_AddArrayToObject(object, "classes");
        for (size_t i = 0; i < c->count; i++)
            json_sweep(json_append_object(list), &c->sweeps[i]);
    }
    return print_json(root);
}

static void print_sweep(const struct sweep *sweep)
{
    const struct candidate *standard = sweep_default(sweep), *winner = sweep_winner(sweep);
    printf("\n  %s (class %s)\n", sweep->name, sweep->class_name);
    if (winner)
        printf("    %-40s %11s %9s %7s\n", "variant", "us", arithmetic_unit(sweep->class_name),
               "spread");
    for (const struct candidate *c = sweep->candidates; c < sweep->candidates + sweep->count; c++) {
        const struct tryout_result *result = &c->result;
        if (sweep_barred(sweep, c) && !sweep_hopeless(sweep, c))
            print_wrapped(4, "%s is barred: %s", c->row->name, sweep_barred(sweep, c));
        else if (result->abandoned)
            printf("    %-40s too slow to time\n", c->row->name);
        if (!is_timed(sweep, c))
            continue;
        printf("    %-40s %11.1f %9.1f %6.1f%%", c->row->name, result->seconds * 1e6,
               sweep->flops / result->seconds * 1e-9, result->spread * 100);
        if (c == standard)
            printf("  default%s", c == winner ? ", winner" : "");
        else if (c == winner)
            printf("  winner, %.2fx", standard->result.seconds / result->seconds);
        putchar('\n');
    }
    if (sweep->stopped[0])
        print_wrapped(4, "stopped: %s", sweep->stopped);
    else if (!standard)
        puts("    no variant is left that the table would choose");
    else if (count_untried(sweep))
        printf("    %zu not tried yet\n", count_untried(sweep));
}

int print_sweeps(const struct tuner *tuner, bool as_json)
{
    if (as_json)
        return sweeps_as_json(tuner);
    size_t classes = 0, improved = 0, left = count_left(tuner);
    for (const struct route_search *c = tuner->searches; c < tuner->searches + tuner->count; c++) {
        const pk_route *route = &c->route->shown;
        printf("%s on %s (device %u%s%s)\n", c->model.backend, route->device, route->device_index,
               route->driver[0] ? ", driver " : "", route->driver);
        if (c->stopped[0])
            print_wrapped(2, "%s: %s", c->count ? "stopped" : "not tuned", c->stopped);
        for (size_t i = 0; i < c->count; i++, classes++) {
            const struct candidate *winner = sweep_winner(&c->sweeps[i]);
            improved += winner && winner != sweep_default(&c->sweeps[i]);
            print_sweep(&c->sweeps[i]);
        }
        putchar('\n');
    }
    if (!classes) {
        puts("Nothing was tuned.");
        return EXIT_DONE;
    }
    printf(
        "Candidates tried: %u, in %.0f s. Classes with a faster variant than the default: %zu of "
        "%zu.\n",
        tuner->tryouts, os_now() - tuner->start, improved, classes);
    if (left)
        printf("The time ran out with %zu left. Run it again%s to go on.\n", left,
               tuner->options->again ? ", without --again," : "");
    return EXIT_DONE;
}
