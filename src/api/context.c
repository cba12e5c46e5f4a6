/* Opening and closing routes, and what a context knows of itself. */
#include "api/api.h"

#include "base/text.h"
#include "ops/hash/hash.h"
#include "proxy/proxy.h"

#include <stdlib.h>

pk_context *context_retain(pk_context *ctx)
{
    ctx->references++;
    return ctx;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each route */
void context_release(pk_context *ctx)
{
    if (--ctx->references)
        return;
    for (size_t i = 0; i < DETOUR_COUNT; i++)
        pk_close(ctx->detours[i]);
    context_note_loss(ctx);
    if (!ctx->device.is_inherited)
        step_runner_stop_helper(&ctx->runner);
    variants_destroy(&ctx->variants);
    device_stop(&ctx->device);
    mark_remove(ctx->mark);
    os_mutex_destroy(&ctx->detour_lock);
    os_mutex_destroy(&ctx->error_lock);
    pk_machine_free(ctx->machine);
    free(ctx);
}

pk_status context_report(pk_context *ctx, pk_status status)
{
    if (!ctx || status == PK_OK)
        return status;
    if (status == PK_ERROR_LOST)
        ctx->device.lost = true;
    context_note_loss(ctx);
    os_lock(&ctx->error_lock);
    TEXT_COPY(ctx->error, pk_last_error());
    os_unlock(&ctx->error_lock);
    if (status != PK_ERROR_TIMEOUT)
        log_say(ctx->device.log, PK_LOG_ERROR, "%s", pk_last_error());
    return status;
}

pk_status queue_report(pk_queue *queue, pk_status status)
{
    if (!queue || status == PK_OK)
        return status;
    TEXT_COPY(queue->error, pk_last_error());
    return context_report(queue->ctx, status);
}

static pk_status start_device(pk_context *ctx, struct step_runner *runner)
{
    const struct settings *settings = &ctx->machine->settings;
    struct device *device = &ctx->device;
    if (runner && runner->is_isolated) {
        pk_status status =
            proxy_start(device, &ctx->setup, &settings->log, &runner->helper, &runner->is_isolated);
        if (runner->is_isolated)
            return status;
        if (settings_require_helper(settings))
            return FAIL(PK_ERROR_BUSY, "there is no helper process: %s", pk_last_error());
        log_say(&settings->log, PK_LOG_WARNING,
                "%s runs inside this process, so a driver that crashes will take it along: %s",
                ctx->route->info.device, pk_last_error());
        device_stop(device);
    }
    TRY(device_start(device, &ctx->setup, &ctx->cache, &settings->log,
                     ctx->is_lent ? &ctx->loan : NULL, START_TRIES));
    if (runner && !runner->shared->no_helper[0])
        device->activity = mark_activity(ctx->mark = mark_create(runner));
    return PK_OK;
}

static pk_status start(void *user)
{
    pk_context *ctx = user;
    struct device *device = &ctx->device;
    struct step_runner *runner = ctx->runner.shared ? &ctx->runner : NULL;
    TRY(start_device(ctx, runner));
    ctx->limits = (pk_limits){device->limits.max_buffer, operand_limit(device),
                              device->limits.max_loop, device->limits.compute_units};
    TRY(variants_start(&ctx->variants, device, &ctx->setup.restrictions, runner));
    if (runner)
        variants_read_tuning(&ctx->variants, &ctx->machine->settings);
    return queue_start(&ctx->default_queue, ctx);
}

static pk_status start_safely(pk_context *ctx)
{
    if (ctx->route->info.backend == PK_BACKEND_CPU)
        return start(ctx);
    step_runner_init(&ctx->runner, &ctx->machine->safeguards, &ctx->setup);
    bool has_helper = !ctx->runner.no_helper[0];
    ctx->runner.is_isolated = has_helper && ctx->machine->settings.isolates && !ctx->is_lent;
    if (has_helper)
        marks_learn(&ctx->runner);
    pk_status status = step_open(&ctx->runner, start, ctx);
    /* The record may list a card that has since been taken out. */
    if (status == PK_ERROR_UNAVAILABLE && !ctx->machine->outdated) {
        char why[ERROR_TEXT_SIZE];
        TEXT_COPY(why, pk_last_error());
        step_runner_forget_listing(&ctx->runner);
        ctx->machine->outdated = true;
        error_set("%s", why);
    }
    return status;
}

static pk_status open_without(pk_machine *machine, const struct route *route,
                              const struct loan *loan, uint32_t features, pk_context **out)
{
    const struct settings *settings = &machine->settings;
    const char *backend = backend_names[route->info.backend];
    pk_context *ctx = calloc(1, sizeof *ctx);
    if (!ctx)
        return FAIL_HOST_MEMORY();
    machine->references++;
    ctx->references = 1;
    ctx->machine = machine;
    ctx->route = route;
    ctx->is_lent = loan;
    if (loan)
        ctx->loan = *loan;
    setup_init(&ctx->setup, &route->info, &route->restrictions, settings);
    ctx->setup.restrictions.disabled |= features;
    os_mutex_init(&ctx->detour_lock);
    os_mutex_init(&ctx->error_lock);

    pk_status status = start_safely(ctx);
    if (status != PK_OK) {
        char why[ERROR_TEXT_SIZE];
        TEXT_COPY(why, pk_last_error());
        context_release(ctx);
        return FAIL(status, "%s on %s: %s", backend, route->info.device, why);
    }
    log_say(&settings->log, PK_LOG_INFO, "opened %s on %s", backend, route->info.device);
    *out = ctx;
    return PK_OK;
}

static pk_status open_route(pk_machine *machine, const struct route *route, const struct loan *loan,
                            pk_context **out)
{
    const struct log *log = &machine->settings.log;
    if (route->shown.verdict != PK_VERDICT_OK)
        log_say(log, PK_LOG_WARNING, "using %s on %s%s: %s", backend_names[route->info.backend],
                route->info.device, route->only_unknown ? "" : " despite a known fault",
                route->reasons[0]);
    pk_status status = open_without(machine, route, loan, 0, out);
    /* After a hang, the wait for a second try is left to a later program. */
    bool is_fault = status == PK_ERROR_DRIVER || status == PK_ERROR_WRONG_RESULT ||
                    status == PK_ERROR_UNSUPPORTED;
    if (!is_fault || loan || !route_opens_with_matrices(route))
        return status;
    log_say(log, PK_LOG_WARNING, "trying again without matrix units: %s", pk_last_error());
    return open_without(machine, route, loan, FEATURE_MATRIX, out);
}

pk_status context_open(pk_machine *machine, const struct route *route, pk_context **out)
{
    return open_route(machine, route, NULL, out);
}

pk_status context_open_if_ranked(pk_machine *machine, const struct route *route,
                                 const struct loan *loan, pk_context **out)
{
    if (route->shown.rank < 0)
        return FAIL(PK_ERROR_UNAVAILABLE, "%s on %s may not be used: %s",
                    backend_names[route->info.backend], route->info.device, route->reasons[0]);
    return open_route(machine, route, loan, out);
}

pk_status pk_open_route(pk_machine *machine, size_t index, pk_context **ctx)
{
    USE_DEFAULT_FLOAT_MODE();
    REQUIRE(ctx);
    *ctx = NULL;
    REQUIRE(machine);
    if (!machine->live)
        return FAIL(PK_ERROR_INVALID, "machine is a parsed description, not this machine");
    if (index >= machine->count)
        return FAIL(PK_ERROR_INVALID, "index is %zu, and the machine has %zu routes", index,
                    machine->count);
    return context_open_if_ranked(machine, &machine->routes[index], NULL, ctx);
}

static pk_status open_for(pk_machine *machine, const struct route *route, struct needs needs,
                          pk_context **out)
{
    pk_context *ctx = NULL;
    TRY(context_open(machine, route, &ctx));
    for (size_t i = 0; i < needs.count; i++) {
        pk_status status =
            context_require_kernel(ctx, needs.kernels[i], &(const struct variant *){0});
        if (status == PK_OK)
            continue;
        char why[ERROR_TEXT_SIZE];
        TEXT_COPY(why, pk_last_error());
        context_note_loss(ctx);
        pk_close(ctx);
        return FAIL(status, "%s on %s: %s", backend_names[route->info.backend], route->info.device,
                    why);
    }
    *out = ctx;
    return PK_OK;
}

pk_status context_open_from(pk_machine *machine, int rank, bool wary, struct needs needs,
                            pk_context **out)
{
    pk_status first_failure = PK_OK;
    char why[ERROR_TEXT_SIZE] = "";
    for (const struct route *route; (route = machine_route_at_rank(machine, rank)); rank++) {
        pk_status status = open_for(machine, route, needs, out);
        if (status == PK_OK || (wary && machine->outdated))
            return status;
        log_say(&machine->settings.log, PK_LOG_WARNING, "cannot open %s", pk_last_error());
        TEXT_APPEND(why, "%s%s", why[0] ? "; " : "", pk_last_error());
        first_failure = first_failure ? first_failure : status;
    }
    if (first_failure != PK_OK)
        return FAIL(first_failure, "%s", why);
    machine_explain_no_route(machine);
    return PK_ERROR_UNAVAILABLE;
}

static void allow_detours(pk_context *ctx)
{
    const pk_machine *machine = ctx->machine;
    ctx->fails_over = ctx->route->info.backend != PK_BACKEND_CPU;
    ctx->cpu_power = cpu_power(machine->settings.disabled, threads_count(ctx->device.threads));
    for (size_t i = 0; i < machine->count && !machine->settings.backend_count; i++)
        if (machine->routes[i].info.backend == PK_BACKEND_CPU && machine->routes[i].shown.rank >= 0)
            ctx->cpu_route = &machine->routes[i];
}

static pk_status scan_and_open(const pk_options *options, struct needs needs, pk_context **ctx)
{
    REQUIRE(ctx);
    *ctx = NULL;
    for (size_t i = 0; i < needs.count; i++)
        if (!needs.kernels || !needs.kernels[i])
            return FAIL(PK_ERROR_INVALID, "kernels[%zu] is NULL", i);
    for (bool wary = true;; wary = false) {
        pk_machine *machine = NULL;
        TRY(pk_machine_scan(options, &machine));
        pk_status status = context_open_from(machine, 0, wary, needs, ctx);
        bool again = status != PK_OK && wary && machine->outdated;
        if (status == PK_OK)
            allow_detours(*ctx);
        else if (!again)
            log_say(&machine->settings.log, PK_LOG_ERROR, "%s", pk_last_error());
        pk_machine_free(machine);
        if (!again)
            return status;
    }
}

pk_status pk_open_for_kernels(const pk_options *options, const pk_kernel *const *kernels,
                              size_t count, pk_context **ctx)
{
    USE_DEFAULT_FLOAT_MODE();
    return options_report(options, scan_and_open(options, (struct needs){kernels, count}, ctx));
}

pk_status pk_open(const pk_options *options, pk_context **ctx)
{
    return pk_open_for_kernels(options, NULL, 0, ctx);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void pk_close(pk_context *ctx)
{
    USE_DEFAULT_FLOAT_MODE();
    if (!ctx)
        return;
    queue_stop(&ctx->default_queue);
    context_release(ctx);
}

const pk_route *pk_context_route(const pk_context *ctx)
{
    return ctx ? &ctx->route->shown : NULL;
}

const pk_limits *pk_context_limits(const pk_context *ctx)
{
    return ctx ? &ctx->limits : NULL;
}

void pk_context_error(pk_context *ctx, char *text, size_t size)
{
    if (!text)
        return;
    text_copy(text, size, "");
    if (!ctx)
        return;
    os_lock(&ctx->error_lock);
    text_copy(text, size, ctx->error);
    os_unlock(&ctx->error_lock);
}
