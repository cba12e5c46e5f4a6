/* The objects behind the public handles. Each keeps its context alive.
 *
 * An entry point that may compute, print a number or reach a driver begins with
 * USE_DEFAULT_FLOAT_MODE(). call_run() and call_plan() do that for the operations. */
#ifndef PK_API_H
#define PK_API_H

#include "api/spot_checker.h"
#include "core/request.h"
#include "os/float_mode.h"
#include "portkern_bundle.h"
#include "select/faults.h"
#include "select/machine.h"
#include "select/variants.h"

#define REMEMBERED_CHOICES 64

/* Where calls on host memory may go instead; see failover.c. */
enum detour {
    DETOUR_CPU,
    DETOUR_NEXT,
    DETOUR_COUNT
};

struct pk_queue {
    pk_context *ctx;
    struct track *track;
    const struct row *pinned; /* see lab.h */
    struct remembered {
        uint64_t shape;
        const struct variant *variant;
    } choices[REMEMBERED_CHOICES]; /* weighing every row takes as long as a launch */
    struct spot_checker spot_checker;
    pk_recording *recording; /* that is being made */
    double canary_due;       /* see ops/ethash/search.c */
    bool has_work;           /* that was queued, and has not been waited for */
    pk_queue *detours[DETOUR_COUNT];
    char *spare; /* a copy of the output that the running call updates */
    size_t spare_size;
    const char *last_copy; /* the kernel of the last copy within the device; NULL: the driver */
    pk_call_info last_call;
    char error[ERROR_TEXT_SIZE];
};

struct pk_context {
    atomic_uint references;
    pk_machine *machine;
    const struct route *route;
    struct setup setup;
    bool is_lent;
    struct loan loan;
    struct cache cache;
    struct device device;
    struct step_runner runner;
    struct variants variants;
    pk_limits limits;
    pk_queue default_queue;

    bool fails_over;
    const struct route *cpu_route; /* if small calls may go there */
    struct cpu_power cpu_power;
    os_mutex detour_lock;
    pk_context *detours[DETOUR_COUNT];

    struct mark *mark; /* if the driver is in this process */
    atomic_bool loss_is_noted;

    os_mutex error_lock;
    char error[ERROR_TEXT_SIZE], loss[ERROR_TEXT_SIZE];
};

/* ---- context.c ---- */

pk_status context_open(pk_machine *machine, const struct route *route, pk_context **out);
/* The same, unless the route is blocked or ruled out. `loan` may be NULL, and is copied. */
pk_status context_open_if_ranked(pk_machine *machine, const struct route *route,
                                 const struct loan *loan, pk_context **out);
/* The kernels that a program cannot do without. */
struct needs {
    const pk_kernel *const *kernels;
    size_t count;
};
/* Opens the first route that will and meets the needs, from `rank` on. If all fail, the result is
 * the failure of the first. With `wary`, it stops when the machine turns out to be outdated. */
pk_status context_open_from(pk_machine *machine, int rank, bool wary, struct needs needs,
                            pk_context **out);

pk_context *context_retain(pk_context *ctx);
void context_release(pk_context *ctx);

/* Every entry point passes its result through one of these. A failure is kept on the handles and
 * logged, and a lost route is noted. The handle may be NULL. */
pk_status context_report(pk_context *ctx, pk_status status);
pk_status queue_report(pk_queue *queue, pk_status status);
/* For the part of a call that ran on a second context. Its loss is not the first one's. */
static inline pk_status report_for_other(pk_context *other, pk_status status)
{
    return context_report(other, status) == PK_ERROR_LOST
               ? FAIL(PK_ERROR_UNAVAILABLE, "the other context is lost: %s", pk_last_error())
               : status;
}

/* ---- bundle.c ---- */

pk_status context_require_kernel(pk_context *ctx, const pk_kernel *kernel,
                                 const struct variant **variant);

/* ---- loss.c ---- */

/* If the route is lost, learns from that, once. It may take seconds, and no lock may be held. */
void context_note_loss(pk_context *ctx);

/* ---- buffer.c ---- */

/* Takes over the reference to `made.buffer`, also if it fails. */
pk_status buffer_hand_out(pk_buffer made, pk_buffer **out);
/* Between two buffers, of which at most one is on the host. */
pk_status queue_copy(pk_queue *queue, struct place to, struct place from, uint64_t bytes);

/* ---- queue.c ---- */

pk_status queue_start(pk_queue *queue, pk_context *ctx);
void queue_stop(pk_queue *queue); /* waits first */
pk_status queue_create(pk_context *ctx, pk_queue **queue);
/* Takes over the track, also if it fails. */
pk_status queue_on_track(pk_context *ctx, struct track *track, pk_queue **queue);

/* Waits for all of the queue's work, and reports what its spot check has found. */
pk_status queue_drain(pk_queue *queue, double seconds);
/* The same before a call that needs no device, and so goes on when the route is lost. */
pk_status queue_drain_if_alive(pk_queue *queue);

/* ---- machine.c ---- */

pk_status read_options(const pk_options *given, pk_options *options);
/* Copies the text of a failure to where the options ask for it. */
pk_status options_report(const pk_options *options, pk_status status);

/* ---- call.c: what the operations have in common ---- */

/* After a failure for want of memory, reclaims all that it can and says whether there was any. An
 * allocation does that by itself. But drivers also allocate to load a kernel, or when a buffer is
 * first used, and a call may have taken a far larger piece of its pool than it needs. */
bool worth_another_try(pk_context *ctx, pk_status *status);

/* Runs it on the queue's own route. */
pk_status request_run(pk_queue *queue, const struct request *request);
/* failover.c: runs one that is wholly on host memory on whichever route can. */
pk_status request_run_anywhere(pk_queue *queue, const struct request *request);

/* call_run() for a descriptor that is not the op's own. */
pk_status call_run_as(pk_queue *queue, const struct op *op,
                      pk_status (*describe)(const void *desc, struct request *request),
                      const void *desc);

/* False once it has failed, or no longer fits. */
bool variant_is_in_use(const pk_context *ctx, const struct variant *variant);
/* Runs a recorded call. If its variant is out of use, another takes its place, or else the call is
 * composed. */
pk_status call_repeat(pk_queue *queue, const struct call *c, const struct variant **variant);

/* ---- recording.c ---- */

pk_status refuse_while_recording(const pk_queue *queue, const char *what);
pk_status recording_add_call(pk_recording *recording, const struct variant *variant,
                             const struct call *c);
pk_status recording_add_copy(pk_recording *recording, struct place to, struct place from,
                             uint64_t bytes);
struct recording_mark {
    size_t entries, buffers;
};
struct recording_mark recording_mark(const pk_recording *recording);
void recording_return_to(pk_recording *recording, struct recording_mark mark);
/* Frees the one that the queue is making, if any. */
void recording_abandon(pk_queue *queue);

/* ---- plan.c ---- */

/* call_plan() for that row, or with NULL for the best one. */
pk_status plan_for_row(pk_context *ctx, const struct op *op, const void *desc,
                       const struct row *row, pk_plan **plan);

#endif
