/* Merges the moments of a set's slices, and normalises one slice by them. */
#include "ops/group_normalize/kernels/sets.h"

FUNCTION void run(STRUCT tensor_job job)
{
    STRUCT slice s = find_slice(job);
    STRUCT moments m = moments_of(0.0f, 0.0f, 0.0f);
    if (s.set < job.args.sets && thread_index() < job.args.slices) {
        u32x4 found = load_four_words(job, 2u, s.set * job.args.slices + thread_index());
        m = moments_of(AS_FLOAT(found.x), AS_FLOAT(found.y), AS_FLOAT(found.z));
    }
    m = merge_threads(job, m);
    bool is_rms = job.args.is_rms != 0u;
    float centre = is_rms ? 0.0f : m.mean;
    float factor =
        1.0f / SQRT(m.spread / m.count + (is_rms ? m.mean * m.mean : 0.0f) + job.args.epsilon);
    u32 across = divide_up(job.args.line, HELD), channels = first_channel(job, s.set);
    for (u32 i = s.first + thread_index(); i < s.end; i += SET_THREADS) {
        float values[HELD];
        load(job, 0u, four_of(job, job.args.x, s.set, i), values);
        EACH_VALUE(j) {
            u32 channel = job.args.along_channels != 0u
                              ? smaller(i % across * HELD + j, job.args.line - 1u)
                              : i / across;
            u32x2 own = two(AS_BITS(1.0f), 0u);
            if (job.args.has_weights != 0u)
                own = load_two_words(job, 2u, channels + channel);
            values[j] = (values[j] - centre) * factor * AS_FLOAT(own.x) + AS_FLOAT(own.y);
        }
        EACH_VALUE(j)
            values[j] = activate(job.args.activation, values[j]);
        drop_masked(job, s.set, i, values);
        store(job, four_of(job, job.args.y, s.set, i), values);
    }
}
