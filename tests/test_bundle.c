/* A program's own kernels, on whichever route the environment names. */
#include "support.h"

#include "bundle/bundle.h"
#include "trial_bundle.h"

#include <stdlib.h>
#include <string.h>

#define WORDS ((size_t)4096)

static const pk_bundle *bundle;

static const pk_kernel *kernel_named(const char *name)
{
    const pk_kernel *kernel = NULL;
    assert_ok(pk_bundle_register(&trial_bundle, &bundle));
    assert_ok(pk_bundle_kernel(bundle, name, &kernel));
    return kernel;
}

static pk_buffer *counting(pk_context *ctx, size_t words)
{
    uint32_t *values = test_malloc(words * sizeof *values);
    for (size_t i = 0; i < words; i++)
        values[i] = (uint32_t)i;
    pk_buffer *buffer = uploaded(ctx, values, words * sizeof *values).buffer;
    test_free(values);
    return buffer;
}

static void assert_multiples(pk_context *ctx, pk_buffer *buffer, uint32_t factor)
{
    uint32_t *values = test_malloc(pk_buffer_size(buffer));
    assert_ok(pk_copy(pk_default_queue(ctx), pk_host(values), pk_device(buffer, 0),
                      pk_buffer_size(buffer)));
    for (uint32_t i = 0; i < pk_buffer_size(buffer) / sizeof *values; i++)
        assert_int_equal(values[i], factor * i);
    test_free(values);
}

static pk_launch_desc step(const char *name, pk_buffer *from, pk_buffer *to)
{
    static const struct trial_step_arguments no_skip;
    return (pk_launch_desc){sizeof(pk_launch_desc),
                            sizeof no_skip,
                            &no_skip,
                            kernel_named(name),
                            pk_buffer_size(to) / sizeof(uint32_t) / trial_step_threads,
                            1,
                            {{.buffer = from}, {.buffer = to}}};
}

static void every_word_of_the_dialect_works(void **state)
{
    (void)kernel_named("own");
    assert_int_equal(bundle->manifest.count, 6);
    for (size_t i = 0; i < bundle->manifest.count; i++)
        assert_ok(pk_plan_kernel(*state, &bundle->kernels[i]));
}

/* There are more groups than fit along one axis, and they are no multiple of that. */
static void each_group_of_a_launch_that_is_cut_runs_once(void **state)
{
    pk_buffer *from = counting(*state, (size_t)2 * 70001),
              *to = counting(*state, (size_t)2 * 70001);
    for (uint32_t times = 0; times < 4; times++) {
        pk_launch_desc desc = step(times % 2 ? "step-3" : "step-2", from, to);
        assert_ok(pk_launch(pk_default_queue(*state), &desc));
        assert_multiples(*state, to, times % 2 ? 4 : 3);
    }
    assert_contains(pk_last_call(pk_default_queue(*state))->variant, "bundle.trial.step-3.");
    pk_buffer_free(from);
    pk_buffer_free(to);
}

static void a_recording_keeps_the_order_of_launches(void **state)
{
    pk_queue *queue = pk_default_queue(*state);
    pk_buffer *a = counting(*state, WORDS), *b = counting(*state, WORDS);
    pk_launch_desc there = step("step-2", a, b), back = step("step-3", b, a);
    pk_recording *recording = NULL;
    assert_ok(pk_record_begin(queue));
    assert_ok(pk_launch(queue, &there));
    assert_ok(pk_launch(queue, &back));
    assert_ok(pk_record_end(queue, &recording));
    assert_multiples(*state, a, 1);
    for (uint32_t i = 0, factor = 1; i < 6; i++) {
        assert_ok(pk_replay(queue, recording));
        assert_multiples(*state, a, factor = (2 * factor + 1) * 3 + 1);
    }
    pk_buffer_free(a);
    assert_fails(pk_replay(queue, recording), PK_ERROR_INVALID, "has been freed");
    pk_recording_free(recording);
    pk_buffer_free(b);
}

static void two_parts_of_a_buffer_can_be_bound(void **state)
{
    pk_buffer *both = counting(*state, 128);
    pk_launch_desc desc = step("step-2", both, both);
    desc.groups = 1;
    desc.buffers[0].offset = PK_BINDING_ALIGNMENT;
    assert_fails(pk_launch(pk_default_queue(*state), &desc), PK_ERROR_INVALID, "to overlaps from");
    desc.buffers[1].bytes = PK_BINDING_ALIGNMENT;
    assert_ok(pk_launch(pk_default_queue(*state), &desc));
    uint32_t found[3];
    assert_ok(pk_copy(pk_default_queue(*state), pk_host(found), pk_device(both, 0), sizeof found));
    assert_memory_equal(found, ((uint32_t[]){128, 131, 2}), sizeof found);
    pk_buffer_free(both);
}

static void a_bad_launch_is_refused_by_name(void **state)
{
    pk_buffer *from = counting(*state, WORDS), *to = counting(*state, WORDS), *pinned = NULL;
    assert_ok(pk_buffer_create(*state, PK_MEMORY_PINNED, 64, &pinned));
    pk_launch_desc good = step("step-2", from, to);
    INVALID(pk_launch, good, d.kernel = NULL, "kernel is NULL");
    INVALID(pk_launch, good, d.arguments = NULL, "arguments is NULL");
    INVALID(pk_launch, good, d.argument_bytes = 8, "the arguments of step-2 have 4");
    INVALID(pk_launch, good, d.groups = (uint64_t)1 << 32, "under 2^32");
    INVALID(pk_launch, good, d.steps = 0, "steps is 0");
    INVALID(pk_launch, good, d.buffers[1].buffer = NULL, "which is to, is NULL");
    INVALID(pk_launch, good, d.buffers[2].buffer = to, "has only 2");
    INVALID(pk_launch, good, d.buffers[0].buffer = pinned, "from is a pinned buffer");
    INVALID(pk_launch, good, d.buffers[0].offset = 16, "a multiple of 256");
    INVALID(pk_launch, good, d.buffers[0].offset = 4 * WORDS, "from needs");
    INVALID(pk_launch, good, d.buffers[1].bytes = 4 * WORDS + 1, "to needs");
    INVALID(pk_launch, good, d.buffers[1].bytes = UINT64_MAX, "overflows");
    uint64_t most = pk_context_limits(*state)->max_steps;
    if (most)
        REFUSED(pk_launch, good, d.steps = most + 1, PK_ERROR_UNSUPPORTED, "long loops");
    good.groups = 0;
    assert_ok(pk_launch(pk_default_queue(*state), &good));
    assert_multiples(*state, to, 1);
    assert_fails(pk_bundle_kernel(bundle, "step", &good.kernel), PK_ERROR_INVALID,
                 "step-2, step-3");
    pk_buffer_free(from);
    pk_buffer_free(to);
    pk_buffer_free(pinned);
}

static void the_cpu_catches_a_kernel_that_strays(void **state)
{
    (void)state;
    pk_context *ctx = NULL;
    assert_ok(
        pk_open(&(pk_options){sizeof(pk_options), PK_OPTION_IGNORE_ENVIRONMENT | PK_OPTION_NO_CACHE,
                              .backend = "cpu"},
                &ctx));
    pk_queue *queue = pk_default_queue(ctx);
    pk_buffer *from = counting(ctx, WORDS), *to = counting(ctx, WORDS);
    pk_launch_desc d = step("step-2", from, to);
    d.arguments = &(struct trial_step_arguments){1};
    assert_fails(pk_launch(queue, &d), PK_ERROR_INVALID,
                 "thread 1 of group 2047 takes a word of from at 4096, but there are 4096");
    struct trial_uneven_arguments uneven = {.waiting = 3};
    d = (pk_launch_desc){sizeof d, sizeof uneven,   &uneven, kernel_named("uneven"), 1,
                         1,        {{.buffer = to}}};
    assert_fails(pk_launch(queue, &d), PK_ERROR_INVALID, "3 threads of group 0 wait at a barrier");
    uneven = (struct trial_uneven_arguments){.waiting = 4, .skip = 1};
    assert_fails(pk_launch(queue, &d), PK_ERROR_INVALID, "a word of cells at 4");
    d = step("step-2", from, to);
    assert_ok(pk_launch(queue, &d));
    assert_multiples(ctx, to, 3);
    pk_buffer_free(from);
    pk_buffer_free(to);
    pk_close(ctx);
}

static void a_damaged_bundle_is_refused(void **state)
{
    (void)state;
    char *copy = memcpy(test_malloc(trial_bundle.bytes), trial_bundle.data, trial_bundle.bytes);
    pk_bundle_image image = {sizeof image, .data = copy, .bytes = trial_bundle.bytes};
    const pk_bundle *found = NULL;
    (void)kernel_named("own");
    assert_ok(pk_bundle_register(&image, &found));
    assert_ptr_equal(found, bundle);
    uint64_t random = 1;
    for (size_t i = 0; i < 100; i++) {
        size_t at = i < sizeof(struct bundle_head) ? i : random_next(&random) % image.bytes;
        copy[at] ^= 4;
        assert_int_not_equal(pk_bundle_register(&image, &found), PK_OK);
        assert_null(found);
        copy[at] ^= 4;
    }
    for (image.bytes = 8; image.bytes < trial_bundle.bytes; image.bytes += image.bytes / 2)
        assert_fails(pk_bundle_register(&image, &found), PK_ERROR_INVALID, "cut short");
    test_free(copy);
}

/* Sanitizers judge most of this. */
static void no_manifest_leads_the_reader_astray(void **state)
{
    (void)state;
    const char *whole =
        (const char *)trial_bundle.data + sizeof(struct bundle_head) + sizeof(struct piece_head);
    size_t length = strlen(whole);
    char *text = test_malloc(length + 1);
    unsigned refused = 0;
    for (uint64_t i = 0, random = 1; i < 1000; i++) {
        memcpy(text, whole, length + 1);
        /* Most of these leave it valid JSON. */
        size_t from = random_next(&random) % length, to = from + random_next(&random) % 40;
        from += strcspn(text + from, ",");
        to = min_u64(max_u64(to, from + 1), length);
        to += strcspn(text + to, ",");
        if (i % 2)
            memmove(text + from, text + to, length + 1 - to);
        else
            text[random_next(&random) % length] = "09-e\"x_"[i / 2 % 7];
        struct manifest manifest;
        refused += manifest_read(text, &manifest) != PK_OK;
        manifest_free(&manifest);
    }
    assert_in_range(refused, 600, 990);
    test_free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_word_of_the_dialect_works),
        cmocka_unit_test(each_group_of_a_launch_that_is_cut_runs_once),
        cmocka_unit_test(a_recording_keeps_the_order_of_launches),
        cmocka_unit_test(two_parts_of_a_buffer_can_be_bound),
        cmocka_unit_test(a_bad_launch_is_refused_by_name),
        cmocka_unit_test(the_cpu_catches_a_kernel_that_strays),
        cmocka_unit_test(a_damaged_bundle_is_refused),
        cmocka_unit_test(no_manifest_leads_the_reader_astray),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
