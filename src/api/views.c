/* Making tensors, and views of them. A bad argument is told by the rank of the result, since these
 * functions have no status. */
#include "core/request.h"

static pk_tensor spoiled(pk_tensor tensor)
{
    tensor.rank = RANK_OF_A_BAD_VIEW;
    return tensor;
}

pk_operand pk_typed(pk_operand operand, pk_type type)
{
    operand.type = type;
    return operand;
}

size_t pk_type_size(pk_type type)
{
    return type_bytes(type);
}

size_t pk_type_block(pk_type type)
{
    return type_bytes(type) ? type_block(type) : 0;
}

pk_tensor pk_dense(pk_operand data, uint32_t rank, const uint64_t *shape)
{
    pk_tensor tensor = {.data = data, .rank = rank};
    if (rank > PK_MAX_RANK || (rank && !shape))
        return spoiled(tensor);
    uint64_t stride = 1;
    for (uint32_t axis = rank; axis--;) {
        tensor.shape[axis] = shape[axis];
        /* A tensor for which this saturates is refused for its size when it is used. */
        tensor.strides[axis] = (int64_t)min_u64(stride, INT64_MAX);
        stride = size_mul(stride, shape[axis]);
    }
    return tensor;
}

pk_tensor pk_transposed(pk_tensor tensor, uint32_t axis, uint32_t other_axis)
{
    if (tensor.rank > PK_MAX_RANK || axis >= tensor.rank || other_axis >= tensor.rank)
        return spoiled(tensor);
    pk_tensor view = tensor;
    view.shape[axis] = tensor.shape[other_axis];
    view.shape[other_axis] = tensor.shape[axis];
    view.strides[axis] = tensor.strides[other_axis];
    view.strides[other_axis] = tensor.strides[axis];
    return view;
}

pk_tensor pk_sliced(pk_tensor tensor, uint32_t axis, uint64_t first, uint64_t count)
{
    if (tensor.rank > PK_MAX_RANK || axis >= tensor.rank || tensor.strides[axis] < 0 ||
        first > tensor.shape[axis] || count > tensor.shape[axis] - first)
        return spoiled(tensor);
    uint64_t skipped = size_mul(first, (uint64_t)tensor.strides[axis]);
    if (skipped % type_block(tensor.data.type))
        return spoiled(tensor);
    tensor.data.offset = size_add(tensor.data.offset, type_size(tensor.data.type, skipped));
    tensor.shape[axis] = count;
    return tensor.data.offset == SIZE_OVERFLOW ? spoiled(tensor) : tensor;
}
