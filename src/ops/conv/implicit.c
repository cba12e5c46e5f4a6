/* Convolution as a GEMM whose input is gathered as it is loaded, in f32 or on the matrix units.
 *
 * The kernels read whole vectors of channels. An x or a w that is not made of those is packed
 * first, which is also how they get other layouts and types. With few channels most of a vector
 * would be zeros, so the kernel's width is then folded into the channels. A product with few tiles
 * is split along k, and so is one whose k is too long for a plain sum. */
#include "ops/conv/conv.h"

struct steps {
    struct conv_packing x, w;
    bool folds, packs_x, packs_w;
    uint64_t vector;     /* elements in one */
    struct product size; /* with the zeros that pad k */
    struct split split;
    uint64_t sums_bytes; /* of one slice of k */
};

static struct window as_it_is(uint64_t width)
{
    return (struct window){width, width, 1, 1, 1, 0};
}

static void plan_packing(const struct row *row, const struct conv *c, struct steps *s)
{
    uint64_t channels = c->in_channels / c->groups, width = c->columns.kernel;
    s->vector = type_values(row->type, VECTOR_BYTES);
    uint64_t apart = width * round_up(channels, s->vector),
             folded = round_up(width * channels, s->vector);
    /* Folding the only row of a kernel would write out the whole im2col matrix. */
    s->folds = c->rows.kernel > 1 && folded <= apart - apart / 8 && folded < apart;
    s->x = (struct conv_packing){c->x,
                                 conv_steps(c, c->x),
                                 c->batch,
                                 c->rows.in,
                                 c->groups,
                                 channels,
                                 s->folds ? c->columns : as_it_is(c->columns.in),
                                 row->type};
    s->w = (struct conv_packing){c->w,     conv_filter_steps(c), c->out_channels, c->rows.kernel, 1,
                                 channels, as_it_is(width),      row->type};
    if (s->folds)
        s->w.columns = (struct window){width, 1, width, 1, 1, 0};
    bool in_vectors = c->x->type == row->type && channels % s->vector == 0;
    s->packs_x = !in_vectors || !c->channels_last || conv_steps(c, c->x).pitch % s->vector ||
                 c->x->data.place.offset % VECTOR_BYTES;
    s->packs_w = !in_vectors || (!c->channels_last && channels != c->taps) ||
                 c->w->data.place.offset % VECTOR_BYTES;
    s->size = conv_as_product(c);
    s->size.k = c->rows.kernel * (s->folds ? folded : apart);
}

static uint64_t x_bytes(const struct steps *s)
{
    return s->packs_x ? max_u64(conv_packed_bytes(&s->x), VECTOR_BYTES) : 0;
}

static struct steps plan_steps(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    struct steps s;
    plan_packing(row, c, &s);
    s.sums_bytes = size_mul(s.size.n, round_up(c->out_channels, 4) * sizeof(float));
    double y_bytes = (double)conv_bytes(c, c->y);
    struct split_terms terms = {.estimate = product_seconds,
                                .sums_bytes = s.sums_bytes,
                                .output_bytes = y_bytes,
                                .room = room - min_u64(x_bytes(&s), room),
                                .step = max_u64(row->tile_k, 16),
                                .most_depth = SIZE_OVERFLOW};
    s.split = (struct split){1, s.size.k, product_seconds(row, s.size, device)};
    uint64_t longest = product_sum_depth(row, c->y->type, device);
    if (s.size.k > longest) {
        /* Past tens of millions of taps, the slices have to grow. */
        uint64_t least = 8 * divide_up(s.size.k, product_most_slices(device));
        s.split = product_slices(row, s.size, device, max_u64(longest, least));
        s.split.seconds = product_split_seconds(row, s.size, device, &terms, s.split);
        terms.most_depth = s.split.depth;
    }
    product_consider_splits(row, s.size, device, &terms, &s.split);
    if (conv_params(c->call)->splits_k && terms.room / 2 >= s.sums_bytes) {
        s.split.depth = round_up(divide_up(s.size.k, 2), terms.step);
        s.split.count = divide_up(s.size.k, s.split.depth);
    }
    double moved = (double)conv_bytes(c, c->x) + (double)conv_bytes(c, c->w) + y_bytes;
    s.split.seconds = overlapped_seconds(s.split.seconds, memory_seconds(device, moved));
    /* The kernels store filters that are not in fours one by one. */
    if (s.split.count == 1 && s.size.m % 4)
        s.split.seconds += memory_seconds(device, SINGLE_STORE_PASSES * y_bytes);
    return s;
}

static bool takes(const struct row *row, const struct conv *c)
{
    (void)row;
    (void)c;
    return true;
}

static struct conv_needs needs(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room)
{
    struct steps s = plan_steps(row, c, device, room);
    double packing = s.packs_x ? pass_seconds(device, PACKING_PASSES * (double)x_bytes(&s)) : 0;
    return (struct conv_needs){
        launch_seconds(device) + s.split.seconds + packing,
        size_add(x_bytes(&s), s.split.count > 1 ? size_mul(s.split.count, s.sums_bytes) : 0),
        s.packs_w ? conv_packed_bytes(&s.w) : 0};
}

static pk_status prepare(struct track *track, const struct variant *variant, const struct conv *c)
{
    struct steps s;
    plan_packing(variant->row, c, &s);
    return conv_pack_into(track, variant, c, &s.w, c->call->prepared.place);
}

/* Fills in all but the output, and the first two bindings. */
static pk_status bind_inputs(struct track *track, const struct variant *variant,
                             const struct conv *c, const struct steps *s, struct conv_args *args,
                             struct binding *bindings)
{
    struct conv seen = *c;
    if (s->folds)
        seen.columns = as_it_is(c->columns.out);
    *args = conv_describe_geometry(&seen);
    args->k = (u32)(s->size.k / s->vector);
    args->depth = (u32)(s->split.depth / s->vector);
    args->inner = conv_divisor(args->k / seen.rows.kernel / seen.columns.kernel);
    if (s->packs_x) {
        struct place packed;
        TRY(scratch_take(track, x_bytes(s), &packed));
        TRY(conv_pack_into(track, variant, c, &s->x, packed));
        bindings[0] = conv_bind_place(packed, x_bytes(s));
        args->x_pitch = args->groups * args->inner.value;
    } else {
        args->x_offset = (u32)(bind_tensor(c->call, c->x, &bindings[0]) / s->vector);
        args->x_pitch = (u32)(conv_steps(c, c->x).pitch / s->vector);
    }
    if (s->packs_w)
        bindings[1] = conv_bind_place(c->call->prepared.place, conv_packed_bytes(&s->w));
    else
        args->w_offset = (u32)(bind_tensor(c->call, c->w, &bindings[1]) / s->vector);
    return PK_OK;
}

static pk_status multiply(struct track *track, const struct variant *variant, const struct conv *c,
                          const struct steps *s, struct conv_args *args,
                          const struct binding *bindings)
{
    const struct row *row = variant->row;
    if (args->filters % 4)
        args->y.form &= ~FORM_VECTORS;
    struct task task = variant_task(variant, CONV_KERNEL_MAIN, args, bindings);
    task.groups = product_tiles(row, s->size) * s->split.count;
    task.group_work = product_tile_work(row, s->split.depth);
    /* A copy engine fetches the filters in boxes of 128 bytes of k. */
    uint32_t bytes = (uint32_t)type_bytes(row->type);
    struct tile_map filters = {1,
                               bytes,
                               (uint64_t)args->w_offset * VECTOR_BYTES,
                               {s->size.k, c->out_channels, 1},
                               {s->size.k * bytes, 0},
                               {(uint32_t)type_values(row->type, 128), row->tile_m}};
    task.tile_maps = &filters;
    return track_launch(track, &task);
}

static pk_status launch(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room)
{
    struct steps s = plan_steps(variant->row, c, track->device, room);
    struct conv_args args;
    struct binding bindings[7];
    TRY(bind_inputs(track, variant, c, &s, &args, bindings));
    args.y = conv_describe_output_and_tail(c, bindings + 2);
    if (s.split.count == 1)
        return multiply(track, variant, c, &s, &args, bindings);

    struct place place;
    TRY(scratch_take(track, s.split.count * s.sums_bytes, &place));
    struct binding sums = conv_bind_place(place, s.split.count * s.sums_bytes);
    struct conv_finish_args finish = {.splits = (u32)s.split.count, .y = args.y};
    args.y.form = FORM_OF(TYPE_F32, TYPE_NONE, 0, TYPE_NONE) | FORM_CHANNELS_LAST | FORM_VECTORS;
    args.y.pitch = (u32)round_up(c->out_channels, 4);
    args.y.offset = 0;
    TRY(multiply(track, variant, c, &s, &args,
                 (struct binding[]){bindings[0], bindings[1], sums, sums, sums, sums, sums}));
    bindings[1] = sums;
    return variant_launch(
        track, variant, CONV_KERNEL_FINISH, divide_up(s.sums_bytes / VECTOR_BYTES, CONV_THREADS),
        CONV_THREADS * (8.0 + finish.splits) * VECTOR_BYTES, &finish, bindings + 1);
}

const struct conv_algorithm conv_implicit_algorithm = {
    .takes = takes, .needs = needs, .prepare = prepare, .launch = launch, .uses_room = true};
