/* A model on a device: its plans, its constants, and the memory for the largest batch. */
#ifndef KATAGO_NETWORK_H
#define KATAGO_NETWORK_H

#include "model.h"

/* What the sum of a channel over a board is multiplied by, when it is pooled. */
#define POOL_FACTORS 3

/* The inputs come first. Each step of the trunk reads one of the two WORK buffers and writes the
 * other, and each step on whole boards does so with the ROW buffers. */
enum slot {
    SLOT_SPATIAL, /* these three are as in katago_batch */
    SLOT_GLOBAL,
    SLOT_METADATA,
    SLOT_FACTORS,
    INPUT_SLOTS,
    SLOT_FEATURES = INPUT_SLOTS,
    SLOT_MASK,
    SLOT_KEY_MASK,
    SLOT_WORK_A,
    SLOT_WORK_B,
    SLOT_ROW_A,
    SLOT_ROW_B,
    SLOT_START, /* what the global features add to each point */
    SLOT_OUTPUTS,
    SLOT_STREAMS, /* the trunk's, and then one for each depth of nesting */
    SLOT_COUNT = SLOT_STREAMS + DEEPEST_NEST + 1
};

struct network {
    pk_context *ctx;
    const katago_model *model;
    katago_options options;
    pk_type type; /* of the trunk */
    float shrink; /* the trunk's values are this many times the model's */

    uint32_t operations; /* the tensor operations that it uses */
    pk_plan **plans;     /* in the order of their use */
    size_t plan_count;
    uint64_t scratch_bytes; /* the most that any of them takes */
    pk_buffer *constants;
    pk_buffer *buffers[SLOT_COUNT];
    uint64_t bytes[SLOT_COUNT];
};

/* Only the top left corner of each position is computed, as far as its largest board reaches. */
struct batch_shape {
    uint32_t count, height, width;
    bool has_mask;  /* some board does not fill that corner */
    uint32_t first; /* of its positions, if it is the second half of a batch */
};

/* Where the part of a slot starts that is for such a batch, in bytes. */
static inline uint64_t katago_slot_start(const struct network *net, enum slot slot,
                                         struct batch_shape shape)
{
    return net->bytes[slot] / net->options.max_batch * shape.first;
}

/* Where a batch's outputs start in SLOT_OUTPUTS, in floats. Each has a row for each position, and
 * its channels last. */
struct outputs {
    uint64_t moves, pass, value, score, ownership;
    uint64_t start, end; /* all between them are finite, unless something has overflowed */
};

/* It compiles all that a batch can need. After a failure, free the network all the same. */
pk_status katago_network_create(struct network *net, pk_context *ctx, pk_queue *queue,
                                const katago_model *model, katago_options options);
void katago_network_free(struct network *net);

/* For boards that reach so far. Few shapes are used, so that few recordings are. */
struct batch_shape katago_batch_shape(const katago_options *options, uint32_t count, uint32_t side);

/* Queues the steps from the inputs' slots to SLOT_OUTPUTS. */
pk_status katago_network_run(struct network *net, pk_queue *queue, struct batch_shape shape,
                             struct outputs *outputs);

#endif
