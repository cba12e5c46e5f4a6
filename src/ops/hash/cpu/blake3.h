/* Between BLAKE3's trees on the host and the vectors that hash their nodes. */
#ifndef PK_HASH_CPU_BLAKE3_H
#define PK_HASH_CPU_BLAKE3_H

#include "ops/hash/cpu/cpu.h"

#define BLAKE3_BLOCK_BYTES 64
#define BLAKE3_MOST_LANES 16

struct value {
    u32 words[8];
};

/* A chunk, or a parent, whose bytes are two values. */
struct blake3_node {
    const char *bytes;
    uint64_t counter;
    u32 size;
    bool is_parent, is_root;
    struct value *value; /* is set after all nodes of the same call have been read */
};

#endif
