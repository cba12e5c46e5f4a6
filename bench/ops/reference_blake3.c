/* BLAKE3 as its specification defines it: a tree, from the root down. */
#include "reference_hash.h"

#include "base/numbers.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK 64
#define CHUNK 1024
#define BRANCH MIB /* subtrees of this size are hashed ahead, on all cores */

enum {
    CHUNK_START = 1,
    CHUNK_END = 2,
    PARENT = 4,
    ROOT = 8,
    KEYED_HASH = 16
};

struct chain {
    uint32_t words[8];
};

static const struct chain initial = {{0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                      0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};

struct tree {
    const uint8_t *data;
    uint64_t period;
    struct chain key;
    uint32_t flags;
    struct chain *branches; /* NULL, or the values of all the whole ones */
};

static uint32_t rotate_right(uint32_t x, unsigned bits)
{
    return x >> bits | x << (32 - bits);
}

static inline void mix(uint32_t *v, size_t a, size_t b, size_t c, size_t d, uint32_t x, uint32_t y)
{
    v[a] += v[b] + x, v[d] = rotate_right(v[d] ^ v[a], 16);
    v[c] += v[d], v[b] = rotate_right(v[b] ^ v[c], 12);
    v[a] += v[b] + y, v[d] = rotate_right(v[d] ^ v[a], 8);
    v[c] += v[d], v[b] = rotate_right(v[b] ^ v[c], 7);
}

static struct chain compress(struct chain h, const uint32_t *block, uint64_t counter,
                             uint32_t length, uint32_t flags)
{
    static const uint8_t permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
    uint32_t m[16], v[16] = {[12] = (uint32_t)counter, (uint32_t)(counter >> 32), length, flags};
    memcpy(v, h.words, sizeof h.words);
    memcpy(v + 8, initial.words, 4 * sizeof *v);
    memcpy(m, block, sizeof m);
#pragma GCC unroll 7
    for (int round = 0; round < 7; round++) {
        mix(v, 0, 4, 8, 12, m[0], m[1]);
        mix(v, 1, 5, 9, 13, m[2], m[3]);
        mix(v, 2, 6, 10, 14, m[4], m[5]);
        mix(v, 3, 7, 11, 15, m[6], m[7]);
        mix(v, 0, 5, 10, 15, m[8], m[9]);
        mix(v, 1, 6, 11, 12, m[10], m[11]);
        mix(v, 2, 7, 8, 13, m[12], m[13]);
        mix(v, 3, 4, 9, 14, m[14], m[15]);
        uint32_t before[16];
        memcpy(before, m, sizeof m);
#pragma GCC unroll 16
        for (size_t i = 0; i < 16; i++)
            m[i] = before[permutation[i]];
    }
    for (size_t i = 0; i < 8; i++)
        h.words[i] = v[i] ^ v[i + 8];
    return h;
}

static void load_words(const uint8_t *bytes, size_t count, uint32_t *words)
{
    for (size_t i = 0; i < count; i++, bytes += 4)
        words[i] = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static struct chain hash_chunk(const struct tree *tree, uint64_t start, uint64_t length,
                               uint32_t root)
{
    uint8_t padded[CHUNK] = {0};
    memcpy(padded, tree->data + start % tree->period, length);
    struct chain h = tree->key;
    for (uint64_t at = 0; at == 0 || at < length; at += BLOCK) {
        uint32_t block[16];
        load_words(padded + at, 16, block);
        uint32_t flags =
            (at == 0 ? CHUNK_START : 0) | (at + BLOCK >= length ? CHUNK_END | root : 0);
        h = compress(h, block, start / CHUNK, (uint32_t)min_u64(BLOCK, length - at),
                     tree->flags | flags);
    }
    return h;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the length */
static struct chain hash_subtree(const struct tree *tree, uint64_t start, uint64_t length,
                                 uint32_t root)
{
    if (length <= CHUNK)
        return hash_chunk(tree, start, length, root);
    if (length == BRANCH && tree->branches)
        return tree->branches[start / BRANCH];
    uint64_t left = CHUNK;
    while (2 * left < length)
        left *= 2;
    struct chain children[2] = {hash_subtree(tree, start, left, 0),
                                hash_subtree(tree, start + left, length - left, 0)};
    uint32_t block[16];
    memcpy(block, children, sizeof block);
    return compress(tree->key, block, 0, BLOCK, tree->flags | PARENT | root);
}

static void hash_branch(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct tree *tree = user;
    struct tree from_scratch = *tree;
    from_scratch.branches = NULL;
    tree->branches[task] = hash_subtree(&from_scratch, task * BRANCH, BRANCH, 0);
}

void reference_blake3(const uint8_t *key, const uint8_t *data, uint64_t period, uint64_t length,
                      uint8_t *digest)
{
    struct tree tree = {data, period, initial, key ? KEYED_HASH : 0, NULL};
    if (key)
        load_words(key, 8, tree.key.words);
    if (length >= 2 * BRANCH)
        tree.branches = calloc(length / BRANCH, sizeof *tree.branches);
    if (tree.branches)
        os_parallel_for(length / BRANCH, os_cpu_count(), hash_branch, &tree);
    struct chain root = hash_subtree(&tree, 0, length, ROOT);
    free(tree.branches);
    for (size_t i = 0; i < sizeof root.words; i++)
        digest[i] = (uint8_t)(root.words[i / 4] >> 8 * (i % 4));
}
