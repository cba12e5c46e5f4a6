/* A check calls no driver itself. Workers, as in run/worker.h, share the parts of each route's
 * suite. Each goes through the whole list, and runs the parts that it is the first to claim. It
 * says:
 *
 *     opened   that its route has opened; if not, `done` says why
 *     claim    the `part` that it has come to, and its `variant`; the answer is `granted` or not
 *     case     the `label` of the case that it begins
 *     end      that it has been through all `parts`
 *
 * The last three also carry what has `passed` and `failed` since its last message. */
#ifndef PORTBENCH_CHECK_CREW_H
#define PORTBENCH_CHECK_CREW_H

#include "check/check.h"
#include "portbench.h"

#define MAX_JOBS 256

/* Given each seat's report once, in the testbed's order. The seat's status says if it opened. */
typedef void (*checked_fn)(void *user, const struct seat *seat, const struct check_report *report);

/* Counts it as a failure if the seat's status says that its driver is broken. */
void check_unopened(const struct seat *seat, struct check_report *report);

/* Checks all seats, with at most `jobs` workers at a time. */
pk_status crew_check(const struct arguments *arguments, const struct testbed *bed,
                     const struct check_options *options, unsigned jobs, checked_fn checked,
                     void *user);

#endif
