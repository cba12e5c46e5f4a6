/* What spot checks cost: the same calls on two contexts in turn, one with checks and one without.
 * Checks come now and then, so the figure is the ratio of the total times, not of medians. */
#include "latency.h"

#include "base/numbers.h"
#include "operation.h"

#include <stdlib.h>
#include <string.h>

#define TURN_SECONDS 0.15
#define CALLS_BETWEEN_WAITS 16

static const char *const case_names[] = {"gemm.f32.square-4096", "gemm.f32.square-512",
                                         "conv.f32.go-tower", "hash.xxh3.small-4k"};

struct side {
    pk_context *ctx;
    pk_buffer *buffers[SLOT_COUNT];
    struct placement placement;
    double seconds;
    unsigned calls;
};

/* The excess of the checked side, for each case in buffers and on the host. */
struct excesses {
    double of[COUNT_OF(case_names)][2];
};

static pk_status place(struct side *side, const struct workload *w, bool on_host)
{
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++) {
        pk_operand host = side->placement.at[slot] = pk_host(w->host[slot]);
        if (on_host || !w->size[slot])
            continue;
        TRY(pk_buffer_create(side->ctx, PK_MEMORY_DEVICE, w->size[slot], &side->buffers[slot]));
        side->placement.at[slot] = pk_device(side->buffers[slot], 0);
        TRY(pk_copy(pk_default_queue(side->ctx), side->placement.at[slot], host, w->size[slot]));
    }
    return PK_OK;
}

static pk_status take_turn(struct side *side, const struct workload *w, bool on_host)
{
    pk_queue *queue = side->placement.queue = pk_default_queue(side->ctx);
    double start = os_now();
    do {
        for (int i = 0; i < (on_host ? 1 : CALLS_BETWEEN_WAITS); i++, side->calls++)
            TRY(w->op->enqueue(w, &side->placement));
        TRY(pk_wait(queue, PK_FOREVER));
    } while (os_now() - start < TURN_SECONDS);
    side->seconds += os_now() - start;
    return PK_OK;
}

static pk_status compare(const struct subject *subject, struct side sides[2], struct workload *w,
                         bool on_host, double *excess)
{
    for (int i = 0; i < 2; i++) {
        TRY(place(&sides[i], w, on_host));
        TRY(take_turn(&sides[i], w, on_host));
        sides[i].seconds = 0;
        sides[i].calls = 0;
    }
    for (unsigned turn = 0; turn < 2 * subject->samples; turn++)
        TRY(take_turn(&sides[(turn + turn / 2) % 2], w, on_host));
    *excess = sides[1].seconds / sides[1].calls / (sides[0].seconds / sides[0].calls) - 1;
    pk_queue *queue = pk_default_queue(sides[1].ctx);
    struct accuracy accuracy = last_call_accuracy(sides[1].ctx, queue);
    if (!on_host)
        TRY(pk_copy(queue, pk_host(w->host[SLOT_OUTPUT]), sides[1].placement.at[SLOT_OUTPUT],
                    w->size[SLOT_OUTPUT]));
    return workload_verify(w, accuracy);
}

static pk_status time_cases(const struct subject *subject, void *data)
{
    struct side sides[2] = {{0}};
    struct run_options all = {0};
    TRY(list_cases(&all));
    for (int i = 0; i < 2; i++) {
        pk_options options = {
            .size = sizeof options, .flags = PK_OPTION_FROM_USER, .verify = i ? "sample" : "off"};
        TRY(pk_open(&options, &sides[i].ctx));
    }
    for (size_t i = 0; i < 2 * COUNT_OF(case_names); i++) {
        const struct bench_case *source = all.cases;
        while (strcmp(source->name, case_names[i / 2]) != 0)
            source++;
        struct workload w;
        TRY(workload_init(&w, source));
        TRY(compare(subject, sides, &w, i % 2, &((struct excesses *)data)->of[i / 2][i % 2]));
        workload_free(&w);
        for (size_t j = 0; j < (size_t)2 * SLOT_COUNT; j++) {
            pk_buffer_free(sides[j % 2].buffers[j / 2]);
            sides[j % 2].buffers[j / 2] = NULL;
        }
    }
    free(all.cases);
    return PK_OK;
}

pk_status measure_checks(const struct subject *subject)
{
    struct excesses excesses;
    TRY(in_child(subject, subject->folder, time_cases, &excesses, sizeof excesses));
    printf("  %-36s %9s %9s\n", "added by spot checks, in %", "buffers", "host");
    for (size_t i = 0; i < COUNT_OF(case_names); i++)
        printf("    %-34s %+9.1f %+9.1f\n", case_names[i], 100 * excesses.of[i][0],
               100 * excesses.of[i][1]);
    return PK_OK;
}
