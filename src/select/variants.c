#include "select/variants.h"

#include "base/text.h"
#include "core/compose.h"
#include "core/replay.h"
#include "select/faults.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_REPEATS 2
#define REPEATS_HERE 4
#define REPEATING_SECONDS 1.0
#define CHECKS_OWED 16

static pk_status explain_none(const struct variants *variants, const struct call *call)
{
    const struct device *device = variants->device;
    const struct op *op = call->op;
    /* The first in the table is the baseline, whose failure says the most. */
    for (size_t i = 0; i < row_count(); i++)
        if (variants->failed[i] && row_takes(row_at(i), call))
            return FAIL(variants->rows[i].failure, "no %s kernel works on this route; %s", op->name,
                        variants->rows[i].why);
    if (op->lacking)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s", op->lacking);
    return FAIL(PK_ERROR_UNSUPPORTED,
                "no %s kernel fits the device's limits of %u threads and %u bytes in a group",
                op->name, device->limits.max_threads, device->limits.max_shared);
}

static void rule_out(struct variants *variants, size_t index, pk_status status)
{
    struct row_state *state = &variants->rows[index];
    state->failure = status;
    TEXT_COPY(state->why, pk_last_error());
    state->passed = false;
    variants->failed[index] = true;
}

static void rule_out_for_strikes(void *user, size_t index)
{
    rule_out(user, index, FAIL(PK_ERROR_DRIVER, "%s: %s", row_at(index)->name, pk_last_error()));
}

static pk_status check_rules(const struct variants *variants, const struct row *row)
{
    return restrictions_allow_kernel(variants->restrictions, row->name)
               ? PK_OK
               : FAIL(PK_ERROR_UNSUPPORTED, "a rule disables it");
}

pk_status variants_start(struct variants *variants, struct device *device,
                         const struct restrictions *restrictions, struct step_runner *runner)
{
    variants->device = device;
    variants->restrictions = restrictions;
    os_mutex_init(&variants->lock);
    variants->rows = calloc(row_limit(), sizeof *variants->rows);
    variants->failed = calloc(row_limit(), sizeof *variants->failed);
    if (!variants->rows || !variants->failed)
        return FAIL_HOST_MEMORY();
    TRY(track_create(device, &variants->track));
    const struct variant *variant = NULL;
    const struct call read = {.op = &op_read};
    const struct row *smoke_test = row_fastest(&read, device, variants->failed);
    if (!smoke_test)
        return explain_none(variants, &read);
    TRY(variants_test_here(variants, smoke_test, &variant));
    for (size_t i = 0; i < row_count(); i++)
        if (check_rules(variants, row_at(i)) != PK_OK)
            rule_out(variants, i,
                     FAIL(PK_ERROR_UNSUPPORTED, "%s: %s", row_at(i)->name, pk_last_error()));
    variants->runner = runner;
    if (runner)
        faults_recall(runner, rule_out_for_strikes, variants);
    if (!runner || !(device->features & FEATURE_CALIBRATION))
        return PK_OK;
    variants->calibration = calibration_create(device, variants->failed);
    if (!variants->calibration)
        return FAIL_HOST_MEMORY();
    step_recall_ratings(runner, variants->calibration->ratings);
    return PK_OK;
}

void variants_destroy(struct variants *variants)
{
    if (!variants->device)
        return;
    track_destroy(variants->track);
    for (size_t i = 0; variants->rows && !variants->device->hung && i < row_limit(); i++)
        for (size_t j = 0; j < MAX_ROW_KERNELS; j++)
            if (variants->rows[i].owns[j])
                variants->device->backend->unload(variants->device,
                                                  variants->rows[i].variant.kernels[j]);
    free(variants->rows);
    free(variants->failed);
    calibration_destroy(variants->calibration);
    tuning_free(&variants->tuning);
    os_mutex_destroy(&variants->lock);
}

/* Rows have many kernels in common, and each is loaded once. */
static pk_status load_kernel(struct variants *variants, size_t index, size_t place)
{
    const struct kernel_spec *spec = &row_at(index)->specs[place];
    struct kernel **kernel = &variants->rows[index].variant.kernels[place];
    for (size_t i = 0, end = row_count() * MAX_ROW_KERNELS; i < end && !*kernel; i++) {
        const struct variant *other = &variants->rows[i / MAX_ROW_KERNELS].variant;
        const struct kernel_spec *its = other->row ? &other->row->specs[i % MAX_ROW_KERNELS] : NULL;
        if (its && its->source == spec->source && its->threads == spec->threads &&
            memcmp(its->values, spec->values, sizeof spec->values) == 0)
            *kernel = other->kernels[i % MAX_ROW_KERNELS];
    }
    if (*kernel)
        return PK_OK;
    double start = os_now();
    activity_note_call(variants->device->activity, 1 + index * MAX_ROW_KERNELS + place);
    pk_status status = variants->device->backend->load(variants->device, spec, kernel);
    activity_note_call(variants->device->activity, 0);
    TRY(status);
    if (place == 0)
        variants->rows[index].compile_seconds = os_now() - start;
    variants->rows[index].owns[place] = true;
    return PK_OK;
}

pk_status variants_test_here(struct variants *variants, const struct row *row,
                             const struct variant **out)
{
    size_t index = row_number(row);
    struct variant *variant = &variants->rows[index].variant;
    variant->op = row_op(row);
    variant->row = row;
    variant->number = (uint32_t)index;
    variant->paces = variants->rows[index].paces;
    *out = variant;
    if (row_is_guest(row))
        flight_keep_guest(variants->device, row);
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        TRY(load_kernel(variants, index, i));
    /* Each row gets its own data: what another left in scratch memory must not pass for its answer.
     */
    pk_status status = variant_self_test(variants->track, variant, index + 1);
    if (status == PK_ERROR_WRONG_RESULT)
        error_set("it failed its known-answer test: %s", pk_last_error());
    variants->rows[index].passed = status == PK_OK;
    return status;
}

pk_status variants_rate_here(struct variants *variants, const struct row *row, bool is_rival,
                             struct rating *rating)
{
    const struct row *reference = rating_reference();
    const struct row_state *state = &variants->rows[row_number(row)],
                           *of_reference = &variants->rows[row_number(reference)];
    const struct variant *unused = NULL;
    *rating = (struct rating){.speed = RATING_SCALE};
    double start = os_now();
    if (!state->passed)
        TRY(variants_test_here(variants, row, &unused));
    if (!is_rival)
        start = os_now();
    if (!of_reference->passed)
        TRY(variants_test_here(variants, reference, &unused));
    if (row != reference)
        TRY(rating_measure(variants->track, &state->variant, &of_reference->variant, rating));
    rating->compile_ms = (uint64_t)(state->compile_seconds * 1e3);
    rating->added_ms = (uint64_t)ceil((os_now() - start) * 1e3);
    return PK_OK;
}

struct row_test {
    struct variants *variants;
    const struct row *row;
    bool is_rival;
    struct rating rating;
};

static pk_status run_row_rating(void *user)
{
    struct row_test *test = user;
    return variants_rate_here(test->variants, test->row, test->is_rival, &test->rating);
}

static pk_status run_row_test(void *user)
{
    const struct row_test *test = user;
    const struct variant *variant = NULL;
    return variants_test_here(test->variants, test->row, &variant);
}

/* Whether a failure says something about the row, rather than about the moment. */
static bool is_lasting(pk_status status)
{
    return status == PK_ERROR_WRONG_RESULT || status == PK_ERROR_UNSUPPORTED ||
           status == PK_ERROR_DRIVER;
}

static void give_up(struct variants *variants, size_t index, pk_status status)
{
    const struct device *device = variants->device;
    rule_out(variants, index, status);
    log_say(device->log, PK_LOG_WARNING, "%s on %s will not use %s",
            backend_names[device->route->backend], device->route->device,
            variants->rows[index].why);
}

/* The other rows have met all this when the route was opened, or when they were chosen. */
static pk_status admit_guest(const struct variants *variants, const struct row *row)
{
    const struct limits *limits = &variants->device->limits;
    TRY(check_rules(variants, row));
    if (!row_fits(row, variants->device))
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "it needs %u threads, %u bytes of shared memory and %u buffers, and the "
                    "device allows %u, %u and %u",
                    row->specs[0].threads, row->shared_bytes, row->specs[0].source->bindings,
                    limits->max_threads, limits->max_shared, limits->max_bindings);
    return variants->runner ? faults_recall_guest(variants->runner, row) : PK_OK;
}

static pk_status require_locked(struct variants *variants, size_t index)
{
    struct row_state *state = &variants->rows[index];
    const struct device *device = variants->device;
    if (state->passed)
        return PK_OK;
    if (variants->failed[index])
        return FAIL(state->failure, "%s", state->why);

    double start = os_now();
    struct row_test test = {.variants = variants, .row = row_at(index)};
    pk_status status = row_is_guest(test.row) ? admit_guest(variants, test.row) : PK_OK;
    if (status == PK_OK)
        status = variants->runner ? step_test_row(variants->runner, test.row, run_row_test, &test)
                                  : run_row_test(&test);
    if (status == PK_OK) {
        log_say(device->log, PK_LOG_DEBUG, "%s passed its test on %s in %.0f ms",
                row_at(index)->name, backend_names[device->route->backend],
                (os_now() - start) * 1e3);
        return PK_OK;
    }
    error_set("%s: %s", row_at(index)->name, pk_last_error());
    if (is_lasting(status))
        give_up(variants, index, status);
    return status;
}

pk_status variants_require(struct variants *variants, const struct row *row,
                           const struct variant **variant)
{
    size_t index = row_number(row);
    *variant = &variants->rows[index].variant;
    if (variants->rows[index].passed)
        return PK_OK;
    os_lock(&variants->lock);
    pk_status status = require_locked(variants, index);
    os_unlock(&variants->lock);
    return status;
}

/* False if the row has got no rating. Unless it is ruled out for that, calibration ends. */
static bool rate_locked(struct variants *variants, const struct row *row, bool is_rival)
{
    size_t index = row_number(row);
    if (variants->failed[index] || calibration_knows(variants->calibration, row))
        return !variants->failed[index];
    struct row_test test = {.variants = variants, .row = row, .is_rival = is_rival};
    pk_status status =
        step_rate_row(variants->runner, row, is_rival, run_row_rating, &test, &test.rating);
    if (status == PK_OK) {
        calibration_note(variants->calibration, row, test.rating);
        log_say(variants->device->log, PK_LOG_INFO,
                "%s has the speed %.1f, where the table says %.0f. It spills %" PRIu64
                " bytes. It compiled in %" PRIu64 " ms, and rating it added %" PRIu64 " ms",
                row->name, (double)test.rating.speed / RATING_SCALE,
                row_speed(row, variants->device), test.rating.spilled_bytes, test.rating.compile_ms,
                test.rating.added_ms);
        return true;
    }
    error_set("%s: %s", row->name, pk_last_error());
    if (is_lasting(status))
        give_up(variants, index, status);
    else
        calibration_stop(variants->calibration);
    return false;
}

/* The reference has a step of its own, so that no other row is blamed for it. */
static void rate(struct variants *variants, const struct row *row, bool is_rival)
{
    os_lock(&variants->lock);
    if (rate_locked(variants, rating_reference(), true))
        (void)rate_locked(variants, row, is_rival);
    else
        calibration_stop(variants->calibration);
    os_unlock(&variants->lock);
}

void variants_read_tuning(struct variants *variants, const struct settings *settings)
{
    struct cache store;
    struct model model = model_of(variants->device->route);
    tuning_open(&store, settings);
    tuning_load(&store, &model, true, &variants->tuning);
}

/* NULL if there is none. */
static const struct row *tuned_winner(const struct variants *variants, const struct row *standard,
                                      const struct call *call)
{
    const struct device *device = variants->device;
    if (!call->op->tuning || !variants->tuning.count)
        return NULL;
    char class_name[CLASS_SIZE];
    call->op->tuning->classify(call, class_name);
    struct model model = model_of(device->route);
    const struct tuned *tuned = tuning_find(&variants->tuning, &model, class_name);
    const struct row *row = tuned ? row_named(tuned->winner, device) : NULL;
    /* One that is hopeless now won before a far better row was there, or while that was off. */
    if (row && !variants->failed[row_number(row)] && row_fits(row, device) &&
        row_takes(row, call) &&
        row_estimate(row, call, device) <= HOPELESS * row_estimate(standard, call, device))
        return row;
    return NULL;
}

pk_status variants_have_one(const struct variants *variants, const struct call *call)
{
    return row_first(call, variants->device, variants->failed) ? PK_OK
                                                               : explain_none(variants, call);
}

bool variants_leave_to_compose(const struct variants *variants, const struct call *call)
{
    return call_is_composed(call, variants->device) ||
           (call->op->has_no_baseline && !row_first(call, variants->device, variants->failed));
}

const struct row *variants_foresee(const struct variants *variants, const struct call *call)
{
    const struct row *standard = row_fastest(call, variants->device, variants->failed);
    const struct row *tuned = standard ? tuned_winner(variants, standard, call) : NULL;
    if (!standard || tuned || !variants->calibration)
        return tuned ? tuned : standard;
    return calibration_choose(variants->calibration, call, standard, false);
}

pk_status variants_choose(struct variants *variants, const struct call *call,
                          const struct variant **variant)
{
    struct calibration *calibration = variants->calibration;
    for (const struct row *row; (row = row_fastest(call, variants->device, variants->failed));) {
        const struct row *tuned = tuned_winner(variants, row, call);
        if (calibration && !tuned) {
            const struct row *wanted = calibration_wanted(calibration, call, row);
            if (wanted) {
                rate(variants, wanted, wanted != row);
                continue;
            }
            row = calibration_choose(calibration, call, row, true);
        }
        pk_status status = variants_require(variants, tuned ? tuned : row, variant);
        if (!is_lasting(status))
            return status;
    }
    return explain_none(variants, call);
}

pk_status variants_repeat(struct variants *variants, const struct variant *variant,
                          const struct replay *replay, unsigned times)
{
    double end = os_now() + REPEATING_SECONDS;
    for (unsigned i = 0; i < times && (i < LEAST_REPEATS || os_now() < end); i++)
        TRY(replay ? replay_run(variants->track, variant, replay)
                   : variant_self_test(variants->track, variant, row_count() + 1 + i));
    return PK_OK;
}

static bool deserves_to_stay(struct variants *variants, size_t index, const struct replay *replay)
{
    struct row_state *state = &variants->rows[index];
    bool asks = variants->runner && !state->checks_owed;
    if (asks && step_repeat_wrong_result(variants->runner, row_at(index), replay))
        return false;
    return !(row_at(index)->features & FEATURE_TUNED) &&
           variants_repeat(variants, &state->variant, replay, REPEATS_HERE) == PK_OK;
}

bool variants_report_wrong(struct variants *variants, const struct row *row,
                           const struct replay *replay)
{
    size_t index = row_number(row);
    char why[ERROR_TEXT_SIZE];
    error_set("it failed a spot check: %s", pk_last_error());
    TEXT_COPY(why, pk_last_error());
    os_lock(&variants->lock);
    bool stays = !variants->failed[index] && deserves_to_stay(variants, index, replay);
    error_set("%s: %s", row->name, why);
    if (stays) {
        error_set("%s. It %s, so something may have written to the operands during the call",
                  pk_last_error(),
                  replay ? "is right on a private copy" : "passes its known-answer test");
        if (!atomic_exchange(&variants->rows[index].checks_owed, CHECKS_OWED))
            log_say(variants->device->log, PK_LOG_WARNING, "%s", pk_last_error());
    } else if (!variants->failed[index]) {
        give_up(variants, index, PK_ERROR_WRONG_RESULT);
    }
    os_unlock(&variants->lock);
    return !stays;
}

void variants_report_wrong_no_replay(struct variants *variants, const struct row *row)
{
    (void)variants_report_wrong(variants, row, NULL);
}

bool variants_owes_checks(const struct variants *variants, const struct row *row)
{
    return variants->rows[row_number(row)].checks_owed;
}

void variants_note_passed_check(struct variants *variants, const struct row *row)
{
    atomic_uint *owed = &variants->rows[row_number(row)].checks_owed;
    for (unsigned seen = *owed; seen && !atomic_compare_exchange_weak(owed, &seen, seen - 1);)
        continue;
}
