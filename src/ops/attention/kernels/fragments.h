/* What a thread holds in attention on NVIDIA's matrix units; valid as CUDA and OpenCL C. A warp has
 * STRIPS strips of 16 rows. In each, a thread has two rows, 8 apart, and two of every eight
 * columns. The floats are held as their bits. */
#include "ops/attention/kernels/notes.h"

#define GROUP_THREADS (32u * WARPS)
#define TILE_ROWS (16u * STRIPS * WARPS)

/* Keys and values lie in panels of up to 64 columns, whose vectors are swizzled as wgmma reads
 * them. That also keeps ldmatrix from meeting a bank twice. */
#define PANEL_ROW_BYTES (SIZE < 64u ? 64u : 128u)
#define PANEL_VECTORS (PANEL_ROW_BYTES / 16u)
#define STAGE_SIZE (2u * SIZE * KEYS_AT_ONCE)

struct fragments {
    u32 queries[STRIPS][SIZE / 4u], weights[STRIPS][KEYS_AT_ONCE / 4u];
    u32 logits[STRIPS][KEYS_AT_ONCE / 2u], sums[STRIPS][SIZE / 2u];
    float tops[STRIPS][2], totals[STRIPS][2], factors[STRIPS][2];
};

FUNCTION u32 place_in_stage(u32 key, u32 vector)
{
    u32 swizzle = SIZE < 64u ? key / 2u % 4u : key % 8u;
    return (vector / PANEL_VECTORS * KEYS_AT_ONCE + key) * PANEL_ROW_BYTES +
           (vector % PANEL_VECTORS ^ swizzle) * 16u;
}
