// Conversions and activations for the outputs of GEMM and convolution. Include elements.glsl first,
// and perhaps define WIDEN and NARROW_PAIR.

// For f16 and bf16, from the low bits.
#ifndef WIDEN
#define WIDEN(type, bits) widen(type, bits)
float widen(uint type, uint bits)
{
    return type == TYPE_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}
#endif

vec4 widen_four(uint type, uvec2 bits)
{
    return vec4(WIDEN(type, bits.x), WIDEN(type, bits.x >> 16), WIDEN(type, bits.y),
                WIDEN(type, bits.y >> 16));
}

#define LOAD_FLOAT(words, type, at)                                                                \
    ((type) == TYPE_F32 ? AS_FLOAT(words[at]) : WIDEN(type, LOAD_ELEMENT(words, 2, at)))

#ifndef NARROW_PAIR
#define NARROW_PAIR(type, low, high)                                                               \
    (float_to_element(type, low) | float_to_element(type, high) << 16)
#endif

uvec2 narrow_four(uint type, vec4 values)
{
    return uvec2(NARROW_PAIR(type, values.x, values.y), NARROW_PAIR(type, values.z, values.w));
}

vec4 fours[4]; // on their way

vec4 activate_four(uint activation, vec4 x)
{
    return vec4(activate(activation, x.x), activate(activation, x.y), activate(activation, x.z),
                activate(activation, x.w));
}

void activate_fours(uint activation, uint size)
{
    if (activation == ACTIVATION_RELU) {
        UNROLL
        for (uint i = 0; i < size; i++)
            fours[i] = activate_four(ACTIVATION_RELU, fours[i]);
    } else if (activation != 0) {
        // The fours take turns in the first place, so that the long functions are compiled once.
        ROLLED
        for (uint i = 0; i < size; i++) {
            vec4 first;
#define APPLY(known) first = activate_four(known, fours[0])
            WITH_SMOOTH_ACTIVATION(activation, APPLY);
            UNROLL
            for (uint j = 1; j < size; j++)
                fours[j - 1] = fours[j];
            fours[size - 1] = first;
        }
    }
}
