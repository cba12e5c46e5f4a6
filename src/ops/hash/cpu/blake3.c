/* BLAKE3 on vectors, whose lanes are eight chunks or eight parents. Threads share out the twigs of
 * a long message. */
#include "ops/hash/cpu/cpu.h"
#include "ops/hash/dialect.h"

#include <string.h>

#define LANES 8
typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));
#define WORD lanes
#include "ops/hash/kernels/blake3_math.h"

#define BLOCK_BYTES 64
#define TWIG_CHUNKS 128
#define TWIG_BYTES ((uint64_t)TWIG_CHUNKS * BLAKE3_CHUNK_BYTES)
#define PART_TWIGS 512
#define TWIGS_PER_THREAD 8

struct value {
    u32 words[8];
};

/* Up to LANES inputs, `pitch` apart, of which only the last may be shorter. */
struct inputs {
    const char *bytes;
    uint64_t size, pitch;
    uint64_t counter; /* of the first chunk */
    u32 root;         /* the flag, or 0 */
};

/* Sets block `index` of every input, and marks the lanes that have one. */
FUNCTION void gather(const struct inputs *in, uint64_t index, lanes *block, lanes *tail,
                     lanes *live)
{
    bool parents = in->pitch == BLOCK_BYTES;
    for (unsigned lane = 0; lane < LANES; lane++) {
        uint64_t start = lane * in->pitch, at = start + index * BLOCK_BYTES;
        uint64_t left = at < in->size ? min_u64(in->size, start + in->pitch) - at : 0;
        u32 words[16] = {0};
        if (left >= BLOCK_BYTES)
            memcpy(words, in->bytes + at, BLOCK_BYTES);
        else if (left)
            memcpy(words, in->bytes + at, left);
        UNROLL
        for (unsigned i = 0; i < 16; i++)
            block[i][lane] = words[i];
        u32 end = (parents ? BLAKE3_PARENT : BLAKE3_CHUNK_END) | in->root;
        tail[0][lane] = parents ? 0 : low_word(in->counter + lane);
        tail[1][lane] = parents ? 0 : high_word(in->counter + lane);
        tail[2][lane] = (u32)min_u64(left, BLOCK_BYTES);
        tail[3][lane] =
            (parents || index ? 0 : BLAKE3_CHUNK_START) | (left <= BLOCK_BYTES ? end : 0);
        (*live)[lane] = left || !index ? UINT32_MAX : 0;
    }
}

FUNCTION void hash_inputs(const struct hash_setup *setup, const struct inputs *in,
                          struct value *out)
{
    lanes value[8], next[8], block[16], tail[4], live = {0};
    for (unsigned i = 0; i < 8; i++)
        value[i] = (lanes){0} | setup->key[i];
    uint64_t blocks = max_u64(divide_up(min_u64(in->size, in->pitch), BLOCK_BYTES), 1);
    for (uint64_t index = 0; index < blocks; index++) {
        gather(in, index, block, tail, &live);
        tail[3] |= blake3_mode(*setup);
        memcpy(next, value, sizeof next);
        blake3_compress(next, block, tail);
        for (unsigned i = 0; i < 8; i++)
            value[i] ^= (value[i] ^ next[i]) & live;
    }
    for (unsigned lane = 0; lane < LANES && (!lane || lane * in->pitch < in->size); lane++)
        for (unsigned i = 0; i < 8; i++)
            out[lane].words[i] = value[i][lane];
}

static void hash_inputs_plainly(const struct hash_setup *setup, const struct inputs *in,
                                struct value *out)
{
    hash_inputs(setup, in, out);
}

static OS_TARGET_AVX2 void hash_inputs_avx2(const struct hash_setup *setup, const struct inputs *in,
                                            struct value *out)
{
    hash_inputs(setup, in, out);
}

/* A part of a message, which is a subtree. */
struct tree {
    const struct hash_setup *setup;
    void (*hash_inputs)(const struct hash_setup *, const struct inputs *, struct value *);
    const char *bytes;
    uint64_t size, before;
    u32 root;
    struct value twigs[PART_TWIGS];
};

/* Any number of inputs. `out` may be where they are. */
static void hash_all(const struct tree *tree, struct inputs in, struct value *out)
{
    for (uint64_t step = LANES * in.pitch;; in.size -= step, in.bytes += step, out += LANES) {
        tree->hash_inputs(tree->setup, &in, out);
        in.counter += LANES;
        if (in.size <= step)
            return;
    }
}

/* Leaves their subtree's value in the first. */
static void join_values(const struct tree *tree, struct value *values, uint64_t count, u32 root)
{
    for (; count > 1; count = divide_up(count, 2)) {
        struct inputs pairs = {(const char *)values, count / 2 * BLOCK_BYTES, BLOCK_BYTES, 0,
                               count == 2 ? root : 0};
        hash_all(tree, pairs, values);
        if (count % 2)
            values[count / 2] = values[count - 1];
    }
}

static void hash_twig(void *user, uint64_t twig, unsigned worker)
{
    (void)worker;
    struct tree *tree = user;
    uint64_t start = twig * TWIG_BYTES, size = min_u64(tree->size - start, TWIG_BYTES);
    uint64_t count = divide_up(size, BLAKE3_CHUNK_BYTES);
    u32 root = tree->size <= TWIG_BYTES ? tree->root : 0;
    struct value values[TWIG_CHUNKS];
    struct inputs chunks = {tree->bytes + start, size, BLAKE3_CHUNK_BYTES,
                            (tree->before + start) / BLAKE3_CHUNK_BYTES, count <= 1 ? root : 0};
    hash_all(tree, chunks, values);
    join_values(tree, values, count, root);
    tree->twigs[twig] = values[0];
}

/* As join_carried() in the kernel. The result is in the first twig. */
static void join_carried(struct tree *tree, struct value *carried, bool goes_on)
{
    uint64_t held = tree->before / BLAKE3_CHUNK_BYTES;
    unsigned level = goes_on ? (unsigned)__builtin_ctzll(tree->size / BLAKE3_CHUNK_BYTES) : 0;
    for (; goes_on ? held >> level & 1 : held >> level; level++) {
        if (!(held >> level & 1))
            continue;
        tree->twigs[1] = tree->twigs[0];
        tree->twigs[0] = carried[level];
        join_values(tree, tree->twigs, 2, !goes_on && held >> level == 1 ? BLAKE3_ROOT : 0);
    }
    if (goes_on)
        carried[level] = tree->twigs[0];
}

void blake3_message(const struct hash_call *h, const char *message, uint64_t length, char *output,
                    struct means means)
{
    struct value carried[MAX_STATE_BYTES / sizeof(struct value)];
    if (h->before)
        memcpy(carried, h->state, sizeof carried);
    struct tree tree; /* too large to clear for each short message */
    tree.setup = &h->setup;
    tree.hash_inputs = means.avx2 ? hash_inputs_avx2 : hash_inputs_plainly;
    uint64_t done = 0;
    do {
        tree.bytes = message + done;
        tree.before = h->before + done;
        tree.size = hash_next_part(h, tree.before, length - done, PART_TWIGS * TWIG_BYTES);
        done += tree.size;
        bool goes_on = h->goes_on || done < length;
        tree.root = !tree.before && !goes_on ? BLAKE3_ROOT : 0;
        uint64_t twigs = max_u64(divide_up(tree.size, TWIG_BYTES), 1);
        unsigned threads = (unsigned)min_u64(means.threads, 1 + twigs / TWIGS_PER_THREAD);
        if (twigs > 1)
            os_parallel_for(twigs, threads, hash_twig, &tree);
        else
            hash_twig(&tree, 0, 0);
        join_values(&tree, tree.twigs, twigs, tree.root);
        join_carried(&tree, carried, goes_on);
    } while (done < length);
    memcpy(output, h->goes_on ? carried : tree.twigs, hash_output_bytes(h));
    if (h->goes_on)
        hash_tidy_state(h, output);
}
