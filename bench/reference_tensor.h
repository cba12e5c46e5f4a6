/* The reference for tensor operations. As in reference.h, operands are plain host memory without an
 * offset, and their types are written out. bench/check/README.md lists the bounds. */
#ifndef PK_REFERENCE_TENSOR_H
#define PK_REFERENCE_TENSOR_H

#include "reference_gemm.h"
#include "tensor_request.h"

uint64_t reference_tensor_count(const pk_tensor *tensor);
/* The elements from its first to its last, gaps included. */
uint64_t reference_tensor_span(const pk_tensor *tensor);
/* The extent of its last axis. */
uint64_t reference_tensor_width(const pk_tensor *tensor);

/* Where the tensor, broadcast to the shape of `whole`, has the element of that number. Elements are
 * numbered with the last axis running fastest. */
uint64_t reference_tensor_offset(const pk_tensor *tensor, const pk_tensor *whole, uint64_t number);

/* Judges one row of y, along its last axis. `found` stands in for y's own memory, so an input that
 * the call has overwritten keeps its values. */
pk_status reference_tensor_judge(const struct tensor_request *r, const void *found, uint64_t row);

#endif
