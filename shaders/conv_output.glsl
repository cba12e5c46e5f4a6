// The way from a convolution's sums to y: bias, residual, activation and rounding. The including
// file has `args`, and defines OUTPUT_BINDING; the bias and the residual are bound just before it,
// unless the residual is ONLY_IN_PLACE. WITH_TAIL, the scale and the mask come before those. Every
// `size` is a constant where it is given.

// The residual may be y itself: an invocation reads only what it then writes. No element is touched
// through two of its names.
// clang-format off
#ifdef WITH_TAIL
#define RESIDUAL_USE
layout(binding = OUTPUT_BINDING - 4) readonly buffer Scale { float scales[]; };
layout(binding = OUTPUT_BINDING - 3) readonly buffer Mask { float masks[]; };
#else
#define RESIDUAL_USE readonly
#endif
#ifdef ONLY_IN_PLACE
layout(binding = OUTPUT_BINDING - 1) readonly buffer Bias { uint bias_words[]; };
#define residual_words y_words
#define residual_pairs y_pairs
#define residual_vectors y_vectors
#else
layout(binding = OUTPUT_BINDING - 2) readonly buffer Bias { uint bias_words[]; };
layout(binding = OUTPUT_BINDING - 1) RESIDUAL_USE buffer Residual { uint residual_words[]; };
layout(binding = OUTPUT_BINDING - 1) RESIDUAL_USE buffer ResidualPairs { uvec2 residual_pairs[]; };
layout(binding = OUTPUT_BINDING - 1) RESIDUAL_USE buffer ResidualVectors { uvec4 residual_vectors[]; };
#endif
layout(binding = OUTPUT_BINDING) buffer Y { uint y_words[]; };
layout(binding = OUTPUT_BINDING) buffer YPairs { uvec2 y_pairs[]; };
layout(binding = OUTPUT_BINDING) buffer YVectors { uvec4 y_vectors[]; };
    // clang-format on

#define HALF_WORDS y_words
#include "store_half.glsl"

float outputs[16]; // on their way
uint y_skip = 0;   // elements of y before the first pixel

void activate_all(uint size)
{
    uint activation = FORM_ACTIVATION(args.y.form);
    if (activation == ACTIVATION_RELU) {
        UNROLL
        for (uint i = 0; i < size; i++)
            outputs[i] = activate(ACTIVATION_RELU, outputs[i]);
    } else if (activation != 0) {
        // The values take turns in the first place, so that the long functions are compiled once.
        ROLLED
        for (uint i = 0; i < size; i++) {
            float first = activate(activation, outputs[0]);
            UNROLL
            for (uint j = 1; j < size; j++)
                outputs[j - 1] = outputs[j];
            outputs[size - 1] = first;
        }
    }
}

// Adds to `size` outputs the elements that are `step` apart. Past `count`, the last one is loaded
// again.
#define ADD_RUN(size, words, type, at, step, count)                                                \
    if ((type) == TYPE_F32) {                                                                      \
        UNROLL                                                                                     \
        for (uint i = 0; i < (size); i++)                                                          \
            outputs[i] += AS_FLOAT(words[(at) + min(i, (count)-1) * (step)]);                      \
    } else {                                                                                       \
        UNROLL                                                                                     \
        for (uint i = 0; i < (size); i++)                                                          \
            outputs[i] += WIDEN(type, LOAD_ELEMENT(words, 2, (at) + min(i, (count)-1) * (step)));  \
    }

float bias_of(uint channel)
{
    uint type = FORM_BIAS_TYPE(args.y.form), at = BIAS_OFFSET(args.y) + channel;
    if (type == TYPE_NONE)
        return 0;
    return LOAD_FLOAT(bias_words, type, at);
}

void add_biases(uint size, uint channel, uint count)
{
    uint type = FORM_BIAS_TYPE(args.y.form);
    if (type != TYPE_NONE) {
        ADD_RUN(size, bias_words, type, BIAS_OFFSET(args.y) + channel, 1, count)
    }
}

// Up to `size` outputs that are `step` apart, and have their bias already.
void store_run(uint at, uint step, uint count, uint size)
{
    uint type = FORM_TYPE(args.y.form);
    if (has_form(args.y, FORM_RESIDUAL)) {
        ADD_RUN(size, residual_words, type, args.y.residual_offset + at, step, count)
    }
    activate_all(size);
    at += args.y.offset + y_skip;
    if (type == TYPE_F32) {
        UNROLL
        for (uint i = 0; i < size; i++) {
            if (i < count)
                y_words[at + i * step] = AS_BITS(outputs[i]);
        }
        return;
    }
    UNROLL
    for (uint i = 0; i < size; i++) {
        if (i < count)
            store_half(at + i * step, NARROW_PAIR(type, outputs[i], 0.0) & 0xFFFFu);
    }
}

// Up to `size` neighbouring channels of a pixel.
void store_channels(uint pixel, uint channel, uint count, uint size)
{
    add_biases(size, channel, count);
    store_run(output_index(args.y, pixel, channel), channel_step(args.y), count, size);
}

void set_four(uint index, vec4 values)
{
    UNROLL
    for (uint j = 0; j < 4; j++)
        outputs[4 * index + j] = values[j];
}

vec4 get_four(uint index)
{
    return vec4(outputs[4 * index], outputs[4 * index + 1], outputs[4 * index + 2],
                outputs[4 * index + 3]);
}

#ifdef WITH_TAIL
// Without this among a value's bits, NVIDIA's compiler leaves out its way through f16 and back.
uint hidden_zero()
{
    return args.y.form >> 31;
}

// Stores `fours` in the residual, and scales them as they were stored. `at` and `step` count fours.
void write_residual(uint at, uint step, uint count, uint channel, uint size)
{
    uint type = FORM_TYPE(args.y.form), first = SCALE_OFFSET(args.y) + channel;
    vec4 scale = vec4(1);
    if (has_form(args.y, FORM_SCALE))
        scale = vec4(scales[first], scales[first + 1], scales[first + 2], scales[first + 3]);
    UNROLL
    for (uint i = 0; i < size; i++) {
        if (type == TYPE_F32) {
            if (i < count)
                residual_vectors[at + i * step] = AS_BITS(fours[i]);
        } else {
            uvec2 bits = narrow_four(type, fours[i]);
            if (i < count)
                residual_pairs[at + i * step] = bits;
            fours[i] = widen_four(type, bits | hidden_zero());
        }
        fours[i] *= scale;
    }
}
#endif

// With FORM_VECTORS: stores `fours`, the same four channels of up to `size` pixels that are `pass`
// apart. The bias and the residual are loaded first, so that they wait together. Few calls have a
// mask, so that holds no registers meanwhile.
void store_vectors(uint pixel, uint pass, uint count, uint channel, uint size)
{
    uint type = FORM_TYPE(args.y.form), at = pixel * args.y.pitch + channel;
    uint first = (args.y.residual_offset + at) / 4, step = pass * args.y.pitch / 4;
    set_four(0, vec4(0));
    add_biases(4, channel, 4);
    vec4 biases = get_four(0);
    if (has_form(args.y, FORM_RESIDUAL) && type == TYPE_F32) {
        UNROLL
        for (uint i = 0; i < size; i++)
            fours[i] += AS_FLOAT(residual_vectors[first + min(i, count - 1) * step]);
    } else if (has_form(args.y, FORM_RESIDUAL)) {
        uvec2 added[4];
        UNROLL
        for (uint i = 0; i < size; i++)
            added[i] = residual_pairs[first + min(i, count - 1) * step];
        UNROLL
        for (uint i = 0; i < size; i++)
            fours[i] += widen_four(type, added[i]);
    }
#ifdef WITH_TAIL
    if (has_form(args.y, FORM_WRITES_RESIDUAL))
        write_residual(first, step, count, channel, size);
#endif
    UNROLL
    for (uint i = 0; i < size; i++)
        fours[i] += biases;
    activate_fours(FORM_ACTIVATION(args.y.form), size);
#ifdef WITH_TAIL
    if (has_form(args.y, FORM_MASK)) {
        UNROLL
        for (uint i = 0; i < size; i++) {
            float kept = masks[MASK_OFFSET(args.y) + pixel + min(i, count - 1) * pass];
            fours[i] = IS_KEPT(kept) ? fours[i] : vec4(0);
        }
    }
#endif
    at = (args.y.offset + y_skip + at) / 4;
    UNROLL
    for (uint i = 0; i < size; i++) {
        vec4 v = fours[i];
        if (i < count && type == TYPE_F32)
            y_vectors[at + i * step] = AS_BITS(v);
        else if (i < count)
            y_pairs[at + i * step] = narrow_four(type, v);
    }
}
