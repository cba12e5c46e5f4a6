/* The tower's seeded weights and its inputs, on the host. Channels are the last axis of each. */
#ifndef EXAMPLES_GO_MODEL_H
#define EXAMPLES_GO_MODEL_H

#include "shape.h"

#define SIDE 19 /* of the largest board; a smaller one lies in the top left corner */
#define POINTS (SIDE * SIDE)
#define FEATURES 22 /* of a point; the first is 1 on the board, and all are 0 off it */

struct array {
    float *values;
    struct shape shape;
};

/* Batch normalization, folded. */
struct go_norm {
    struct array scale, bias;
};

/* In a block that pools, the last channels of conv1 become a bias for the others, and only those go
 * on to conv2. The scale of norm2 is folded into `pool_weights`. */
struct go_block {
    uint64_t pooled_channels; /* 0 in a plain block */
    struct go_norm norm1, pool_norm, norm2;
    struct array conv1, conv2; /* filters, height, width, channels */
    struct array pool_weights; /* other channels, 3 * pooled_channels */
};

struct go_model {
    uint64_t block_count, channels;
    struct array input_conv;
    struct go_block *blocks;
    struct go_norm final_norm;
};

struct go_position {
    int side;
    float features[POINTS * FEATURES];
};

/* A number below `limit`. Any value will do as the first state. */
uint32_t random_below(uint64_t *state, uint32_t limit);

struct go_model go_model_create(uint64_t blocks, uint64_t channels, uint64_t *random);
void go_model_free(struct go_model *model);
void go_position_fill(struct go_position *position, int side, uint64_t *random);

/* Gives `visit` each of the model's arrays, with its name. */
typedef void (*go_visit_fn)(void *user, const char *name, struct array array);
void go_model_visit(struct go_model *model, go_visit_fn visit, void *user);

#endif
