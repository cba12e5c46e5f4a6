#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh_math.h"

#include "ops/hash/kernels/xxh3_math.h"

#include <string.h>

#define STRIPE_BYTES 64

FUNCTION u64 read64(const char *bytes)
{
    u64 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Of the last block. Each stripe's key starts 8 bytes after that of the one before. */
static void accumulate(u64 *accumulators, const char *stripes, uint64_t count, const char *key)
{
    for (; count; count--, stripes += STRIPE_BYTES, key += 8) {
        UNROLL
        for (size_t i = 0; i < 8; i++) {
            u64 data = read64(stripes + 8 * i), keyed = data ^ read64(key + 8 * i);
            accumulators[i ^ 1] += data;
            accumulators[i] += (keyed & UINT32_MAX) * (keyed >> 32);
        }
    }
}

static void store_merged(const u64 *accumulators, const char *secret, u64 total, bool high,
                         char *output)
{
    const char *key = secret + (high ? XXH3_HIGH_MERGE_KEY : XXH3_LOW_MERGE_KEY);
    u64 h = merge_start(total, high);
    for (size_t i = 0; i < 8; i += 2)
        h += multiply_fold(accumulators[i] ^ read64(key + 8 * i),
                           accumulators[i + 1] ^ read64(key + 8 * i + 8));
    h = swap64(xxh3_avalanche(h));
    memcpy(output, &h, sizeof h);
}

void xxh3_part(const struct hash_call *h, const char *message, uint64_t length, char *output,
               struct means means)
{
    u64 keys[XXH3_KEYS], accumulators[8];
    for (u32 i = 0; i < XXH3_KEYS; i++)
        keys[i] = seeded_key(i, join(h->setup.key[0], h->setup.key[1]));
    const char *secret = (const char *)keys;
    memcpy(accumulators, h->before ? h->state : xxh3_start, sizeof accumulators);
    uint64_t blocks = (length - !h->goes_on) / XXH3_BLOCK_BYTES, done = blocks * XXH3_BLOCK_BYTES;
    means.level->xxh3_blocks(accumulators, message, blocks, secret);
    if (h->goes_on) {
        memcpy(output, accumulators, sizeof accumulators);
        return;
    }
    accumulate(accumulators, message + done, (length - done - 1) / STRIPE_BYTES, secret);
    accumulate(accumulators, message + length - STRIPE_BYTES, 1, secret + XXH3_LAST_STRIPE_KEY);
    bool wide = h->setup.flags & HASH_WIDE;
    if (wide)
        store_merged(accumulators, secret, h->before + length, true, output);
    store_merged(accumulators, secret, h->before + length, false, output + (wide ? 8 : 0));
}
