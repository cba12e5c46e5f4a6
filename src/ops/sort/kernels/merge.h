/* Merges each two runs into one. A thread takes one entry, and finds its place by a binary search
 * of the other run. */
#include "ops/sort/kernels/entries.h"

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * SORT_THREADS + thread_index(),
        size = job.args.run;
    u32 row = item / size / 2u / job.args.runs, own = item / size % (2u * job.args.runs);
    if (row >= job.args.rows)
        return;
    u32x2 entry = load_entry(job, row, own * size + item % size);
    u32 low = 0u, high = size;
    while (low < high) {
        u32 middle = (low + high) / 2u;
        u32x2 other = load_entry(job, row, (own ^ 1u) * size + middle);
        /* Only blanks are equal, and those of the first run go first. */
        if (own % 2u == 0u ? comes_before(other, entry) : !comes_before(entry, other))
            low = middle + 1u;
        else
            high = middle;
    }
    if (item % size + low < job.args.kept)
        store_entry(job, row, own / 2u, item % size + low, entry);
}
