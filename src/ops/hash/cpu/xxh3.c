#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh_math.h"

#include "ops/hash/kernels/xxh3_math.h"

#include <string.h>

#define STRIPE_BYTES 64
#define BLOCK_STRIPES (XXH3_BLOCK_BYTES / STRIPE_BYTES)

typedef u64 lanes __attribute__((vector_size(32)));

FUNCTION u64 read64(const char *bytes)
{
    u64 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Each stripe's key starts 8 bytes after that of the one before. */
FUNCTION void accumulate(u64 *accumulators, const char *stripes, uint64_t count, const char *key)
{
    for (size_t half = 0; half < 2; half++) {
        lanes plain = {0}, products = {0}, data, keyed;
        for (uint64_t i = 0; i < count; i++) {
            memcpy(&data, stripes + i * STRIPE_BYTES + half * sizeof data, sizeof data);
            memcpy(&keyed, key + 8 * i + half * sizeof data, sizeof keyed);
            keyed ^= data;
            plain += data;
            products += (keyed & UINT32_MAX) * (keyed >> 32);
        }
        for (size_t i = 0; i < 4; i++)
            accumulators[4 * half + i] += products[i] + plain[i ^ 1];
    }
}

FUNCTION void absorb(u64 *accumulators, const char *blocks, uint64_t count, const char *secret)
{
    for (uint64_t block = 0; block < count; block++) {
        accumulate(accumulators, blocks + block * XXH3_BLOCK_BYTES, BLOCK_STRIPES, secret);
        for (size_t i = 0; i < 8; i++)
            accumulators[i] =
                scramble_and_add(accumulators[i], read64(secret + XXH3_SCRAMBLE_KEY + 8 * i), 0);
    }
}

static OS_TARGET_AVX2 void absorb_avx2(u64 *accumulators, const char *blocks, uint64_t count,
                                       const char *secret)
{
    absorb(accumulators, blocks, count, secret);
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
    if (means.avx2)
        absorb_avx2(accumulators, message, blocks, secret);
    else
        absorb(accumulators, message, blocks, secret);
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
