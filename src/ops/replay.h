/* A private copy of a call that has failed a spot check, to be run again here or in the helper. It
 * has the call's shape, strides and alignment, the values that the check looked at, and zeros
 * elsewhere. Its operands share no memory, unless the call was in place. */
#ifndef PK_REPLAY_H
#define PK_REPLAY_H

#include "ops/conv/conv.h"
#include "ops/hash/hash.h"
#include "ops/sampler.h"
#include "ops/tensor/tensor.h"

/* The call of any op that has spot checks. Each one's sample begins with it. */
union any_call {
    struct gemm_call gemm;
    struct conv_call conv;
    struct tensor_call tensor;
    struct hash_call hash;
};

/* What a spot check keeps from before its sample was picked. The operands may be gone since. */
struct replay_source {
    union any_call call;
    uint64_t budget, random; /* the sampler's */
};

void replay_note_source(struct replay_source *source, const struct op *op, const void *call,
                        const struct sampler *sampler);

/* One block of plain data, which another process of this build can use. */
struct replay;

/* The sample has arrived. NULL without the memory; free it. */
struct replay *replay_create(const struct op *op, const struct replay_source *source,
                             const struct sampler *sampler, const void *sample);
uint64_t replay_bytes(const struct replay *replay);

/* Runs it once, and judges the same part as the spot check did. */
pk_status replay_run(struct track *track, const struct variant *variant,
                     const struct replay *replay);

#endif
