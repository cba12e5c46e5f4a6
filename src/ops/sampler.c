#include "ops/sampler.h"

#include "base/numbers.h"
#include "ops/region.h"

#include <stdlib.h>

static void gather(const struct matrix *on_host, char *dense)
{
    struct region region = region_of_matrix(on_host);
    region_gather(&region, dense);
}

uint64_t sampler_pick(struct sampler *sampler, uint64_t extent, uint64_t count)
{
    uint64_t last = extent - count, kind = random_between(&sampler->random, 0, 7);
    return kind == 0 ? 0 : kind == 1 ? last : random_between(&sampler->random, 0, last);
}

static uint64_t room_for(const struct take *take)
{
    return round_up(matrix_dense_bytes(take->matrix), VECTOR_BYTES);
}

void sampler_ask_matrix(struct sampler *sampler, struct matrix *matrix, enum take_time time)
{
    struct take take = {matrix, time, matrix->data.host && time == TAKE_AFTER, NULL};
    if (!room_for(&take))
        return;
    sampler->takes[sampler->count++] = take;
    if (take.in_place)
        return;
    sampler->bytes += room_for(&take);
    if (!matrix->data.host)
        sampler->rows += matrix->ld == matrix->columns ? 1 : matrix->rows;
}

pk_status sampler_fetch(struct sampler *sampler, struct track *track, enum take_time time)
{
    for (struct take *take = sampler->takes; take < sampler->takes + sampler->count; take++) {
        if (take->time != time || take->in_place)
            continue;
        take->owned = malloc(room_for(take));
        if (!take->owned)
            return FAIL_HOST_MEMORY();
        if (take->matrix->data.host)
            gather(take->matrix, take->owned);
        else
            TRY(matrix_download(track, take->matrix, take->owned));
        *take->matrix = matrix_dense(*take->matrix, take->owned);
    }
    return PK_OK;
}

void sampler_release(struct sampler *sampler)
{
    while (sampler->count)
        free(sampler->takes[--sampler->count].owned);
}

pk_status sampler_queue(struct sampler *sampler, struct track *track, enum take_time time,
                        struct buffer *room)
{
    struct place to = {room, 0};
    for (struct take *take = sampler->takes; take < sampler->takes + sampler->count; take++) {
        if (take->time == time) {
            TRY(matrix_copy_dense(track, take->matrix, to));
            *take->matrix = matrix_dense(*take->matrix, room->memory->host + to.offset);
        }
        to.offset += room_for(take);
    }
    return PK_OK;
}

uint64_t sampler_values_bytes(const struct sampler *sampler)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < sampler->count; i++)
        bytes = size_add(bytes, matrix_dense_bytes(sampler->takes[i].matrix));
    return bytes;
}

void sampler_save_values(const struct sampler *sampler, char *values)
{
    for (unsigned i = 0; i < sampler->count; i++) {
        gather(sampler->takes[i].matrix, values);
        values += matrix_dense_bytes(sampler->takes[i].matrix);
    }
}

static void restore_takes(const struct sampler *sampler, enum take_time time, const char *values)
{
    for (const struct take *take = sampler->takes; take < sampler->takes + sampler->count; take++) {
        const struct matrix *to = take->matrix;
        uint64_t size = type_bytes(to->type), row = to->columns * size;
        for (uint64_t i = 0; i < matrix_count(to); i++, values += to->rows * row)
            if (take->time == time)
                rows_copy((struct rows){to->data.host + i * to->stride * size, to->rows, row,
                                        to->ld * size},
                          values, row);
    }
}

void sampler_restore_values(const struct sampler *sampler, const char *values)
{
    restore_takes(sampler, TAKE_AFTER, values);
    restore_takes(sampler, TAKE_BEFORE, values);
}
