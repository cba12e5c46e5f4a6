/* xxHash picks its own vector code by the compiler's flags. Its public functions keep the
 * accumulators to themselves, and a GPU must be able to take those over. */
#include "cpu/kernels/level.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define BLOCK_STRIPES 16
#define PREFETCH_BYTES 512

void AT_LEVEL(xxh3_blocks)(uint64_t *accumulators, const char *blocks, uint64_t count,
                           const char *secret)
{
    _Alignas(64) uint64_t sums[8];
    memcpy(sums, accumulators, sizeof sums);
    for (; count; count--) {
        UNROLLED
        for (size_t i = 0; i < BLOCK_STRIPES; i++, blocks += XXH_STRIPE_LEN) {
            __builtin_prefetch(blocks + PREFETCH_BYTES);
            XXH3_accumulate_512(sums, blocks, secret + i * XXH_SECRET_CONSUME_RATE);
        }
        XXH3_scrambleAcc(sums, secret + XXH_SECRET_DEFAULT_SIZE - XXH_STRIPE_LEN);
    }
    memcpy(accumulators, sums, sizeof sums);
}
