/* Any call of the five tensor operations in one form, so that it can be made and run by the
 * same code. The fields are those of the public descriptors. */
#ifndef PK_TENSOR_REQUEST_H
#define PK_TENSOR_REQUEST_H

#include "portkern.h"

enum tensor_role {
    ROLE_X,
    ROLE_SCALE,
    ROLE_BIAS,
    ROLE_MASK,
    ROLE_INDICES,
    ROLE_Y,
    ROLE_COUNT
};

struct tensor_request {
    uint32_t op;                   /* one PK_OP_* */
    pk_tensor tensors[ROLE_COUNT]; /* all zeros where the call has none */
    double alpha, beta, epsilon;
    uint32_t flags, activation, reduction;
};

/* As the dispatch table has it: "tensor.reduce". */
const char *request_op_name(uint32_t op);

pk_status request_submit(pk_queue *queue, const struct tensor_request *r);

#endif
