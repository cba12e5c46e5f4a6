/* The products of a transformer's layer, with the steps around them. */
#ifndef PK_PROJECT_H
#define PK_PROJECT_H

#include "core/request.h"
#include "ops/weights/weights.h"

/* Each matrix runs along an axis of its own, whose extent is 0 if it is absent. */
enum {
    PROJECT_ROWS,
    PROJECT_K,
    PROJECT_COLUMNS, /* of y */
    PROJECT_OUTPUTS, /* of the first matrix */
    PROJECT_AXES = PROJECT_OUTPUTS + PK_MAX_MATRICES
};

enum {
    PROJECT_X,
    PROJECT_SCALE,
    PROJECT_WEIGHTS,
    PROJECT_RESIDUAL = PROJECT_WEIGHTS + PK_MAX_MATRICES,
    PROJECT_Y
};

struct project_params {
    float epsilon;
    pk_activation gate;
    bool may_round;
};
DEFINE_PARAMS(project_params)

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares i */
#define EACH_MATRIX(c, i)                                                                          \
    for (unsigned i = 0; (i) < PK_MAX_MATRICES; (i)++)                                             \
        if ((c)->extents[PROJECT_OUTPUTS + (i)])
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- compose.c ---- */

/* The call of x times one matrix, with no C yet. */
struct call project_product(const struct call *c, const struct tensor *x, unsigned matrix);
pk_status project_compose(struct composer *composer, const struct call *c);

/* ---- launch.c ---- */

/* Whether the operands are on the device, with all matrices within the reach of one binding. */
bool project_is_at_hand(const struct call *c, const struct device *device);
bool project_takes(const struct row *row, const struct call *c);
pk_status project_encode(struct track *track, const struct variant *variant,
                         const struct call *given);

/* ---- verify.c ---- */

void project_sample(struct sample *sample);
pk_status project_verify(const struct row *row, const struct sample *sample);
bool project_example(const struct row *row, unsigned index, const struct device *device,
                     struct call *c);
double project_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                    uint64_t *random);

#endif
