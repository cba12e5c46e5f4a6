#include "reference_hash.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>
#include <xxhash.h>

#define BYTES_PER_TASK (256 * KIB)

static void store_big_endian(uint64_t value, size_t size, uint8_t *bytes)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * (size - 1 - i));
}

static void store_128(XXH128_hash_t value, uint8_t *bytes)
{
    store_big_endian(value.high64, 8, bytes);
    store_big_endian(value.low64, 8, bytes + 8);
}

void reference_digest(const pk_hash_desc *h, const uint8_t *message, uint64_t length,
                      uint8_t *digest)
{
    switch ((pk_algorithm)h->algorithm) {
    case PK_HASH_XXH3_64:
        store_big_endian(XXH3_64bits_withSeed(message, length, h->seed), 8, digest);
        break;
    case PK_HASH_XXH3_128:
        store_128(XXH3_128bits_withSeed(message, length, h->seed), digest);
        break;
    case PK_HASH_XXH32:
        store_big_endian(XXH32(message, length, (uint32_t)h->seed), 4, digest);
        break;
    case PK_HASH_XXH64:
        store_big_endian(XXH64(message, length, h->seed), 8, digest);
        break;
    case PK_HASH_SHA256:
        reference_sha256(message, length, digest);
        break;
    case PK_HASH_HMAC_SHA256:
        reference_hmac_sha256(h->key, h->key_size, message, length, digest);
        break;
    case PK_HASH_SHA3_256:
        reference_keccak(message, length, SUFFIX_SHA3, digest, 32);
        break;
    case PK_HASH_SHA3_512:
        reference_keccak(message, length, SUFFIX_SHA3, digest, 64);
        break;
    case PK_HASH_KECCAK256:
        reference_keccak(message, length, SUFFIX_KECCAK, digest, 32);
        break;
    case PK_HASH_BLAKE3:
    case PK_HASH_BLAKE3_KEYED:
        reference_blake3(h->key, message, UINT64_MAX, length, digest);
        break;
    }
}

pk_status reference_repeated_digest(const pk_hash_desc *h, const uint8_t *data, uint64_t period,
                                    uint64_t length, uint8_t *digest)
{
    if (h->algorithm == PK_HASH_BLAKE3 || h->algorithm == PK_HASH_BLAKE3_KEYED) {
        reference_blake3(h->key, data, period, length, digest);
        return PK_OK;
    }
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        return FAIL_HOST_MEMORY();
    /* The two widths differ only in how they finish. */
    XXH3_64bits_reset(state);
    XXH3_64bits_reset_withSeed(state, h->seed);
    for (uint64_t done = 0; done < length; done += period)
        XXH3_64bits_update(state, data, min_u64(period, length - done));
    if (h->algorithm == PK_HASH_XXH3_64)
        store_big_endian(XXH3_64bits_digest(state), 8, digest);
    else
        store_128(XXH3_128bits_digest(state), digest);
    XXH3_freeState(state);
    return PK_OK;
}

static uint64_t offset_of(const pk_hash_desc *h, uint64_t index)
{
    return h->offsets ? h->offsets[index] : index * h->stride;
}

static uint64_t length_of(const pk_hash_desc *h, uint64_t index)
{
    return h->lengths ? h->lengths[index] : h->length;
}

struct batch {
    const pk_hash_desc *h;
    uint8_t *digests;
    uint64_t per_task;
};

static void digest_some(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct batch *b = user;
    const pk_hash_desc *h = b->h;
    uint64_t end = min_u64((task + 1) * b->per_task, h->count), size = pk_digest_size(h->algorithm);
    for (uint64_t i = task * b->per_task; i < end; i++) {
        const uint8_t *message = h->data.host;
        uint64_t length = length_of(h, i);
        reference_digest(h, length ? message + offset_of(h, i) : (const uint8_t *)"", length,
                         b->digests + i * size);
    }
}

void reference_digests(const pk_hash_desc *h, uint8_t *digests)
{
    uint64_t bytes = h->count * h->length;
    for (uint64_t i = 0; h->lengths && i < h->count; i++)
        bytes += h->lengths[i];
    struct batch b = {h, digests, max_u64(h->count / (bytes / BYTES_PER_TASK + 1), 1)};
    os_parallel_for(divide_up(h->count, b.per_task), os_cpu_count(), digest_some, &b);
}

pk_status reference_compare_digests(const pk_hash_desc *h, const uint8_t *found,
                                    const uint8_t *expected)
{
    size_t size = pk_digest_size(h->algorithm);
    if (memcmp(found, expected, h->count * size) == 0)
        return PK_OK;
    uint64_t i = 0;
    while (memcmp(found + i * size, expected + i * size, size) == 0)
        i++;
    char wrong[2 * PK_MAX_DIGEST_SIZE + 1] = "", right[sizeof wrong] = "";
    for (size_t byte = i * size; byte < (i + 1) * size; byte++) {
        TEXT_APPEND(wrong, "%02x", found[byte]);
        TEXT_APPEND(right, "%02x", expected[byte]);
    }
    return FAIL(PK_ERROR_WRONG_RESULT,
                "digest %" PRIu64 " (%" PRIu64 " bytes at %" PRIu64 ") is %s instead of %s", i,
                length_of(h, i), offset_of(h, i), wrong, right);
}
