#include "api/api.h"

#include "base/numbers.h"

#include <string.h>

#define LARGEST_STRUCT 4096

_Static_assert(sizeof(pk_operand) == 2 * sizeof(void *) + 48, "an operand's size is fixed");

pk_status read_sized(const void *from, const char *name, size_t first_size, void *to, size_t size)
{
    if (!from)
        return FAIL(PK_ERROR_INVALID, "%s is NULL", name);
    uint32_t given = 0;
    memcpy(&given, from, sizeof given);
    if (given < first_size || given > LARGEST_STRUCT)
        return FAIL(PK_ERROR_INVALID, "%s: size is %u; start from the struct's _INIT macro", name,
                    given);
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return FAIL(PK_ERROR_UNSUPPORTED, "%s sets a field that version %s does not know", name,
                        pk_version());
    memset(to, 0, size);
    memcpy(to, from, min_u64(given, size));
    return PK_OK;
}

pk_status check_known(uint32_t flags, uint32_t known, uint32_t reserved, uint32_t activation)
{
    if (flags & ~known || reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "flags 0x%x or reserved are unknown to this version",
                    flags);
    if (activation > PK_ACTIVATION_MISH)
        return FAIL(PK_ERROR_UNSUPPORTED, "activation %u is unknown to this version", activation);
    return PK_OK;
}

pk_status check_size(uint64_t size, const char *name, const pk_operand *operand,
                     const char *operand_name)
{
    if (size || !has_room(operand))
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "%s is 0, but %s is given: set %s, or leave %s empty if 0 is meant", name,
                operand_name, name, operand_name);
}

static pk_status check_form(const pk_operand *operand, const char *name, pk_type type)
{
    for (size_t i = 0; i < COUNT_OF(operand->reserved); i++)
        if (operand->reserved[i])
            return FAIL(PK_ERROR_UNSUPPORTED, "%s: a reserved word is not zero", name);
    if (operand->type != PK_TYPE_DEFAULT && type != PK_TYPE_DEFAULT && operand->type != type)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s: type %u is not supported here", name, operand->type);
    if (operand->host && operand->buffer)
        return FAIL(PK_ERROR_INVALID, "%s has both a host pointer and a buffer", name);
    uint64_t start = operand->buffer ? operand->buffer->start : (uintptr_t)operand->host;
    if (type && (start + operand->offset) % type_bytes(type))
        return FAIL(PK_ERROR_INVALID, "%s is not aligned to its %" PRIu64 "-byte elements", name,
                    type_bytes(type));
    return PK_OK;
}

static pk_status resolve_buffer(struct checker *checker, const pk_operand *operand,
                                const char *name, uint64_t bytes, struct operand *out)
{
    struct buffer *buffer = operand->buffer->buffer;
    if (operand->buffer->ctx != checker->ctx)
        return FAIL(PK_ERROR_INVALID, "%s is a buffer of another context", name);
    if (size_add(operand->offset, bytes) > operand->buffer->size)
        return FAIL(PK_ERROR_INVALID,
                    "%s needs %" PRIu64 " bytes at offset %" PRIu64 ", but its buffer has %" PRIu64,
                    name, bytes, operand->offset, operand->buffer->size);
    checker->in_buffer = true;
    out->place = (struct place){buffer, operand->buffer->start + operand->offset};
    if (buffer->memory->host) {
        out->host = buffer->memory->host + operand->offset;
        checker->must_wait |= operand->buffer->pinned;
        checker->on_host |= operand->buffer->pinned;
    }
    return PK_OK;
}

pk_status check_operand(struct checker *checker, const pk_operand *operand, const char *name,
                        pk_type type, uint64_t bytes, struct operand *out)
{
    *out = (struct operand){0};
    if (bytes > PTRDIFF_MAX)
        return FAIL(PK_ERROR_INVALID, "%s: its size overflows", name);
    if (!bytes)
        return PK_OK;
    TRY(check_form(operand, name, type));
    if (operand->buffer)
        return resolve_buffer(checker, operand, name, bytes, out);
    if (!operand->host)
        return checker->planning ? PK_OK : FAIL(PK_ERROR_INVALID, "%s is NULL", name);
    if (size_add(size_add((uintptr_t)operand->host, operand->offset), bytes) >= UINTPTR_MAX)
        return FAIL(PK_ERROR_INVALID, "%s: its offset and size overflow", name);
    out->host = (char *)operand->host + operand->offset;
    checker->on_host = true;
    return PK_OK;
}

pk_status check_writable(const pk_operand *operand, const char *name)
{
    if (operand->buffer && operand->buffer->read_only)
        return FAIL(PK_ERROR_INVALID, "%s is a read-only buffer", name);
    return PK_OK;
}

pk_status check_matrix(struct checker *checker, const pk_operand *operand, const char *name,
                       struct matrix *matrix)
{
    if (matrix->ld && matrix->ld < matrix->columns)
        return FAIL(PK_ERROR_INVALID,
                    "ld%s is %" PRIu64 ", less than the %" PRIu64 " elements in a stored row of %s",
                    name, matrix->ld, matrix->columns, name);
    if (!matrix->ld || matrix->rows <= 1)
        matrix->ld = matrix->columns;
    return check_operand(checker, operand, name, matrix->type, matrix_span_bytes(matrix),
                         &matrix->data);
}

pk_status refuse_overlap(enum overlap overlap, const char *output_name, const char *input_name)
{
    if (overlap == OVERLAP_FOUND)
        return FAIL(PK_ERROR_INVALID, "%s overlaps %s", output_name, input_name);
    if (overlap == OVERLAP_UNDECIDED)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "%s may overlap %s: the strides are too irregular to tell in good time",
                    output_name, input_name);
    return PK_OK;
}

pk_status check_apart(const char *output_name, struct operand output, uint64_t output_bytes,
                      const char *input_name, struct operand input, uint64_t input_bytes)
{
    bool meet = spans_meet(&output, output_bytes, &input, input_bytes);
    return meet ? refuse_overlap(OVERLAP_FOUND, output_name, input_name) : PK_OK;
}

pk_status check_matrices_apart(const char *output_name, const struct matrix *output,
                               const char *input_name, const struct matrix *input)
{
    if (!spans_meet(&output->data, matrix_span_bytes(output), &input->data,
                    matrix_span_bytes(input)))
        return PK_OK;
    struct region written = region_of_matrix(output), read = region_of_matrix(input);
    return refuse_overlap(overlap_between(&written, &read), output_name, input_name);
}
