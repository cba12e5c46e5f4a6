/* What `portbench check` cannot show of hashes: refusals, and the life of a hasher. */
#include "support.h"

#include "api/lab.h"
#include "base/numbers.h"
#include "measure.h"
#include "operation.h"
#include "ops/reference_hash.h"

#include <string.h>

#define LAST_ALGORITHM PK_HASH_BLAKE3_KEYED
#define GATHER 2048

static uint8_t message[20000];
static const uint8_t key[33] = "a key of thirty-two bytes, and 1";

static bool takes_seed(pk_algorithm algorithm)
{
    return algorithm <= PK_HASH_XXH64;
}

static bool takes_key(pk_algorithm algorithm)
{
    return algorithm == PK_HASH_HMAC_SHA256 || algorithm == PK_HASH_BLAKE3_KEYED;
}

static pk_hash_desc describe(pk_algorithm algorithm)
{
    static uint8_t digest[PK_MAX_DIGEST_SIZE];
    return (pk_hash_desc){.size = sizeof(pk_hash_desc),
                          .algorithm = algorithm,
                          .seed = takes_seed(algorithm) ? 7 : 0,
                          .count = 1,
                          .length = 100,
                          .data = pk_host(message),
                          .digests = pk_host(digest),
                          .key = takes_key(algorithm) ? key : NULL,
                          .key_size = takes_key(algorithm) ? 32 : 0};
}

static pk_hasher *new_hasher(pk_algorithm algorithm)
{
    pk_hash_desc h = describe(algorithm);
    pk_hasher *hasher = NULL;
    assert_ok(pk_hasher_create(&h, &hasher));
    lab_hasher_gather(hasher, GATHER);
    return hasher;
}

static void feed(pk_context *ctx, pk_hasher *hasher, uint64_t from, uint64_t to)
{
    assert_ok(pk_hasher_update(pk_default_queue(ctx), hasher, pk_host(message + from), to - from));
}

static void assert_digest(pk_context *ctx, const pk_hasher *hasher, pk_algorithm algorithm,
                          uint64_t length)
{
    uint8_t found[PK_MAX_DIGEST_SIZE], expected[PK_MAX_DIGEST_SIZE];
    pk_hash_desc h = describe(algorithm);
    reference_digest(&h, message, length, expected);
    assert_ok(pk_hasher_digest(pk_default_queue(ctx), hasher, found));
    assert_memory_equal(found, expected, pk_digest_size(algorithm));
}

static void assert_refused(pk_context *ctx, const pk_hash_desc *h, const char *words)
{
    pk_plan *plan = NULL;
    pk_hasher *hasher = (pk_hasher *)message;
    assert_fails(pk_hash(pk_default_queue(ctx), h), PK_ERROR_INVALID, words);
    assert_fails(pk_plan_hash(ctx, h, &plan), PK_ERROR_INVALID, words);
    assert_fails(pk_hasher_create(h, &hasher), PK_ERROR_INVALID, words);
    assert_null(hasher);
}

static void seeds_and_keys_go_only_where_they_are_taken(void **state)
{
    for (pk_algorithm algorithm = 1; algorithm <= LAST_ALGORITHM; algorithm++) {
        pk_hash_desc seeded = describe(algorithm), keyed = seeded;
        seeded.seed = takes_seed(algorithm) ? (uint64_t)1 << 32 : 1;
        if (!takes_seed(algorithm) || algorithm == PK_HASH_XXH32)
            assert_refused(*state, &seeded, "seed");
        keyed.key = takes_key(algorithm) ? NULL : key;
        keyed.key_size = 32;
        assert_refused(*state, &keyed, "key");
    }
    pk_hash_desc h = describe(PK_HASH_BLAKE3_KEYED);
    const uint64_t wrong_sizes[] = {0, 31, 33};
    for (size_t i = 0; i < COUNT_OF(wrong_sizes); i++) {
        h.key_size = wrong_sizes[i];
        assert_refused(*state, &h, "key");
    }
    h = describe(0);
    assert_refused(*state, &h, "algorithm");
}

static void a_plan_serves_one_algorithm(void **state)
{
    /* These two have the same kernel. */
    pk_hash_desc h = describe(PK_HASH_SHA3_256);
    pk_plan *plan = NULL;
    assert_ok(pk_plan_hash(*state, &h, &plan));
    h.plan = plan;
    h.length = sizeof message;
    assert_ok(pk_hash(pk_default_queue(*state), &h));
    INVALID(pk_hash, h, d.algorithm = PK_HASH_SHA256, "plan");
    INVALID(pk_hash, h, d.algorithm = PK_HASH_KECCAK256, "plan");
    pk_plan_free(plan);
}

static void a_hasher_refuses_what_is_missing(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_hash_desc h = describe(PK_HASH_XXH3_64);
    pk_hasher *hasher = NULL;
    uint8_t digest[PK_MAX_DIGEST_SIZE];
    assert_fails(pk_hasher_create(NULL, &hasher), PK_ERROR_INVALID, "desc");
    assert_fails(pk_hasher_create(&h, NULL), PK_ERROR_INVALID, "hasher");
    h.algorithm = LAST_ALGORITHM + 1;
    assert_fails(pk_hasher_create(&h, &hasher), PK_ERROR_UNSUPPORTED, "algorithm");

    hasher = new_hasher(PK_HASH_XXH3_64);
    assert_fails(pk_hasher_update(NULL, hasher, h.data, 1), PK_ERROR_INVALID, "queue");
    assert_fails(pk_hasher_update(queue, NULL, h.data, 1), PK_ERROR_INVALID, "hasher");
    assert_fails(pk_hasher_update(queue, hasher, pk_host(NULL), 1), PK_ERROR_INVALID, "data");
    assert_fails(pk_hasher_digest(NULL, hasher, digest), PK_ERROR_INVALID, "queue");
    assert_fails(pk_hasher_digest(queue, NULL, digest), PK_ERROR_INVALID, "hasher");
    assert_fails(pk_hasher_digest(queue, hasher, NULL), PK_ERROR_INVALID, "digest");
    assert_ok(pk_hasher_update(queue, hasher, pk_host(NULL), 0));
    assert_digest(*state, hasher, PK_HASH_XXH3_64, 0);
    pk_hasher_free(hasher);
    pk_hasher_free(NULL);
}

static void a_hasher_keeps_its_key_through_a_reset(void **state)
{
    for (pk_algorithm algorithm = 1; algorithm <= LAST_ALGORITHM; algorithm++) {
        uint8_t fleeting[sizeof key];
        pk_hash_desc h = describe(algorithm);
        pk_hasher *hasher = NULL;
        if (h.key)
            h.key = memcpy(fleeting, key, sizeof key);
        assert_ok(pk_hasher_create(&h, &hasher));
        memset(fleeting, 0, sizeof fleeting);
        lab_hasher_gather(hasher, GATHER);
        feed(*state, hasher, 1, 7000);
        pk_hasher_reset(hasher);
        assert_digest(*state, hasher, algorithm, 0);
        feed(*state, hasher, 0, 5000);
        assert_digest(*state, hasher, algorithm, 5000);
        pk_hasher_free(hasher);
    }
}

/* Where pieces end on a chunk, BLAKE3 keeps no bytes, unless its tree is complete. */
static void a_digest_may_follow_each_aligned_piece(void **state)
{
    for (pk_algorithm algorithm = PK_HASH_BLAKE3; algorithm <= PK_HASH_BLAKE3_KEYED; algorithm++) {
        for (uint64_t piece = KIB; piece <= 4 * KIB; piece += KIB) {
            pk_hasher *hasher = new_hasher(algorithm);
            for (uint64_t end = piece; end <= sizeof message; end += piece) {
                feed(*state, hasher, end - piece, end);
                assert_digest(*state, hasher, algorithm, end);
            }
            assert_fails(pk_hasher_digest(NULL, hasher, message), PK_ERROR_INVALID, "queue");
            pk_hasher_free(hasher);
        }
    }
}

/* The second failure comes late: the arguments are good, and the pinned variant cannot run them. */
static void a_failed_update_changes_nothing(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *buffer = new_buffer(*state, 5000);
    struct lab_variant other;
    assert_true(lab_next_variant(*state, &(size_t){0}, &other));
    assert_string_not_equal(other.op, "hash");
    for (pk_algorithm algorithm = 1; algorithm <= LAST_ALGORITHM; algorithm++) {
        pk_hasher *hasher = new_hasher(algorithm);
        feed(*state, hasher, 0, 5000);
        feed(*state, hasher, 5000, 5100);
        assert_fails(pk_hasher_update(queue, hasher, pk_device(buffer, 1), 5000), PK_ERROR_INVALID,
                     "data");
        assert_ok(lab_pin(queue, other.name));
        assert_fails(pk_hasher_update(queue, hasher, pk_host(message), 9000), PK_ERROR_UNSUPPORTED,
                     other.name);
        assert_ok(lab_pin(queue, NULL));
        feed(*state, hasher, 5100, 9000);
        assert_digest(*state, hasher, algorithm, 9000);
        pk_hasher_free(hasher);
    }
    pk_buffer_free(buffer);
}

static void a_hasher_outlives_contexts_and_moves_between_backends(void **state)
{
    pk_options options = {.size = sizeof options, .flags = PK_OPTION_FROM_USER, .backend = "cpu"};
    for (pk_algorithm algorithm = 1; algorithm <= LAST_ALGORITHM; algorithm++) {
        pk_hasher *hasher = new_hasher(algorithm);
        for (uint64_t at = 0; at < sizeof message; at += 10000) {
            pk_context *cpu = NULL;
            assert_ok(pk_open(&options, &cpu));
            feed(*state, hasher, at, at + 4999);
            assert_digest(cpu, hasher, algorithm, at + 4999);
            feed(cpu, hasher, at + 4999, at + 10000);
            pk_close(cpu);
            assert_digest(*state, hasher, algorithm, at + 10000);
        }
        pk_hasher_free(hasher);
    }
}

/* With one input bit changed behind its back, the benchmark must give no time. */
static void the_benchmark_verifies_every_feed(void **state)
{
    const struct timed_case rows[] = {
        {"device", 0, {8 * KIB, KIB}, .words = "blake3"},
        {"host", 0, {8 * KIB, KIB}, .words = "blake3,host"},
        {"pinned", 0, {8 * KIB, KIB}, .words = "blake3,pinned"},
        {"hasher", 0, {8 * KIB, 8 * KIB}, .words = "blake3,host,stream"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct bench_case tiny;
        assert_ok(case_from_table(&hash_bench, &rows[i], &tiny));
        struct workload w;
        assert_ok(workload_init(&w, &tiny));
        for (int changed = 0; changed < 2; changed++) {
            struct contestant *c = NULL;
            ((uint8_t *)w.host[SLOT_FIRST])[8 * KIB - 1] ^= changed;
            assert_ok(contestant_create((struct contestant){&route_steps, &w, .ctx = *state}, &c));
            measure_in_turns(&c, 1, NULL, NULL);
            assert_int_equal(c->status, changed ? PK_ERROR_WRONG_RESULT : PK_OK);
            assert_int_equal(c->seconds > 0, !changed);
            assert_contains(c->variant, "hash.blake3.");
            contestant_free(c);
        }
        workload_free(&w);
    }
}

static void the_benchmark_requires_the_winning_nonce(void **state)
{
    struct ethash_winner winner = {.header = "any header"};
    const struct bench_case tiny = {&ethash_bench, .shape = {.numbers = {4, 448, 640}},
                                    .design = &winner};
    pk_ethash_desc desc = {sizeof desc, PK_ETHASH_LIGHT, 0, 448, 640};
    pk_ethash *light = NULL;
    assert_ok(pk_ethash_create(NULL, &desc, &light));
    do
        assert_ok(pk_ethash_hash(light, winner.header, winner.result.nonce + 1, &winner.result));
    while (winner.result.hash[0] > 15);
    pk_ethash_free(light);

    struct workload w;
    assert_ok(workload_init(&w, &tiny));
    for (int changed = 0; changed < 2; changed++) {
        struct contestant *c = NULL;
        winner.header[0] ^= changed;
        assert_ok(contestant_create((struct contestant){&route_steps, &w, .ctx = *state}, &c));
        measure_in_turns(&c, 1, NULL, NULL);
        assert_int_equal(c->status, changed ? PK_ERROR_WRONG_RESULT : PK_OK);
        assert_contains(c->reason, changed ? "was not found" : "");
        assert_int_equal(c->seconds > 0, !changed);
        contestant_free(c);
    }
    workload_free(&w);
}

int main(void)
{
    random_bytes(&(uint64_t){1}, message, sizeof message);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeds_and_keys_go_only_where_they_are_taken),
        cmocka_unit_test(a_plan_serves_one_algorithm),
        cmocka_unit_test(a_hasher_refuses_what_is_missing),
        cmocka_unit_test(a_hasher_keeps_its_key_through_a_reset),
        cmocka_unit_test(a_digest_may_follow_each_aligned_piece),
        cmocka_unit_test(a_failed_update_changes_nothing),
        cmocka_unit_test(a_hasher_outlives_contexts_and_moves_between_backends),
        cmocka_unit_test(the_benchmark_verifies_every_feed),
        cmocka_unit_test(the_benchmark_requires_the_winning_nonce),
    };
    /* One context serves all, so that each kernel is compiled once. */
    return cmocka_run_group_tests(tests, open_context, close_context);
}
