/* The host's time for a tiny queued GEMM, beside the same kernel launched through the bare API.
 * Each call adds A x B to C, so the result shows whether every one of them ran. */
#include "latency.h"

#include "api/api.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/gemm/gemm.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIDE = 16,
    ELEMENTS = SIDE * SIDE,
    BYTES = ELEMENTS * sizeof(float)
};

enum way {
    WAY_BARE,
    WAY_PLANNED,
    WAY_UNPLANNED,
    WAY_COUNT
};
static const char *const way_names[] = {"bare launch", "pk_gemm with a plan", "pk_gemm"};

struct results {
    char device[256], variant[128];
    struct figure enqueue[WAY_COUNT], total[WAY_COUNT];
};

struct rig {
    const struct subject *subject;
    pk_context *ctx;
    pk_queue *queue;
    pk_buffer *buffers[3];
    pk_plan *plan;
    pk_gemm_desc desc;
    float product[ELEMENTS];
    struct gemm_args args;
    struct job job;
};

static pk_status prepare_library(struct rig *rig)
{
    /* The bare API is given the library's own handles. */
    if (setenv("PORTKERN_ISOLATE", "off", 1))
        return FAIL_HOST_MEMORY();
    TRY(pk_open(NULL, &rig->ctx));
    rig->queue = pk_default_queue(rig->ctx);
    float values[3][ELEMENTS];
    uint64_t seed = 1;
    for (unsigned i = 0; i < 3; i++) {
        random_small_integers(&seed, values[i], ELEMENTS);
        TRY(pk_buffer_create(rig->ctx, PK_MEMORY_DEVICE, BYTES, &rig->buffers[i]));
        TRY(pk_copy(rig->queue, pk_device(rig->buffers[i], 0), pk_host(values[i]), BYTES));
    }
    for (unsigned i = 0; i < ELEMENTS; i++)
        for (unsigned k = 0; k < SIDE; k++)
            rig->product[i] += values[0][i / SIDE * SIDE + k] * values[1][k * SIDE + i % SIDE];
    rig->desc = (pk_gemm_desc){.size = sizeof(pk_gemm_desc),
                               .alpha = 1,
                               .beta = 1,
                               .m = SIDE,
                               .n = SIDE,
                               .k = SIDE,
                               .a = pk_device(rig->buffers[0], 0),
                               .b = pk_device(rig->buffers[1], 0),
                               .c = pk_device(rig->buffers[2], 0)};
    return pk_plan_gemm(rig->ctx, &rig->desc, &rig->plan);
}

/* The launch that the library makes of the planned call. */
static void prepare_job(struct rig *rig)
{
    const struct variant *variant = rig->plan->variants[0].variant;
    const struct row *row = variant->row;
    /* clang-format off */
    rig->args = (struct gemm_args){
        .m = SIDE, .n = SIDE, .k = SIDE, .last_k = SIDE, .batch = 1,
        .a_step_m = SIDE, .a_step_k = 1, .b_step_k = SIDE, .b_step_n = 1, .ldc = SIDE,
        .a_aligned = 1, .b_aligned = 1, .c_aligned = 1,
        .alpha = 1, .beta = 1,
    };
    /* clang-format on */
    uint64_t groups = divide_up(SIDE, row->tile_m) * divide_up(SIDE, row->tile_n);
    rig->job = (struct job){
        .device = &rig->ctx->device,
        .spec = &row->specs[0],
        .launch = {.kernel = variant->kernels[0],
                   .groups = {(uint32_t)groups, 1},
                   .arguments = &rig->args},
    };
    for (unsigned i = 0; i < 3; i++)
        rig->job.launch.bindings[i] = (struct range){rig->buffers[i]->buffer->memory, 0, BYTES};
}

static pk_status enqueue(struct rig *rig, enum way way, unsigned count)
{
    if (way == WAY_BARE)
        return rig->subject->bare->enqueue(count);
    rig->desc.plan = way == WAY_PLANNED ? rig->plan : NULL;
    for (unsigned i = 0; i < count; i++)
        TRY(pk_gemm(rig->queue, &rig->desc));
    return pk_flush(rig->queue);
}

static pk_status finish(const struct rig *rig, enum way way)
{
    return way == WAY_BARE ? rig->subject->bare->wait() : pk_wait(rig->queue, PK_FOREVER);
}

static pk_status verify(const struct rig *rig, enum way way, unsigned calls)
{
    const pk_call_info *planned = pk_plan_info(rig->plan), *last = pk_last_call(rig->queue);
    if (way != WAY_BARE &&
        (!last || strcmp(last->variant, planned->variant) != 0 ||
         strcmp(pk_backend_name(last->route->backend), rig->subject->backend) != 0))
        return FAIL(PK_ERROR_DRIVER, "%s did not run %s on %s", way_names[way], planned->variant,
                    rig->subject->backend);
    float c[ELEMENTS] = {0};
    TRY(pk_copy(rig->queue, pk_host(c), rig->desc.c, BYTES));
    for (unsigned i = 0; i < ELEMENTS; i++)
        if (c[i] != (float)calls * rig->product[i])
            return FAIL(PK_ERROR_WRONG_RESULT, "%s: element %u is %g, not %g", way_names[way], i,
                        c[i], (float)calls * rig->product[i]);
    return PK_OK;
}

/* One sample of each figure: all the calls in bursts, then all of them in one go. */
static pk_status sample(struct rig *rig, enum way way, struct results *results)
{
    static const float zeros[ELEMENTS];
    TRY(pk_copy(rig->queue, rig->desc.c, pk_host(zeros), BYTES));
    TRY(pk_wait(rig->queue, PK_FOREVER));
    unsigned calls = rig->subject->calls;

    double enqueuing = 0;
    for (unsigned done = 0; done < calls; done += BURST_CALLS) {
        double start = os_now();
        TRY(enqueue(rig, way, (unsigned)min_u64(BURST_CALLS, calls - done)));
        enqueuing += os_now() - start;
        TRY(finish(rig, way));
    }
    figure_add(&results->enqueue[way], enqueuing / calls);

    double start = os_now();
    TRY(enqueue(rig, way, calls));
    TRY(finish(rig, way));
    figure_add(&results->total[way], (os_now() - start) / calls);
    return verify(rig, way, 2 * calls);
}

static pk_status sample_all(struct rig *rig, struct results *results)
{
    TRY(rig->subject->bare->open(&rig->job));
    struct results warm_up = {0};
    for (unsigned way = 0; way < WAY_COUNT; way++)
        TRY(sample(rig, way, &warm_up));
    for (unsigned i = 0; i < rig->subject->samples; i++)
        for (unsigned turn = 0; turn < WAY_COUNT; turn++)
            TRY(sample(rig, (i + turn) % WAY_COUNT, results));
    return PK_OK;
}

static pk_status time_calls(const struct subject *subject, void *data)
{
    struct results *results = data;
    struct rig rig = {.subject = subject};
    pk_status status = prepare_library(&rig);
    if (status == PK_OK) {
        TEXT_COPY(results->variant, pk_plan_info(rig.plan)->variant);
        TEXT_COPY(results->device, pk_context_route(rig.ctx)->device);
        prepare_job(&rig);
        status = sample_all(&rig, results);
        subject->bare->close();
    }
    pk_plan_free(rig.plan);
    for (unsigned i = 0; i < 3; i++)
        pk_buffer_free(rig.buffers[i]);
    pk_close(rig.ctx);
    return status;
}

static void print_ways(const char *title, const struct figure figures[WAY_COUNT])
{
    figure_print_head(title);
    for (unsigned way = 0; way < WAY_COUNT; way++)
        figure_print(way_names[way], &figures[way], way == WAY_BARE ? NULL : &figures[WAY_BARE],
                     1e-6);
}

pk_status measure_calls(const struct subject *subject)
{
    struct results results = {0};
    TRY(in_child(subject, subject->folder, time_calls, &results, sizeof results));
    printf("%s on %s: %u calls of %s at %d x %d x %d, results verified\n", subject->backend,
           results.device, subject->calls, results.variant, SIDE, SIDE, SIDE);
    print_ways("enqueuing alone, us a call", results.enqueue);
    print_ways("with the final wait, us a call", results.total);
    return PK_OK;
}
