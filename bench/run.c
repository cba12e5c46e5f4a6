#include "run.h"

#include "base/numbers.h"
#include "base/text.h"
#include "peers/peers.h"

#include <math.h>
#include <stdlib.h>

#define MAX_CONTESTANTS 256
#define MAX_GUESTS 4

/* The full cases keep 1 GiB on the card for each of its three routes. */
static bool runs_small_cases(const struct seat *seat, const struct run_options *options)
{
    const pk_route *card = seat->card;
    return !options->full &&
           (!card || card->type != PK_DEVICE_DISCRETE || card->memory_bytes < 5 * GIB);
}

static bool matches_at_size(const char *pattern, bool small)
{
    for (size_t i = 0; i < bench_case_count; i++)
        if (small == !!(bench_cases[i].flags & CASE_SMALL) &&
            os_glob_match(pattern, bench_cases[i].name))
            return true;
    return false;
}

/* A pattern picks among the cases of the route's size, or among the others if it matches none. */
static bool is_selected(const struct bench_case *c, bool small, const struct run_options *options)
{
    bool right_size = small == !!(c->flags & CASE_SMALL);
    for (size_t i = 0; i < options->pattern_count; i++)
        if (os_glob_match(options->patterns[i], c->name) &&
            (right_size || !matches_at_size(options->patterns[i], small)))
            return true;
    return !options->pattern_count && right_size &&
           (!options->headline_only || c->flags & CASE_HEADLINE);
}

pk_status run_check_patterns(const struct run_options *options)
{
    for (size_t i = 0; i < options->pattern_count; i++) {
        const char *pattern = options->patterns[i];
        if (matches_at_size(pattern, true) || matches_at_size(pattern, false))
            continue;
        char names[ERROR_TEXT_SIZE] = "";
        for (size_t j = 0; j < bench_case_count; j++)
            TEXT_APPEND(names, " %s", bench_cases[j].name);
        return FAIL(PK_ERROR_INVALID, "--case '%s' matches none of%s", pattern, names);
    }
    return PK_OK;
}

/* The contestants of one case on one device. */
struct heat {
    struct workload *workload;
    struct results *results;
    size_t first_result, count;
    struct contestant *contestants[MAX_CONTESTANTS + MAX_GUESTS];
    size_t result_of[MAX_CONTESTANTS];
};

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
        timing->rate = c->workload->amount / c->seconds * 1e-9;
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
    *result = (struct result){.source = heat->workload->source, .seat = seat};
    TEXT_COPY(result->ours.variant, variant ? variant : "");
    if (!seat->ctx) {
        record_failure(&result->ours, seat->status, seat->reason);
        return PK_OK;
    }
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
    if (!pattern || !seat->ctx || c->kind == CASE_READ || c->kind == CASE_COPY)
        return enter(heat, seat, NULL);
    struct lab_variant v;
    for (size_t cursor = 0; lab_next_variant(seat->ctx, &cursor, &v);)
        if (os_glob_match(pattern, v.name) &&
            workload_fits_variant(heat->workload, seat->ctx, v.name))
            TRY(enter(heat, seat, v.name));
    return PK_OK;
}

/* Another library in a heat. */
struct guest {
    const char *name;
    const struct seat *seat; /* a rival's; NULL for the peer, which is the whole card's */
    struct contestant *contestant;
    struct timing timing;
};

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

static void run_heat(struct heat *heat, const pk_route *card, bool with_peers)
{
    struct guest guests[MAX_GUESTS];
    size_t guest_count = with_peers && heat->count ? list_guests(heat, card, guests) : 0;
    size_t count = heat->count;
    for (struct guest *guest = guests; guest < guests + guest_count; guest++) {
        struct contestant **next = &heat->contestants[count];
        pk_status status = guest->seat ? rival_contestant(guest->seat->ctx, heat->workload, next)
                                       : peer_contestant(card, heat->workload, next);
        if (status == PK_OK)
            guest->contestant = heat->contestants[count++];
        else
            record_failure(&guest->timing, status, pk_last_error());
    }
    measure(heat->contestants, count);
    for (size_t i = 0; i < heat->count; i++)
        record(&heat->results->items[heat->result_of[i]].ours, heat->contestants[i]);
    for (size_t i = 0; i < guest_count; i++)
        record_guest(heat, &guests[i]);
    for (size_t i = 0; i < count; i++)
        heat->contestants[i]->steps->destroy(heat->contestants[i]);
}

static bool same_device(const struct seat *a, const struct seat *b)
{
    return a->card && b->card && a->card->device_index == b->card->device_index;
}

static pk_status run_case(const struct testbed *bed, const struct run_options *options,
                          struct workload *w, struct results *results)
{
    const struct seat *end = bed->seats + bed->count, *choice = testbed_choice(bed);
    for (const struct seat *first = bed->seats, *seat = first; first < end; first = seat) {
        /* A backend that is missing whole is reported for the cases of the route that is chosen. */
        bool small = runs_small_cases(first->card || !choice ? first : choice, options);
        struct heat heat = {.workload = w, .results = results, .first_result = results->count};
        pk_status status = PK_OK;
        for (; seat < end && (seat == first || same_device(seat, first)); seat++) {
            if (status != PK_OK || !is_selected(w->source, small, options))
                continue;
            options->progress(w->source->name, seat_device(seat));
            if (seat->ctx && !w->host[SLOT_OUTPUT])
                status = workload_init(w, w->source);
            if (status == PK_OK)
                status = enter_seat(&heat, seat, options->variants);
        }
        run_heat(&heat, first->card, options->peers);
        TRY(status);
    }
    return PK_OK;
}

static void set_ceilings(const struct results *results)
{
    struct result *end = results->items + results->count;
    for (struct result *hash = results->items; hash < end; hash++) {
        const struct bench_case *c = hash->source;
        if ((c->kind != CASE_HASH && c->kind != CASE_ETHASH) || c->feed != FEED_DEVICE)
            continue;
        for (const struct result *memory = results->items; memory < end; memory++)
            if (memory->source->kind >= CASE_READ &&
                seats_share_hardware(hash->seat, memory->seat) &&
                !((memory->source->flags ^ c->flags) & CASE_SMALL))
                hash->ceiling = fmax(hash->ceiling, memory->ours.rate);
    }
}

struct preparation {
    const struct testbed *bed;
    const struct run_options *options;
};

/* Task i takes seat i if it is a card's. The last takes all that run on the CPU, one after another:
 * software drivers may share one LLVM. */
static void compile_for_seat(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct preparation *job = user;
    for (size_t i = 0; i < job->bed->count; i++) {
        const struct seat *seat = &job->bed->seats[i];
        if (!seat->ctx || task != (seat->card->type == PK_DEVICE_CPU ? job->bed->count : i))
            continue;
        for (size_t j = 0; j < bench_case_count; j++)
            if (is_selected(&bench_cases[j], runs_small_cases(seat, job->options), job->options))
                workload_compile(&bench_cases[j], seat->ctx);
    }
}

pk_status run_cases(const struct testbed *bed, const struct run_options *options,
                    struct results *results)
{
    *results = (struct results){0};
    /* With a cold cache, compiling is half of a short run, and the routes can do it side by side.
     */
    options->progress("compiling kernels", "");
    if (!options->variants)
        os_parallel_for(bed->count + 1, os_cpu_count(), compile_for_seat,
                        &(struct preparation){bed, options});
    for (size_t i = 0; i < bench_case_count; i++) {
        struct workload w = {.source = &bench_cases[i]};
        pk_status status = run_case(bed, options, &w, results);
        workload_free(&w);
        TRY(status);
    }
    if (results->count)
        set_ceilings(results);
    return PK_OK;
}

double result_ratio(const struct result *result)
{
    double against = result->peer.rate > 0 ? result->peer.rate : result->ceiling;
    return against > 0 ? result->ours.rate / against : 0;
}
