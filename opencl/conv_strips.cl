// The short way from a warp's sums to the usual y, which is vectors of the inputs' type. It goes in
// strips of 16 pixels by 32 filters, and a lane has four filters of every fourth pixel.
//
// The matrix units idle meanwhile. So a strip's residual, bias and scale are loaded while the strip
// before is activated.

// A lane's share of a strip. `at` counts fours.
struct share {
    u32 pixel, channel, count, at;
};

// They stay as they were loaded, since any use of them would wait for the load.
struct terms {
    uint2 added[4];
    u32 bias_bits[4];
    float scales[4];
};

INLINE bool is_usual(struct conv_output y)
{
    return has_form(y, FORM_VECTORS) && FORM_TYPE(y.form) == TYPE;
}

// `top` and `left` are the warp's first pixel and filter.
INLINE void find_share(const struct conv_args *args, const struct conv_tile *tile, u32 top,
                       u32 left, u32 strip, struct share *s)
{
    u32 lane = thread_index() % 32, filter = left + strip % (WN / 32) * 32 + lane % 8 * 4;
    s->pixel = top + strip / (WN / 32) * 16 + lane / 8;
    s->channel = tile->group * args->filters + filter;
    bool exists =
        (strip < WM / 16 * (WN / 32)) & (filter < args->filters) & (s->pixel < args->y.pixels);
    s->count = exists ? divide_up(args->y.pixels - s->pixel, 4) : 0;
    s->at = s->pixel * (args->y.pitch / 4) + s->channel / 4;
}

INLINE void load_terms(const struct output *out, const struct share *s, struct terms *t)
{
    if (!s->count)
        return;
    if (has_form(out->y, FORM_RESIDUAL)) {
        u32 at = out->y.residual_offset / 4 + s->at;
        EACH(i, 4)
            t->added[i] =
                ((__global const uint2 *)out->residual)[at + min(i, s->count - 1) * out->y.pitch];
    }
    if (has_form(out->y, FORM_SCALE)) {
        EACH(i, 4)
            t->scales[i] =
                ((__global const float *)out->scale + (SCALE_OFFSET(out->y) + s->channel))[i];
    }
    u32 bias_at = BIAS_OFFSET(out->y) + s->channel;
    if (FORM_BIAS_TYPE(out->y.form) == TYPE_F32) {
        EACH(i, 4)
            t->bias_bits[i] = ((__global const u32 *)out->bias + bias_at)[i];
    } else if (FORM_BIAS_TYPE(out->y.form) != TYPE_NONE) {
        EACH(i, 4)
            t->bias_bits[i] = ((__global const ushort *)out->bias + bias_at)[i];
    }
}

INLINE float value_at(const uint2 *fours, u32 i)
{
    u32 pair = i / 2 % 2 ? fours[i / 4].y : fours[i / 4].x;
    float high = as_float(pair & 0xFFFF0000u);
    if (TYPE == TYPE_F16)
        __asm__("{.reg .b16 x, y; mov.b32 {x, y}, %1; cvt.f32.f16 %0, y;}"
                : "=f"(high)
                : "r"(pair));
    return i % 2 ? high : widen(pair);
}

// Gives the bits that it stores. The compiler would branch around a plain store, and round the
// values once more inside.
INLINE void write_share(__global uchar *data, u32 offset, u32 pitch, const struct share *s,
                        const float *values, uint2 *fours)
{
    __global uint2 *to = (__global uint2 *)data + (offset / 4 + s->at);
    EACH(i, 4) {
        fours[i] = (uint2)(round_pair((float2)(values[4 * i], values[4 * i + 1])),
                           round_pair((float2)(values[4 * i + 2], values[4 * i + 3])));
        __asm__ volatile("{.reg .pred wanted; setp.ne.u32 wanted, %3, 0;\n"
                         "@wanted st.global.v2.u32 [%0], {%1, %2};}" ::"l"((ulong)to),
                         "r"(fours[i].x), "r"(fours[i].y), "r"((u32)(i < s->count))
                         : "memory");
        to += pitch;
    }
}

// All that comes before the activation.
INLINE void combine(const struct output *out, const struct share *s, const struct terms *t,
                    float *values)
{
    if (has_form(out->y, FORM_RESIDUAL)) {
        EACH(i, 16)
            values[i] += value_at(t->added, i);
    }
    if (has_form(out->y, FORM_WRITES_RESIDUAL)) {
        uint2 stored[4];
        write_share(out->residual, out->y.residual_offset, out->y.pitch, s, values, stored);
        EACH(i, 16)
            values[i] = value_at(stored, i);
    }
    float biases[4];
    EACH(i, 4)
        biases[i] = FORM_BIAS_TYPE(out->y.form) == TYPE_F32 ? as_float(t->bias_bits[i])
                                                            : widen(t->bias_bits[i]);
    EACH(i, 16)
        values[i] = fma(values[i], t->scales[i % 4], biases[i % 4]);
}

INLINE void finish_share(const struct output *out, const struct share *s, float *values)
{
    u32 activation = FORM_ACTIVATION(out->y.form);
    if (activation >= ACTIVATION_MISH) {
        EACH(i, 16)
            values[i] = mish(activation, values[i]);
    } else {
        activate_fours(activation, values, 4);
    }
    if (has_form(out->y, FORM_MASK) && s->count)
        apply_mask(out, s->pixel, 4, s->count, values, 4);
    uint2 stored[4];
    write_share(out->data, out->y.offset, out->y.pitch, s, values, stored);
}
