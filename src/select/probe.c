#include "select/probe.h"

#include "base/text.h"

#include <stdlib.h>

pk_status prober_init(struct prober *prober, struct device *device)
{
    prober->device = device;
    os_mutex_init(&prober->lock);
    prober->rows = calloc(table_size, sizeof *prober->rows);
    prober->failed = calloc(table_size, sizeof *prober->failed);
    if (!prober->rows || !prober->failed)
        return FAIL_HOST_MEMORY();
    return lane_create(device, &prober->lane);
}

void prober_destroy(struct prober *prober)
{
    if (!prober->device)
        return;
    lane_destroy(prober->lane);
    for (size_t i = 0; prober->rows && i < table_size; i++)
        for (size_t j = 0; j < MAX_ROW_KERNELS && prober->rows[i].variant.kernels[j]; j++)
            prober->device->backend->unload(prober->device, prober->rows[i].variant.kernels[j]);
    free(prober->rows);
    free(prober->failed);
    os_mutex_destroy(&prober->lock);
}

static pk_status compile_and_test(struct prober *prober, size_t index)
{
    const struct row *row = &table[index];
    struct device *device = prober->device;
    struct variant *variant = &prober->rows[index].variant;
    variant->row = row;
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        if (!variant->kernels[i])
            TRY(device->backend->load(device, &row->specs[i], &variant->kernels[i]));
    /* Each row gets its own data: what another left in scratch memory must not pass for its answer.
     */
    pk_status status = row->op->self_test(prober->lane, variant, index + 1);
    if (status == PK_ERROR_WRONG_RESULT)
        error_set("it failed its known-answer test: %s", pk_last_error());
    return status;
}

/* Whether a failure says something about the row, rather than about the moment. */
static bool is_lasting(pk_status status)
{
    return status == PK_ERROR_WRONG_RESULT || status == PK_ERROR_UNSUPPORTED ||
           status == PK_ERROR_DRIVER;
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
    pk_status status = compile_and_test(prober, index);
    if (status == PK_OK) {
        log_say(device->log, PK_LOG_DEBUG, "%s passed its test on %s in %.0f ms", table[index].name,
                backend_names[device->route->backend], (os_now() - start) * 1e3);
        state->passed = true;
        return PK_OK;
    }
    error_set("%s: %s", table[index].name, pk_last_error());
    if (is_lasting(status)) {
        state->failure = status;
        TEXT_COPY(state->why, pk_last_error());
        prober->failed[index] = true;
        log_say(device->log, PK_LOG_WARNING, "%s on %s will not use %s",
                backend_names[device->route->backend], device->route->device, state->why);
    }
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

pk_status prober_choose(struct prober *prober, const struct op *op, const void *call,
                        const struct variant **variant)
{
    const struct device *device = prober->device;
    for (const struct row *row; (row = table_best(op, call, device, prober->failed));) {
        pk_status status = prober_require(prober, row, variant);
        if (!is_lasting(status))
            return status;
    }
    /* The first in the table is the baseline, whose failure says the most. */
    for (size_t i = 0; i < table_size; i++)
        if (prober->failed[i] && row_takes(&table[i], op, call))
            return FAIL(prober->rows[i].failure, "no %s kernel works on this route; %s", op->name,
                        prober->rows[i].why);
    return FAIL(PK_ERROR_UNSUPPORTED,
                "no %s kernel fits the device's limits of %u threads and %u bytes in a group",
                op->name, device->limits.max_threads, device->limits.max_shared);
}
