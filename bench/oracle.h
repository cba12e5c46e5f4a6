/* Judges an output whose elements are sums of products, as those of GEMM and convolution are. */
#ifndef PK_ORACLE_H
#define PK_ORACLE_H

#include "workload.h"

/* An operation that it judges has one in its parameters, and points w->oracle to it. */
struct oracle {
    /* The output's element of that number, before its activation. */
    struct expected (*sum)(const struct workload *w, uint64_t number);
    pk_activation activation;
    /* Optional: an error that the element may have, however short its sum. */
    double (*least_error)(const struct workload *w, uint64_t number, struct accuracy accuracy);
    bool has_nan;          /* among the inputs, on purpose */
    uint64_t longest_step; /* from one judged element to the next; 0 judges all */

    /* For a timed case: the output is (batch, rows, columns), and each row comes from one line of
     * `depth` weights. */
    uint64_t batch, rows, columns, depth;
    unsigned weights; /* the slot that has those lines */
    /* The lines of all groups add up to one line, in which the groups take turns of this length. */
    uint64_t groups, turn;
    uint64_t terms; /* in a sum along that line, not counting padding */
    /* Optional: what the element (batch, columns) of that number would be, with this line as the
     * only one. */
    struct expected (*sum_with_line)(const struct workload *w, const float *line, uint64_t number);

    /* Its own. */
    const float *inputs[SLOT_OUTPUT]; /* as f32, without gaps, for its hooks to read */
    float *signs, *line;
    struct expected *projection; /* (batch, columns); NULL if every element is a sample */
    struct expected *samples;
    uint64_t sample_count;
};

/* Sets a timed workload's amount, and what its reference takes. */
void oracle_weigh(struct workload *w);

/* Hooks. */
pk_status oracle_judge(struct workload *w, const void *found, struct accuracy accuracy);
struct demand demand_of_products(const struct workload *w, const struct lab_variant *ran);

#endif
