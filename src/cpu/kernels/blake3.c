/* Hashes one BLAKE3 node in each lane of a vector. */
#include "cpu/kernels/level.h"

#include "ops/hash/cpu/blake3.h"
#include "ops/hash/dialect.h"

/* AVX2 cannot rotate, but by whole bytes that is one shuffle, in place of two shifts and an or. */
#ifdef LEVEL_AVX2
#define TURNED(lane, by)                                                                           \
    4 * (lane) + (by), 4 * (lane) + ((by) + 1) % 4, 4 * (lane) + ((by) + 2) % 4,                   \
        4 * (lane) + ((by) + 3) % 4
#define TURNED_QUAD(q, by) TURNED(0, by), TURNED(1, by), TURNED(2, by), TURNED(3, by)
typedef uint8_t vbyte __attribute__((vector_size(sizeof(vword))));
#define ROTATE_BYTES(v, by)                                                                        \
    (vword) _mm256_shuffle_epi8((__m256i)(v), (__m256i)(vbyte){EACH_QUAD(TURNED_QUAD, by)})
#undef ROTATE_RIGHT
#define ROTATE_RIGHT(v, by)                                                                        \
    ((by) == 8    ? ROTATE_BYTES(v, 1)                                                             \
     : (by) == 16 ? ROTATE_BYTES(v, 2)                                                             \
                  : (v) >> (by) | (v) << (32u - (by)))
#endif

#define WORD vword
#include "ops/hash/kernels/blake3_math.h"

/* To the chunk that the same lane takes next. A CPU is slow to follow so many short streams. */
#define PREFETCH_BYTES ((size_t)LANES * BLAKE3_CHUNK_BYTES)

/* words[i] gets word i of each lane's block. */
FUNCTION void load_words(vword *words, const char *const *blocks, size_t at)
{
    UNROLL
    for (size_t first = 0; first < 16; first += 4)
        load_columns(blocks, at + first * sizeof(u32), words + first);
}

FUNCTION void store_values(vword *value, const struct blake3_node *nodes, unsigned count)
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
    vword counter_low, counter_high, size, first_flags, last_flags;
    const char *bytes[LANES];
    u32 shortest, longest;
};

FUNCTION void arrange(struct columns *c, const struct blake3_node *nodes, unsigned count)
{
    *c = (struct columns){.shortest = UINT32_MAX};
    UNROLL
    for (unsigned lane = 0; lane < LANES; lane++) {
        const struct blake3_node *node = &nodes[lane < count ? lane : 0];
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
FUNCTION void load_ragged_words(vword *words, const struct columns *c, u32 at)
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

static void hash_any_nodes(const struct hash_setup *setup, const struct blake3_node *nodes,
                           unsigned count)
{
    struct columns c;
    arrange(&c, nodes, count);
    vword value[8], before[8], words[16];
    UNROLL
    for (unsigned i = 0; i < 8; i++)
        before[i] = value[i] = (vword){0} | setup->key[i];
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
        vint left = (vint)(c.size - at);
        vword last = (vword)(left <= BLAKE3_BLOCK_BYTES);
        vword tail[4] = {c.counter_low, c.counter_high,
                         (last & (vword)left) | (~last & BLAKE3_BLOCK_BYTES),
                         (last & c.last_flags) | blake3_mode(*setup)};
        if (!at)
            tail[3] |= c.first_flags;
        blake3_compress(value, words, tail);
        if (ragged && at) {
            vword ended = (vword)(left <= 0);
            UNROLL
            for (unsigned i = 0; i < 8; i++)
                value[i] ^= (value[i] ^ before[i]) & ended;
        }
    }
    store_values(value, nodes, count);
}

#ifdef BLAKE3_HASH_MANY
/* BLAKE3's own, from its blake3_impl.h. */
void BLAKE3_HASH_MANY(const char *const *inputs, size_t count, size_t blocks, const u32 key[8],
                      uint64_t counter, bool increments, uint8_t flags, uint8_t first_flags,
                      uint8_t last_flags, struct value *values);

/* It takes only parents, or whole chunks that follow each other. False if these are neither. */
static bool hash_alike_nodes(const struct hash_setup *setup, const struct blake3_node *nodes)
{
    const bool parents = nodes->is_parent;
    const u32 size = parents ? BLAKE3_BLOCK_BYTES : BLAKE3_CHUNK_BYTES;
    const char *inputs[LANES];
    for (size_t i = 0; i < LANES; i++) {
        if (nodes[i].is_root || nodes[i].is_parent != parents || nodes[i].size != size ||
            nodes[i].counter != (parents ? 0 : nodes->counter + i))
            return false;
        inputs[i] = nodes[i].bytes;
    }
    struct value values[LANES];
    BLAKE3_HASH_MANY(inputs, LANES, size / BLAKE3_BLOCK_BYTES, setup->key, nodes->counter, !parents,
                     (uint8_t)(blake3_mode(*setup) | (parents ? BLAKE3_PARENT : 0)),
                     parents ? 0 : BLAKE3_CHUNK_START, parents ? 0 : BLAKE3_CHUNK_END, values);
    for (size_t i = 0; i < LANES; i++)
        *nodes[i].value = values[i];
    return true;
}
#endif

void AT_LEVEL(blake3_nodes)(const struct hash_setup *setup, const struct blake3_node *nodes,
                            unsigned count)
{
#ifdef BLAKE3_HASH_MANY
    if (count == LANES && hash_alike_nodes(setup, nodes))
        return;
#endif
    hash_any_nodes(setup, nodes, count);
}
