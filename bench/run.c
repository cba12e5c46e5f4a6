#include "run.h"

#include "base/numbers.h"
#include "base/text.h"
#include "numa.h"
#include "peers/peers.h"

#include <stdlib.h>

#define MAX_CONTESTANTS 256
#define MAX_GUESTS 4

/* Another library in a heat. */
struct guest {
    const char *name;
    const struct seat *seat; /* a rival's; NULL for the peer, which is the whole card's */
    struct contestant *contestant;
    struct timing timing;
};

/* The contestants of one case on one device: ours, and then those of the guests. */
struct heat {
    const struct run *run;
    struct workload *workload;
    struct results *results;
    size_t first_result, count;
    struct contestant *contestants[MAX_CONTESTANTS + MAX_GUESTS];
    size_t result_of[MAX_CONTESTANTS];
    const char *guest_names[MAX_GUESTS];
};

static void begin_turn(void *user, size_t contestant)
{
    const struct heat *heat = user;
    if (contestant < heat->count)
        heat->run->entering(heat->results->items[heat->result_of[contestant]].seat, NULL);
    else
        heat->run->entering(NULL, heat->guest_names[contestant - heat->count]);
}

static void record_failure(struct timing *timing, pk_status status, const char *reason)
{
    timing->status = status;
    TEXT_COPY(timing->reason, reason);
}

static void record(struct timing *timing, const struct contestant *c)
{
    record_failure(timing, c->status, c->reason);
    TEXT_COPY(timing->variant, c->variant);
    if (c->status == PK_OK) {
        timing->seconds = c->seconds;
        timing->spread = c->spread;
        timing->scratch_bytes = c->scratch_bytes;
        timing->rate = workload_rate(c->workload, c->seconds);
    }
}

static pk_status enter(struct heat *heat, const struct seat *seat, const char *variant)
{
    struct results *results = heat->results;
    struct result *items = realloc(results->items, (results->count + 1) * sizeof *items);
    if (!items)
        return FAIL_HOST_MEMORY();
    results->items = items;
    struct result *result = &items[results->count++];
    *result = (struct result){.source = heat->workload->source, .seat = seat, .numa_node = -1};
    TEXT_COPY(result->ours.variant, variant ? variant : "");
    heat->run->entering(seat, NULL);
    pk_status status =
        heat->count < MAX_CONTESTANTS
            ? route_contestant(seat->ctx, variant, heat->workload, &heat->contestants[heat->count])
            : FAIL(PK_ERROR_UNSUPPORTED, "too many variants at once");
    if (status == PK_OK)
        heat->result_of[heat->count++] = results->count - 1;
    else
        record_failure(&result->ours, status, pk_last_error());
    return PK_OK;
}

static pk_status enter_seat(struct heat *heat, const struct seat *seat, const char *pattern)
{
    const struct bench_case *c = heat->workload->source;
    if (!pattern || c->kind == CASE_READ || c->kind == CASE_COPY)
        return enter(heat, seat, NULL);
    struct lab_variant v;
    for (size_t cursor = 0; lab_next_variant(seat->ctx, &cursor, &v);)
        if (os_glob_match(pattern, v.name) &&
            workload_fits_variant(heat->workload, seat->ctx, v.name))
            TRY(enter(heat, seat, v.name));
    return PK_OK;
}

static size_t list_guests(const struct heat *heat, const pk_route *card, struct guest *guests)
{
    size_t count = 0;
    const char *name = peer_for(card, heat->workload);
    if (name)
        guests[count++] = (struct guest){.name = name};
    for (size_t i = 0; i < heat->count && count < MAX_GUESTS; i++) {
        const struct seat *seat = heat->results->items[heat->result_of[i]].seat;
        name = rival_for(seat->ctx, heat->workload);
        if (name && (!count || guests[count - 1].seat != seat))
            guests[count++] = (struct guest){.name = name, .seat = seat};
    }
    return count;
}

static void record_guest(const struct heat *heat, struct guest *guest)
{
    if (guest->contestant)
        record(&guest->timing, guest->contestant);
    for (size_t i = heat->first_result; i < heat->results->count; i++) {
        struct result *result = &heat->results->items[i];
        if (!guest->seat) {
            result->peer_name = guest->name;
            result->peer = guest->timing;
        } else if (guest->seat == result->seat) {
            result->rival_name = guest->name;
            result->rival = guest->timing;
        }
    }
}

static void run_heat(struct heat *heat, const pk_route *card)
{
    struct guest guests[MAX_GUESTS];
    bool with_peers = heat->run->options->peers;
    size_t guest_count = with_peers && heat->count ? list_guests(heat, card, guests) : 0;
    size_t count = heat->count;
    for (struct guest *guest = guests; guest < guests + guest_count; guest++) {
        struct contestant **next = &heat->contestants[count];
        heat->guest_names[count - heat->count] = guest->name;
        begin_turn(heat, count);
        pk_status status = guest->seat ? rival_contestant(guest->seat->ctx, heat->workload, next)
                                       : peer_contestant(card, heat->workload, next);
        if (status == PK_OK)
            guest->contestant = heat->contestants[count++];
        else
            record_failure(&guest->timing, status, pk_last_error());
    }
    measure(heat->contestants, count, begin_turn, heat);
    for (size_t i = 0; i < heat->count; i++) {
        struct result *result = &heat->results->items[heat->result_of[i]];
        record(&result->ours, heat->contestants[i]);
        result->demand = demand_of(heat->workload, result->seat->ctx, result->ours.variant);
    }
    for (size_t i = 0; i < guest_count; i++)
        record_guest(heat, &guests[i]);
    for (size_t i = 0; i < count; i++) {
        begin_turn(heat, i);
        heat->contestants[i]->steps->destroy(heat->contestants[i]);
    }
}

static pk_status run_heats(const struct run *run, const struct bench_case *c,
                           struct results *results)
{
    struct workload w = {.source = c};
    pk_status status = PK_OK;
    const struct seat *end = run->seats + run->count;
    for (const struct seat *first = run->seats, *seat = first; first < end; first = seat) {
        struct heat heat = {run, &w, results, .first_result = results->count};
        for (; seat < end && seat->card->device_index == first->card->device_index; seat++) {
            if (status != PK_OK || !seat->ctx || !case_is_selected(c, seat->card, run->options))
                continue;
            if (!w.host[SLOT_OUTPUT])
                status = workload_init(&w, c);
            if (status == PK_OK)
                status = enter_seat(&heat, seat, run->options->variants);
        }
        run_heat(&heat, first->card);
    }
    workload_free(&w);
    return status;
}

pk_status run_case(const struct run *run, const struct bench_case *c, struct results *results)
{
    *results = (struct results){0};
    unsigned nodes[MAX_NUMA_NODES];
    size_t node_count = case_is_transfer(c) ? numa_nodes(nodes) : 0, placed = 0;
    /* The data, the queue's staging memory and the pinned buffers are all made anew on each node.
     */
    for (size_t i = 0; node_count > 1 && i < node_count; i++) {
        bool memory_bound = false;
        if (!numa_enter(nodes[i], &memory_bound))
            continue;
        placed++;
        size_t first = results->count;
        pk_status status = run_heats(run, c, results);
        numa_leave();
        for (; first < results->count; first++) {
            results->items[first].numa_node = (int)nodes[i];
            results->items[first].memory_bound = memory_bound;
        }
        TRY(status);
    }
    return placed ? PK_OK : run_heats(run, c, results);
}

/* Task i takes seat i if it is a card's. The last takes all that run on the CPU, one after another:
 * software drivers may share one LLVM. */
static void compile_for_seat(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct run *run = user;
    for (size_t i = 0; i < run->count; i++) {
        const struct seat *seat = &run->seats[i];
        if (!seat->ctx || task != (seat->card->type == PK_DEVICE_CPU ? run->count : i))
            continue;
        for (size_t j = 0; j < bench_case_count; j++) {
            if (!case_is_selected(&bench_cases[j], seat->card, run->options))
                continue;
            run->entering(NULL, NULL);
            workload_compile(&bench_cases[j], seat->ctx);
        }
    }
}

void run_compile(const struct run *run)
{
    struct run copy = *run;
    os_parallel_for(run->count + 1, os_cpu_count(), compile_for_seat, &copy);
}

static pk_status first_call(pk_context *ctx, struct workload *w, double *seconds)
{
    struct contestant *c = NULL;
    TRY(route_contestant(ctx, NULL, w, &c));
    pk_queue *queue = NULL;
    route_contestant_output(c, &queue);
    double start = os_now();
    pk_status status = c->steps->enqueue(c, 0);
    if (status == PK_OK)
        status = pk_wait(queue, PK_FOREVER);
    *seconds = os_now() - start;
    if (status == PK_OK)
        status = c->steps->fetch(c, 0);
    if (status == PK_OK)
        status = workload_verify(w, c->accuracy);
    c->steps->destroy(c);
    return status;
}

pk_status time_first_call(pk_context *ctx, double *seconds)
{
    struct workload w;
    pk_status status = workload_init(&w, first_call_case());
    if (status == PK_OK)
        status = first_call(ctx, &w, seconds);
    workload_free(&w);
    return status;
}
