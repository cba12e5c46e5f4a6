/* Finding a launch's messages, and reading their bytes at any alignment. No aligned vector is
 * touched that holds none of the bytes. */

struct span {
    u32 start, size, digest, unit;
};

FUNCTION STRUCT span span_of(STRUCT hash_job job, u32 index)
{
    u32 message = job.args.first_message + index;
    u32x4 found = four(message * job.args.stride, job.args.size, message, message * job.args.units);
    if (job.args.has_spans != 0u)
        found = SPANS(job)[message];
    STRUCT span result = {job.args.data_offset + found.x, found.y, found.z, found.w};
    return result;
}

/* A thread's share of a message. */
struct share {
    STRUCT span message;
    u32 index;
};

/* Shares of 2^shift units are numbered through the launch. Where messages differ, each has one to
 * spare, so that the number of its first follows from its span alone. An index may therefore be
 * past the end of its message. */
FUNCTION STRUCT share share_of(STRUCT hash_job job, u32 number, u32 shift)
{
    u32 found = 0u, first = 0u;
    if (job.args.units != 0u) {
        u32 each = ((job.args.units - 1u) >> shift) + 1u;
        found = smaller(number / each, job.args.count - 1u);
        first = found * each;
    } else {
        for (u32 end = job.args.count; end - found > 1u;) {
            u32 middle = (found + end) / 2u, its_first = (SPANS(job)[middle].w >> shift) + middle;
            end = its_first <= number ? end : middle;
            first = its_first <= number ? its_first : first;
            found = its_first <= number ? middle : found;
        }
    }
    STRUCT share result = {span_of(job, found), number - first};
    return result;
}

FUNCTION u32 global_index(STRUCT hash_job job)
{
    return group_index(job.args.first_group) * HASH_THREADS + thread_index();
}

FUNCTION u64 bytes_before(STRUCT hash_job job)
{
    return join(job.args.before_low, job.args.before_high);
}

FUNCTION bool resumes(STRUCT hash_job job)
{
    return (job.args.before_low | job.args.before_high) != 0u;
}

FUNCTION u32 read32(STRUCT hash_job job, u32 at)
{
    return funnel(DATA_WORDS(job)[at / 4u], DATA_WORDS(job)[(at + 3u) / 4u], at % 4u * 8u);
}
