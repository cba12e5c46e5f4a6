/* Holds a variant to the host's results: in its known-answer test, and in spot checks. */
#include "core/sample.h"
#include "ops/hash/pieces.h"

#include <stdlib.h>
#include <string.h>

#define TEST_BYTES (XXH3_LONGEST_MEDIUM + 2 * KIB)
#define MAX_TEST_MESSAGES 24
#define MAX_SAMPLED_MESSAGES 64

static bool is_right(const struct hash_call *h, const char *message, uint64_t length,
                     const char *found)
{
    char expected[MAX_STATE_BYTES];
    hash_on_host(h, message, length, expected);
    return memcmp(found, expected, hash_output_bytes(h)) == 0;
}

static pk_status run_and_compare(struct track *track, const struct variant *variant,
                                 struct hash_call h)
{
    for (uint64_t i = 0; i < h.count; i++) {
        h.longest = max_u64(h.longest, message_length(&h, i));
        h.total += message_length(&h, i);
    }
    memset(h.digests.host, 0, h.count * hash_output_bytes(&h));
    struct call c = {0};
    hash_to_call(&h, TEST_BYTES, &c);
    TRY(variant_run(track, variant, &c));
    for (uint64_t i = 0; i < h.count; i++)
        if (!is_right(&h, h.data.host + message_offset(&h, i), message_length(&h, i),
                      h.digests.host + i * hash_output_bytes(&h)))
            return FAIL(PK_ERROR_WRONG_RESULT, "%s of %" PRIu64 " bytes is wrong",
                        h.algorithm->name, message_length(&h, i));
    return PK_OK;
}

/* Every way through a kernel's last block, and all of the row's kernels but BLAKE3's carry. */
static pk_status test_batch(struct track *track, const struct variant *variant, struct hash_call h)
{
    static const uint64_t serial[] = {0, 1, 7, 15, 31, 55, 56, 64, 71, 72, 127, 135, 136, 300};
    static const uint64_t blake3[] = {0, 1, 63, 64, 65, 1024, 1025, 3072, 5200};
    static const uint64_t xxh3[] = {0,  1,   3,   4,   8,   9,   16,   17,   33,
                                    97, 128, 129, 200, 240, 241, 1024, 1025, TEST_BYTES - KIB / 2};
    enum hash_kernel kernel = h.algorithm->kernel;
    uint64_t offsets[MAX_TEST_MESSAGES];
    for (uint64_t i = 0; i < MAX_TEST_MESSAGES; i++)
        offsets[i] = i;
    h.offsets = offsets;
    h.lengths = kernel == KERNEL_XXH3 ? xxh3 : kernel == KERNEL_BLAKE3 ? blake3 : serial;
    h.count = kernel == KERNEL_XXH3     ? COUNT_OF(xxh3)
              : kernel == KERNEL_BLAKE3 ? COUNT_OF(blake3)
                                        : COUNT_OF(serial);
    return run_and_compare(track, variant, h);
}

/* A message in two parts. Being aligned and without spans, it is staged where a row does that. */
static pk_status test_parts(struct track *track, const struct variant *variant, struct hash_call h)
{
    char state[MAX_STATE_BYTES];
    h.count = 1;
    struct hash_call first = h;
    first.length = first.stride = 2 * (uint64_t)h.algorithm->block_bytes;
    first.goes_on = true;
    first.digests.host = state;
    TRY(run_and_compare(track, variant, first));
    h.before = first.length;
    h.state = state;
    h.length = h.stride = LEAST_LAST_PART + 5;
    return run_and_compare(track, variant, h);
}

pk_status hash_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    char digests[MAX_TEST_MESSAGES * PK_MAX_DIGEST_SIZE], *data = malloc(TEST_BYTES);
    if (!data)
        return FAIL_HOST_MEMORY();
    random_bytes(&seed, (uint8_t *)data, TEST_BYTES);
    struct hash_call h = {.data.host = data, .digests.host = digests};
    pk_status status = PK_OK;
    const struct hash_algorithm *algorithm = NULL;
    for (uint32_t id = 1; status == PK_OK && (algorithm = hash_algorithm(id)); id++) {
        if (algorithm->kernel != variant->row->family)
            continue;
        h.algorithm = algorithm;
        h.setup = hash_set_up(algorithm, algorithm->seed_bits ? seed : 0, data, sizeof h.setup.key);
        status = test_batch(track, variant, h);
    }
    if (status == PK_OK && h.algorithm)
        status = test_parts(track, variant, h);
    free(data);
    return status;
}

/* Takes consecutive messages, at least one, for as long as their span is within the budget. */
void hash_sample(struct sample *sample)
{
    struct call *c = &sample->part;
    const struct hash_call call = hash_of(c), *h = &call;
    /* In the time that the check of a product takes for so many floats, the CPU hashes 1 KiB. */
    uint64_t floats_per_kib = h->algorithm->seed_bits ? 128 : 1024;
    bool whole = sample->budget == SIZE_OVERFLOW;
    uint64_t first = whole ? 0 : sample_pick(sample, h->count, 1);
    uint64_t most = min_u64(h->count - first, whole ? h->count : MAX_SAMPLED_MESSAGES);
    uint64_t count = 0, low = SIZE_OVERFLOW, high = 0, longest = 0, total = 0;
    for (; count < most; count++) {
        uint64_t start = message_offset(h, first + count),
                 length = message_length(h, first + count);
        if (!length)
            continue;
        uint64_t span = max_u64(high, start + length) - min_u64(low, start);
        if (high && span / KIB * floats_per_kib > sample->budget)
            break;
        low = min_u64(low, start);
        high = low + span;
        longest = max_u64(longest, length);
        total += length;
        sample->floats += (length + h->algorithm->block_bytes / 4) * floats_per_kib / KIB;
    }
    low = min_u64(low, high);
    call_narrow(c, HASH_DATA, low, high - low);
    call_narrow(c, HASH_DIGESTS, first * hash_output_bytes(h), count * hash_output_bytes(h));
    for (unsigned list = HASH_OFFSETS; h->lengths && list <= HASH_LENGTHS; list++)
        call_narrow(c, list, first * sizeof *h->lengths, count * sizeof *h->lengths);
    struct hash_params *p = hash_params(c);
    p->first = first;
    p->count = count;
    p->longest = longest;
    p->total = total;
    p->data_start = h->lengths ? low : 0;
}

pk_status hash_verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    const struct hash_call call = hash_of(&sample->call), *h = &call;
    for (uint64_t i = 0; i < h->count; i++) {
        uint64_t length = message_length(h, i);
        if (!is_right(h, length ? h->data.host + message_offset(h, i) : "", length,
                      h->digests.host + i * hash_output_bytes(h)))
            return FAIL(PK_ERROR_WRONG_RESULT, "the %s digest of message %" PRIu64 " is wrong",
                        h->algorithm->name, hash_params(&sample->call)->first + i);
    }
    return PK_OK;
}
