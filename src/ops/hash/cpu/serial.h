/* A serial hash's steps on host memory. Its header comes first. */
#include <string.h>

static void absorb_blocks(u32 *state, const char *blocks, uint64_t count)
{
    u32 local[STATE_WORDS], block[BLOCK_WORDS];
    memcpy(local, state, sizeof local);
    for (uint64_t i = 0; i < count; i++) {
        memcpy(block, blocks + i * sizeof block, sizeof block);
        absorb(local, block);
    }
    memcpy(state, local, sizeof local);
}

static void finish_rest(const struct hash_setup *setup, u32 *state, const char *rest, uint64_t size,
                        uint64_t total)
{
    u32 block[BLOCK_WORDS] = {0};
    memcpy(block, rest, size);
    finish(*setup, state, block, (u32)size, total);
}
