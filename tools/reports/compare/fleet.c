/* Any number of reports: each card is held against the others of its model. */
#include "compare.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* A card lacks something if at least one in so many of its like cards has it. */
#define USUAL_ONE_IN 4

/* A card as one report has it. Several reports may have the same card. */
struct sighting {
    const struct card_record *card;
    size_t identity; /* shared by the sightings of one card */
};

/* A card's best result for one case and backend: that of its nearest NUMA node, say. */
struct sample {
    double seconds; /* INFINITY if it has none */
    const struct sighting *by;
    const struct route_record *route;
    const struct case_record *result;
};

struct group {
    const char *backend, *name, *variant;
    LIST(struct sample) samples;
};

/* The cards of one model. */
struct family {
    LIST(struct sighting) sightings;
    size_t cards;
    LIST(struct group) groups; /* in order_groups(), once all are gathered */
    /* Until then, a hash table of their places, from 1 up. It is at most half full. */
    size_t *slots, slot_count;
    /* Room for one group's votes. */
    const struct sample **voters;
    double *logs;
    bool *voted;
};

static struct place place_of(const struct sample *sample)
{
    return (struct place){sample->by->card, sample->route, sample->result};
}

/* ---- Samples ---- */

static int order_identities(const struct card_record *a, const struct card_record *b)
{
    int order = strcmp(a->run->host, b->run->host);
    if (!order)
        order = strcmp(a->pci, b->pci);
    return order || a->pci[0] ? order : ORDER(a->index, b->index);
}

static int order_sightings(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    int order = order_identities(a->card, b->card);
    return order ? order : ORDER(a->card->run, b->card->run);
}

static int order_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    int order = order_names(a->backend, b->backend);
    if (!order)
        order = order_names(a->name, b->name);
    return order ? order : order_names(a->variant, b->variant);
}

static size_t *slot_of(const struct family *family, const struct group *group)
{
    const char *const names[] = {group->backend, group->name, group->variant};
    size_t at = XXH3_64bits(names, sizeof names) % family->slot_count;
    while (family->slots[at] && order_groups(&family->groups.items[family->slots[at] - 1], group))
        at = (at + 1) % family->slot_count;
    return &family->slots[at];
}

static struct group *find_group(struct family *family, struct group wanted)
{
    if (2 * family->groups.count >= family->slot_count) {
        free(family->slots);
        family->slot_count = 2 * family->slot_count + 64;
        family->slots = allocate_cleared(family->slot_count, sizeof *family->slots);
        for (size_t i = 0; i < family->groups.count; i++)
            *slot_of(family, &family->groups.items[i]) = i + 1;
    }
    size_t *slot = slot_of(family, &wanted);
    if (!*slot) {
        *LIST_ADD(family->groups) = wanted;
        *slot = family->groups.count;
    }
    return &family->groups.items[*slot - 1];
}

static void add_sample(struct family *family, const struct sighting *by,
                       const struct route_record *route, const struct case_record *result)
{
    struct sample sample = {result->seconds > 0 ? result->seconds : INFINITY, by, route, result};
    struct group *group = find_group(
        family, (struct group){.backend = route->backend,
                               .name = result->name,
                               .variant = result->among_variants ? result->variant : NULL});
    struct sample *last =
        group->samples.count ? &group->samples.items[group->samples.count - 1] : NULL;
    /* Twin cards without addresses look like one card that has each result twice. */
    if (!last || last->by != by || (last->route == route && last->result->node == result->node))
        *LIST_ADD(group->samples) = sample;
    else if (sample.seconds < last->seconds)
        *last = sample;
}

static int order_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->seconds != b->seconds ? ORDER(a->seconds, b->seconds) : ORDER(a->by, b->by);
}

static void gather_samples(struct family *family)
{
    LIST_SORT(family->sightings, order_sightings);
    size_t most = 0;
    EACH(struct sighting, by, family->sightings) {
        family->cards += !family->cards || order_identities(by[-1].card, by->card);
        by->identity = family->cards - 1;
        EACH(const struct route_record, route, by->card->routes)
            EACH(const struct case_record, result, route->cases)
                add_sample(family, by, route, result);
    }
    free(family->slots);
    LIST_SORT(family->groups, order_groups);
    EACH(struct group, group, family->groups) {
        LIST_SORT(group->samples, order_samples);
        most = group->samples.count > most ? group->samples.count : most;
    }
    family->voters = allocate_cleared(most, sizeof(void *));
    family->logs = allocate_cleared(most, sizeof *family->logs);
    family->voted = allocate_cleared(family->cards, sizeof *family->voted);
}

/* ---- Times ---- */

static size_t list_voters(struct family *family, const struct group *group, bool once_each)
{
    size_t count = 0;
    EACH(const struct sample, sample, group->samples)
        if (isfinite(sample->seconds) && !(once_each && family->voted[sample->by->identity])) {
            family->voted[sample->by->identity] = true;
            family->logs[count] = log(sample->seconds);
            family->voters[count++] = sample;
        }
    for (size_t i = 0; i < count; i++)
        family->voted[family->voters[i]->by->identity] = false;
    return count;
}

/* A card votes once, with its best time, however many reports have it. With under three cards,
 * every report votes, so that one card is held against its own history. */
static size_t take_votes(struct family *family, const struct group *group)
{
    size_t count = list_voters(family, group, true);
    return count < 3 ? list_voters(family, group, false) : count;
}

static struct norm norm_of(const struct comparison *c, const struct family *family, size_t votes,
                           double least_scatter)
{
    const struct case_record *middle = family->voters[(votes - 1) / 2]->result;
    return find_norm(family->logs, votes, least_margin(c, middle), least_scatter);
}

static int order_numbers(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

/* Among hundreds of cases, some agree closely by chance. None is trusted beyond the typical one. */
static double typical_scatter(const struct comparison *c, struct family *family)
{
    LIST(double) scatters = {0};
    EACH(const struct group, group, family->groups) {
        size_t votes = take_votes(family, group);
        if (votes < 3)
            continue;
        struct norm norm = norm_of(c, family, votes, 0);
        if (!is_short_case(family->voters[norm.median]->result))
            *LIST_ADD(scatters) = norm.scatter;
    }
    LIST_SORT(scatters, order_numbers);
    double typical = scatters.count ? scatters.items[(scatters.count - 1) / 2] : 0;
    free(scatters.items);
    return typical;
}

static void judge_group(struct comparison *c, struct family *family, const struct group *group,
                        double least_scatter)
{
    size_t votes = take_votes(family, group);
    if (!votes)
        return;
    struct norm norm = norm_of(c, family, votes, least_scatter);
    struct place baseline = place_of(family->voters[norm.median]);
    double margin = fmax(least_margin(c, baseline.result), norm.margin), spread = 0;
    for (size_t i = 0; i < norm.count; i++)
        spread += family->voters[i]->result->spread / (double)norm.count;
    EACH(const struct sample, sample, group->samples) {
        const struct case_record *result = sample->result;
        if (!wants_card(&c->filter, sample->by->card))
            continue;
        if (result->seconds > 0 && votes > 1) {
            judge_time(c, place_of(sample), baseline, fmax(margin, spread + result->spread), votes);
        } else if (is_absence(result->state) && !is_absence(sample->route->state) &&
                   votes * USUAL_ONE_IN >= group->samples.count) {
            struct remark *loss =
                add_remark(c, REMARK_LOST, sample->by->card->run, place_of(sample));
            loss->baseline = baseline;
            loss->like_cards = votes;
        } else {
            c->not_compared += result->state == STATE_OK;
        }
    }
}

/* ---- Backends and drivers ---- */

static void judge_backend(struct comparison *c, const struct family *family, const char *backend)
{
    size_t having = 0, lacking = 0, last = SIZE_MAX, first_remark = c->remarks.count;
    EACH(const struct sighting, by, family->sightings) {
        const char *reason = NULL;
        enum state state = backend_state(by->card->run, by->card, backend, &reason);
        if (state == STATE_OK && by->identity != last) {
            having++;
            last = by->identity;
        }
        /* A rank's report also lists the cards of the other ranks. */
        if (!is_absence(state) || !was_taken(by->card))
            continue;
        lacking++;
        if (!wants_card(&c->filter, by->card))
            continue;
        struct remark *loss =
            add_remark(c, REMARK_LOST, by->card->run, (struct place){.card = by->card});
        loss->backend = backend;
        loss->state = state;
        loss->reason = reason;
    }
    if (having * USUAL_ONE_IN < having + (lacking < family->cards ? lacking : family->cards))
        c->remarks.count = first_remark;
    for (size_t i = first_remark; i < c->remarks.count; i++)
        c->remarks.items[i].like_cards = having;
}

static int order_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void note_drivers(struct comparison *c, const struct family *family, const char *backend)
{
    LIST(const char *) drivers = {0};
    EACH(const struct sighting, by, family->sightings)
        EACH(const struct route_record, route, by->card->routes)
            if (route->backend == backend && route->cases.count && route->driver[0])
                *LIST_ADD(drivers) = route->driver;
    LIST_SORT(drivers, order_texts);
    char text[ERROR_TEXT_SIZE] = "";
    size_t versions = 0;
    for (size_t first = 0, end = 0; first < drivers.count; first = end) {
        while (end < drivers.count && drivers.items[end] == drivers.items[first])
            end++;
        TEXT_APPEND(text, "%s%s on %zu", versions++ ? ", " : "", drivers.items[first], end - first);
    }
    free(drivers.items);
    if (versions < 2)
        return;
    struct remark *remark = add_remark(c, REMARK_DRIVER, NULL, (struct place){0});
    remark->backend = backend;
    remark->reason =
        name_printf("%s has %zu %s drivers: %s", plain_name(family->sightings.items->card->device),
                    versions, backend, text);
}

/* Such a card passes unseen, and that should be known. */
static void note_if_alone(struct comparison *c, const struct family *family)
{
    const struct card_record *only = NULL;
    EACH(const struct sighting, by, family->sightings) {
        if (!was_taken(by->card))
            continue;
        if (only)
            return;
        only = by->card;
    }
    if (only && is_gpu(only) && wants_card(&c->filter, only))
        add_remark(c, REMARK_NOTE, only->run, (struct place){.card = only})->reason =
            "there is no like card to hold its times against";
}

static void judge_family(struct comparison *c, struct family *family)
{
    gather_samples(family);
    note_if_alone(c, family);
    double scatter = typical_scatter(c, family);
    const char *backend = NULL;
    EACH(struct group, group, family->groups) {
        judge_group(c, family, group, scatter);
        free(group->samples.items);
        if (group->backend == backend)
            continue;
        backend = group->backend;
        judge_backend(c, family, backend);
        note_drivers(c, family, backend);
    }
    free(family->sightings.items);
    free(family->groups.items);
    free(family->voters);
    free(family->logs);
    free(family->voted);
}

static void judge_failures(struct comparison *c, const struct card_record *card)
{
    EACH(const struct route_record, route, card->routes) {
        judge_route_failure(c, (struct place){card, route, NULL});
        EACH(const struct case_record, result, route->cases)
            judge_result_failure(c, (struct place){card, route, result});
    }
}

void judge_fleet(struct comparison *c)
{
    struct family *families = allocate_cleared(c->model_count, sizeof *families);
    bool any_gpu = false;
    EACH(const struct run_record, run, c->runs)
        any_gpu |= has_working_gpu(run);
    EACH(const struct run_record, run, c->runs) {
        judge_host(c, run);
        /* It may be a host that never had one. */
        if (any_gpu && !run->error && !has_working_gpu(run) && run->required_gpus <= 0)
            add_remark(c, REMARK_NOTE, run, (struct place){0})->reason =
                "no GPU ran; a run with --require-gpus makes that a failure";
        EACH(const struct card_record, card, run->cards) {
            *LIST_ADD(families[card->model].sightings) = (struct sighting){.card = card};
            if (wants_card(&c->filter, card))
                judge_failures(c, card);
        }
    }
    for (size_t i = 0; i < c->model_count; i++)
        judge_family(c, &families[i]);
    free(families);
}
