/* 3x3 convolution by Winograd's F(4x4, 3x3) or F(5x5, 3x3). A tile of outputs takes 36 or 49
 * multiplications for each pair of channels, not 144 or 225. Filters and tiles of input are
 * transformed, multiplied as one GEMM over the channels for each of those points, and transformed
 * back. All of it is in f32; an x of 16 bits is widened first. */
#include "ops/conv/conv.h"

#include "base/numbers.h"

#include <float.h>
#include <math.h>

#define AMPLIFICATION 1e5 /* more than the three transforms together can enlarge a value */

#define F64_MOST_CHANNELS 65536 /* that kernel cannot go on with a sum in a second launch */

/* The transforms follow GEMM's product and its packing. */
#define KERNEL_OF(stage) (GEMM_KERNEL_PACK + 1 + (stage))

static unsigned side_of(const struct row *row)
{
    return row->specs[KERNEL_OF(WINOGRAD_FILTER)].values[1];
}

unsigned winograd_side(const struct row *row)
{
    return row->op == &op_conv && row->family == CONV_WINOGRAD ? side_of(row) : 0;
}

/* The transformed tensors have a matrix for each point, with the axis along which x and y are dense
 * as its columns. So the product is y = x * w if channels are last, and otherwise w * x. The matrix
 * units read w transposed. */
struct tensors {
    struct matrix w, x, y;
    uint64_t tiles_across, tiles_per_image;
};

/* The points' rows are interleaved, so that what a transform's group touches lies together. */
static struct matrix transformed(uint64_t points, bool turned, uint64_t rows, uint64_t columns)
{
    struct matrix one = matrix_padded((struct matrix){
        .rows = turned ? columns : rows, .columns = turned ? rows : columns, .type = PK_TYPE_F32});
    one.count = points;
    one.stride = one.ld;
    one.ld *= points;
    return one;
}

static bool turns_w(const struct row *row, const struct conv_call *c)
{
    return c->channels_last && !row->matrix_units;
}

static struct tensors shape_tensors(const struct row *row, const struct conv_call *c)
{
    uint64_t side = side_of(row), points = (side + 2) * (side + 2);
    uint64_t across = divide_up(c->columns.out, side),
             per_image = across * divide_up(c->rows.out, side);
    uint64_t tiles = c->batch * per_image;
    return (struct tensors){transformed(points, turns_w(row, c), c->out_channels, c->in_channels),
                            transformed(points, c->channels_last, c->in_channels, tiles),
                            transformed(points, c->channels_last, c->out_channels, tiles), across,
                            per_image};
}

static uint64_t bytes_of(const struct matrix *padded)
{
    return round_up(min_u64(matrix_span_bytes(padded), PTRDIFF_MAX), VECTOR_BYTES);
}

/* x itself, unless it has to be widened. */
static struct matrix widened(const struct conv_call *c)
{
    bool narrow = c->x.type != PK_TYPE_F32 && matrix_dense_bytes(&c->x);
    return narrow ? gemm_packed(&(struct gemm_input){c->x, true}, PK_TYPE_F32, true) : c->x;
}

static bool takes(const struct row *row, const struct conv_call *c)
{
    return conv_suits_winograd(c) &&
           (!row->matrix_units ||
            (c->channels_last && c->in_channels % 4 == 0 && c->in_channels <= F64_MOST_CHANNELS));
}

static struct conv_needs needs(const struct row *row, const struct conv_call *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct tensors t = shape_tensors(row, c);
    struct matrix x = widened(c);
    uint64_t copy = x.type != c->x.type ? bytes_of(&x) : 0;
    double w_bytes = (double)bytes_of(&t.w), x_bytes = (double)bytes_of(&t.x),
           y_bytes = (double)bytes_of(&t.y);
    struct product size = {t.y.count, t.y.rows, t.y.columns, c->in_channels};
    double seconds = pass_seconds(device, (double)matrix_dense_bytes(&x) + x_bytes) +
                     fmax(LAUNCH_SECONDS + product_seconds(row, size, device),
                          pass_seconds(device, w_bytes + x_bytes + y_bytes)) +
                     pass_seconds(device, y_bytes + (double)matrix_dense_bytes(&c->y)) +
                     (copy ? pass_seconds(device, 2 * (double)copy) : 0);
    return (struct conv_needs){seconds, size_add(size_add(bytes_of(&t.x), bytes_of(&t.y)), copy),
                               bytes_of(&t.w)};
}

static pk_status transform(struct lane *lane, const struct variant *variant, unsigned stage,
                           const struct matrix *tensor, struct winograd_args args,
                           const struct binding bindings[4])
{
    args.outer = (u32)tensor->rows;
    args.inner = conv_divisor(tensor->columns);
    args.ld = (u32)tensor->ld;
    args.point_step = (u32)tensor->stride;
    return variant_launch(lane, variant, KERNEL_OF(stage),
                          divide_up(tensor->rows * tensor->columns, CONV_THREADS),
                          CONV_THREADS * 8.0 * (double)tensor->count, &args, bindings);
}

static pk_status transform_input(struct lane *lane, const struct variant *variant, unsigned stage,
                                 struct bound_matrix from, struct tensor_steps steps,
                                 const struct matrix *to, struct winograd_args args)
{
    args.type = from.staged.type;
    args.offset = from.offset;
    args.step_image = (u32)steps.image;
    args.step_channel = (u32)steps.channel;
    args.step_pixel = (u32)steps.pixel;
    return transform(
        lane, variant, stage, to, args,
        (struct binding[]){from.binding, from.binding, from.binding, matrix_bind(to).binding});
}

static pk_status prepare(struct lane *lane, const struct variant *variant,
                         const struct conv_call *c)
{
    struct matrix w = shape_tensors(variant->row, c).w;
    w.data.place = c->prepared.place;
    return transform_input(lane, variant, WINOGRAD_FILTER, matrix_bind(&c->w), conv_filter_steps(c),
                           &w, (struct winograd_args){.channels_last = turns_w(variant->row, c)});
}

static pk_status multiply(struct lane *lane, const struct variant *variant,
                          const struct conv_call *c, const struct tensors *t)
{
    struct gemm_call g = {.m = t->y.rows,
                          .n = t->y.columns,
                          .k = c->in_channels,
                          .batch = t->y.count,
                          .alpha = 1,
                          .a = {c->channels_last ? t->x : t->w, true},
                          .b = {c->channels_last ? t->w : t->x, variant->row->matrix_units},
                          .c = t->y};
    return gemm_multiply(lane, variant, &g, (struct gemm_steps){.splits = 1, .depth = g.k});
}

static pk_status launch(struct lane *lane, const struct variant *variant, const struct conv_call *c,
                        uint64_t room)
{
    (void)room;
    struct tensors t = shape_tensors(variant->row, c);
    struct matrix x = widened(c);
    t.w.data.place = c->prepared.place;
    TRY(matrix_take_scratch(lane, &t.x));
    TRY(matrix_take_scratch(lane, &t.y));
    if (x.type != c->x.type)
        TRY(gemm_pack(lane, variant, &c->x, false, &x));
    struct winograd_args args = {
        .channels_last = c->channels_last,
        .tiles_across = conv_divisor(t.tiles_across),
        .tiles_per_image = conv_divisor(t.tiles_per_image),
        .height = (u32)c->rows.in,
        .width = (u32)c->columns.in,
        .pad_top = (u32)c->rows.pad,
        .pad_left = (u32)c->columns.pad,
    };
    /* The padding loads the first pixel of its channel, so that no load waits for a branch. */
    struct tensor_steps steps =
        matrix_dense_bytes(&x) ? conv_tensor_steps(c, &x) : (struct tensor_steps){0};
    TRY(transform_input(lane, variant, WINOGRAD_INPUT, conv_bind(c, &x), steps, &t.x, args));
    TRY(multiply(lane, variant, c, &t));
    struct binding bindings[4] = {matrix_bind(&t.y).binding};
    args.pad_top = args.pad_left = 0;
    args.height = (u32)c->rows.out;
    args.width = (u32)c->columns.out;
    args.y = conv_describe_output(c, bindings + 1);
    return transform(lane, variant, WINOGRAD_OUTPUT, &t.y, args, bindings);
}

const struct conv_algorithm conv_winograd_algorithm = {takes, needs, prepare, launch, false};

static double largest_magnitude(const struct matrix *tensor)
{
    double largest = 0;
    for (uint64_t line = 0; line < matrix_count(tensor) * tensor->rows; line++) {
        uint64_t start = line / tensor->rows * tensor->stride + line % tensor->rows * tensor->ld;
        for (uint64_t i = 0; i < tensor->columns; i++) {
            double value = element_value(tensor->data.host, tensor->type, start + i);
            largest = isnan(value) ? INFINITY : fmax(largest, fabs(value));
        }
    }
    return largest;
}

double winograd_slack(const struct row *row, const struct conv_call *c)
{
    double x = largest_magnitude(&c->x), w = largest_magnitude(&c->w);
    double channels = (double)c->in_channels, factor = winograd_side(row) == 4 ? 256 : 1024;
    if (!((x + 1) * (w + 1) * channels * AMPLIFICATION < FLT_MAX))
        return INFINITY;
    /* Four times the bound for random data, and a term for errors that all have one sign. */
    return factor * channels * (4 + channels / 4) * x * w * 0x1p-24 +
           (1 + x + w) * channels * AMPLIFICATION * FLT_MIN;
}
