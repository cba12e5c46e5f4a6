/* A backend that runs any other in the helper. README.md says how. */
#ifndef PK_PROXY_H
#define PK_PROXY_H

#include "select/faults.h"
#include "select/helper.h"

/* ---- proxy.c: in the caller ---- */

/* As device_start(), in a helper like that one. Sets `*has_helper` unless none will run. */
pk_status proxy_start(struct device *device, struct setup *setup, const struct log *log,
                      const struct helper *helper, bool *has_helper);

bool proxy_runs(const struct device *device);
/* Why the helper has ended, or NULL while it has not. Of the devices that share it, only the first
 * to ask gets `*is_news`. */
const struct fault *proxy_fault(const struct device *device, bool *is_news);

/* ---- server.c: in the helper ---- */

/* Returns only if it cannot start. */
void proxy_serve(void);

#endif
