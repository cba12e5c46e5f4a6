/* XXH3's paths for messages of up to 240 bytes; a part of xxh3.h. Up to 16 bytes, each gives the
 * digest of 64 or of 128 bits. */

FUNCTION u64 secret_pair(u32 at)
{
    return seeded_key(at / 8u, join(0u, 0u)) ^ seeded_key(at / 8u + 1u, join(0u, 0u));
}

FUNCTION u32 read8(STRUCT hash_job job, u32 at)
{
    return DATA_WORDS(job)[at / 4u] >> at % 4u * 8u & 0xFFu;
}

FUNCTION u64 read64(STRUCT hash_job job, u32 at)
{
    return join(read32(job, at), read32(job, at + 4u));
}

FUNCTION STRUCT pair hash_empty(STRUCT hash_job job)
{
    return pair_of(
        xxh64_avalanche(seed_of(job) ^ (is_wide(job) ? secret_pair(64u) : secret_pair(56u))),
        xxh64_avalanche(seed_of(job) ^ secret_pair(80u)));
}

FUNCTION STRUCT pair hash_up_to_3(STRUCT hash_job job, u32 at, u32 size)
{
    u32 bytes = read8(job, at) << 16 | read8(job, at + size / 2u) << 24 |
                read8(job, at + size - 1u) | size << 8;
    u64 low_key = add64(join(xxh3_secret[0] ^ xxh3_secret[1], 0u), seed_of(job));
    u64 high_key = subtract64(join(xxh3_secret[2] ^ xxh3_secret[3], 0u), seed_of(job));
    return pair_of(xxh64_avalanche(join(bytes, 0u) ^ low_key),
                   xxh64_avalanche(join(rotate_left(swap32(bytes), 13u), 0u) ^ high_key));
}

FUNCTION STRUCT pair hash_up_to_8(STRUCT hash_job job, u32 at, u32 size)
{
    u64 seed = seed_of(job) ^ join(0u, swap32(low_word(seed_of(job))));
    u32 first = read32(job, at), last = read32(job, at + size - 4u);
    if (!is_wide(job)) {
        u64 h = join(last, first) ^ subtract64(secret_pair(8u), seed);
        h = multiply64(h ^ rotate_left64(h, 49u) ^ rotate_left64(h, 24u), PRIME_MX2);
        h = multiply64(h ^ add64(shift_right64(h, 35u), join(size, 0u)), PRIME_MX2);
        return pair_of(fold_down(h, 28u), h);
    }
    u64 keyed = join(first, last) ^ add64(secret_pair(16u), seed);
    u64 factor = add64(PRIME64_1, join(4u * size, 0u));
    u64 low = multiply64(keyed, factor);
    u64 high = add64(multiply_high64(keyed, factor), add64(low, low));
    low = multiply64(fold_down(low ^ shift_right64(high, 3u), 35u), PRIME_MX2);
    return pair_of(fold_down(low, 28u), xxh3_avalanche(high));
}

FUNCTION STRUCT pair hash_up_to_16(STRUCT hash_job job, u32 at, u32 size)
{
    u64 first = read64(job, at), last = read64(job, at + size - 8u), seed = seed_of(job);
    if (!is_wide(job)) {
        first ^= add64(secret_pair(24u), seed);
        last ^= subtract64(secret_pair(40u), seed);
        u64 h =
            add64(add64(join(size, 0u), swap64(first)), add64(last, multiply_fold(first, last)));
        return pair_of(xxh3_avalanche(h), h);
    }
    first ^= last ^ subtract64(secret_pair(32u), seed);
    last ^= add64(secret_pair(48u), seed);
    u64 high = add64(add64(multiply_high64(first, PRIME64_1), last),
                     multiply_wide(low_word(last), PRIME32_2 - 1u));
    u64 low = add64(multiply64(first, PRIME64_1), join(0u, (size - 1u) << 22)) ^ swap64(high);
    high = add64(multiply_high64(low, PRIME64_2), multiply64(high, PRIME64_2));
    return pair_of(xxh3_avalanche(multiply64(low, PRIME64_2)), xxh3_avalanche(high));
}

FUNCTION u64 mix16(STRUCT hash_job job, u32x4 bytes, u32 key, u64 seed)
{
    return multiply_fold(join(bytes.x, bytes.y) ^ add64(secret64(job, key), seed),
                         join(bytes.z, bytes.w) ^ subtract64(secret64(job, key + 8u), seed));
}

/* For 64 bits, the two halves are only two terms of one sum. */
FUNCTION STRUCT pair mix32(STRUCT hash_job job, STRUCT pair h, u32 first, u32 second, u32 key,
                           u64 seed)
{
    u32x4 a = read128(job, first), b = read128(job, second);
    h = pair_of(add64(h.low, mix16(job, a, key, seed)),
                add64(h.high, mix16(job, b, key + 16u, seed)));
    if (!is_wide(job))
        return h;
    return pair_of(h.low ^ add64(join(b.x, b.y), join(b.z, b.w)),
                   h.high ^ add64(join(a.x, a.y), join(a.z, a.w)));
}

/* From the first 128 bytes on. */
FUNCTION STRUCT pair mix_rest(STRUCT hash_job job, STRUCT pair h, u32 at, u32 size)
{
    u64 seed = seed_of(job), zero = join(0u, 0u);
    if (is_wide(job)) {
        h = pair_of(xxh3_avalanche(h.low), xxh3_avalanche(h.high));
        ROLLED
        for (u32 i = 4u; i < size / 32u; i++)
            h = mix32(job, h, at + 32u * i, at + 32u * i + 16u, 32u * (i - 4u) + 3u, seed);
        return mix32(job, h, at + size - 16u, at + size - 32u, 103u, subtract64(zero, seed));
    }
    u64 sum = xxh3_avalanche(add64(h.low, h.high));
    ROLLED
    for (u32 i = 8u; i < size / 16u; i++)
        sum = add64(sum, mix16(job, read128(job, at + 16u * i), 16u * (i - 8u) + 3u, seed));
    return pair_of(sum, mix16(job, read128(job, at + size - 16u), 119u, seed));
}

FUNCTION STRUCT pair hash_up_to_240(STRUCT hash_job job, u32 at, u32 size)
{
    u64 seed = seed_of(job);
    STRUCT pair h = pair_of(multiply64(join(size, 0u), PRIME64_1), join(0u, 0u));
    /* Up to 128 bytes, pairs are taken from the middle outwards; beyond, from the start. */
    bool outwards = size <= 128u;
    u32 pairs = smaller(divide_up(size, 32u), 4u);
    ROLLED
    for (u32 turn = 0u; turn < pairs; turn++) {
        u32 i = outwards ? pairs - 1u - turn : turn;
        h = mix32(job, h, at + (outwards ? 16u : 32u) * i,
                  at + (outwards ? size - 16u * (i + 1u) : 32u * i + 16u), 32u * i, seed);
    }
    if (!outwards)
        h = mix_rest(job, h, at, size);
    u64 low = xxh3_avalanche(add64(h.low, h.high));
    if (!is_wide(job))
        return pair_of(low, low);
    u64 high = add64(add64(multiply64(h.low, PRIME64_1), multiply64(h.high, PRIME64_4)),
                     multiply64(subtract64(join(size, 0u), seed), PRIME64_2));
    return pair_of(low, subtract64(join(0u, 0u), xxh3_avalanche(high)));
}

FUNCTION void hash_short(STRUCT hash_job job)
{
    if (global_index(job) >= job.args.count)
        return;
    STRUCT span message = span_of(job, global_index(job));
    u32 at = message.start, size = message.size;
    store_digest(job, message,
                 size > 16u  ? hash_up_to_240(job, at, size)
                 : size > 8u ? hash_up_to_16(job, at, size)
                 : size > 3u ? hash_up_to_8(job, at, size)
                 : size > 0u ? hash_up_to_3(job, at, size)
                             : hash_empty(job));
}
