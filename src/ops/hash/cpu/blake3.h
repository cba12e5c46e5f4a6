/* Between BLAKE3's trees on the host and the vectors that hash their nodes. */
#ifndef PK_HASH_CPU_BLAKE3_H
#define PK_HASH_CPU_BLAKE3_H

#include "ops/hash/cpu/cpu.h"

#define BLAKE3_BLOCK_BYTES 64
#define BLAKE3_MOST_LANES 8

struct value {
    u32 words[8];
};

/* A chunk, or a parent, whose bytes are two values. */
struct node {
    const char *bytes;
    uint64_t counter;
    u32 size;
    bool is_parent, is_root;
    struct value *value; /* is set after all nodes of the same call have been read */
};

struct blake3_vectors {
    unsigned lanes;
    /* From one node to one for each lane. It takes as long as the longest. */
    void (*hash_nodes)(const struct hash_setup *setup, const struct node *nodes, unsigned count);
};

extern const struct blake3_vectors blake3_plain, blake3_avx2;

#endif
