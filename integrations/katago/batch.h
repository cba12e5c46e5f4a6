/* A batch on the host: checking its inputs, and laying out its outputs. */
#ifndef KATAGO_BATCH_H
#define KATAGO_BATCH_H

#include "network.h"

struct host_batch {
    katago_batch shown;
    const katago_info *info;
    katago_options options;
    pk_buffer *inputs[INPUT_SLOTS]; /* pinned; NULL for one that the model lacks */
    uint64_t row_floats[INPUT_SLOTS];
    float *policy, *value, *score, *ownership;
};

/* After a failure, free the batch all the same. */
pk_status katago_batch_create(struct host_batch *b, pk_context *ctx, const katago_info *info,
                              katago_options options);
void katago_batch_free(struct host_batch *b);

/* Checks the boards of the first `count` positions, finds their shape, and writes their factors for
 * pooling. */
pk_status katago_batch_read(struct host_batch *b, uint32_t count, struct batch_shape *shape);
pk_status katago_batch_check(const struct host_batch *b, uint32_t count); /* that all is finite */
/* From a copy of SLOT_OUTPUTS. */
void katago_batch_write(struct host_batch *b, struct batch_shape shape, const float *found,
                        const struct outputs *outputs);

bool katago_all_finite(const float *values, uint64_t count);

#endif
