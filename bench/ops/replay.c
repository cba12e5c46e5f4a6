/* Recordings. */
#include "tensors.h"

/* ---- Timed: a chain of tiny launches, each of which needs the one before ---- */

#define CHAIN_WIDTH 64

static pk_status describe(struct workload *w, const struct shape *shape)
{
    (void)shape;
    DECLARE_DENSE(w, X, F32, CHAIN_WIDTH);
    DECLARE_DENSE(w, Y, F32, CHAIN_WIDTH);
    return PK_OK;
}

static void fill(const struct workload *w, unsigned slot, uint64_t start, uint64_t bytes,
                 uint64_t *random)
{
    (void)start, (void)bytes, (void)random;
    for (unsigned i = 0; i < CHAIN_WIDTH; i++)
        ((float *)w->host[slot])[i] = (float)i + 1;
}

static pk_status prepare(struct workload *w, const char *variant, struct placement *p)
{
    (void)variant;
    pk_tensor x = placed_tensor(w, p, X), y = placed_tensor(w, p, Y);
    TRY(pk_record_begin(p->queue));
    TRY(pk_convert(p->queue, y, x));
    for (uint64_t i = 1; i < w->source->shape.numbers[0]; i++)
        TRY(pk_add(p->queue, y, y, x));
    return pk_record_end(p->queue, &p->recording);
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    (void)w;
    return pk_replay(p->queue, p->recording);
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    for (unsigned i = 0; i < CHAIN_WIDTH; i++)
        TRY(reference_compare(((const float *)found)[i],
                              (double)(w->source->shape.numbers[0] * (i + 1)), 0, "y", i));
    return PK_OK;
}

/* ---- Conformance: random calls on a few matrices, of which some depend on each other ---- */

#define MATRICES 8
#define SIDE 32
#define MATRIX_BYTES (sizeof(float) * SIDE * SIDE)
#define ALL_BYTES (MATRICES * MATRIX_BYTES)
#define REPLAYS 4

/* No value grows far past 1. */
static pk_status random_call(pk_queue *queue, pk_buffer *matrices, pk_buffer *weights,
                             uint64_t *random)
{
    uint64_t to = random_between(random, 0, MATRICES - 1);
    pk_tensor y = PK_DENSE(pk_device(matrices, to * MATRIX_BYTES), SIDE, SIDE), a = y, b = y;
    a.data.offset = (to + random_between(random, 1, 3)) % MATRICES * MATRIX_BYTES;
    b.data.offset = (to + random_between(random, 4, MATRICES - 1)) % MATRICES * MATRIX_BYTES;
    uint64_t kind = random_between(random, 0, 7);
    if (kind == 0)
        return pk_copy(queue, y.data, a.data, MATRIX_BYTES);
    if (kind == 1)
        return pk_normalize(queue, &(pk_normalize_desc){sizeof(pk_normalize_desc), PK_NORMALIZE_RMS,
                                                        0.1, .x = a, .y = y, .residual = b});
    if (kind > 4)
        return pk_elementwise(queue,
                              &(pk_elementwise_desc){sizeof(pk_elementwise_desc), .alpha = 0.6,
                                                     .beta = -0.7, .x = a, .bias = b, .y = y});
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = kind == 3 ? 2 : SIDE, g.n = g.k = SIDE, g.transpose_b = 1, g.alpha = 0.1;
    g.a = a.data, g.b = kind == 2 ? b.data : pk_typed(pk_device(weights, 0), PK_TYPE_Q8_0),
    g.c = y.data;
    return pk_gemm(queue, &g);
}

struct scene {
    pk_buffer *replayed, *direct, *weights;
    uint64_t seed, calls;
};

static pk_status run_calls(pk_queue *queue, const struct scene *s, pk_buffer *matrices)
{
    for (uint64_t i = 0, random = s->seed; i < s->calls; i++)
        TRY(random_call(queue, matrices, s->weights, &random));
    return PK_OK;
}

static pk_status compare_replays(struct trial *t, const struct scene *s, pk_recording *recording)
{
    float *values = NULL, *expected = NULL;
    TRY(trial_alloc(t, ALL_BYTES, &values));
    TRY(trial_alloc(t, ALL_BYTES, &expected));
    for (unsigned turn = 0; turn < (t->quick ? 2 : REPLAYS); turn++) {
        random_floats(&t->random, values, ALL_BYTES / sizeof *values);
        TRY(pk_copy(t->queue, pk_device(s->replayed, 0), pk_host(values), ALL_BYTES));
        TRY(pk_copy(t->queue, pk_device(s->direct, 0), pk_host(values), ALL_BYTES));
        TRY(pk_replay(t->queue, recording));
        TRY(run_calls(t->queue, s, s->direct));
        TRY(pk_copy(t->queue, pk_host(values), pk_device(s->replayed, 0), ALL_BYTES));
        TRY(pk_copy(t->queue, pk_host(expected), pk_device(s->direct, 0), ALL_BYTES));
        for (uint64_t i = 0; i < ALL_BYTES / sizeof *values; i++)
            TRY(reference_compare(values[i], expected[i], 0, "replayed", i));
    }
    return PK_OK;
}

static pk_status try_replay(struct trial *t)
{
    struct scene s = {.seed = random_next(&t->random),
                      .calls = t->quick ? 3 : trial_between(t, 20, trial_on_card(t) ? 150 : 30)};
    TEXT_APPEND(t->what, "%" PRIu64 " calls", s.calls);
    uint8_t blocks[SIDE * 34];
    random_blocks(&t->random, blocks, PK_TYPE_Q8_0, SIDE);
    TRY(trial_buffer(t, PK_MEMORY_DEVICE, ALL_BYTES, &s.replayed));
    TRY(trial_buffer(t, PK_MEMORY_DEVICE, ALL_BYTES, &s.direct));
    TRY(trial_buffer(t, PK_MEMORY_DEVICE, sizeof blocks, &s.weights));
    TRY(pk_copy(t->queue, pk_device(s.weights, 0), pk_host(blocks), sizeof blocks));
    pk_recording *recording = NULL;
    TRY(pk_record_begin(t->queue));
    pk_status status = run_calls(t->queue, &s, s.replayed),
              ended = pk_record_end(t->queue, &recording);
    if (status == PK_OK)
        status = ended == PK_OK ? compare_replays(t, &s, recording) : ended;
    pk_recording_free(recording);
    return status;
}

const struct bench_op replay_bench = {
    .name = "replay",
    .enqueue = enqueue,
    .judge = judge,
    .timed = (const struct timed_case[]){{"latency.replay-1000", 0, {1000}, .words = ""}, {0}},
    .unit = CALLS_UNIT,
    .describe = describe,
    .fill = fill,
    .prepare = prepare,
    .parts = (const struct check_part[]){{"replay", 0, 3, 12, .attempt = try_replay}, {0}},
};
