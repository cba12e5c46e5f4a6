/* What a route's raw strings say about its hardware and driver. */
#ifndef PK_IDENTITY_H
#define PK_IDENTITY_H

#include "backend/route_info.h"

/* In each of these, 0 is unknown, and has an empty name. */
enum vendor {
    VENDOR_UNKNOWN,
    VENDOR_NVIDIA,
    VENDOR_AMD,
    VENDOR_INTEL,
    VENDOR_QUALCOMM,
    VENDOR_ARM,
    VENDOR_APPLE,
};

enum architecture {
    ARCH_UNKNOWN,
    ARCH_FERMI,
    ARCH_KEPLER,
    ARCH_MAXWELL,
    ARCH_PASCAL,
    ARCH_VOLTA,
    ARCH_TURING,
    ARCH_AMPERE,
    ARCH_ADA,
    ARCH_HOPPER,
    ARCH_BLACKWELL,
    ARCH_GCN,
    ARCH_RDNA1,
    ARCH_RDNA2,
    ARCH_RDNA3,
    ARCH_RDNA4,
};

enum stack {
    STACK_UNKNOWN,
    STACK_NVIDIA,
    STACK_AMD, /* AMD's own: ROCm, PAL, AMDVLK and the Windows driver */
    STACK_INTEL,
    STACK_RADV,
    STACK_ANV,
    STACK_NVK,
    STACK_LAVAPIPE,
    STACK_CLOVER,
    STACK_RUSTICL,
    STACK_POCL,
    STACK_MOLTENVK,
    STACK_D3D12, /* Dozen and OpenCLOn12 */
};

/* Each ends with NULL. */
extern const char *const vendor_names[], *const architecture_names[], *const stack_names[];

/* The leading numbers of a text such as "3513.0 (HSA1.1,LC)". */
struct version {
    bool known;
    uint32_t parts[4];
};

struct identity {
    enum vendor vendor;
    enum architecture architecture;
    enum stack stack;
    struct version driver;
};

struct identity identify(const struct route_info *route);

/* Returns the text after the version. */
const char *version_parse(const char *text, struct version *version);
int version_compare(const struct version *a, const struct version *b);

#endif
