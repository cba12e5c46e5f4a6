#include "select/probe.h"

#include "base/text.h"
#include "ops/memory/read.h"
#include "ops/replay.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_REPEATS 2
#define REPEATS_HERE 4
#define REPEATING_SECONDS 1.0
#define CHECKS_OWED 16

static pk_status explain_none(const struct prober *prober, const struct op *op, const void *call)
{
    const struct device *device = prober->device;
    /* The first in the table is the baseline, whose failure says the most. */
    for (size_t i = 0; i < table_size; i++)
        if (prober->failed[i] && row_takes(&table[i], op, call))
            return FAIL(prober->rows[i].failure, "no %s kernel works on this route; %s", op->name,
                        prober->rows[i].why);
    if (op->lacking)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s", op->lacking);
    return FAIL(PK_ERROR_UNSUPPORTED,
                "no %s kernel fits the device's limits of %u threads and %u bytes in a group",
                op->name, device->limits.max_threads, device->limits.max_shared);
}

static void rule_out(struct prober *prober, size_t index, pk_status status)
{
    struct probed_row *state = &prober->rows[index];
    state->failure = status;
    TEXT_COPY(state->why, pk_last_error());
    state->passed = false;
    prober->failed[index] = true;
}

pk_status prober_start(struct prober *prober, struct device *device,
                       const struct restrictions *restrictions, struct examiner *examiner)
{
    prober->device = device;
    os_mutex_init(&prober->lock);
    prober->rows = calloc(table_size, sizeof *prober->rows);
    prober->failed = calloc(table_size, sizeof *prober->failed);
    if (!prober->rows || !prober->failed)
        return FAIL_HOST_MEMORY();
    TRY(track_create(device, &prober->track));
    const struct variant *variant = NULL;
    const struct row *smoke_test = table_best(&op_read, NULL, device, prober->failed);
    if (!smoke_test)
        return explain_none(prober, &op_read, NULL);
    TRY(prober_test_here(prober, smoke_test, &variant));
    for (size_t i = 0; i < table_size; i++)
        if (!restrictions_allow_kernel(restrictions, table[i].name))
            rule_out(prober, i,
                     FAIL(PK_ERROR_UNSUPPORTED, "%s: a rule disables it", table[i].name));
    prober->examiner = examiner;
    return PK_OK;
}

void prober_destroy(struct prober *prober)
{
    if (!prober->device)
        return;
    track_destroy(prober->track);
    for (size_t i = 0; prober->rows && !prober->device->hung && i < table_size; i++)
        for (size_t j = 0; j < MAX_ROW_KERNELS; j++)
            if (prober->rows[i].owns[j])
                prober->device->backend->unload(prober->device, prober->rows[i].variant.kernels[j]);
    free(prober->rows);
    free(prober->failed);
    tuning_free(&prober->tuning);
    os_mutex_destroy(&prober->lock);
}

/* Rows have many kernels in common, and each is loaded once. */
static pk_status load_kernel(struct prober *prober, size_t index, size_t place)
{
    const struct kernel_spec *spec = &table[index].specs[place];
    struct kernel **kernel = &prober->rows[index].variant.kernels[place];
    for (size_t i = 0; i < table_size * MAX_ROW_KERNELS && !*kernel; i++) {
        const struct kernel_spec *other = &table[i / MAX_ROW_KERNELS].specs[i % MAX_ROW_KERNELS];
        if (other->source == spec->source && other->threads == spec->threads &&
            memcmp(other->values, spec->values, sizeof spec->values) == 0)
            *kernel = prober->rows[i / MAX_ROW_KERNELS].variant.kernels[i % MAX_ROW_KERNELS];
    }
    if (*kernel)
        return PK_OK;
    TRY(prober->device->backend->load(prober->device, spec, kernel));
    prober->rows[index].owns[place] = true;
    return PK_OK;
}

pk_status prober_test_here(struct prober *prober, const struct row *row, const struct variant **out)
{
    size_t index = (size_t)(row - table);
    struct variant *variant = &prober->rows[index].variant;
    variant->row = row;
    variant->paces = prober->rows[index].paces;
    *out = variant;
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        TRY(load_kernel(prober, index, i));
    /* Each row gets its own data: what another left in scratch memory must not pass for its answer.
     */
    pk_status status = row->op->self_test(prober->track, variant, index + 1);
    if (status == PK_ERROR_WRONG_RESULT)
        error_set("it failed its known-answer test: %s", pk_last_error());
    prober->rows[index].passed = status == PK_OK;
    return status;
}

struct row_test {
    struct prober *prober;
    const struct row *row;
};

static pk_status run_row_test(void *user)
{
    const struct row_test *test = user;
    const struct variant *variant = NULL;
    return prober_test_here(test->prober, test->row, &variant);
}

/* Whether a failure says something about the row, rather than about the moment. */
static bool is_lasting(pk_status status)
{
    return status == PK_ERROR_WRONG_RESULT || status == PK_ERROR_UNSUPPORTED ||
           status == PK_ERROR_DRIVER;
}

static void give_up(struct prober *prober, size_t index, pk_status status)
{
    const struct device *device = prober->device;
    rule_out(prober, index, status);
    log_say(device->log, PK_LOG_WARNING, "%s on %s will not use %s",
            backend_names[device->route->backend], device->route->device, prober->rows[index].why);
}

static pk_status probe(struct prober *prober, size_t index)
{
    struct probed_row *state = &prober->rows[index];
    const struct device *device = prober->device;
    if (state->passed)
        return PK_OK;
    if (prober->failed[index])
        return FAIL(state->failure, "%s", state->why);

    double start = os_now();
    struct row_test test = {prober, &table[index]};
    pk_status status = prober->examiner ? examine_row(prober->examiner, index, run_row_test, &test)
                                        : run_row_test(&test);
    if (status == PK_OK) {
        log_say(device->log, PK_LOG_DEBUG, "%s passed its test on %s in %.0f ms", table[index].name,
                backend_names[device->route->backend], (os_now() - start) * 1e3);
        return PK_OK;
    }
    error_set("%s: %s", table[index].name, pk_last_error());
    if (is_lasting(status))
        give_up(prober, index, status);
    return status;
}

pk_status prober_require(struct prober *prober, const struct row *row,
                         const struct variant **variant)
{
    size_t index = (size_t)(row - table);
    *variant = &prober->rows[index].variant;
    if (prober->rows[index].passed)
        return PK_OK;
    os_lock(&prober->lock);
    pk_status status = probe(prober, index);
    os_unlock(&prober->lock);
    return status;
}

void prober_read_tuning(struct prober *prober, const struct settings *settings)
{
    struct cache store;
    struct model model = model_of(prober->device->route);
    tuning_open(&store, settings);
    tuning_load(&store, &model, true, &prober->tuning);
}

static const struct row *tuned_or(const struct prober *prober, const struct row *standard,
                                  const void *call)
{
    const struct device *device = prober->device;
    const struct op *op = standard->op;
    if (!op->tuning || !prober->tuning.count)
        return standard;
    char class_name[CLASS_SIZE];
    op->tuning->classify(call, class_name);
    struct model model = model_of(device->route);
    const struct tuned *tuned = tuning_find(&prober->tuning, &model, class_name);
    for (size_t i = 0; tuned && i < table_size; i++) {
        const struct row *row = &table[i];
        /* One that is hopeless now won before a far better row was there, or while that was off. */
        if (strcmp(row->name, tuned->winner) == 0 && !prober->failed[i] && row_fits(row, device) &&
            row_takes(row, op, call) &&
            row_estimate(row, call, device) <= HOPELESS * row_estimate(standard, call, device))
            return row;
    }
    return standard;
}

pk_status prober_choose(struct prober *prober, const struct op *op, const void *call,
                        const struct variant **variant)
{
    const struct device *device = prober->device;
    for (const struct row *row; (row = table_best(op, call, device, prober->failed));) {
        pk_status status = prober_require(prober, tuned_or(prober, row, call), variant);
        if (!is_lasting(status))
            return status;
    }
    return explain_none(prober, op, call);
}

pk_status prober_repeat(struct prober *prober, const struct variant *variant,
                        const struct replay *replay, unsigned times)
{
    double end = os_now() + REPEATING_SECONDS;
    for (unsigned i = 0; i < times && (i < LEAST_REPEATS || os_now() < end); i++)
        TRY(replay ? replay_run(prober->track, variant, replay)
                   : variant->row->op->self_test(prober->track, variant, table_size + 1 + i));
    return PK_OK;
}

static bool deserves_to_stay(struct prober *prober, size_t index, const struct replay *replay)
{
    struct probed_row *state = &prober->rows[index];
    bool asks = prober->examiner && !state->checks_owed;
    if (asks && examine_wrong_result(prober->examiner, index, replay))
        return false;
    return !(table[index].features & FEATURE_TUNED) &&
           prober_repeat(prober, &state->variant, replay, REPEATS_HERE) == PK_OK;
}

bool prober_accuse(struct prober *prober, const struct row *row, const struct replay *replay)
{
    size_t index = (size_t)(row - table);
    char why[ERROR_TEXT_SIZE];
    error_set("it failed a spot check: %s", pk_last_error());
    TEXT_COPY(why, pk_last_error());
    os_lock(&prober->lock);
    bool stays = !prober->failed[index] && deserves_to_stay(prober, index, replay);
    error_set("%s: %s", row->name, why);
    if (stays) {
        error_set("%s. It %s, so something may have written to the operands during the call",
                  pk_last_error(),
                  replay ? "is right on a private copy" : "passes its known-answer test");
        if (!atomic_exchange(&prober->rows[index].checks_owed, CHECKS_OWED))
            log_say(prober->device->log, PK_LOG_WARNING, "%s", pk_last_error());
    } else if (!prober->failed[index]) {
        give_up(prober, index, PK_ERROR_WRONG_RESULT);
    }
    os_unlock(&prober->lock);
    return !stays;
}

void prober_condemn(struct prober *prober, const struct row *row)
{
    (void)prober_accuse(prober, row, NULL);
}

bool prober_owes_checks(const struct prober *prober, const struct row *row)
{
    return prober->rows[row - table].checks_owed;
}

void prober_note_passed_check(struct prober *prober, const struct row *row)
{
    atomic_uint *owed = &prober->rows[row - table].checks_owed;
    for (unsigned seen = *owed; seen && !atomic_compare_exchange_weak(owed, &seen, seen - 1);)
        continue;
}
