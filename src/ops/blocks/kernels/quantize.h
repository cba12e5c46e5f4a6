/* Rows to i8. A group takes a row: it finds the largest size, and then reads the row again, from
 * the cache, to round it. A thread takes four neighbours at a time, which make a word of y. The
 * scales are in the place of the indices. */
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

#include "ops/blocks/kernels/rounding.h"

FUNCTION void load_four(STRUCT tensor_job job, u32 row, u32 column, INOUT float values[HELD])
{
    STRUCT span s;
    s.form = job.args.x.form;
    s.at = ELEMENT_AT(job.args.x, column, row, 0u, 0u);
    s.step = job.args.x.steps[0] * WIDTH;
    s.count = UNITS;
    s.repeats = false;
    load(job, 0u, s, values);
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 row = group_index(job.args.first_group), thread = thread_index(), top = 0u;
    u32 columns = row < job.args.rows ? job.args.columns : 0u;
    float values[HELD];
    for (u32 column = 4u * thread; column < columns; column += 4u * BLOCKS_THREADS) {
        load_four(job, row, column, values);
        EACH_VALUE(i)
            top = larger(top, SIZE_BITS(values[i]));
    }
    SHARED(job)[thread] = AS_FLOAT(top);
    BARRIER();
    EACH_OF(i, 15u)
        top = larger(top, AS_BITS(SHARED(job)[thread ^ (i + 1u)]));
    SHARED(job)[BLOCKS_THREADS + thread] = AS_FLOAT(top);
    BARRIER();
    EACH_OF(i, BLOCKS_THREADS / 16u)
        top = larger(top, AS_BITS(SHARED(job)[BLOCKS_THREADS + 16u * i]));

    float scale = row_scale(top), inverse = row_inverse(top);
    for (u32 column = 4u * thread; column < columns; column += 4u * BLOCKS_THREADS) {
        load_four(job, row, column, values);
        u32 word = 0u;
        EACH_VALUE(i)
            word |= (inverse == 0.0f ? 0u : nearest_byte(values[i] * inverse)) << 8u * i;
        store_one(job, 4u, ELEMENT_AT(job.args.y, column, row, 0u, 0u) / 4u, word);
    }
    SWAP_OUTPUTS(job);
    if (thread == 0u && columns != 0u)
        store_one(job, 4u, ELEMENT_AT(job.args.indices, 0u, row, 0u, 0u), AS_BITS(scale));
}
