/* Two reports: the second is held against the first, card by card, route by route. */
#include "compare.h"

#include <math.h>
#include <stdlib.h>

/* Ways to tell that two cards are one, the surest first. */
enum likeness {
    SAME_ADDRESS,
    SAME_UUID,
    SAME_MODEL_AND_INDEX,
    SAME_MODEL,
    LIKENESS_COUNT
};

static bool are_alike(const struct card_record *a, const struct card_record *b, enum likeness how)
{
    bool one_host = a->run->host == b->run->host, one_model = a->model == b->model;
    /* Another host's card stands for any of its model, so an idle one is of no use. */
    if (!one_host && !(one_model && was_taken(a) && was_taken(b)))
        return false;
    switch (how) {
    case SAME_ADDRESS:
        return a->pci[0] && a->pci == b->pci;
    case SAME_UUID:
        return a->uuid[0] && a->uuid == b->uuid && one_model;
    case SAME_MODEL_AND_INDEX:
        return one_model && a->index == b->index;
    default:
        return one_model;
    }
}

bool are_before_and_after(const struct run_record *a, const struct run_record *b)
{
    bool other_ranks = a->rank >= 0 && b->rank >= 0 && a->rank != b->rank, left_out = false;
    EACH(const struct card_record, first, a->cards)
        EACH(const struct card_record, second, b->cards) {
            bool same = first->pci[0] ? first->pci == second->pci
                                      : are_alike(first, second, SAME_MODEL_AND_INDEX);
            if (!same || !is_gpu(first))
                continue;
            if (was_taken(first) && was_taken(second))
                return true;
            left_out |= !was_taken(first) && was_taken(second);
        }
    return !other_ranks && (!left_out || (a->rank >= 0 && a->rank == b->rank));
}

static size_t count_timed(const struct route_record *route)
{
    size_t count = 0;
    EACH(const struct case_record, result, route->cases)
        count += result->seconds > 0;
    return count;
}

/* ---- Cases ---- */

static struct span span_of(const struct route_record *route, size_t *cursor, const char *name)
{
    while (*cursor < route->cases.count && order_names(route->cases.items[*cursor].name, name) < 0)
        ++*cursor;
    if (*cursor == route->cases.count || route->cases.items[*cursor].name != name)
        return (struct span){0};
    return (struct span){&route->cases.items[*cursor], end_of_case(route, *cursor) - *cursor};
}

static void judge_result(struct comparison *c, struct place was, struct place now)
{
    const struct case_record *before = was.result, *after = now.result;
    struct remark *remark = judge_result_failure(c, now);
    if (remark || !before) {
        c->not_compared += after->seconds > 0;
    } else if (before->seconds > 0 && after->seconds > 0) {
        double margin = fmax(least_margin(c, before), (double)before->spread + after->spread);
        judge_time(c, now, was, margin, 0);
    } else if (before->state == STATE_OK && is_absence(after->state)) {
        remark = add_remark(c, REMARK_LOST, now.card->run, now);
    } else if (is_failure(before->state) && after->state == STATE_OK &&
               c->mode == MODE_BEFORE_AFTER) {
        remark = add_remark(c, REMARK_FIXED, now.card->run, now);
    } else {
        c->not_compared += before->seconds > 0 || after->seconds > 0;
    }
    if (remark && before)
        remark->baseline = was;
}

/* `was.route` is NULL if the route is new. */
static void judge_route(struct comparison *c, struct place was, struct place now)
{
    struct remark *broken = judge_route_failure(c, now);
    if (broken)
        broken->baseline = was;
    size_t cursor = 0, unpaired = was.route ? count_timed(was.route) : 0;
    for (size_t first = 0; first < now.route->cases.count;) {
        struct span after = {&now.route->cases.items[first], end_of_case(now.route, first) - first};
        struct span before =
            was.route ? span_of(was.route, &cursor, after.first->name) : (struct span){0};
        const struct case_record **counterparts = find_counterparts(before, after, c->mode);
        for (size_t i = 0; i < after.count; i++) {
            now.result = &after.first[i];
            was.result = counterparts[i];
            unpaired -= unpaired && was.result && was.result->seconds > 0;
            judge_result(c, was, now);
        }
        free(counterparts);
        first += after.count;
    }
    c->not_compared += unpaired;
    now.result = was.result = NULL;
    if (was.route && was.route->driver[0] && now.route->driver[0] &&
        was.route->driver != now.route->driver && now.route->cases.count)
        add_remark(c, REMARK_DRIVER, now.card->run, now)->baseline = was;
}

/* ---- Routes and cards. Either card may be NULL. ---- */

/* A card may have two drivers for one API. Those are told apart by their names for it. */
static const struct route_record *like_route(const struct card_record *own,
                                             const struct route_record *route,
                                             const struct card_record *other)
{
    const struct route_record *renamed = NULL;
    for (size_t i = 0; other && i < other->routes.count; i++) {
        const struct route_record *candidate = &other->routes.items[i];
        if (candidate->backend != route->backend)
            continue;
        if (candidate->device == route->device)
            return candidate;
        bool spoken_for = false;
        EACH(const struct route_record, sibling, own->routes)
            spoken_for |=
                sibling->backend == route->backend && sibling->device == candidate->device;
        if (!spoken_for && (!renamed || plain_name(candidate->device) == plain_name(route->device)))
            renamed = candidate;
    }
    return renamed;
}

/* Whether a route that worked no longer does. `remark` gets the state and the reason. */
static bool is_lost(const struct comparison *c, struct place was, const struct run_record *after,
                    const struct card_record *card, struct remark *remark)
{
    bool worked =
        count_timed(was.route) || (was.route->state == STATE_OK && !c->filter.pattern_count &&
                                   wants_backend(&c->filter, was.route->backend));
    const struct route_record *route = like_route(was.card, was.route, card);
    if (route) {
        remark->state = route->state;
        remark->reason = route->reason;
    } else {
        remark->state = backend_state(after, NULL, was.route->backend, &remark->reason);
    }
    return worked && is_absence(remark->state);
}

static void judge_losses(struct comparison *c, const struct card_record *before,
                         const struct run_record *run, const struct card_record *after)
{
    bool card_named = false;
    EACH(const struct route_record, route, before->routes) {
        struct place was = {before, route, NULL};
        struct remark loss = {.kind = REMARK_LOST, .run = run, .baseline = was};
        if (!is_lost(c, was, run, after, &loss)) {
            c->not_compared += like_route(before, route, after) ? 0 : count_timed(route);
            continue;
        }
        /* A card that no driver lists is named once, with the first cause that is known. */
        if (card_named) {
            struct remark *first = &c->remarks.items[c->remarks.count - 1];
            first->reason = first->reason[0] ? first->reason : loss.reason;
            continue;
        }
        loss.at = (struct place){after ? after : before, like_route(before, route, after), NULL};
        loss.backend = after ? route->backend : NULL;
        loss.state = after ? loss.state : STATE_GONE;
        card_named = !after;
        *LIST_ADD(c->remarks) = loss;
    }
}

static void judge_routes(struct comparison *c, const struct card_record *before,
                         const struct card_record *after)
{
    EACH(const struct route_record, route, after->routes) {
        struct place was = {before, like_route(after, route, before), NULL};
        struct remark loss;
        if (!was.route || !is_lost(c, was, after->run, after, &loss))
            judge_route(c, was.route ? was : (struct place){0}, (struct place){after, route, NULL});
    }
}

static void note_changes(struct comparison *c, const struct card_record *before,
                         const struct card_record *after)
{
    const char *text = NULL;
    if (!before)
        text = c->mode == MODE_BASELINE ? "the first report has no card like it"
                                        : "the first report does not have it";
    else if (c->mode == MODE_BASELINE)
        return;
    else if (before->pci[0] && after->pci[0] && before->pci != after->pci)
        text = name_printf("taken for the card that was at %s", before->pci);
    else if (plain_name(before->device) != plain_name(after->device))
        text = name_printf("it was called %s", before->device);
    if (text && was_taken(after))
        add_remark(c, REMARK_NOTE, after->run, (struct place){.card = after})->reason = text;
}

/* For each card after, the one before; and for each before, whether it has one after. */
static void match_cards(const struct run_record *before, const struct run_record *after,
                        const struct card_record **partners, bool *matched)
{
    for (enum likeness how = SAME_ADDRESS; how < LIKENESS_COUNT; how++)
        for (size_t i = 0; i < after->cards.count; i++)
            for (size_t j = 0; j < before->cards.count && !partners[i]; j++)
                if (!matched[j] &&
                    are_alike(&before->cards.items[j], &after->cards.items[i], how)) {
                    partners[i] = &before->cards.items[j];
                    matched[j] = true;
                }
    /* One card of another host serves as the baseline of many. */
    for (size_t i = 0; i < after->cards.count && before->host != after->host; i++)
        EACH(const struct card_record, card, before->cards)
            if (!partners[i] && are_alike(card, &after->cards.items[i], SAME_MODEL))
                partners[i] = card;
}

static bool lists_gpu(const struct run_record *run)
{
    EACH(const struct card_record, card, run->cards)
        if (is_gpu(card))
            return true;
    return false;
}

void judge_pair(struct comparison *c, const struct run_record *before,
                const struct run_record *after)
{
    const struct card_record **partners = allocate_cleared(after->cards.count, sizeof(void *));
    bool *matched = allocate_cleared(before->cards.count, sizeof *matched);
    match_cards(before, after, partners, matched);
    judge_host(c, after);
    for (size_t i = 0; i < after->cards.count; i++) {
        const struct card_record *card = &after->cards.items[i], *partner = partners[i];
        if (!wants_card(&c->filter, card) &&
            !(partner && c->mode == MODE_BEFORE_AFTER && partner->pci != card->pci &&
              wants_card(&c->filter, partner)))
            continue;
        if (partner)
            judge_losses(c, partner, after, card);
        judge_routes(c, partner, card);
        note_changes(c, partner, card);
    }
    for (size_t i = 0; i < before->cards.count; i++) {
        const struct card_record *card = &before->cards.items[i];
        if (matched[i] || !wants_card(&c->filter, card))
            continue;
        /* Another host may well have other cards, or fewer, but hardly none. */
        if (c->mode == MODE_BEFORE_AFTER || (is_gpu(card) && !lists_gpu(after)))
            judge_losses(c, card, after, NULL);
        else
            EACH(const struct route_record, route, card->routes)
                c->not_compared += count_timed(route);
    }
    free(partners);
    free(matched);
}
