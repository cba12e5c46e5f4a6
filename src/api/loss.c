/* The end of a route under live work. */
#include "api/api.h"

#include "base/text.h"
#include "proxy/proxy.h"

/* False if there is nothing new to learn. */
static bool find_fault(const pk_context *ctx, const char *error, struct fault *fault)
{
    const struct device *device = &ctx->device;
    *fault = (struct fault){device->hung ? FAULT_HANG : FAULT_LOSS, .is_doubtful = ctx->is_lent};
    TEXT_COPY(fault->why, error);
    if (!proxy_runs(device))
        return device->activity;
    bool is_news = false;
    const struct fault *of_helper = proxy_fault(device, &is_news);
    if (of_helper)
        *fault = *of_helper;
    return is_news;
}

void context_note_loss(pk_context *ctx)
{
    if (!ctx->device.lost || ctx->device.is_inherited || atomic_exchange(&ctx->loss_is_noted, true))
        return;
    char error[ERROR_TEXT_SIZE];
    TEXT_COPY(error, pk_last_error());
    struct fault fault;
    bool is_news = find_fault(ctx, error, &fault);
    os_lock(&ctx->error_lock);
    TEXT_COPY(ctx->loss, fault.why);
    os_unlock(&ctx->error_lock);
    if (is_news) {
        /* It guards the runner, once there are other threads to use that. */
        if (ctx->variants.device)
            os_lock(&ctx->variants.lock);
        faults_learn(&ctx->runner, &fault, (const struct flight_log *)ctx->device.activity);
        if (ctx->variants.device)
            os_unlock(&ctx->variants.lock);
    }
    error_set("%s", error);
}

pk_status pk_context_status(const pk_context *ctx)
{
    REQUIRE(ctx);
    if (!ctx->device.lost)
        return PK_OK;
    const char *backend = backend_names[ctx->route->info.backend],
               *device = ctx->route->info.device;
    if (ctx->device.is_inherited)
        return FAIL(PK_ERROR_LOST, "%s on %s was opened before a fork; open a new context", backend,
                    device);
    os_mutex *lock = (os_mutex *)&ctx->error_lock;
    os_lock(lock);
    error_set("%s on %s was lost in an earlier call; open a new context%s%s", backend, device,
              ctx->loss[0] ? ": " : "", ctx->loss);
    os_unlock(lock);
    return PK_ERROR_LOST;
}
