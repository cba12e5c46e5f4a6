#include "walk.h"

#include <stdlib.h>
#include <string.h>

/* Of floats, so that kernels can use vectors on each constant. */
#define ALIGNMENT 4

static uint64_t aligned(uint64_t floats)
{
    return (floats + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static uint64_t rows_in_a_position(const struct walk *w, bool on_points)
{
    return on_points ? (uint64_t)w->shape.height * w->shape.width : 1;
}

/* The limits on channels, batches and boards keep this far from overflowing. */
static struct rows take_rows(struct walk *w, enum slot slot, uint64_t offset, pk_type type,
                             uint32_t channels, bool on_points)
{
    uint64_t end =
        offset + w->shape.count * rows_in_a_position(w, on_points) * channels * pk_type_size(type);
    if (!w->queue && end > w->net->bytes[slot])
        w->net->bytes[slot] = end;
    offset += katago_slot_start(w->net, slot, w->shape);
    pk_operand data = w->queue ? pk_device(w->net->buffers[slot], offset) : pk_host(NULL);
    return (struct rows){slot, pk_typed(data, type), channels, on_points};
}

struct rows katago_on_points(struct walk *w, enum slot slot, pk_type type, uint32_t channels)
{
    return take_rows(w, slot, 0, type, channels, true);
}

struct rows katago_on_boards(struct walk *w, enum slot slot, uint32_t channels)
{
    return take_rows(w, slot, 0, PK_TYPE_F32, channels, false);
}

struct rows katago_next_output(struct walk *w, uint32_t channels, bool on_points)
{
    uint64_t start = w->outputs_met;
    w->outputs_met = start + w->shape.count * rows_in_a_position(w, on_points) * channels;
    return take_rows(w, SLOT_OUTPUTS, start * sizeof(float), PK_TYPE_F32, channels, on_points);
}

pk_tensor katago_tensor(const struct walk *w, struct rows rows)
{
    return PK_DENSE(rows.data, w->shape.count, rows_in_a_position(w, rows.on_points),
                    rows.channels);
}

/* ---- Constants ---- */

pk_operand katago_next_constant(struct walk *w, uint64_t count, float **values)
{
    uint64_t start = w->constants_met;
    w->constants_met += aligned(count);
    *values = NULL;
    if (w->queue)
        return pk_device(w->net->constants, start * sizeof(float));
    if (w->status == PK_OK && w->constants_met > w->gathered_room) {
        w->gathered_room = 2 * w->constants_met;
        float *more = realloc(w->gathered, w->gathered_room * sizeof *more);
        if (more)
            w->gathered = more;
        else
            w->status = FAIL_MEMORY();
    }
    if (w->status == PK_OK)
        *values = memset(w->gathered + start, 0, aligned(count) * sizeof **values);
    return pk_host(NULL);
}

pk_operand katago_constant(struct walk *w, const float *values, uint32_t count, float factor)
{
    float *copy = NULL;
    pk_operand constant = values ? katago_next_constant(w, count, &copy) : pk_host(NULL);
    for (uint32_t i = 0; copy && i < count; i++)
        copy[i] = values[i] * factor;
    return constant;
}

/* ---- Convolutions ---- */

uint32_t katago_joined_channels(const struct joined *joined)
{
    uint32_t channels = 0;
    for (size_t i = 0; i < MOST_JOINED && joined->filters[i]; i++)
        channels += joined->filters[i]->out;
    return channels;
}

/* From the file's (rows, columns, in, out) to (out, rows, columns, in). */
static void turn_weights(const struct joined *joined, uint32_t in_channels, float *to)
{
    for (size_t i = 0; i < MOST_JOINED && joined->filters[i]; i++) {
        const struct filter *f = joined->filters[i];
        size_t area = (size_t)f->rows * f->columns;
        for (size_t tap = 0; tap < area; tap++) {
            for (size_t out = 0; out < f->out; out++) {
                float factor = joined->factor * (joined->scales[i] ? joined->scales[i][out] : 1);
                for (size_t in = 0; in < f->in; in++)
                    to[(out * area + tap) * in_channels + in] =
                        f->weights[(tap * f->in + in) * f->out + out] * factor;
            }
        }
        to += f->out * area * in_channels;
    }
}

static pk_status add_plan(struct network *net, const struct joined *joined, pk_conv_desc desc)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): they are pointers */
    pk_plan **plans = realloc(net->plans, (net->plan_count + 1) * sizeof *plans);
    if (!plans)
        return FAIL_MEMORY();
    net->plans = plans;
    float *weights = calloc(desc.out_channels * desc.kernel_height * desc.kernel_width,
                            desc.in_channels * sizeof *weights);
    if (!weights)
        return FAIL_MEMORY();
    turn_weights(joined, (uint32_t)desc.in_channels, weights);
    desc.flags |= PK_PREPARE_W | PK_CONVERT_WEIGHTS | PK_SMALLER_BATCHES;
    desc.w = pk_host(weights);
    pk_status status = checked(pk_plan_conv(net->ctx, &desc, &plans[net->plan_count]));
    free(weights);
    TRY(status);
    uint64_t scratch = pk_plan_info(plans[net->plan_count++])->scratch_bytes;
    net->scratch_bytes = scratch > net->scratch_bytes ? scratch : net->scratch_bytes;
    return PK_OK;
}

void katago_convolve(struct walk *w, const struct joined *joined, struct rows x, struct rows y,
                     pk_conv_desc desc)
{
    if (w->status != PK_OK)
        return;
    const struct filter *f = joined->filters[0];
    desc.size = sizeof desc;
    desc.flags |= PK_CHANNELS_LAST;
    desc.batch = w->shape.count;
    desc.height = x.on_points ? w->shape.height : 1;
    desc.width = x.on_points ? w->shape.width : 1;
    desc.in_channels = x.channels;
    desc.out_channels = y.channels;
    desc.kernel_height = f->rows;
    desc.kernel_width = f->columns;
    desc.dilation_height = f->row_dilation;
    desc.dilation_width = f->column_dilation;
    desc.pad_top = desc.pad_bottom = desc.dilation_height * (f->rows / 2);
    desc.pad_left = desc.pad_right = desc.dilation_width * (f->columns / 2);
    desc.x = x.data;
    desc.y = y.data;
    if (!w->queue) {
        w->status = add_plan(w->net, joined, desc);
        return;
    }
    desc.plan = w->net->plans[w->plans_met++];
    w->status = checked(pk_conv(w->queue, &desc));
}
