/* Rows of floats to their places in y, with or without indices. A thread takes four neighbouring
 * values, or with TO_BLOCKS the 32 of a block, which it rounds. */
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

#include "ops/blocks/kernels/rounding.h"

FUNCTION STRUCT span four_from(STRUCT tensor_operand o, u32 at, u32 left)
{
    STRUCT span s;
    s.form = o.form;
    s.at = at;
    s.step = o.steps[0] * WIDTH;
    s.count = smaller(left, 4u) / WIDTH;
    s.repeats = false;
    return s;
}

/* Words where they are aligned, since Vulkan stores a half with two atomic operations. */
FUNCTION void store_block(STRUCT tensor_job job, u32 at, u32 count, u32 scale, u32 words[8])
{
    bool starts_word = at % 4u == 0u;
    if (!starts_word)
        store_one(job, 2u, at / 2u, scale);
    u32 before = scale << 16;
    EACH_OF(i, 8u) {
        if (i < count) {
            store_one(job, 4u, (at + 2u) / 4u + i,
                      starts_word ? funnel(before, words[i], 16u) : words[i]);
            before = words[i];
        }
    }
    if (starts_word)
        store_one(job, 2u, at / 2u + 2u * count, before >> 16);
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 each = TO_BLOCKS != 0u ? PIECE_VALUES : 4u, across = divide_up(job.args.columns, each);
    u32 item = group_index(job.args.first_group) * BLOCKS_THREADS + thread_index();
    u32 row = item / across, column = item % across * each, entry = 0u;
    if (row >= job.args.rows)
        return;
    u32 i1 = row % job.args.extent1, i2 = row / job.args.extent1 % job.args.extent2,
        i3 = row / job.args.extent1 / job.args.extent2;
    if (IS_GIVEN(job.args.indices))
        entry = load_one(job, 1u, 4u, ELEMENT_AT(job.args.indices, 0u, i1, i2, i3)) -
                job.args.first_entry;
    if (entry >= job.args.entries)
        return;
    u32 from = ELEMENT_AT(job.args.x, column, i1, i2, i3), left = job.args.columns - column;
    u32 to = ELEMENT_AT(job.args.y, 0u, i1, i2, i3) + entry * job.args.entry_step;
    float some[HELD];
    if (TO_BLOCKS == 0u) {
        load(job, 0u, four_from(job.args.x, from, left), some);
        store(job, four_from(job.args.y, to + column * job.args.y.steps[0], left), some);
    } else {
        float values[PIECE_VALUES];
        EACH_OF(i, PIECE_VALUES / 4u) {
            load(job, 0u, four_from(job.args.x, from + 4u * i * job.args.x.steps[0], 4u), some);
            EACH_OF(j, 4u)
                values[4u * i + j] = some[j];
        }
        u32 words[8], count = TYPE_OF(job.args.y.form) == TYPE_Q8_0 ? 8u : 4u;
        u32 scale = round_block(TYPE_OF(job.args.y.form), values, words);
        store_block(job, to + column / PIECE_VALUES * (2u + 4u * count), count, scale, words);
    }
}
