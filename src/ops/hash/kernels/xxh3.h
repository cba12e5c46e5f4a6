/* XXH3, of 64 or 128 bits, in three ways by the size of a message.
 *
 * SHORT   Up to 240 bytes: a thread takes a message.
 * MEDIUM  Four neighbouring threads share a message. Each reads 16 of a stripe's 64 bytes and owns
 *         the two accumulators that those bytes feed, so they exchange nothing until the end.
 * SUMS    What a block adds to the accumulators does not depend on them. So for a long message,
 * fours of threads take a unit of four blocks each, and store the sums. CHAIN   Then a group takes
 * the message: all fetch sums ahead, and eight threads scramble them in.
 *
 * Shared memory holds the secret, and after it accumulators or sums. A thread has AHEAD stripes, or
 * sums, on their way at a time. */
#include "ops/hash/kernels/messages.h"
#include "ops/hash/kernels/xxh_math.h"

#include "ops/hash/kernels/xxh3_math.h"

/* Loops over arrays have this length: clang does not unroll one that ends at an argument. */
#define MOST_AHEAD 16u

FUNCTION u64 seed_of(STRUCT hash_job job)
{
    return join(job.args.setup.key[0], job.args.setup.key[1]);
}

FUNCTION bool is_wide(STRUCT hash_job job)
{
    return (job.args.setup.flags & HASH_WIDE) != 0u;
}

FUNCTION u64 secret64(STRUCT hash_job job, u32 at)
{
    u64 a = SHARED(job)[at / 8u], b = SHARED(job)[(at + 7u) / 8u];
    bool late = at % 8u >= 4u;
    u32 middle = late ? low_word(b) : high_word(a), shift = at % 4u * 8u;
    return join(funnel(late ? high_word(a) : low_word(a), middle, shift),
                funnel(middle, late ? high_word(b) : low_word(b), shift));
}

/* The 16 bytes that start at byte `skew` of two vectors. The words have names of their own:
 * from a choice between elements, clang makes an index, and puts them in memory. */
FUNCTION u32x4 realign(u32x4 a, u32x4 b, u32 skew)
{
    bool by_two = skew >= 8u, by_one = skew % 8u >= 4u;
    u32 ax = a.x, ay = a.y, az = a.z, aw = a.w, bx = b.x, by = b.y, bz = b.z, bw = b.w;
    u32 p = by_two ? az : ax, q = by_two ? aw : ay, r = by_two ? bx : az, s = by_two ? by : aw;
    u32 t = by_two ? bz : bx, u = by_two ? bw : by, shift = skew % 4u * 8u;
    u32 second = by_one ? r : q, third = by_one ? s : r, fourth = by_one ? t : s;
    return four(funnel(by_one ? q : p, second, shift), funnel(second, third, shift),
                funnel(third, fourth, shift), funnel(fourth, by_one ? u : t, shift));
}

FUNCTION u32x4 read128(STRUCT hash_job job, u32 at)
{
    u32x4 first = DATA_VECTORS(job)[at / 16u];
    return at % 16u == 0u ? first : realign(first, DATA_VECTORS(job)[at / 16u + 1u], at % 16u);
}

/* Two accumulators, or the halves of a digest. */
struct pair {
    u64 low, high;
};

FUNCTION STRUCT pair pair_of(u64 low, u64 high)
{
    STRUCT pair both = {low, high};
    return both;
}

FUNCTION void store_digest(STRUCT hash_job job, STRUCT span message, STRUCT pair digest)
{
    u32 at = job.args.digest_offset + (is_wide(job) ? 4u : 2u) * message.digest;
    if (is_wide(job)) {
        DIGESTS(job)[at++] = swap32(high_word(digest.high));
        DIGESTS(job)[at++] = swap32(low_word(digest.high));
    }
    DIGESTS(job)[at] = swap32(high_word(digest.low));
    DIGESTS(job)[at + 1u] = swap32(low_word(digest.low));
}

#include "ops/hash/kernels/xxh3_short.h"

FUNCTION STRUCT pair accumulate(STRUCT hash_job job, STRUCT pair sums, u32x4 bytes, u32 key)
{
    u64 first = join(bytes.x, bytes.y), second = join(bytes.z, bytes.w);
    u64 x = first ^ secret64(job, key), y = second ^ secret64(job, key + 8u);
    return pair_of(add64(add64(sums.low, second), multiply_wide(low_word(x), high_word(x))),
                   add64(add64(sums.high, first), multiply_wide(low_word(y), high_word(y))));
}

/* Adds stripes `first` up to `first + ahead` of the `count` at `at`. */
FUNCTION STRUCT pair add_stripes(STRUCT hash_job job, STRUCT pair sums, u32 at, u32 first,
                                 u32 count, u32 ahead, bool aligned)
{
    u32x4 stripes[MOST_AHEAD], following[MOST_AHEAD];
    UNROLL
    for (u32 i = 0u; i < MOST_AHEAD; i++) {
        u32 vector = at / 16u + 4u * smaller(first + i, count - 1u);
        if (i < ahead) {
            stripes[i] = DATA_VECTORS(job)[vector];
            following[i] = aligned ? stripes[i] : DATA_VECTORS(job)[vector + 1u];
        }
    }
    UNROLL
    for (u32 i = 0u; i < MOST_AHEAD; i++) {
        if (i < ahead && first + i < count) {
            u32x4 bytes = aligned ? stripes[i] : realign(stripes[i], following[i], at % 16u);
            sums = accumulate(job, sums, bytes, 8u * (first + i) + thread_index() % 4u * 16u);
        }
    }
    return sums;
}

/* Adds this thread's quarter of a block. A message's last block stops short of its last byte, and
 * then takes the last 64. */
FUNCTION STRUCT pair add_block(STRUCT hash_job job, STRUCT pair sums, STRUCT span message,
                               u32 block, u32 ahead)
{
    u32 quarter = thread_index() % 4u * 16u, left = message.size - block * XXH3_BLOCK_BYTES;
    bool last = left <= XXH3_BLOCK_BYTES && job.args.goes_on == 0u;
    u32 at = message.start + block * XXH3_BLOCK_BYTES + quarter,
        count = last ? (left - 1u) / 64u : 16u;
    if (at % 16u == 0u) {
        ROLLED
        for (u32 first = 0u; first < count; first += ahead)
            sums = add_stripes(job, sums, at, first, count, ahead, true);
    } else {
        ROLLED
        for (u32 first = 0u; first < count; first += (ahead + 1u) / 2u)
            sums = add_stripes(job, sums, at, first, count, (ahead + 1u) / 2u, false);
    }
    if (last)
        sums = accumulate(job, sums, read128(job, at + left - 64u), XXH3_LAST_STRIPE_KEY + quarter);
    return sums;
}

/* From the eight accumulators at `place` in shared memory. */
FUNCTION void store_merged(STRUCT hash_job job, STRUCT span message, u32 place)
{
    u64 total = add64(bytes_before(job), join(message.size, 0u));
    STRUCT pair digest = pair_of(total, total);
    ROLLED
    for (u32 left = is_wide(job) ? 2u : 1u; left != 0u; left--) {
        u64 h = merge_start(total, left == 2u);
        u32 key = left == 2u ? XXH3_HIGH_MERGE_KEY : XXH3_LOW_MERGE_KEY;
        ROLLED
        for (u32 i = 0u; i < 8u; i += 2u)
            h = add64(
                h, multiply_fold(SHARED(job)[place + i] ^ secret64(job, key + 8u * i),
                                 SHARED(job)[place + i + 1u] ^ secret64(job, key + 8u * i + 8u)));
        digest = pair_of(xxh3_avalanche(h), digest.low);
    }
    store_digest(job, message, digest);
}

FUNCTION u64 first_accumulator(u32 lane)
{
    return join(xxh3_start[2u * lane], xxh3_start[2u * lane + 1u]);
}

FUNCTION void hash_medium(STRUCT hash_job job, u32 ahead)
{
    u32 first = group_index(job.args.first_group) * (HASH_THREADS / 4u), thread = thread_index();
    STRUCT span message = span_of(job, smaller(first + thread / 4u, job.args.count - 1u));
    u32 blocks =
        first + thread / 4u < job.args.count ? divide_up(message.size, XXH3_BLOCK_BYTES) : 0u;
    u32 lane = thread % 4u * 2u, key = XXH3_SCRAMBLE_KEY + 8u * lane;
    STRUCT pair sums = pair_of(first_accumulator(lane), first_accumulator(lane + 1u));
    ROLLED
    for (u32 block = 0u; block < blocks; block++) {
        if (block != 0u)
            sums = pair_of(scramble_and_add(sums.low, secret64(job, key), join(0u, 0u)),
                           scramble_and_add(sums.high, secret64(job, key + 8u), join(0u, 0u)));
        sums = add_block(job, sums, message, block, ahead);
    }
    SHARED(job)[XXH3_KEYS + 2u * thread] = sums.low;
    SHARED(job)[XXH3_KEYS + 2u * thread + 1u] = sums.high;
    BARRIER();
    if (thread < HASH_THREADS / 4u && first + thread < job.args.count)
        store_merged(job, span_of(job, first + thread), XXH3_KEYS + 8u * thread);
}

/* Where the four vectors of a block's sums are. */
FUNCTION u32 sums_at(STRUCT span message, u32 block)
{
    return CARRIED_VECTORS + 4u * (XXH3_UNIT_BLOCKS * message.unit + block);
}

FUNCTION void store_sums(STRUCT hash_job job, u32 ahead)
{
    STRUCT share own = share_of(job, global_index(job) / 4u, 0u);
    u32 first = own.index * XXH3_UNIT_BLOCKS;
    u32 end = smaller(first + XXH3_UNIT_BLOCKS, divide_up(own.message.size, XXH3_BLOCK_BYTES));
    ROLLED
    for (u32 block = first; block < end; block++) {
        STRUCT pair sums =
            add_block(job, pair_of(join(0u, 0u), join(0u, 0u)), own.message, block, ahead);
        STATE_AS_VECTORS(job)
        [sums_at(own.message, block) + thread_index() % 4u] = four(
            low_word(sums.low), high_word(sums.low), low_word(sums.high), high_word(sums.high));
    }
}

/* The sums of XXH3_CHAIN_BLOCKS blocks from `block` on. */
FUNCTION void fetch_sums(STRUCT hash_job job, STRUCT span message, u32 block, INOUT u32x4 held[4])
{
    u32 last = sums_at(message, divide_up(message.size, XXH3_BLOCK_BYTES)) - 1u;
    UNROLL
    for (u32 i = 0u; i < 4u; i++)
        held[i] = STATE_AS_VECTORS(
            job)[smaller(sums_at(message, block) + i * HASH_THREADS + thread_index(), last)];
}

FUNCTION u64 scramble_in(STRUCT hash_job job, u64 accumulator, u64 key, u32 count, u32 ahead)
{
    u32 at = XXH3_KEYS + thread_index();
    ROLLED
    for (; count >= ahead; count -= ahead, at += 8u * ahead) {
        UNROLL
        for (u32 i = 0u; i < ahead; i++)
            accumulator = scramble_and_add(accumulator, key, SHARED(job)[at + 8u * i]);
    }
    ROLLED
    for (u32 i = 0u; i < count; i++)
        accumulator = scramble_and_add(accumulator, key, SHARED(job)[at + 8u * i]);
    return accumulator;
}

FUNCTION u64 state_lane(STRUCT hash_job job, u32 vector, u32 lane)
{
    return join(STATE_AS_WORDS(job)[4u * vector + 2u * lane],
                STATE_AS_WORDS(job)[4u * vector + 2u * lane + 1u]);
}

FUNCTION void run_chain(STRUCT hash_job job, u32 ahead)
{
    u32 index = group_index(job.args.first_group), thread = thread_index();
    STRUCT span message = span_of(job, smaller(index, job.args.count - 1u));
    bool chains = index < job.args.count && thread < 8u;
    u32 blocks = index < job.args.count ? divide_up(message.size, XXH3_BLOCK_BYTES) : 0u;
    u64 key = secret64(job, XXH3_SCRAMBLE_KEY + thread % 8u * 8u), accumulator = key;
    if (chains)
        accumulator = add64(resumes(job) ? state_lane(job, 0u, thread) : first_accumulator(thread),
                            state_lane(job, sums_at(message, 0u), thread));
    u32x4 held[4];
    fetch_sums(job, message, 1u, held);
    ROLLED
    for (u32 block = 1u; block < blocks; block += XXH3_CHAIN_BLOCKS) {
        UNROLL
        for (u32 i = 0u; i < 4u; i++) {
            u32 at = XXH3_KEYS + 2u * (i * HASH_THREADS + thread);
            SHARED(job)[at] = join(held[i].x, held[i].y);
            SHARED(job)[at + 1u] = join(held[i].z, held[i].w);
        }
        /* Before the barrier: a compiler would otherwise sink the loads to their use. */
        fetch_sums(job, message, block + XXH3_CHAIN_BLOCKS, held);
        BARRIER();
        if (chains)
            accumulator = scramble_in(job, accumulator, key,
                                      smaller(blocks - block, XXH3_CHAIN_BLOCKS), ahead);
        BARRIER();
    }
    SHARED(job)[XXH3_KEYS + thread] = accumulator;
    BARRIER();
    if (chains && job.args.goes_on != 0u) {
        accumulator = scramble_and_add(accumulator, key, join(0u, 0u));
        STATE_AS_WORDS(job)[2u * thread] = low_word(accumulator);
        STATE_AS_WORDS(job)[2u * thread + 1u] = high_word(accumulator);
    } else if (chains && thread == 0u) {
        store_merged(job, message, XXH3_KEYS);
    }
}

FUNCTION void xxh3_stage(STRUCT hash_job job, u32 stage, u32 ahead)
{
    /* Short messages add the seed themselves. */
    if (thread_index() < XXH3_KEYS)
        SHARED(job)
    [thread_index()] =
        seeded_key(thread_index(), stage == XXH3_SHORT ? join(0u, 0u) : seed_of(job));
    BARRIER();
    if (stage == XXH3_SHORT)
        hash_short(job);
    else if (stage == XXH3_MEDIUM)
        hash_medium(job, ahead);
    else if (stage == XXH3_SUMS)
        store_sums(job, ahead);
    else
        run_chain(job, ahead);
}
