// The way from sums to a C that has `vectors`, four columns at a time.
#pragma once

#include "fours.cuh"

// Stores the same four columns of COUNT rows, at most four, that are `pass` apart and before `end`.
// Their sums are sums(i). All loads go first, so that they wait together.
template <u32 COUNT, typename Sums>
DEVICE void store_vectors(const output_args &c, const void *bias, void *data, u32 batch, u32 row,
                          u32 pass, u32 end, u32 column, Sums sums)
{
    u32 at = c.offset + batch * c.step_batch + row * c.step_m + column, step = pass * c.step_m;
    u32 count = smaller(COUNT, divide_up(end - row, pass));
    Four<u32> old[COUNT] = {};
    if (c.beta != 0) {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
            old[i] = load_four(data, c.type, at + smaller(i, count - 1) * step);
    }
    bool per_row = c.bias_step_m;
    float biases[4] = {}, values[4 * COUNT];
    if (c.bias_type != TYPE_NONE)
        load_run(biases, bias, c.bias_type, c.bias_offset + (per_row ? row : column),
                 per_row ? pass : 1, per_row ? count : 4);
#pragma unroll
    for (u32 i = 0; i < COUNT; i++) {
        Four<float> before = widen_four(c.type, old[i]), four = sums(i);
#pragma unroll
        for (u32 j = 0; j < 4; j++) {
            float of_row = biases[i], of_column = biases[j]; // or clang keeps them in memory
            values[4 * i + j] =
                c.alpha * four.at[j] + (c.beta * before.at[j] + (per_row ? of_row : of_column));
        }
    }
    activate_fours(c.activation, values);
    write_fours(data, c.type, at / 4, step / 4, count, values);
}
