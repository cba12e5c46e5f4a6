/* A direct sum, for filters that would leave most of a product's tile idle: depthwise ones, small
 * groups, and few filters in all. x has its channels last, and w is f32 with a row for each tap.
 *
 * A thread computes four filters at DIRECT_RUN neighbouring pixels of a row. It loads a stretch of
 * x once for TAPS taps. A group is some lanes of filters in many rows, which meet in the cache.
 * With few filters, a team of threads shares out the channels, and adds up through shared memory.
 */
#define WIDTH 4u
#include "ops/gemm/kernels/activate.h"
#include "ops/tensor/args.h"
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

#define X_SLOT 0u
#define W_SLOT 1u
#define BIAS_SLOT 2u
#define RESIDUAL_SLOT 3u

#define STRETCH ((DIRECT_RUN - 1u) * STRIDE + TAPS)
#define LONGEST_STRETCH (2u * DIRECT_RUN + 8u)

struct place {
    u32 member, first_filter, image, row, column;
};

/* Four channels from `at` on, at the pixels from `column` on. Padding is 0. */
FUNCTION void load_stretch(STRUCT tensor_job job, u32 at, bool has_row, u32 column,
                           INOUT float x[4u * LONGEST_STRETCH])
{
    u32x4 words[LONGEST_STRETCH];
    EACH_OF(i, STRETCH) {
        u32 index = at + (column + i) * job.args.x_pitch;
        words[i] = four(0u, 0u, 0u, 0u);
        if (has_row && column + i < job.args.width) {
            if (TYPE == TYPE_F32) {
                words[i] = load_four_words(job, X_SLOT, index);
            } else {
                u32x2 pair = load_two_words(job, X_SLOT, index);
                words[i].x = pair.x, words[i].y = pair.y;
            }
        }
    }
    EACH_OF(i, STRETCH) {
        x[4u * i] = TYPE == TYPE_F32 ? AS_FLOAT(words[i].x) : widen_half(words[i].x);
        x[4u * i + 1u] = TYPE == TYPE_F32 ? AS_FLOAT(words[i].y) : widen_half(words[i].x >> 16);
        x[4u * i + 2u] = TYPE == TYPE_F32 ? AS_FLOAT(words[i].z) : widen_half(words[i].y);
        x[4u * i + 3u] = TYPE == TYPE_F32 ? AS_FLOAT(words[i].w) : widen_half(words[i].y >> 16);
    }
}

/* A depthwise filter has one of the four channels, and any other has them all. */
FUNCTION void add_tap(STRUCT tensor_job job, u32 at, u32 tap, float x[4u * LONGEST_STRETCH],
                      INOUT float sums[HELD])
{
    EACH_OF(channel, IS_DEPTHWISE != 0u ? 1u : 4u) {
        u32x4 words = load_four_words(job, W_SLOT, at + channel * job.args.w_step_channel);
        float w[4];
        w[0] = AS_FLOAT(words.x), w[1] = AS_FLOAT(words.y);
        w[2] = AS_FLOAT(words.z), w[3] = AS_FLOAT(words.w);
        EACH_VALUE(i)
            sums[i] += w[i % 4u] *
                       x[4u * (i / 4u * STRIDE + tap) + (IS_DEPTHWISE != 0u ? i % 4u : channel)];
    }
}

FUNCTION void add_all(STRUCT tensor_job job, STRUCT place p, INOUT float sums[HELD])
{
    u32 fours = IS_DEPTHWISE != 0u ? 1u : job.args.channel_fours;
    u32 first =
        IS_DEPTHWISE != 0u ? p.first_filter / 4u : p.first_filter / job.args.filters * fours;
    u32 top = p.row * job.args.stride_height - job.args.pad_top;
    u32 left = p.column * STRIDE - job.args.pad_left;
    ROLLED
    for (u32 own = p.member; own < fours; own += 1u << job.args.team_log2) {
        ROLLED
        for (u32 r = 0u; r < job.args.kernel_height; r++) {
            /* Above or left of the image, coordinates wrap around. */
            u32 row = top + r * job.args.dilation_height;
            u32 at = job.args.x_offset + first + own +
                     (p.image * job.args.height + row) * job.args.width * job.args.x_pitch;
            ROLLED
            for (u32 s = 0u; s < job.args.kernel_width; s += TAPS) {
                float x[4u * LONGEST_STRETCH];
                load_stretch(job, at, row < job.args.height, left + s, x);
                u32 w = p.first_filter / 4u + 4u * own * job.args.w_step_channel +
                        (r * job.args.kernel_width + s) * job.args.w_step_tap;
                if (s + TAPS <= job.args.kernel_width) {
                    EACH_OF(tap, TAPS)
                        add_tap(job, w + tap * job.args.w_step_tap, tap, x, sums);
                } else {
                    EACH_OF(tap, TAPS - 1u)
                        if (s + tap < job.args.kernel_width)
                            add_tap(job, w + tap * job.args.w_step_tap, tap, x, sums);
                }
            }
        }
    }
}

FUNCTION float bias_of_filter(STRUCT tensor_job job, u32 index)
{
    u32 type = FORM_BIAS_TYPE(job.args.y.form);
    return type == TYPE_NONE ? 0.0f
                             : load_value(job, BIAS_SLOT, type, BIAS_OFFSET(job.args.y) + index);
}

/* From the start of y, or of the residual. */
FUNCTION u32 index_in_y(STRUCT tensor_job job, STRUCT place p, u32 pixel, u32 index)
{
    STRUCT conv_output y = job.args.y;
    pixel += p.row * job.args.out_width + p.column;
    if ((y.form & FORM_CHANNELS_LAST) != 0u)
        return (p.image * y.plane.value + pixel) * y.pitch + p.first_filter + index;
    return (p.image * y.channels + p.first_filter + index) * y.pitch + pixel;
}

FUNCTION void store_fours(STRUCT tensor_job job, STRUCT place p, INOUT float sums[HELD])
{
    STRUCT conv_output y = job.args.y;
    float added[HELD];
    EACH_OF(j, 4u)
        added[j] = bias_of_filter(job, p.first_filter + j);
    EACH_VALUE(i)
        sums[i] += added[i % 4u];
    STRUCT span s;
    s.form = FORM_TYPE(y.form);
    s.at = y.residual_offset + index_in_y(job, p, 0u, 0u);
    s.step = y.pitch;
    s.count = smaller(job.args.out_width - p.column, DIRECT_RUN);
    s.repeats = false;
    if ((y.form & FORM_RESIDUAL) != 0u) {
        load(job, RESIDUAL_SLOT, s, added);
        EACH_VALUE(i)
            sums[i] += added[i];
    }
    ACTIVATE_FOURS(FORM_ACTIVATION(y.form), sums, HELD)
    s.at += y.offset - y.residual_offset;
    store(job, s, sums);
}

/* The members of a team take its outputs in turn. */
FUNCTION void store_shared(STRUCT tensor_job job, STRUCT place p)
{
    STRUCT conv_output y = job.args.y;
    u32 team = 1u << job.args.team_log2;
    ROLLED
    for (u32 i = p.member; i < HELD; i += team) {
        if (p.column + i / 4u >= job.args.out_width || p.first_filter + i % 4u >= y.channels)
            continue;
        float sum = 0.0f;
        for (u32 j = 0u; j < team; j++)
            sum += SHARED(job)[i * DIRECT_PITCH + thread_index() - p.member + j];
        sum += bias_of_filter(job, p.first_filter + i % 4u);
        u32 at = index_in_y(job, p, i / 4u, i % 4u);
        if ((y.form & FORM_RESIDUAL) != 0u)
            sum += load_value(job, RESIDUAL_SLOT, FORM_TYPE(y.form), y.residual_offset + at);
        store_value(job, FORM_TYPE(y.form), y.offset + at, activate(FORM_ACTIVATION(y.form), sum));
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * CONV_THREADS + thread_index();
    u32 bands = divide_up(job.args.y.channels, 4u) / job.args.lanes;
    u32 runs = divide_up(job.args.out_width, DIRECT_RUN);
    STRUCT place p;
    p.member = item & ((1u << job.args.team_log2) - 1u);
    item >>= job.args.team_log2;
    u32 line = item / job.args.lanes, strip = line / job.args.out_height, stretch = strip / bands;
    p.row = line - strip * job.args.out_height;
    p.first_filter = 4u * (item + (strip - stretch * bands - line) * job.args.lanes);
    p.image = stretch / runs;
    p.column = (stretch - p.image * runs) * DIRECT_RUN;
    bool exists = p.image * job.args.y.plane.value < job.args.y.pixels;
    bool in_fours = (job.args.y.form & FORM_VECTORS) != 0u && job.args.team_log2 == 0u;

    float sums[HELD];
    clear(sums);
    if (exists)
        add_all(job, p, sums);
    if (!in_fours) {
        EACH_VALUE(i)
            SHARED(job)[i * DIRECT_PITCH + thread_index()] = sums[i];
    }
    BARRIER();
    if (exists && in_fours)
        store_fours(job, p, sums);
    else if (exists)
        store_shared(job, p);
}
