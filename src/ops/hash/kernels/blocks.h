/* One thread's way to read BLOCK_WORDS of a message. */

#define BLOCK_BYTES (4u * BLOCK_WORDS)

/* The first `size` bytes, at any alignment, and then zeros. */
FUNCTION void read_bytes(STRUCT hash_job job, u32 at, u32 size, INOUT u32 block[BLOCK_WORDS])
{
    u32 last = (at + size - 1u) / 4u, word = size != 0u ? DATA_WORDS(job)[at / 4u] : 0u;
    UNROLL
    for (u32 i = 0u; i < BLOCK_WORDS; i++) {
        u32 next = size != 0u ? DATA_WORDS(job)[smaller(at / 4u + i + 1u, last)] : 0u;
        u32 mask = i < size / 4u ? ~0u : i == size / 4u ? (1u << size % 4u * 8u) - 1u : 0u;
        block[i] = funnel(word, next, at % 4u * 8u) & mask;
        word = next;
    }
}

FUNCTION void put_vector(u32x4 vector, u32 index, INOUT u32 block[BLOCK_WORDS])
{
    block[4u * index] = vector.x;
    block[4u * index + 1u] = vector.y;
    block[4u * index + 2u] = vector.z;
    block[4u * index + 3u] = vector.w;
}

FUNCTION void read_block(STRUCT hash_job job, u32 at, u32 size, INOUT u32 block[BLOCK_WORDS])
{
    bool whole = size == BLOCK_BYTES, of_vectors = BLOCK_BYTES % 16u == 0u;
    if (whole && of_vectors && at % 16u == 0u) {
        UNROLL
        for (u32 i = 0u; i < BLOCK_WORDS / 4u; i++)
            put_vector(DATA_VECTORS(job)[at / 16u + i], i, block);
    } else if (whole && !of_vectors && at % 8u == 0u) {
        UNROLL
        for (u32 i = 0u; i < BLOCK_WORDS / 2u; i++) {
            u64 pair = DATA_PAIRS(job)[at / 8u + i];
            block[2u * i] = low_word(pair);
            block[2u * i + 1u] = high_word(pair);
        }
    } else {
        read_bytes(job, at, size, block);
    }
}
