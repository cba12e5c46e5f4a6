/* The dispatch table, with no driver. */
#include "support.h"

#include "base/numbers.h"
#include "ops/conv/conv.h"
#include "ops/gemm/gemm.h"
#include "ops/tensor/tensor.h"

#include <string.h>

static const atomic_bool none_ruled_out[512];

static void every_op_has_a_baseline_that_needs_nothing(void **state)
{
    (void)state;
    assert_true(table_size <= COUNT_OF(none_ruled_out));
    for (size_t i = 0; i < table_size; i++) {
        const struct row *first = table;
        while (first->op != table[i].op || !first->cpu != !table[i].cpu)
            first++;
        assert_contains(first->name, "baseline");
        assert_int_equal(first->features, 0);
        assert_true(first->specs[0].threads <= 128 && first->shared_bytes <= 16 * KIB);
        assert_true(first->cpu || first->specs[0].source->bindings <= LEAST_BINDINGS);
        for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
            assert_true(first->speed[profile] > 0);
        for (size_t j = 0; j < MAX_ROW_KERNELS && table[i].specs[j].source; j++) {
            assert_true(table[i].specs[j].source->bindings <= MAX_BINDINGS);
            assert_true(table[i].specs[j].source->argument_bytes <= MAX_ARGUMENT_BYTES);
        }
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

static const char *choice(const struct op *op, const void *call, uint32_t features,
                          uint32_t threads)
{
    struct device device = hopper_with(features, threads);
    const struct row *row = table_best(op, call, &device, none_ruled_out);
    return row ? row->name : "none";
}

/* Never read: an operand's place only has to be known. */
static struct matrix on_host(uint64_t rows, uint64_t columns, pk_type type)
{
    static char somewhere;
    return matrix_dense((struct matrix){.rows = rows, .columns = columns, .type = type},
                        &somewhere);
}

/* C = A * B^T, all of one type but for the sums of bytes. */
static struct gemm_call product(uint64_t m, uint64_t n, uint64_t k, pk_type type)
{
    return (struct gemm_call){.m = m,
                              .n = n,
                              .k = k,
                              .batch = 1,
                              .alpha = 1,
                              .a = {on_host(m, k, type), true},
                              .b = {on_host(n, k, type), true},
                              .c = on_host(m, n, type == PK_TYPE_I8 ? PK_TYPE_I32 : type)};
}

struct decision {
    const struct row *row;
    struct gemm_steps steps;
    uint64_t scratch_bytes; /* besides the staging of the operands */
};

/* Without the matrix units. */
static struct decision decide(struct gemm_call g)
{
    struct device device = hopper_with(FEATURE_TUNED, 1024);
    const struct row *row = table_best(&op_gemm, &g, &device, none_ruled_out);
    assert_non_null(row);
    uint64_t staging = matrix_scratch(&g.a.matrix, &device) + matrix_scratch(&g.b.matrix, &device) +
                       matrix_scratch(&g.c, &device);
    return (struct decision){row, gemm_plan_steps(row, &g, &device),
                             op_gemm.scratch(row, &g, &device) - staging};
}

static void the_choice_follows_shape_limits_and_features(void **state)
{
    (void)state;
    const uint32_t all = FEATURE_TUNED | FEATURE_WINOGRAD;
    struct gemm_call g = product(4096, 4096, 4096, PK_TYPE_F32);
    assert_string_equal(choice(&op_gemm, &g, all, 1024), "gemm.f32.128x128x8-16x8.nt");
    assert_string_equal(choice(&op_gemm, &g, all, 64), "gemm.f32.32x32x16-4x4.nt");
    assert_string_equal(choice(&op_gemm, &g, 0, 1024), "gemm.f32.baseline");
    assert_string_equal(choice(&op_gemm, &g, all, 32), "none");
    g = product(400, 400, 200, PK_TYPE_F32);
    assert_string_equal(choice(&op_gemm, &g, all, 1024), "gemm.f32.32x32x16-4x4.nt");

    const struct conv_axis board = {19, 19, 3, 1, 1, 1};
    struct conv_call c = {.batch = 32,
                          .in_channels = 256,
                          .out_channels = 256,
                          .groups = 1,
                          .rows = board,
                          .columns = board};
    conv_shape_tensors(&c, PK_TYPE_F32, PK_TYPE_F32);
    assert_contains(choice(&op_conv, &c, all, 1024), "winograd");
    assert_null(strstr(choice(&op_conv, &c, FEATURE_TUNED, 1024), "winograd"));
    c.strict = true;
    assert_null(strstr(choice(&op_conv, &c, all, 1024), "winograd"));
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
    struct gemm_call mixed = product(1, 4096, 4096, PK_TYPE_F32);
    mixed.b.matrix = on_host(4096, 4096, PK_TYPE_F16);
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
    static const pk_type types[] = {PK_TYPE_F16, PK_TYPE_BF16, PK_TYPE_I8};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct decision d = decide(product(2048, 2048, 1024, types[i]));
        assert_int_equal(d.row->family, GEMM_F32);
        assert_true(d.steps.packs[0] && d.steps.packs[1] && d.steps.through_sums);
    }
    struct gemm_call mixed = product(2048, 2048, 1024, PK_TYPE_F32);
    mixed.b.matrix = on_host(2048, 1024, PK_TYPE_F16);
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
            struct gemm_call g = product(shapes[s][0], shapes[s][1], shapes[s][2], types[t]);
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
    struct gemm_call g = product(4096, 4096, 4096, PK_TYPE_F16);
    assert_int_equal(table_best(&op_gemm, &g, &device, none_ruled_out)->family, GEMM_MATRIX);
    g.strict = true;
    assert_int_equal(table_best(&op_gemm, &g, &device, none_ruled_out)->family, GEMM_F32);
}

static void nv2_is_left_only_what_it_can_store(void **state)
{
    (void)state;
    const struct route_info vulkan = {.backend = PK_BACKEND_VULKAN, .vendor_id = VENDOR_ID_NVIDIA};
    struct device device =
        with_matrix_units(&vulkan, MATRIX_VULKAN_F16 | MATRIX_VULKAN_BF16 | MATRIX_VULKAN_NV2);
    struct gemm_call plain = product(4096, 4096, 4096, PK_TYPE_F16);
    const struct row *row = table_best(&op_gemm, &plain, &device, none_ruled_out);
    assert_contains(row->name, "nv2");
    assert_false(gemm_plan_steps(row, &plain, &device).through_sums);

    struct gemm_call others[] = {plain, plain, product(4096, 4096, 4096, PK_TYPE_BF16)};
    others[0].beta = 1;
    others[1].activation = PK_ACTIVATION_RELU;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_true(gemm_plan_steps(row, &others[i], &device).through_sums);
}

static void a_tensor_operation_without_examples_fails_its_self_test(void **state)
{
    (void)state;
    struct row row = {.name = "tensor.new.baseline", .family = 99};
    assert_int_equal(tensor_self_test(NULL, &(struct variant){.row = &row}, 1),
                     PK_ERROR_UNSUPPORTED);
    assert_contains(pk_last_error(), "tensor.new.baseline has no known-answer test");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_baseline_that_needs_nothing),
        cmocka_unit_test(a_tensor_operation_without_examples_fails_its_self_test),
        cmocka_unit_test(the_choice_follows_shape_limits_and_features),
        cmocka_unit_test(one_row_or_column_goes_to_a_skinny_kernel),
        cmocka_unit_test(k_is_split_only_where_tiles_are_few),
        cmocka_unit_test(other_types_are_packed_for_an_f32_row),
        cmocka_unit_test(scratch_memory_stays_under_the_size_of_the_operands),
        cmocka_unit_test(strict_math_keeps_floats_off_the_matrix_units),
        cmocka_unit_test(nv2_is_left_only_what_it_can_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
