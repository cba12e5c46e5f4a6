/* Ethash on the backend of PORTKERN_BACKEND, with a small dataset. The argument `faults` runs it
 * behind a driver that misbehaves, and `chain` runs the light hash at its real size. */
#include "support.h"

#include "api/api.h"
#include "api/lab.h"
#include "base/numbers.h"
#include "ops/ethash/ethash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NONCES 300

static pk_ethash_desc small = {
    .size = sizeof small, .epoch = 1, .cache_bytes = 67 * 64, .dataset_bytes = 101 * 128};
static pk_ethash_result results[NONCES + 1];
static uint64_t found, searched;

/* ---- The light hash ---- */

static void assert_hex(const uint8_t bytes[32], const char *expected)
{
    char hex[65];
    for (size_t i = 0; i < 32; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    assert_string_equal(hex, expected);
}

/* Blocks 0 and 2 of Ethereum's main chain, as listed in test/unittests/test_cases.hpp of
 * github.com/chfast/ethash. */
static void the_light_hash_gives_the_main_chain(void **state)
{
    (void)state;
    static const struct {
        uint64_t nonce;
        const char *header, *mix, *hash;
    } blocks[] = {
        {0x4242424242424242, "2a8de2adf89af77358250bf908bf04ba94a6e8c3ba87775564a41d269a05e4ce",
         "58f759ede17a706c93f13030328bcea40c1d1341fb26f2facd21ceb0dae57017",
         "dd47fd2d98db51078356852d7c4014e6a5d6c387c35f40e2875b74a256ed7906"},
        {0x307692cf71b12f6d, "100cbec5e5ef82991290d0d93d758f19082e71f234cf479192a8b94df6da6bfe",
         "e55d02c555a7969361cf74a9ec6211d8c14e4517930a00442f171bdb1698d175",
         "ab9b13423cface72cbec8424221651bc2e384ef0f7a560e038fc68c8d8684829"},
    };
    pk_ethash_desc desc = {.size = sizeof desc, .flags = PK_ETHASH_LIGHT};
    pk_ethash *ethash = NULL;
    assert_ok(pk_ethash_create(NULL, &desc, &ethash));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        uint8_t header[32];
        for (size_t j = 0; j < sizeof header; j++) {
            const char digits[] = {blocks[i].header[2 * j], blocks[i].header[2 * j + 1], 0};
            header[j] = (uint8_t)strtoul(digits, NULL, 16);
        }
        assert_ok(pk_ethash_hash(ethash, header, blocks[i].nonce, results));
        assert_hex(results->mix, blocks[i].mix);
        assert_hex(results->hash, blocks[i].hash);
    }
    pk_ethash_free(ethash);
}

static void sizes_follow_the_epoch_up_to_the_last(void **state)
{
    (void)state;
    struct ethash_light light;
    assert_ok(ethash_set_sizes(&light, 0, 0, 0));
    assert_int_equal(ethash_cache_bytes(&light), 16776896);
    assert_int_equal(ethash_dataset_bytes(&light), 1073739904);
    assert_ok(ethash_set_sizes(&light, 32640, 0, 0));
    assert_int_equal(light.pages.count, INT32_MAX);
    assert_fails(ethash_set_sizes(&light, 32641, 0, 0), PK_ERROR_INVALID, "epoch");
}

/* ---- Searches ---- */

static pk_ethash *create(pk_queue *queue)
{
    pk_ethash *ethash = NULL;
    assert_ok(pk_ethash_create(queue, &small, &ethash));
    return ethash;
}

/* About (top + 1) / 256 of the nonces meet its target. */
static pk_ethash_search_desc search_of(const pk_ethash *ethash, uint8_t top)
{
    pk_ethash_search_desc s = {.size = sizeof s,
                               .ethash = ethash,
                               .header = "any header of thirty-two bytes.",
                               .first_nonce = UINT32_MAX - 100,
                               .count = NONCES,
                               .results = results,
                               .capacity = NONCES};
    memset(s.target, 0xFF, sizeof s.target);
    s.target[0] = top;
    return s;
}

static pk_status search(pk_queue *queue, const pk_ethash_search_desc *s)
{
    return pk_ethash_search(queue, s, &found, &searched);
}

static void assert_search_is_right(pk_queue *queue, const pk_ethash_search_desc *s)
{
    memset(results, 0, sizeof results);
    assert_ok(search(queue, s));
    uint64_t hits = 0, tried = 0;
    for (; tried < s->count && hits < s->capacity; tried++) {
        pk_ethash_result expected;
        assert_ok(pk_ethash_hash(s->ethash, s->header, s->first_nonce + tried, &expected));
        if (memcmp(expected.hash, s->target, sizeof s->target) <= 0)
            assert_memory_equal(&results[hits++], &expected, sizeof expected);
    }
    assert_int_equal(found, hits);
    assert_int_equal(searched, tried);
    assert_memory_equal(&results[hits], &(pk_ethash_result){0}, sizeof *results);
}

static void a_search_finds_what_the_light_hash_does(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_ethash *ethash = create(queue);
    pk_ethash_search_desc s = search_of(ethash, 0x3F);
    assert_search_is_right(queue, &s);
    assert_in_range(found, NONCES / 8, NONCES / 2);
    assert_contains(pk_last_call(queue)->variant, "ethash.search.");

    s = search_of(ethash, 0xFF);
    s.first_nonce = UINT64_MAX - 20;
    s.count = 33;
    assert_search_is_right(queue, &s);
    assert_int_equal(results[32].nonce, 11);

    s.count = 0;
    assert_fails(pk_ethash_search(queue, &s, &found, &searched), PK_ERROR_INVALID, "count is 0");
    assert_null(pk_last_call(queue));
    pk_ethash_free(ethash);
}

static void every_word_of_the_target_counts(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_ethash *ethash = create(queue);
    pk_ethash_search_desc s = search_of(ethash, 0);
    s.count = 1;
    pk_ethash_result only;
    assert_ok(pk_ethash_hash(ethash, s.header, s.first_nonce, &only));
    for (size_t byte = 3; byte < sizeof s.target; byte += 4) {
        for (int step = -1; step <= 1; step++) {
            memcpy(s.target, only.hash, sizeof s.target);
            s.target[byte] += step;
            assert_ok(search(queue, &s));
            assert_int_equal(found, s.target[byte] >= only.hash[byte]);
        }
    }
    pk_ethash_free(ethash);
}

static void full_results_end_a_search_that_can_be_resumed(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_ethash *ethash = create(queue);
    static const uint8_t tops[] = {0x1F, 0xFF};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        pk_ethash_search_desc s = search_of(ethash, tops[i]);
        s.count = UINT64_MAX;
        for (s.capacity = 1; s.capacity <= 5; s.capacity += 4, s.first_nonce += searched) {
            assert_search_is_right(queue, &s);
            assert_int_equal(found, s.capacity);
        }
    }
    pk_ethash_free(ethash);
}

/* With one compute unit and a loose target, pieces have at most 512 nonces. */
static void pieces_join_without_a_gap(void **state)
{
    pk_context *ctx = *state;
    pk_queue *queue = pk_default_queue(ctx);
    pk_ethash *ethash = create(queue);
    ctx->device.limits.compute_units = 1;
    ctx->device.limits.max_groups = 3;
    ctx->device.limits.max_launch = 7;
    pk_ethash_search_desc s = search_of(ethash, 0x0F);
    s.count = 1100;
    s.capacity = 64;
    assert_search_is_right(queue, &s);
    assert_true(searched > 512);
    pk_ethash_free(ethash);
}

static void a_pinned_row_builds_and_searches(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    assert_ok(lab_pin(queue, "ethash.search.baseline"));
    pk_ethash *ethash = create(queue);
    pk_ethash_search_desc s = search_of(ethash, 0x7F);
    s.count = 70;
    assert_search_is_right(queue, &s);
    assert_string_equal(pk_last_call(queue)->variant, "ethash.search.baseline");
    assert_ok(lab_pin(queue, "memory.read.baseline"));
    assert_fails(search(queue, &s), PK_ERROR_UNSUPPORTED, "cannot run this call");
    pk_ethash_free(ethash);
}

static void handles_go_in_any_order(void **state)
{
    (void)state;
    pk_context *ctx = NULL;
    pk_queue *builder = NULL, *searcher = NULL;
    assert_ok(pk_open(NULL, &ctx));
    assert_ok(pk_queue_create(ctx, &builder));
    assert_ok(pk_queue_create(ctx, &searcher));
    pk_close(ctx);
    pk_ethash *ethash = create(builder);
    pk_queue_free(builder);
    pk_ethash_search_desc s = search_of(ethash, 0xFF);
    s.count = 1;
    assert_search_is_right(searcher, &s);
    pk_queue_free(searcher);
    assert_ok(pk_ethash_hash(ethash, s.header, s.first_nonce, &results[1]));
    assert_memory_equal(&results[0], &results[1], sizeof *results);
    pk_ethash_free(ethash);
    pk_ethash_free(NULL);
}

/* ---- Refusals ---- */

static pk_status create_in_vain(pk_queue *queue, const pk_ethash_desc *desc)
{
    pk_ethash *ethash = (pk_ethash *)results;
    pk_status status = pk_ethash_create(queue, desc, &ethash);
    assert_null(ethash);
    return status;
}

static void a_bad_dataset_is_refused_by_name(void **state)
{
    INVALID(create_in_vain, small, d.size = 0, "size");
    INVALID(create_in_vain, small, d.epoch = UINT64_MAX, "epoch");
    INVALID(create_in_vain, small, d.cache_bytes = 96, "cache_bytes");
    INVALID(create_in_vain, small, d.cache_bytes = 256 * GIB, "cache_bytes");
    INVALID(create_in_vain, small, d.dataset_bytes = 192, "dataset_bytes");
    INVALID(create_in_vain, small, d.dataset_bytes = 512 * GIB, "dataset_bytes");
    REFUSED(create_in_vain, small, d.flags = 2, PK_ERROR_UNSUPPORTED, "flags");
    assert_fails(create_in_vain(NULL, &small), PK_ERROR_INVALID, "queue");
    assert_fails(create_in_vain(pk_default_queue(*state), NULL), PK_ERROR_INVALID, "desc");
    assert_fails(pk_ethash_create(NULL, &small, NULL), PK_ERROR_INVALID, "ethash");

    /* The cache of this epoch would take minutes. */
    pk_ethash_desc late = {.size = sizeof late};
    REFUSED(create_in_vain, late, d.epoch = 32640, PK_ERROR_UNSUPPORTED, "274877906816 bytes");
    lab_clamp(*state, MIB);
    REFUSED(create_in_vain, small, d.dataset_bytes = MIB + 128, PK_ERROR_UNSUPPORTED,
            "dataset has 1048704 bytes, over this route's limit of 1048576 bytes for one binding");
    REFUSED(create_in_vain, small, d.cache_bytes = 2 * MIB, PK_ERROR_UNSUPPORTED, "light cache");
}

static void a_bad_search_is_refused_by_name(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_ethash *ethash = create(queue), *light = NULL;
    pk_ethash_desc light_desc = small;
    light_desc.flags = PK_ETHASH_LIGHT;
    assert_ok(pk_ethash_create(queue, &light_desc, &light));
    pk_ethash_search_desc s = search_of(ethash, 0);
    INVALID(search, s, d.size = 8, "size");
    INVALID(search, s, d.ethash = NULL, "ethash");
    INVALID(search, s, d.ethash = light, "PK_ETHASH_LIGHT");
    INVALID(search, s, d.results = NULL, "results");
    INVALID(search, s, d.capacity = 0, "capacity");
    INVALID(search, s, d.capacity = UINT64_MAX, "capacity");
    REFUSED(search, s, d.flags = 1, PK_ERROR_UNSUPPORTED, "flags");
    assert_fails(search(NULL, &s), PK_ERROR_INVALID, "queue");
    assert_fails(pk_ethash_search(queue, &s, NULL, &searched), PK_ERROR_INVALID, "found");
    assert_fails(pk_ethash_search(queue, &s, &found, NULL), PK_ERROR_INVALID, "searched");
    assert_fails(pk_ethash_hash(NULL, s.header, 0, results), PK_ERROR_INVALID, "ethash");
    assert_fails(pk_ethash_hash(light, NULL, 0, results), PK_ERROR_INVALID, "header");
    assert_fails(pk_ethash_hash(light, s.header, 0, NULL), PK_ERROR_INVALID, "result");

    pk_context *other = NULL;
    assert_ok(pk_open(NULL, &other));
    assert_fails(search(pk_default_queue(other), &s), PK_ERROR_INVALID, "another context");
    pk_close(other);
    pk_ethash_free(light);
    pk_ethash_free(ethash);
}

/* ---- A driver that misbehaves ---- */

static const struct backend *real;
static struct backend wrapper;
static enum misdeed {
    NONE,
    DROPPED,
    LOOSE_TARGET,
    OTHER_HEADER,
    DAMAGED_DATASET
} fault;

/* The other kernel, which builds a dataset, has other arguments. */
static const struct kernel *search_kernels[16];
static size_t search_count;

static pk_status load(struct device *device, const struct kernel_spec *spec, struct kernel **out)
{
    TRY(real->load(device, spec, out));
    if (strcmp(spec->source->name, "ethash_search") == 0) {
        assert_true(search_count < COUNT_OF(search_kernels));
        search_kernels[search_count++] = *out;
    }
    return PK_OK;
}

static bool is_a_search(const struct kernel *kernel)
{
    for (size_t i = 0; i < search_count; i++)
        if (search_kernels[i] == kernel)
            return true;
    return false;
}

static pk_status launch(struct device *device, struct stream *stream, const struct launch *given)
{
    if (fault == DROPPED)
        return PK_OK;
    if (fault == NONE || !is_a_search(given->kernel))
        return real->launch(device, stream, given);
    struct ethash_search_args args = *(const struct ethash_search_args *)given->arguments;
    struct launch changed = *given;
    changed.arguments = &args;
    if (fault == LOOSE_TARGET)
        args.target[0] = UINT32_MAX;
    if (fault == OTHER_HEADER)
        args.header[7]++;
    if (fault == DAMAGED_DATASET) {
        struct memory *dataset = given->bindings[0].memory;
        uint64_t half = small.dataset_bytes / 2;
        TRY(real->copy(device, stream, (struct range){dataset, 0, half},
                       (struct range){dataset, half, half}));
    }
    return real->launch(device, stream, &changed);
}

static int wrap(void **state)
{
    /* The faults must not reach the record of the real driver. */
    pk_options options = {.size = sizeof options,
                          .flags = PK_OPTION_NO_HELPER | PK_OPTION_NO_CACHE,
                          .verify = "always"};
    pk_context *ctx = NULL;
    assert_ok(pk_open(&options, &ctx));
    *state = ctx;
    real = ctx->device.backend;
    wrapper = *real;
    wrapper.launch = launch;
    wrapper.load = load;
    search_count = 0;
    ctx->device.backend = &wrapper;
    fault = NONE;
    return 0;
}

/* No nonce meets the target. Returns whether the variant stays in use. */
static bool survives(pk_context *ctx, enum misdeed which, const char *words)
{
    pk_queue *queue = pk_default_queue(ctx);
    pk_ethash *ethash = create(queue);
    pk_ethash_search_desc s = search_of(ethash, 0);
    memset(s.target, 0, sizeof s.target);
    s.count = 20;
    assert_search_is_right(queue, &s);
    assert_ok(lab_pin(queue, pk_last_call(queue)->variant));
    fault = which;
    assert_fails(search(queue, &s), PK_ERROR_WRONG_RESULT, words);
    assert_int_equal(found + searched, 0);
    assert_null(pk_last_call(queue));
    fault = NONE;
    if (which == DAMAGED_DATASET) {
        pk_ethash_free(ethash);
        s.ethash = ethash = create(queue);
    }
    pk_status status = search(queue, &s);
    pk_ethash_free(ethash);
    return status == PK_OK;
}

static void a_false_hit_ends_the_use_of_a_variant(void **state)
{
    assert_false(survives(*state, LOOSE_TARGET, "misses the target"));
}

static void so_does_a_launch_that_never_ran(void **state)
{
    assert_false(survives(*state, DROPPED, "no valid report"));
}

static void so_do_wrong_hashes_without_a_hit(void **state)
{
    assert_false(survives(*state, OTHER_HEADER, "differs from the CPU's"));
}

static void a_damaged_dataset_does_not(void **state)
{
    assert_true(survives(*state, DAMAGED_DATASET, "the dataset is damaged"));
}

static void a_dataset_that_was_not_built_is_not_handed_out(void **state)
{
    pk_ethash_free(create(pk_default_queue(*state)));
    fault = DROPPED;
    REFUSED(create_in_vain, small, d.epoch++, PK_ERROR_WRONG_RESULT, "of the dataset");
}

#define WITH_WRAPPER(test) cmocka_unit_test_setup_teardown(test, wrap, close_context)

int main(int argc, char **argv)
{
    const struct CMUnitTest chain[] = {
        cmocka_unit_test(the_light_hash_gives_the_main_chain),
        cmocka_unit_test(sizes_follow_the_epoch_up_to_the_last),
    };
    const struct CMUnitTest faults[] = {
        WITH_WRAPPER(a_false_hit_ends_the_use_of_a_variant),
        WITH_WRAPPER(so_does_a_launch_that_never_ran),
        WITH_WRAPPER(so_do_wrong_hashes_without_a_hit),
        WITH_WRAPPER(a_damaged_dataset_does_not),
        WITH_WRAPPER(a_dataset_that_was_not_built_is_not_handed_out),
    };
    const struct CMUnitTest searches[] = {
        WITH_CONTEXT(a_search_finds_what_the_light_hash_does),
        WITH_CONTEXT(every_word_of_the_target_counts),
        WITH_CONTEXT(full_results_end_a_search_that_can_be_resumed),
        WITH_CONTEXT(pieces_join_without_a_gap),
        WITH_CONTEXT(a_pinned_row_builds_and_searches),
        cmocka_unit_test(handles_go_in_any_order),
        WITH_CONTEXT(a_bad_dataset_is_refused_by_name),
        WITH_CONTEXT(a_bad_search_is_refused_by_name),
    };
    if (argc > 1 && strcmp(argv[1], "chain") == 0)
        return cmocka_run_group_tests(chain, NULL, NULL);
    if (argc > 1 && strcmp(argv[1], "faults") == 0)
        return cmocka_run_group_tests(faults, NULL, NULL);
    return cmocka_run_group_tests(searches, NULL, NULL);
}
