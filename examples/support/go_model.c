#include "go_model.h"

#include "fail.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The high bits of a linear congruential generator, with Knuth's constants. */
uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

static struct array uniform(uint64_t *random, struct shape shape, double middle, double reach)
{
    uint64_t count = shape_bytes(shape, 1);
    struct array array = {allocate(count, sizeof(float)), shape};
    for (uint64_t i = 0; i < count; i++)
        array.values[i] = (float)(middle + reach * (random_below(random, 1 << 24) * 0x1p-23 - 1));
    return array;
}

/* Weights that multiply the mean square of their input by `gain`. */
static struct array weights(uint64_t *random, struct shape shape, double gain)
{
    double inputs = (double)shape_bytes(shape, 1) / (double)shape.extents[0];
    return uniform(random, shape, 0, sqrt(3 * gain / inputs));
}

static struct go_norm norm(uint64_t *random, uint64_t channels)
{
    struct array scale = uniform(random, SHAPE(channels), 1, 0.25);
    return (struct go_norm){scale, uniform(random, SHAPE(channels), 0, 0.25)};
}

struct go_model go_model_create(uint64_t blocks, uint64_t channels, uint64_t *random)
{
    struct go_model model = {blocks, channels, .blocks = allocate(blocks, sizeof *model.blocks)};
    model.input_conv = weights(random, SHAPE(channels, 5, 5, FEATURES), 4);
    for (uint64_t i = 0; i < blocks; i++) {
        struct go_block *block = &model.blocks[i];
        uint64_t pooled = block->pooled_channels = i % 4 == 1 ? channels / 4 : 0;
        uint64_t others = channels - pooled;
        block->norm1 = norm(random, channels);
        /* A gain of 2 makes up for ReLU. */
        block->conv1 = weights(random, SHAPE(channels, 3, 3, channels), 2);
        if (pooled) {
            block->pool_norm = norm(random, pooled);
            block->pool_weights = weights(random, SHAPE(others, 3 * pooled), 0.5);
        }
        block->norm2 = norm(random, others);
        /* The trunk then grows about as much at any depth, and stays far inside f16's range. */
        block->conv2 = weights(random, SHAPE(channels, 3, 3, others), 4 / (double)blocks);
    }
    model.final_norm = norm(random, channels);
    return model;
}

void go_model_visit(struct go_model *model, go_visit_fn visit, void *user)
{
    visit(user, "input_conv", model->input_conv);
    visit(user, "final_norm.scale", model->final_norm.scale);
    visit(user, "final_norm.bias", model->final_norm.bias);
    for (uint64_t i = 0; i < model->block_count; i++) {
        const struct go_block *block = &model->blocks[i];
        const struct {
            const char *name;
            struct array array;
        } parts[] = {
            {"norm1.scale", block->norm1.scale},
            {"norm1.bias", block->norm1.bias},
            {"conv1", block->conv1},
            {"pool_norm.scale", block->pool_norm.scale},
            {"pool_norm.bias", block->pool_norm.bias},
            {"pool_weights", block->pool_weights},
            {"norm2.scale", block->norm2.scale},
            {"norm2.bias", block->norm2.bias},
            {"conv2", block->conv2},
        };
        for (size_t j = 0; j < sizeof parts / sizeof *parts; j++) {
            char name[64];
            snprintf(name, sizeof name, "block%" PRIu64 ".%s", i, parts[j].name);
            if (parts[j].array.values)
                visit(user, name, parts[j].array);
        }
    }
}

static void free_array(void *user, const char *name, struct array array)
{
    (void)user;
    (void)name;
    free(array.values);
}

void go_model_free(struct go_model *model)
{
    go_model_visit(model, free_array, NULL);
    free(model->blocks);
}

void go_position_fill(struct go_position *position, int side, uint64_t *random)
{
    *position = (struct go_position){.side = side};
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++)
            for (int i = 0; i < FEATURES; i++)
                position->features[(row * SIDE + column) * FEATURES + i] =
                    (float)(i == 0 || random_below(random, 4) == 0);
}
