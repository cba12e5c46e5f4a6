/* The trials of a bundle, and the worker that takes them. */
#include "trials.h"

#include "api/api.h"
#include "core/run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 3
#define ROUND_SECONDS 0.05

pk_status bundle_read(const char *path, const char *cpu_code, const pk_bundle **bundle)
{
    char *data = NULL, why[ERROR_TEXT_SIZE];
    size_t size = 0;
    if (!os_read_file(path, LARGEST_BUNDLE, &data, &size))
        return FAIL(PK_ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    pk_bundle_image image = {.size = sizeof image, .data = data, .bytes = size};
    pk_status status = pk_bundle_register(&image, bundle);
    if (status == PK_OK && cpu_code) {
        struct os_symbol symbol = {CPU_CODE_FUNCTIONS, offsetof(pk_bundle_image, functions)};
        image.function_count = (uint32_t)(*bundle)->manifest.count;
        status = os_library_load(cpu_code, &symbol, 1, &image, why, sizeof why)
                     ? pk_bundle_register(&image, bundle)
                     : FAIL(PK_ERROR_UNAVAILABLE, "%s", why);
    }
    free(data);
    return status == PK_OK ? PK_OK : FAIL(status, "%s: %s", path, pk_last_error());
}

bool next_bundle_trial(const pk_bundle *bundle, bool is_timed, struct bundle_trial *trial)
{
    size_t count = bundle->manifest.count;
    /* A bundle without benchmarks has its tests timed. */
    const char *list = "tests";
    for (size_t i = 0; i < count; i++)
        list = build_next_example(&bundle->manifest.builds[i], "benchmarks", NULL) ? "benchmarks"
                                                                                   : list;
    if (trial->example &&
        (trial->example = build_next_example(trial->kernel->build, list, trial->example))) {
        trial->number++;
        return true;
    }
    for (size_t i = trial->kernel ? trial->kernel->guest.index + 1 : 0; i < count; i++) {
        const pk_kernel *k = &bundle->kernels[i];
        *trial = (struct bundle_trial){
            k, is_timed ? build_next_example(&bundle->manifest.builds[i], list, NULL) : NULL, 0};
        if (!is_timed || trial->example)
            return true;
    }
    return false;
}

static pk_status time_launches(struct track *track, const struct variant *variant,
                               const struct call *c, double *best)
{
    *best = INFINITY;
    for (uint64_t launches = 1, rounds = 0; rounds < ROUNDS;) {
        double start = os_now();
        for (uint64_t i = 0; i < launches; i++)
            TRY(variant_run(track, variant, c));
        TRY(track_wait(track, PK_FOREVER));
        double seconds = os_now() - start;
        if (seconds < ROUND_SECONDS) {
            launches *= 2;
        } else {
            *best = fmin(*best, seconds / (double)launches);
            rounds++;
        }
    }
    return PK_OK;
}

static pk_status take_trial(pk_context *ctx, const struct bundle_trial *trial, double *seconds)
{
    const struct variant *tested = NULL;
    TRY(context_require_kernel(ctx, trial->kernel, &tested));
    if (!trial->example)
        return PK_OK;
    /* An example gives no steps, so the pace of another would mislead. */
    struct variant variant = *tested;
    variant.paces = &(struct pace){0};
    struct track *track = ctx->default_queue.track;
    struct example example;
    pk_status status = example_load(track, trial->kernel, trial->example, &example);
    if (status == PK_OK)
        status = example_try(track, &variant, &example);
    if (status == PK_OK)
        status = time_launches(track, &variant, &example.call, seconds);
    example_release(&example);
    return status;
}

pk_status work_on_bundle(struct job *job)
{
    const pk_bundle *bundle = NULL;
    TRY(bundle_read(field_text(job->message, "bundle"),
                    cJSON_GetStringValue(field(job->message, "cpu_code")), &bundle));
    struct seat *seat = &job->bed.seats[0];
    if (!testbed_open(&job->bed, seat))
        return FAIL(seat->status, "%s", seat->reason);
    struct bundle_trial trial = {0};
    for (unsigned number = 0; pk_context_status(seat->ctx) == PK_OK &&
                              next_bundle_trial(bundle, field_flag(job->message, "timed"), &trial);
         number++) {
        if (number < field_number(job->message, "first"))
            continue;
        double seconds = 0;
        pk_status status = take_trial(seat->ctx, &trial, &seconds);
        cJSON *message = message_new("result");
        message_set_status(message, status, pk_last_error());
        cJSON_AddNumberToObject(message, "seconds", seconds);
        worker_say(message);
    }
    testbed_free(&job->bed);
    return PK_OK;
}
