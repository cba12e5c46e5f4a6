/* 3x3 convolution by Winograd's F(4x4, 3x3) or F(5x5, 3x3). A tile of outputs takes 36 or 49
 * multiplications for each pair of channels, not 144 or 225. Filters and tiles of input are
 * transformed, multiplied as one GEMM over the channels for each of those points, and transformed
 * back. All of it is in f32; an x of another type than the row reads is widened first. The kernels
 * find the tiles whose inputs differ too much in size for that, and sum those directly.
 *
 * On the matrix units, the transformed tensors are GEMM's pairs. All points of a tile, or of a
 * filter, are one line with one scale, which the output's transform undoes. */
#include "ops/conv/conv.h"

#include "core/region.h"

#include <float.h>
#include <math.h>

#define AMPLIFICATION 1e5 /* more than the three transforms together can enlarge a value */

/* For estimates: a transform takes so long, and moves its bytes as if they were so many more. */
#define TRANSFORM_SECONDS 0.52e-6
#define TRANSFORM_PASSES 0.9
#define MEASURING_PASSES 1.8 /* over x, for pairs */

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
    return op_has_row(&op_conv, row) && row->family == CONV_WINOGRAD ? side_of(row) : 0;
}

/* How many channels a group of a transform takes. Unless they are last in x and y, each more is
 * another place in memory for every load or store, which costs the stores to y most. */
static unsigned team_log2(const struct conv *c, unsigned stage, uint64_t channels)
{
    unsigned log2 = LEAST_TEAM_LOG2;
    unsigned most = c->channels_last ? MOST_TEAM_LOG2
                                     : log2 + (stage == WINOGRAD_INPUT || stage == WINOGRAD_PAIRS);
    while (log2 < most && channels > 1U << log2)
        log2++;
    return log2;
}

static bool turns_w(const struct row *row)
{
    return !row->matrix_units;
}

static struct product size_of_products(const struct row *row, const struct conv *c)
{
    uint64_t side = side_of(row);
    uint64_t tiles = c->batch * divide_up(c->rows.out, side) * divide_up(c->columns.out, side);
    return (struct product){(side + 2) * (side + 2), tiles, c->out_channels, c->in_channels};
}

/* The transformed tensors have a matrix for each point: of tiles by channels for x and y, so each
 * product is y = x * w. The matrix units read w transposed. The points' rows are interleaved, so
 * that what a transform's group touches lies together. */
struct transformed {
    uint64_t rows, columns, points, pitch, bytes; /* a row of one point is `pitch` long */
};

static struct transformed transformed(const struct row *row, struct product size, unsigned slot)
{
    bool k_major = slot == GEMM_A || (slot == GEMM_B && !turns_w(row));
    struct transformed t = {.rows = slot != GEMM_B ? size.m
                                    : k_major      ? size.n
                                                   : size.k,
                            .columns = k_major ? size.k : size.n,
                            .points = size.batch};
    t.pitch = round_up(t.columns, 4);
    t.bytes = min_u64(size_mul(size_mul(t.rows, t.pitch), t.points * sizeof(float)),
                      PTRDIFF_MAX / VECTOR_BYTES * VECTOR_BYTES);
    return t;
}

/* So that a binding can start after them. */
static uint64_t bindable(uint64_t bytes, const struct device *device)
{
    return round_up(bytes, max_u64(device->limits.bind_alignment, VECTOR_BYTES));
}

static bool is_widened(const struct row *row, const struct conv *c)
{
    return c->x->type != row->type && conv_bytes(c, c->x);
}

/* x as the A of a product, and its copy in f32. */
static struct tensor widen(const struct conv *c, struct call *g)
{
    uint64_t pixels = c->rows.in * c->columns.in;
    gemm_start(g, (struct product){c->batch, pixels, 1, c->in_channels});
    g->operands[GEMM_A] = conv_as_matrices(c, c->x, GEMM_K, GEMM_M);
    return gemm_packed(g, GEMM_A, PK_TYPE_F32, c->channels_last);
}

static bool takes(const struct row *row, const struct conv *c)
{
    return conv_suits_winograd(c) && c->in_channels <= MOST_CHANNELS &&
           (!row->matrix_units || c->in_channels % PAIRS_BLOCK == 0);
}

/* The transformed filters as the A of a product, whose k is all of their points. */
static struct call as_lines(const struct transformed *t, struct place place)
{
    struct call g;
    gemm_start(&g, (struct product){1, t->rows, 1, t->points * t->pitch});
    g.operands[GEMM_A] = gemm_dense(&g, GEMM_A, PK_TYPE_F32, true);
    g.operands[GEMM_A].data.place = place;
    return g;
}

/* The levels that each team of the input's transform finds in its tile. */
static uint64_t level_bytes(const struct conv *c, uint64_t tiles)
{
    uint64_t team = 1U << team_log2(c, WINOGRAD_INPUT, c->in_channels);
    return size_mul(divide_up(c->in_channels, team) * LEVEL_WORDS * sizeof(u32), tiles);
}

/* One buffer holds all of these, since some drivers spend time on each that a launch names. */
struct rooms {
    uint64_t x, y, levels;
};

static struct rooms rooms_of(const struct row *row, const struct conv *c,
                             const struct device *device)
{
    struct product size = size_of_products(row, c);
    return (struct rooms){bindable(transformed(row, size, GEMM_A).bytes, device),
                          bindable(transformed(row, size, GEMM_C).bytes, device),
                          level_bytes(c, size.m)};
}

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    (void)room;
    uint64_t copy = 0;
    if (is_widened(row, c)) {
        struct call g;
        struct tensor wide = widen(c, &g);
        copy = round_up(tensor_span_bytes(&g, &wide), VECTOR_BYTES);
    }
    struct product size = size_of_products(row, c);
    struct transformed x = transformed(row, size, GEMM_A);
    uint64_t w_bytes = transformed(row, size, GEMM_B).bytes,
             y_bytes = transformed(row, size, GEMM_C).bytes;
    double moved = (double)w_bytes + (double)x.bytes + (double)y_bytes;
    double transformed_bytes = (double)conv_bytes(c, c->x) + (double)x.bytes + (double)y_bytes +
                               (double)conv_bytes(c, c->y);
    struct rooms rooms = rooms_of(row, c, device);
    struct conv_needs needs = {2 * (TRANSFORM_SECONDS + launch_seconds(device)) +
                                   pass_seconds(device, TRANSFORM_PASSES * transformed_bytes) +
                                   product_moving_seconds(row, size, moved, device) +
                                   (copy ? pass_seconds(device, 3 * (double)copy) : 0),
                               size_add(size_add(size_add(rooms.x, rooms.y), rooms.levels), copy),
                               w_bytes};
    if (row->matrix_units) {
        needs.seconds += TRANSFORM_SECONDS + launch_seconds(device) +
                         pass_seconds(device, MEASURING_PASSES * (double)conv_bytes(c, c->x));
        needs.scratch_bytes =
            size_add(needs.scratch_bytes, conv_has_prepared(row, c->call) ? 0 : w_bytes);
        needs.weight_bytes = size_add(bindable(w_bytes, device), pairs_notes_bytes(size.n));
    }
    return needs;
}

/* The bindings of the transforms. Each stage uses some. Those of the input have their points as
 * both the products and the result, so the first three are enough for them. */
enum {
    BIND_PRODUCTS,
    BIND_X,
    BIND_LEVELS,
    BIND_W,
    BIND_SCALE,
    BIND_MASK,
    BIND_BIAS,
    BIND_RESIDUAL,
    BIND_RESULT,
    BIND_FILTER_NOTES,
    BIND_COUNT
};

static pk_status transform(struct track *track, const struct variant *variant, unsigned stage,
                           const struct conv *c, const struct transformed *tensor,
                           struct winograd_args args, const struct binding bindings[BIND_COUNT])
{
    unsigned team = team_log2(c, stage, tensor->columns);
    args.tiles = (u32)tensor->rows;
    args.columns = (u32)tensor->columns;
    args.ld = (u32)(tensor->pitch * tensor->points);
    args.point_step = (u32)tensor->pitch;
    args.teams = conv_divisor(divide_up(tensor->columns, 1U << team));
    args.y.form |= FORM_OF_TEAMS(team, team_log2(c, WINOGRAD_INPUT, c->in_channels));
    return variant_launch(track, variant, KERNEL_OF(stage),
                          args.teams.value * divide_up(tensor->rows, CONV_THREADS >> team),
                          CONV_THREADS * 8.0 * (double)tensor->points, &args, bindings);
}

/* A binding that a stage does not read must still be bound to something. */
static void bind_all(struct binding bindings[BIND_COUNT], struct binding filler)
{
    for (unsigned i = 0; i < BIND_COUNT; i++)
        bindings[i] = filler;
}

static struct winograd_args describe_w(const struct conv *c, struct binding *binding)
{
    return (struct winograd_args){
        .channels = (u32)c->in_channels,
        .w_offset = bind_tensor(c->call, c->w, binding),
        .y.form = FORM_OF(TYPE_F32, TYPE_NONE, 0, c->w->type) |
                  (c->channels_last ? FORM_CHANNELS_LAST : 0),
    };
}

static pk_status prepare(struct track *track, const struct variant *variant, const struct conv *c)
{
    struct transformed w = transformed(variant->row, size_of_products(variant->row, c), GEMM_B);
    struct place points = c->call->prepared.place;
    if (variant->row->matrix_units)
        TRY(scratch_take(track, w.bytes, &points));
    struct binding bindings[BIND_COUNT];
    bind_all(bindings, conv_bind_place(points, w.bytes));
    struct winograd_args args = describe_w(c, &bindings[BIND_W]);
    args.y.form |= turns_w(variant->row) ? FORM_TURNED_WEIGHTS : 0;
    TRY(transform(track, variant, WINOGRAD_FILTER, c, &w, args, bindings));
    if (!variant->row->matrix_units)
        return PK_OK;
    struct call lines = as_lines(&w, points);
    return pairs_make(track, variant, &lines, c->call->prepared.place,
                      bindable(w.bytes, track->device));
}

static struct tensor as_matrices(const struct transformed *t, unsigned row_axis,
                                 unsigned lines_axis, struct place place)
{
    struct tensor matrices =
        gemm_matrix(PK_TYPE_F32, row_axis, lines_axis, t->pitch * t->points, t->pitch);
    matrices.data.place = place;
    return matrices;
}

static pk_status multiply(struct track *track, const struct variant *variant, const struct conv *c,
                          struct product size, struct place x, struct place y)
{
    const struct row *row = variant->row;
    struct transformed a = transformed(row, size, GEMM_A), b = transformed(row, size, GEMM_B),
                       sums = transformed(row, size, GEMM_C);
    struct call g;
    gemm_start(&g, size);
    g.operands[GEMM_A] = as_matrices(&a, GEMM_K, GEMM_M, x);
    g.operands[GEMM_B] = as_matrices(&b, turns_w(row) ? GEMM_N : GEMM_K,
                                     turns_w(row) ? GEMM_K : GEMM_N, c->call->prepared.place);
    g.operands[GEMM_C] = as_matrices(&sums, GEMM_N, GEMM_M, y);
    /* The output's transform enlarges the sums' rounding. Pairs round only once for each block. */
    uint64_t longest = variant->row->matrix_units ? size.k : 2 * SHORT_SUM;
    return gemm_multiply(
        track, variant, &g,
        (struct gemm_steps){.splits = 1,
                            .depth = size.k,
                            .longest = min_u64(longest, product_max_depth(track->device))});
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    (void)room;
    const struct row *row = variant->row;
    struct product size = size_of_products(row, c);
    struct transformed x = transformed(row, size, GEMM_A), y = transformed(row, size, GEMM_C);
    struct rooms rooms = rooms_of(row, c, track->device);
    struct place x_place;
    TRY(scratch_take(track, rooms.x + rooms.y + rooms.levels, &x_place));
    struct place y_place = {x_place.buffer, rooms.x}, levels = {x_place.buffer, rooms.x + rooms.y};

    struct binding bindings[BIND_COUNT], w;
    bind_all(bindings, conv_bind_place(x_place, x.bytes));
    struct winograd_args args = describe_w(c, &w);
    /* The padding loads the first pixel of its channel, so that no load waits for a branch. */
    struct image_steps steps = conv_bytes(c, c->x) ? conv_steps(c, c->x) : (struct image_steps){0};
    if (is_widened(row, c)) {
        struct call g;
        TRY(gemm_pack(track, variant, &g, GEMM_A, widen(c, &g)));
        const struct tensor *wide = &g.operands[GEMM_A];
        steps = (struct image_steps){.image = wide->steps[GEMM_BATCH],
                                     .channel = wide->steps[GEMM_K],
                                     .pixel = wide->steps[GEMM_M]};
        args.offset = bind_tensor(&g, wide, &bindings[BIND_X]);
    } else {
        args.offset = bind_tensor(c->call, c->x, &bindings[BIND_X]);
    }
    args.tiles_across = conv_divisor(divide_up(c->columns.out, side_of(row)));
    args.tiles_per_image = conv_divisor(size.m / c->batch);
    args.step_image = (u32)steps.image;
    args.step_channel = (u32)steps.channel;
    args.step_pixel = (u32)steps.pixel;
    args.height = (u32)c->rows.in;
    args.width = (u32)c->columns.in;
    args.pad_top = (u32)c->rows.pad;
    args.pad_left = (u32)c->columns.pad;
    args.out_width = (u32)c->columns.out;
    bindings[BIND_LEVELS] = conv_bind_place(levels, rooms.levels);
    TRY(transform(track, variant, WINOGRAD_INPUT, c, &x, args, bindings));
    if (row->matrix_units) {
        TRY(transform(track, variant, WINOGRAD_PAIRS, c, &x, args, bindings));
        struct place notes = c->call->prepared.place;
        notes.offset += bindable(transformed(row, size, GEMM_B).bytes, track->device);
        bindings[BIND_FILTER_NOTES] = conv_bind_place(notes, pairs_notes_bytes(size.n));
    }
    TRY(multiply(track, variant, c, size, x_place, y_place));
    bindings[BIND_W] = w;
    bindings[BIND_PRODUCTS] = conv_bind_place(y_place, y.bytes);
    args.y = conv_describe_output_and_tail(c, bindings + BIND_SCALE);
    return transform(track, variant, WINOGRAD_OUTPUT, c, &y, args, bindings);
}

const struct conv_algorithm conv_winograd_algorithm = {
    .takes = takes, .needs = needs, .prepare = prepare, .launch = launch};

static double largest_magnitude(const struct conv *c, const struct tensor *t)
{
    struct region region = tensor_region(c->call, t);
    struct region_cursor at = {0};
    double largest = 0;
    for (bool more = region.run; more; more = region_advance(&region, &at)) {
        for (uint64_t i = 0; i < type_values(t->type, region.run); i++) {
            double value = element_value(t->data.host + at.offset, t->type, i);
            largest = isnan(value) ? INFINITY : fmax(largest, fabs(value));
        }
    }
    return largest;
}

double winograd_slack(const struct row *row, const struct conv *c)
{
    double x = largest_magnitude(c, c->x), w = largest_magnitude(c, c->w);
    double channels = (double)c->in_channels, factor = winograd_side(row) == 4 ? 256 : 1024;
    if (!((x + 1) * (w + 1) * channels * AMPLIFICATION < FLT_MAX))
        return INFINITY;
    /* Four times the bound for random data, and a term for errors that all have one sign. */
    return factor * channels * (4 + channels / 4) * x * w * 0x1p-24 +
           (1 + x + w) * channels * AMPLIFICATION * FLT_MIN;
}
