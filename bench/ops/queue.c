/* A queue's order, fences and lifetimes. */
#include "operation.h"

#include <string.h>

#define SIDE 24
#define MATRIX_BYTES (sizeof(float) * SIDE * SIDE)

/* Each step multiplies the last one's result by a matrix that moves its columns one to the right.
 * That matrix's buffer is freed while the steps are still queued. */
static pk_status queue_steps(struct trial *t, pk_buffer *pair, unsigned steps)
{
    float shift[SIDE][SIDE] = {{0}};
    for (size_t i = 0; i < SIDE; i++)
        shift[i][(i + 1) % SIDE] = 1;
    pk_buffer *doomed = NULL;
    TRY(pk_buffer_create(t->ctx, PK_MEMORY_DEVICE, MATRIX_BYTES, &doomed));
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = SIDE;
    g.b = pk_device(doomed, 0);
    pk_status status = pk_copy(t->queue, g.b, pk_host(shift), MATRIX_BYTES);
    for (unsigned step = 0; step < steps && status == PK_OK; step++) {
        g.a = pk_device(pair, step % 2 * MATRIX_BYTES);
        g.c = pk_device(pair, (step + 1) % 2 * MATRIX_BYTES);
        status = pk_gemm(t->queue, &g);
    }
    pk_buffer_free(doomed);
    return status;
}

static pk_status wait_and_time(struct trial *t, pk_fence *start)
{
    pk_fence *end = NULL;
    TRY(pk_fence_create(t->queue, &end));
    double seconds = 0;
    pk_status status = pk_fence_wait(end, 600);
    if (status == PK_OK)
        status = pk_fence_elapsed(start, end, &seconds);
    pk_fence_free(end);
    if (status == PK_OK && !(seconds >= 0 && seconds < 600))
        return FAIL(PK_ERROR_WRONG_RESULT, "the device's clock gave %g s", seconds);
    return status == PK_ERROR_UNSUPPORTED ? PK_OK : status;
}

static pk_status try_queue(struct trial *t)
{
    /* More steps than one submission holds. */
    unsigned steps = t->quick ? 3 : (unsigned)trial_between(t, 65, 200);
    TEXT_APPEND(t->what, "%u dependent products", steps);
    float first[SIDE * SIDE];
    random_floats(&t->random, first, COUNT_OF(first));
    pk_buffer *pinned = NULL, *pair = NULL;
    TRY(trial_buffer(t, PK_MEMORY_PINNED, MATRIX_BYTES, &pinned));
    TRY(trial_buffer(t, PK_MEMORY_DEVICE, 2 * MATRIX_BYTES, &pair));
    float(*host)[SIDE] = memcpy(pk_buffer_host(pinned), first, MATRIX_BYTES);
    TRY(pk_copy(t->queue, pk_device(pair, 0), pk_device(pinned, 0), MATRIX_BYTES));

    pk_fence *start = NULL;
    TRY(pk_fence_create(t->queue, &start));
    pk_status status = queue_steps(t, pair, steps);
    if (status == PK_OK)
        status = pk_copy(t->queue, pk_device(pinned, 0), pk_device(pair, steps % 2 * MATRIX_BYTES),
                         MATRIX_BYTES);
    if (status == PK_OK)
        status = wait_and_time(t, start);
    pk_fence_free(start);
    TRY(status);
    for (size_t i = 0; i < SIDE; i++)
        for (size_t j = 0; j < SIDE; j++)
            if (host[i][(j + steps) % SIDE] != first[i * SIDE + j])
                return FAIL(PK_ERROR_WRONG_RESULT, "the steps did not all run, in order");
    return PK_OK;
}

static const struct check_part parts[] = {{"queue", 0, 2, .attempt = try_queue}, {0}};

const struct bench_op queue_bench = {.name = "queue", .parts = parts};
