/* Hashes one BLAKE3 node in each lane of a vector. The file that includes this defines `lanes`,
 * LANES, TARGET and these, in which a quad is four lanes:
 *
 * IN_EACH_QUAD(a, b, c, d)    indices that shuffle each quad of two vectors; 4 to 7 are the
 * second's load_quads(to, blocks, at)  fills quad i with the 16 bytes at blocks[4 * i] + at */
#define WORD lanes
#include "ops/hash/kernels/blake3_math.h"

/* To the chunk that the same lane takes next. A CPU is slow to follow so many short streams. */
#define PREFETCH_BYTES ((size_t)LANES * BLAKE3_CHUNK_BYTES)

typedef int32_t signed_lanes __attribute__((vector_size(sizeof(lanes))));

#define SHUFFLE(x, y, a, b, c, d) OS_SHUFFLE(x, y, IN_EACH_QUAD(a, b, c, d))

/* Each quad of the four vectors is a matrix. */
FUNCTION void transpose_quads(lanes *v)
{
    lanes low01 = SHUFFLE(v[0], v[1], 0, 4, 1, 5), high01 = SHUFFLE(v[0], v[1], 2, 6, 3, 7);
    lanes low23 = SHUFFLE(v[2], v[3], 0, 4, 1, 5), high23 = SHUFFLE(v[2], v[3], 2, 6, 3, 7);
    v[0] = SHUFFLE(low01, low23, 0, 1, 4, 5);
    v[1] = SHUFFLE(low01, low23, 2, 3, 6, 7);
    v[2] = SHUFFLE(high01, high23, 0, 1, 4, 5);
    v[3] = SHUFFLE(high01, high23, 2, 3, 6, 7);
}

/* words[i] gets word i of each lane's block. */
FUNCTION void load_words(lanes *words, const char *const *blocks, size_t at)
{
    UNROLL
    for (size_t first = 0; first < 16; first += 4) {
        UNROLL
        for (size_t i = 0; i < 4; i++)
            load_quads(&words[first + i], blocks + i, at + first * sizeof(u32));
        transpose_quads(&words[first]);
    }
}

FUNCTION void store_values(lanes *value, const struct node *nodes, unsigned count)
{
    transpose_quads(value);
    transpose_quads(value + 4);
    for (size_t lane = 0; lane < count; lane++)
        for (size_t half = 0; half < 8; half += 4)
            memcpy(nodes[lane].value->words + half,
                   (const char *)&value[half + lane % 4] + lane / 4 * VECTOR_BYTES, VECTOR_BYTES);
}

/* The nodes, by lane. Spare lanes repeat the first. */
struct columns {
    lanes counter_low, counter_high, size, first_flags, last_flags;
    const char *bytes[LANES];
    u32 shortest, longest;
};

FUNCTION void arrange(struct columns *c, const struct node *nodes, unsigned count)
{
    *c = (struct columns){.shortest = UINT32_MAX};
    UNROLL
    for (unsigned lane = 0; lane < LANES; lane++) {
        const struct node *node = &nodes[lane < count ? lane : 0];
        c->bytes[lane] = node->bytes;
        c->counter_low[lane] = low_word(node->counter);
        c->counter_high[lane] = high_word(node->counter);
        c->size[lane] = node->size;
        c->first_flags[lane] = node->is_parent ? 0 : BLAKE3_CHUNK_START;
        c->last_flags[lane] = (node->is_parent ? BLAKE3_PARENT : BLAKE3_CHUNK_END) |
                              (node->is_root ? BLAKE3_ROOT : 0);
        c->shortest = smaller(c->shortest, node->size);
        c->longest = node->size > c->longest ? node->size : c->longest;
    }
}

/* For blocks that some lanes have only in part, or not at all. */
FUNCTION void load_ragged_words(lanes *words, const struct columns *c, u32 at)
{
    char padded[LANES][BLAKE3_BLOCK_BYTES];
    const char *blocks[LANES];
    for (unsigned lane = 0; lane < LANES; lane++) {
        u32 left = c->size[lane] - smaller(at, c->size[lane]);
        blocks[lane] = left >= BLAKE3_BLOCK_BYTES ? c->bytes[lane] + at : padded[lane];
        memset(padded[lane], 0, BLAKE3_BLOCK_BYTES);
        if (left && left < BLAKE3_BLOCK_BYTES)
            memcpy(padded[lane], c->bytes[lane] + at, left);
    }
    load_words(words, blocks, 0);
}

static TARGET void hash_nodes(const struct hash_setup *setup, const struct node *nodes,
                              unsigned count)
{
    struct columns c;
    arrange(&c, nodes, count);
    lanes value[8], before[8], words[16];
    UNROLL
    for (unsigned i = 0; i < 8; i++)
        before[i] = value[i] = (lanes){0} | setup->key[i];
    /* An empty chunk has one block. */
    for (u32 at = 0; !at || at < c.longest; at += BLAKE3_BLOCK_BYTES) {
        bool ragged = at + BLAKE3_BLOCK_BYTES > c.shortest;
        if (ragged) {
            load_ragged_words(words, &c, at);
            memcpy(before, value, sizeof before);
        } else {
            load_words(words, c.bytes, at);
            UNROLL
            for (unsigned lane = 0; lane < LANES; lane++)
                __builtin_prefetch(c.bytes[lane] + at + PREFETCH_BYTES);
        }
        signed_lanes left = (signed_lanes)(c.size - at);
        lanes last = (lanes)(left <= BLAKE3_BLOCK_BYTES);
        lanes tail[4] = {c.counter_low, c.counter_high,
                         (last & (lanes)left) | (~last & BLAKE3_BLOCK_BYTES),
                         (last & c.last_flags) | blake3_mode(*setup)};
        if (!at)
            tail[3] |= c.first_flags;
        blake3_compress(value, words, tail);
        if (ragged && at) {
            lanes ended = (lanes)(left <= 0);
            UNROLL
            for (unsigned i = 0; i < 8; i++)
                value[i] ^= (value[i] ^ before[i]) & ended;
        }
    }
    store_values(value, nodes, count);
}
