// The way from sums to a C that has `vectors`, four columns at a time. Every `size` is a constant
// where it is given.
#include "fours.cl"

// Stores the same four columns of `size` rows, at most four, that are `pass` apart and before
// `end`. All loads go first, so that they wait together.
INLINE void store_vectors(struct output_args c, __global const uchar *bias, __global uchar *data,
                          u32 batch, u32 row, u32 pass, u32 end, u32 column, float4 *sums, u32 size)
{
    u32 at = c.offset + batch * c.step_batch + row * c.step_m + column, step = pass * c.step_m;
    u32 count = min(size, divide_up(end - row, pass));
    uint4 old[4] = {0};
    if (c.beta != 0) {
        EACH(i, size)
            old[i] = load_four(data, c.type, at + min(i, count - 1) * step);
    }
    bool per_row = c.bias_step_m;
    float biases[4] = {0}, values[16];
    if (c.bias_type != TYPE_NONE)
        load_run(biases, 4, bias, c.bias_type, c.bias_offset + (per_row ? row : column),
                 per_row ? pass : 1, per_row ? count : 4);
    float4 of_columns = (float4)(biases[0], biases[1], biases[2], biases[3]);
    EACH(i, size)
        sums[i] = c.alpha * sums[i] + (per_row ? (float4)biases[i] : of_columns);
    if (c.beta != 0) {
        EACH(i, size)
            sums[i] += c.beta * widen_four(c.type, old[i]);
    }
    EACH(i, size)
        spread(sums[i], values + 4 * i);
    activate_fours(c.activation, values, size);
    write_fours(data, c.type, at / 4, step / 4, count, values, size);
}
