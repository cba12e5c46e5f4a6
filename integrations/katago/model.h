/* A network as its file describes it. */
#ifndef KATAGO_MODEL_H
#define KATAGO_MODEL_H

#include "katago.h"

#define WORD_SIZE 256
#define DEEPEST_NEST 4
#define POOLED_PER_CHANNEL 3
#define VALUE_CHANNELS 3

/* A convolution. A matrix is one of 1 x 1. */
struct filter {
    uint32_t rows, columns, row_dilation, column_dilation;
    uint32_t in, out;     /* 0 if the filter is absent */
    const float *weights; /* (rows, columns, in, out) */
};

enum norm_kind {
    NORM_FIXED,     /* batch normalisation, whose statistics are in the scale and the bias */
    NORM_RMS_POINT, /* by the channels of each point */
    NORM_RMS_BOARD, /* by all the values on a board */
};

/* activation(normalised x * scale + bias), by channel. The scale or the bias may be NULL. */
struct norm {
    enum norm_kind kind;
    uint32_t channels;
    float epsilon;
    const float *scale, *bias;
    pk_activation activation;
};

/* A filter, and then its norm. */
struct branch {
    struct filter filter;
    struct norm norm;
};

/* The channels of `pooled` are pooled over the board, and mixed into a bias for those of `main`. */
struct mixing {
    struct branch main, pooled;
    struct filter mix;
};

struct attention {
    uint32_t heads, key_heads, key_size, value_size;
    struct filter queries, keys, values;
    /* (key_heads, key_size / 2, 2): the angle by which a pair of values turns for each step to the
     * right, and for each step down. NULL if they do not turn. */
    const float *turns;
};

/* The blocks of a nested bottleneck stand between one that opens a stream for them, and one that
 * closes it. */
enum block_kind {
    BLOCK_ORDINARY,
    BLOCK_POOLING,
    BLOCK_OPEN,
    BLOCK_CLOSE,
    BLOCK_ATTENTION,
    BLOCK_FEED_FORWARD,
};

/* Each normalises the stream, computes what its kind says, and adds `last` of that to a stream. */
struct block {
    enum block_kind kind;
    struct norm norm;
    struct mixing middle; /* an ordinary block has only its main branch */
    struct attention attention;
    struct filter gate, gated; /* of a feed-forward block: silu(gate) * gated */
    struct filter last;
};

struct katago_model {
    katago_info info;
    char name[WORD_SIZE];

    struct filter spatial, global;
    struct branch metadata[2];
    struct filter metadata_last;
    struct block *blocks;
    size_t block_count;
    struct norm tip;

    struct mixing policy;
    struct filter moves;
    struct branch pass; /* absent before version 15 */
    struct filter pass_last;

    struct branch value, value_middle, outcome, score;
    struct filter ownership;

    struct floats *arrays; /* all that the pointers above point into */
};

#endif
