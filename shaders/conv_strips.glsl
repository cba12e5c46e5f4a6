// The short way from a subgroup's sums to the usual y, which is vectors of the inputs' type. It
// goes in strips of 16 pixels by 32 filters, and a lane has four filters of HELD pixels.
//
// The matrix units idle meanwhile. So a strip's residual, bias and scale are loaded while the strip
// before is activated.

const uint APART = LANES / 8, HELD = 16 / APART, STRIPS_ACROSS = WN / 32,
           STRIPS = WM / 16 * STRIPS_ACROSS;

// A lane's share of a strip. `at` counts fours.
struct Share {
    uint pixel, channel, count, at;
};

// They stay as they were loaded, since any use of them would wait for the load.
uvec2 added[HELD];
uvec4 bias_bits = uvec4(0);
vec4 scale = vec4(1);

vec4 values[HELD];

bool is_usual()
{
    return has_form(args.y, FORM_VECTORS) && FORM_TYPE(args.y.form) == TYPE;
}

// `top` and `left` are the subgroup's first pixel and filter.
Share share_of(uint top, uint left, uint strip)
{
    uint lane = gl_SubgroupInvocationID, own = left + strip % STRIPS_ACROSS * 32 + lane % 8 * 4;
    uint pixel = top + strip / STRIPS_ACROSS * 16 + lane / 8, channel = group * args.filters + own;
    bool exists = all(bvec3(strip < STRIPS, own < args.filters, pixel < args.y.pixels));
    return Share(pixel, channel, exists ? divide_up(args.y.pixels - pixel, APART) : 0,
                 pixel * (args.y.pitch / 4) + channel / 4);
}

uint four_at(Share s, uint offset, uint i)
{
    return offset / 4 + s.at + i * APART * (args.y.pitch / 4);
}

void load_terms(Share s)
{
    if (s.count == 0)
        return;
    if (has_form(args.y, FORM_RESIDUAL)) {
        UNROLL
        for (uint i = 0; i < HELD; i++)
            added[i] = residual_pairs[four_at(s, args.y.residual_offset, min(i, s.count - 1))];
    }
    uint at = SCALE_OFFSET(args.y) + s.channel;
    if (has_form(args.y, FORM_SCALE))
        scale = vec4(scales[at], scales[at + 1], scales[at + 2], scales[at + 3]);
    at = BIAS_OFFSET(args.y) + s.channel;
    if (FORM_BIAS_TYPE(args.y.form) == TYPE_F32) {
        UNROLL
        for (uint i = 0; i < 4; i++)
            bias_bits[i] = bias_words[at + i];
    } else if (FORM_BIAS_TYPE(args.y.form) != TYPE_NONE) {
        UNROLL
        for (uint i = 0; i < 4; i++)
            bias_bits[i] = LOAD_ELEMENT(bias_words, 2, at + i);
    }
}

// All that comes before the activation.
void combine(Share s)
{
    if (has_form(args.y, FORM_RESIDUAL)) {
        UNROLL
        for (uint i = 0; i < HELD; i++)
            values[i] += widen_four(TYPE, added[i]);
    }
    if (has_form(args.y, FORM_WRITES_RESIDUAL)) {
        UNROLL
        for (uint i = 0; i < HELD; i++) {
            uvec2 bits = narrow_four(TYPE, values[i]);
            if (i < s.count)
                residual_pairs[four_at(s, args.y.residual_offset, i)] = bits;
            values[i] = widen_four(TYPE, bits | hidden_zero());
        }
    }
    vec4 biases;
    UNROLL
    for (uint i = 0; i < 4; i++)
        biases[i] = FORM_BIAS_TYPE(args.y.form) == TYPE_F32 ? AS_FLOAT(bias_bits[i])
                                                            : WIDEN(TYPE, bias_bits[i]);
    UNROLL
    for (uint i = 0; i < HELD; i++)
        values[i] = values[i] * scale + biases;
}

void activate_values(uint activation)
{
    if (activation >= ACTIVATION_MISH) {
        UNROLL
        for (uint i = 0; i < 4 * HELD; i++)
            values[i / 4][i % 4] = mish(activation, values[i / 4][i % 4]);
        return;
    }
    UNROLL
    for (uint first = 0; first < HELD; first += 4) {
        UNROLL
        for (uint i = 0; i < min(HELD, 4); i++)
            fours[i] = values[first + i];
        activate_fours(activation, min(HELD, 4));
        UNROLL
        for (uint i = 0; i < min(HELD, 4); i++)
            values[first + i] = fours[i];
    }
}

void finish_share(Share s)
{
    activate_values(FORM_ACTIVATION(args.y.form));
    if (has_form(args.y, FORM_MASK) && s.count != 0) {
        UNROLL
        for (uint i = 0; i < HELD; i++) {
            float kept = masks[MASK_OFFSET(args.y) + s.pixel + min(i, s.count - 1) * APART];
            values[i] = mix(vec4(0), values[i], bvec4(IS_KEPT(kept)));
        }
    }
    UNROLL
    for (uint i = 0; i < HELD; i++) {
        uvec2 bits = narrow_four(TYPE, values[i]);
        if (i < s.count)
            y_pairs[four_at(s, args.y.offset, i)] = bits;
    }
}
