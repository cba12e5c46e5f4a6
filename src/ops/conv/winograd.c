/* 3x3 convolution by Winograd's F(4x4, 3x3) or F(5x5, 3x3). A tile of outputs takes 36 or 49
 * multiplications for each pair of channels, not 144 or 225. Filters and tiles of input are
 * transformed, multiplied as one GEMM over the channels for each of those points, and transformed
 * back. All of it is in f32; an x of 16 bits is widened first. The kernels find the tiles whose
 * inputs differ too much in size for that, and sum those directly. */
#include "ops/conv/conv.h"

#include "base/numbers.h"

#include <float.h>
#include <math.h>

#define AMPLIFICATION 1e5 /* more than the three transforms together can enlarge a value */

/* Beyond this, the sums of a tile that is done directly would be too long. */
#define MOST_CHANNELS (4 * SHORT_SUM)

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

/* The transformed tensors have a matrix for each point, whose rows are tiles and whose columns are
 * channels. So each product is y = x * w. The matrix units read w transposed. */
struct tensors {
    struct matrix w, x, y;
    uint64_t tiles_across, tiles_per_image;
};

/* The points' rows are interleaved, so that what a transform's group touches lies together. */
static struct matrix transformed(uint64_t points, uint64_t rows, uint64_t columns)
{
    struct matrix one =
        matrix_padded((struct matrix){.rows = rows, .columns = columns, .type = PK_TYPE_F32});
    one.count = points;
    one.stride = one.ld;
    one.ld *= points;
    return one;
}

/* How many channels a group of a transform takes. Unless they are last in x and y, each more is
 * another place in memory for every load or store, which costs the stores to y most. */
static unsigned team_log2(const struct conv_call *c, unsigned stage, uint64_t channels)
{
    unsigned log2 = LEAST_TEAM_LOG2;
    unsigned most = c->channels_last ? MOST_TEAM_LOG2 : log2 + (stage == WINOGRAD_INPUT);
    while (log2 < most && channels > 1U << log2)
        log2++;
    return log2;
}

static bool turns_w(const struct row *row)
{
    return !row->matrix_units;
}

static struct tensors shape_tensors(const struct row *row, const struct conv_call *c)
{
    uint64_t side = side_of(row), points = (side + 2) * (side + 2);
    uint64_t across = divide_up(c->columns.out, side),
             per_image = across * divide_up(c->rows.out, side);
    uint64_t tiles = c->batch * per_image;
    struct matrix w = turns_w(row) ? transformed(points, c->in_channels, c->out_channels)
                                   : transformed(points, c->out_channels, c->in_channels);
    return (struct tensors){w, transformed(points, tiles, c->in_channels),
                            transformed(points, tiles, c->out_channels), across, per_image};
}

static uint64_t bytes_of(const struct matrix *padded)
{
    return round_up(min_u64(matrix_span_bytes(padded), PTRDIFF_MAX), VECTOR_BYTES);
}

/* So that a binding can start after them. */
static uint64_t bindable(uint64_t bytes, const struct device *device)
{
    return round_up(bytes, max_u64(device->limits.bind_alignment, VECTOR_BYTES));
}

/* x itself, unless it has to be widened. */
static struct matrix widened(const struct conv_call *c)
{
    bool narrow = c->x.type != PK_TYPE_F32 && matrix_dense_bytes(&c->x);
    return narrow ? gemm_packed(&(struct gemm_input){c->x, true}, PK_TYPE_F32, true) : c->x;
}

static bool takes(const struct row *row, const struct conv_call *c)
{
    return conv_suits_winograd(c) && c->in_channels <= MOST_CHANNELS &&
           (!row->matrix_units || c->in_channels % 4 == 0);
}

/* The levels that each team of the input's transform finds in its tile. */
static uint64_t level_bytes(const struct conv_call *c, const struct tensors *t)
{
    uint64_t team = 1U << team_log2(c, WINOGRAD_INPUT, c->in_channels);
    return size_mul(divide_up(c->in_channels, team) * LEVEL_WORDS * sizeof(u32),
                    c->batch * t->tiles_per_image);
}

static struct conv_needs needs(const struct row *row, const struct conv_call *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    struct tensors t = shape_tensors(row, c);
    struct matrix x = widened(c);
    uint64_t copy = x.type != c->x.type ? bytes_of(&x) : 0;
    uint64_t w_bytes = bytes_of(&t.w), x_bytes = bytes_of(&t.x), y_bytes = bytes_of(&t.y);
    struct product size = {t.y.count, t.y.rows, t.y.columns, c->in_channels};
    double seconds =
        pass_seconds(device, (double)matrix_dense_bytes(&x) + (double)x_bytes) +
        fmax(LAUNCH_SECONDS + product_seconds(row, size, device),
             pass_seconds(device, (double)w_bytes + (double)x_bytes + (double)y_bytes)) +
        pass_seconds(device, (double)y_bytes + (double)matrix_dense_bytes(&c->y)) +
        (copy ? pass_seconds(device, 2 * (double)copy) : 0);
    uint64_t points = size_add(bindable(x_bytes, device), bindable(y_bytes, device));
    return (struct conv_needs){seconds, size_add(size_add(points, level_bytes(c, &t)), copy),
                               w_bytes};
}

/* The bindings of the transforms. Each stage uses some. The input's has its points as both the
 * products and the result, so the first three are enough for it. */
enum {
    BIND_PRODUCTS,
    BIND_X,
    BIND_LEVELS,
    BIND_W,
    BIND_BIAS,
    BIND_RESIDUAL,
    BIND_RESULT,
    BIND_COUNT
};

static pk_status transform(struct track *track, const struct variant *variant, unsigned stage,
                           const struct conv_call *c, const struct matrix *tensor,
                           struct winograd_args args, const struct binding bindings[BIND_COUNT])
{
    unsigned team = team_log2(c, stage, tensor->columns);
    args.tiles = (u32)tensor->rows;
    args.columns = (u32)tensor->columns;
    args.ld = (u32)tensor->ld;
    args.point_step = (u32)tensor->stride;
    args.teams = conv_divisor(divide_up(tensor->columns, 1U << team));
    args.y.form |= FORM_OF_TEAMS(team, team_log2(c, WINOGRAD_INPUT, c->in_channels));
    return variant_launch(track, variant, KERNEL_OF(stage),
                          args.teams.value * divide_up(tensor->rows, CONV_THREADS >> team),
                          CONV_THREADS * 8.0 * (double)tensor->count, &args, bindings);
}

/* A binding that a stage does not read must still be bound to something. */
static void bind_all(struct binding bindings[BIND_COUNT], struct binding filler)
{
    for (unsigned i = 0; i < BIND_COUNT; i++)
        bindings[i] = filler;
}

static struct winograd_args describe_w(const struct conv_call *c, struct binding *binding)
{
    struct bound_matrix w = matrix_bind(&c->w);
    *binding = w.binding;
    return (struct winograd_args){
        .channels = (u32)c->in_channels,
        .w_offset = w.offset,
        .y.form = FORM_OF(TYPE_F32, TYPE_NONE, 0, c->w.type) |
                  (c->channels_last ? FORM_CHANNELS_LAST : 0),
    };
}

static pk_status prepare(struct track *track, const struct variant *variant,
                         const struct conv_call *c)
{
    struct matrix w = shape_tensors(variant->row, c).w;
    w.data.place = c->prepared.place;
    struct binding bindings[BIND_COUNT];
    bind_all(bindings, matrix_bind(&w).binding);
    struct winograd_args args = describe_w(c, &bindings[BIND_W]);
    args.y.form |= turns_w(variant->row) ? FORM_TURNED_WEIGHTS : 0;
    return transform(track, variant, WINOGRAD_FILTER, c, &w, args, bindings);
}

static pk_status multiply(struct track *track, const struct variant *variant,
                          const struct conv_call *c, const struct tensors *t)
{
    struct gemm_call g = {.m = t->y.rows,
                          .n = t->y.columns,
                          .k = c->in_channels,
                          .batch = t->y.count,
                          .alpha = 1,
                          .a = {t->x, true},
                          .b = {t->w, !turns_w(variant->row)},
                          .c = t->y};
    /* The output's transform enlarges the sums' rounding. The sums in f64 need no slices. */
    uint64_t longest = variant->row->matrix_units ? g.k : 2 * SHORT_SUM;
    return gemm_multiply(
        track, variant, &g,
        (struct gemm_steps){.splits = 1,
                            .depth = g.k,
                            .longest = min_u64(longest, product_max_depth(track->device))});
}

static pk_status launch(struct track *track, const struct variant *variant,
                        const struct conv_call *c, uint64_t room)
{
    (void)room;
    struct tensors t = shape_tensors(variant->row, c);
    struct matrix x = widened(c);
    t.w.data.place = c->prepared.place;
    /* In one buffer, since some drivers spend time on each that a launch names. */
    uint64_t room_for_x = bindable(bytes_of(&t.x), track->device),
             room_for_y = bindable(bytes_of(&t.y), track->device);
    TRY(scratch_take(track, room_for_x + room_for_y + level_bytes(c, &t), &t.x.data.place));
    t.y.data = operand_advance(t.x.data, room_for_x);
    struct place levels = operand_advance(t.y.data, room_for_y).place;
    if (x.type != c->x.type)
        TRY(gemm_pack(track, variant, &c->x, false, &x));

    struct binding bindings[BIND_COUNT], w;
    struct winograd_args args = describe_w(c, &w);
    struct bound_matrix bound = conv_bind(c, &x);
    /* The padding loads the first pixel of its channel, so that no load waits for a branch. */
    struct tensor_steps steps =
        matrix_dense_bytes(&x) ? conv_tensor_steps(c, &x) : (struct tensor_steps){0};
    args.tiles_across = conv_divisor(t.tiles_across);
    args.tiles_per_image = conv_divisor(t.tiles_per_image);
    args.offset = bound.offset;
    args.step_image = (u32)steps.image;
    args.step_channel = (u32)steps.channel;
    args.step_pixel = (u32)steps.pixel;
    args.height = (u32)c->rows.in;
    args.width = (u32)c->columns.in;
    args.pad_top = (u32)c->rows.pad;
    args.pad_left = (u32)c->columns.pad;
    args.out_width = (u32)c->columns.out;
    bind_all(bindings, matrix_bind(&t.x).binding);
    bindings[BIND_X] = bound.binding;
    bindings[BIND_LEVELS] = conv_bind_place(levels, level_bytes(c, &t));
    TRY(transform(track, variant, WINOGRAD_INPUT, c, &t.x, args, bindings));
    TRY(multiply(track, variant, c, &t));
    bindings[BIND_W] = w;
    bindings[BIND_PRODUCTS] = matrix_bind(&t.y).binding;
    args.y = conv_describe_output(c, bindings + BIND_BIAS);
    return transform(track, variant, WINOGRAD_OUTPUT, c, &t.y, args, bindings);
}

const struct conv_algorithm conv_winograd_algorithm = {
    .takes = takes, .needs = needs, .prepare = prepare, .launch = launch};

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
