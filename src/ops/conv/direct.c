/* Convolution as a direct sum over vectors of four channels; kernels/direct.h has the tiling. An x
 * that does not lie in such vectors is packed first. */
#include "ops/conv/conv.h"

#define MOST_LANES 16 /* of filters, side by side in a group */
#define LEAST_LANES 4
#define MOST_TEAM_LOG2_OF_CHANNELS 5

/* For the estimate: instructions of a thread, and of a compute unit in a second at speed 1. */
#define INSTRUCTIONS_OF_A_LOAD 15
#define INSTRUCTIONS_OF_A_THREAD 380
#define INSTRUCTION_RATE 2.46e9
#define STRETCH_SECONDS 0.81e-6 /* at least */

/* Each member of a team takes some fours of channels. */
static unsigned team_log2(const struct row *row, const struct conv *c)
{
    unsigned log2 = 0;
    bool has_few_filters = !direct_is_depthwise(row) && c->out_channels <= 4 * LEAST_LANES;
    while (has_few_filters && log2 < MOST_TEAM_LOG2_OF_CHANNELS &&
           c->in_channels / c->groups / 4 % (2U << log2) == 0)
        log2++;
    return log2;
}

static bool takes(const struct row *row, const struct conv *c)
{
    uint64_t channels = c->in_channels / c->groups, filters = c->out_channels / c->groups;
    if (c->columns.stride != row->specs[0].values[DIRECT_STRIDE] || c->columns.dilation != 1)
        return false;
    bool in_fours = direct_is_depthwise(row)
                        ? channels == 1 && filters == 1
                        : channels % 4 == 0 && (filters % 4 == 0 || c->groups == 1);
    return in_fours && c->taps >> team_log2(row, c) <= SHORT_SUM;
}

static struct conv_packing packing_of_x(const struct conv *c)
{
    uint64_t width = c->columns.in;
    return (struct conv_packing){
        c->x,           conv_steps(c, c->x),        c->batch,  c->rows.in, 1,
        c->in_channels, {width, width, 1, 1, 1, 0}, c->x->type};
}

static uint64_t packed_x_bytes(const struct conv *c)
{
    struct conv_packing x = packing_of_x(c);
    bool lies_in_fours = c->channels_last && x.steps.pitch % 4 == 0 &&
                         c->x->data.place.offset % type_size(x.type, 4) == 0;
    return lies_in_fours ? 0 : max_u64(conv_packed_bytes(&x), VECTOR_BYTES);
}

static uint64_t count_threads(const struct row *row, const struct conv *c)
{
    return (c->batch * c->rows.out * divide_up(c->columns.out, DIRECT_RUN) *
            divide_up(c->out_channels, 4))
           << team_log2(row, c);
}

/* The stretches of x that a thread loads. */
static uint64_t count_stretches(const struct row *row, const struct conv *c)
{
    return (divide_up(c->in_channels / c->groups, 4) >> team_log2(row, c)) * c->rows.kernel *
           divide_up(c->columns.kernel, row->specs[0].values[DIRECT_TAPS]);
}

static double thread_work(const struct row *row, const struct conv *c)
{
    uint64_t stretch = (DIRECT_RUN - 1) * c->columns.stride + row->specs[0].values[DIRECT_TAPS];
    return (double)((c->taps >> team_log2(row, c)) * (4 * DIRECT_RUN + INSTRUCTIONS_OF_A_LOAD) +
                    count_stretches(row, c) * stretch * INSTRUCTIONS_OF_A_LOAD +
                    INSTRUCTIONS_OF_A_THREAD);
}

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct conv_packing w = conv_packing_by_taps(c);
    uint64_t groups = divide_up(count_threads(row, c), CONV_THREADS), copy = packed_x_bytes(c);
    double work = (double)divide_up(groups, device->limits.compute_units) * CONV_THREADS *
                  thread_work(row, c);
    double computing = fmax(work / INSTRUCTION_RATE / row_speed(row, device),
                            (double)count_stretches(row, c) * STRETCH_SECONDS);
    double bytes = (double)conv_bytes(c, c->x) + (double)conv_bytes(c, c->y);
    bytes += c->channels_last ? 0 : SINGLE_STORE_PASSES * (double)conv_bytes(c, c->y);
    return (struct conv_needs){launch_seconds(device) +
                                   hypot(computing, memory_seconds(device, bytes)) +
                                   (copy ? pass_seconds(device, PACKING_PASSES * (double)copy) : 0),
                               copy, conv_packed_bytes(&w)};
}

/* As many as divide the fours of filters. */
static uint64_t count_lanes(const struct conv *c)
{
    uint64_t fours = divide_up(c->out_channels, 4);
    for (uint64_t lanes = MOST_LANES; lanes >= LEAST_LANES; lanes--)
        if (fours % lanes == 0)
            return lanes;
    return fours;
}

static pk_status bind_x(struct track *track, const struct variant *variant, const struct conv *c,
                        struct direct_args *args, struct binding *binding)
{
    struct conv_packing x = packing_of_x(c);
    uint64_t bytes = packed_x_bytes(c);
    if (!bytes) {
        args->x_offset = bind_tensor(c->call, c->x, binding) / 4;
        args->x_pitch = (u32)(x.steps.pitch / 4);
        return PK_OK;
    }
    struct place packed;
    TRY(scratch_take(track, bytes, &packed));
    *binding = conv_bind_place(packed, bytes);
    args->x_pitch = (u32)(round_up(c->in_channels, type_values(x.type, VECTOR_BYTES)) / 4);
    return conv_pack_into(track, variant, c, &x, packed);
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    (void)room;
    const struct row *row = variant->row;
    struct conv_packing w = conv_packing_by_taps(c);
    struct binding bindings[5] = {
        [1] = conv_bind_place(c->call->prepared.place, conv_packed_bytes(&w))};
    uint64_t channels = c->in_channels / c->groups, w_pitch = divide_up(c->out_channels, 4);
    struct direct_args args = {
        .team_log2 = team_log2(row, c),
        .lanes = (u32)count_lanes(c),
        .filters = (u32)(c->out_channels / c->groups),
        .channel_fours = (u32)(channels / 4),
        .w_step_tap = (u32)(w_pitch * (c->channels_last ? channels : 1)),
        .w_step_channel = (u32)(w_pitch * (c->channels_last ? 1 : c->taps / channels)),
        .height = (u32)c->rows.in,
        .width = (u32)c->columns.in,
        .out_height = (u32)c->rows.out,
        .out_width = (u32)c->columns.out,
        .kernel_height = (u32)c->rows.kernel,
        .kernel_width = (u32)c->columns.kernel,
        .stride_height = (u32)c->rows.stride,
        .dilation_height = (u32)c->rows.dilation,
        .pad_top = (u32)c->rows.pad,
        .pad_left = (u32)c->columns.pad,
        .y = conv_describe_output(c, bindings + 2),
    };
    TRY(bind_x(track, variant, c, &args, &bindings[0]));
    return variant_launch(track, variant, CONV_KERNEL_MAIN,
                          divide_up(count_threads(row, c), CONV_THREADS),
                          CONV_THREADS * thread_work(row, c), &args, bindings);
}

const struct conv_algorithm conv_direct_algorithm = {
    .takes = takes, .needs = needs, .prepare = conv_prepare_by_taps, .launch = launch};
