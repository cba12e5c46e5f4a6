/* Operands as ops see them, and how they reach a kernel. */
#ifndef PK_OPERAND_H
#define PK_OPERAND_H

#include "base/numbers.h"
#include "ops/elements.h"
#include "runtime/runtime.h"

/* Ops use `host` if it is set, as it always is on the CPU backend, and `place` otherwise. An
 * operand that the call does not touch has neither. */
struct operand {
    char *host;
    struct place place;
};

struct operand operand_advance(struct operand operand, uint64_t bytes);

/* The longest span of bytes that one binding covers from any offset. */
uint64_t operand_limit(const struct device *device);
pk_status operand_check(const struct device *device, const char *name, uint64_t bytes);

/* Whether `bytes` of the operand may go into one launch; if not, the call is split. */
bool operand_fits(struct operand operand, uint64_t bytes, const struct device *device);
/* Where to split: near the middle, and if possible at a multiple of any tile. */
uint64_t split_point(uint64_t count);

/* The binding that covers `bytes` at `place`. It starts `*skip` bytes before, to be aligned. */
struct binding bind_place(struct place place, uint64_t bytes, u32 *skip);

/* A matrix, or a batch of them. Dense tensors are one row. Distances count elements. */
struct matrix {
    struct operand data;
    uint64_t rows, columns, ld;
    pk_type type;           /* the default is f32 */
    uint64_t count, stride; /* a count of 0 or 1 is one matrix, which serves a whole batch */
    bool padded;            /* every row goes on with zeros to the end of a vector */
};

/* One row of floats. */
struct matrix matrix_of_floats(struct operand data, uint64_t count);

static inline uint64_t matrix_count(const struct matrix *matrix)
{
    return max_u64(matrix->count, 1);
}

/* A call asks for sizes some thirty times, so those that cannot overflow take a short way. */
static inline bool matrix_is_modest(const struct matrix *matrix)
{
    return matrix->count <= 1 && (matrix->rows | matrix->columns | matrix->ld) < GIB;
}

/* From its first byte to its last. */
static inline uint64_t matrix_span_bytes(const struct matrix *matrix)
{
    if (!matrix->rows || !matrix->columns)
        return 0;
    if (matrix_is_modest(matrix))
        return ((matrix->rows - 1) * matrix->ld + matrix->columns) * type_bytes(matrix->type);
    uint64_t one = size_span(matrix->rows, matrix->columns, matrix->ld);
    return size_mul(size_span(matrix_count(matrix), one, matrix->stride), type_bytes(matrix->type));
}

static inline uint64_t matrix_dense_bytes(const struct matrix *matrix)
{
    if (matrix_is_modest(matrix))
        return matrix->rows * matrix->columns * type_bytes(matrix->type);
    return size_mul(size_mul(matrix->rows, matrix->columns),
                    size_mul(matrix_count(matrix), type_bytes(matrix->type)));
}

/* Some of its rows, or some of its columns; some matrices of its batch. */
struct matrix matrix_part(struct matrix matrix, bool of_rows, uint64_t first, uint64_t count);
struct matrix matrix_batch_part(struct matrix matrix, uint64_t first, uint64_t count);

/* The same shape without gaps, in host memory; or with rows of whole vectors, and no data. */
struct matrix matrix_dense(struct matrix matrix, char *host);
struct matrix matrix_padded(struct matrix matrix);

/* ---- transfer.c ---- */

/* From a matrix on the device to dense memory: on the host, which it waits for, or in a buffer. */
pk_status matrix_download(struct track *track, const struct matrix *matrix, char *dense);
pk_status matrix_copy_dense(struct track *track, const struct matrix *matrix, struct place dense);

/* What it spans once it is on the device, and what any part of it borrows for that, at most. */
uint64_t matrix_device_bytes(const struct matrix *matrix);
uint64_t matrix_scratch(const struct matrix *matrix, const struct device *device);

/* Gives a matrix from matrix_padded() its place in scratch memory. */
pk_status matrix_take_scratch(struct track *track, struct matrix *matrix);

/* A host matrix goes to scratch memory, padded; its values follow if `upload`. One on the device
 * stays as it is. */
pk_status matrix_stage(struct track *track, const struct matrix *matrix, bool upload,
                       struct matrix *staged);
/* Brings a host matrix back; for one on the device, does nothing. */
pk_status matrix_unstage(struct track *track, const struct matrix *matrix,
                         const struct matrix *staged);

/* A matrix on the device, as a kernel addresses it. */
struct bound_matrix {
    struct matrix staged;
    struct binding binding;
    u32 offset, ld, stride; /* in elements */
    u32 aligned;            /* every row starts on a 16-byte boundary */
};

bool matrix_is_aligned(const struct matrix *matrix); /* as it will be on the device */
struct bound_matrix matrix_bind(const struct matrix *staged);

/* The same for kernels that need no padding. A matrix goes to scratch memory, without gaps, if it
 * is on the host or spans more than a binding. One that is a batch must have no gaps. */
bool dense_is_staged(const struct matrix *matrix, const struct device *device);
pk_status dense_stage(struct track *track, const struct matrix *matrix, bool upload,
                      struct matrix *staged);
pk_status dense_unstage(struct track *track, const struct matrix *matrix,
                        const struct matrix *staged);

#endif
