/* Brings a call to its op's `encode`: halves it until every operand fits a binding, and stages
 * those that are on the host. */
#ifndef PK_RUN_H
#define PK_RUN_H

#include "core/op.h"

/* ---- run.c ---- */

/* Refuses, naming the cause, a call that no halving brings within the device's limits. */
pk_status call_check(const struct call *c, const struct device *device);

/* A whole call, on any backend. */
pk_status variant_run(struct track *track, const struct variant *variant, const struct call *c);

/* A part of one, or a call that an op makes for itself. It gives back the scratch memory that it
 * takes. */
pk_status run_part(struct track *track, const struct variant *variant, const struct call *c);

/* The usual way, and its three steps for an op that has a `run` of its own. */
pk_status run_in_parts(struct track *track, const struct variant *variant, const struct call *c);
/* The axis that does most for an operand that is too large, or NO_AXIS. The output goes first. */
unsigned axis_to_cut(const struct call *c, const struct device *device);
/* Each half starts again at the op's `run`. An `encode` may use this for reasons of its own. */
pk_status run_halves(struct track *track, const struct variant *variant, const struct call *c,
                     unsigned axis);
pk_status run_staged(struct track *track, const struct variant *variant, const struct call *c);

/* Where a halving cuts: near the middle, and if possible at a multiple of any tile. */
uint64_t split_point(uint64_t count);

/* The longest span of bytes that one binding covers from any offset. */
uint64_t operand_limit(const struct device *device);
pk_status operand_check(const struct device *device, const char *name, uint64_t bytes);
/* Whether `bytes` of the operand may go into one launch. */
bool operand_fits(struct operand operand, uint64_t bytes, const struct device *device);

/* The operands that go to scratch memory, as a mask: those that are on the host, or span more than
 * a binding. */
unsigned staged_slots(const struct call *c, const struct device *device);
/* Turns the operand into what it will be on the device, and gives the bytes borrowed for that. */
uint64_t foresee_staging(const struct call *c, struct tensor *t, const struct device *device);
/* What any part of the call borrows for staging, at most. */
uint64_t staging_scratch(const struct call *c, const struct device *device);

/* ---- For `encode` ---- */

pk_status tensor_take_scratch(struct track *track, const struct call *c, struct tensor *t);
pk_status take_scratch_binding(struct track *track, uint64_t bytes, struct binding *binding);

/* The binding that covers `bytes` at `place`. It starts `*skip` bytes before, to be aligned. */
struct binding bind_place(struct place place, uint64_t bytes, u32 *skip);
/* Gives the offset of the operand in its binding: in elements, or for blocks in bytes. A kernel's
 * every binding must be bound to something, so the output stands in for an operand that is absent
 * or empty. */
u32 bind_tensor(const struct call *c, const struct tensor *t, struct binding *binding);

/* A task for one of the variant's kernels, still without groups; and the usual launch. */
struct task variant_task(const struct variant *variant, unsigned kernel, void *arguments,
                         const struct binding *bindings);
pk_status variant_launch(struct track *track, const struct variant *variant, unsigned kernel,
                         uint64_t groups, double group_work, void *arguments,
                         const struct binding *bindings);

/* ---- transfer.c ---- */

/* Between two places of an operand. One on the device that faces one on the host is from
 * tensor_like(). Of two on the device, each has at most one size of gap. */
pk_status tensor_move(struct track *track, const struct call *c, const struct tensor *to,
                      const struct tensor *from);

/* The cheaper way to read an operand back from the device: row by row, or its whole span. */
struct readback {
    struct tensor copy;          /* with no data yet */
    uint64_t count, size, pitch; /* of the rows of bytes */
};
struct readback plan_readback(const struct call *c, const struct tensor *t);
/* Gives a copy in new host memory, which is to be freed also after a failure. */
pk_status tensor_fetch(struct track *track, const struct call *c, const struct tensor *t,
                       struct tensor *copy);

#endif
