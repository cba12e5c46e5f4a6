/* Finds the moments of each slice. */
#include "ops/group_normalize/kernels/sets.h"

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT slice s = find_slice(job);
    STRUCT moments m = moments_of(0.0f, 0.0f, 0.0f);
    for (u32 i = s.first + thread_index(); i < s.end; i += SET_THREADS) {
        STRUCT span x = four_of(job, job.args.x, s.set, i);
        float values[HELD], kept[HELD], count = 0.0f, pivot = 0.0f, offset = 0.0f, spread = 0.0f;
        load(job, 0u, x, values);
        EACH_VALUE(j)
            kept[j] = j / WIDTH < x.count ? 1.0f : 0.0f;
        drop_masked(job, s.set, i, kept);
        /* Around one of them, so that equal values have exactly their own mean. */
        EACH_VALUE(j) {
            pivot = either(count == 0.0f && kept[j] != 0.0f, values[j], pivot);
            offset += kept[j] != 0.0f ? values[j] - pivot : 0.0f;
            count += kept[j];
        }
        float mean = pivot + offset / LARGER(count, 1.0f);
        EACH_VALUE(j)
            spread += kept[j] != 0.0f ? (values[j] - mean) * (values[j] - mean) : 0.0f;
        m = merged(m, moments_of(count, mean, spread));
    }
    m = merge_threads(job, m);
    if (s.set < job.args.sets && thread_index() == 0u)
        store_four_words(job, s.set * job.args.slices + s.number,
                         four(AS_BITS(m.count), AS_BITS(m.mean), AS_BITS(m.spread), 0u));
}
