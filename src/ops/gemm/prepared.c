/* Weights that a plan keeps on the device, aligned and with k along memory.
 * They are rearranged on the host, since it happens once. */
#include "ops/gemm/gemm.h"

#include "base/numbers.h"

#include <stdlib.h>

#define BLOCK 32 /* of a transposition, which stays in the cache */

/* Within one type the bits are kept, those of a NaN too. */
static void move(const struct matrix *to, uint64_t at, const struct matrix *from, uint64_t index)
{
    u32 bits = element_bits(from->data.host, from->type, index);
    if (to->type != from->type)
        bits = float_to_element(to->type, element_to_float(from->type, bits));
    element_set_bits(to->data.host, to->type, at, bits);
}

static void rearrange(const struct matrix *from, bool k_major, const struct matrix *to)
{
    uint64_t row_step = k_major ? from->ld : 1, k_step = k_major ? 1 : from->ld;
    for (uint64_t batch = 0; batch < matrix_count(to); batch++)
        for (uint64_t first = 0; first < to->columns; first += BLOCK)
            for (uint64_t row = 0; row < to->rows; row++)
                for (uint64_t k = first; k < min_u64(first + BLOCK, to->columns); k++)
                    move(to, batch * to->stride + row * to->ld + k, from,
                         batch * from->stride + row * row_step + k * k_step);
}

static pk_status fill(struct track *track, struct gemm_input from, struct matrix to, char *fetched)
{
    if (fetched) {
        TRY(matrix_download(track, &from.matrix, fetched));
        from.matrix = matrix_dense(from.matrix, fetched);
    }
    rearrange(&from.matrix, from.k_major, &to);
    uint64_t bytes = to.data.place.buffer->size;
    if (to.data.host != to.data.place.buffer->memory->host)
        TRY(track_upload(track, to.data.place, bytes,
                         (struct rows){to.data.host, 1, bytes, bytes}));
    return track_wait(track, PK_FOREVER);
}

pk_status prepared_create(struct device *device, struct gemm_input *input, pk_type type,
                          struct prepared *prepared)
{
    const struct matrix *from = &input->matrix;
    struct matrix to = gemm_packed(input, type, true);
    uint64_t bytes = size_mul(size_mul(matrix_count(&to), to.stride), type_bytes(to.type));
    TRY(buffer_create(device, bytes, false, &prepared->buffer));
    to.data = (struct operand){prepared->buffer->memory->host, {prepared->buffer, 0}};
    prepared->matrix = to;

    char *staged = to.data.host ? NULL : calloc(1, bytes);
    char *fetched = from->data.host ? NULL : malloc(matrix_dense_bytes(from));
    to.data.host = staged ? staged : to.data.host;
    struct track *track = NULL;
    pk_status status = to.data.host && (fetched || from->data.host) ? track_create(device, &track)
                                                                    : FAIL_HOST_MEMORY();
    if (status == PK_OK)
        status = fill(track, *input, to, fetched);
    track_destroy(track);
    free(staged);
    free(fetched);
    *input = (struct gemm_input){prepared->matrix, true};
    return status;
}
