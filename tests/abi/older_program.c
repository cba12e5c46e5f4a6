/* older_program [later]: built against today's headers, and run unchanged on a later library whose
 * structs have all grown. Each of its own ends at a page that cannot be read. */
#include "../support.h"
#include "portkern_vulkan.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool library_is_later;

static void *copy_to_edge(const void *value, size_t size)
{
    static char *pages;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (!pages) {
        pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_true(pages != MAP_FAILED);
        assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    }
    return memcpy(pages + page - size, value, size);
}

/* It lasts until the next one. */
#define AT_EDGE(value) copy_to_edge(&(value), sizeof(value))

/* A new field must not land in padding, which an older program leaves unset. */
#define ENDS_WITH(type, last)                                                                      \
    _Static_assert(offsetof(type, last) + sizeof(__typeof__(((type *)0)->last)) == sizeof(type),   \
                   #type)
ENDS_WITH(pk_options, reserved);
ENDS_WITH(pk_gemm_desc, b_scales);
ENDS_WITH(pk_conv_desc, mask);
ENDS_WITH(pk_elementwise_desc, reserved);
ENDS_WITH(pk_reduce_desc, reserved);
ENDS_WITH(pk_normalize_desc, residual);
ENDS_WITH(pk_apply_desc, activation);
ENDS_WITH(pk_group_normalize_desc, mask);
ENDS_WITH(pk_scatter_desc, y);
ENDS_WITH(pk_sort_desc, y);
ENDS_WITH(pk_quantize_desc, y);
ENDS_WITH(pk_im2col_desc, y);
ENDS_WITH(pk_pool_desc, reserved);
ENDS_WITH(pk_attention_desc, y);
ENDS_WITH(pk_rope_desc, turns);
ENDS_WITH(pk_softmax_desc, y);
ENDS_WITH(pk_gather_desc, reserved);
ENDS_WITH(pk_project_desc, reserved);
ENDS_WITH(pk_hash_desc, key_size);
ENDS_WITH(pk_ethash_desc, dataset_bytes);
ENDS_WITH(pk_ethash_search_desc, capacity);
ENDS_WITH(pk_vulkan_desc, user);

static void only_the_later_library_knows_one_more_field(void **state)
{
    float c[4];
    struct {
        pk_gemm_desc known;
        uint64_t added;
    } longer = {small_gemm(c), 1};
    longer.known.size = sizeof longer;
    assert_int_equal(pk_gemm(pk_default_queue(*state), &longer.known),
                     library_is_later ? PK_OK : PK_ERROR_UNSUPPORTED);
}

static void options(void **state)
{
    (void)state;
    char error[128] = "";
    pk_options o = {sizeof o, .backend = "cpu", .error = error, .error_size = sizeof error};
    pk_machine *machine = NULL, *parsed = NULL;
    pk_context *ctx = NULL;
    assert_ok(pk_machine_scan(AT_EDGE(o), &machine));
    assert_ok(pk_machine_parse(pk_machine_json(machine), AT_EDGE(o), &parsed));
    assert_int_equal(pk_machine_route(parsed, 0)->backend, PK_BACKEND_CPU);
    assert_ok(pk_open(AT_EDGE(o), &ctx));
    pk_close(ctx);
    pk_machine_free(parsed);
    pk_machine_free(machine);

    pk_vulkan_desc vulkan = PK_VULKAN_DESC_INIT;
    assert_fails(pk_open_vulkan(NULL, AT_EDGE(vulkan), &ctx), PK_ERROR_INVALID, "instance is NULL");
    o.duty = 101;
    assert_int_equal(pk_open(AT_EDGE(o), &ctx), PK_ERROR_INVALID);
    assert_contains(error, "duty");
}

static void products(void **state)
{
    float c[4], x = 3, w = 5, y = 0;
    pk_plan *plan = NULL;
    pk_gemm_desc g = small_gemm(c);
    assert_ok(pk_plan_gemm(*state, AT_EDGE(g), &plan));
    g.plan = plan;
    assert_ok(pk_gemm(pk_default_queue(*state), AT_EDGE(g)));
    assert_small_product(c);
    pk_plan_free(plan);

    pk_conv_desc conv = {
        sizeof conv, 0, 1, 1, 1, 1, 1, 1, 1, .x = pk_host(&x), .w = pk_host(&w), .y = pk_host(&y)};
    uint64_t height = 0, width = 0;
    assert_ok(pk_conv_output_size(AT_EDGE(conv), &height, &width));
    assert_ok(pk_conv(pk_default_queue(*state), AT_EDGE(conv)));
    assert_true(height == 1 && width == 1 && y == 15);
}

static void tensors(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    float in[2] = {3, 3}, out[2] = {0};
    int32_t indices[2] = {1, 2};
    pk_tensor x = PK_DENSE(pk_host(in), 2), y = PK_DENSE(pk_host(out), 2);
    pk_elementwise_desc scale = {sizeof scale, .alpha = 2, .x = x, .y = y};
    assert_ok(pk_elementwise(queue, AT_EDGE(scale)));
    assert_true(out[1] == 6);
    pk_normalize_desc norm = {sizeof norm, .flags = PK_NORMALIZE_RMS, .x = x, .y = y};
    assert_ok(pk_normalize(queue, AT_EDGE(norm)));
    assert_float_equal(out[1], 1, 1e-6);
    pk_softmax_desc softmax = {sizeof softmax, .alpha = 1, .x = x, .y = y};
    assert_ok(pk_softmax(queue, AT_EDGE(softmax)));
    assert_true(out[1] == 0.5F);
    pk_reduce_desc sum = {sizeof sum, .x = x, .y = PK_DENSE(pk_host(out), 1)};
    assert_ok(pk_reduce(queue, AT_EDGE(sum)));
    assert_true(out[0] == 6);
    pk_gather_desc gather = {sizeof gather, 0, x, PK_DENSE(pk_host(indices), 2), y, 0, 0};
    assert_ok(pk_gather(queue, AT_EDGE(gather)));
    assert_true(out[0] == 3 && out[1] == 0);
}

static void hashes(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    uint8_t digest[4], streamed[4];
    pk_hash_desc h = {sizeof h, .algorithm = PK_HASH_XXH32, .count = 1, .digests = pk_host(digest)};
    pk_hasher *hasher = NULL;
    assert_ok(pk_hash(queue, AT_EDGE(h)));
    assert_memory_equal(digest, "\x02\xcc\x5d\x05", sizeof digest);
    assert_ok(pk_hasher_create(AT_EDGE(h), &hasher));
    assert_ok(pk_hasher_digest(queue, hasher, streamed));
    assert_memory_equal(streamed, digest, sizeof digest);
    pk_hasher_free(hasher);

    pk_ethash_desc epoch = {sizeof epoch, .cache_bytes = 1024, .dataset_bytes = 4096};
    pk_ethash *ethash = NULL;
    assert_ok(pk_ethash_create(queue, AT_EDGE(epoch), &ethash));
    pk_ethash_result result = {0};
    pk_ethash_search_desc search = {sizeof search, .ethash = ethash,   .first_nonce = 7,
                                    .count = 1,    .results = &result, .capacity = 1};
    memset(search.target, 0xFF, sizeof search.target);
    uint64_t found = 0, searched = 0;
    assert_ok(pk_ethash_search(queue, AT_EDGE(search), &found, &searched));
    assert_true(found == 1 && result.nonce == 7);
    pk_ethash_free(ethash);
}

int main(int argc, char **argv)
{
    (void)argv;
    library_is_later = argc > 1;
    const struct CMUnitTest tests[] = {
        WITH_CONTEXT(only_the_later_library_knows_one_more_field),
        cmocka_unit_test(options),
        WITH_CONTEXT(products),
        WITH_CONTEXT(tensors),
        WITH_CONTEXT(hashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
