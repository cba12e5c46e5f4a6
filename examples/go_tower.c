/* The trunk of a Go network in KataGo's style: pre-activation residual blocks on masked boards,
 * some with a bias from global pooling.
 *
 * Two threads share the weights and plans. Each has its own queue and activations, sends batches of
 * changing size, and compares every output with a reference from the CPU. */
#include <portkern.h>

#include "support/card.h"
#include "support/fail.h"
#include "support/go_files.h"
#include "support/go_reference.h"
#include "support/options.h"
#include "support/timing.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 2

static const char usage[] =
    "usage: go_tower [OPTIONS]\n"
    "Runs a residual tower with seeded weights from two threads, and checks it against the CPU.\n"
    "  --blocks N     residual blocks (4)\n"
    "  --channels N   channels of the trunk (32)\n"
    "  --batch N      the largest batch, which is the one that is planned and timed (8)\n"
    "  --calls N      batches that each thread sends (3)\n"
    "  --positions N  different positions, from which batches are drawn (6)\n"
    "  --seed N       of the weights and positions (1)\n"
    "  --f16          multiply in f16; sums and the trunk stay in f32\n"
    "  --repeat N     print the median time of N passes\n"
    "  --profile      print the time of each kind of step\n"
    "  --save FOLDER  write the weights, and one batch with its output, as .npy files\n"
    "PORTKERN_BACKEND and PORTKERN_DEVICE choose where it runs.\n";

struct norm {
    pk_tensor scale, bias;
};

struct block {
    uint64_t pooled_channels;
    struct norm norm1, pool_norm, norm2;
    pk_conv_desc conv1, conv2;
    pk_gemm_desc pool;
};

/* What the threads share. It does not change once it is loaded. */
struct tower {
    pk_type type; /* of the inputs of convolutions */
    uint64_t block_count, channels, most_batch;
    pk_conv_desc input_conv;
    struct block *blocks;
    struct norm final_norm;

    const struct go_case *cases;
    uint64_t case_count, calls;
};

/* What a thread has to itself. The buffers hold the largest batch, and a call uses their start. */
struct worker {
    const struct tower *tower;
    pk_queue *queue;
    uint64_t batch;
    pk_operand features, mean_factors, input, mask, trunk, active, middle, mean, pooled, bias;

    pthread_t thread;
    uint64_t random;
    const struct go_case **drawn;
    float *host_features, *host_factors, *host_output;
    struct errors errors;
};

static pk_tensor boards(const struct worker *w, pk_operand data, uint64_t channels)
{
    return PK_DENSE(data, w->batch, POINTS, channels);
}

/* y = ReLU(x * scale + bias) on the board. The zeros off it are the next convolution's padding. */
static void activate(const struct worker *w, pk_operand y, pk_tensor x, struct norm norm)
{
    pk_elementwise_desc e = PK_ELEMENTWISE_DESC_INIT;
    e.x = x;
    e.scale = norm.scale;
    e.bias = norm.bias;
    e.activation = PK_ACTIVATION_RELU;
    e.mask = boards(w, w->mask, 1);
    e.y = boards(w, y, x.shape[2]);
    step(w->queue, "activate", pk_elementwise(w->queue, &e));
}

/* A planned call takes any batch. */
static void convolve(const struct worker *w, pk_conv_desc conv, pk_operand y, pk_operand x,
                     pk_operand residual)
{
    conv.batch = w->batch;
    conv.x = x;
    conv.y = y;
    conv.residual = residual;
    step(w->queue, conv.kernel_width == 3 ? "conv3x3" : "conv5x5", pk_conv(w->queue, &conv));
}

/* Pools x over each board into its mean, that mean scaled by the board's size, and its maximum.
 * Returns the bias that those give each position. */
static pk_tensor pooled_bias(const struct worker *w, const struct block *block, pk_tensor x)
{
    pk_queue *q = w->queue;
    uint64_t channels = block->pooled_channels;
    pk_tensor mean = PK_DENSE(w->mean, w->batch, 1, channels);
    pk_tensor pooled = PK_DENSE(w->pooled, w->batch, 3, channels);
    activate(w, w->active, x, block->pool_norm);

    pk_reduce_desc reduce = PK_REDUCE_DESC_INIT;
    reduce.x = boards(w, w->active, channels);
    reduce.mask = boards(w, w->mask, 1);
    reduce.y = mean;
    reduce.reduction = PK_REDUCE_MEAN;
    step(q, "pool", pk_reduce(q, &reduce));
    pk_tensor factors = PK_DENSE(w->mean_factors, w->batch, 2, 1);
    step(q, "pool", pk_multiply(q, pk_sliced(pooled, 1, 0, 2), mean, factors));
    reduce.y = pk_sliced(pooled, 1, 2, 1);
    reduce.reduction = PK_REDUCE_MAX;
    step(q, "pool", pk_reduce(q, &reduce));

    pk_gemm_desc gemm = block->pool;
    gemm.m = w->batch;
    gemm.a = w->pooled;
    gemm.c = w->bias;
    step(q, "pool", pk_gemm(q, &gemm));
    return PK_DENSE(w->bias, w->batch, 1, gemm.n);
}

/* From the features to the output, which takes the trunk's place. */
static void forward(const void *worker)
{
    const struct worker *w = worker;
    const struct tower *t = w->tower;
    pk_queue *q = w->queue;
    pk_operand none = pk_host(NULL);
    pk_tensor features = boards(w, w->features, FEATURES);
    pk_tensor trunk = boards(w, w->trunk, t->channels), middle = boards(w, w->middle, t->channels);

    step(q, "input", pk_convert(q, boards(w, w->mask, 1), pk_sliced(features, 2, 0, 1)));
    step(q, "input", pk_convert(q, boards(w, w->input, FEATURES), features));
    convolve(w, t->input_conv, w->trunk, w->input, none);
    for (const struct block *block = t->blocks; block < t->blocks + t->block_count; block++) {
        uint64_t pooled = block->pooled_channels, others = t->channels - pooled;
        struct norm norm2 = block->norm2;
        activate(w, w->active, trunk, block->norm1);
        convolve(w, block->conv1, w->middle, w->active, none);
        if (pooled)
            norm2.bias = pooled_bias(w, block, pk_sliced(middle, 2, others, pooled));
        activate(w, w->active, pk_sliced(middle, 2, 0, others), norm2);
        convolve(w, block->conv2, w->trunk, w->active, w->trunk);
    }
    activate(w, w->trunk, trunk, t->final_norm);
}

static pk_tensor on_host(struct array array)
{
    return pk_dense(pk_host(array.values), array.shape.rank, array.shape.extents);
}

static struct norm load_norm(struct card *card, struct go_norm norm)
{
    return (struct norm){card_copy(card, PK_TYPE_F32, on_host(norm.scale)),
                         card_copy(card, PK_TYPE_F32, on_host(norm.bias))};
}

/* Planning needs the types of x and y, but not their buffers. */
static pk_conv_desc load_conv(struct card *card, const struct tower *t, struct array weights,
                              pk_type y_type)
{
    pk_tensor given = on_host(weights);
    pk_conv_desc conv = PK_CONV_DESC_INIT;
    conv.flags = PK_CHANNELS_LAST | PK_PREPARE_W | PK_CONVERT_WEIGHTS;
    conv.batch = t->most_batch;
    conv.height = conv.width = SIDE;
    conv.out_channels = given.shape[0];
    conv.kernel_height = conv.kernel_width = given.shape[1];
    conv.in_channels = given.shape[3];
    conv.pad_top = conv.pad_left = conv.pad_bottom = conv.pad_right = conv.kernel_width / 2;
    conv.x.type = t->type;
    conv.w = given.data;
    conv.y.type = y_type;
    return card_plan_conv(card, conv);
}

static struct block load_block(struct card *card, const struct tower *t,
                               const struct go_block *from)
{
    struct block block = {.pooled_channels = from->pooled_channels};
    block.norm1 = load_norm(card, from->norm1);
    block.conv1 = load_conv(card, t, from->conv1, t->type);
    block.norm2 = load_norm(card, from->norm2);
    block.conv2 = load_conv(card, t, from->conv2, PK_TYPE_F32);
    if (!block.pooled_channels)
        return block;

    pk_gemm_desc gemm = PK_GEMM_DESC_INIT;
    gemm.flags = PK_PREPARE_B;
    gemm.m = t->most_batch;
    gemm.n = t->channels - block.pooled_channels;
    gemm.k = 3 * block.pooled_channels;
    gemm.b = pk_host(from->pool_weights.values);
    gemm.transpose_b = 1;
    gemm.bias = block.norm2.bias.data;
    block.pool = card_plan_gemm(card, gemm);
    block.pool_norm = load_norm(card, from->pool_norm);
    return block;
}

static void load(struct card *card, struct tower *t, const struct go_model *model)
{
    check(pk_plan_tensors(card->ctx, PK_OP_ELEMENTWISE | PK_OP_REDUCE));
    t->input_conv = load_conv(card, t, model->input_conv, PK_TYPE_F32);
    t->blocks = allocate(t->block_count, sizeof *t->blocks);
    for (uint64_t i = 0; i < t->block_count; i++)
        t->blocks[i] = load_block(card, t, &model->blocks[i]);
    t->final_norm = load_norm(card, model->final_norm);
}

static struct worker worker_create(struct card *card, const struct tower *t, uint64_t seed)
{
    uint64_t batch = t->most_batch, points = batch * POINTS;
    struct worker w = {
        .tower = t,
        .features = card_tensor(card, PK_TYPE_F32, SHAPE(points, FEATURES)).data,
        .mean_factors = card_tensor(card, PK_TYPE_F32, SHAPE(batch, 2)).data,
        .input = card_tensor(card, t->type, SHAPE(points, FEATURES)).data,
        .mask = card_tensor(card, PK_TYPE_F32, SHAPE(points)).data,
        .trunk = card_tensor(card, PK_TYPE_F32, SHAPE(points, t->channels)).data,
        .active = card_tensor(card, t->type, SHAPE(points, t->channels)).data,
        .middle = card_tensor(card, t->type, SHAPE(points, t->channels)).data,
        .mean = card_tensor(card, PK_TYPE_F32, SHAPE(batch, t->channels)).data,
        .pooled = card_tensor(card, PK_TYPE_F32, SHAPE(batch, 3, t->channels)).data,
        .bias = card_tensor(card, PK_TYPE_F32, SHAPE(batch, t->channels)).data,
        .random = seed,
        .drawn = allocate(batch, sizeof(const struct go_case *)),
        .host_features = allocate(points * FEATURES, sizeof(float)),
        .host_factors = allocate(batch * 2, sizeof(float)),
        .host_output = allocate(points * t->channels, sizeof(float)),
    };
    check(pk_queue_create(card->ctx, &w.queue));
    return w;
}

static void worker_free(struct worker *w)
{
    pk_queue_free(w->queue);
    free(w->drawn);
    free(w->host_features);
    free(w->host_factors);
    free(w->host_output);
}

static void send_batch(struct worker *w, uint64_t batch)
{
    size_t each = sizeof w->drawn[0]->position.features;
    w->batch = batch;
    for (uint64_t i = 0; i < batch; i++) {
        w->drawn[i] = &w->tower->cases[random_below(&w->random, (uint32_t)w->tower->case_count)];
        memcpy(w->host_features + i * POINTS * FEATURES, w->drawn[i]->position.features, each);
        w->host_factors[2 * i] = 1;
        w->host_factors[2 * i + 1] = (float)(w->drawn[i]->position.side - 14) / 10;
    }
    check(pk_copy(w->queue, w->features, pk_host(w->host_features), batch * each));
    check(pk_copy(w->queue, w->mean_factors, pk_host(w->host_factors), batch * 2 * sizeof(float)));
    forward(w);
}

static void check_batch(struct worker *w)
{
    uint64_t each = POINTS * w->tower->channels;
    check(pk_copy(w->queue, pk_host(w->host_output), w->trunk, w->batch * each * sizeof(float)));
    for (uint64_t i = 0; i < w->batch; i++)
        w->errors = errors_worst(w->errors,
                                 errors_of(w->host_output + i * each, w->drawn[i]->expected, each));
}

/* Starts with the largest batch, and goes on by random steps that never land on the same size. */
static void *feed(void *worker)
{
    struct worker *w = worker;
    uint64_t most = w->tower->most_batch, batch = most;
    for (uint64_t call = 0; call < w->tower->calls; call++) {
        send_batch(w, batch);
        check_batch(w);
        printf("batch %" PRIu64 "\n", batch);
        batch = (batch + random_below(&w->random, (uint32_t)most - 1)) % most + 1;
    }
    return NULL;
}

static void judge(const struct worker *workers)
{
    struct errors worst = {0, 0};
    for (int i = 0; i < THREADS; i++)
        worst = errors_worst(worst, workers[i].errors);
    double limit = workers->tower->type == PK_TYPE_F16 ? 1e-2 : 1e-4;
    printf("error %.2e l2 %.2e max\n", worst.l2, worst.max);
    if (worst.l2 >= limit || worst.max >= limit)
        fail(EXIT_WRONG_RESULT, "the output differs from the reference by %g or more", limit);
}

static void save(struct go_files *files, const struct worker *w, uint64_t channels)
{
    go_files_write(files, (struct array){w->host_features, SHAPE(w->batch, SIDE, SIDE, FEATURES)},
                   (struct array){w->host_output, SHAPE(w->batch, SIDE, SIDE, channels)});
}

int main(int argc, char **argv)
{
    int helper_status = pk_helper_main(argc, argv);
    if (helper_status >= 0)
        return helper_status;

    struct tower t = {
        .block_count = 4, .channels = 32, .most_batch = 8, .calls = 3, .case_count = 6};
    uint64_t random = 1, repeats = 0;
    bool f16 = false, profile = false;
    const char *folder = NULL;
    const struct option options[] = {
        {"--blocks", .number = &t.block_count, .least = 1, .most = 100},
        {"--channels", .number = &t.channels, .least = 4, .most = 1024},
        {"--batch", .number = &t.most_batch, .least = 1, .most = 4096},
        {"--calls", .number = &t.calls, .least = 1, .most = 1000000},
        {"--positions", .number = &t.case_count, .least = 1, .most = 256},
        {"--seed", .number = &random, .most = UINT32_MAX},
        {"--f16", .flag = &f16},
        {"--repeat", .number = &repeats, .least = 1, .most = MOST_REPEATS},
        {"--profile", .flag = &profile},
        {"--save", .text = &folder},
        {0},
    };
    options_parse(argv, options, usage);

    struct go_model model = go_model_create(t.block_count, t.channels, &random);
    struct go_files *files = folder ? go_files_prepare(folder, &model) : NULL;
    struct card card = card_open();
    struct go_case *cases = go_cases_create(&model, t.case_count, &random);
    t.cases = cases;
    t.type = f16 ? PK_TYPE_F16 : PK_TYPE_F32;
    load(&card, &t, &model);
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = worker_create(&card, &t, random_below(&random, UINT32_MAX));
    /* Queues are not ordered with each other, so the weights must be there first. */
    card_ready(&card);

    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&workers[i].thread, NULL, feed, &workers[i]) != 0)
            fail(EXIT_UNAVAILABLE, "cannot start a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);

    /* One more batch has the card to itself. It is checked after the timed passes. */
    struct worker *alone = &workers[0];
    send_batch(alone, t.most_batch);
    struct timing *timing = timing_measure(alone->queue, forward, alone, repeats, profile);
    check_batch(alone);
    printf("batch %" PRIu64 "\n", alone->batch);
    if (files)
        save(files, alone, model.channels);
    judge(workers);
    timing_print(timing);

    timing_free(timing);
    for (int i = 0; i < THREADS; i++)
        worker_free(&workers[i]);
    free(t.blocks);
    go_cases_free(cases, t.case_count);
    go_model_free(&model);
    card_close(&card);
    return 0;
}
