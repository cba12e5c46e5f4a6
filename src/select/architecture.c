/* Chips by name and by PCI device id. What could be one of two generations is left unknown. */
#include "select/architecture.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"
#include "select/version.h"

#include <stdio.h>
#include <string.h>

const char *const architecture_names[ARCH_COUNT + 1] = {
    "",      "fermi",  "kepler",    "maxwell", "pascal", "volta", "turing", "ampere",
    "ada",   "hopper", "blackwell", "gcn1",    "gcn2",   "gcn3",  "gcn4",   "gcn5",
    "cdna",  "rdna1",  "rdna2",     "rdna3",   "rdna4",  "gen7",  "gen8",   "gen9",
    "gen11", "xe-lp",  "xe-hpg",    "xe-lpg",  "xe2",    "xe3"};

struct by_number {
    enum architecture architecture;
    uint32_t low, high;
};

/* Lower-case patterns for a part of the name, each ended by '|'. The first row that matches wins.
 */
struct by_name {
    enum architecture architecture;
    const char *patterns;
};

static enum architecture find_number(const struct by_number *table, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (number >= table[i].low && number <= table[i].high)
            return table[i].architecture;
    return ARCH_UNKNOWN;
}

/* Lower case, without trade marks, and with single spaces, one of them at the end. */
static void simplify_name(const char *name, char *to, size_t size)
{
    size_t length = 0;
    for (; *name && length + 2 < size; name++) {
        char c = *name >= 'A' && *name <= 'Z' ? (char)(*name - 'A' + 'a') : *name;
        if (text_starts(name, "(tm)") || text_starts(name, "(r)")) {
            name = strchr(name, ')');
            c = ' ';
        }
        if (c != ' ' || (length && to[length - 1] != ' '))
            to[length++] = c;
    }
    to[length++] = ' ';
    to[length] = '\0';
}

static enum architecture find_name(const struct by_name *table, size_t count,
                                   const struct route_info *route)
{
    char name[sizeof route->device + 1], pattern[64];
    simplify_name(route->device, name, sizeof name);
    for (size_t i = 0; i < count; i++) {
        for (const char *at = table[i].patterns; *at; at = strchr(at, '|') + 1) {
            snprintf(pattern, sizeof pattern, "*%.*s*", (int)strcspn(at, "|"), at);
            if (os_glob_match(pattern, name))
                return table[i].architecture;
        }
    }
    return ARCH_UNKNOWN;
}

/* clang-format off */
static const struct by_number nvidia_capabilities[] = {
    {ARCH_FERMI,  20, 29}, {ARCH_KEPLER, 30, 39}, {ARCH_MAXWELL, 50, 59}, {ARCH_PASCAL, 60, 69},
    {ARCH_VOLTA,  70, 74}, {ARCH_TURING, 75, 79}, {ARCH_AMPERE,  80, 88}, {ARCH_ADA,    89, 89},
    {ARCH_HOPPER, 90, 99}, {ARCH_BLACKWELL, 100, 129},
};

/* Fermi's and Kepler's blocks alternate. */
static const struct by_number nvidia_ids[] = {
    {ARCH_FERMI,   0x06C0, 0x06DF}, {ARCH_FERMI,   0x0DC0, 0x0DFF}, {ARCH_FERMI,   0x0E20, 0x0E3F},
    {ARCH_FERMI,   0x0F00, 0x0F1F}, {ARCH_KEPLER,  0x0FC0, 0x103F}, {ARCH_FERMI,   0x1040, 0x109F},
    {ARCH_FERMI,   0x1140, 0x117F}, {ARCH_KEPLER,  0x1180, 0x11FF}, {ARCH_FERMI,   0x1200, 0x125F},
    {ARCH_KEPLER,  0x1280, 0x12BF}, {ARCH_MAXWELL, 0x1340, 0x143F}, {ARCH_PASCAL,  0x15F0, 0x15FF},
    {ARCH_MAXWELL, 0x1600, 0x17FF}, {ARCH_PASCAL,  0x1B00, 0x1D7F}, {ARCH_VOLTA,   0x1D80, 0x1DFF},
    {ARCH_TURING,  0x1E00, 0x1FFF}, {ARCH_AMPERE,  0x2080, 0x20FF}, {ARCH_TURING,  0x2180, 0x21FF},
    {ARCH_AMPERE,  0x2200, 0x227F}, {ARCH_HOPPER,  0x2300, 0x237F}, {ARCH_AMPERE,  0x2400, 0x25FF},
    {ARCH_ADA,     0x2680, 0x28FF}, {ARCH_BLACKWELL, 0x2900, 0x2FFF},
};

/* The 600, 700 and 800 series mix generations: the GT 730 was sold as Fermi and as Kepler. */
static const struct by_name nvidia_boards[] = {
    {ARCH_FERMI,     "geforce gtx [45][5-9][05]|"},
    {ARCH_PASCAL,    "geforce gtx 10[5-8]0|"},
    {ARCH_TURING,    "geforce gtx 16[3-6]0|geforce rtx 20[6-8]0|"},
    {ARCH_AMPERE,    "geforce rtx 30[5-9]0|"},
    {ARCH_ADA,       "geforce rtx 40[5-9]0|"},
    {ARCH_BLACKWELL, "geforce rtx 50[5-9]0|"},
};

/* The names of AMD's compilers and of Mesa. gfx803 is also Fiji, of GCN3. */
static const struct by_name amd_chips[] = {
    {ARCH_RDNA4, "gfx120|navi4|"},
    {ARCH_RDNA3, "gfx11|navi3|phoenix|strix|krackan|"},
    {ARCH_RDNA2, "gfx103|navi2|sienna_cichlid|navy_flounder|dimgrey_cavefish|beige_goby|vangogh|"
                 "yellow_carp|rembrandt|raphael|mendocino|"},
    {ARCH_RDNA1, "gfx101|navi1|cyan_skillfish|"},
    {ARCH_CDNA,  "gfx90[8a]|gfx9[45]|arcturus|aldebaran|"},
    {ARCH_GCN4,  "gfx80[34]|polaris|ellesmere|baffin|lexa|vegam|vega m |"},
    {ARCH_GCN5,  "gfx90|vega|raven|picasso|renoir|"},
    {ARCH_GCN3,  "gfx8|tonga|iceland|fiji|carrizo|bristol|stoney|"},
    {ARCH_GCN2,  "gfx7|bonaire|hawaii|kaveri|spectre|spooky|kabini|kalindi|mullins|"},
    {ARCH_GCN1,  "gfx6|tahiti|pitcairn|verde|oland|hainan|"},
};

static const struct by_number amd_ids[] = {
    {ARCH_GCN1,  0x6600, 0x663F}, {ARCH_GCN2,  0x6640, 0x665F}, {ARCH_GCN1,  0x6660, 0x666F},
    {ARCH_GCN5,  0x66A0, 0x66AF}, {ARCH_GCN1,  0x6780, 0x679F}, {ARCH_GCN2,  0x67A0, 0x67BF},
    {ARCH_GCN4,  0x67C0, 0x67FF}, {ARCH_GCN1,  0x6800, 0x683F}, {ARCH_GCN5,  0x6860, 0x687F},
    {ARCH_GCN3,  0x6900, 0x693F}, {ARCH_GCN4,  0x6940, 0x694F}, {ARCH_GCN4,  0x6980, 0x699F},
    {ARCH_GCN5,  0x69A0, 0x69AF}, {ARCH_GCN4,  0x6FDF, 0x6FDF}, {ARCH_GCN3,  0x7300, 0x730F},
    {ARCH_RDNA1, 0x7310, 0x736F}, {ARCH_CDNA,  0x7380, 0x739F}, {ARCH_RDNA2, 0x73A0, 0x73FF},
    {ARCH_CDNA,  0x7408, 0x7410}, {ARCH_RDNA2, 0x7420, 0x743F}, {ARCH_RDNA3, 0x7440, 0x749F},
    {ARCH_CDNA,  0x74A0, 0x74BF}, {ARCH_RDNA4, 0x7550, 0x759F},
    /* APUs, among which neighbouring ids belong to different generations. */
    {ARCH_GCN2,  0x1304, 0x131D}, {ARCH_GCN2,  0x9830, 0x985F}, {ARCH_GCN3,  0x9870, 0x98E4},
    {ARCH_GCN5,  0x15D8, 0x15DD}, {ARCH_GCN5,  0x15E7, 0x15E7}, {ARCH_GCN5,  0x1636, 0x1638},
    {ARCH_GCN5,  0x164C, 0x164C}, {ARCH_RDNA1, 0x13F9, 0x13FE}, {ARCH_RDNA1, 0x143F, 0x143F},
    {ARCH_RDNA2, 0x13C0, 0x13C0}, {ARCH_RDNA2, 0x1435, 0x1435}, {ARCH_RDNA2, 0x1506, 0x1506},
    {ARCH_RDNA2, 0x163F, 0x163F}, {ARCH_RDNA2, 0x164D, 0x164E}, {ARCH_RDNA2, 0x1681, 0x1681},
    {ARCH_RDNA3, 0x1114, 0x1114}, {ARCH_RDNA3, 0x150E, 0x150E}, {ARCH_RDNA3, 0x1586, 0x1586},
    {ARCH_RDNA3, 0x15BF, 0x15BF}, {ARCH_RDNA3, 0x15C8, 0x15C8}, {ARCH_RDNA3, 0x1900, 0x1902},
};

/* Four digits come before three: the RX 5500 is no RX 550. */
static const struct by_name amd_boards[] = {
    {ARCH_RDNA4, "rx 90[67]0|pro r9[67]00|"},
    {ARCH_RDNA3, "rx 7[4-9][05]0|pro w7[4-9]00|radeon 7[468]0m|radeon 8[2-9]0m|radeon 80[456]0s|"},
    {ARCH_RDNA2, "rx 6[3-9][05]0|pro w6[3-9]00|pro v620|radeon 6[168]0m|"},
    {ARCH_RDNA1, "rx 5[3-7]00|pro w5[357]00|pro 5[3-7]00|pro v520|"},
    {ARCH_CDNA,  "instinct mi[1-3][0-9][0-9]|"},
    {ARCH_GCN5,  "radeon vii|pro vii|"},
    {ARCH_GCN4,  "rx [45][4-9]0|pro [45][5-8][05]|"},
    {ARCH_GCN3,  "r9 fury|r9 nano|r9 285|r9 380|"},
    {ARCH_GCN2,  "r9 [23]9[05]|r7 [23]60|hd 7790|"},
    {ARCH_GCN1,  "r9 2[78]0|hd 7[789][57]0 |"},
};

static const struct by_number intel_ids[] = {
    {ARCH_GEN9,  0x1900, 0x193F}, {ARCH_GEN9,  0x3184, 0x3185}, {ARCH_GEN9,   0x3E90, 0x3EAF},
    {ARCH_GEN9,  0x5900, 0x593F}, {ARCH_GEN9,  0x5A84, 0x5A85}, {ARCH_GEN9,   0x87C0, 0x87CA},
    {ARCH_GEN9,  0x9B00, 0x9BFF}, {ARCH_GEN11, 0x4500, 0x457F}, {ARCH_GEN11,  0x4E00, 0x4E7F},
    {ARCH_GEN11, 0x8A00, 0x8A7F}, {ARCH_XE_LP, 0x4600, 0x46FF}, {ARCH_XE_LP,  0x4905, 0x4909},
    {ARCH_XE_LP, 0x4C80, 0x4C9F}, {ARCH_XE_LP, 0x9A00, 0x9AFF}, {ARCH_XE_LP,  0xA700, 0xA7FF},
    {ARCH_XE2,   0x6400, 0x64FF}, {ARCH_XE2,   0xE200, 0xE2FF}, {ARCH_XE_HPG, 0x5690, 0x56CF},
    {ARCH_GEN7,  0x0152, 0x016A}, {ARCH_GEN7,  0x0402, 0x042E}, {ARCH_GEN7,   0x0A02, 0x0A2E},
    {ARCH_GEN7,  0x0D02, 0x0D2E}, {ARCH_GEN7,  0x0F30, 0x0F33}, {ARCH_GEN8,   0x1602, 0x163E},
    {ARCH_GEN8,  0x22B0, 0x22B3}, {ARCH_XE_LPG, 0x7D40, 0x7DD5}, {ARCH_XE_LPG, 0xB640, 0xB640},
    {ARCH_XE3,   0xB080, 0xB0B0}, {ARCH_XE3,   0xFD80, 0xFD81},
};

/* Mesa adds the chip in brackets. "Graphics 5500" is older than "Graphics 550". */
static const struct by_name intel_names[] = {
    {ARCH_GEN7,   "(ivb|(byt|(hsw|graphics 2500|graphics 4[0-7]00|graphics p4[0-7]00|graphics 5[0-2]00|"},
    {ARCH_GEN8,   "(bdw|(chv|(bsw|graphics 5[356]00|graphics 6[0-2]00|graphics p5700|graphics p6300|"},
    {ARCH_GEN9,   "(skl|(bxt|(apl|(kbl|(glk|(aml|(cfl|(whl|(cml|graphics [56][0-9][0-9] |"
                  "graphics p[56][0-9][0-9] |"},
    {ARCH_GEN11,  "(icl|(ehl|(jsl|"},
    {ARCH_XE_LP,  "(tgl|(rkl|(adl|(rpl|(dg1|iris xe|uhd graphics 7[0-9]0|"},
    {ARCH_XE_HPG, "(dg2|arc a[357][0-9]0|arc pro a[3-6]0|"},
    {ARCH_XE_LPG, "(mtl|(arl|arc 1[34]0t|arc pro 1[34]0t|"},
    {ARCH_XE3,    "(ptl|(wcl|arc b3[79]0|"},
    {ARCH_XE2,    "(lnl|(bmg|arc b[57][0-9]0|arc pro b[5-7][05]|arc 1[34]0v|"},
};
/* clang-format on */

/* Every later chip has OpenCL 1.2 on a platform that has it, and every earlier one lacks a driver
 * with such a platform. */
static bool has_fermis_opencl(const struct route_info *route)
{
    return text_starts(route->api_version, "OpenCL 1.1 CUDA") &&
           text_starts(route->platform_version, "OpenCL 1.2 CUDA");
}

enum architecture nvidia_architecture(const struct route_info *route)
{
    struct version capability;
    version_parse(route->compute_capability, &capability);
    if (capability.count)
        return find_number(nvidia_capabilities, COUNT_OF(nvidia_capabilities),
                           capability.parts[0] * 10 + capability.parts[1]);
    if (has_fermis_opencl(route))
        return ARCH_FERMI;
    enum architecture found = find_number(nvidia_ids, COUNT_OF(nvidia_ids), route->device_id);
    return found ? found : find_name(nvidia_boards, COUNT_OF(nvidia_boards), route);
}

/* Older OpenCL drivers give a device id that is none, and board names are reused. */
enum architecture amd_architecture(const struct route_info *route)
{
    enum architecture found = find_name(amd_chips, COUNT_OF(amd_chips), route);
    if (!found)
        found = find_number(amd_ids, COUNT_OF(amd_ids), route->device_id);
    return found ? found : find_name(amd_boards, COUNT_OF(amd_boards), route);
}

enum architecture intel_architecture(const struct route_info *route)
{
    enum architecture found = find_number(intel_ids, COUNT_OF(intel_ids), route->device_id);
    return found ? found : find_name(intel_names, COUNT_OF(intel_names), route);
}
