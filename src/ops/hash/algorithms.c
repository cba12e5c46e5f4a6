/* What the host knows about each algorithm. */
#include "ops/hash/cpu/cpu.h"

#include "ops/hash/dialect.h"

#include "ops/hash/kernels/xxh_math.h"

#include <string.h>

#define SHA256_BLOCK_BYTES 64

/* clang-format off */
static const struct hash_algorithm algorithms[] = {
    /*                                                                 digest, block, state; seed */
    [PK_HASH_XXH3_64]      = {"XXH3-64",      KERNEL_XXH3,      0,          8, 1024,  64, 64},
    [PK_HASH_XXH3_128]     = {"XXH3-128",     KERNEL_XXH3,      HASH_WIDE, 16, 1024,  64, 64},
    [PK_HASH_XXH32]        = {"XXH32",        KERNEL_XXH32,     0,          4,  128,  16, 32},
    [PK_HASH_XXH64]        = {"XXH64",        KERNEL_XXH64,     0,          8,  128,  32, 64},
    [PK_HASH_SHA256]       = {"SHA-256",      KERNEL_SHA256,    0,         32,   64,  32,  0},
    [PK_HASH_HMAC_SHA256]  = {"HMAC-SHA256",  KERNEL_SHA256,    HASH_KEYED, 32,  64,  32,  0},
    [PK_HASH_SHA3_256]     = {"SHA3-256",     KERNEL_KECCAK256, HASH_SHA3, 32,  136, 200,  0},
    [PK_HASH_SHA3_512]     = {"SHA3-512",     KERNEL_KECCAK512, HASH_SHA3, 64,   72, 200,  0},
    [PK_HASH_KECCAK256]    = {"Keccak-256",   KERNEL_KECCAK256, 0,         32,  136, 200,  0},
    [PK_HASH_BLAKE3]       = {"BLAKE3",       KERNEL_BLAKE3,    0,         32, 1024, MAX_STATE_BYTES, 0},
    [PK_HASH_BLAKE3_KEYED] = {"keyed BLAKE3", KERNEL_BLAKE3,    HASH_KEYED, 32, 1024, MAX_STATE_BYTES, 0},
};
/* clang-format on */

static const u32 iv[8] = {HASH_IV};

const struct hash_algorithm *hash_algorithm(uint32_t id)
{
    return id && id < COUNT_OF(algorithms) ? &algorithms[id] : NULL;
}

static void hash_padded_key(const char *key, char pad, u32 *state)
{
    char block[SHA256_BLOCK_BYTES];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)(key[i] ^ pad);
    memcpy(state, iv, sizeof iv);
    serial_sha256.absorb(state, block, 1);
}

static void set_up_hmac(const void *key, uint64_t size, struct hash_setup *setup)
{
    char block[SHA256_BLOCK_BYTES] = {0};
    if (size > sizeof block) {
        struct hash_call plain = {.algorithm = &algorithms[PK_HASH_SHA256]};
        memcpy(plain.setup.initial, iv, sizeof iv);
        hash_on_host(&plain, key, size, block);
    } else if (size) {
        memcpy(block, key, size);
    }
    hash_padded_key(block, 0x36, setup->initial);
    hash_padded_key(block, 0x5C, setup->key);
}

struct hash_setup hash_set_up(const struct hash_algorithm *algorithm, uint64_t seed,
                              const void *key, uint64_t key_size)
{
    struct hash_setup setup = {algorithm->flags, .key = {low_word(seed), high_word(seed)}};
    bool keyed = algorithm->flags & HASH_KEYED;
    if (algorithm->kernel == KERNEL_XXH32) {
        u32 low = low_word(seed);
        const u32 first[4] = {low + PRIME32_1 + PRIME32_2, low + PRIME32_2, low, low - PRIME32_1};
        memcpy(setup.initial, first, sizeof first);
    } else if (algorithm->kernel == KERNEL_XXH64) {
        const u64 first[4] = {seed + PRIME64_1 + PRIME64_2, seed + PRIME64_2, seed,
                              seed - PRIME64_1};
        memcpy(setup.initial, first, sizeof first);
    } else if (algorithm->kernel == KERNEL_SHA256 && keyed) {
        set_up_hmac(key, key_size, &setup);
    } else if (algorithm->kernel == KERNEL_SHA256) {
        memcpy(setup.initial, iv, sizeof iv);
    } else if (algorithm->kernel == KERNEL_BLAKE3) {
        memcpy(setup.key, keyed ? key : iv, sizeof setup.key);
    }
    return setup;
}

uint64_t hash_next_part(const struct hash_call *h, uint64_t before, uint64_t left, uint64_t room)
{
    if (h->algorithm->kernel != KERNEL_BLAKE3) {
        uint64_t most = min_u64(room, left - LEAST_LAST_PART);
        return left <= room ? left : most - most % h->algorithm->block_bytes;
    }
    /* A part is a subtree: no larger than any before it, and complete unless it is the last. */
    uint64_t most = before ? min_u64(room, before & -before) : room;
    return left <= most && !h->goes_on ? left : power_of_two_below(min_u64(most, left));
}

void hash_tidy_state(const struct hash_call *h, char *state)
{
    if (h->algorithm->kernel != KERNEL_BLAKE3)
        return;
    uint64_t chunks = (h->before + h->length) / BLAKE3_CHUNK_BYTES;
    for (size_t at = 0; at < MAX_STATE_BYTES; at += BLAKE3_VALUE_BYTES, chunks /= 2)
        if (chunks % 2 == 0)
            memset(state + at, 0, BLAKE3_VALUE_BYTES);
}
