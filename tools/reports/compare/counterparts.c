/* Which result of the first report stands for each of the second, within one case on one route. */
#include "compare.h"

#include <stdlib.h>

/* A span in two orders, so that thousands of variants or nodes need no search through all. */
struct lookup {
    struct span span;
    const struct case_record **by_node; /* and then by variant, as the span is */
    const struct case_record **bests;   /* of each variant, at the place of its first */
    const struct case_record *best;
};

static int order_by_node(const void *left, const void *right)
{
    const struct case_record *a = *(const struct case_record *const *)left;
    const struct case_record *b = *(const struct case_record *const *)right;
    return a->node != b->node ? ORDER(a->node, b->node) : ORDER(a, b);
}

/* The faster; without a time between them, the first. Either may be NULL. */
static const struct case_record *better_of(const struct case_record *a, const struct case_record *b)
{
    if (!a || !b)
        return a ? a : b;
    if (a->seconds == b->seconds)
        return a < b ? a : b;
    return a->seconds > 0 && (a->seconds < b->seconds || b->seconds == 0) ? a : b;
}

static struct lookup lookup_of(struct span span)
{
    struct lookup lookup = {span, allocate_cleared(span.count, sizeof(void *)),
                            allocate_cleared(span.count, sizeof(void *)), NULL};
    for (size_t i = 0, first = 0; i < span.count; i++) {
        const struct case_record *result = lookup.by_node[i] = &span.first[i];
        first = result->variant == span.first[first].variant ? first : i;
        lookup.bests[first] = better_of(lookup.bests[first], result);
        lookup.best = better_of(lookup.best, result);
    }
    list_sort(lookup.by_node, span.count, sizeof(void *), order_by_node);
    return lookup;
}

static const struct case_record *best_of_variant(const struct lookup *lookup, const char *variant)
{
    size_t low = 0, high = lookup->span.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (order_names(lookup->span.first[middle].variant, variant) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct case_record *best = lookup->bests[low];
    return best && best->variant == variant ? best : NULL;
}

/* Otherwise a result is like one of any variant. So is one that failed before it had a variant. */
static bool variant_counts(const struct lookup *lookup, const struct case_record *result)
{
    return result->variant[0] &&
           (result->among_variants || (lookup->span.count && lookup->span.first->among_variants));
}

static const struct case_record *best_like(const struct lookup *lookup,
                                           const struct case_record *result)
{
    if (!variant_counts(lookup, result))
        return lookup->best;
    return better_of(best_of_variant(lookup, result->variant),
                     best_of_variant(lookup, name_for("")));
}

/* The place in `by_node` of the first that is not before this node and variant. */
static size_t place_of(const struct lookup *lookup, int node, uintptr_t variant)
{
    size_t low = 0, high = lookup->span.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct case_record *other = lookup->by_node[middle];
        if (other->node != node ? other->node < node : (uintptr_t)other->variant < variant)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Results that nothing tells apart, as those of twin cards without addresses, go in their order. */
static const struct case_record *on_same_node(const struct lookup *before,
                                              const struct case_record *result, size_t twins)
{
    int node = result->node;
    if (!variant_counts(before, result)) {
        size_t at = place_of(before, node, 0) + twins;
        return at < place_of(before, node + 1, 0) ? before->by_node[at] : NULL;
    }
    const uintptr_t variants[] = {(uintptr_t)result->variant, (uintptr_t)name_for("")};
    for (size_t i = 0; i < 2; i++) {
        size_t first = place_of(before, node, variants[i]);
        size_t count = place_of(before, node, variants[i] + 1) - first;
        if (twins < count)
            return before->by_node[first + twins];
        twins -= count;
    }
    return NULL;
}

static const struct case_record *counterpart(const struct lookup *before,
                                             const struct lookup *after, size_t place,
                                             enum compare_mode mode)
{
    const struct case_record *result = after->by_node[place];
    int node = result->node;
    /* Which node is near a card differs between hosts, and with how the nodes are numbered. */
    bool best_only = node >= 0 && mode == MODE_BASELINE;
    bool node_known = place_of(before, node, 0) < place_of(before, node + 1, 0);
    bool numbered_alike = before->span.count && before->span.first->node >= 0 && node >= 0;
    if (!best_only && (node_known || numbered_alike))
        return on_same_node(before, result,
                            place - place_of(after, node, (uintptr_t)result->variant));
    return result == best_like(after, result) ? best_like(before, result) : NULL;
}

const struct case_record **find_counterparts(struct span before, struct span after,
                                             enum compare_mode mode)
{
    const struct case_record **found = allocate_cleared(after.count, sizeof(void *));
    struct lookup was = lookup_of(before), now = lookup_of(after);
    for (size_t i = 0; i < after.count; i++)
        found[now.by_node[i] - after.first] = counterpart(&was, &now, i, mode);
    free(was.by_node);
    free(was.bests);
    free(now.by_node);
    free(now.bests);
    return found;
}
