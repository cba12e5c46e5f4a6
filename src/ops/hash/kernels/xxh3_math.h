/* XXH3's constants, and the steps that need no memory. */

/* The default secret of the specification, as little-endian words. */
TABLE xxh3_secret[2u * XXH3_KEYS] = {
    0x396CFEB8u, 0xBE4BA423u, 0x2C81017Cu, 0x1CAD21F7u, 0xE96DD4DEu, 0xDB979083u, 0xA4A44072u,
    0x1F67B3B7u, 0x4EE679CBu, 0x78E5C0CCu, 0x7DD05A82u, 0x2172FFCCu, 0x744608B8u, 0x8E2443F7u,
    0xE69035E0u, 0x4C263A81u, 0xBB52283Cu, 0xCB00C391u, 0x8B65D088u, 0xA32E531Bu, 0x97486471u,
    0x4EF90DA2u, 0x46EF1938u, 0xD8ACDEA9u, 0x3F76FAA8u, 0x3F349CE3u, 0xC7BBDCF9u, 0x1D4F0BC7u,
    0x4BE0518Au, 0x3159B4CDu, 0xC97E9FC8u, 0x647378D9u, 0x83ACC5EAu, 0xC3EBD334u, 0xFFA081C5u,
    0xEB6313FAu, 0x51DD0D17u, 0x49DAF0B7u, 0x265516D3u, 0x9E68D429u, 0x58BE162Bu, 0xFCA1477Du,
    0xD1B8F88Fu, 0xCE31D07Au, 0x8F3ACB45u, 0x28041695u, 0xCAFBD7AFu, 0x7E404BBBu};

/* The first values of the eight accumulators, low word first. */
TABLE xxh3_start[16] = {0xC2B2AE3Du, 0u,          0x85EBCA87u, 0x9E3779B1u,
                        0x27D4EB4Fu, 0xC2B2AE3Du, 0x9E3779F9u, 0x165667B1u,
                        0xC2B2AE63u, 0x85EBCA77u, 0x85EBCA77u, 0u,
                        0x165667C5u, 0x27D4EB2Fu, 0x9E3779B1u, 0u};

/* Where the secret is read, in bytes. */
#define XXH3_SCRAMBLE_KEY 128u
#define XXH3_LAST_STRIPE_KEY 121u
#define XXH3_LOW_MERGE_KEY 11u
#define XXH3_HIGH_MERGE_KEY 117u

#define PRIME_MX1 join(0x9E3779F9u, 0x16566791u)
#define PRIME_MX2 join(0x1E98DF25u, 0x9FB21C65u)

FUNCTION u64 seeded_key(u32 index, u64 seed)
{
    u64 key = join(xxh3_secret[2u * index], xxh3_secret[2u * index + 1u]);
    return index % 2u == 0u ? add64(key, seed) : subtract64(key, seed);
}

FUNCTION u64 multiply_fold(u64 a, u64 b)
{
    return multiply64(a, b) ^ multiply_high64(a, b);
}

FUNCTION u64 xxh3_avalanche(u64 h)
{
    return fold_down(multiply64(fold_down(h, 37u), PRIME_MX1), 32u);
}

/* Scrambles an accumulator and adds the next block's sum. One message is a chain of these, so the
 * sum goes in as the addend of the multiplications. */
FUNCTION u64 scramble_and_add(u64 accumulator, u64 key, u64 sum)
{
    u32 low = low_word(accumulator) ^ high_word(accumulator) >> 15 ^ low_word(key);
    u32 high = high_word(accumulator) ^ high_word(key);
    return add64(multiply_wide(low, PRIME32_1),
                 join(low_word(sum), high * PRIME32_1 + high_word(sum)));
}

/* What the merging of the accumulators starts from, for the low or the high half of a digest. */
FUNCTION u64 merge_start(u64 total, bool high)
{
    return high ? ~multiply64(total, PRIME64_2) : multiply64(total, PRIME64_1);
}
