/* A group sorts one chunk of a row in shared memory, by a bitonic network, and keeps its first
 * entries. If it keeps only one, the network's last merge alone brings that to the front. */
#include "ops/sort/kernels/entries.h"
#include "ops/sort/kernels/key.h"

FUNCTION u32x2 held_entry(STRUCT tensor_job job, u32 place)
{
    return two(AS_BITS(SHARED(job)[place]), AS_BITS(SHARED(job)[SORT_CHUNK + place]));
}

FUNCTION void hold_entry(STRUCT tensor_job job, u32 place, u32x2 entry)
{
    SHARED(job)[place] = AS_FLOAT(entry.x);
    SHARED(job)[SORT_CHUNK + place] = AS_FLOAT(entry.y);
}

FUNCTION void load_chunk(STRUCT tensor_job job, u32 row, u32 first)
{
    u32x2 entries[SORT_CHUNK / SORT_THREADS];
    u32 start = IN_ROW(job.args.x, 0u, row);
    EACH_OF(i, SORT_CHUNK / SORT_THREADS) {
        u32 place = first + i * SORT_THREADS + thread_index();
        if (!IS_GIVEN(job.args.x) || place >= job.args.count)
            entries[i] = load_entry(job, row, place);
        else
            entries[i] = two(
                AS_BITS(load_value(job, 0u, job.args.x.form, start + place * job.args.x.steps[0])),
                place);
    }
    EACH_OF(i, SORT_CHUNK / SORT_THREADS) {
        if (IS_GIVEN(job.args.x) && entries[i].y != NO_ENTRY)
            entries[i].x = key_of(entries[i].x) ^ job.args.flip;
        hold_entry(job, i * SORT_THREADS + thread_index(), entries[i]);
    }
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 group = group_index(job.args.first_group), thread = thread_index(), size = job.args.run;
    u32 row = group / job.args.runs, chunk = group % job.args.runs;
    load_chunk(job, smaller(row, job.args.rows - 1u), chunk * size);
    BARRIER();
    u32 span = job.args.kept == 1u ? size : 2u, apart = span / 2u;
    ROLLED
    while (span <= size) {
        for (u32 i = thread; i < (job.args.kept == 1u ? apart : size / 2u); i += SORT_THREADS) {
            u32 low = 2u * i - (i & (apart - 1u));
            u32x2 a = held_entry(job, low), b = held_entry(job, low + apart);
            if (comes_before(b, a) == ((low & span) == 0u)) {
                hold_entry(job, low, b);
                hold_entry(job, low + apart, a);
            }
        }
        BARRIER();
        span *= apart == 1u ? 2u : 1u;
        apart = apart == 1u ? span / 2u : apart / 2u;
    }
    for (u32 i = thread; i < job.args.kept && row < job.args.rows; i += SORT_THREADS)
        store_entry(job, row, chunk, i, held_entry(job, i));
}
