/* Sorts the rows into bundles of ROWS that have chosen the same expert. A group takes one expert,
 * and one more takes the rows that name none. It counts the rows of earlier experts, which tells
 * where its own bundles start: each expert has room for one that is not full. */
#include "ops/tensor/kernels/values.h"

#include "ops/weights/kernels/choices.h"

FUNCTION void run(STRUCT tensor_job job)
{
    u32 expert = group_index(job.args.first_group), thread = thread_index();
    u32 rows = expert <= job.args.experts ? job.args.products * job.args.m : 0u;
    u32 each = divide_up(rows, WEIGHTS_THREADS), end = smaller((thread + 1u) * each, rows);
    u32 earlier = 0u, own = 0u;
    for (u32 row = thread * each; row < end; row++) {
        u32 chosen = expert_of(job, 0u, row / job.args.m);
        earlier += chosen < expert ? 1u : 0u;
        own += chosen == expert ? 1u : 0u;
    }
    SHARED(job)[thread] = TO_FLOAT(earlier);
    SHARED(job)[WEIGHTS_THREADS + thread] = TO_FLOAT(own);
    BARRIER();
    u32 place = 0u;
    earlier = own = 0u;
    for (u32 i = 0u; i < WEIGHTS_THREADS; i++) {
        place = i == thread ? own : place;
        earlier += TO_WHOLE(SHARED(job)[i]);
        own += TO_WHOLE(SHARED(job)[WEIGHTS_THREADS + i]);
    }
    u32 first = earlier / ROWS + expert, count = (earlier + own) / ROWS + expert + 1u - first;
    /* The last group also blanks the room of the rows that another part of the call takes. */
    count = rows == 0u ? 0u : expert == job.args.experts ? job.args.bundles - first : count;
    for (u32 row = thread * each; row < end; row++) {
        if (expert_of(job, 0u, row / job.args.m) == expert) {
            store_one(job, 4u, (first + place / ROWS) * (ROWS + 1u) + 1u + place % ROWS, row);
            place++;
        }
    }
    for (u32 i = own + thread; i < count * ROWS; i += WEIGHTS_THREADS)
        store_one(job, 4u, (first + i / ROWS) * (ROWS + 1u) + 1u + i % ROWS, NO_ROW);
    for (u32 i = thread; i < count; i += WEIGHTS_THREADS)
        store_one(job, 4u, (first + i) * (ROWS + 1u), expert);
}
