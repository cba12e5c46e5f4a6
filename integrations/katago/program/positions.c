/* Positions from .npy files, and what the network says of them as JSON. */
#include "program.h"

#include "support/arrays.h"
#include "support/fail.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_BATCH 32

/* The global features that say whether the rules let a game end with no result. */
#define FEATURE_SUPERKO 6
#define FEATURE_TERRITORY 9

enum {
    SCORE_MEAN = 0,
    SCORE_LEAD = 2
};

struct positions {
    size_t count;
    uint32_t height, width;
    float *spatial, *global, *metadata;
};

/* For the player to move. */
struct verdict {
    double win, loss, score, lead;
};

static void read_spatial(const char *path, uint32_t features, struct positions *p)
{
    struct float_file file = float_file_open(path);
    unsigned rank = file.array.rank;
    const uint64_t *shape = file.array.shape + (rank == 4);
    if (rank < 3 || rank > 4 || shape[0] != features) {
        char needed[64];
        snprintf(needed, sizeof needed, "(positions, %" PRIu32 ", height, width)", features);
        float_file_refuse_shape(&file, needed);
    }
    if (!file.array.count)
        fail_file(path, "has no positions, or their boards have no points");
    if (shape[1] > KATAGO_LARGEST_SIDE || shape[2] > KATAGO_LARGEST_SIDE)
        fail_file(path, "has boards of %" PRIu64 " x %" PRIu64 ", and the limit is %d", shape[1],
                  shape[2], KATAGO_LARGEST_SIDE);
    p->count = rank == 4 ? file.array.shape[0] : 1;
    p->height = (uint32_t)shape[1];
    p->width = (uint32_t)shape[2];
    p->spatial = float_file_read(&file, file.array.count / p->count);
}

/* KataGo writes further axes of extent 1, and a single position may have no axis of its own. */
static float *read_rows(const char *path, uint64_t rows, uint64_t columns)
{
    struct float_file file = float_file_open(path);
    const struct npy_array *a = &file.array;
    bool is_one_row = a->rank == 1 && rows == 1;
    if (a->count != rows * columns || (!is_one_row && (a->rank < 2 || a->shape[1] != columns)))
        float_file_refuse_shape(&file, shape_text(SHAPE(rows, columns)).text);
    return float_file_read(&file, columns);
}

static struct positions read_positions(const katago_info *info, const struct position_files *files)
{
    struct positions p = {0};
    if (!info->metadata_features != !files->metadata)
        fail(EXIT_BAD_INPUT,
             files->metadata ? "%s takes no metadata" : "%s imitates people, and needs --metadata",
             info->name);
    read_spatial(files->spatial, info->spatial_features, &p);
    p.global = read_rows(files->global, p.count, info->global_features);
    if (files->metadata)
        p.metadata = read_rows(files->metadata, p.count, info->metadata_features);
    return p;
}

static struct verdict verdict_of(const katago_info *info, const katago_batch *batch, size_t i)
{
    const float *value = batch->value + 3 * i, *score = batch->score + i * info->score_channels,
                *global = batch->global + i * info->global_features;
    bool must_end = info->global_features > FEATURE_TERRITORY && global[FEATURE_SUPERKO] != 0 &&
                    global[FEATURE_TERRITORY] == 0;
    double none = must_end ? -INFINITY : value[2], largest = fmax(fmaxf(value[0], value[1]), none);
    double win = exp(value[0] - largest), loss = exp(value[1] - largest),
           all = win + loss + exp(none - largest), ends = (win + loss) / all;
    return (struct verdict){win / all, loss / all,
                            ends * score[SCORE_MEAN] * info->score_mean_multiplier,
                            ends * score[SCORE_LEAD] * info->lead_multiplier};
}

static void print_list(const char *key, const float *values, size_t count)
{
    printf("\"%s\": [", key);
    for (size_t i = 0; i < count; i++)
        printf("%s%.9g", i ? ", " : "", values[i]);
    printf("]");
}

static void copy_rows(float *to, const float *from, size_t first, size_t count, size_t each)
{
    if (each)
        memcpy(to, from + first * each, count * each * sizeof *to);
}

void print_positions(const katago_model *model, const struct position_files *files, bool f16)
{
    const katago_info *info = katago_model_info(model);
    struct positions p = read_positions(info, files);
    size_t points = (size_t)p.height * p.width, moves = points + 1;
    uint32_t most = p.count < LARGEST_BATCH ? (uint32_t)p.count : LARGEST_BATCH;
    pk_context *ctx = NULL;
    katago_evaluator *evaluator = NULL;
    check(pk_open(NULL, &ctx));
    check_katago(katago_evaluator_create(
        ctx, model, &(katago_options){p.width, p.height, most, f16}, &evaluator));
    const katago_batch *batch = katago_evaluator_batch(evaluator);

    /* Nothing is printed before all is known, so a failure leaves no half of a list. */
    float *policy = allocate(p.count * moves, sizeof *policy),
          *ownership = allocate(p.count * points, sizeof *ownership);
    struct verdict *verdicts = allocate(p.count, sizeof *verdicts);
    for (size_t first = 0; first < p.count; first += most) {
        size_t count = p.count - first < most ? p.count - first : most;
        copy_rows(batch->spatial, p.spatial, first, count, info->spatial_features * points);
        copy_rows(batch->global, p.global, first, count, info->global_features);
        copy_rows(batch->metadata, p.metadata, first, count, info->metadata_features);
        pk_status status = katago_evaluate(evaluator, (uint32_t)count);
        if (status == PK_ERROR_INVALID && first)
            fail(EXIT_BAD_INPUT, "in the batch from position %zu on: %s", first,
                 katago_last_error());
        check_katago(status);
        for (size_t i = 0; i < count; i++) {
            copy_rows(policy + (first + i) * moves, batch->policy, i * info->policy_channels, 1,
                      moves);
            verdicts[first + i] = verdict_of(info, batch, i);
        }
        for (size_t i = 0; i < count * points; i++)
            ownership[first * points + i] = tanhf(batch->ownership[i]);
    }
    if (f16 && !katago_evaluator_uses_f16(evaluator))
        fprintf(stderr, "katago_net: this network overflows f16, so f32 took over\n");

    for (size_t i = 0; i < p.count; i++) {
        const struct verdict *v = &verdicts[i];
        printf("%s{\"win\": %.9g, \"loss\": %.9g, \"score\": %.9g, \"lead\": %.9g, ",
               i ? ",\n " : "[", v->win, v->loss, v->score, v->lead);
        print_list("policy", policy + i * moves, moves);
        printf(", ");
        print_list("ownership", ownership + i * points, points);
        printf("}");
    }
    printf("]\n");

    free(policy), free(ownership), free(verdicts);
    free(p.spatial), free(p.global), free(p.metadata);
    katago_evaluator_free(evaluator);
    pk_close(ctx);
}
