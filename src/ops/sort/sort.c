/* Argmax, top-k and argsort. On a GPU, groups sort chunks of a row and keep the best of each. If
 * those are few, they are sorted in chunks again; otherwise they are merged. */
#include "core/request.h"
#include "ops/sort/args.h"
#include "ops/strided.h"

#include "ops/sort/kernels/key.h"

#include <stdlib.h>

#define LONGEST_ROW (16 * MIB)
#define MOST_ENTRY_BYTES (64 * MIB)
#define ENTRY_BYTES 8

enum {
    X,
    Y
};
enum {
    COLUMNS,
    ROW, /* and two more axes of rows */
    KEPT = ROW + 3,
    RANK
};
#define ROW_AXES (7U << ROW)

enum {
    KERNEL_CHUNKS,
    KERNEL_MERGE
};

struct sort_params {
    u32 flip;
};
DEFINE_PARAMS(sort_params)

static pk_status describe(const void *given, struct request *request)
{
    static const unsigned axes[][4] = {{ROW + 2, ROW + 1, ROW, COLUMNS},
                                       {ROW + 2, ROW + 1, ROW, KEPT}};
    pk_sort_desc desc;
    TRY(READ_DESC(given, pk_sort_desc, y, &desc));
    TRY(check_known(desc.flags, PK_ASCENDING, 0, 0));
    struct call *c = &request->call;
    c->rank = RANK;
    sort_params(c)->flip = desc.flags & PK_ASCENDING ? 0 : UINT32_MAX;
    TRY(request_take_shape(request, Y, &desc.y, axes[Y], 1, 4));
    TRY(request_take_shape(request, X, &desc.x, axes[X], 1, 4));
    TRY(request_lay(request, X, &desc.x, axes[X] + 4 - desc.x.rank, desc.x.rank));
    TRY(request_lay(request, Y, &desc.y, axes[Y] + 4 - desc.x.rank, desc.x.rank));
    if (c->extents[KEPT] > c->extents[COLUMNS])
        return FAIL(PK_ERROR_INVALID,
                    "a row of y has %" PRIu64 " positions, but one of x has only %" PRIu64
                    " values",
                    c->extents[KEPT], c->extents[COLUMNS]);
    if (c->extents[COLUMNS] > LONGEST_ROW)
        return FAIL(PK_ERROR_UNSUPPORTED, "x: a row has %" PRIu64 " values, over the limit of 2^24",
                    c->extents[COLUMNS]);
    request->empty = !call_count(c, ROW_AXES | 1U << KEPT);
    return request_resolve(request, (const pk_operand *[]){&desc.x.data, &desc.y.data});
}

/* ---- On a GPU ---- */

/* Moves on to the launch that reads what the last one wrote, and gives its kernel. */
static unsigned next_step(struct sort_args *args, uint64_t wanted)
{
    bool merges = args->runs && args->kept > SORT_CHUNK / 4;
    args->count = args->runs ? args->runs * args->kept : args->count;
    args->run = merges
                    ? args->kept
                    : (u32)min_u64(power_of_two_below(2 * max_u64(args->count, 2) - 1), SORT_CHUNK);
    args->runs = (u32)divide_up(args->count, args->run << merges);
    args->kept = (u32)min_u64(wanted, args->run << merges);
    return merges ? KERNEL_MERGE : KERNEL_CHUNKS;
}

/* The most that one launch writes for a row. */
static uint64_t entry_bytes(const struct call *c)
{
    struct sort_args args = {.count = (u32)c->extents[COLUMNS]};
    uint64_t most = 0;
    for (next_step(&args, c->extents[KEPT]); args.runs > 1; next_step(&args, c->extents[KEPT]))
        most = max_u64(most, (uint64_t)args.runs * args.kept * ENTRY_BYTES);
    return most;
}

static pk_status check(const struct call *c, const struct device *device)
{
    return operand_check(device, "x: one row with its positions", entry_bytes(c));
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    uint64_t rows = call_count(c, ROW_AXES), bytes = rows * entry_bytes(c);
    bool too_large = bytes > min_u64(MOST_ENTRY_BYTES, operand_limit(track->device));
    for (unsigned axis = KEPT - 1; too_large && axis >= ROW; axis--)
        if (c->extents[axis] > 1)
            return run_halves(track, variant, c, axis);
    struct binding bindings[2], output, lists[2];
    struct sort_args args = {
        .extent1 = (u32)c->extents[ROW],
        .extent2 = (u32)c->extents[ROW + 1],
        .rows = (u32)rows,
        .count = (u32)c->extents[COLUMNS],
        .flip = sort_params(c)->flip,
        .x = kernel_operand(c, X, (unsigned[]){COLUMNS, ROW, ROW + 1, ROW + 2}, &bindings[X]),
    };
    struct tensor_operand y =
        kernel_operand(c, Y, (unsigned[]){KEPT, ROW, ROW + 1, ROW + 2}, &output);
    for (unsigned step = 0; args.runs != 1; step++) {
        unsigned kernel = next_step(&args, c->extents[KEPT]);
        if (args.runs > 1 && step < 2)
            TRY(take_scratch_binding(track, bytes, &lists[step]));
        bindings[Y] = args.runs > 1 ? lists[step % 2] : output;
        args.y = args.runs > 1 ? (struct tensor_operand){0} : y;
        uint64_t groups = kernel == KERNEL_MERGE
                              ? divide_up(2 * rows * args.runs * args.run, SORT_THREADS)
                              : rows * args.runs;
        double work = kernel == KERNEL_MERGE
                          ? SORT_THREADS * 256.0
                          : (args.run + SORT_THREADS) * (args.kept > 1 ? 256.0 : 32.0);
        TRY(variant_launch(track, variant, kernel, groups, work, &args, bindings));
        bindings[X] = bindings[Y];
        args.x = (struct tensor_operand){0};
    }
    return PK_OK;
}

/* ---- On the host, where an entry is one number ---- */

static uint64_t entry_at(const struct call *c, struct spot spot, uint64_t column)
{
    const struct tensor *x = &c->operands[X];
    u32 bits = element_bits(x->data.host, x->type, spot.at[X] + column * x->steps[COLUMNS]);
    bits = x->type == PK_TYPE_F32 ? bits : bits_of_float(element_to_float(x->type, bits));
    return (uint64_t)(key_of(bits) ^ sort_params(c)->flip) << 32 | column;
}

static int compare_entries(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The list has room for twice what is kept. Whenever it fills, its worse half is dropped. */
static void sort_row(const struct call *c, struct spot spot, uint64_t *list)
{
    uint64_t kept = c->extents[KEPT], count = 0, worst = UINT64_MAX;
    for (uint64_t i = 0; i < c->extents[COLUMNS]; i++) {
        list[count] = entry_at(c, spot, i);
        count += list[count] < worst;
        if (count < 2 * kept)
            continue;
        qsort(list, count, sizeof *list, compare_entries);
        count = kept;
        worst = list[kept - 1];
    }
    qsort(list, count, sizeof *list, compare_entries);
    const struct tensor *y = &c->operands[Y];
    for (uint64_t i = 0; i < kept; i++)
        element_set_bits(y->data.host, y->type, spot.at[Y] + i * y->steps[KEPT], (u32)list[i]);
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row, (void)threads;
    uint64_t *list = malloc(2 * c->extents[KEPT] * sizeof *list);
    if (!list)
        return FAIL_HOST_MEMORY();
    for (uint64_t i = 0, rows = call_count(c, ROW_AXES); i < rows; i++)
        sort_row(c, call_spot(c, ROW_AXES, i, (struct spot){0}), list);
    free(list);
    return PK_OK;
}

/* The entries must rise, and no others may lie before the last. */
static pk_status judge_row(const struct sample *sample, struct spot spot, uint64_t number)
{
    (void)number;
    const struct call *c = &sample->call;
    const struct tensor *y = &c->operands[Y];
    uint64_t last = 0, up_to_last = 0;
    for (uint64_t i = 0; i < c->extents[KEPT]; i++) {
        uint64_t column = element_bits(y->data.host, y->type, spot.at[Y] + i * y->steps[KEPT]);
        if (column >= c->extents[COLUMNS] || entry_at(c, spot, column) <= last)
            return FAIL(PK_ERROR_WRONG_RESULT, "position %" PRIu64 " is out of order", column);
        last = entry_at(c, spot, column);
    }
    for (uint64_t i = 0; i < c->extents[COLUMNS]; i++)
        up_to_last += entry_at(c, spot, i) <= last;
    return up_to_last == c->extents[KEPT] ? PK_OK
                                          : FAIL(PK_ERROR_WRONG_RESULT, "a position is missing");
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return judge_positions(sample, ROW_AXES, judge_row);
}

static void choose_sample(struct sample *sample)
{
    const struct call *c = &sample->part;
    sample_outputs(sample, divide_up(c->extents[COLUMNS], 4 * c->extents[KEPT]));
}

/* A short argsort, and a longer row through each way of joining its chunks. */
static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row;
    static const uint64_t kept[] = {21, 1, 257};
    if (index >= COUNT_OF(kept))
        return false;
    /* The conformance suite shrinks bindings far below any device's. */
    uint64_t columns = index ? min_u64(SORT_CHUNK + 76, operand_limit(device) / 8) : kept[0];
    const uint64_t extents[] = {columns, index ? 1 : 3, 1, 1, kept[index]};
    c->rank = RANK;
    memcpy(c->extents, extents, sizeof extents);
    sort_params(c)->flip = index ? UINT32_MAX : 0;
    c->operands[X] = tensor_laid(c, index == 1 ? PK_TYPE_F32 : PK_TYPE_F16,
                                 (unsigned[]){COLUMNS, ROW}, 2, false);
    c->operands[Y] = tensor_laid(c, PK_TYPE_I32, (unsigned[]){KEPT, ROW}, 2, false);
    return true;
}

static double draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)slot, (void)index;
    return (double)random_between(random, 0, c->extents[COLUMNS]) - (double)c->extents[KEPT] / 2;
}

static const struct operand_rule operands[] = {
    {.name = "x", .types = FLOAT_TYPES},
    {.name = "y", .types = TYPE_BIT(PK_TYPE_I32)},
};

const struct op op_sort = {
    .name = "tensor.sort",
    .id = PK_OP_SORT,
    .rows = &sort_rows,
    OPERANDS(operands),
    .describe = describe,
    .check = check,
    .suits_cpu = always_suits_cpu,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = ROW_AXES,
    .verify = verify,
    .sample = choose_sample,
    .example = example,
    .draw = draw,
};

pk_status pk_sort(pk_queue *queue, const pk_sort_desc *desc)
{
    return call_run(queue, &op_sort, desc);
}
