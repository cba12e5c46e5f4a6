/* A forked child has a copy of its parent's drivers without their threads, and its parent's very
 * helpers. It must use neither. */
#ifndef PK_FORKS_H
#define PK_FORKS_H

#include "backend/backend.h"

/* In a child, a device that is watched is lost and hung, so nothing reaches its backend. */
void forks_watch(struct device *device);
void forks_unwatch(struct device *device);

/* Before this process calls a driver. Fails if a parent had loaded it. */
pk_status forks_check_driver(pk_backend backend);

#endif
