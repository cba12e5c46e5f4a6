/* The order of the remarks, which both forms of the output have. */
#include "compare.h"

#include <stdlib.h>
#include <string.h>

/* The named remarks on one card, or on one host. */
struct stretch {
    const struct remark *first;
    size_t count;
    const struct remark *worst_of_host;
};

static int order_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

static int order_cards(const struct card_record *a, const struct card_record *b)
{
    if (a == b || !a || !b)
        return ORDER(a != NULL, b != NULL);
    int order = order_texts(a->pci, b->pci);
    if (!order)
        order = ORDER(a->run, b->run);
    return order ? order : ORDER(a, b);
}

static int order_places(const struct remark *a, const struct remark *b)
{
    if (!a->run || !b->run)
        return ORDER(a->run != NULL, b->run != NULL);
    int order = order_texts(a->run->host, b->run->host);
    if (!order)
        order = order_cards(a->at.card, b->at.card);
    return order ? order : ORDER(a->run, b->run);
}

static int order_weights(const struct remark *a, const struct remark *b)
{
    int order = ORDER(a->kind, b->kind);
    if (!order)
        order = ORDER(a->at.result != NULL, b->at.result != NULL);
    if (!order)
        order = a->kind == REMARK_FASTER ? ORDER(a->slowdown, b->slowdown)
                                         : ORDER(b->slowdown, a->slowdown);
    return order;
}

static int order_remarks(const void *left, const void *right)
{
    const struct remark *a = left, *b = right;
    int order = ORDER(is_named(b), is_named(a));
    if (!order && !is_named(a))
        order = ORDER(a->kind, b->kind);
    if (!order)
        order = order_places(a, b);
    if (!order)
        order = order_weights(a, b);
    if (!order)
        order = order_texts(a->backend, b->backend);
    if (!order && a->at.result && b->at.result) {
        order = order_texts(a->at.result->name, b->at.result->name);
        order = order ? order : ORDER(a->at.result->position, b->at.result->position);
    }
    return order ? order : order_texts(a->reason, b->reason);
}

static int order_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    int order = order_weights(a->worst_of_host, b->worst_of_host);
    if (!order)
        order = order_texts(a->first->run->host, b->first->run->host);
    if (!order)
        order = order_weights(a->first, b->first);
    return order ? order : ORDER(a->first, b->first);
}

size_t count_named(const struct comparison *c)
{
    size_t count = 0;
    EACH(const struct remark, remark, c->remarks)
        count += is_named(remark);
    return count;
}

size_t end_of_subject(const struct comparison *c, size_t first)
{
    const struct remark *remarks = c->remarks.items, *a = &remarks[first];
    size_t end = first + 1;
    while (end < c->remarks.count && a->run && remarks[end].run == a->run &&
           remarks[end].at.card == a->at.card &&
           (is_named(a) ? is_named(&remarks[end]) : remarks[end].kind == a->kind))
        end++;
    return end;
}

void sort_remarks(struct comparison *c)
{
    LIST_SORT(c->remarks, order_remarks);
    size_t named = count_named(c);
    if (!named)
        return;
    LIST(struct stretch) stretches = {0};
    for (size_t first = 0, end = 0; first < named; first = end) {
        end = end_of_subject(c, first);
        *LIST_ADD(stretches) = (struct stretch){&c->remarks.items[first], end - first, NULL};
    }
    for (size_t first = 0, end = 0; first < stretches.count; first = end) {
        const struct remark *worst = stretches.items[first].first;
        for (; end < stretches.count && stretches.items[end].first->run->host == worst->run->host;
             end++)
            if (order_weights(stretches.items[end].first, worst) < 0)
                worst = stretches.items[end].first;
        for (size_t i = first; i < end; i++)
            stretches.items[i].worst_of_host = worst;
    }
    LIST_SORT(stretches, order_stretches);
    struct remark *sorted = allocate_cleared(named, sizeof *sorted), *to = sorted;
    EACH(const struct stretch, stretch, stretches) {
        memcpy(to, stretch->first, stretch->count * sizeof *to);
        to += stretch->count;
    }
    memcpy(c->remarks.items, sorted, named * sizeof *sorted);
    free(sorted);
    free(stretches.items);
}
