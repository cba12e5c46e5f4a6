/* What it costs to have the driver in the helper: the same work with and without, by turns. */
#include "latency.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIDE = 16,
    ELEMENTS = SIDE * SIDE,
    TRANSFERS = 4
};
#define TRANSFER_BYTES (64 * MIB)

enum item {
    OPEN,
    QUEUED_CALL,
    CALL_AND_WAIT,
    UPLOAD,
    DOWNLOAD,
    PINNED_UPLOAD,
    PINNED_DOWNLOAD,
    ITEM_COUNT
};

static const struct {
    const char *title;
    double unit;
} items[ITEM_COUNT] = {{"pk_open, warm, ms", 1e-3},        {"a queued call, us", 1e-6},
                       {"a call and its wait, us", 1e-6},  {"64 MiB up, ms", 1e-3},
                       {"64 MiB down, ms", 1e-3},          {"64 MiB up from pinned, ms", 1e-3},
                       {"64 MiB down to pinned, ms", 1e-3}};

struct side {
    bool isolates;
    double seconds[ITEM_COUNT];
};

/* Each call adds SIDE to all of C, which shows that every one has run. */
static pk_status time_calls(pk_queue *queue, pk_buffer *buffer, unsigned calls, struct side *side)
{
    float values[2 * ELEMENTS] = {0};
    for (unsigned i = 0; i < ELEMENTS; i++)
        values[i] = 1;
    TRY(pk_copy(queue, pk_device(buffer, 0), pk_host(values), sizeof values));
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = SIDE, g.beta = 1;
    g.a = g.b = pk_device(buffer, 0), g.c = pk_device(buffer, sizeof values / 2);
    TRY(pk_gemm(queue, &g));
    TRY(pk_wait(queue, PK_FOREVER));
    for (unsigned done = 0; done < calls; done += BURST_CALLS) {
        double start = os_now();
        for (unsigned i = done; i < calls && i < done + BURST_CALLS; i++)
            TRY(pk_gemm(queue, &g));
        TRY(pk_flush(queue));
        side->seconds[QUEUED_CALL] += (os_now() - start) / calls;
        TRY(pk_wait(queue, PK_FOREVER));
    }
    double start = os_now();
    for (unsigned i = 0; i < calls; i++) {
        TRY(pk_gemm(queue, &g));
        TRY(pk_wait(queue, PK_FOREVER));
    }
    side->seconds[CALL_AND_WAIT] = (os_now() - start) / calls;
    TRY(pk_copy(queue, pk_host(values), g.c, sizeof values / 2));
    for (unsigned i = 0; i < ELEMENTS; i++)
        if (values[i] != (float)(2 * calls + 1) * SIDE)
            return FAIL(PK_ERROR_WRONG_RESULT, "element %u of the product is %g", i, values[i]);
    return PK_OK;
}

static pk_status time_copies(pk_queue *queue, pk_operand to, pk_operand from, double *seconds)
{
    double start = 0;
    for (unsigned i = 0; i <= TRANSFERS; i++) {
        start = i == 1 ? os_now() : start;
        TRY(pk_copy(queue, to, from, TRANSFER_BYTES));
        TRY(pk_wait(queue, PK_FOREVER));
    }
    *seconds = (os_now() - start) / TRANSFERS;
    return PK_OK;
}

/* Up, and down again into memory that was cleared. `seconds` gets both. */
static pk_status time_transfers(pk_queue *queue, pk_buffer *device, pk_operand host,
                                uint64_t *words, double *seconds)
{
    const size_t count = TRANSFER_BYTES / sizeof *words;
    for (size_t i = 0; i < count; i++)
        words[i] = i + (uintptr_t)words;
    TRY(time_copies(queue, pk_device(device, 0), host, &seconds[0]));
    memset(words, 0, TRANSFER_BYTES);
    TRY(time_copies(queue, host, pk_device(device, 0), &seconds[1]));
    for (size_t i = 0; i < count; i++)
        if (words[i] != i + (uintptr_t)words)
            return FAIL(PK_ERROR_WRONG_RESULT, "word %zu has not come back", i);
    return PK_OK;
}

/* The process ends afterwards, which frees what a failure leaves. */
static pk_status time_side(const struct subject *subject, void *data)
{
    static uint64_t words[TRANSFER_BYTES / sizeof(uint64_t)];
    struct side *side = data;
    pk_context *ctx = NULL;
    pk_buffer *device = NULL, *pinned = NULL;
    if (setenv("PORTKERN_ISOLATE", side->isolates ? "on" : "off", 1))
        return FAIL_HOST_MEMORY();
    double start = os_now();
    TRY(pk_open(&(pk_options){sizeof(pk_options), .flags = PK_OPTION_REQUIRE_HELPER}, &ctx));
    side->seconds[OPEN] = os_now() - start;
    pk_queue *queue = pk_default_queue(ctx);
    TRY(pk_buffer_create(ctx, PK_MEMORY_DEVICE, TRANSFER_BYTES, &device));
    TRY(pk_buffer_create(ctx, PK_MEMORY_PINNED, TRANSFER_BYTES, &pinned));
    TRY(time_calls(queue, device, subject->calls, side));
    TRY(time_transfers(queue, device, pk_host(words), words, &side->seconds[UPLOAD]));
    TRY(time_transfers(queue, device, pk_device(pinned, 0), pk_buffer_host(pinned),
                       &side->seconds[PINNED_UPLOAD]));
    pk_buffer_free(pinned);
    pk_buffer_free(device);
    pk_close(ctx);
    return PK_OK;
}

pk_status measure_isolation(const struct subject *subject)
{
    struct figure figures[ITEM_COUNT][2] = {0};
    /* The first two fill the caches. */
    for (unsigned turn = 0; turn < 2 + 2 * subject->samples; turn++) {
        struct side side = {.isolates = (turn + turn / 2) % 2};
        TRY(in_child(subject, subject->folder, time_side, &side, sizeof side));
        for (unsigned item = 0; turn >= 2 && item < ITEM_COUNT; item++)
            figure_add(&figures[item][side.isolates], side.seconds[item]);
    }
    printf("%s with and without isolation, results verified\n", subject->backend);
    for (unsigned item = 0; item < ITEM_COUNT; item++) {
        figure_print_head(items[item].title);
        figure_print("in the program", &figures[item][false], NULL, items[item].unit);
        figure_print("in the helper", &figures[item][true], &figures[item][false],
                     items[item].unit);
    }
    return PK_OK;
}
