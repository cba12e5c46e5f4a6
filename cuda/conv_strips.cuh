// How a warp of the matrix kernels stores its sums: through shared memory, in strips of 16 pixels
// by 32 filters. A lane has four filters of every fourth pixel.
//
// The matrix units idle meanwhile. So the usual y, which is vectors of the inputs' type, has a
// short way of its own. There a strip's residual, bias and scale are loaded while the strip before
// is activated. The loops stay rolled, so that each way is compiled once.
#pragma once

#include "conv.cuh"
#include "matrix.cuh"

DEVICE float widen_one_of_pair(u32 type, u32 pair, bool is_high)
{
    float value = AS_FLOAT(pair & 0xFFFF0000U);
    if (type == TYPE_F16)
        asm("{.reg .b16 x, y; mov.b32 {x, y}, %1; cvt.f32.f16 %0, y;}" : "=f"(value) : "r"(pair));
    return is_high ? value : widen(type, pair);
}

// The compiler would branch around a plain store, and round the values once more inside.
DEVICE void store_if(bool is_wanted, u64 *to, u64 bits)
{
    asm volatile(
        "{.reg .pred wanted; setp.ne.u32 wanted, %2, 0; @wanted st.global.u64 [%0], %1;}" ::"l"(to),
        "l"(bits), "r"(static_cast<u32>(is_wanted))
        : "memory");
}

// The warp has DOWN x ACROSS strips, and a staged one has PITCH vectors for each pixel.
template <u32 TYPE, u32 DOWN, u32 ACROSS, u32 PITCH>
struct Strips {
    // A lane's share of a strip. `at` counts fours.
    struct Share {
        u32 pixel, channel, count, at;
    };

    const conv_args &args;
    const Output &out;
    const ConvTile &tile;
    u32 top, left; // the warp's first pixel and filter
    // They stay as they were loaded, since any use of them would wait for the load.
    u64 added[4] = {};
    u32 bias_bits[4] = {};
    float scales[4] = {1, 1, 1, 1};

    DEVICE Strips(const conv_args &args, const Output &out, const ConvTile &tile, u32 top, u32 left)
        : args(args), out(out), tile(tile), top(tile.pixel + top), left(tile.filter + left)
    {
        if (is_usual())
            load(share_of(0));
    }

    // Brings the warp's part of the residual nearer while the sums are made.
    DEVICE static void prefetch(const conv_args &args, const Output &out, const ConvTile &tile,
                                u32 top, u32 left)
    {
        constexpr u32 LINES = (ACROSS + 1) / 2; // of 128 bytes, in a pixel
        if (!has_form(args.y, FORM_RESIDUAL) || !has_form(args.y, FORM_VECTORS) ||
            FORM_TYPE(args.y.form) != TYPE)
            return;
#pragma unroll
        for (u32 first = 0; first < 16 * DOWN * LINES; first += 32) {
            u32 line = smaller(first + threadIdx.x % 32, 16 * DOWN * LINES - 1);
            u32 pixel = smaller(tile.pixel + top + line / LINES, args.y.pixels - 1);
            u32 filter = smaller(tile.filter + left + line % LINES * 64, args.filters - 1);
            u32 at =
                args.y.residual_offset + pixel * args.y.pitch + tile.group * args.filters + filter;
            asm volatile(
                "prefetch.global.L2 [%0];" ::"l"(static_cast<unsigned short *>(out.residual) + at));
        }
    }

    DEVICE bool is_usual() const
    {
        return has_form(args.y, FORM_VECTORS) && FORM_TYPE(args.y.form) == TYPE;
    }

    DEVICE Share share_of(u32 strip) const
    {
        u32 lane = threadIdx.x % 32, row = DOWN > 1 ? strip / ACROSS : 0;
        u32 pixel = top + row * 16 + lane / 8;
        u32 filter = left + (strip - row * ACROSS) * 32 + lane % 8 * 4;
        u32 channel = tile.group * args.filters + filter;
        bool exists = (strip < DOWN * ACROSS) & (filter < args.filters) & (pixel < args.y.pixels);
        return {pixel, channel, exists ? divide_up(args.y.pixels - pixel, 4) : 0,
                pixel * (args.y.pitch / 4) + channel / 4};
    }

    template <typename From, typename To>
    DEVICE static void load_channels(To (&values)[4], const void *data, u32 at)
    {
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            values[i] = (static_cast<const From *>(data) + at)[i];
    }

    DEVICE void load(Share s)
    {
        const conv_output &y = args.y;
        if (!s.count)
            return;
        if (has_form(y, FORM_RESIDUAL)) {
#pragma unroll
            for (u32 i = 0; i < 4; i++)
                added[i] = static_cast<const u64 *>(
                    out.residual)[y.residual_offset / 4 + s.at + smaller(i, s.count - 1) * y.pitch];
        }
        if (has_form(y, FORM_SCALE))
            load_channels<float>(scales, out.scale, SCALE_OFFSET(y) + s.channel);
        if (FORM_BIAS_TYPE(y.form) == TYPE_F32)
            load_channels<u32>(bias_bits, out.bias, BIAS_OFFSET(y) + s.channel);
        else if (FORM_BIAS_TYPE(y.form) != TYPE_NONE)
            load_channels<unsigned short>(bias_bits, out.bias, BIAS_OFFSET(y) + s.channel);
    }

    DEVICE static float value_at(const u64 (&fours)[4], u32 i)
    {
        return widen_one_of_pair(TYPE, static_cast<u32>(fours[i / 4] >> i / 2 % 2 * 32), i % 2);
    }

    // Gives the bits that it stores.
    DEVICE void write(void *data, u32 offset, Share s, const float (&values)[16],
                      u64 (&fours)[4]) const
    {
        u64 *to = static_cast<u64 *>(data) + (offset / 4 + s.at);
#pragma unroll
        for (u32 i = 0; i < 4; i++, to += args.y.pitch) {
            const float *v = values + 4 * i;
            fours[i] = narrow_pair(TYPE, v[0], v[1]) | u64{narrow_pair(TYPE, v[2], v[3])} << 32;
            store_if(i < s.count, to, fours[i]);
        }
    }

    // All that comes before the activation.
    DEVICE void combine(Share s, float (&values)[16]) const
    {
        if (has_form(args.y, FORM_RESIDUAL)) {
#pragma unroll
            for (u32 i = 0; i < 16; i++)
                values[i] += value_at(added, i);
        }
        if (has_form(args.y, FORM_WRITES_RESIDUAL)) {
            u64 stored[4];
            write(out.residual, args.y.residual_offset, s, values, stored);
#pragma unroll
            for (u32 i = 0; i < 16; i++)
                values[i] = value_at(stored, i);
        }
        u32 type = FORM_BIAS_TYPE(args.y.form);
        float biases[4];
#pragma unroll
        for (u32 i = 0; i < 4; i++)
            biases[i] = type == TYPE_F32 ? AS_FLOAT(bias_bits[i]) : widen(TYPE, bias_bits[i]);
#pragma unroll
        for (u32 i = 0; i < 16; i++)
            values[i] = fmaf(values[i], scales[i % 4], biases[i % 4]);
    }

    DEVICE void finish(Share s, float (&values)[16]) const
    {
        u32 activation = FORM_ACTIVATION(args.y.form);
        if (activation >= ACTIVATION_MISH) {
#pragma unroll
            for (float &value : values)
                value = mish(activation, value);
        } else {
            activate_fours(activation, values);
        }
        if (has_form(args.y, FORM_MASK) && s.count)
            out.apply_mask(s.pixel, 4, s.count, values);
        u64 stored[4];
        write(out.data, args.y.offset, s, values, stored);
    }

    // stage(strip) puts that strip's sums at `staged`.
    template <typename Stage>
    DEVICE void store(const Four<float> *staged, Stage stage)
    {
        u32 lane = threadIdx.x % 32;
        if (!is_usual()) {
#pragma unroll 1
            for (u32 strip = 0; strip < DOWN * ACROSS; strip++) {
                stage(strip);
                store_staged<16, 8, PITCH, 32>(args, out, tile, top + strip / ACROSS * 16,
                                               left + strip % ACROSS * 32, staged, lane);
                sync_warp();
            }
            return;
        }
#pragma unroll 1
        for (u32 strip = 0; strip < DOWN * ACROSS; strip++) {
            float values[16];
            stage(strip);
#pragma unroll
            for (u32 i = 0; i < 4; i++) {
                Four<float> four = staged[(lane / 8 + 4 * i) * PITCH + lane % 8];
#pragma unroll
                for (u32 j = 0; j < 4; j++)
                    values[4 * i + j] = four.at[j];
            }
            sync_warp();
            combine(share_of(strip), values);
            load(share_of(strip + 1));
            finish(share_of(strip), values);
        }
    }
};
