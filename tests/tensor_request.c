#include "tensor_request.h"

const char *request_op_name(uint32_t op)
{
    static const char *const names[] = {[PK_OP_ELEMENTWISE] = "tensor.elementwise",
                                        [PK_OP_REDUCE] = "tensor.reduce",
                                        [PK_OP_NORMALIZE] = "tensor.normalize",
                                        [PK_OP_SOFTMAX] = "tensor.softmax",
                                        [PK_OP_GATHER] = "tensor.gather"};
    return names[op];
}

pk_status request_submit(pk_queue *queue, const struct tensor_request *r)
{
    pk_tensor x = r->tensors[ROLE_X], scale = r->tensors[ROLE_SCALE], bias = r->tensors[ROLE_BIAS];
    pk_tensor mask = r->tensors[ROLE_MASK], y = r->tensors[ROLE_Y];
    switch (r->op) {
    case PK_OP_ELEMENTWISE: {
        pk_elementwise_desc d = {sizeof d, r->flags, r->alpha, r->beta,       x, scale,
                                 bias,     mask,     y,        r->activation, 0};
        return pk_elementwise(queue, &d);
    }
    case PK_OP_REDUCE: {
        pk_reduce_desc d = {sizeof d, r->flags, x, mask, y, r->reduction, 0};
        return pk_reduce(queue, &d);
    }
    case PK_OP_NORMALIZE: {
        pk_normalize_desc d = {sizeof d, r->flags, r->epsilon, x,
                               scale,    bias,     y,          .residual = {.rank = 0}};
        return pk_normalize(queue, &d);
    }
    case PK_OP_SOFTMAX: {
        pk_softmax_desc d = {sizeof d, r->flags, r->alpha, x, bias, mask, y};
        return pk_softmax(queue, &d);
    }
    default: {
        pk_gather_desc d = {sizeof d, r->flags, x, r->tensors[ROLE_INDICES], y, 0, 0};
        return pk_gather(queue, &d);
    }
    }
}
