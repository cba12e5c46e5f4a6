/* The tower in plain C and f64, with no call into the library. */
#ifndef EXAMPLES_GO_REFERENCE_H
#define EXAMPLES_GO_REFERENCE_H

#include "go_model.h"

/* A position, and the tower's output for it: POINTS x channels, with zeros off the board. */
struct go_case {
    struct go_position position;
    double *expected;
};

/* Random positions on boards of 19, 13 and 9 in turn. Each is computed on a thread of its own. */
struct go_case *go_cases_create(const struct go_model *model, uint64_t count, uint64_t *random);
void go_cases_free(struct go_case *cases, uint64_t count);

/* The norm of the difference over that of the reference, in the 2-norm and in the maximum norm. */
struct errors {
    double l2, max;
};

/* The larger of each. NaN counts as infinite. */
struct errors errors_worst(struct errors a, struct errors b);
struct errors errors_of(const float *found, const double *expected, uint64_t count);

#endif
