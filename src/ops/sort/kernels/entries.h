/* What the two sorting kernels share. */
#include "ops/tensor/kernels/values.h"

#define IN_ROW(o, column, row)                                                                     \
    ELEMENT_AT(o, column, (row) % job.args.extent1, (row) / job.args.extent1 % job.args.extent2,   \
               (row) / job.args.extent1 / job.args.extent2)

FUNCTION bool comes_before(u32x2 a, u32x2 b)
{
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

FUNCTION u32x2 load_entry(STRUCT tensor_job job, u32 row, u32 place)
{
    if (place >= job.args.count)
        return two(NO_ENTRY, NO_ENTRY);
    return load_two_words(job, 0u, row * job.args.count + place);
}

FUNCTION void store_entry(STRUCT tensor_job job, u32 row, u32 run, u32 place, u32x2 entry)
{
    if (IS_GIVEN(job.args.y))
        store_one(job, 4u, IN_ROW(job.args.y, place, row), entry.y);
    else
        store_two_words(job, (row * job.args.runs + run) * job.args.kept + place, entry);
}
