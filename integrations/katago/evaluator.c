/* A batch goes to the device, through the network and back as one replay. A large one may go in two
 * halves, side by side, so that each uses the compute units that the other's launches leave idle.
 */
#include "batch.h"
#include "error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A recording keeps scratch memory of its own. A batch that needs more than this share has so much
 * work that queuing its calls one by one costs nothing. */
#define MOST_RECORDINGS 64
#define SCRATCH_OF_ALL_RECORDINGS (UINT64_C(128) << 20)
#define SCRATCH_OF_ONE_RECORDING (SCRATCH_OF_ALL_RECORDINGS / 4)
/* A kernel that fails a spot check is taken out of use, so another try has another kernel. */
#define TRIES 3

/* The multiplications that a half must have in its average layer, for each compute unit. With
 * fewer it gets smaller tiles, which cost more than the overlap gains. */
#define LEAST_WORK_OF_A_HALF 22e6
/* The second half starts at a multiple of this, so that its rows are aligned for vectors. */
#define HALF_STEP 8
#define VENDOR_NVIDIA 0x10DE

/* A batch, or half of one. */
struct pass {
    struct batch_shape shape;
    struct outputs outputs;
};

struct recorded {
    pk_recording *recording;
    struct pass pass;
};

/* All that is made anew when f16 gives way to f32. */
struct engine {
    struct network net;
    pk_buffer *found;                          /* a pinned copy of SLOT_OUTPUTS */
    struct recorded recorded[MOST_RECORDINGS]; /* the most recently used first */
    size_t recorded_count;
};

struct katago_evaluator {
    pk_queue *queues[2];
    struct host_batch batch;
    struct engine engine;
};

static void engine_free(struct engine *engine)
{
    for (size_t i = 0; i < engine->recorded_count; i++)
        pk_recording_free(engine->recorded[i].recording);
    pk_buffer_free(engine->found);
    katago_network_free(&engine->net);
}

/* After a failure, the evaluator has the engine that it had. */
static pk_status start_engine(katago_evaluator *e, pk_context *ctx, const katago_model *model,
                              katago_options options)
{
    struct engine made = {0};
    pk_status status = katago_network_create(&made.net, ctx, e->queues[0], model, options);
    if (status == PK_OK)
        status = checked(
            pk_buffer_create(ctx, PK_MEMORY_PINNED, made.net.bytes[SLOT_OUTPUTS], &made.found));
    engine_free(status == PK_OK ? &e->engine : &made);
    if (status == PK_OK)
        e->engine = made;
    return status;
}

/* ---- One pass ---- */

static pk_queue *queue_of(const katago_evaluator *e, const struct pass *pass)
{
    return e->queues[pass->shape.first != 0];
}

static pk_status queue_pass(katago_evaluator *e, struct pass *pass)
{
    struct network *net = &e->engine.net;
    pk_queue *queue = queue_of(e, pass);
    for (enum slot slot = 0; slot < INPUT_SLOTS; slot++) {
        uint64_t row_bytes = e->batch.row_floats[slot] * sizeof(float);
        if (e->batch.inputs[slot])
            TRY(checked(pk_copy(
                queue, pk_device(net->buffers[slot], katago_slot_start(net, slot, pass->shape)),
                pk_device(e->batch.inputs[slot], pass->shape.first * row_bytes),
                pass->shape.count * row_bytes)));
    }
    TRY(katago_network_run(net, queue, pass->shape, &pass->outputs));
    uint64_t start = pass->outputs.start * sizeof(float);
    return checked(pk_copy(queue, pk_device(e->engine.found, start),
                           pk_device(net->buffers[SLOT_OUTPUTS], start),
                           pass->outputs.end * sizeof(float) - start));
}

static pk_status record_pass(katago_evaluator *e, struct recorded *r)
{
    pk_queue *queue = queue_of(e, &r->pass);
    TRY(checked(pk_record_begin(queue)));
    pk_status status = queue_pass(e, &r->pass);
    pk_status ended = pk_record_end(queue, &r->recording);
    if (status != PK_OK)
        pk_recording_free(r->recording);
    return status != PK_OK ? status : checked(ended);
}

/* An estimate, from the plans for the largest batch. */
static uint64_t scratch_for(const struct network *net, struct batch_shape shape)
{
    const katago_options *o = &net->options;
    return net->scratch_bytes / o->max_batch / o->height / o->width * shape.count * shape.height *
           shape.width;
}

static void make_room(struct engine *engine, struct batch_shape shape)
{
    uint64_t bytes = scratch_for(&engine->net, shape);
    size_t kept = 0;
    for (; kept < engine->recorded_count && kept < MOST_RECORDINGS - 1; kept++) {
        bytes += scratch_for(&engine->net, engine->recorded[kept].pass.shape);
        if (bytes > SCRATCH_OF_ALL_RECORDINGS)
            break;
    }
    while (engine->recorded_count > kept)
        pk_recording_free(engine->recorded[--engine->recorded_count].recording);
}

static bool same_shape(struct batch_shape a, struct batch_shape b)
{
    return a.count == b.count && a.height == b.height && a.width == b.width &&
           a.has_mask == b.has_mask && a.first == b.first;
}

static pk_status replay_pass(katago_evaluator *e, struct pass *pass)
{
    struct engine *engine = &e->engine;
    size_t place = 0;
    while (place < engine->recorded_count &&
           !same_shape(engine->recorded[place].pass.shape, pass->shape))
        place++;
    struct recorded r = {.pass = *pass};
    if (place < engine->recorded_count) {
        r = engine->recorded[place];
    } else {
        make_room(engine, pass->shape);
        TRY(record_pass(e, &r));
        place = engine->recorded_count++;
    }
    memmove(engine->recorded + 1, engine->recorded, place * sizeof r);
    engine->recorded[0] = r;
    *pass = r.pass;
    return checked(pk_replay(queue_of(e, pass), r.recording));
}

static pk_status start_pass(katago_evaluator *e, struct pass *pass)
{
    TRY(scratch_for(&e->engine.net, pass->shape) <= SCRATCH_OF_ONE_RECORDING ? replay_pass(e, pass)
                                                                             : queue_pass(e, pass));
    return checked(pk_flush(queue_of(e, pass)));
}

/* ---- A batch ---- */

/* We have measured a gain only there. CUDA's launches overlap by themselves. */
static bool gains_by_halves(const struct network *net)
{
    const pk_route *route = pk_context_route(net->ctx);
    return net->options.f16 && route->vendor_id == VENDOR_NVIDIA &&
           route->backend != PK_BACKEND_CUDA;
}

/* Gives the number of passes. */
static size_t divide_batch(const struct network *net, struct batch_shape shape,
                           struct pass passes[2])
{
    const pk_limits *limits = pk_context_limits(net->ctx);
    uint32_t half = (shape.count + HALF_STEP) / (2 * HALF_STEP) * HALF_STEP;
    double work = (double)net->model->info.parameters / (double)net->plan_count * half *
                  shape.height * shape.width;
    passes[0] = passes[1] = (struct pass){.shape = shape};
    if (!gains_by_halves(net) || shape.count < 2 * HALF_STEP ||
        work < LEAST_WORK_OF_A_HALF * (double)limits->compute_units)
        return 1;
    passes[0].shape.count = passes[1].shape.first = half;
    passes[1].shape.count -= half;
    return 2;
}

static pk_status run_passes(katago_evaluator *e, uint32_t positions, struct pass *passes,
                            size_t count)
{
    pk_status status = PK_ERROR_WRONG_RESULT;
    for (int attempt = 0; attempt < TRIES && status == PK_ERROR_WRONG_RESULT; attempt++) {
        status = PK_OK;
        for (size_t i = 0; i < count && status == PK_OK; i++)
            status = start_pass(e, &passes[i]);
        /* The features are checked while the device works. */
        status = status != PK_OK ? status : katago_batch_check(&e->batch, positions);
        /* Also after a failure, since the device may still be reading the caller's inputs. */
        for (size_t i = 0; i < count; i++) {
            pk_status waited = pk_wait(e->queues[i], PK_FOREVER);
            status = status != PK_OK ? status : checked(waited);
        }
    }
    return status;
}

static bool has_overflowed(const float *found, const struct pass *passes, size_t count)
{
    for (const struct pass *p = passes; p < passes + count; p++)
        if (!katago_all_finite(found + p->outputs.start, p->outputs.end - p->outputs.start))
            return true;
    return false;
}

/* ---- Entry points ---- */

static pk_status check_option(const char *name, uint32_t value, uint32_t most)
{
    if (value && value <= most)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "%s is %" PRIu32 ", and must be from 1 to %" PRIu32, name, value,
                most);
}

static pk_status fill_evaluator(katago_evaluator *e, pk_context *ctx, const katago_model *model,
                                const katago_options *options)
{
    if (!model || !options)
        return FAIL(PK_ERROR_INVALID, "%s is NULL", model ? "options" : "model");
    TRY(check_option("width", options->width, KATAGO_LARGEST_SIDE));
    TRY(check_option("height", options->height, KATAGO_LARGEST_SIDE));
    TRY(check_option("max_batch", options->max_batch, KATAGO_LARGEST_BATCH));
    for (size_t i = 0; i < 2; i++)
        TRY(checked(pk_queue_create(ctx, &e->queues[i])));
    TRY(katago_batch_create(&e->batch, ctx, &model->info, *options));
    return start_engine(e, ctx, model, *options);
}

pk_status katago_evaluator_create(pk_context *ctx, const katago_model *model,
                                  const katago_options *options, katago_evaluator **evaluator)
{
    if (!evaluator)
        return FAIL(PK_ERROR_INVALID, "evaluator is NULL");
    *evaluator = NULL;
    katago_evaluator *made = calloc(1, sizeof *made);
    pk_status status = made ? fill_evaluator(made, ctx, model, options) : FAIL_MEMORY();
    if (status == PK_OK)
        *evaluator = made;
    else
        katago_evaluator_free(made);
    return status;
}

void katago_evaluator_free(katago_evaluator *evaluator)
{
    if (!evaluator)
        return;
    engine_free(&evaluator->engine);
    katago_batch_free(&evaluator->batch);
    for (size_t i = 0; i < 2; i++)
        pk_queue_free(evaluator->queues[i]);
    free(evaluator);
}

const katago_batch *katago_evaluator_batch(const katago_evaluator *evaluator)
{
    return evaluator ? &evaluator->batch.shown : NULL;
}

bool katago_evaluator_uses_f16(const katago_evaluator *evaluator)
{
    return evaluator && evaluator->engine.net.options.f16;
}

pk_status katago_evaluate(katago_evaluator *evaluator, uint32_t count)
{
    if (!evaluator)
        return FAIL(PK_ERROR_INVALID, "evaluator is NULL");
    const struct network *net = &evaluator->engine.net;
    struct batch_shape shape;
    TRY(check_option("count", count, net->options.max_batch));
    TRY(katago_batch_read(&evaluator->batch, count, &shape));
    for (;;) {
        struct pass passes[2];
        size_t pass_count = divide_batch(net, shape, passes);
        TRY(run_passes(evaluator, count, passes, pass_count));
        const float *found = pk_buffer_host(evaluator->engine.found);
        if (!has_overflowed(found, passes, pass_count)) {
            for (const struct pass *p = passes; p < passes + pass_count; p++)
                katago_batch_write(&evaluator->batch, p->shape, found, &p->outputs);
            return PK_OK;
        }
        if (!net->options.f16)
            return FAIL(PK_ERROR_INVALID, "the network's values overflow f32 on this batch: its "
                                          "weights or the features are far too large");
        katago_options in_f32 = net->options;
        in_f32.f16 = false;
        TRY(start_engine(evaluator, net->ctx, net->model, in_f32));
    }
}
