// The way from sums to a C that has `vectors`, four columns at a time. Include output.glsl first.
// Every `size` is a constant where it is given.
#include "fours.glsl"

// clang-format off
layout(binding = OUTPUT_BINDING) buffer CPairs { uvec2 c_pairs[]; };
layout(binding = OUTPUT_BINDING) buffer CVectors { uvec4 c_vectors[]; };
// clang-format on

// Stores `fours`: the same columns of `size` rows that are `pass` apart and before `end`. All loads
// go first, so that they wait together.
void store_vectors(uint batch, uint row, uint pass, uint end, uint column, uint size)
{
    output_args c = args.c;
    uint at = (c.offset + batch * c.step_batch + row * c.step_m + column) / 4;
    uint step = pass * c.step_m / 4, count = min(size, divide_up(end - row, pass));
    uvec4 old[4];
    UNROLL
    for (uint i = 0; i < size; i++) {
        old[i] = uvec4(0);
        if (c.beta != 0 && c.type == TYPE_F32)
            old[i] = c_vectors[at + min(i, count - 1) * step];
        else if (c.beta != 0)
            old[i].xy = c_pairs[at + min(i, count - 1) * step];
    }
    bool per_row = c.bias_step_m != 0;
    uvec4 places = c.bias_offset + (per_row ? row + min(uvec4(0, 1, 2, 3), count - 1) * pass
                                            : column + uvec4(0, 1, 2, 3));
    vec4 biases = vec4(0);
    if (c.bias_type == TYPE_F32) {
        UNROLL
        for (uint j = 0; j < 4; j++)
            biases[j] = AS_FLOAT(bias_words[places[j]]);
    } else if (c.bias_type != TYPE_NONE) {
        UNROLL
        for (uint j = 0; j < 4; j++)
            biases[j] = WIDEN(c.bias_type, LOAD_ELEMENT(bias_words, 2, places[j]));
    }
    UNROLL
    for (uint i = 0; i < size; i++) {
        fours[i] = c.alpha * fours[i] + (per_row ? vec4(biases[i]) : biases);
        if (c.beta != 0)
            fours[i] +=
                c.beta * (c.type == TYPE_F32 ? AS_FLOAT(old[i]) : widen_four(c.type, old[i].xy));
    }
    activate_fours(c.activation, size);
    UNROLL
    for (uint i = 0; i < size; i++) {
        if (i < count && c.type == TYPE_F32)
            c_vectors[at + i * step] = AS_BITS(fours[i]);
        else if (i < count)
            c_pairs[at + i * step] = narrow_four(c.type, fours[i]);
    }
}
