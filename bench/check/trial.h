/* One case of the conformance suite: its chances, and the harness that puts a workload through it.
 */
#ifndef PK_TRIAL_H
#define PK_TRIAL_H

#include "api/lab.h"
#include "base/numbers.h"
#include "base/text.h"
#include "workload.h"

/* Whether bindings are made too small for the operands, so that the call is split. */
enum split {
    SPLIT_SOMETIMES, /* in every other clamped case */
    SPLIT_ALWAYS,
    SPLIT_NEVER,
};

/* It owns all that it allocates. */
struct trial {
    pk_context *ctx;
    pk_queue *queue;
    struct lab_variant variant; /* without a name, the table chooses */
    pk_algorithm algorithm;     /* in the parts that hash */
    unsigned number;            /* among the cases of its part */
    bool quick, clamped;
    uint64_t random;
    char what[768]; /* for the report of a failure */

    /* For a part's draw() to set. */
    enum summation summation;       /* SUM_EXACT makes the default values whole numbers */
    unsigned alignment[SLOT_COUNT]; /* in bytes; 0 means that of an element */
    bool only_device_memory;
    enum split split;
    uint64_t least_binding; /* the most bytes that cannot be split */
    uint64_t split_bytes;   /* of the operand that must not fit; 0 means the largest */
    bool excused;           /* set by a call() that the route may refuse */

    struct workload workload;
    pk_buffer *buffers[SLOT_COUNT];
    unsigned buffer_count;
};

pk_status trial_alloc(struct trial *t, uint64_t bytes, void *pointer_to_pointer);
pk_status trial_buffer(struct trial *t, pk_memory memory, uint64_t bytes, pk_buffer **buffer);

/* Software routes are slow, and get fewer and smaller cases. */
bool trial_on_card(const struct trial *t);

uint64_t trial_between(struct trial *t, uint64_t low, uint64_t high);
bool trial_one_in(struct trial *t, uint64_t chances);

/* A size for dimension `axis` of a tile: the first cases walk through 1 and both sides of its edge,
 * the later ones are random. Without a variant, sizes of 0 come up too. */
uint64_t trial_size(struct trial *t, uint32_t tile, unsigned axis);
#define TRIAL_EDGE_CASES 6

/* Has the call split: bindings shrink to a part of its `largest` operand, but not below the `least`
 * that it needs. */
void trial_shrink_bindings(struct trial *t, uint64_t least, uint64_t largest);

/* Gives a declared operand memory in which every element is NaN, or -1. */
pk_status trial_blank(struct workload *w, unsigned slot);
/* The same, with random_elements() everywhere but in the gaps. */
pk_status trial_fill(struct trial *t, struct workload *w, unsigned slot);

/* For products with few outputs and very many terms, all positive. Terms that are all the same
 * round one way, and those of a uniform spread lose their smallest. */
uint64_t long_sum_terms(struct trial *t);
pk_status long_sum_fill(struct trial *t, struct workload *w);
unsigned long_sum_recount(const struct trial *t, unsigned count);

/* Runs the part's case t->number, and judges it. */
struct check_part;
pk_status trial_attempt(struct trial *t, const struct bench_op *op, const struct check_part *part);

#endif
