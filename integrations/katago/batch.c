#include "batch.h"

#include "error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static size_t points_of(const struct host_batch *b)
{
    return (size_t)b->options.height * b->options.width;
}

pk_status katago_batch_create(struct host_batch *b, pk_context *ctx, const katago_info *info,
                              katago_options options)
{
    size_t rows = options.max_batch, points = (size_t)options.height * options.width;
    *b = (struct host_batch){
        .info = info,
        .options = options,
        .row_floats = {info->spatial_features * points, info->global_features,
                       info->metadata_features, POOL_FACTORS},
        .policy = calloc(rows * info->policy_channels * (points + 1), sizeof(float)),
        .value = calloc(rows * VALUE_CHANNELS, sizeof(float)),
        .score = calloc(rows * info->score_channels, sizeof(float)),
        .ownership = calloc(rows * points, sizeof(float)),
    };
    if (!b->policy || !b->value || !b->score || !b->ownership)
        return FAIL_MEMORY();
    for (enum slot slot = 0; slot < INPUT_SLOTS; slot++) {
        uint64_t bytes = rows * b->row_floats[slot] * sizeof(float);
        if (!bytes)
            continue;
        TRY(checked(pk_buffer_create(ctx, PK_MEMORY_PINNED, bytes, &b->inputs[slot])));
        memset(pk_buffer_host(b->inputs[slot]), 0, bytes);
    }
    b->shown = (katago_batch){pk_buffer_host(b->inputs[SLOT_SPATIAL]),
                              pk_buffer_host(b->inputs[SLOT_GLOBAL]),
                              pk_buffer_host(b->inputs[SLOT_METADATA]),
                              b->policy,
                              b->value,
                              b->score,
                              b->ownership};
    return PK_OK;
}

void katago_batch_free(struct host_batch *b)
{
    for (enum slot slot = 0; slot < INPUT_SLOTS; slot++)
        pk_buffer_free(b->inputs[slot]);
    free(b->policy);
    free(b->value);
    free(b->score);
    free(b->ownership);
}

/* By bits, which compilers turn into vectors. Only the largest exponent carries into the sign. */
bool katago_all_finite(const float *values, uint64_t count)
{
    uint32_t carries = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        carries |= (bits & 0x7F800000U) + 0x00800000U;
    }
    return !(carries >> 31);
}

/* ---- Inputs ---- */

static float *input_row(const struct host_batch *b, enum slot slot, size_t position)
{
    return (float *)pk_buffer_host(b->inputs[slot]) + position * b->row_floats[slot];
}

pk_status katago_batch_check(const struct host_batch *b, uint32_t count)
{
    static const char *const names[] = {"spatial", "global", "metadata"};
    for (uint32_t position = 0; position < count; position++)
        for (enum slot slot = SLOT_SPATIAL; slot <= SLOT_METADATA; slot++)
            if (b->inputs[slot] &&
                !katago_all_finite(input_row(b, slot, position), b->row_floats[slot]))
                return FAIL(PK_ERROR_INVALID,
                            "position %" PRIu32 ": a %s feature is not a finite number", position,
                            names[slot]);
    return PK_OK;
}

/* `side` grows to hold the board. */
static pk_status measure_board(const struct host_batch *b, uint32_t position, uint32_t *area,
                               uint32_t *side)
{
    const float *on_board = input_row(b, SLOT_SPATIAL, position);
    uint32_t ones = 0;
    for (size_t point = 0; point < points_of(b); point++)
        ones += on_board[point] == 1;
    /* The device waits for this, and most boards are full. */
    if (ones == points_of(b)) {
        *area = ones;
        *side = b->options.height > b->options.width ? b->options.height : b->options.width;
        return PK_OK;
    }
    for (uint32_t row = 0; row < b->options.height; row++) {
        for (uint32_t column = 0; column < b->options.width; column++, on_board++) {
            if (*on_board == 0)
                continue;
            if (*on_board != 1)
                return FAIL(PK_ERROR_INVALID,
                            "position %" PRIu32 ": the first spatial feature marks the board, and "
                            "must be 0 or 1, but is %g in row %" PRIu32 " and column %" PRIu32,
                            position, *on_board, row, column);
            uint32_t reach = (row > column ? row : column) + 1;
            *side = reach > *side ? reach : *side;
            ++*area;
        }
    }
    if (!*area)
        return FAIL(PK_ERROR_INVALID,
                    "position %" PRIu32 " has no board: its first spatial feature is 0 everywhere",
                    position);
    return PK_OK;
}

pk_status katago_batch_read(struct host_batch *b, uint32_t count, struct batch_shape *shape)
{
    uint32_t side = 0, all_areas = 0;
    for (uint32_t position = 0; position < count; position++) {
        uint32_t area = 0;
        TRY(measure_board(b, position, &area, &side));
        all_areas += area;
        double size = (sqrt(area) - 14) / 10;
        float *factors = input_row(b, SLOT_FACTORS, position);
        factors[0] = (float)(1.0 / area);
        factors[1] = (float)(size / area);
        factors[2] = (float)((size * size - 0.1) / area);
    }
    *shape = katago_batch_shape(&b->options, count, side);
    shape->has_mask = all_areas < count * shape->height * shape->width;
    return PK_OK;
}

/* ---- Outputs ---- */

/* From one channel of the corner that was computed, to all the points. */
static void write_plane(const struct host_batch *b, const float *on_board, struct batch_shape shape,
                        const float *found, size_t step, float off_board, float *to)
{
    if (!shape.has_mask && (size_t)shape.height * shape.width == points_of(b)) {
        for (size_t point = 0, points = points_of(b); point < points; point++)
            to[point] = found[point * step];
        return;
    }
    for (size_t row = 0; row < b->options.height; row++)
        for (size_t column = 0; column < b->options.width; column++)
            *to++ = *on_board++ != 0 ? found[(row * shape.width + column) * step] : off_board;
}

void katago_batch_write(struct host_batch *b, struct batch_shape shape, const float *found,
                        const struct outputs *outputs)
{
    size_t points = points_of(b), computed = (size_t)shape.height * shape.width;
    size_t count = shape.count, channels = b->info->policy_channels;
    for (size_t position = 0; position < count; position++) {
        size_t row = shape.first + position;
        const float *on_board = input_row(b, SLOT_SPATIAL, row);
        for (size_t channel = 0; channel < channels; channel++) {
            float *policy = b->policy + (row * channels + channel) * (points + 1);
            write_plane(b, on_board, shape,
                        found + outputs->moves + position * computed * channels + channel, channels,
                        KATAGO_OFF_BOARD, policy);
            policy[points] = found[outputs->pass + position * channels + channel];
        }
        write_plane(b, on_board, shape, found + outputs->ownership + position * computed, 1, 0,
                    b->ownership + row * points);
    }
    size_t first = shape.first, scores = b->info->score_channels;
    memcpy(b->value + first * VALUE_CHANNELS, found + outputs->value,
           count * VALUE_CHANNELS * sizeof *found);
    memcpy(b->score + first * scores, found + outputs->score, count * scores * sizeof *found);
}
