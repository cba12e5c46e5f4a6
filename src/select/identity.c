#include "select/identity.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const vendor_names[] = {"", "nvidia", "amd", "intel", "qualcomm", "arm", "apple", NULL};
const char *const architecture_names[] = {
    "",       "fermi",     "kepler", "maxwell", "pascal", "volta", "turing", "ampere", "ada",
    "hopper", "blackwell", "gcn",    "rdna1",   "rdna2",  "rdna3", "rdna4",  NULL};
const char *const stack_names[] = {"",     "nvidia",   "amd",      "intel",  "radv",
                                   "anv",  "nvk",      "lavapipe", "clover", "rusticl",
                                   "pocl", "moltenvk", "d3d12",    NULL};

struct by_number {
    uint32_t low, high;
    int value;
};

struct by_text {
    const char *part;
    int value;
};

static int find_number(const struct by_number *table, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (number >= table[i].low && number <= table[i].high)
            return table[i].value;
    return 0;
}

static int find_text(const struct by_text *table, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (text_find(text, table[i].part))
            return table[i].value;
    return 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

const char *version_parse(const char *text, struct version *version)
{
    *version = (struct version){.known = is_digit(*text)};
    for (size_t i = 0; i < COUNT_OF(version->parts) && is_digit(*text); i++) {
        char *end = NULL;
        version->parts[i] = (uint32_t)min_u64(strtoull(text, &end, 10), UINT32_MAX);
        text = end + (end[0] == '.' && is_digit(end[1]));
    }
    return text;
}

int version_compare(const struct version *a, const struct version *b)
{
    for (size_t i = 0; i < COUNT_OF(a->parts); i++)
        if (a->parts[i] != b->parts[i])
            return a->parts[i] < b->parts[i] ? -1 : 1;
    return 0;
}

static enum stack find_stack(const struct route_info *route)
{
    /* VkDriverId. */
    static const struct by_number drivers[] = {
        {1, 2, STACK_AMD},        {3, 3, STACK_RADV},    {4, 4, STACK_NVIDIA},
        {5, 5, STACK_INTEL},      {6, 6, STACK_ANV},     {13, 13, STACK_LAVAPIPE},
        {14, 14, STACK_MOLTENVK}, {23, 23, STACK_D3D12}, {24, 24, STACK_NVK}};
    static const struct by_text platforms[] = {{"NVIDIA", STACK_NVIDIA},
                                               {"AMD Accelerated", STACK_AMD},
                                               {"AMD-APP", STACK_AMD},
                                               {"rusticl", STACK_RUSTICL},
                                               {"Clover", STACK_CLOVER},
                                               {"OpenCL 1.1 Mesa", STACK_CLOVER},
                                               {"Portable Computing", STACK_POCL},
                                               {"OpenCLOn12", STACK_D3D12},
                                               {"Intel", STACK_INTEL}};
    if (route->backend == PK_BACKEND_CUDA)
        return STACK_NVIDIA;
    if (route->backend == PK_BACKEND_VULKAN)
        return find_number(drivers, COUNT_OF(drivers), route->driver_id);
    int stack = find_text(platforms, COUNT_OF(platforms), route->platform);
    return stack ? stack : find_text(platforms, COUNT_OF(platforms), route->platform_version);
}

static enum vendor find_vendor(const struct route_info *route, enum stack stack)
{
    static const struct by_number ids[] = {
        {VENDOR_ID_NVIDIA, VENDOR_ID_NVIDIA, VENDOR_NVIDIA},
        {VENDOR_ID_AMD, VENDOR_ID_AMD, VENDOR_AMD},
        {0x8086, 0x8086, VENDOR_INTEL},
        {0x5143, 0x5143, VENDOR_QUALCOMM},
        {0x4D4F4351, 0x4D4F4351, VENDOR_QUALCOMM},
        {0x13B5, 0x13B5, VENDOR_ARM},
        {0x106B, 0x106B, VENDOR_APPLE},
    };
    /* Some OpenCL drivers give a number that is no PCI vendor id. */
    static const struct by_text names[] = {{"NVIDIA", VENDOR_NVIDIA}, {"GeForce", VENDOR_NVIDIA},
                                           {"Radeon", VENDOR_AMD},    {"Adreno", VENDOR_QUALCOMM},
                                           {"Mali", VENDOR_ARM},      {"Intel", VENDOR_INTEL}};
    if (route->type == PK_DEVICE_CPU)
        return VENDOR_UNKNOWN;
    int vendor = find_number(ids, COUNT_OF(ids), route->vendor_id);
    if (!vendor && (stack == STACK_NVIDIA || stack == STACK_AMD))
        vendor = stack == STACK_NVIDIA ? VENDOR_NVIDIA : VENDOR_AMD;
    return vendor ? vendor : find_text(names, COUNT_OF(names), route->device);
}

/* Only the compute capability tells: the GT 730, for one, was sold as Fermi and as Kepler. */
static enum architecture nvidia_architecture(const struct route_info *route)
{
    static const struct by_number capabilities[] = {
        {20, 29, ARCH_FERMI},      {30, 39, ARCH_KEPLER}, {50, 59, ARCH_MAXWELL},
        {60, 69, ARCH_PASCAL},     {70, 74, ARCH_VOLTA},  {75, 79, ARCH_TURING},
        {80, 88, ARCH_AMPERE},     {89, 89, ARCH_ADA},    {90, 99, ARCH_HOPPER},
        {100, 129, ARCH_BLACKWELL}};
    struct version capability;
    version_parse(route->compute_capability, &capability);
    return find_number(capabilities, COUNT_OF(capabilities),
                       capability.parts[0] * 10 + capability.parts[1]);
}

static enum architecture amd_architecture(const struct route_info *route)
{
    static const struct by_text names[] = {
        {"gfx101", ARCH_RDNA1}, {"gfx103", ARCH_RDNA2}, {"gfx11", ARCH_RDNA3},
        {"gfx120", ARCH_RDNA4}, {"gfx9", ARCH_GCN},     {"gfx8", ARCH_GCN},
        {"navi1", ARCH_RDNA1},  {"navi2", ARCH_RDNA2},  {"navi3", ARCH_RDNA3},
        {"navi4", ARCH_RDNA4},  {"polaris", ARCH_GCN},  {"vega", ARCH_GCN}};
    /* PCI device ids of the discrete chips. */
    static const struct by_number ids[] = {
        {0x7310, 0x736F, ARCH_RDNA1}, {0x73A0, 0x73FF, ARCH_RDNA2}, {0x7420, 0x743F, ARCH_RDNA2},
        {0x7440, 0x745F, ARCH_RDNA3}, {0x7470, 0x748F, ARCH_RDNA3}, {0x7550, 0x759F, ARCH_RDNA4}};
    int architecture = find_text(names, COUNT_OF(names), route->device);
    return architecture ? architecture : find_number(ids, COUNT_OF(ids), route->device_id);
}

struct identity identify(const struct route_info *route)
{
    struct identity identity = {.stack = find_stack(route)};
    identity.vendor = find_vendor(route, identity.stack);
    if (identity.vendor == VENDOR_NVIDIA)
        identity.architecture = nvidia_architecture(route);
    else if (identity.vendor == VENDOR_AMD)
        identity.architecture = amd_architecture(route);
    version_parse(route->driver, &identity.driver);
    return identity;
}
