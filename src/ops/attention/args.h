/* The argument block of the attention kernels; valid as C, CUDA, OpenCL C and GLSL.
 *
 * A row is one query of one head. The heads that share a key head make a family. Its rows are
 * numbered with the head running fastest, so that a tile of them reads each key once for all its
 * heads. */
#include "ops/blocks/args.h"

#define ATTENTION_THREADS 128u /* of the kernels in the dialect */
#define LARGEST_HEAD 256u

/* Its offset and steps count bytes. The steps are those of the batch, the key heads and the
 * keys. */
struct cache_operand {
    u32 form, steps[3];
};

/* The block has all the 128 bytes that a launch may take, so the small fields share words. */
struct attention_args {
    u32 first_group;
    u32 queries, keys, batch;
    u32 heads, sizes; /* see below */
    u32 later;        /* queries of the whole call that come after these */
    float scale, soft_cap;
    STRUCT tensor_operand q, mask, y; /* the batch, the key heads, the family and the queries */
    STRUCT cache_operand k, v;
};

#define FAMILY(args) ((args).heads % 65536u)
#define KEY_HEADS(args) ((args).heads >> 16)
#define HEAD_SIZE(args) ((args).sizes % 256u + 1u)
#define VALUE_SIZE(args) (((args).sizes >> 8 & 255u) + 1u)
#define SPLITS(args) ((args).sizes >> 16)

/* The spare byte of three forms is 0 if a short operand is absent, and else its offset plus 1. */
#define SPARE_BYTE(form) ((form) >> 8 & 255u)
#define SLOPES_AT(args) SPARE_BYTE((args).q.form)
#define SINKS_AT(args) SPARE_BYTE((args).k.form)
#define LENGTHS_AT(args) SPARE_BYTE((args).v.form)
#define HAS_MODE(args, bit) ((SPARE_BYTE((args).y.form) & (bit)) != 0u)
#define ATTENTION_CAUSAL 1u
#define ATTENTION_ONE_LENGTH 2u
#define ATTENTION_PARTIAL 4u      /* the results go to `combine` */
#define ATTENTION_MASK_VECTORS 8u /* every row of the mask starts on a vector */

/* Scratch memory has a record for each split of each row: its sums of values, and a vector with its
 * largest logit and its sum of weights. For the kernel in the dialect, a record for each row
 * follows: its query, and a vector with its slope and its sequence's length. In vectors: */
#define RECORD_VECTORS(size) (((size) + 3u) / 4u + 1u)

/* A group notes which chunks of its keys the mask keeps anything of, and which it adds anything
 * to. */
#define MASK_CHUNKS 128u
#define MASK_FLOATS (2u * MASK_CHUNKS)

#define WEIGHTS_PITCH(rows) ((rows) + 4u)
#define TILE_FLOATS(rows)                                                                          \
    (MASK_FLOATS + (rows) * (LARGEST_HEAD + 4u) + ATTENTION_THREADS * (WEIGHTS_PITCH(rows) + 1u))
