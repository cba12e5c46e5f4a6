/* Blocks to floats, with or without indices. A thread decodes one piece, to bytes and scales in
 * shared memory. Then the threads take turns along the group's values, 16 bytes of y each, so that
 * their stores are neighbours. Rows follow each other, and so short ones share a group. */
#include "ops/tensor/kernels/values.h"

#define HALF_TO_FLOAT(bits) (TUNED != 0u ? widen_half(bits) : f16_to_float(bits))
#include "ops/blocks/kernels/bytes.h"
#include "ops/blocks/kernels/formats.h"

#define SCALES_AT (8u * BLOCKS_THREADS)
#define PLACES_AT (12u * BLOCKS_THREADS)
#define NOWHERE 0xFFFFFFFFu

FUNCTION void decode_piece(STRUCT tensor_job job)
{
    u32 thread = thread_index(), type = TYPE_OF(job.args.x.form);
    u32 item = group_index(job.args.first_group) * BLOCKS_THREADS + thread;
    u32 pieces = job.args.columns / PIECE_VALUES, row = item / pieces, number = item % pieces;
    u32 i1 = row, i2 = 0u, i3 = 0u, entry = 0u;
    if (job.args.rows > job.args.extent1) {
        i1 = row % job.args.extent1;
        i2 = row / job.args.extent1 % job.args.extent2;
        i3 = row / job.args.extent1 / job.args.extent2;
    }
    bool inside = row < job.args.rows;
    /* A negative index wraps around, to past the end. */
    if (inside && IS_GIVEN(job.args.indices))
        entry = load_one(job, 1u, 4u, ELEMENT_AT(job.args.indices, 0u, i1, i2, i3)) -
                job.args.first_entry;
    bool found = inside && entry < job.args.entries;
    STRUCT piece p;
    EACH_OF(i, 8u)
        p.words[i] = 0u;
    p.scales[0] = p.scales[1] = p.offsets[0] = p.offsets[1] = 0.0f;
    if (found)
        p = read_piece(job, 0u, type,
                       ELEMENT_AT(job.args.x, 0u, i1, i2, i3) + entry * job.args.entry_step,
                       number);
    /* A block's pieces are in one group, so its strips can be put in their order. */
    EACH_OF(s, 2u) {
        u32 strip = strip_of(type, thread, s);
        EACH_OF(i, 4u)
            SHARED(job)[4u * strip + i] = AS_FLOAT(p.words[4u * s + i]);
        SHARED(job)[SCALES_AT + 2u * strip] = p.scales[s];
        SHARED(job)[SCALES_AT + 2u * strip + 1u] = p.offsets[s];
    }
    bool stores = found || (inside && (job.args.mode & BLOCKS_CLEARS) != 0u);
    SHARED(job)
    [PLACES_AT + thread] =
        AS_FLOAT(stores ? ELEMENT_AT(job.args.y, number * PIECE_VALUES, i1, i2, i3) : NOWHERE);
}

/* `count` is a constant: 1, or the values of a vector of y. */
FUNCTION void store_values(STRUCT tensor_job job, u32 first, u32 count)
{
    u32 at = AS_BITS(SHARED(job)[PLACES_AT + first / PIECE_VALUES]),
        type = TYPE_OF(job.args.y.form);
    if (at == NOWHERE)
        return;
    float scale = SHARED(job)[SCALES_AT + first / STRIP_VALUES * 2u];
    float offset = SHARED(job)[SCALES_AT + first / STRIP_VALUES * 2u + 1u], v[8];
    EACH_OF(i, 8u) {
        u32 word = AS_BITS(SHARED(job)[first / 4u + i % count / 4u]);
        v[i] = scale * signed_byte(count == 1u ? word >> first % 4u * 8u : word, i % count % 4u) +
               offset;
    }
    if (count == 1u) {
        store_value(job, job.args.y.form, at + first % PIECE_VALUES * job.args.y.steps[0], v[0]);
        return;
    }
    u32 words[4];
    EACH_OF(i, 4u)
        words[i] = count == 4u ? AS_BITS(v[i])
                               : round_two(job, TUNED != 0u, type, v[2u * i], v[2u * i + 1u]);
    store_four_words(job, (at + first % PIECE_VALUES) / count,
                     four(words[0], words[1], words[2], words[3]));
}

FUNCTION void run(STRUCT tensor_job job)
{
    decode_piece(job);
    BARRIER();
    u32 thread = thread_index();
    if (TUNED == 0u || (job.args.mode & BLOCKS_IN_VECTORS) == 0u) {
        ROLLED
        for (u32 i = 0u; i < PIECE_VALUES; i++)
            store_values(job, i * BLOCKS_THREADS + thread, 1u);
    } else if (TYPE_OF(job.args.y.form) == TYPE_F32) {
        EACH_OF(i, 8u)
            store_values(job, (i * BLOCKS_THREADS + thread) * 4u, 4u);
    } else {
        EACH_OF(i, 4u)
            store_values(job, (i * BLOCKS_THREADS + thread) * 8u, 8u);
    }
}
