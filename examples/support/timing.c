#include "timing.h"

#include "fail.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough for an idle card to raise its clock. */
#define WARM_UP_SECONDS 0.2
#define PROFILED_PASSES 5

struct call {
    const char *kind;
    char variant[96];
    pk_fence *end;
    double seconds; /* the least of all passes */
};

struct timing {
    uint64_t repeats;
    double median;
    struct call *calls;
    size_t call_count, next_call;
};

static _Thread_local struct timing *profiled;

static pk_fence *mark(pk_queue *queue)
{
    pk_fence *fence;
    check(pk_fence_create(queue, &fence));
    return fence;
}

/* Frees `start`. */
static double seconds_between(pk_fence *start, pk_fence *end)
{
    double seconds;
    check(pk_fence_elapsed(start, end, &seconds));
    pk_fence_free(start);
    return seconds;
}

void step(pk_queue *queue, const char *kind, pk_status status)
{
    check(status);
    if (!profiled)
        return;
    if (profiled->next_call == profiled->call_count) {
        profiled->calls = realloc(profiled->calls, ++profiled->call_count * sizeof(struct call));
        if (!profiled->calls)
            fail(EXIT_UNAVAILABLE, "out of memory on the host");
        profiled->calls[profiled->next_call].seconds = INFINITY;
    }
    struct call *call = &profiled->calls[profiled->next_call++];
    const pk_call_info *info = pk_last_call(queue);
    call->kind = kind;
    snprintf(call->variant, sizeof call->variant, "%s", info ? info->variant : "none");
    call->end = mark(queue);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The passes are queued back to back, and only then waited for. */
static double median_seconds(pk_queue *queue, pk_recording *pass, uint64_t repeats)
{
    struct lap {
        pk_fence *start;
    } *laps = allocate(repeats + 1, sizeof *laps);
    for (uint64_t i = 0; i < repeats; i++) {
        laps[i].start = mark(queue);
        check(pk_replay(queue, pass));
    }
    laps[repeats].start = mark(queue);

    double *seconds = allocate(repeats, sizeof *seconds);
    for (uint64_t i = 0; i < repeats; i++)
        seconds[i] = seconds_between(laps[i].start, laps[i + 1].start);
    qsort(seconds, repeats, sizeof *seconds, compare_doubles);
    double median = (seconds[(repeats - 1) / 2] + seconds[repeats / 2]) / 2;
    pk_fence_free(laps[repeats].start);
    free(laps);
    free(seconds);
    return median;
}

static void take_profile(struct timing *timing, pk_queue *queue, pass_fn pass, const void *network)
{
    /* This gives the host a lead, so that the device need not wait for short steps to be queued. */
    pass(network);
    pk_fence *last = mark(queue);
    profiled = timing;
    timing->next_call = 0;
    pass(network);
    profiled = NULL;
    for (struct call *call = timing->calls; call < timing->calls + timing->call_count; call++) {
        call->seconds = fmin(call->seconds, seconds_between(last, call->end));
        last = call->end;
    }
    pk_fence_free(last);
}

struct timing *timing_measure(pk_queue *queue, pass_fn pass, const void *network, uint64_t repeats,
                              bool profile)
{
    struct timing *timing = allocate(1, sizeof *timing);
    timing->repeats = repeats;
    if (!repeats && !profile)
        return timing;
    pk_recording *recording;
    check(pk_record_begin(queue));
    pass(network);
    check(pk_record_end(queue, &recording));
    /* The count ends it on a device whose clock stands still. */
    double warm = 0;
    for (int i = 0; warm < WARM_UP_SECONDS && i < 1000; i++)
        warm += median_seconds(queue, recording, 1);
    if (repeats)
        timing->median = median_seconds(queue, recording, repeats);
    pk_recording_free(recording);
    /* Vulkan stalls in the first, while it makes the objects for so many submissions. */
    for (int i = 0; profile && i < PROFILED_PASSES; i++)
        take_profile(timing, queue, pass, network);
    return timing;
}

static bool alike(const struct call *a, const struct call *b)
{
    return strcmp(a->kind, b->kind) == 0 && strcmp(a->variant, b->variant) == 0;
}

void timing_print(const struct timing *timing)
{
    if (timing->repeats)
        printf("time %.4f ms\n", timing->median * 1e3);
    const struct call *calls = timing->calls;
    for (size_t i = 0; i < timing->call_count; i++) {
        size_t count = 0, earlier = 0;
        double seconds = 0;
        for (size_t j = 0; j < timing->call_count; j++) {
            if (!alike(&calls[i], &calls[j]))
                continue;
            count++;
            earlier += j < i;
            seconds += calls[j].seconds;
        }
        if (!earlier)
            printf("step %-12s %10.4f ms %4zu calls %s\n", calls[i].kind, seconds * 1e3, count,
                   calls[i].variant);
    }
}

void timing_free(struct timing *timing)
{
    free(timing->calls);
    free(timing);
}
