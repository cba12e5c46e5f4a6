/* The dispatch table, with no driver. */
#include "support.h"

#include "base/numbers.h"
#include "core/sizes.h"
#include "ops/conv/conv.h"

#include <string.h>

static const atomic_bool none_ruled_out[1024];

static void every_op_has_a_baseline_or_is_composed(void **state)
{
    (void)state;
    assert_true(row_count() <= COUNT_OF(none_ruled_out));
    assert_true(row_limit() * MAX_ROW_KERNELS <= MOST_KERNELS);
    for (size_t i = 0; i < row_count(); i++) {
        const struct row *row = row_at(i), *first = row_op(row)->rows->rows;
        for (size_t j = 0; j < MAX_ROW_KERNELS && row->specs[j].source; j++) {
            assert_true(row->specs[j].source->bindings <= MAX_BINDINGS);
            assert_true(row->specs[j].source->argument_bytes <= MAX_ARGUMENT_BYTES);
        }
        if (row_op(row)->has_no_baseline) {
            assert_non_null(row_op(row)->compose);
            continue;
        }
        while (first->cpu != row->cpu)
            first++;
        assert_contains(first->name, "baseline");
        assert_int_equal(first->features, 0);
        assert_true(first->specs[0].threads <= 128 && first->shared_bytes <= 16 * KIB);
        assert_true(first->cpu || first->specs[0].source->bindings <= LEAST_BINDINGS);
        for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
            assert_true(first->speed[profile] > 0);
    }
}

static void a_name_finds_its_row(void **state)
{
    (void)state;
    for (size_t i = 0; i < row_count(); i++) {
        const struct row *row = row_at(i);
        struct route_info route = {.backend = row->cpu ? PK_BACKEND_CPU : PK_BACKEND_VULKAN};
        assert_ptr_equal(row_named(row->name, &(struct device){.route = &route}), row);
        assert_int_equal(row_number(row), i);
    }
}

static const struct route_info hopper = {.backend = PK_BACKEND_CUDA, .vendor_id = VENDOR_ID_NVIDIA};

static struct device hopper_with(uint32_t features, uint32_t threads)
{
    return (struct device){
        .route = &hopper,
        .features = features,
        .limits = {.max_buffer = 80 * GIB,
                   .max_binding = 80 * GIB,
                   .bind_alignment = 16,
                   .max_bindings = MAX_BINDINGS,
                   .max_threads = threads,
                   .max_shared = 48 * KIB,
                   .max_groups = 65535,
                   .compute_units = 132},
    };
}

static const char *choice(const struct call *call, uint32_t features, uint32_t threads)
{
    struct device device = hopper_with(features, threads);
    const struct row *row = row_fastest(call, &device, none_ruled_out);
    return row ? row->name : "none";
}

/* C = A * B^T on the host, all of one type but for the sums of bytes. */
static struct call product(uint64_t m, uint64_t n, uint64_t k, pk_type type)
{
    static char never_read;
    struct call g;
    gemm_start(&g, (struct product){1, m, n, k});
    g.operands[GEMM_A] = gemm_dense(&g, GEMM_A, type, true);
    g.operands[GEMM_B] = gemm_dense(&g, GEMM_B, type, true);
    g.operands[GEMM_C] = gemm_dense(&g, GEMM_C, type == PK_TYPE_I8 ? PK_TYPE_I32 : type, true);
    for (unsigned slot = 0; slot <= GEMM_C; slot++)
        g.operands[slot].data.host = g.operands[slot].type ? &never_read : NULL;
    return g;
}

struct decision {
    const struct row *row;
    struct gemm_steps steps;
    uint64_t scratch_bytes; /* besides the staging of the operands */
};

/* Without the matrix units. */
static struct decision decide(struct call g)
{
    struct device device = hopper_with(FEATURE_TUNED, 1024);
    const struct row *row = row_fastest(&g, &device, none_ruled_out);
    assert_non_null(row);
    uint64_t staging = staging_scratch(&g, &device);
    return (struct decision){row, gemm_plan_steps(row, &g, &device),
                             op_gemm.scratch(row, &g, &device) - staging};
}

static void one_row_against_large_weights_stays_off_the_matrix_units(void **state)
{
    (void)state;
    struct device device = hopper_with(UINT32_MAX, 1024);
    device.limits.matrix_units = MATRIX_CUDA_HOPPER;
    device.limits.max_shared = 227 * KIB;
    for (uint64_t n = 4096; n <= 131072; n *= 2) {
        struct call g = product(1, n, 4096, PK_TYPE_F16);
        assert_string_equal(row_fastest(&g, &device, none_ruled_out)->name, "gemm.f16.skinny-1");
        g = product(128, n, 4096, PK_TYPE_F16);
        assert_contains(row_fastest(&g, &device, none_ruled_out)->name, "wgmma");
    }
}

static void the_choice_follows_shape_limits_and_features(void **state)
{
    (void)state;
    const uint32_t all = FEATURE_TUNED | FEATURE_WINOGRAD;
    struct call g = product(4096, 4096, 4096, PK_TYPE_F32);
    assert_string_equal(choice(&g, all, 1024), "gemm.f32.128x128x8-16x8.nt");
    assert_string_equal(choice(&g, all, 64), "gemm.f32.32x32x16-4x4.nt");
    assert_string_equal(choice(&g, 0, 1024), "gemm.f32.baseline");
    assert_string_equal(choice(&g, all, 16), "none");
    g = product(400, 400, 200, PK_TYPE_F32);
    assert_string_equal(choice(&g, all, 1024), "gemm.f32.32x32x16-4x4.nt");

    const struct window board = {19, 19, 3, 1, 1, 1};
    const struct conv layer = {.batch = 32,
                               .in_channels = 256,
                               .out_channels = 256,
                               .groups = 1,
                               .rows = board,
                               .columns = board};
    struct call c = {0};
    conv_start(&c, &layer, (pk_type[]){PK_TYPE_F32, PK_TYPE_F32, [CONV_Y] = PK_TYPE_F32});
    assert_contains(choice(&c, all, 1024), "winograd");
    assert_null(strstr(choice(&c, FEATURE_TUNED, 1024), "winograd"));
    conv_params(&c)->strict = true;
    assert_null(strstr(choice(&c, all, 1024), "winograd"));
}

static void one_row_or_column_goes_to_a_skinny_kernel(void **state)
{
    (void)state;
    static const struct {
        pk_type type;
        const char *row;
    } cases[] = {{PK_TYPE_F32, "gemm.f32.skinny-1"},
                 {PK_TYPE_F16, "gemm.f16.skinny-1"},
                 {PK_TYPE_BF16, "gemm.bf16.skinny-1"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int column = 0; column < 2; column++) {
            struct decision d =
                decide(product(column ? 4096 : 1, column ? 1 : 4096, 4096, cases[i].type));
            assert_string_equal(d.row->name, cases[i].row);
            assert_int_equal(d.steps.swapped, column);
            assert_int_equal(d.scratch_bytes, 0);
        }
    }
    struct call mixed = product(1, 4096, 4096, PK_TYPE_F32);
    mixed.operands[GEMM_B].type = PK_TYPE_F16;
    assert_string_equal(decide(mixed).row->name, "gemm.f32-f16.skinny-1");
}

static void k_is_split_only_where_tiles_are_few(void **state)
{
    (void)state;
    struct gemm_steps few = decide(product(1500, 768, 3072, PK_TYPE_F32)).steps;
    assert_true(few.splits > 1 && few.through_sums);
    /* The slices cover k, and the last is not empty. */
    assert_in_range(3072, (few.splits - 1) * few.depth + 1, few.splits * few.depth);

    struct decision many = decide(product(4096, 4096, 4096, PK_TYPE_F32));
    assert_int_equal(many.steps.splits, 1);
    assert_int_equal(many.scratch_bytes, 0);
}

static void other_types_are_packed_for_an_f32_row(void **state)
{
    (void)state;
    static const pk_type types[] = {PK_TYPE_BF16, PK_TYPE_I8};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct decision d = decide(product(2048, 2048, 1024, types[i]));
        assert_int_equal(d.row->family, GEMM_F32);
        assert_true(d.steps.packs[0] && d.steps.packs[1] && d.steps.through_sums);
    }
    struct call mixed = product(2048, 2048, 1024, PK_TYPE_F32);
    mixed.operands[GEMM_B].type = PK_TYPE_F16;
    struct gemm_steps steps = decide(mixed).steps;
    assert_true(!steps.packs[0] && steps.packs[1] && !steps.through_sums);
}

static void scratch_memory_stays_under_the_size_of_the_operands(void **state)
{
    (void)state;
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16, PK_TYPE_I8};
    static const uint64_t shapes[][3] = {{1500, 768, 3072}, {4096, 4096, 4096}, {64, 64, 100000},
                                         {1, 50257, 768},   {8191, 3, 8191},    {4096, 4096, 16}};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (size_t s = 0; s < COUNT_OF(shapes); s++) {
            struct call g = product(shapes[s][0], shapes[s][1], shapes[s][2], types[t]);
            struct decision d = decide(g);
            assert_in_range(d.scratch_bytes, 0, gemm_operand_bytes(&g));
            /* A call that needs more is run in parts. A split of k must never be the cause. */
            if (d.steps.splits > 1)
                assert_in_range(d.steps.scratch_bytes, 1, gemm_operand_bytes(&g));
        }
    }
}

static struct device with_matrix_units(const struct route_info *route, uint32_t units)
{
    struct device device = hopper_with(UINT32_MAX, 1024);
    device.route = route;
    device.limits.matrix_units = units;
    device.limits.max_shared = 227 * KIB;
    return device;
}

static void strict_math_keeps_floats_off_the_matrix_units(void **state)
{
    (void)state;
    struct device device = with_matrix_units(&hopper, MATRIX_CUDA_HOPPER);
    struct call g = product(4096, 4096, 4096, PK_TYPE_F16);
    assert_int_equal(row_fastest(&g, &device, none_ruled_out)->family, GEMM_MATRIX);
    gemm_params(&g)->strict = true;
    assert_int_equal(row_fastest(&g, &device, none_ruled_out)->family, GEMM_WORDS);

    const struct route_info radeon = {.backend = PK_BACKEND_VULKAN, .vendor_id = VENDOR_ID_AMD};
    device = with_matrix_units(&radeon, 0);
    assert_null(strstr(row_fastest(&g, &device, none_ruled_out)->name, "dot"));
    gemm_params(&g)->strict = false;
    assert_contains(row_fastest(&g, &device, none_ruled_out)->name, "gemm.f16.dot.");
}

static void without_matrix_units_narrow_types_need_no_copy(void **state)
{
    (void)state;
    static const uint32_t vendors[] = {VENDOR_ID_NVIDIA, VENDOR_ID_AMD};
    static const pk_type types[] = {PK_TYPE_F16, PK_TYPE_I8};
    for (size_t i = 0; i < 4; i++) {
        const struct route_info route = {.backend = PK_BACKEND_VULKAN, .vendor_id = vendors[i / 2]};
        struct device device = hopper_with(FEATURE_TUNED | FEATURE_DOT_I8, 1024);
        device.route = &route;
        struct call g = product(4096, 4096, 4096, types[i % 2]);
        const struct row *row = row_fastest(&g, &device, none_ruled_out);
        assert_int_equal(row->family, GEMM_WORDS);
        assert_int_equal(gemm_plan_steps(row, &g, &device).scratch_bytes, 0);
    }
}

static void nv2_is_left_only_what_it_can_store(void **state)
{
    (void)state;
    const struct route_info vulkan = {.backend = PK_BACKEND_VULKAN, .vendor_id = VENDOR_ID_NVIDIA};
    struct device device =
        with_matrix_units(&vulkan, MATRIX_VULKAN_F16 | MATRIX_VULKAN_BF16 | MATRIX_VULKAN_NV2);
    struct call plain = product(4096, 4096, 4096, PK_TYPE_F16);
    const struct row *row = row_fastest(&plain, &device, none_ruled_out);
    assert_contains(row->name, "nv2");
    assert_false(gemm_plan_steps(row, &plain, &device).through_sums);

    struct call others[] = {plain, plain, product(4096, 4096, 4096, PK_TYPE_BF16)};
    gemm_set_beta(&others[0], 1);
    gemm_params(&others[1])->activation = PK_ACTIVATION_RELU;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_true(gemm_plan_steps(row, &others[i], &device).through_sums);
}

static void an_operation_without_examples_fails_its_self_test(void **state)
{
    (void)state;
    struct row row = {.name = "tensor.new.baseline"};
    struct op op = {.name = "new"};
    assert_int_equal(variant_self_test(NULL, &(struct variant){.op = &op, .row = &row}, 1),
                     PK_ERROR_UNSUPPORTED);
    assert_contains(pk_last_error(), "tensor.new.baseline has no known-answer test");
}

static void a_growing_size_is_checked_at_each_step_and_then_by_classes(void **state)
{
    (void)state;
    struct proven_size proven = {0};
    unsigned checks = 0;
    for (uint64_t length = 1; length <= 70000; length++) {
        struct call_size size = {{8, length}};
        bool is_new = !size_is_proven(&size, &proven);
        if (length <= 20 || length - 1 == power_of_two_below(length - 1))
            assert_true(is_new);
        if (is_new) {
            struct call_size claim = size_claim(size, &proven, 1e-3);
            assert_in_range(claim.measures[1], length, length + length / 4);
            size_note_proven(&claim, &proven);
            checks++;
        }
    }
    assert_in_range(checks, 60, 70);
    assert_false(size_is_proven(&(struct call_size){{9, 1}}, &proven));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_baseline_or_is_composed),
        cmocka_unit_test(an_operation_without_examples_fails_its_self_test),
        cmocka_unit_test(a_growing_size_is_checked_at_each_step_and_then_by_classes),
        cmocka_unit_test(a_name_finds_its_row),
        cmocka_unit_test(one_row_against_large_weights_stays_off_the_matrix_units),
        cmocka_unit_test(the_choice_follows_shape_limits_and_features),
        cmocka_unit_test(one_row_or_column_goes_to_a_skinny_kernel),
        cmocka_unit_test(k_is_split_only_where_tiles_are_few),
        cmocka_unit_test(other_types_are_packed_for_an_f32_row),
        cmocka_unit_test(scratch_memory_stays_under_the_size_of_the_operands),
        cmocka_unit_test(strict_math_keeps_floats_off_the_matrix_units),
        cmocka_unit_test(without_matrix_units_narrow_types_need_no_copy),
        cmocka_unit_test(nv2_is_left_only_what_it_can_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
