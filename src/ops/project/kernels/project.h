/* One row against quantised weights, in a single launch. A group takes neighbouring columns of one
 * matrix, or with a gate the same columns of two.
 *
 * 1. Its threads scale the row and round it to i8, into shared memory.
 * 2. A team of threads takes COLUMNS rows of weights at a time, and shares out k in pieces.
 * 3. The sums are added through shared memory, always in the same order. Only then are they divided
 *    by the row's root mean square, so that no step has to wait for that.
 *
 * Every group rounds the whole row, so groups are few and large. Columns past the edge repeat the
 * last, and are not stored. */
#include "ops/tensor/kernels/values.h"

#define HALF_TO_FLOAT widen_half
#include "ops/blocks/kernels/bytes.h"
#include "ops/blocks/kernels/formats.h"
#include "ops/weights/kernels/rounded.h"

#define ACTIVATIONS 0u
#define SCALES 1u
#define WEIGHTS 2u
#define RESIDUAL 3u

/* What a group takes. */
struct share {
    STRUCT matrix_operand w;
    u32 left, before; /* its first column, and the columns of y that earlier matrices have */
    u32 sums;         /* one for each column, or with a gate two */
};

FUNCTION STRUCT share pass_on(STRUCT tensor_job job, STRUCT share s, STRUCT matrix_operand next)
{
    if (s.left >= s.w.columns && job.args.gate == 0u) {
        s.left -= divide_up(s.w.columns, job.args.width) * job.args.width;
        s.before += s.w.columns;
        s.w = next;
    }
    return s;
}

FUNCTION STRUCT share find_share(STRUCT tensor_job job)
{
    STRUCT share s;
    s.w = job.args.first;
    s.left = group_index(job.args.first_group) * job.args.width;
    s.before = 0u;
    s = pass_on(job, pass_on(job, s, job.args.second), job.args.third);
    s.sums = s.left >= s.w.columns ? 0u : job.args.width << smaller(job.args.gate, 1u);
    return s;
}

/* The byte at which the weights of a sum start. `is_odd` is a constant. */
FUNCTION u32 weights_of(STRUCT tensor_job job, STRUCT share s, u32 sum, bool is_odd)
{
    u32 column = smaller(s.left + (sum >> smaller(job.args.gate, 1u)), s.w.columns - 1u);
    if (is_odd && job.args.gate != 0u)
        return job.args.second.start + column * job.args.second.pitch;
    return s.w.start + column * s.w.pitch;
}

FUNCTION u32 piece_at(u32 number)
{
    return PANELS_AT(GROUP_SIZE) + number / PANEL_PIECES * (PANEL_PIECES * PIECE_WORDS) +
           number % PANEL_PIECES;
}

#define STRIP_WORD(at, second, i)                                                                  \
    SHARED(job)[(at) + (PIECE_WORDS / 2u * (second) + (i)) * PANEL_PIECES]

FUNCTION void load_strip(STRUCT tensor_job job, u32 slot, u32 form, u32 number,
                         INOUT float values[STRIP_VALUES])
{
    EACH_OF(i, 4u) {
        u32x4 some = load_four_words(job, slot, OFFSET_OF(form) / 4u + 4u * number + i);
        values[4u * i] = AS_FLOAT(some.x), values[4u * i + 1u] = AS_FLOAT(some.y);
        values[4u * i + 2u] = AS_FLOAT(some.z), values[4u * i + 3u] = AS_FLOAT(some.w);
    }
}

FUNCTION void round_row(STRUCT tensor_job job, u32 type)
{
    float squares = 0.0f;
    ROLLED
    for (u32 item = thread_index(); item < job.args.k / STRIP_VALUES; item += GROUP_SIZE) {
        u32 second = item % 2u, number = strip_of(type, item / 2u, second),
            at = piece_at(item / 2u);
        float values[STRIP_VALUES], scales[STRIP_VALUES];
        load_strip(job, ACTIVATIONS, job.args.x_form, number, values);
        if (TYPE_OF(job.args.scale_form) != TYPE_NONE) {
            load_strip(job, SCALES, job.args.scale_form, number, scales);
            EACH_OF(i, STRIP_VALUES) {
                squares += values[i] * values[i];
                values[i] *= scales[i];
            }
        }
        STRUCT rounded_strip a = round_strip(values);
        STRIP_WORD(at, second, 0u) = AS_FLOAT(a.bytes.x);
        STRIP_WORD(at, second, 1u) = AS_FLOAT(a.bytes.y);
        STRIP_WORD(at, second, 2u) = AS_FLOAT(a.bytes.z);
        STRIP_WORD(at, second, 3u) = AS_FLOAT(a.bytes.w);
        STRIP_WORD(at, second, 4u) = a.scale;
        STRIP_WORD(at, second, 5u) = a.sum;
    }
    SHARED(job)[thread_index()] = squares;
}

FUNCTION void multiply_pieces(STRUCT tensor_job job, u32 at, STRUCT piece w[COLUMNS],
                              INOUT float sums[COLUMNS])
{
    EACH_OF(second, 2u) {
        STRUCT rounded_strip a;
        a.bytes = four(AS_BITS(STRIP_WORD(at, second, 0u)), AS_BITS(STRIP_WORD(at, second, 1u)),
                       AS_BITS(STRIP_WORD(at, second, 2u)), AS_BITS(STRIP_WORD(at, second, 3u)));
        a.scale = STRIP_WORD(at, second, 4u);
        a.sum = STRIP_WORD(at, second, 5u);
        EACH_OF(j, COLUMNS)
            sums[j] = add_strip(sums[j], a, w[j], second);
    }
}

/* Where the first lane keeps that sum. */
FUNCTION u32 sum_at(STRUCT tensor_job job, u32 sum)
{
    return SUMS_AT(GROUP_SIZE, job.args.k / PIECE_VALUES) + (sum << job.args.lanes_log2) + sum;
}

FUNCTION void multiply(STRUCT tensor_job job, STRUCT share s, u32 first)
{
    u32 lanes = 1u << job.args.lanes_log2, lane = thread_index() & (lanes - 1u), rows[COLUMNS];
    float sums[COLUMNS];
    EACH_OF(j, COLUMNS) {
        rows[j] = weights_of(job, s, first + j, j % 2u != 0u);
        sums[j] = 0.0f;
    }
    ROLLED
    for (u32 number = lane; number < job.args.k / PIECE_VALUES; number += lanes) {
        STRUCT piece w[COLUMNS];
#define READ_COLUMNS(reader)                                                                       \
    EACH_OF(j, COLUMNS)                                                                            \
    w[j] = reader(job, WEIGHTS, rows[j], number)
        WITH_READER(s.w.type, READ_COLUMNS)
        multiply_pieces(job, piece_at(number), w, sums);
    }
    EACH_OF(j, COLUMNS)
        SHARED(job)[sum_at(job, first + j) + lane] = sums[j];
}

FUNCTION float add_shared(STRUCT tensor_job job, u32 first, u32 count, u32 step)
{
    float total = 0.0f;
    for (u32 i = 0u; i < count; i++)
        total += SHARED(job)[first + i * step];
    return total;
}

FUNCTION void finish(STRUCT tensor_job job, STRUCT share s, u32 own)
{
    u32 parts = (1u << job.args.lanes_log2) / SUMS_FOLDED, column = s.before + s.left + own;
    float factor = 1.0f, added = 0.0f;
    if (TYPE_OF(job.args.residual_form) != TYPE_NONE)
        added = load_value(job, RESIDUAL, job.args.residual_form,
                           OFFSET_OF(job.args.residual_form) + column * job.args.residual_step);
    if (TYPE_OF(job.args.scale_form) != TYPE_NONE) {
        float squares = add_shared(job, GROUP_SIZE, SQUARES_FOLDED, 1u);
        factor = 1.0f / SQRT(squares / TO_FLOAT(job.args.k) + job.args.epsilon);
    }
    u32 sum = own << smaller(job.args.gate, 1u);
    float value = factor * add_shared(job, sum_at(job, sum), parts, 1u);
    if (job.args.gate != 0u)
        value = activate(job.args.gate, value) *
                (factor * add_shared(job, sum_at(job, sum + 1u), parts, 1u));
    store_value(job, job.args.y_form, OFFSET_OF(job.args.y_form) + column, value + added);
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT share s = find_share(job);
    u32 thread = thread_index();
    round_row(job, s.w.type);
    BARRIER();
    if (thread < SQUARES_FOLDED)
        SHARED(job)
    [GROUP_SIZE + thread] = add_shared(job, thread, GROUP_SIZE / SQUARES_FOLDED, SQUARES_FOLDED);
    ROLLED
    for (u32 first = (thread >> job.args.lanes_log2) * COLUMNS; first < s.sums;
         first += (GROUP_SIZE >> job.args.lanes_log2) * COLUMNS)
        multiply(job, s, first);
    BARRIER();
    u32 parts_log2 = job.args.lanes_log2 - 3u, parts = 1u << parts_log2;
    for (u32 item = thread; item < s.sums * parts; item += GROUP_SIZE) {
        u32 at = sum_at(job, item >> parts_log2) + (item & (parts - 1u));
        SHARED(job)[at] = add_shared(job, at, SUMS_FOLDED, parts);
    }
    BARRIER();
    if (thread < job.args.width && s.left + thread < s.w.columns)
        finish(job, s, thread);
}
