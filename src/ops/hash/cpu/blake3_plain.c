/* BLAKE3 in vectors of 16 bytes, as SSE2 and NEON have. */
#include "ops/hash/cpu/blake3.h"
#include "ops/hash/dialect.h"

#include <string.h>

#define TARGET
#define LANES 4
#define IN_EACH_QUAD(a, b, c, d) a, b, c, d

typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));

FUNCTION void load_quads(lanes *to, const char *const *blocks, size_t at)
{
    memcpy(to, blocks[0] + at, sizeof *to);
}

#include "ops/hash/cpu/blake3_lanes.h"

const struct blake3_vectors blake3_plain = {LANES, hash_nodes};
