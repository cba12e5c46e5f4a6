/* The PTX for old NVIDIA cards, and the loader's choice between images. The driver is a table of
 * functions that refuse what they are told to; ptxas stands in for its compiler. */
#include "support.h"
#include "tool.h"

#include "backend/cuda/driver.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/gemm/gemm.h"

#include <stdlib.h>
#include <string.h>

static struct {
    CUresult answers[4]; /* to the fatbin, nvcc's PTX, the old PTX and its relabelled copy */
    CUresult lookup;     /* to the first search for an entry point */
    unsigned images, modules;
    char *ptx; /* the last image, if it was text */
    char entry[128];
    char logged[1024];
} driver;

static CUresult push(CUcontext context)
{
    (void)context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    (void)context;
    return CUDA_SUCCESS;
}

static CUresult error_name(CUresult result, const char **name)
{
    (void)result, (void)name;
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult module_load(CUmodule *module, const void *image)
{
    assert_true(driver.images < COUNT_OF(driver.answers));
    free(driver.ptx);
    driver.ptx = text_starts(image, ".version") ? strdup(image) : NULL;
    CUresult answer = driver.answers[driver.images++];
    driver.modules += answer == CUDA_SUCCESS;
    *module = (CUmodule)&driver;
    return answer;
}

static CUresult module_unload(CUmodule module)
{
    (void)module;
    driver.modules--;
    return CUDA_SUCCESS;
}

static CUresult module_function(CUfunction *function, CUmodule module, const char *entry)
{
    *function = (CUfunction)module;
    TEXT_COPY(driver.entry, entry);
    return driver.images == 1 ? driver.lookup : CUDA_SUCCESS;
}

static void keep_log(void *user, pk_log_level level, const char *message)
{
    (void)user;
    assert_int_equal(level, PK_LOG_INFO);
    TEXT_COPY(driver.logged, message);
}

static void answer(int of_nvcc, int second, int third)
{
    free(driver.ptx);
    memset(&driver, 0, sizeof driver);
    driver.answers[0] = driver.answers[1] = of_nvcc;
    driver.answers[2] = second;
    driver.answers[3] = third;
}

static pk_status load_spec(const struct kernel_spec *spec, const char *capability,
                           uint32_t features)
{
    struct route_info route = {.api_version = "11.4"};
    TEXT_COPY(route.compute_capability, capability);
    struct log log = {keep_log, NULL, PK_LOG_INFO};
    struct device device = {.route = &route, .log = &log, .features = features};
    struct kernel *kernel = NULL;
    pk_status status = cuda_load(&device, spec, &kernel);
    if (status == PK_OK)
        cuda_unload(&device, kernel);
    assert_int_equal(driver.modules, 0);
    return status;
}

static pk_status load(const char *capability, uint32_t features)
{
    static const struct kernel_source source = {.name = "gemm_baseline"};
    return load_spec(&(struct kernel_spec){.source = &source}, capability, features);
}

static void assert_assembles(const char *ptx)
{
    const char *arguments[] = {PTXAS, "-arch=sm_75", "-O0", "-o", "/dev/null", "/dev/stdin", NULL};
    char *output = NULL;
    assert_ok(run_tool(arguments, ptx, &output));
    assert_string_equal(output, "");
    free(output);
}

static void every_module_suits_its_oldest_driver(void **state)
{
    (void)state;
    assert_non_null(code_old_ptx.files[0].name);
    for (const struct code_file *module = code_old_ptx.files; module->name; module++) {
        char *ptx = NULL;
        assert_ok(code_decompress(module, &ptx));
        assert_true(text_starts(ptx, ".version "));
        char *rest = NULL;
        double version = strtod(ptx + strlen(".version "), &rest);
        if (text_starts(module->name, "matrix_")) {
            bool ampere = module->name[strlen(module->name) - 1] == '1';
            assert_true(text_starts(ptx, ampere ? ".version 7.0\n.target sm_80\n"
                                                : ".version 6.5\n.target sm_75\n"));
            assert_contains(ptx, "mma.sync");
            if (strstr(ptx, "shared_memory"))
                assert_contains(ptx, "\n.extern .shared");
            free(ptx);
            continue;
        }
        assert_true(version >= 2.0 && version <= 6.1); /* CUDA 9.1 reads 6.1 */
        if (strstr(ptx, "dp4a")) {
            assert_true(text_starts(ptx, ".version 5.0\n.target sm_61\n"));
            free(ptx);
            continue;
        }
        assert_true(text_starts(rest, "\n.target sm_20\n"));
        /* An array in local memory means a loop that was not unrolled. */
        assert_null(strstr(ptx, ".local"));
        /* clang-14's rotation by a variable, which does not wrap the amount. */
        assert_null(strstr(ptx, "%amt2"));
        /* These work on floats, but have no sum of products. */
        static const char *const unfused[] = {"pack",    "transpose", "gather", "reduce",
                                              "softmax", "bundle",    "sort",   "im2col",
                                              "scatter", "quantize",  "prepare"};
        bool fuses = strstr(ptx, ".f32");
        for (size_t i = 0; i < sizeof unfused / sizeof *unfused; i++)
            fuses &= !strstr(module->name, unfused[i]);
        if (fuses)
            assert_contains(ptx, "fma.rn.f32");
        free(ptx);
    }
}

static void every_kernel_of_the_table_has_a_module_to_itself(void **state)
{
    (void)state;
    for (size_t number = 0; number < row_count(); number++) {
        const struct row *row = row_at(number);
        if (row->features & (FEATURE_INT64 | FEATURE_DOT_F16 | FEATURE_FATBIN))
            continue; /* not for CUDA, or too new */
        /* Hopper's products have none, and those of other APIs need none. */
        bool lacks_product = row->matrix_units & ~backend_mma_units(80, 11000);
        for (size_t i = lacks_product ? GEMM_KERNEL_PACK : 0;
             i < MAX_ROW_KERNELS && row->specs[i].source; i++) {
            answer(0, 0, 0);
            assert_ok(load_spec(&row->specs[i], "2.1", 0));
            char entry[160] = "";
            TEXT_APPEND(entry, ".entry %s(", driver.entry);
            assert_contains(driver.ptx, entry);
            assert_null(strstr(strstr(driver.ptx, ".entry") + 1, ".entry"));
        }
    }
}

static void the_fatbin_comes_first_unless_disabled(void **state)
{
    (void)state;
    answer(0, 0, 0);
    assert_ok(load("9.0", FEATURE_FATBIN));
    assert_null(driver.ptx);
    assert_string_equal(driver.logged, "cuda loaded gemm_baseline from the fatbin");
    answer(0, 0, 0);
    assert_ok(load("9.0", 0));
    assert_int_equal(driver.images, 1);
    assert_contains(driver.logged, "from the old PTX for sm_20");
}

static void a_card_without_machine_code_compiles_one_entry_point(void **state)
{
    (void)state;
    const struct device card = {.route = &(struct route_info){.backend = PK_BACKEND_CUDA}};
    static const char *const names[] = {"gemm.f32.64x64x8-8x4.nt", "conv.f32.32x32x16-4x4",
                                        "gemm.f16.mma75.128x128-64x32-s2"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        answer(0, 0, 0);
        driver.answers[0] = CUDA_ERROR_NO_BINARY_FOR_GPU;
        assert_ok(load_spec(&row_named(names[i], &card)->specs[0], "7.5", FEATURE_FATBIN));
        assert_contains(driver.logged, "from the PTX");
        assert_contains(strstr(driver.ptx, ".entry"), driver.entry);
        assert_null(strstr(strstr(driver.ptx, ".entry") + 1, ".entry"));
    }
}

static void a_refused_fatbin_gives_way_to_the_old_ptx(void **state)
{
    (void)state;
    static const int refusals[] = {200, 209, 218, 221, 222, 801, 999};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        answer(refusals[i], 0, 0);
        assert_ok(load("6.1", FEATURE_FATBIN));
        assert_contains(driver.ptx, ".target sm_20\n");
    }
    answer(0, 0, 0);
    driver.lookup = driver.answers[1] = CUDA_ERROR_NO_BINARY_FOR_GPU;
    assert_ok(load("6.1", FEATURE_FATBIN));
    assert_contains(driver.ptx, ".target sm_20\n");
}

static void refused_ptx_is_relabelled_for_the_card(void **state)
{
    (void)state;
    static const char *const cards[][2] = {{"3.5", "sm_30"}, {"5.2", "sm_50"}, {"6.1", "sm_60"},
                                           {"7.0", "sm_70"}, {"7.5", "sm_75"}, {"12.0", "sm_75"}};
    for (size_t i = 0; i < COUNT_OF(cards); i++) {
        answer(209, 218, 0);
        assert_ok(load(cards[i][0], FEATURE_FATBIN));
        assert_contains(driver.ptx, cards[i][1]);
        assert_contains(driver.logged, cards[i][1]);
        assert_assembles(driver.ptx);
    }
}

static void other_failures_end_the_search(void **state)
{
    (void)state;
    answer(CUDA_ERROR_OUT_OF_MEMORY, 0, 0);
    assert_fails(load("6.1", FEATURE_FATBIN), PK_ERROR_OUT_OF_MEMORY, "cuModuleLoadData");
    answer(209, CUDA_ERROR_LAUNCH_FAILED, 0);
    assert_fails(load("6.1", FEATURE_FATBIN), PK_ERROR_LOST, "cuModuleLoadData");
}

static void with_no_image_left_the_error_tells_all(void **state)
{
    (void)state;
    static const char *const words[] = {"no code that this card and driver can load",
                                        "(209)",
                                        "(218)",
                                        "(801)",
                                        "compute capability 3.5",
                                        "CUDA 11.4"};
    answer(209, 218, 801);
    assert_int_equal(load("3.5", FEATURE_FATBIN), PK_ERROR_UNSUPPORTED);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(pk_last_error(), words[i]);
    /* There is no later label for Fermi. */
    answer(209, 218, 0);
    assert_fails(load("2.1", FEATURE_FATBIN), PK_ERROR_UNSUPPORTED, "(218)");
}

static int level;

static CUresult driver_version(int *version)
{
    *version = level;
    return CUDA_SUCCESS;
}

static CUresult attribute(int *value, CUdevice_attribute which, CUdevice card)
{
    (void)which, (void)card;
    *value = 64 * KIB;
    return CUDA_SUCCESS;
}

static CUresult function_set(CUfunction function, int which, int value)
{
    (void)function, (void)which, (void)value;
    return CUDA_SUCCESS;
}

static uint32_t units_of(const char *capability, int of_driver)
{
    struct route_info route = {0};
    TEXT_COPY(route.compute_capability, capability);
    struct device device = {.route = &route, .features = FEATURE_FATBIN};
    level = of_driver;
    return cuda_find_matrices(&device, &device.limits);
}

static void tensor_cores_serve_on_drivers_that_refuse_the_fatbin(void **state)
{
    (void)state;
    const uint32_t both = MATRIX_CUDA_TURING | MATRIX_CUDA_AMPERE | MATRIX_PAIRS;
    assert_int_equal(units_of("7.0", 12080), 0);
    assert_int_equal(units_of("7.5", 10010), 0);
    assert_int_equal(units_of("7.5", 10020), MATRIX_CUDA_TURING);
    assert_int_equal(units_of("8.6", 11010), both);
    assert_int_equal(units_of("8.9", 12080), both);
    assert_int_equal(units_of("12.0", 12080), both);

    /* This is also the way of a newer toolkit's PTX on a driver of the same major version. */
    const struct device card = {.route = &(struct route_info){.backend = PK_BACKEND_CUDA}};
    const struct row *row = row_named("gemm.f16.mma.128x128-64x64-s3", &card);
    answer(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 0, 0);
    assert_ok(load_spec(&row->specs[0], "8.9", FEATURE_FATBIN));
    assert_contains(driver.ptx, ".target sm_80\n");
    answer(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 218, 0);
    assert_fails(load_spec(&row->specs[0], "8.9", FEATURE_FATBIN), PK_ERROR_UNSUPPORTED, "(218)");
}

int main(void)
{
    cu = (struct cuda_api){.push = push,
                           .pop = pop,
                           .error_name = error_name,
                           .driver_version = driver_version,
                           .device_attribute = attribute,
                           .function_set = function_set,
                           .module_load = module_load,
                           .module_unload = module_unload,
                           .module_function = module_function};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_module_suits_its_oldest_driver),
        cmocka_unit_test(every_kernel_of_the_table_has_a_module_to_itself),
        cmocka_unit_test(the_fatbin_comes_first_unless_disabled),
        cmocka_unit_test(a_card_without_machine_code_compiles_one_entry_point),
        cmocka_unit_test(a_refused_fatbin_gives_way_to_the_old_ptx),
        cmocka_unit_test(refused_ptx_is_relabelled_for_the_card),
        cmocka_unit_test(tensor_cores_serve_on_drivers_that_refuse_the_fatbin),
        cmocka_unit_test(other_failures_end_the_search),
        cmocka_unit_test(with_no_image_left_the_error_tells_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
