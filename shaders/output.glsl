// The way from a sum to its place in C. The including file has `args`, and defines OUTPUT_BINDING;
// the bias is bound just before it.
// clang-format off
layout(binding = OUTPUT_BINDING - 1) readonly buffer Bias { uint bias_words[]; };
layout(binding = OUTPUT_BINDING) buffer C { uint c_words[]; };
    // clang-format on

#define HALF_WORDS c_words
#include "store_half.glsl"

// `sum` holds the bits of a float, or of an integer if C has those.
void store_output(uint batch, uint row, uint column, uint sum)
{
    output_args c = args.c;
    uint at = c.offset + batch * c.step_batch + row * c.step_m + column * c.step_n;
    uint old = 0, added = 0;
    if (c.beta != 0)
        old = LOAD_ELEMENT(c_words, TYPE_BYTES(c.type), at);
    if (c.bias_type != TYPE_NONE) {
        uint index = c.bias_offset + row * c.bias_step_m + column * c.bias_step_n;
        added = LOAD_ELEMENT(bias_words, TYPE_BYTES(c.bias_type), index);
    }
    uint bits = c.type == TYPE_I32 ? finish_integer(c.activation, sum, old, added)
                                   : finish_float(c.type, c.bias_type, c.activation,
                                                  c.alpha * AS_FLOAT(sum), c.beta, old, added);
    if (TYPE_BYTES(c.type) == 4)
        c_words[at] = bits;
    else
        store_half(at, bits);
}
