/* BLAKE3 in vectors of 32 bytes, whose halves AVX2 shuffles each by itself. */
#include "ops/hash/cpu/blake3.h"
#include "ops/hash/dialect.h"

#include <string.h>

#define TARGET OS_TARGET_AVX2
#define LANES 8
#define IN_QUAD(quad, i) (4 * (quad) + (i) % 4 + (i) / 4 * LANES)
#define IN_EACH_QUAD(a, b, c, d)                                                                   \
    IN_QUAD(0, a), IN_QUAD(0, b), IN_QUAD(0, c), IN_QUAD(0, d), IN_QUAD(1, a), IN_QUAD(1, b),      \
        IN_QUAD(1, c), IN_QUAD(1, d)

typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));
typedef u32 quad __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t lane_bytes __attribute__((vector_size(sizeof(lanes))));

FUNCTION void load_quads(lanes *to, const char *const *blocks, size_t at)
{
    quad low, high;
    memcpy(&low, blocks[0] + at, sizeof low);
    memcpy(&high, blocks[4] + at, sizeof high);
    *to = OS_JOIN_FOURS(lanes, low, high);
}

/* A rotation by whole bytes is one shuffle, in place of two shifts and an or. */
#define TURNED(lane, by)                                                                           \
    4 * (lane) + (by), 4 * (lane) + ((by) + 1) % 4, 4 * (lane) + ((by) + 2) % 4,                   \
        4 * (lane) + ((by) + 3) % 4
#define ROTATE_BYTES(v, by)                                                                        \
    (lanes)                                                                                        \
        OS_SHUFFLE((lane_bytes)(v), (lane_bytes)(v), TURNED(0, by), TURNED(1, by), TURNED(2, by),  \
                   TURNED(3, by), TURNED(4, by), TURNED(5, by), TURNED(6, by), TURNED(7, by))

#undef ROTATE_RIGHT
#define ROTATE_RIGHT(v, by)                                                                        \
    ((by) == 8    ? ROTATE_BYTES(v, 1)                                                             \
     : (by) == 16 ? ROTATE_BYTES(v, 2)                                                             \
                  : (v) >> (by) | (v) << (32u - (by)))

#include "ops/hash/cpu/blake3_lanes.h"

const struct blake3_vectors blake3_avx2 = {LANES, hash_nodes};
