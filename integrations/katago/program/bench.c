/* Times each route on full boards, from the features in host memory to the outputs there. Every
 * batch that is timed is compared with what the CPU gives in f32. */
#include "program.h"

#include "support/fail.h"

#include <cjson/cJSON.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define JSON_FORMAT 1
#define SIDE 19
#define POINTS ((size_t)SIDE * SIDE)
#define POSITIONS 3 /* different ones, which take turns in a batch */
#define LARGEST_BATCH 64
#define WARM_UP_SECONDS 0.3
#define TIMED_SECONDS 0.7
#define MOST_PASSES 1000
#define LONGEST_PASS_SECONDS 10 /* a batch that would take longer is left out */
/* Of the largest of an output's values, or of 1. */
#define F32_LIMIT 1e-3
#define F16_LIMIT 3e-2

static const uint32_t batches[] = {1, 16, LARGEST_BATCH};
#define BATCHES (sizeof batches / sizeof *batches)

struct result {
    const pk_route *route;
    bool f16, is_wrong;
    double start_seconds;  /* from opening the route to the first answer */
    double rates[BATCHES]; /* 0 if it was left out */
    char failure[512];
};

struct bench {
    const katago_model *model;
    pk_machine *machine;
    const katago_batch *expected;
};

/* The first three features are the board, and the stones of the two players. */
static void place_stones(const katago_info *info, const katago_batch *batch, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float *planes = batch->spatial + i * info->spatial_features * POINTS;
        uint32_t random = (uint32_t)(i % POSITIONS);
        for (size_t point = 0; point < POINTS; point++) {
            random = random * 1664525U + 1013904223U;
            size_t plane = 1 + (random >> 28);
            planes[point] = 1;
            if (plane < 3 && plane < info->spatial_features)
                planes[plane * POINTS + point] = 1;
        }
    }
}

static double error_of(const float *found, const float *expected, size_t count, size_t each)
{
    double largest = 1, difference = 0;
    for (size_t i = 0; i < count * each; i++) {
        double right = expected[i % (POSITIONS * each)];
        largest = fmax(largest, fabs(right));
        difference = fmax(difference, fabs(found[i] - right));
    }
    return difference / largest;
}

static bool is_right(const struct bench *b, const katago_batch *found, size_t count,
                     struct result *r)
{
    const katago_info *info = katago_model_info(b->model);
    const katago_batch *e = b->expected;
    double error =
        fmax(fmax(error_of(found->policy, e->policy, count, info->policy_channels * (POINTS + 1)),
                  error_of(found->value, e->value, count, 3)),
             fmax(error_of(found->score, e->score, count, info->score_channels),
                  error_of(found->ownership, e->ownership, count, POINTS)));
    r->is_wrong = error > (r->f16 ? F16_LIMIT : F32_LIMIT);
    if (r->is_wrong)
        snprintf(r->failure, sizeof r->failure, "a batch of %zu differs from the CPU's by %.1e",
                 count, error);
    return !r->is_wrong;
}

static bool note_status(pk_status status, const char *text, struct result *r)
{
    r->is_wrong = status == PK_ERROR_WRONG_RESULT;
    if (status != PK_OK)
        snprintf(r->failure, sizeof r->failure, "%s", text);
    return status == PK_OK;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The median of the passes that fill the time, of which there is at least one. 0 after a failure.
 */
static double seconds_of_a_pass(const struct bench *b, katago_evaluator *e, uint32_t count,
                                double time, struct result *r)
{
    double seconds[MOST_PASSES], end = system_seconds() + time;
    size_t passes = 0;
    do {
        double start = system_seconds();
        pk_status status = katago_evaluate(e, count);
        seconds[passes++] = system_seconds() - start;
        if (!note_status(status, katago_last_error(), r))
            return 0;
    } while (passes < MOST_PASSES && system_seconds() < end);
    if (r->f16 && !katago_evaluator_uses_f16(e))
        snprintf(r->failure, sizeof r->failure, "this network overflows f16");
    if (*r->failure || !is_right(b, katago_evaluator_batch(e), count, r))
        return 0;
    qsort(seconds, passes, sizeof *seconds, compare_doubles);
    return seconds[passes / 2];
}

static void time_batches(const struct bench *b, katago_evaluator *e, double start, struct result *r)
{
    place_stones(katago_model_info(b->model), katago_evaluator_batch(e), LARGEST_BATCH);
    if (seconds_of_a_pass(b, e, 1, 0, r) == 0)
        return;
    r->start_seconds = system_seconds() - start;
    for (size_t i = 0; i < BATCHES; i++) {
        if (i && batches[i] > LONGEST_PASS_SECONDS * r->rates[i - 1])
            return;
        /* The first pass of each size is spot-checked, and slower than the rest. */
        if (seconds_of_a_pass(b, e, batches[i], WARM_UP_SECONDS, r) == 0)
            return;
        double seconds = seconds_of_a_pass(b, e, batches[i], TIMED_SECONDS, r);
        if (seconds == 0)
            return;
        r->rates[i] = batches[i] / seconds;
    }
}

static struct result time_route(const struct bench *b, size_t index, bool f16)
{
    struct result r = {pk_machine_route(b->machine, index), .f16 = f16};
    double start = system_seconds();
    pk_context *ctx = NULL;
    katago_evaluator *e = NULL;
    pk_status status = pk_open_route(b->machine, index, &ctx);
    if (note_status(status, pk_last_error(), &r)) {
        status = katago_evaluator_create(ctx, b->model,
                                         &(katago_options){SIDE, SIDE, LARGEST_BATCH, f16}, &e);
        if (note_status(status, katago_last_error(), &r))
            time_batches(b, e, start, &r);
    }
    if (*r.failure)
        memset(r.rates, 0, sizeof r.rates);
    katago_evaluator_free(e);
    pk_close(ctx);
    return r;
}

/* ---- Printing ---- */

static double best_rate(const struct result *r)
{
    double best = 0;
    for (size_t i = 0; i < BATCHES; i++)
        best = fmax(best, r->rates[i]);
    return best;
}

static const char *precision_name(const struct result *r)
{
    return r->f16 ? "f16" : "f32";
}

static void print_heading(const katago_info *info)
{
    printf("%s: version %u, %.1f million parameters\nEvaluations a second on %d x %d:\n\n%-8s%-5s",
           info->name, (unsigned)info->version, (double)info->parameters / 1e6, SIDE, SIDE,
           "backend", "type");
    for (size_t i = 0; i < BATCHES; i++)
        printf("  batch %-2u", (unsigned)batches[i]);
    printf("    start  device\n");
}

static void print_row(const struct result *r)
{
    printf("%-8s%-5s", pk_backend_name(r->route->backend), precision_name(r));
    if (*r->failure) {
        printf("  failed on %s: %s\n", r->route->device, r->failure);
    } else {
        for (size_t i = 0; i < BATCHES; i++) {
            if (r->rates[i] > 0)
                printf("%10.1f", r->rates[i]);
            else
                printf("%10s", "slow");
        }
        printf("%7.1f s  %s\n", r->start_seconds, r->route->device);
    }
    fflush(stdout);
}

static cJSON *as_object(const struct result *r)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "backend", pk_backend_name(r->route->backend));
    cJSON_AddStringToObject(object, "device", r->route->device);
    cJSON_AddBoolToObject(object, "is_gpu", r->route->type != PK_DEVICE_CPU);
    cJSON_AddStringToObject(object, "precision", precision_name(r));
    if (*r->failure) {
        cJSON_AddStringToObject(object, "failure", r->failure);
        return object;
    }
    cJSON_AddNumberToObject(object, "start_seconds", r->start_seconds);
    cJSON *rates = cJSON_AddObjectToObject(object, "evaluations_per_second");
    for (size_t i = 0; i < BATCHES && r->rates[i] > 0; i++) {
        char batch[16];
        snprintf(batch, sizeof batch, "%u", (unsigned)batches[i]);
        cJSON_AddNumberToObject(rates, batch, r->rates[i]);
    }
    return object;
}

static void print_json(const katago_info *info, const struct result *results, size_t count,
                       const struct result *best)
{
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", JSON_FORMAT);
    cJSON_AddStringToObject(root, "network", info->name);
    cJSON *list = cJSON_AddArrayToObject(root, "results");
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(list, as_object(&results[i]));
    cJSON_AddItemToObject(root, "best", best ? as_object(best) : cJSON_CreateNull());
    char *text = cJSON_Print(root);
    if (!text)
        fail(EXIT_UNAVAILABLE, "out of memory on the host");
    puts(text);
    cJSON_free(text);
    cJSON_Delete(root);
}

/* ---- All routes ---- */

/* Gives their number. Software drivers are timed only where no GPU works. */
static size_t time_routes(const struct bench *b, bool only_f16, bool prints, struct result *results)
{
    size_t count = 0, routes = pk_machine_route_count(b->machine);
    bool has_gpu = false;
    for (size_t rank = 0; rank < routes; rank++) {
        for (size_t i = 0; i < routes; i++) {
            const pk_route *route = pk_machine_route(b->machine, i);
            bool is_software = route->type == PK_DEVICE_CPU && route->backend != PK_BACKEND_CPU;
            if (route->rank != (int32_t)rank || (is_software && has_gpu))
                continue;
            for (int f16 = only_f16; f16 < 2; f16++, count++) {
                results[count] = time_route(b, i, f16);
                has_gpu |= route->type != PK_DEVICE_CPU && !*results[count].failure;
                if (prints)
                    print_row(&results[count]);
            }
        }
    }
    return count;
}

int print_speeds(const katago_model *model, bool only_f16, bool as_json)
{
    const katago_info *info = katago_model_info(model);
    struct bench b = {.model = model};
    /* A sleep would add up to a tenth to the time of one position. */
    check(pk_machine_scan(&(pk_options){sizeof(pk_options), .flags = PK_OPTION_SPIN}, &b.machine));
    pk_options on_cpu = {sizeof on_cpu, PK_OPTION_IGNORE_ENVIRONMENT | PK_OPTION_NO_CACHE,
                         .backend = "cpu"};
    pk_context *cpu = NULL;
    katago_evaluator *reference = NULL;
    check(pk_open(&on_cpu, &cpu));
    check_katago(katago_evaluator_create(
        cpu, model, &(katago_options){SIDE, SIDE, POSITIONS, false}, &reference));
    b.expected = katago_evaluator_batch(reference);
    place_stones(info, b.expected, POSITIONS);
    check_katago(katago_evaluate(reference, POSITIONS));

    if (!as_json)
        print_heading(info);
    struct result *results = allocate(2 * pk_machine_route_count(b.machine), sizeof *results);
    size_t count = time_routes(&b, only_f16, !as_json, results);
    if (!count) {
        /* That fails too, and says why. */
        check(pk_open(NULL, &cpu));
        fail(EXIT_UNAVAILABLE, "no route can be used");
    }
    const struct result *best = NULL;
    bool any_is_wrong = false;
    for (const struct result *r = results; r < results + count; r++) {
        best = best_rate(r) > (best ? best_rate(best) : 0) ? r : best;
        any_is_wrong |= r->is_wrong;
    }
    if (as_json)
        print_json(info, results, count, best);
    else if (best)
        printf("\nThe best is %s on %s, in %s.\n", pk_backend_name(best->route->backend),
               best->route->device, precision_name(best));

    int status = any_is_wrong ? EXIT_WRONG_RESULT : best ? 0 : EXIT_UNAVAILABLE;
    free(results);
    katago_evaluator_free(reference);
    pk_close(cpu);
    pk_machine_free(b.machine);
    return status;
}
