/* A batch goes to the device, through the network and back as one replay. */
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

struct recorded {
    pk_recording *recording;
    struct batch_shape shape;
    struct outputs outputs;
};

/* All that is made anew when f16 gives way to f32. */
struct engine {
    struct network net;
    pk_buffer *found;                          /* a pinned copy of SLOT_OUTPUTS */
    struct recorded recorded[MOST_RECORDINGS]; /* the most recently used first */
    size_t recorded_count;
};

struct katago_evaluator {
    pk_queue *queue;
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
    pk_status status = katago_network_create(&made.net, ctx, e->queue, model, options);
    if (status == PK_OK)
        status = checked(
            pk_buffer_create(ctx, PK_MEMORY_PINNED, made.net.bytes[SLOT_OUTPUTS], &made.found));
    engine_free(status == PK_OK ? &e->engine : &made);
    if (status == PK_OK)
        e->engine = made;
    return status;
}

/* ---- One pass ---- */

static pk_status queue_pass(katago_evaluator *e, struct batch_shape shape, struct outputs *outputs)
{
    struct network *net = &e->engine.net;
    for (enum slot slot = 0; slot < INPUT_SLOTS; slot++)
        if (e->batch.inputs[slot])
            TRY(checked(pk_copy(e->queue, pk_device(net->buffers[slot], 0),
                                pk_device(e->batch.inputs[slot], 0),
                                shape.count * e->batch.row_floats[slot] * sizeof(float))));
    TRY(katago_network_run(net, e->queue, shape, outputs));
    return checked(pk_copy(e->queue, pk_device(e->engine.found, 0),
                           pk_device(net->buffers[SLOT_OUTPUTS], 0), outputs->end * sizeof(float)));
}

static pk_status record_pass(katago_evaluator *e, struct recorded *r)
{
    TRY(checked(pk_record_begin(e->queue)));
    pk_status status = queue_pass(e, r->shape, &r->outputs);
    pk_status ended = pk_record_end(e->queue, &r->recording);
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
        bytes += scratch_for(&engine->net, engine->recorded[kept].shape);
        if (bytes > SCRATCH_OF_ALL_RECORDINGS)
            break;
    }
    while (engine->recorded_count > kept)
        pk_recording_free(engine->recorded[--engine->recorded_count].recording);
}

static bool same_shape(struct batch_shape a, struct batch_shape b)
{
    return a.count == b.count && a.height == b.height && a.width == b.width &&
           a.has_mask == b.has_mask;
}

static pk_status replay_pass(katago_evaluator *e, struct batch_shape shape, struct outputs *outputs)
{
    struct engine *engine = &e->engine;
    size_t place = 0;
    while (place < engine->recorded_count && !same_shape(engine->recorded[place].shape, shape))
        place++;
    struct recorded r = {.shape = shape};
    if (place < engine->recorded_count) {
        r = engine->recorded[place];
    } else {
        make_room(engine, shape);
        TRY(record_pass(e, &r));
        place = engine->recorded_count++;
    }
    memmove(engine->recorded + 1, engine->recorded, place * sizeof r);
    engine->recorded[0] = r;
    *outputs = r.outputs;
    return checked(pk_replay(e->queue, r.recording));
}

static pk_status run_pass(katago_evaluator *e, struct batch_shape shape, struct outputs *outputs)
{
    pk_status status = PK_ERROR_WRONG_RESULT;
    for (int i = 0; i < TRIES && status == PK_ERROR_WRONG_RESULT; i++) {
        status = scratch_for(&e->engine.net, shape) <= SCRATCH_OF_ONE_RECORDING
                     ? replay_pass(e, shape, outputs)
                     : queue_pass(e, shape, outputs);
        /* The features are checked while the device works. */
        status = status != PK_OK ? status : katago_batch_check(&e->batch, shape.count);
        /* Also after a failure, since the device may still be reading the caller's inputs. */
        pk_status waited = pk_wait(e->queue, PK_FOREVER);
        status = status != PK_OK ? status : checked(waited);
    }
    return status;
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
    TRY(checked(pk_queue_create(ctx, &e->queue)));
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
    pk_queue_free(evaluator->queue);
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
        struct outputs outputs;
        TRY(run_pass(evaluator, shape, &outputs));
        const float *found = pk_buffer_host(evaluator->engine.found);
        if (katago_all_finite(found, outputs.end)) {
            katago_batch_write(&evaluator->batch, shape, found, &outputs);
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
