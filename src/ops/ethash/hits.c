/* From the report on a piece of the range to confirmed results. */
#include "ops/ethash/ethash.h"

#include <math.h>
#include <string.h>

bool ethash_meets_target(const struct ethash_call *call, const pk_ethash_result *result)
{
    return memcmp(result->hash, call->target, sizeof result->hash) <= 0;
}

bool ethash_is_done(const struct ethash_call *call)
{
    return call->outcome->searched == call->count || call->outcome->found == call->capacity;
}

uint64_t ethash_piece_size(const struct ethash_call *call, uint64_t least, uint64_t most)
{
    uint64_t top = 0;
    for (size_t i = 0; i < sizeof top; i++)
        top = top << 8 | call->target[i];
    double until_full = (double)call->capacity * 0x1p64 / ((double)top + 1);
    return (uint64_t)fmin(fmax(until_full / 2, (double)least), (double)most);
}

struct confirmation {
    const struct ethash_call *call;
    pk_ethash_result *results;
};

static void hash_result(void *user, uint64_t index, unsigned worker)
{
    (void)worker;
    const struct confirmation *job = user;
    ethash_hash(job->call->light, NULL, job->call->header, &job->results[index], NULL);
}

static pk_status confirm(const struct ethash_call *call, uint64_t first)
{
    struct ethash_outcome *outcome = call->outcome;
    struct confirmation job = {call, call->results + first};
    threads_run(call->threads, outcome->found - first, MOST_POOL_THREADS, hash_result, &job);
    for (uint64_t i = first; i < outcome->found; i++) {
        if (ethash_meets_target(call, &call->results[i]))
            continue;
        outcome->has_suspect = true;
        outcome->suspect = call->results[i].nonce;
        return FAIL(PK_ERROR_WRONG_RESULT,
                    "nonce 0x%016" PRIx64 " was reported, but on the CPU it misses the target",
                    outcome->suspect);
    }
    return PK_OK;
}

pk_status ethash_collect(const struct ethash_call *call, const u32 *pairs, uint64_t count,
                         u32 stamp)
{
    struct ethash_outcome *outcome = call->outcome;
    uint64_t start = outcome->searched, found_before = outcome->found;
    outcome->searched += count;
    for (uint64_t at = 0; at < count; at += ETHASH_PAIR_NONCES, pairs += 2, stamp++) {
        uint64_t nonce = call->first_nonce + start + at;
        if (pairs[1] != stamp || (count - at < ETHASH_PAIR_NONCES && pairs[0] >> (count - at)))
            return FAIL(PK_ERROR_WRONG_RESULT,
                        "the device gave no valid report on the nonces from 0x%016" PRIx64, nonce);
        for (u32 hits = pairs[0]; hits; hits &= hits - 1) {
            unsigned bit = (unsigned)__builtin_ctz(hits);
            call->results[outcome->found++].nonce = nonce + bit;
            if (outcome->found == call->capacity) {
                outcome->searched = start + at + bit + 1;
                return confirm(call, found_before);
            }
        }
    }
    return confirm(call, found_before);
}
