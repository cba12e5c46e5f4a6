/* Writes each row's query, slope and length to scratch memory, so that the next kernel needs one
 * binding for them all. A thread takes one vector of a record. */
#include "ops/tensor/kernels/values.h"

#include "ops/attention/kernels/tiles.h"

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * ATTENTION_THREADS + thread_index();
    u32 size = HEAD_SIZE(job.args), vectors = RECORD_VECTORS(size), column = item % vectors * 4u;
    STRUCT tile t = tile_of_row(job, item / vectors);
    if (t.rows == 0u)
        return;
    u32 words[4], start = row_start(job, job.args.q, t, 0u);
    EACH_OF(i, 4u)
        words[i] = column + i < size
                       ? AS_BITS(load_value(job, 0u, job.args.q.form, start + column + i))
                       : 0u;
    if (column >= size) {
        words[0] = AS_BITS(load_slope(job, 1u, head_of(job, t, 0u)));
        words[1] = load_length(job, 2u, t.batch);
    }
    store_four_words(job, query_record(job, 0u) + item,
                     four(words[0], words[1], words[2], words[3]));
}
