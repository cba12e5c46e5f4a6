/* Transfers that are slow from some NUMA nodes. */
#include "findings/diagnosis.h"

#define LEAST_LOSS 0.2

struct gap {
    const struct outcome *slow, *fast;
};

static double share_of(struct gap gap)
{
    return gap.slow ? gap.slow->rate / gap.fast->rate : 1;
}

static bool is_placed_transfer(const struct outcome *outcome, const struct subject *subject,
                               const char *family)
{
    return outcome->subject == subject && outcome->numa_node >= 0 && outcome->rate > 0 &&
           outcome->bytes >= LARGE_TRANSFER && text_starts(outcome->name, family);
}

/* The same transfer from its best other node; NULL if it ran on only one. */
static const struct outcome *best_elsewhere(const struct diagnosis *d, const struct outcome *own)
{
    const struct outcome *best = NULL;
    FOR_EACH_OUTCOME(each, d)
        if (is_placed_transfer(each, own->subject, own->name) && each->bytes == own->bytes &&
            each->numa_node != own->numa_node && strcmp(each->backend, own->backend) == 0 &&
            (!best || each->rate > best->rate))
            best = each;
    return best;
}

/* A node is slow if most sizes and routes agree; then this gives its widest gap. */
static struct gap judge_node(const struct diagnosis *d, const struct subject *subject,
                             const char *family, double node)
{
    struct gap widest = {0};
    unsigned compared = 0, slow = 0;
    FOR_EACH_OUTCOME(each, d) {
        if (!is_placed_transfer(each, subject, family) || each->numa_node != node)
            continue;
        struct gap gap = {each, best_elsewhere(d, each)};
        if (!gap.fast)
            continue;
        compared++;
        if (1 - share_of(gap) <= fmax(LEAST_LOSS, each->spread + gap.fast->spread))
            continue;
        slow++;
        if (share_of(gap) < share_of(widest))
            widest = gap;
    }
    return 2 * slow > compared ? widest : (struct gap){0};
}

static struct gap slowest_node(const struct diagnosis *d, const struct subject *subject,
                               const char *family)
{
    struct gap widest = {0};
    for (double node = -1;;) {
        double next = INFINITY;
        FOR_EACH_OUTCOME(each, d)
            if (each->numa_node > node && is_placed_transfer(each, subject, family))
                next = fmin(next, each->numa_node);
        if (isinf(next))
            return widest;
        node = next;
        struct gap gap = judge_node(d, subject, family, node);
        if (share_of(gap) < share_of(widest))
            widest = gap;
    }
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
        struct gap gap = slowest_node(d, subject, families[i][0]);
        if (!gap.slow)
            continue;
        say(&draft, "%s run at %s GB/s on NUMA node %.0f, and at %s GB/s on node %.0f.",
            families[i][1], rate_text(gap.slow->rate).text, gap.slow->numa_node,
            rate_text(gap.fast->rate).text, gap.fast->numa_node);
        if (share_of(gap) < share_of(widest))
            widest = gap;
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
