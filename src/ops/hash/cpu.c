/* Hashing on the CPU through xxHash, which also supplies the known answers for the kernels. */
#include "ops/hash/hash.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define BYTES_PER_THREAD (2 * MIB)
#define TASKS_PER_THREAD 16 /* lengths may differ widely */

struct job {
    const struct hash_call *call;
    uint64_t per_task;
};

static void hash_range(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct job *job = user;
    const struct hash_call *h = job->call;
    uint64_t first = task * job->per_task, end = min_u64(first + job->per_task, h->count);
    for (uint64_t i = first; i < end; i++) {
        const char *message = h->data.host ? h->data.host + message_offset(h, i) : "";
        XXH64_canonical_t digest;
        XXH64_canonicalFromHash(&digest,
                                XXH3_64bits_withSeed(message, message_length(h, i), h->seed));
        memcpy(h->digests.host + i * sizeof digest, &digest, sizeof digest);
    }
}

pk_status hash_on_cpu(const struct row *row, const void *call, unsigned threads)
{
    (void)row;
    const struct hash_call *h = call;
    threads = (unsigned)min_u64(threads, 1 + size_mul(h->count, h->longest) / BYTES_PER_THREAD);
    struct job job = {h, divide_up(h->count, (uint64_t)threads * TASKS_PER_THREAD)};
    os_parallel_for(divide_up(h->count, job.per_task), threads, hash_range, &job);
    return PK_OK;
}

pk_status hash_self_test(struct lane *lane, const struct variant *variant, uint64_t seed)
{
    /* Each of XXH3's length classes, and more messages than one group takes. */
    static const uint64_t lengths[] = {0,   1,   2,   3,   4,    7,    8,    9,    15,
                                       16,  17,  32,  33,  64,   65,   96,   97,   128,
                                       129, 143, 144, 200, 240,  241,  255,  256,  257,
                                       511, 640, 961, 999, 1023, 1024, 1025, 2048, 3333};
    enum {
        COUNT = COUNT_OF(lengths),
        LONGEST = 3333
    };
    uint8_t data[LONGEST + COUNT], digests[COUNT][XXH3_DIGEST_BYTES] = {{0}};
    uint64_t offsets[COUNT];
    for (uint64_t i = 0; i < COUNT; i++)
        offsets[i] = i;
    random_bytes(&seed, data, sizeof data);
    struct hash_call call = {
        .seed = seed,
        .count = COUNT,
        .offsets = offsets,
        .lengths = lengths,
        .longest = LONGEST,
        .data.host = (char *)data,
        .digests.host = (char *)digests,
    };
    TRY(variant_run(lane, variant, &call));
    for (size_t i = 0; i < COUNT; i++) {
        XXH64_canonical_t expected;
        XXH64_canonicalFromHash(&expected, XXH3_64bits_withSeed(data + i, lengths[i], seed));
        if (memcmp(digests[i], &expected, sizeof expected) != 0)
            return FAIL(PK_ERROR_WRONG_RESULT, "the digest of %" PRIu64 " bytes is wrong",
                        lengths[i]);
    }
    return PK_OK;
}
