#include "select/start.h"

#include "base/numbers.h"
#include "base/text.h"
#include "select/forks.h"

#include <math.h>
#include <stdlib.h>

#define SUBMISSION_MS 100
/* Below full duty, short bursts are what a weak power supply or a desktop needs. */
#define DUTY_SUBMISSION_MS 20
#define STALL_TIMEOUTS 3
#define SOFTWARE_SLOWNESS 10
#define MOST_KERNEL_BYTES (256 * MIB)

bool start_may_succeed_later(pk_status status)
{
    return status == PK_ERROR_DRIVER || status == PK_ERROR_UNAVAILABLE || status == PK_ERROR_BUSY ||
           status == PK_ERROR_OUT_OF_MEMORY;
}

void start_pause(unsigned tries_made)
{
    os_sleep(0.005 * (1U << tries_made));
}

void setup_init(struct setup *setup, const struct route_info *route,
                const struct restrictions *restrictions, const struct settings *settings)
{
    *setup = (struct setup){*route,
                            *restrictions,
                            settings->flags,
                            settings->duty,
                            settings->threads,
                            settings->timeout,
                            ""};
    TEXT_COPY(setup->cache, settings->cache);
}

double setup_time_limit(const struct setup *setup, double timeouts)
{
    return setup->timeout * timeouts * (setup->route.type == PK_DEVICE_CPU ? SOFTWARE_SLOWNESS : 1);
}

pk_status route_find_again(struct route_info *route)
{
    struct route_list listed = {0};
    pk_status status = backend_list(route->backend, &listed);
    bool found = false;
    for (size_t i = 0; i < listed.count && !found; i++) {
        found = listed.items[i].key == route->key;
        if (found)
            *route = listed.items[i];
    }
    free(listed.items);
    if (status == PK_OK && !found)
        return FAIL(PK_ERROR_UNAVAILABLE, "the driver no longer lists this device");
    return status;
}

uint32_t features_in_use(const struct route_info *route, const struct restrictions *restrictions)
{
    uint32_t features = (route->features | FEATURES_OF_EVERY_ROUTE) & ~restrictions->disabled;
    if (restrictions->disabled & FEATURE_F16)
        features &= ~(uint32_t)FEATURE_DOT_F16;
    /* The table was measured on these cards, with far more care than a calibration can take. */
    if (route->type == PK_DEVICE_CPU || (route_is_h100_or_h200(route) && !restrictions->rank_as))
        features &= ~(uint32_t)FEATURE_CALIBRATION;
    return features;
}

void assume_of_chip(struct limits *limits, const struct route_info *route,
                    const struct restrictions *restrictions)
{
    enum architecture chip = restrictions->rank_as;
    if (chip)
        limits->like_vendor = chip <= ARCH_BLACKWELL ? VENDOR_ID_NVIDIA
                              : chip <= ARCH_RDNA4   ? VENDOR_ID_AMD
                                                     : VENDOR_ID_INTEL;
    else
        chip = identify(route).architecture;
    /* Fermi and the first Keplers have 63 registers. Vulkan does not tell the Keplers apart. */
    bool few = chip == ARCH_FERMI || (chip == ARCH_KEPLER && route_capability(route) <= 30);
    limits->max_sums = few ? 32 : 0;
    /* 1,024 threads get 64 registers each, and before Turing no uniform ones besides. */
    limits->max_roomy_threads = chip >= ARCH_FERMI && chip < ARCH_TURING ? 512 : 0;
    /* One of Intel's subgroups has 8 KiB of registers at most, which 64 x 32 sums would fill. */
    limits->max_matrix_sums = chip >= ARCH_GEN7 ? 32 : 0;
}

pk_status device_settle_limits(struct device *device, const struct restrictions *restrictions)
{
    struct limits *limits = &device->limits;
    assume_of_chip(limits, device->route, restrictions);
    limits->compute_units += !limits->compute_units;
    limits->max_loop = restrictions->max_loop;
    limits->max_launch = (uint64_t)limits->max_groups * limits->max_groups;
    if (restrictions->max_allocation)
        limits->max_buffer = min_u64(limits->max_buffer, restrictions->max_allocation);
    uint64_t binding = min_u64(limits->max_buffer, limits->max_binding);
    if (binding < LEAST_BINDING)
        return FAIL(PK_ERROR_UNSUPPORTED, "a buffer may have %" PRIu64 " bytes, and %u are needed",
                    binding, LEAST_BINDING);
    return limits->max_groups ? PK_OK : FAIL(PK_ERROR_DRIVER, "the driver allows no work group");
}

pk_status device_init(struct device *device, const struct backend *backend,
                      const struct setup *setup, const struct log *log, const struct loan *loan)
{
    const struct restrictions *restrictions = &setup->restrictions;
    double milliseconds = setup->duty < 100 ? DUTY_SUBMISSION_MS : SUBMISSION_MS;
    if (restrictions->max_submission_ms)
        milliseconds = fmin(milliseconds, restrictions->max_submission_ms);
    *device = (struct device){
        .backend = backend,
        .route = &setup->route,
        .log = log,
        .loan = loan,
        .features = features_in_use(&setup->route, restrictions),
        .spin = setup->flags & PK_OPTION_SPIN,
        .pacing = {.submission_seconds = milliseconds * 1e-3,
                   /* The caller's own work may hold ours up for any time. */
                   .stall_seconds = loan ? INFINITY : setup_time_limit(setup, STALL_TIMEOUTS),
                   .duty = setup->duty},
    };
    os_mutex_init(&device->pacing.lock);
    os_mutex_init(&device->holdings.lock);
    if (backend->load)
        forks_watch(device);
    device->threads = threads_create(setup->threads ? setup->threads : os_cpu_count());
    return device->threads ? PK_OK : FAIL_HOST_MEMORY();
}

pk_status device_start(struct device *device, struct setup *setup, struct cache *cache,
                       const struct log *log, const struct loan *loan, unsigned tries)
{
    TRY(forks_check_driver(setup->route.backend));
    TRY(device_init(device, backend_get(setup->route.backend), setup, log, loan));
    device->cache = cache;
    if (!(setup->flags & PK_OPTION_NO_CACHE) && device->backend->load)
        cache_open(cache, setup->cache, "kernels", log);
    cache->most_bytes = MOST_KERNEL_BYTES;
    for (unsigned tried = 1;; tried++) {
        pk_status status = route_find_again(&setup->route);
        if (status == PK_OK)
            status = device->backend->open(device);
        if (status == PK_OK)
            status = device_settle_limits(device, &setup->restrictions);
        if (tried >= tries || !start_may_succeed_later(status))
            return status;
        device->backend->close(device);
        device->native = NULL;
        start_pause(tried);
    }
}

void device_stop(struct device *device)
{
    if (!device->backend)
        return;
    forks_unwatch(device);
    if (!device->hung)
        device->backend->close(device);
    threads_destroy(device->threads);
    os_mutex_destroy(&device->pacing.lock);
    os_mutex_destroy(&device->holdings.lock);
    device->backend = NULL;
}
