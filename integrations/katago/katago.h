/* KataGo's networks on portkern.
 * SPDX-License-Identifier: MIT
 *
 *     katago_model_load("network.bin.gz", &model);
 *     katago_evaluator_create(ctx, model, &(katago_options){19, 19, 16, true}, &evaluator);
 *     const katago_batch *batch = katago_evaluator_batch(evaluator);
 *     ... write the features of `count` positions to batch->spatial and batch->global ...
 *     katago_evaluate(evaluator, count);
 *     ... read batch->policy, batch->value, batch->score and batch->ownership ...
 *
 * After a failure, katago_last_error() names the cause, and a handle that was to come out is NULL.
 * Freeing NULL does nothing. */
#ifndef PORTKERN_KATAGO_H
#define PORTKERN_KATAGO_H

#include <portkern.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct katago_model katago_model;         /* in host memory; read-only and thread-safe */
typedef struct katago_evaluator katago_evaluator; /* a model on a device; one thread at a time */

/* Valid until this thread's next call of a function below. Never NULL. */
const char *katago_last_error(void);

/* ---- Models ---- */

typedef struct katago_info {
    const char *name;
    uint32_t version;
    uint64_t parameters;
    /* The sizes of katago_batch's arrays. Only the networks that imitate people have metadata. */
    uint32_t spatial_features, global_features, metadata_features;
    uint32_t policy_channels, score_channels;
    /* The file's own numbers for turning the score channels into points, under KataGo's names. */
    float td_score_multiplier, score_mean_multiplier, score_stdev_multiplier, lead_multiplier;
    float variance_time_multiplier, shortterm_value_error_multiplier;
    float shortterm_score_error_multiplier;
    bool prefers_pass_alive_under_suicide_rules;
} katago_info;

/* Reads a network in the binary or the text form, packed by gzip or not, whatever its name. A file
 * that is damaged or is no network is PK_ERROR_INVALID. A version or a layer that this library does
 * not know is PK_ERROR_UNSUPPORTED. */
pk_status katago_model_load(const char *path, katago_model **model);
/* Free its evaluators first. */
void katago_model_free(katago_model *model);
const katago_info *katago_model_info(const katago_model *model);

/* ---- Evaluating ---- */

#define KATAGO_LARGEST_SIDE 64
#define KATAGO_LARGEST_BATCH 1024
/* The logit of a move that is not on the board. */
#define KATAGO_OFF_BOARD (-10000.0F)

typedef struct katago_options {
    uint32_t width, height; /* of the largest board */
    uint32_t max_batch;
    bool f16; /* compute the trunk in f16, for as long as its values fit */
} katago_options;

/* Each array has a row for each position, of the shape that is given here. `points` is height x
 * width. A smaller board lies in the top left corner, and the first spatial feature is 1 on it and
 * 0 elsewhere. The outputs are the network's own, for the player to move, before any softmax or
 * tanh. */
typedef struct katago_batch {
    float *spatial;         /* (spatial_features, points) */
    float *global;          /* (global_features) */
    float *metadata;        /* (metadata_features) */
    const float *policy;    /* (policy_channels, points + 1); the pass comes last */
    const float *value;     /* (3): a win, a loss, and no result */
    const float *score;     /* (score_channels) */
    const float *ownership; /* (points); 0 off the board */
} katago_batch;

/* Copies the weights to the device and compiles every kernel that a batch can need. The evaluator
 * has queues of its own, so several may share a context. */
pk_status katago_evaluator_create(pk_context *ctx, const katago_model *model,
                                  const katago_options *options, katago_evaluator **evaluator);
void katago_evaluator_free(katago_evaluator *evaluator);

/* The arrays have max_batch rows, and stay where they are until the evaluator is freed. */
const katago_batch *katago_evaluator_batch(const katago_evaluator *evaluator);

/* Evaluates the first `count` positions, and returns when their outputs are there. Those are always
 * finite. If a value overflows f16, the evaluator changes to f32 for good, and starts the batch
 * again. After a failure the outputs are as they were. */
pk_status katago_evaluate(katago_evaluator *evaluator, uint32_t count);
bool katago_evaluator_uses_f16(const katago_evaluator *evaluator);

#ifdef __cplusplus
}
#endif

#endif
