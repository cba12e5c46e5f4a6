/* A card that is slower than others of its model in the same host. */
#include "findings/diagnosis.h"

#include <stdlib.h>

/* Healthy chips of one model differ by some percent at their power cap. */
#define LEAST_LOSS 0.1
#define MOST_TWINS 64

enum work {
    WORK_ARITHMETIC,
    WORK_MEMORY,
    WORK_HASHING,
    WORK_SOAK,
    WORK_TRANSFERS,
    WORK_COUNT
};

static const char *const work_names[WORK_COUNT] = {"arithmetic", "device memory", "hashing",
                                                   "the soak", "transfers"};

struct twins {
    double rates[MOST_TWINS], spreads[MOST_TWINS];
    size_t count;
};

struct tally {
    unsigned compared, slow;
    const cJSON *worst; /* the result, or the card of the soak */
    double rate, usual;
};

/* WORK_COUNT for cases that measure the host as much as the card. */
static enum work work_of(const struct outcome *outcome)
{
    const char *name = outcome->name;
    if (text_starts(name, "gemm.") || text_starts(name, "conv.") || text_starts(name, "peak."))
        return WORK_ARITHMETIC;
    if (text_starts(name, "memory.read") || text_starts(name, "memory.copy") ||
        text_starts(name, "tensor."))
        return WORK_MEMORY;
    if (text_starts(name, "hash.") && !strstr(name, ".host-") && !strstr(name, ".pinned-"))
        return WORK_HASHING;
    return strstr(name, ".pinned.") && outcome->bytes >= LARGE_TRANSFER ? WORK_TRANSFERS
                                                                        : WORK_COUNT;
}

static bool differ(const struct subject *a, const struct subject *b, const char *fact, double share)
{
    return fabs(field_number(a->facts, fact) / field_number(b->facts, fact) - 1) > share;
}

/* One name may cover several models, and the slices of a partitioned card differ in size. */
static bool are_twins(const struct subject *a, const struct subject *b)
{
    return a != b && b->is_gpu && a->name[0] && strcmp(a->name, b->name) == 0 &&
           !differ(a, b, "device_id", 0) && !differ(a, b, "memory_bytes", 0.15) &&
           !field_flag(a->facts, "mig") && !field_flag(b->facts, "mig");
}

static void add_twin(struct twins *twins, double rate, double spread)
{
    if (!(rate > 0) || twins->count == MOST_TWINS)
        return;
    twins->rates[twins->count] = rate;
    twins->spreads[twins->count++] = fmax(spread, 0);
}

static void compare(struct tally *tally, const cJSON *entry, struct twins *twins)
{
    double rate = field_number(entry, "rate"), spread = fmax(field_number(entry, "spread"), 0);
    if (!twins->count || !(rate > 0))
        return;
    double usual = median(twins->rates, twins->count);
    tally->compared++;
    if (1 - rate / usual <= fmax(LEAST_LOSS, spread + median(twins->spreads, twins->count)))
        return;
    tally->slow++;
    if (!tally->worst || rate / usual < tally->rate / tally->usual)
        *tally = (struct tally){tally->compared, tally->slow, entry, rate, usual};
}

/* Each card is taken at the best of its NUMA nodes and variants. */
static void compare_results(const struct diagnosis *d, const struct subject *subject,
                            const bool *is_twin, struct tally *tallies)
{
    FOR_EACH_OUTCOME(own, subject) {
        if (!own->bests || work_of(own) == WORK_COUNT)
            continue;
        struct twins twins = {.count = 0};
        for (size_t i = 0; i < own->best_count && twins.count < MOST_TWINS; i++) {
            const struct outcome *theirs = own->bests[i].item;
            if (is_twin[theirs->subject - d->subjects])
                add_twin(&twins, theirs->rate, theirs->spread);
        }
        compare(&tallies[work_of(own)], own->json, &twins);
    }
}

static void compare_soaks(const struct diagnosis *d, const struct subject *subject,
                          const bool *is_twin, struct tally *tally)
{
    struct twins twins = {.count = 0};
    FOR_EACH_SUBJECT(other, d)
        if (is_twin[other - d->subjects] && twins.count < MOST_TWINS &&
            field_is(other->soak, "case", field_text(subject->soak, "case")) &&
            field_is(other->soak, "backend", field_text(subject->soak, "backend")))
            add_twin(&twins, field_number(other->soak, "rate"),
                     field_number(other->soak, "spread"));
    compare(tally, subject->soak, &twins);
}

void check_twins(struct diagnosis *d, const struct subject *subject)
{
    struct tally tallies[WORK_COUNT] = {{0}};
    bool *is_twin = calloc(d->subject_count, sizeof *is_twin);
    if (!is_twin)
        return;
    FOR_EACH_SUBJECT(other, d)
        is_twin[other - d->subjects] = are_twins(subject, other);
    compare_results(d, subject, is_twin, tallies);
    compare_soaks(d, subject, is_twin, &tallies[WORK_SOAK]);
    free(is_twin);
    char slow_at[128] = "";
    const struct tally *first = NULL;
    for (size_t i = 0; i < WORK_COUNT; i++) {
        if (!tallies[i].worst || 2 * tallies[i].slow <= tallies[i].compared)
            continue;
        TEXT_APPEND(slow_at, "%s%s", first ? ", " : "", work_names[i]);
        first = first ? first : &tallies[i];
    }
    if (!first)
        return;
    struct finding_draft draft = {.kind = "slow-card", .severity = SEVERITY_WARNING};
    say(&draft, "It is slower than the other cards of its model at %s.", slow_at);
    say(&draft, "On %s, %s reaches %s %s against their %s, or %.0f%% less.",
        field_text(first->worst, "backend"), field_text(first->worst, "case"),
        rate_text(first->rate).text, unit_of(first->worst), rate_text(first->usual).text,
        100 * (1 - first->rate / first->usual));
    bool only_transfers = first == &tallies[WORK_TRANSFERS];
    if (only_transfers && has_finding(d, subject, "link")) {
        say(&draft, "The likely cause is its link.");
        advise(&draft, "Deal with that first, and run again.");
    } else if (only_transfers || !explain_slowness(subject, &draft)) {
        if (!only_transfers && has_word(field_list(subject->facts, "throttling"), "clock-setting"))
            advise(&draft, "A setting limits its clocks: `nvidia-smi -rgc` and `-rac` clear it.");
        advise(&draft, "Swap it with one of the others. If the slowness stays with the slot, look "
                       "at the slot, its power and its air; if it follows, at the card.");
    }
    add_finding(d, subject, &draft);
}
