/* A private copy of a call that has failed a spot check, to be run again here or in the helper. It
 * has the call's shape, strides and alignment, the values that the check looked at, and zeros
 * elsewhere. Its operands share no memory, unless the call was in place. */
#ifndef PK_REPLAY_H
#define PK_REPLAY_H

#include "core/sample.h"

/* One block of plain data, which another process of this build can use. */
struct replay;

/* The sample of the call has arrived; the call's own operands may be gone. NULL without the memory;
 * free it. */
struct replay *replay_create(const struct call *c, struct sample *sample);
/* For a call that may have ended its device: all zeros, and not judged. NULL too if it is large. */
struct replay *replay_of_shape(const struct call *c);
uint64_t replay_bytes(const struct replay *replay);

/* Runs it once, and judges the same part as the spot check did. */
pk_status replay_run(struct track *track, const struct variant *variant,
                     const struct replay *replay);

#endif
