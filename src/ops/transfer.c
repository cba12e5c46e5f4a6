/* Moving matrices between the host, scratch memory and buffers. */
#include "ops/operand.h"

#include "base/numbers.h"

/* The bytes of one matrix of the batch. `first` is set only on the host. */
static struct rows rows_of(const struct matrix *matrix, uint64_t index)
{
    uint64_t size = type_bytes(matrix->type);
    char *first = matrix->data.host ? matrix->data.host + index * matrix->stride * size : NULL;
    return (struct rows){first, matrix->rows, matrix->columns * size, matrix->ld * size};
}

static struct place place_of(const struct matrix *matrix, uint64_t index)
{
    struct place place = matrix->data.place;
    place.offset += index * matrix->stride * type_bytes(matrix->type);
    return place;
}

/* A batch whose matrices follow each other like rows is one tall matrix, and one transfer. */
static struct matrix joined(struct matrix matrix)
{
    if (matrix.count > 1 && matrix.stride == matrix.rows * matrix.ld) {
        matrix.rows *= matrix.count;
        matrix.count = 1;
    }
    return matrix;
}

pk_status matrix_download(struct track *track, const struct matrix *matrix, char *dense)
{
    struct matrix from = joined(*matrix);
    struct rows rows = rows_of(&from, 0);
    for (uint64_t i = 0; i < matrix_count(&from); i++, dense += rows.count * rows.size)
        TRY(track_download(track, (struct rows){dense, rows.count, rows.size, rows.size},
                           place_of(&from, i), rows.pitch));
    return PK_OK;
}

pk_status matrix_copy_dense(struct track *track, const struct matrix *matrix, struct place dense)
{
    struct matrix from = joined(*matrix);
    struct rows rows = rows_of(&from, 0);
    for (uint64_t i = 0; i < matrix_count(&from); i++, dense.offset += rows.count * rows.size)
        TRY(track_copy_rows(track, dense, rows.size, place_of(&from, i), rows.pitch, rows.count,
                            rows.size));
    return PK_OK;
}

uint64_t matrix_device_bytes(const struct matrix *matrix)
{
    if (!matrix->data.host)
        return matrix_span_bytes(matrix);
    struct matrix padded = matrix_padded(*matrix);
    return matrix_span_bytes(&padded);
}

uint64_t matrix_scratch(const struct matrix *matrix, const struct device *device)
{
    uint64_t bytes = min_u64(matrix_device_bytes(matrix), operand_limit(device));
    return matrix->data.host ? round_up(bytes, VECTOR_BYTES) : 0;
}

pk_status matrix_take_scratch(struct track *track, struct matrix *matrix)
{
    return scratch_take(track, matrix_span_bytes(matrix), &matrix->data.place);
}

pk_status matrix_stage(struct track *track, const struct matrix *matrix, bool upload,
                       struct matrix *staged)
{
    *staged = *matrix;
    if (!matrix->data.host || !matrix->rows || !matrix->columns)
        return PK_OK;
    *staged = matrix_padded(*matrix);
    TRY(matrix_take_scratch(track, staged));
    struct matrix from = joined(*matrix);
    for (uint64_t i = 0; upload && i < matrix_count(&from); i++)
        TRY(track_upload(track, place_of(staged, i), rows_of(staged, 0).pitch, rows_of(&from, i)));
    return PK_OK;
}

pk_status matrix_unstage(struct track *track, const struct matrix *matrix,
                         const struct matrix *staged)
{
    struct matrix to = joined(*matrix);
    for (uint64_t i = 0; to.data.host && i < matrix_count(&to); i++)
        TRY(track_download(track, rows_of(&to, i), place_of(staged, i), rows_of(staged, 0).pitch));
    return PK_OK;
}

bool matrix_is_aligned(const struct matrix *matrix)
{
    uint64_t steps = (matrix->rows > 1 ? matrix->ld : 0) | (matrix->count > 1 ? matrix->stride : 0);
    return matrix->data.host ||
           (matrix->data.place.offset | steps * type_bytes(matrix->type)) % VECTOR_BYTES == 0;
}

struct bound_matrix matrix_bind(const struct matrix *staged)
{
    u32 skip = 0;
    uint64_t size = type_bytes(staged->type);
    struct binding binding = bind_place(staged->data.place, matrix_span_bytes(staged), &skip);
    /* One row has no pitch of its own, so it gets one that kernels take for aligned. */
    uint64_t ld = staged->rows > 1 ? staged->ld : round_up(staged->columns, VECTOR_BYTES / size);
    return (struct bound_matrix){*staged,
                                 binding,
                                 (u32)(skip / size),
                                 (u32)ld,
                                 staged->count > 1 ? (u32)staged->stride : 0,
                                 matrix_is_aligned(staged)};
}

bool dense_is_staged(const struct matrix *matrix, const struct device *device)
{
    uint64_t span = matrix_span_bytes(matrix);
    return span && (matrix->data.host || span > operand_limit(device));
}

pk_status dense_stage(struct track *track, const struct matrix *matrix, bool upload,
                      struct matrix *staged)
{
    *staged = *matrix;
    if (!dense_is_staged(matrix, track->device))
        return PK_OK;
    *staged = matrix_dense(*matrix, NULL);
    TRY(matrix_take_scratch(track, staged));
    struct matrix from = joined(*matrix);
    struct rows rows = rows_of(&from, 0);
    if (!upload)
        return PK_OK;
    return rows.first ? track_upload(track, staged->data.place, rows.size, rows)
                      : matrix_copy_dense(track, matrix, staged->data.place);
}

pk_status dense_unstage(struct track *track, const struct matrix *matrix,
                        const struct matrix *staged)
{
    if (!dense_is_staged(matrix, track->device))
        return PK_OK;
    struct matrix to = joined(*matrix);
    struct rows rows = rows_of(&to, 0);
    if (rows.first)
        return track_download(track, rows, staged->data.place, rows.size);
    return track_copy_rows(track, to.data.place, rows.pitch, staged->data.place, rows.size,
                           rows.count, rows.size);
}
