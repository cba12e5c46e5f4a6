/* What the kernels that measure and normalise share. A group of threads takes one slice of a set,
 * and a thread four neighbours at a time. */
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

/* Merging these loses nothing to a large mean, as sums of squares would. */
struct moments {
    float count, mean, spread; /* the last is the sum of the squared deviations */
};

FUNCTION STRUCT moments moments_of(float count, float mean, float spread)
{
    STRUCT moments m;
    m.count = count;
    m.mean = mean;
    m.spread = spread;
    return m;
}

FUNCTION STRUCT moments merged(STRUCT moments a, STRUCT moments b)
{
    float count = a.count + b.count, share = b.count / LARGER(count, 1.0f), apart = b.mean - a.mean;
    if (a.count == 0.0f)
        return b;
    return moments_of(count, a.mean + apart * share,
                      a.spread + b.spread + apart * share * a.count * apart);
}

FUNCTION STRUCT moments held_moments(STRUCT tensor_job job, u32 thread)
{
    return moments_of(SHARED(job)[3u * thread], SHARED(job)[3u * thread + 1u],
                      SHARED(job)[3u * thread + 2u]);
}

/* Every thread of the group calls it, and gets the moments of them all. */
FUNCTION STRUCT moments merge_threads(STRUCT tensor_job job, STRUCT moments m)
{
    u32 thread = thread_index();
    ROLLED
    for (u32 count = SET_THREADS; count > 0u; count /= 2u) {
        if (thread < count) {
            if (count < SET_THREADS)
                m = merged(m, held_moments(job, thread + count));
            SHARED(job)[3u * thread] = m.count;
            SHARED(job)[3u * thread + 1u] = m.mean;
            SHARED(job)[3u * thread + 2u] = m.spread;
        }
        BARRIER();
    }
    return held_moments(job, 0u);
}

struct slice {
    u32 set, number, first, end; /* the last two count fours */
};

FUNCTION STRUCT slice find_slice(STRUCT tensor_job job)
{
    u32 group = group_index(job.args.first_group),
        fours = divide_up(job.args.line, HELD) * job.args.lines;
    STRUCT slice s;
    s.set = group / job.args.slices;
    s.number = group % job.args.slices;
    s.first = s.number * divide_up(fours, job.args.slices);
    s.end =
        s.set < job.args.sets ? smaller(s.first + divide_up(fours, job.args.slices), fours) : 0u;
    return s;
}

FUNCTION STRUCT span four_of(STRUCT tensor_job job, STRUCT tensor_operand o, u32 set, u32 number)
{
    u32 across = divide_up(job.args.line, HELD), first = number % across * HELD;
    STRUCT span s;
    s.form = o.form;
    s.at = ELEMENT_AT(o, first, number / across, set % job.args.groups, set / job.args.groups);
    s.step = o.steps[0] * WIDTH;
    s.count = smaller(job.args.line - first, HELD) / WIDTH;
    s.repeats = o.steps[0] == 0u;
    return s;
}

/* Both kernels have the mask in their second binding. */
FUNCTION void drop_masked(STRUCT tensor_job job, u32 set, u32 number, INOUT float values[HELD])
{
    if (IS_GIVEN(job.args.mask)) {
        u32 bits[HELD];
        STRUCT span mask = four_of(job, job.args.mask, set, number);
        fetch(job, 1u, mask, bits);
        drop(mask, bits, 0.0f, values);
    }
}

FUNCTION u32 channels_in_set(STRUCT tensor_job job)
{
    return job.args.along_channels != 0u ? job.args.line : job.args.lines;
}

/* In pairs of words. */
FUNCTION u32 first_channel(STRUCT tensor_job job, u32 set)
{
    return 2u * job.args.sets * job.args.slices + set % job.args.groups * channels_in_set(job);
}
