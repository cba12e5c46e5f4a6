#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh_math.h"

#include "ops/hash/kernels/xxh3_math.h"

#include <string.h>

#define STRIPE_BYTES 64
#define BLOCK_STRIPES (XXH3_BLOCK_BYTES / STRIPE_BYTES)

/* Without AVX, gcc aligns this type to only 16 bytes. */
typedef u64 lanes __attribute__((vector_size(32), aligned(32)));

FUNCTION u64 read64(const char *bytes)
{
    u64 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Multiplies `a` by `b`, taking only the low word of each lane. */
typedef void (*multiply_fn)(lanes *a, const lanes *b);

static inline void multiply_plainly(lanes *a, const lanes *b)
{
    *a = (*a & UINT32_MAX) * (*b & UINT32_MAX);
}

/* gcc 12 does not find this instruction, and takes three in its place. */
static inline OS_TARGET_AVX2 void multiply_avx2(lanes *a, const lanes *b)
{
#ifdef __x86_64__
    typedef int words __attribute__((vector_size(sizeof(lanes))));
    *a = (lanes)__builtin_ia32_pmuludq256((words)*a, (words)*b);
#else
    multiply_plainly(a, b);
#endif
}

/* For four of the accumulators. Each stripe's key starts 8 bytes after that of the one before. */
FUNCTION void accumulate_half(lanes *sums, const char *stripes, uint64_t count, const char *key,
                              multiply_fn multiply)
{
    lanes plain = {0}, products = {0}, data, keyed;
    for (uint64_t i = 0; i < count; i++) {
        memcpy(&data, stripes + i * STRIPE_BYTES, sizeof data);
        memcpy(&keyed, key + 8 * i, sizeof keyed);
        keyed ^= data;
        lanes high = keyed >> 32;
        multiply(&keyed, &high);
        plain += data;
        products += keyed;
    }
    *sums += products + OS_SHUFFLE(plain, plain, 1, 0, 3, 2);
}

FUNCTION void scramble_half(lanes *sums, const char *key, multiply_fn multiply)
{
    lanes low, prime = (lanes){0} | PRIME32_1;
    memcpy(&low, key, sizeof low);
    low ^= *sums ^ *sums >> 47;
    lanes high = low >> 32;
    multiply(&low, &prime);
    multiply(&high, &prime);
    *sums = low + (high << 32);
}

FUNCTION void absorb(lanes *halves, const char *blocks, uint64_t count, const char *secret,
                     multiply_fn multiply)
{
    lanes sums[2] = {halves[0], halves[1]};
    for (uint64_t block = 0; block < count; block++, blocks += XXH3_BLOCK_BYTES) {
        UNROLL
        for (size_t half = 0; half < 2; half++) {
            size_t at = half * sizeof(lanes);
            accumulate_half(&sums[half], blocks + at, BLOCK_STRIPES, secret + at, multiply);
            scramble_half(&sums[half], secret + XXH3_SCRAMBLE_KEY + at, multiply);
        }
    }
    memcpy(halves, sums, sizeof sums);
}

static OS_TARGET_AVX2 void absorb_avx2(lanes *halves, const char *blocks, uint64_t count,
                                       const char *secret)
{
    absorb(halves, blocks, count, secret, multiply_avx2);
}

static void accumulate(lanes *halves, const char *stripes, uint64_t count, const char *key)
{
    for (size_t half = 0; half < 2; half++) {
        size_t at = half * sizeof(lanes);
        accumulate_half(&halves[half], stripes + at, count, key + at, multiply_plainly);
    }
}

static void store_merged(const lanes *accumulators, const char *secret, u64 total, bool high,
                         char *output)
{
    const char *key = secret + (high ? XXH3_HIGH_MERGE_KEY : XXH3_LOW_MERGE_KEY);
    u64 h = merge_start(total, high);
    for (size_t i = 0; i < 8; i += 2)
        h += multiply_fold(accumulators[i / 4][i % 4] ^ read64(key + 8 * i),
                           accumulators[i / 4][i % 4 + 1] ^ read64(key + 8 * i + 8));
    h = swap64(xxh3_avalanche(h));
    memcpy(output, &h, sizeof h);
}

void xxh3_part(const struct hash_call *h, const char *message, uint64_t length, char *output,
               struct means means)
{
    u64 keys[XXH3_KEYS];
    lanes accumulators[2];
    for (u32 i = 0; i < XXH3_KEYS; i++)
        keys[i] = seeded_key(i, join(h->setup.key[0], h->setup.key[1]));
    const char *secret = (const char *)keys;
    memcpy(accumulators, h->before ? h->state : xxh3_start, sizeof accumulators);
    uint64_t blocks = (length - !h->goes_on) / XXH3_BLOCK_BYTES, done = blocks * XXH3_BLOCK_BYTES;
    if (means.avx2)
        absorb_avx2(accumulators, message, blocks, secret);
    else
        absorb(accumulators, message, blocks, secret, multiply_plainly);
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
