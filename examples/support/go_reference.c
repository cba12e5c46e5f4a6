/* It works on the board at its own size, so it needs no mask and cannot share a mistake in one. */
#include "go_reference.h"

#include "fail.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#define LANES 8 /* partial sums, so that additions need not wait for each other */

struct board {
    int side;
    uint64_t channels;
    double *values;
};

static struct board board_create(int side, uint64_t channels)
{
    return (struct board){side, channels, allocate(side * side * channels, sizeof(double))};
}

static double *point(struct board board, int row, int column)
{
    return board.values + (row * board.side + column) * board.channels;
}

static double dot(const double *x, const float *w, uint64_t count)
{
    double lanes[LANES] = {0}, sum = 0;
    uint64_t i = 0;
    for (; i + LANES <= count; i += LANES)
#pragma GCC unroll 8
        for (int j = 0; j < LANES; j++)
            lanes[j] += x[i + j] * w[i + j];
    for (; i < count; i++)
        sum += x[i] * w[i];
    for (int j = 0; j < LANES; j++)
        sum += lanes[j];
    return sum;
}

static double filter_at(struct board x, const float *filter, int size, int row, int column)
{
    double sum = 0;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++) {
            int r = row + i - size / 2, c = column + j - size / 2;
            if (r >= 0 && r < x.side && c >= 0 && c < x.side)
                sum += dot(point(x, r, c), filter + (i * size + j) * x.channels, x.channels);
        }
    return sum;
}

/* Adds the convolution to y, and frees x. */
static void add_convolution(struct board y, struct board x, struct array w)
{
    int size = (int)w.shape.extents[1];
    for (int row = 0; row < y.side; row++)
        for (uint64_t f = 0; f < y.channels; f++)
            for (int column = 0; column < y.side; column++)
                point(y, row, column)[f] +=
                    filter_at(x, w.values + f * size * size * x.channels, size, row, column);
    free(x.values);
}

/* Takes as many channels as the norm has, from `first` on. `extra` is an optional second bias. */
static struct board activate(struct board x, uint64_t first, struct go_norm norm,
                             const double *extra)
{
    struct board y = board_create(x.side, norm.scale.shape.extents[0]);
    for (int p = 0; p < x.side * x.side; p++)
        for (uint64_t c = 0; c < y.channels; c++) {
            double scaled = x.values[p * x.channels + first + c] * norm.scale.values[c];
            y.values[p * y.channels + c] =
                fmax(scaled + norm.bias.values[c] + (extra ? extra[c] : 0), 0);
        }
    return y;
}

static double *pooled_bias(const struct go_block *block, struct board middle)
{
    uint64_t count = block->pooled_channels, others = middle.channels - count;
    struct board x = activate(middle, others, block->pool_norm, NULL);
    double *pooled = allocate(3 * count, sizeof *pooled), *bias = allocate(others, sizeof *bias);
    for (uint64_t c = 0; c < count; c++) {
        double sum = 0, largest = -INFINITY;
        for (int p = 0; p < x.side * x.side; p++) {
            sum += x.values[p * count + c];
            largest = fmax(largest, x.values[p * count + c]);
        }
        pooled[c] = sum / (x.side * x.side);
        pooled[count + c] = pooled[c] * (x.side - 14) / 10;
        pooled[2 * count + c] = largest;
    }
    for (uint64_t c = 0; c < others; c++)
        bias[c] = dot(pooled, block->pool_weights.values + c * 3 * count, 3 * count);
    free(x.values);
    free(pooled);
    return bias;
}

static void add_block(struct board trunk, const struct go_block *block)
{
    struct board middle = board_create(trunk.side, trunk.channels);
    add_convolution(middle, activate(trunk, 0, block->norm1, NULL), block->conv1);
    double *bias = block->pooled_channels ? pooled_bias(block, middle) : NULL;
    add_convolution(trunk, activate(middle, 0, block->norm2, bias), block->conv2);
    free(middle.values);
    free(bias);
}

struct job {
    pthread_t thread;
    const struct go_model *model;
    struct go_case *result;
};

static void *compute(void *argument)
{
    const struct job *job = argument;
    const struct go_model *model = job->model;
    const struct go_position *position = &job->result->position;
    int side = position->side;
    struct board input = board_create(side, FEATURES), trunk = board_create(side, model->channels);
    for (int row = 0; row < side; row++)
        for (int i = 0; i < side * FEATURES; i++)
            point(input, row, 0)[i] = position->features[row * SIDE * FEATURES + i];

    add_convolution(trunk, input, model->input_conv);
    for (uint64_t i = 0; i < model->block_count; i++)
        add_block(trunk, &model->blocks[i]);
    struct board output = activate(trunk, 0, model->final_norm, NULL);

    struct board whole = board_create(SIDE, model->channels);
    for (int row = 0; row < side; row++)
        for (uint64_t i = 0; i < side * model->channels; i++)
            point(whole, row, 0)[i] = point(output, row, 0)[i];
    job->result->expected = whole.values;
    free(trunk.values);
    free(output.values);
    return NULL;
}

struct go_case *go_cases_create(const struct go_model *model, uint64_t count, uint64_t *random)
{
    static const int sides[] = {19, 13, 9};
    struct go_case *cases = allocate(count, sizeof *cases);
    struct job *jobs = allocate(count, sizeof *jobs);
    for (uint64_t i = 0; i < count; i++) {
        go_position_fill(&cases[i].position, sides[i % 3], random);
        jobs[i] = (struct job){.model = model, .result = &cases[i]};
        if (pthread_create(&jobs[i].thread, NULL, compute, &jobs[i]) != 0)
            fail(EXIT_UNAVAILABLE, "cannot start a thread");
    }
    for (uint64_t i = 0; i < count; i++)
        pthread_join(jobs[i].thread, NULL);
    free(jobs);
    return cases;
}

void go_cases_free(struct go_case *cases, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        free(cases[i].expected);
    free(cases);
}

static double worse(double a, double b)
{
    return isnan(a) || isnan(b) ? INFINITY : fmax(a, b);
}

struct errors errors_worst(struct errors a, struct errors b)
{
    return (struct errors){worse(a.l2, b.l2), worse(a.max, b.max)};
}

struct errors errors_of(const float *found, const double *expected, uint64_t count)
{
    double squared_error = 0, squared = 0, largest_error = 0, largest = 0;
    for (uint64_t i = 0; i < count; i++) {
        double error = fabs(found[i] - expected[i]);
        squared_error += error * error;
        squared += expected[i] * expected[i];
        largest_error = worse(largest_error, error);
        largest = fmax(largest, fabs(expected[i]));
    }
    return (struct errors){sqrt(squared_error / squared), largest_error / largest};
}
