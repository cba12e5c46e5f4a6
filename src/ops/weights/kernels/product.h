/* A product with few rows, whose time goes into reading the weights once. A team of threads takes
 * COLUMNS rows of weights against a bundle of ROWS rows of activations, and shares out k in pieces.
 * A group has one team or several. Their sums are added through shared memory, always in the same
 * order.
 *
 * One kernel serves every format. It tests the type once for each piece, and then reads all its
 * columns, so that their loads wait together. Rows and columns past the edge repeat another, and
 * are not stored. */
#include "ops/tensor/kernels/values.h"

#define HALF_TO_FLOAT(bits) (TUNED != 0u ? widen_half(bits) : f16_to_float(bits))
#include "ops/blocks/kernels/bytes.h"
#include "ops/blocks/kernels/formats.h"
#include "ops/weights/kernels/choices.h"
#include "ops/weights/kernels/rounded.h"

CONSTANT(SUMS, (ROWS * COLUMNS));
CONSTANT(QUADS, 4u * COLUMNS); /* four weights of each column */
#define SUMS_PITCH (WEIGHTS_THREADS + 1u)
#define ACTIVATIONS 0u
#define WEIGHTS 1u
#define EXTRA 2u

/* The rows that a group takes. */
struct bundle {
    u32 number, product, expert;
    u32 left; /* its first column */
    bool is_used;
};

FUNCTION u32 row_of(STRUCT tensor_job job, STRUCT bundle b, u32 i)
{
    if (ROWS > 1u && job.args.extra_kind == EXTRA_BUNDLES)
        return load_one(job, EXTRA, 4u, b.number * (ROWS + 1u) + 1u + i);
    return b.number * ROWS + i < job.args.m ? b.product * job.args.m + b.number * ROWS + i : NO_ROW;
}

/* Neighbouring groups share their weights, and so find them in the cache. */
FUNCTION STRUCT bundle find_bundle(STRUCT tensor_job job)
{
    u32 width = COLUMNS * WEIGHTS_THREADS >> job.args.lanes_log2;
    u32 group = group_index(job.args.first_group), tiles = divide_up(job.args.n, width);
    STRUCT bundle b;
    b.number = b.product = b.expert = 0u;
    if (job.args.bundles > 1u) {
        b.number = group % job.args.bundles;
        group /= job.args.bundles;
    }
    if (group >= tiles)
        b.product = group / tiles;
    b.left = (group - b.product * tiles) * width;
    bool is_sorted = ROWS > 1u && job.args.extra_kind == EXTRA_BUNDLES;
    b.is_used = b.product < (is_sorted ? 1u : job.args.products);
    if (b.is_used && is_sorted)
        b.expert = row_of(job, b, 0u) == NO_ROW ? NO_ROW
                                                : load_one(job, EXTRA, 4u, b.number * (ROWS + 1u));
    else if (b.is_used && job.args.extra_kind == EXTRA_CHOICES)
        b.expert = expert_of(job, EXTRA, b.product);
    b.is_used = b.is_used && b.expert != NO_ROW;
    return b;
}

FUNCTION u32 staged_row(STRUCT tensor_job job, u32 product, u32 row)
{
    if (product == 0u)
        return row;
    return product % job.args.batch * job.args.staged_batch +
           product / job.args.batch * job.args.staged_outer + row;
}

/* Where each row's vectors start. */
FUNCTION void find_rows(STRUCT tensor_job job, STRUCT bundle b, u32 pieces, INOUT u32 rows[ROWS])
{
    if (ROWS > 1u && job.args.extra_kind == EXTRA_BUNDLES) {
        EACH_OF(i, ROWS) {
            u32 row = row_of(job, b, i);
            rows[i] = row == NO_ROW ? 0u : staged_row(job, row / job.args.m, row % job.args.m);
        }
    } else {
        u32 first = staged_row(job, b.product, 0u);
        EACH_OF(i, ROWS)
            rows[i] = first + smaller(b.number * ROWS + i, job.args.m - 1u);
    }
    EACH_OF(i, ROWS)
        rows[i] *= PLANES(ROUNDED) * pieces;
}

FUNCTION void add_four(STRUCT tensor_job job, u32 rows[ROWS], u32 at, float weights[QUADS],
                       INOUT float sums[SUMS])
{
    EACH_OF(i, ROWS) {
        u32x4 a = load_four_words(job, ACTIVATIONS, rows[i] + at);
        EACH_OF(j, COLUMNS)
            sums[i * COLUMNS + j] = sums[i * COLUMNS + j] + AS_FLOAT(a.x) * weights[4u * j] +
                                    AS_FLOAT(a.y) * weights[4u * j + 1u] +
                                    AS_FLOAT(a.z) * weights[4u * j + 2u] +
                                    AS_FLOAT(a.w) * weights[4u * j + 3u];
    }
}

#ifdef HAS_DOTS
FUNCTION void multiply_pieces(STRUCT tensor_job job, u32 rows[ROWS], u32 number, u32 pieces,
                              STRUCT piece w[COLUMNS], INOUT float sums[SUMS])
{
    EACH_OF(i, ROWS) {
        u32x4 scales = load_four_words(job, ACTIVATIONS, rows[i] + 2u * pieces + number);
        EACH_OF(s, 2u) {
            STRUCT rounded_strip a;
            a.bytes = load_four_words(job, ACTIVATIONS, rows[i] + s * pieces + number);
            a.scale = AS_FLOAT(s == 0u ? scales.x : scales.z);
            a.sum = AS_FLOAT(s == 0u ? scales.y : scales.w);
            EACH_OF(j, COLUMNS)
                sums[i * COLUMNS + j] = add_strip(sums[i * COLUMNS + j], a, w[j], s);
        }
    }
}
#else
FUNCTION void multiply_pieces(STRUCT tensor_job job, u32 rows[ROWS], u32 number, u32 pieces,
                              STRUCT piece w[COLUMNS], INOUT float sums[SUMS])
{
    EACH_OF(word, 8u) {
        float weights[QUADS];
        EACH_OF(i, QUADS)
            weights[i] = w[i / 4u].scales[word / 4u] * signed_byte(w[i / 4u].words[word], i % 4u) +
                         w[i / 4u].offsets[word / 4u];
        add_four(job, rows, word * pieces + number, weights, sums);
    }
}
#endif

FUNCTION void multiply_floats(STRUCT tensor_job job, u32 rows[ROWS], u32 number, u32 pieces,
                              u32 columns[COLUMNS], INOUT float sums[SUMS])
{
    ROLLED
    for (u32 word = 0u; word < 8u; word++) {
        u32 bits[QUADS], first = number + 4u * word * pieces;
        EACH_OF(i, QUADS)
            bits[i] = columns[i / 4u] +
                      smaller(first + i % 4u * pieces, job.args.k - 1u) * job.args.from.steps[0];
        if (job.args.type == TYPE_F32) {
            EACH_OF(i, QUADS)
                bits[i] = load_one(job, WEIGHTS, 4u, bits[i]);
        } else {
            EACH_OF(i, QUADS) {
                u32 half_bits = load_one(job, WEIGHTS, 2u, bits[i]);
                bits[i] =
                    job.args.type == TYPE_F16 ? AS_BITS(HALF_TO_FLOAT(half_bits)) : half_bits << 16;
            }
        }
        float weights[QUADS];
        EACH_OF(i, QUADS)
            weights[i] = first + i % 4u * pieces < job.args.k ? AS_FLOAT(bits[i]) : 0.0f;
        add_four(job, rows, word * pieces + number, weights, sums);
    }
}

FUNCTION void multiply(STRUCT tensor_job job, STRUCT bundle b, INOUT float totals[SUMS])
{
    u32 pieces = divide_up(job.args.k, PIECE_VALUES), lanes = 1u << job.args.lanes_log2;
    u32 rows[ROWS], columns[COLUMNS], start = ELEMENT_AT(job.args.from, 0u, 0u, b.expert, 0u);
    if (job.args.extra_kind == EXTRA_BIAS && b.product != 0u)
        start = ELEMENT_AT(job.args.from, 0u, 0u, b.product % job.args.batch,
                           b.product / job.args.batch);
    find_rows(job, b, pieces, rows);
    u32 left = b.left + (thread_index() >> job.args.lanes_log2) * COLUMNS;
    EACH_OF(j, COLUMNS)
        columns[j] = start + smaller(left + j, job.args.n - 1u) * job.args.from.steps[1];
    ROLLED
    for (u32 number = thread_index() & (lanes - 1u); number < pieces; number += lanes) {
        /* Without rounding each piece has sums of its own, which keeps long sums accurate. */
        float sums[SUMS];
        EACH_OF(i, SUMS)
            sums[i] = ROUNDED != 0u ? totals[i] : 0.0f;
        if (ROUNDED != 0u || IS_QUANTIZED(job.args.type)) {
            STRUCT piece w[COLUMNS];
#define READ_COLUMNS(reader)                                                                       \
    EACH_OF(j, COLUMNS)                                                                            \
    w[j] = reader(job, WEIGHTS, columns[j], number)
            WITH_READER(job.args.type, READ_COLUMNS)
            multiply_pieces(job, rows, number, pieces, w, sums);
        } else {
            multiply_floats(job, rows, number, pieces, columns, sums);
        }
        EACH_OF(i, SUMS)
            totals[i] = ROUNDED != 0u ? sums[i] : totals[i] + sums[i];
    }
}

FUNCTION void finish(STRUCT tensor_job job, u32 row, u32 column, float sum)
{
    u32 product = 0u, type = TYPE_OF(job.args.c.form);
    if (row >= job.args.m) {
        product = row / job.args.m;
        row %= job.args.m;
    }
    u32 at = ELEMENT_AT(job.args.c, row, column, 0u, 0u);
    if (product != 0u)
        at =
            ELEMENT_AT(job.args.c, row, column, product % job.args.batch, product / job.args.batch);
    sum *= job.args.alpha;
    if (job.args.beta != 0.0f)
        sum += job.args.beta * element_to_float(type, load_output(job, TYPE_BYTES(type), at));
    if (job.args.extra_kind == EXTRA_BIAS && TYPE_OF(job.args.extra_form) != TYPE_NONE)
        sum += load_value(job, EXTRA, job.args.extra_form,
                          OFFSET_OF(job.args.extra_form) + row * job.args.extra_steps[0] +
                              column * job.args.extra_steps[1]);
    store_value(job, job.args.c.form, at, activate(job.args.activation, sum));
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT bundle b = find_bundle(job);
    float sums[SUMS];
    EACH_OF(i, SUMS)
        sums[i] = 0.0f;
    if (b.is_used && b.expert < job.args.experts)
        multiply(job, b, sums);

    /* A team has at least SUMS threads. Each adds up one sum of so many neighbours. */
    u32 thread = thread_index(), own = thread % SUMS;
    EACH_OF(i, SUMS)
        SHARED(job)[i * SUMS_PITCH + thread] = sums[i];
    BARRIER();
    float total = 0.0f;
    EACH_OF(i, SUMS)
        total += SHARED(job)[own * SUMS_PITCH + thread - own + i];
    SHARED(job)[SUMS * SUMS_PITCH + thread] = total;
    BARRIER();
    u32 team = thread / SUMS, column = b.left + team * COLUMNS + own % COLUMNS;
    if (!b.is_used || team >= WEIGHTS_THREADS >> job.args.lanes_log2 || column >= job.args.n)
        return;
    u32 first = SUMS * SUMS_PITCH + (team << job.args.lanes_log2) + own;
    total = 0.0f;
    for (u32 i = 0u; i < 1u << job.args.lanes_log2; i += SUMS)
        total += SHARED(job)[first + i];
    u32 row = row_of(job, b, own / COLUMNS);
    if (row != NO_ROW)
        finish(job, row, column, total);
}
