#include "run.h"

#include "numa.h"
#include "operation.h"
#include "peers/peers.h"

#include <stdlib.h>
#include <string.h>

/* Of a shape on the processor, unless --full is given. The largest named GEMM has fewer. */
#define MOST_AMOUNT_ON_CPU 2e11

/* The contestants of one case on one device: ours, and then other libraries. */
struct heat {
    const struct lineup *lineup;
    struct workload *workload;
    struct contestant **contestants;
    size_t count, ours;
};

static void begin_turn(void *user, const struct contestant *c)
{
    const struct heat *heat = user;
    heat->lineup->entering(c->steps->name ? NULL : c->seat, c->steps->name);
}

/* One that cannot be set up stays in the heat, with its reason. */
static pk_status enter(struct heat *heat, struct contestant start)
{
    void *grown = realloc(heat->contestants, (heat->count + 1) * sizeof(struct contestant *));
    if (!grown)
        return FAIL_HOST_MEMORY();
    heat->contestants = grown;
    start.workload = heat->workload;
    start.in_a_hurry = heat->lineup->options->headline_only;
    start.ctx = start.seat ? start.seat->ctx : NULL;
    begin_turn(heat, &start);
    pk_status status = contestant_create(start, &heat->contestants[heat->count]);
    if (!heat->contestants[heat->count])
        return status;
    heat->count++;
    heat->ours += !start.steps->name;
    return PK_OK;
}

static pk_status enter_seat(struct heat *heat, const struct seat *seat)
{
    const struct workload *w = heat->workload;
    const struct run_options *options = heat->lineup->options;
    struct contestant start = {&route_steps, .seat = seat};
    if (w->source->flags & CASE_OWN && w->amount > MOST_AMOUNT_ON_CPU &&
        seat->card->type == PK_DEVICE_CPU && !options->full) {
        start.status = PK_ERROR_UNSUPPORTED;
        TEXT_COPY(start.reason, "it may take a processor very long; --full runs it");
    }
    if (!options->variants || w->source->flags & CASE_MEMORY_LIMIT)
        return enter(heat, start);
    struct lab_variant v;
    for (size_t cursor = 0; w->op->variants && lab_next_variant(seat->ctx, &cursor, &v);) {
        TEXT_COPY(start.variant, v.name);
        if (os_glob_match(options->variants, v.name) && strcmp(v.op, w->op->variants) == 0 &&
            (!w->op->takes || w->op->takes(w, seat->ctx, &v)))
            TRY(enter(heat, start));
    }
    return PK_OK;
}

/* The card's peer, and a rival for each route, beside those of ours that could be set up. */
static pk_status enter_others(struct heat *heat, const pk_route *card)
{
    const struct contestant_steps *peer = peer_for(card, heat->workload), *rival = NULL;
    const struct seat *last = NULL;
    for (size_t i = 0; i < heat->ours; i++) {
        const struct seat *seat = heat->contestants[i]->seat;
        if (heat->contestants[i]->status != PK_OK || seat == last)
            continue;
        if (peer && !last)
            TRY(enter(heat, (struct contestant){peer, .card = card}));
        if ((rival = rival_for(seat->ctx, heat->workload)))
            TRY(enter(heat, (struct contestant){rival, .seat = seat}));
        last = seat;
    }
    return PK_OK;
}

static pk_status add_result(const struct heat *heat, const struct contestant *ours,
                            struct results *results)
{
    struct result *items = realloc(results->items, (results->count + 1) * sizeof *items);
    if (!items)
        return FAIL_HOST_MEMORY();
    results->items = items;
    struct result *result = &items[results->count++];
    *result = (struct result){.ours = *ours, .numa_node = -1};
    const struct workload *w = heat->workload;
    struct lab_variant ran = {0};
    if (ours->status == PK_OK && w->op->demand)
        result->demand = w->op->demand(
            w, lab_find_variant(ours->ctx, ours->variant, &ran) ? &ran : &(struct lab_variant){0});
    for (size_t i = heat->ours; i < heat->count; i++) {
        const struct contestant *other = heat->contestants[i];
        if (!other->seat || other->seat == ours->seat)
            *(other->seat ? &result->rival : &result->peer) = *other;
    }
    return PK_OK;
}

static pk_status measure_heat(struct heat *heat, const pk_route *card, struct results *results)
{
    if (heat->lineup->options->peers)
        TRY(enter_others(heat, card));
    measure_in_turns(heat->contestants, heat->count, begin_turn, heat);
    for (size_t i = 0; i < heat->ours; i++)
        TRY(add_result(heat, heat->contestants[i], results));
    return PK_OK;
}

static pk_status measure_each_device(const struct lineup *lineup, const struct bench_case *c,
                                     struct results *results)
{
    struct workload w = {.source = c};
    pk_status status = PK_OK;
    const struct seat *end = lineup->seats + lineup->count;
    for (const struct seat *first = lineup->seats, *seat = first; first < end; first = seat) {
        struct heat heat = {.lineup = lineup, .workload = &w};
        for (; seat < end && seat->card->device_index == first->card->device_index; seat++) {
            if (status != PK_OK || !seat->ctx || !case_is_selected(c, seat->card, lineup->options))
                continue;
            if (!w.op)
                status = workload_init(&w, c);
            if (status == PK_OK)
                status = enter_seat(&heat, seat);
        }
        if (status == PK_OK)
            status = measure_heat(&heat, first->card, results);
        for (size_t i = 0; i < heat.count; i++) {
            begin_turn(&heat, heat.contestants[i]);
            contestant_free(heat.contestants[i]);
        }
        free(heat.contestants);
    }
    workload_free(&w);
    return status;
}

pk_status measure_case(const struct lineup *lineup, const struct bench_case *c,
                       struct results *results)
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
        pk_status status = measure_each_device(lineup, c, results);
        numa_leave();
        for (; first < results->count; first++) {
            results->items[first].numa_node = (int)nodes[i];
            results->items[first].memory_bound = memory_bound;
        }
        TRY(status);
    }
    return placed ? PK_OK : measure_each_device(lineup, c, results);
}

static pk_status time_one_call(struct contestant *c, double *seconds)
{
    double start = os_now();
    TRY(c->steps->enqueue(c, 0));
    TRY(pk_wait(route_placement(c)->queue, PK_FOREVER));
    *seconds = os_now() - start;
    TRY(c->steps->fetch(c, 0));
    return workload_verify(c->workload, c->accuracy);
}

pk_status time_first_call(pk_context *ctx, const struct run_options *options, double *seconds)
{
    struct workload w;
    struct contestant *c = NULL;
    pk_status status =
        workload_init(&w, soak_case(NULL, &(struct run_options){.cases = options->cases}));
    if (status == PK_OK)
        status = contestant_create((struct contestant){&route_steps, &w, .ctx = ctx}, &c);
    if (status == PK_OK)
        status = time_one_call(c, seconds);
    contestant_free(c);
    workload_free(&w);
    return status;
}
