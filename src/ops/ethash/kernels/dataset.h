/* The dataset, one item of 64 bytes for each thread: a Keccak, 256 dependent reads of the light
 * cache, and another Keccak. Threads exchange nothing.
 *
 * The including file provides `cache` and `dataset`, both of u32x4. Where they are not global,
 * MEMORY_PARAMETERS declares them and MEMORY passes them on, each with a comma at its end. */
#include "ops/ethash/kernels/steps.h"

/* With `first`, the words become the cache's item. */
FUNCTION void take_parent(MEMORY_PARAMETERS INOUT u32 words[24], u32 parent, bool first)
{
    UNROLL
    for (u32 i = 0u; i < 16u; i += 4u) {
        u32x4 part = cache[4u * parent + i / 4u];
        words[i] = first ? part.x : fnv(words[i], part.x);
        words[i + 1u] = first ? part.y : fnv(words[i + 1u], part.y);
        words[i + 2u] = first ? part.z : fnv(words[i + 2u], part.z);
        words[i + 3u] = first ? part.w : fnv(words[i + 3u], part.w);
    }
}

/* An index that is not constant would move the words out of their registers. */
FUNCTION u32 word_at(u32 words[24], u32 index)
{
    u32 word = 0u;
    UNROLL
    for (u32 i = 0u; i < 16u; i++)
        word |= words[i] & (i == index ? ~0u : 0u);
    return word;
}

FUNCTION void build_item(MEMORY_PARAMETERS STRUCT ethash_dataset_args args)
{
    u32 item = group_index(args.first_group) * ETHASH_DATASET_THREADS + thread_index();
    if (item >= args.items)
        return;
    u32 words[24];
    take_parent(MEMORY words, reduce(item, args.cache_items), true);
    words[0] ^= item;
    /* As a loop, so that the Keccak is compiled once. */
    ROLLED
    for (u32 pass = 0u; pass < 2u; pass++) {
        keccak512(words, 16u);
        ROLLED
        for (u32 parent = pass * ETHASH_PARENTS; parent < ETHASH_PARENTS; parent++) {
            u32 choice = fnv(item ^ parent, word_at(words, parent % 16u));
            take_parent(MEMORY words, reduce(choice, args.cache_items), false);
        }
    }
    UNROLL
    for (u32 i = 0u; i < 16u; i += 4u)
        dataset[4u * item + i / 4u] = four(words[i], words[i + 1u], words[i + 2u], words[i + 3u]);
}
