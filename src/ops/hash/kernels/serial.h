/* A hash in which each block needs the one before, so a thread takes a message. Its algorithm comes
 * first, and defines BLOCK_WORDS, STATE_WORDS, DIGEST_WORDS and two steps: absorb() takes a block,
 * and finish() turns the state into the digest. That gets the bytes that are left, and zeros on any
 * later turn. It returns true to have its block absorbed and get another turn, which keeps the
 * kernel to one copy of the rounds.
 *
 * A launch takes one pass over the messages. Those that go on leave their state for the next.
 *
 * With STAGED, a group fetches the blocks of an aligned batch together, neighbours reading
 * neighbouring vectors, and hands them over in shared memory. That is for the hashes that are as
 * fast as memory, which a thread reading on its own is not. */
#include "ops/hash/kernels/messages.h"

#include "ops/hash/kernels/blocks.h"

#define BLOCK_VECTORS (BLOCK_WORDS / 4u)

/* Returns the number of blocks that it took, which is the same for the whole group. */
FUNCTION u32 absorb_staged(STRUCT hash_job job, INOUT u32 state[STATE_WORDS])
{
    bool aligned = job.args.has_spans == 0u && (job.args.data_offset | job.args.stride) % 16u == 0u;
    u32 blocks = aligned ? smaller(job.args.size - job.args.skip, job.args.pass) / BLOCK_BYTES : 0u;
    u32 column = thread_index() % BLOCK_VECTORS, row = thread_index() / BLOCK_VECTORS;
    u32 first = group_index(job.args.first_group) * HASH_THREADS;
    ROLLED
    for (u32 done = 0u; done < blocks; done++) {
        u32 block[BLOCK_WORDS]; /* first this thread's share of all the blocks */
        UNROLL
        for (u32 i = 0u; i < BLOCK_VECTORS; i++) {
            u32 message = first + row + i * (HASH_THREADS / BLOCK_VECTORS);
            u32 at = job.args.data_offset + job.args.skip +
                     smaller(message, job.args.count - 1u) * job.args.stride;
            put_vector(DATA_VECTORS(job)[at / 16u + done * BLOCK_VECTORS + column], i, block);
        }
        BARRIER();
        UNROLL
        for (u32 i = 0u; i < BLOCK_VECTORS; i++)
            SHARED(job)
        [(row + i * (HASH_THREADS / BLOCK_VECTORS)) * STAGED_PITCH + column] =
            four(block[4u * i], block[4u * i + 1u], block[4u * i + 2u], block[4u * i + 3u]);
        BARRIER();
        UNROLL
        for (u32 i = 0u; i < BLOCK_VECTORS; i++)
            put_vector(SHARED(job)[thread_index() * STAGED_PITCH + i], i, block);
        absorb(state, block);
    }
    return blocks;
}

FUNCTION void hash_serially(STRUCT hash_job job, u32 staged)
{
    u32 index = global_index(job), skip = job.args.skip;
    STRUCT span message = span_of(job, smaller(index, job.args.count - 1u));
    bool live = index < job.args.count && (skip == 0u || message.size > skip);
    u32 state[STATE_WORDS], block[BLOCK_WORDS];
    UNROLL
    for (u32 i = 0u; i < STATE_WORDS; i++)
        state[i] = i < 8u ? job.args.setup.initial[i % 8u] : 0u;
    if (live && (skip != 0u || resumes(job))) {
        UNROLL
        for (u32 i = 0u; i < STATE_WORDS; i++)
            state[i] = STATE_AS_WORDS(job)[index * STATE_WORDS + i];
    }
    u32 at = message.start + skip;
    u32 end = at + smaller(message.size - skip, job.args.pass);
    if (staged != 0u)
        at += absorb_staged(job, state) * BLOCK_BYTES;
    if (!live)
        return;
    bool goes_on = job.args.goes_on != 0u || message.size - skip > job.args.pass;
    u32 turn = 0u;
    u64 total = add64(bytes_before(job), join(message.size, 0u));
    ROLLED
    while (!goes_on || at != end) {
        u32 size = smaller(end - at, BLOCK_BYTES);
        read_block(job, at, size, block);
        at += size;
        if (size != BLOCK_BYTES) {
            if (!finish(job.args.setup, state, block, size, total, turn))
                break;
            turn++;
        }
        absorb(state, block);
    }
    if (goes_on) {
        UNROLL
        for (u32 i = 0u; i < STATE_WORDS; i++)
            STATE_AS_WORDS(job)[index * STATE_WORDS + i] = state[i];
        return;
    }
    UNROLL
    for (u32 i = 0u; i < DIGEST_WORDS; i++)
        DIGESTS(job)[job.args.digest_offset + message.digest * DIGEST_WORDS + i] = state[i];
}
