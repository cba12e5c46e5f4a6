/* Finds the moments of each slice. The first image's groups also copy the scales and biases, so
 * that the next kernel needs no binding for them. */
#include "ops/group_normalize/kernels/sets.h"

FUNCTION float value_or(STRUCT tensor_job job, u32 slot, STRUCT tensor_operand o, u32 channel,
                        u32 set, float if_absent)
{
    return IS_GIVEN(o) ? load_value(job, slot, o.form, ELEMENT_AT(o, channel, set, 0u, 0u))
                       : if_absent;
}

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT slice s = find_slice(job);
    STRUCT moments m = moments_of(0.0f, 0.0f, 0.0f);
    for (u32 i = s.first + thread_index(); i < s.end; i += SET_THREADS) {
        STRUCT span x = four_of(job, job.args.x, s.set, i);
        float values[HELD], count = TO_FLOAT(x.count * WIDTH), offset = 0.0f, spread = 0.0f;
        load(job, 0u, x, values);
        /* Around the first, so that equal values have exactly their own mean. */
        EACH_VALUE(j)
            offset += j / WIDTH < x.count ? values[j] - values[0] : 0.0f;
        float mean = values[0] + offset / count;
        EACH_VALUE(j)
            spread += j / WIDTH < x.count ? (values[j] - mean) * (values[j] - mean) : 0.0f;
        m = merged(m, moments_of(count, mean, spread));
    }
    m = merge_threads(job, m);
    if (s.set < job.args.sets && thread_index() == 0u)
        store_four_words(job, s.set * job.args.slices + s.number,
                         four(AS_BITS(m.count), AS_BITS(m.mean), AS_BITS(m.spread), 0u));
    for (u32 i = s.number * SET_THREADS + thread_index();
         s.set < job.args.groups && i < channels_in_set(job); i += job.args.slices * SET_THREADS)
        store_two_words(job, first_channel(job, s.set) + i,
                        two(AS_BITS(value_or(job, 1u, job.args.scale, i, s.set, 1.0f)),
                            AS_BITS(value_or(job, 2u, job.args.bias, i, s.set, 0.0f))));
}
