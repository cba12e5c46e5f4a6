/* Opening a route's device, in the caller or in the helper. */
#ifndef PK_START_H
#define PK_START_H

#include "backend/backend.h"
#include "select/quirks.h"
#include "select/settings.h"

/* Some drivers start only now and then. */
#define START_TRIES 5
bool start_may_succeed_later(pk_status status);
void start_pause(unsigned tries_made);

/* All that opening depends on. It is plain data, and is sent to the helper as it is. */
struct setup {
    struct route_info route;
    struct restrictions restrictions;
    uint32_t flags;
    unsigned duty, threads;
    double timeout;
    char cache[OS_PATH_MAX];
};

void setup_init(struct setup *setup, const struct route_info *route,
                const struct restrictions *restrictions, const struct settings *settings);

/* A software driver compiles and computes on a CPU that others use too, so it gets longer. */
double setup_time_limit(const struct setup *setup, double timeouts);

uint32_t features_in_use(const struct route_info *route, const struct restrictions *restrictions);
/* Sets the limits that follow from the generation of the chip, and that no driver tells. */
void assume_of_chip(struct limits *limits, const struct route_info *route,
                    const struct restrictions *restrictions);

/* A description comes from the record or another process, so it has no handle. This loads the
 * driver and gives it one. */
pk_status route_find_again(struct route_info *route);

/* Loads the driver, finds the route again and opens it. The device points to `setup`, `cache`,
 * `log` and `loan`, which may be NULL. After a failure too, call device_stop(). */
pk_status device_start(struct device *device, struct setup *setup, struct cache *cache,
                       const struct log *log, const struct loan *loan, unsigned tries);
/* Its first and last parts, which touch no driver. */
pk_status device_init(struct device *device, const struct backend *backend,
                      const struct setup *setup, const struct log *log, const struct loan *loan);
pk_status device_settle_limits(struct device *device, const struct restrictions *restrictions);
/* Does nothing to a device that is all zeros. */
void device_stop(struct device *device);

#endif
