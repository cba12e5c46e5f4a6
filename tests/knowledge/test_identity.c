/* From the strings that drivers give to vendor, stack, architecture and versions. */
#include "support.h"

#include "base/numbers.h"
#include "base/text.h"
#include "select/identity.h"

#include <string.h>

#define AMD VENDOR_ID_AMD
#define NVIDIA VENDOR_ID_NVIDIA
#define INTEL 0x8086
#define AMD_APP "AMD Accelerated Parallel Processing"

#define VULKAN(id, ...)                                                                            \
    {                                                                                              \
        .backend = PK_BACKEND_VULKAN, .driver_id = (id), __VA_ARGS__                               \
    }
#define OPENCL(...)                                                                                \
    {                                                                                              \
        .backend = PK_BACKEND_OPENCL, __VA_ARGS__                                                  \
    }
#define CUDA(...)                                                                                  \
    {                                                                                              \
        .backend = PK_BACKEND_CUDA, __VA_ARGS__                                                    \
    }

struct sample {
    const char *expected; /* "vendor/stack/architecture", then each version that is known */
    struct route_info route;
};

static void check_samples(const struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct identity found = identify(&samples[i].route);
        const char *labels[VERSION_KINDS] = {"driver", "release", found.compiler, "api"};
        char text[256] = "";
        TEXT_APPEND(text, "%s/%s/%s", vendor_names[found.vendor], stack_names[found.stack],
                    architecture_names[found.architecture]);
        for (unsigned kind = 0; kind < VERSION_KINDS; kind++) {
            const struct version *version = &found.versions[kind];
            if (version->count)
                TEXT_APPEND(text, " %s", labels[kind]);
            for (unsigned part = 0; part < version->count; part++)
                TEXT_APPEND(text, "%c%u", part ? '.' : '=', version->parts[part]);
        }
        assert_string_equal(text, samples[i].expected);
    }
}

/* clang-format off */
static const struct sample vulkan_samples[] = {
    {"amd/amd/rdna4 driver=2.0.388 release=26.3.1 api=1.4",
     VULKAN(1, .device = "AMD Radeon RX 9070 XT", .driver = "2.0.388",
            .driver_info = "26.3.1 (LLPC)", .api_version = "1.4")},
    {"amd/amdvlk/rdna3", VULKAN(2, .device = "Radeon 8060S Graphics", .driver_info = "2025.Q2.1")},
    {"amd/radv/gcn4 driver=20.1.2 LLVM=10.0.0",
     VULKAN(3, .device = "AMD RADV POLARIS10", .driver_info = "Mesa 20.1.2 (LLVM 10.0.0)")},
    {"nvidia/nvidia/ driver=575.64", VULKAN(4, .device = "?", .driver_info = "575.64")},
    {"intel/intel/ driver=101.8860", VULKAN(5, .driver = "101.8860")},
    {"intel/intel/ driver=101.8860", VULKAN(5, .driver = "32.0.101.8860")},
    {"intel/anv/ driver=26.1.4", VULKAN(6, .driver = "26.1.4")},
    {"/imagination/", VULKAN(7, .device = "PowerVR Rogue GE8320")},
    {"qualcomm/qualcomm/ driver=512.676.0", VULKAN(8, .vendor_id = 0x5143, .driver = "512.676.0")},
    {"arm/arm/ api=1.0.61", VULKAN(9, .api_version = "1.0.61")},
    {"/lavapipe/ LLVM=15.0.6",
     VULKAN(13, .device = "llvmpipe (LLVM 15.0.6, 256 bits)", .type = PK_DEVICE_CPU)},
    {"apple/moltenvk/ driver=1.4.1", VULKAN(14, .vendor_id = 0x106B, .driver = "1.4.1")},
    {"qualcomm/turnip/", VULKAN(18, .device = "FD650")},
    {"arm/panvk/", VULKAN(20, .device = "Mali-G610")},
    {"qualcomm/d3d12/", VULKAN(23, .vendor_id = 0x4D4F4351)},
    {"nvidia/nvk/turing", VULKAN(24, .device = "TU116", .device_id = 0x2184)},
    {"apple/honeykrisp/", VULKAN(26, .vendor_id = 0x10005)},
    {"amd//", VULKAN(1000, .vendor_id = AMD)},
    /* Without a driverID. */
    {"amd/radv/rdna2", VULKAN(0, .device = "AMD Radeon RX 6700 XT (RADV NAVI22)")},
    {"amd/amd/gcn4 driver=2.0.106", VULKAN(0, .device = "Radeon RX 580 Series", .driver = "2.0.106")},
    {"amd//gcn4", VULKAN(0, .device = "Radeon RX 580 Series")},
    {"nvidia/d3d12/ampere", VULKAN(0, .device = "Microsoft Direct3D12 (NVIDIA GeForce RTX 3070 Ti)")},
    {"arm/arm/", VULKAN(0, .vendor_id = 0x13B5)},
};

static const struct sample opencl_samples[] = {
    {"amd/amd-pal/rdna3 driver=3652.0",
     OPENCL(.device = "gfx1102", .platform = AMD_APP, .driver = "3652.0 (PAL,LC)")},
    {"amd/rocm/rdna4 driver=3581.0", OPENCL(.device = "gfx1201", .driver = "3581.0 (HSA1.1, LC)")},
    {"amd/rocm/gcn5 driver=2574.0",
     OPENCL(.device = "gfx900", .driver = "1.1 (HSA,LC)",
            .platform_version = "OpenCL 2.1 AMD-APP.internal (2574.0)")},
    {"amd/rocm/rdna1 driver=3602.0",
     OPENCL(.device = "gfx1010:xnack-", .platform_version = "OpenCL 2.1 AMD-APP.dbg (3602.0)")},
    {"amd/amd/rdna1 driver=3004.8",
     OPENCL(.device = "gfx1010", .platform_version = "OpenCL 2.1 AMD-APP (3004.8)")},
    {"amd/amd/gcn2 driver=2117.7",
     OPENCL(.device = "Hawaii", .platform = AMD_APP, .driver = "2117.7 (VM)")},
    {"amd/amd/gcn1 driver=938.2 api=1.2",
     OPENCL(.device = "Tahiti", .driver = "CAL 1.4.1741 (VM)",
            .api_version = "OpenCL 1.2 AMD-APP (938.2)")},
    {"amd/amd/rdna2", OPENCL(.device = "gfx1030")},
    {"/amd/", OPENCL(.device = "AMD FX-8350", .platform = AMD_APP, .type = PK_DEVICE_CPU)},
    {"amd/clover/rdna1 driver=21.0.3 LLVM=11.1.0",
     OPENCL(.device = "AMD Radeon RX 5600 XT (NAVI10, DRM 3.40.0, 5.12.1-arch1-1, LLVM 11.1.0)",
            .platform_version = "OpenCL 1.1 Mesa 21.0.3")},
    {"intel/rusticl/xe-lp driver=22.3.1",
     OPENCL(.device = "Mesa Intel(R) Xe Graphics (TGL GT2)", .platform = "rusticl",
            .driver = "22.3.1")},
    {"nvidia/nvidia/fermi driver=391.35 api=1.1",
     OPENCL(.device = "GeForce GT 730", .driver = "391.35", .api_version = "OpenCL 1.1 CUDA",
            .platform_version = "OpenCL 1.2 CUDA 9.1.84")},
    {"nvidia/nvidia/ api=1.2",
     OPENCL(.device = "GeForce GT 730", .api_version = "OpenCL 1.2 CUDA",
            .platform_version = "OpenCL 1.2 CUDA 9.1.84")},
    {"intel/intel/xe-hpg driver=26.18.38308.1",
     OPENCL(.device = "Intel(R) Arc(TM) A770 Graphics", .platform = "Intel(R) OpenCL Graphics",
            .driver = "26.18.38308.1")},
    {"intel/intel/ driver=101.6881 api=3.0",
     OPENCL(.api_version = "OpenCL 3.0 NEO", .driver = "32.0.101.6881")},
    {"intel/intel/ driver=16.4973", OPENCL(.platform = "Intel(R) OpenCL", .driver = "23.20.16.4973")},
    {"intel/beignet/ driver=1.3",
     OPENCL(.platform = "Intel Gen OCL Driver", .platform_version = "OpenCL 2.0 beignet 1.3")},
    {"intel/apple/gen9 driver=2018.8.14",
     OPENCL(.device = "Intel(R) Iris(TM) Plus Graphics 655", .vendor_id = 0x1024500,
            .platform = "Apple", .driver = "1.2(Aug 14 2018 19:16:17)",
            .platform_version = "OpenCL 1.2 (May 24 2018 22:33:53)")},
    {"apple/apple/ driver=2023.2.4",
     OPENCL(.device = "Apple M1", .platform = "Apple", .driver = "1.2 1.0",
            .platform_version = "OpenCL 1.2 (Feb  4 2023 03:41:10)")},
    {"amd/apple/gcn4",
     OPENCL(.device = "AMD Radeon Pro 580 Compute Engine", .platform = "Apple", .driver = "1.2")},
    {"qualcomm/qualcomm/ driver=676.73 E031=41.3.62",
     OPENCL(.device = "QUALCOMM Adreno(TM)",
            .driver = "OpenCL 3.0 QUALCOMM build: 0676.73 Compiler E031.41.03.62")},
    {"qualcomm/qualcomm/ DX=18.5.0",
     OPENCL(.driver = "OpenCL 3.0 QUALCOMM build: commit unknown Compiler DX.18.05.00")},
    {"arm/arm/ driver=26.1",
     OPENCL(.platform = "ARM Platform", .platform_version = "OpenCL 2.1 v1.r26p1-01eac0.abc",
            .driver = "2.1")},
    {"arm/arm/",
     OPENCL(.device = "Mali-G610 r0p0", .platform_version = "OpenCL 3.0 v1.g13p0-01eac0.abc",
            .driver = "3.0")},
    {"/pocl/ driver=1.5 LLVM=9.0.1",
     OPENCL(.device = "pthread-Intel(R) Core(TM) i7", .type = PK_DEVICE_CPU,
            .platform_version = "OpenCL 1.2 pocl 1.5, None+Asserts, LLVM 9.0.1, RELOC, CUDA")},
    {"intel/d3d12/gen9",
     OPENCL(.device = "Intel(R) HD Graphics 630", .platform = "OpenCLOn12", .driver = "1.1.0")},
    {"//", OPENCL(.device = "Oclgrind Simulator", .driver = "Oclgrind 21.10")},
};

static const struct sample cuda_samples[] = {
    {"nvidia/nvidia/fermi driver=391.35 api=9.1",
     CUDA(.compute_capability = "2.1", .driver = "391.35", .api_version = "9.1")},
    {"nvidia/nvidia/kepler", CUDA(.device = "GeForce GT 730", .compute_capability = "3.5")},
    {"nvidia/nvidia/volta", CUDA(.compute_capability = "7.0")},
    {"nvidia/nvidia/turing", CUDA(.compute_capability = "7.5")},
    {"nvidia/nvidia/ada", CUDA(.compute_capability = "8.9")},
    {"nvidia/nvidia/blackwell", CUDA(.compute_capability = "12.0")},
    {"nvidia/nvidia/", CUDA(.compute_capability = "99.0")},
};

static const struct {
    uint32_t vendor_id, device_id;
    const char *name, *architecture;
} chips[] = {
    {AMD, 0, "Capeverde", "gcn1"},             {AMD, 0, "AMD Radeon HD 7900 Series", ""},
    {AMD, 0, "AMD Radeon HD 7970", "gcn1"},    {AMD, 0, "AMD Radeon (TM) R9 390 Series", "gcn2"},
    {AMD, 0, "Fiji", "gcn3"},                  {AMD, 0, "Ellesmere", "gcn4"},
    {AMD, 0, "Radeon RX 550", "gcn4"},         {AMD, 0, "Radeon RX 5500 XT", "rdna1"},
    {AMD, 0, "Radeon RX Vega M GH", "gcn4"},   {AMD, 0, "Radeon RX Vega", "gcn5"},
    {AMD, 0, "gfx90c:xnack-", "gcn5"},         {AMD, 0, "gfx906:sramecc+:xnack-", "gcn5"},
    {AMD, 0, "gfx90a", "cdna"},                {AMD, 0, "gfx942", "cdna"},
    {AMD, 0, "AMD RADV RENOIR", "gcn5"},       {AMD, 0, "AMD Custom GPU (RADV VANGOGH)", "rdna2"},
    {AMD, 0, "AMD RADV REMBRANDT", "rdna2"},   {AMD, 0, "RADV RAPHAEL_MENDOCINO", "rdna2"},
    {AMD, 0, "AMD RADV GFX1100", "rdna3"},     {AMD, 0, "gfx1151", "rdna3"},
    {AMD, 0, "AMD Radeon Pro 5500M", "rdna1"}, {AMD, 0, "AMD Radeon RX 6650 XT", "rdna2"},
    {AMD, 0, "AMD Radeon(TM) 760M", "rdna3"},  {AMD, 0, "AMD Radeon RX 7900 GRE", "rdna3"},
    {AMD, 0, "AMD Radeon(TM) Graphics", ""},   {AMD, 0x1638, "AMD Radeon(TM) Graphics", "gcn5"},
    {AMD, 0x163F, "", "rdna2"},                {AMD, 0x164C, "", "gcn5"},
    {AMD, 0x164E, "", "rdna2"},                {AMD, 0x15BF, "", "rdna3"},
    {AMD, 0x731F, "", "rdna1"},                {AMD, 0x740C, "", "cdna"},
    {AMD, 0x7550, "", "rdna4"},                {AMD, 0xC749940, "Iceland", "gcn3"},
    {NVIDIA, 0, "GeForce GT 730", ""},         {NVIDIA, 0, "GeForce GT 635M", ""},
    {NVIDIA, 0x0F02, "GT 730", "fermi"},       {NVIDIA, 0x1287, "GT 730", "kepler"},
    {NVIDIA, 0, "GeForce GTX 580", "fermi"},   {NVIDIA, 0, "GeForce GTX 1660 Ti", "turing"},
    {NVIDIA, 0, "Quadro RTX 4000", ""},        {NVIDIA, 0x2335, "NVIDIA H200", "hopper"},
    {INTEL, 0, "Intel(R) HD Graphics 5500", "gen8"},
    {INTEL, 0, "Intel(R) HD Graphics 4400", "gen7"},
    {INTEL, 0, "Intel(R) Arc(TM) Graphics", ""},
    {INTEL, 0x7D55, "Intel(R) Arc(TM) Graphics", "xe-lpg"},
    {INTEL, 0, "Intel(R) UHD Graphics 620", "gen9"},
    {INTEL, 0, "Intel(R) UHD Graphics (CML GT2)", "gen9"},
    {INTEL, 0, "Intel(R) Iris(R) Xe Graphics (DG1)", "xe-lp"},
    {INTEL, 0, "Intel(R) Arc(TM) Pro B70 Graphics", "xe2"},
    {INTEL, 0, "Intel(R) Arc(TM) B390 GPU", "xe3"},
    {INTEL, 0x5912, "", "gen9"},               {INTEL, 0x8A52, "", "gen11"},
    {INTEL, 0xE20B, "", "xe2"},
};
/* clang-format on */

static void drivers_of_each_api(void **state)
{
    (void)state;
    check_samples(vulkan_samples, COUNT_OF(vulkan_samples));
    check_samples(opencl_samples, COUNT_OF(opencl_samples));
    check_samples(cuda_samples, COUNT_OF(cuda_samples));
}

static void chips_by_name_and_id(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(chips); i++) {
        struct route_info route = {.backend = PK_BACKEND_VULKAN,
                                   .vendor_id = chips[i].vendor_id,
                                   .device_id = chips[i].device_id};
        TEXT_COPY(route.device, chips[i].name);
        const char *found = architecture_names[identify(&route).architecture];
        if (strcmp(found, chips[i].architecture) != 0)
            fail_msg("'%s' (%#x) is taken for '%s'", chips[i].name, chips[i].device_id, found);
    }
}

static void a_name_that_fills_its_field_is_read_to_the_end(void **state)
{
    (void)state;
    struct route_info route = {.backend = PK_BACKEND_VULKAN, .vendor_id = AMD};
    memset(route.device, '(', sizeof route.device - sizeof "navi1");
    TEXT_APPEND(route.device, "navi1");
    assert_int_equal(identify(&route).architecture, ARCH_RDNA1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drivers_of_each_api),
        cmocka_unit_test(chips_by_name_and_id),
        cmocka_unit_test(a_name_that_fills_its_field_is_read_to_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
