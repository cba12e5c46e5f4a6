/* BLAKE3 as a tree, whose unit of work is a chunk of 1 KiB.
 *
 * CHUNKS   A thread hashes one chunk, of whichever message, into that chunk's slot.
 * PARENTS  A thread joins up to four subtrees, into the slot of their first chunk. The host repeats
 *          this, two levels at a time, for the messages that are long enough.
 * CARRY    For a message in parts, each of which is a subtree: one thread joins it with those
 * before, which are carried in one slot for each level.
 *
 * Whoever computes a root stores it as the digest. */
#define WORD u32
#define BLOCK_WORDS 16u
#include "ops/hash/kernels/blake3_math.h"
#include "ops/hash/kernels/messages.h"

#include "ops/hash/kernels/blocks.h"

#define FIRST_SLOT (CARRIED_VECTORS / 2u)

FUNCTION bool is_whole(STRUCT hash_job job)
{
    return !resumes(job) && job.args.goes_on == 0u;
}

FUNCTION u32 chunks_of(STRUCT span message)
{
    return message.size == 0u ? 1u : divide_up(message.size, BLAKE3_CHUNK_BYTES);
}

FUNCTION void keep(STRUCT hash_job job, STRUCT span message, u32 slot, bool root,
                   INOUT u32 value[8])
{
    if (root) {
        UNROLL
        for (u32 i = 0u; i < 8u; i++)
            DIGESTS(job)[job.args.digest_offset + 8u * message.digest + i] = value[i];
    } else {
        STATE_AS_VECTORS(job)[2u * slot] = four(value[0], value[1], value[2], value[3]);
        STATE_AS_VECTORS(job)[2u * slot + 1u] = four(value[4], value[5], value[6], value[7]);
    }
}

FUNCTION void hash_chunk(STRUCT hash_job job)
{
    STRUCT share own = share_of(job, global_index(job), 0u);
    if (own.index >= chunks_of(own.message))
        return;
    bool root = is_whole(job) && chunks_of(own.message) == 1u;
    u64 counter = add64(shift_right64(bytes_before(job), 10u), join(own.index, 0u));
    u32 offset = own.index * BLAKE3_CHUNK_BYTES, at = own.message.start + offset;
    u32 left = smaller(own.message.size - offset, BLAKE3_CHUNK_BYTES);
    u32 value[8], block[BLOCK_WORDS], flags = BLAKE3_CHUNK_START;
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        value[i] = job.args.setup.key[i];
    /* Rusticl 22 aborts on ROLLED before a loop that has no test at its top. */
    ROLLED
    while (flags != 0u || left != 0u) {
        u32 size = smaller(left, BLOCK_BYTES);
        read_block(job, at, size, block);
        at += size;
        left -= size;
        if (left == 0u)
            flags |= BLAKE3_CHUNK_END | (root ? BLAKE3_ROOT : 0u);
        u32 tail[4] = {low_word(counter), high_word(counter), size,
                       flags | blake3_mode(job.args.setup)};
        blake3_compress(value, block, tail);
        flags = 0u;
    }
    keep(job, own.message, FIRST_SLOT + own.message.unit + own.index, root, value);
}

FUNCTION void join_slots(STRUCT hash_job job, STRUCT span message, u32 left, u32 right, u32 to,
                         bool root)
{
    u32 value[8], block[BLOCK_WORDS];
    UNROLL
    for (u32 i = 0u; i < 4u; i++)
        put_vector(STATE_AS_VECTORS(job)[2u * (i < 2u ? left : right) + i % 2u], i, block);
    UNROLL
    for (u32 i = 0u; i < 8u; i++)
        value[i] = job.args.setup.key[i];
    u32 tail[4] = {0u, 0u, BLOCK_BYTES,
                   BLAKE3_PARENT | (root ? BLAKE3_ROOT : 0u) | blake3_mode(job.args.setup)};
    blake3_compress(value, block, tail);
    keep(job, message, to, root, value);
}

FUNCTION void join_subtrees(STRUCT hash_job job)
{
    u32 top = job.args.level + BLAKE3_LEVELS_AT_ONCE;
    STRUCT share own = share_of(job, global_index(job), top);
    u32 chunks = chunks_of(own.message), slots = FIRST_SLOT + own.message.unit;
    if (own.index > (chunks - 1u) >> top)
        return;
    u32 first = own.index << top, end = smaller(first + (1u << top), chunks);
    ROLLED
    for (u32 width = 1u << job.args.level; width < 1u << top; width *= 2u) {
        ROLLED
        for (u32 at = first; at + width < end; at += 2u * width)
            join_slots(job, own.message, slots + at, slots + at + width, slots + at,
                       is_whole(job) && 2u * width >= chunks);
    }
}

/* The bits of the number of chunks before tell the levels that hold a subtree. A part that is not
 * the last joins them as a carry runs through a sum. The last joins them all. */
FUNCTION void join_carried(STRUCT hash_job job)
{
    if (global_index(job) != 0u)
        return;
    STRUCT span message = span_of(job, 0u);
    bool goes_on = job.args.goes_on != 0u;
    u64 held = shift_right64(bytes_before(job), 10u);
    u32 level = 0u;
    for (;; level++) {
        bool holds = low_word(held) % 2u != 0u;
        held = shift_right64(held, 1u);
        bool highest = (low_word(held) | high_word(held)) == 0u;
        if (holds)
            join_slots(job, message, level, FIRST_SLOT, FIRST_SLOT, !goes_on && highest);
        if (goes_on ? !holds && 1u << smaller(level, 31u) >= chunks_of(message) : highest)
            break;
    }
    for (u32 i = 0u; goes_on && i < 2u; i++)
        STATE_AS_VECTORS(job)[2u * level + i] = STATE_AS_VECTORS(job)[2u * FIRST_SLOT + i];
}

FUNCTION void blake3_stage(STRUCT hash_job job, u32 stage)
{
    if (stage == BLAKE3_CHUNKS)
        hash_chunk(job);
    else if (stage == BLAKE3_PARENTS)
        join_subtrees(job);
    else
        join_carried(job);
}
