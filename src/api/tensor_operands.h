/* Checking the tensors of a call, and laying them over its box. */
#ifndef PK_TENSOR_OPERANDS_H
#define PK_TENSOR_OPERANDS_H

#include "api/api.h"
#include "ops/tensor/tensor.h"

/* The slots of a call that the descriptor has; the rest are NULL. */
struct given_tensors {
    const pk_tensor *at[TENSOR_SLOTS];
    const pk_tensor *box; /* the one whose shape the others broadcast to */
};

/* Checks a tensor by itself: its rank, strides and count of elements. */
pk_status check_tensor_form(const pk_tensor *tensor, const char *name);

/* Gives the request's call, of which the kind is set, its extents, types and steps. The last axis
 * of the box becomes axis 1. Inputs other than x are optional, and so is an elementwise x. */
pk_status lay_tensors(struct request *request, const struct given_tensors *given);

/* Then finds their memory, refuses overlaps, and simplifies the call. */
pk_status resolve_tensors(struct request *request, const struct given_tensors *given);

/* As "(2, 3)". */
struct shape_text {
    char text[PK_MAX_RANK * 22 + 3];
};
struct shape_text shape_text(const pk_tensor *tensor);

#endif
