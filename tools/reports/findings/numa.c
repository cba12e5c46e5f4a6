/* Transfers that are slow from some NUMA nodes. */
#include "findings/diagnosis.h"

#include <stdlib.h>

#define LEAST_LOSS 0.2
/* Noise does not make a transfer take this many times as long. */
#define LARGE_FACTOR 2

/* A transfer, and the same from its best other node. */
struct gap {
    const struct outcome *slow, *fast;
};

static double share_of(struct gap gap)
{
    return gap.slow ? gap.slow->rate / gap.fast->rate : 1;
}

static struct gap wider_of(struct gap a, struct gap b)
{
    return share_of(b) < share_of(a) ? b : a;
}

/* A spread is a share of the time, and may well be more than the whole of a rate. */
static bool is_large(struct gap gap)
{
    return 1 / share_of(gap) > fmax(LARGE_FACTOR, 1 + gap.slow->spread + gap.fast->spread);
}

static bool is_clear(struct gap gap)
{
    return 1 - share_of(gap) > fmax(LEAST_LOSS, gap.slow->spread + gap.fast->spread);
}

static bool is_placed_transfer(const struct outcome *outcome, const char *family)
{
    return outcome->numa_node >= 0 && outcome->rate > 0 && outcome->bytes >= LARGE_TRANSFER &&
           text_starts(outcome->name, family);
}

/* Gives their number. A transfer that ran from only one node has none. */
static size_t find_gaps(const struct subject *subject, const char *family, struct gap *gaps)
{
    size_t count = 0;
    const struct outcome *best = NULL;
    bool best_has_gap = false;
    FOR_EACH_OUTCOME(each, subject) {
        if (!is_placed_transfer(each, family))
            continue;
        if (!best || !same_work(best, each)) {
            best = each;
            best_has_gap = false;
        } else if (each->numa_node != best->numa_node) {
            gaps[count++] = (struct gap){each, best};
            if (!best_has_gap)
                gaps[count++] = (struct gap){best, each};
            best_has_gap = true;
        }
    }
    return count;
}

static int order_gaps(const void *left, const void *right)
{
    const struct outcome *a = ((const struct gap *)left)->slow,
                         *b = ((const struct gap *)right)->slow;
    int order = ORDER(a->numa_node, b->numa_node);
    if (!order)
        order = strcmp(a->backend, b->backend);
    return order ? order : ORDER(a->place, b->place);
}

/* The widest gap, if most of them are clear, or if one is large. */
static struct gap judge_gaps(const struct gap *gaps, size_t count)
{
    struct gap widest = {0}, large = {0};
    size_t clear = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_large(gaps[i]))
            large = wider_of(large, gaps[i]);
        if (is_large(gaps[i]) || is_clear(gaps[i])) {
            widest = wider_of(widest, gaps[i]);
            clear++;
        }
    }
    return 2 * clear > count ? widest : large;
}

static struct gap judge_node(const struct gap *gaps, size_t count)
{
    struct gap widest = judge_gaps(gaps, count);
    /* One route may be slow where the others are not, but that takes several sizes to tell. */
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(gaps[end].slow->backend, gaps[first].slow->backend) == 0)
            end++;
        if (end - first > 1)
            widest = wider_of(widest, judge_gaps(gaps + first, end - first));
    }
    return widest;
}

static struct gap slowest_node(const struct subject *subject, const char *family)
{
    struct gap widest = {0}, *gaps = calloc(subject->outcome_count + 1, sizeof *gaps);
    if (!gaps)
        return widest;
    size_t count = find_gaps(subject, family, gaps);
    qsort(gaps, count, sizeof *gaps, order_gaps);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && gaps[end].slow->numa_node == gaps[first].slow->numa_node)
            end++;
        widest = wider_of(widest, judge_node(gaps + first, end - first));
    }
    free(gaps);
    return widest;
}

void check_numa(struct diagnosis *d, const struct subject *subject)
{
    static const char *const families[][2] = {{"memory.upload.pageable.", "Pageable uploads"},
                                              {"memory.download.pageable.", "Pageable downloads"},
                                              {"memory.upload.pinned.", "Pinned uploads"},
                                              {"memory.download.pinned.", "Pinned downloads"}};
    struct finding_draft draft = {.kind = "numa", .severity = SEVERITY_WARNING};
    struct gap widest = {0};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        struct gap gap = slowest_node(subject, families[i][0]);
        if (!gap.slow)
            continue;
        say(&draft, "%s run at %s GB/s on NUMA node %.0f, and at %s GB/s on node %.0f.",
            families[i][1], rate_text(gap.slow->rate).text, gap.slow->numa_node,
            rate_text(gap.fast->rate).text, gap.fast->numa_node);
        widest = wider_of(widest, gap);
    }
    if (!widest.slow)
        return;
    double home = field_number(subject->facts, "numa_node"), fast = widest.fast->numa_node;
    if (home >= 0)
        say(&draft, "The card is attached to node %.0f.", home);
    advise(&draft, "Start programs that use it with `numactl --cpunodebind=%.0f --membind=%.0f`.",
           fast, fast);
    if (home == widest.slow->numa_node)
        advise(&draft, "Its own node should be the fastest: check that node's memory modules.");
    add_finding(d, subject, &draft);
}
