#include "check/hash_case.h"

static const struct {
    const char *name;
    uint64_t block; /* the bytes of one step */
    uint64_t seed_mask;
    bool spreads;
} algorithms[] = {
    [PK_HASH_XXH3_64] = {"xxh3", 64, UINT64_MAX, true},
    [PK_HASH_XXH3_128] = {"xxh128", 64, UINT64_MAX, true},
    [PK_HASH_XXH32] = {"xxh32", 16, UINT32_MAX, false},
    [PK_HASH_XXH64] = {"xxh64", 32, UINT64_MAX, false},
    [PK_HASH_SHA256] = {"sha256", 64, 0, false},
    [PK_HASH_HMAC_SHA256] = {"hmac-sha256", 64, 0, false},
    [PK_HASH_SHA3_256] = {"sha3-256", 136, 0, false},
    [PK_HASH_SHA3_512] = {"sha3-512", 72, 0, false},
    [PK_HASH_KECCAK256] = {"keccak256", 136, 0, false},
    [PK_HASH_BLAKE3] = {"blake3", 64, 0, true},
    [PK_HASH_BLAKE3_KEYED] = {"blake3-keyed", 64, 0, true},
};

const char *hash_name(pk_algorithm algorithm)
{
    return algorithm < COUNT_OF(algorithms) ? algorithms[algorithm].name : NULL;
}

bool hash_variant_takes(pk_context *ctx, const char *name, pk_algorithm algorithm)
{
    static const uint8_t key[32];
    pk_hash_desc h = {.size = sizeof h, .algorithm = algorithm, .count = 1, .length = 1};
    if (algorithm == PK_HASH_BLAKE3_KEYED)
        h.key = key, h.key_size = sizeof key;
    return lab_takes_hash(ctx, name, &h);
}

bool hash_spreads(pk_algorithm algorithm)
{
    return algorithms[algorithm].spreads;
}

pk_status trial_bytes(struct trial *t, uint64_t count, uint8_t **bytes)
{
    TRY(trial_alloc(t, count, bytes));
    random_bytes(&t->random, *bytes, count);
    return PK_OK;
}

pk_status hash_describe(struct trial *t, pk_hash_desc *h)
{
    /* HMAC pads a key to its block, or hashes it first. */
    static const uint64_t key_sizes[] = {65, 64, 0, 63, 200};
    *h = (pk_hash_desc){.size = sizeof *h, .algorithm = t->algorithm};
    if (t->number % 3 != 2)
        h->seed = random_next(&t->random) & algorithms[t->algorithm].seed_mask;
    if (t->algorithm == PK_HASH_HMAC_SHA256)
        h->key_size = key_sizes[t->number % COUNT_OF(key_sizes)];
    else if (t->algorithm == PK_HASH_BLAKE3_KEYED)
        h->key_size = 32;
    if (h->seed)
        TEXT_APPEND(t->what, "seed %" PRIx64 ", ", h->seed);
    if (!h->key_size)
        return PK_OK;
    TEXT_APPEND(t->what, "a key of %" PRIu64 " bytes, ", h->key_size);
    uint8_t *key = NULL;
    TRY(trial_bytes(t, h->key_size, &key));
    h->key = key;
    return PK_OK;
}

uint64_t hash_short_length(struct trial *t)
{
    /* XXH3's ranges, the end of SHA-256's padding, and the blocks of XXH3 and BLAKE3. */
    static const uint64_t edges[] = {1, 4, 9, 17, 56, 97, 120, 129, 241, 256, 512, 1024, 2048};
    bool brief = t->quick && !hash_spreads(t->algorithm);
    uint64_t edge = trial_one_in(t, 2)
                        ? edges[trial_between(t, 0, COUNT_OF(edges) - (brief ? 4 : 1))]
                        : algorithms[t->algorithm].block * trial_between(t, 1, brief ? 2 : 9);
    return edge + trial_between(t, 0, 2) - 1;
}

uint64_t hash_long_limit(const struct trial *t)
{
    if (t->quick)
        return hash_spreads(t->algorithm) ? 16 * KIB : 2 * KIB;
    if (!trial_on_card(t))
        return hash_spreads(t->algorithm) ? 256 * KIB : 32 * KIB;
    /* Clamped passes and parts are so small that there would be thousands. */
    return (hash_spreads(t->algorithm) ? 16 * MIB : 512 * KIB) / (t->clamped ? 8 : 1);
}

uint64_t hash_long_length(struct trial *t)
{
    uint64_t edge = hash_long_limit(t);
    while (edge > 2 * KIB && !trial_one_in(t, 4))
        edge /= 2;
    if (trial_one_in(t, 3))
        return trial_between(t, edge, 2 * edge);
    return edge + KIB * trial_between(t, 0, 2) + trial_between(t, 0, 2) - KIB - 1;
}
