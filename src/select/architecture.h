/* The generation of a GPU's chip. */
#ifndef PK_ARCHITECTURE_H
#define PK_ARCHITECTURE_H

#include "backend/route_info.h"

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
    ARCH_GCN1,
    ARCH_GCN2,
    ARCH_GCN3,
    ARCH_GCN4,
    ARCH_GCN5,
    ARCH_CDNA,
    ARCH_RDNA1,
    ARCH_RDNA2,
    ARCH_RDNA3, /* and 3.5 */
    ARCH_RDNA4,
    ARCH_GEN7, /* and 7.5 */
    ARCH_GEN8,
    ARCH_GEN9, /* and 9.5 */
    ARCH_GEN11,
    ARCH_XE_LP,
    ARCH_XE_HPG,
    ARCH_XE_LPG,
    ARCH_XE2,
    ARCH_XE3,
    ARCH_COUNT,
};

/* Ends with NULL. The name of ARCH_UNKNOWN is empty. */
extern const char *const architecture_names[ARCH_COUNT + 1];

/* Each takes a route to a GPU of that vendor. */
enum architecture nvidia_architecture(const struct route_info *route);
enum architecture amd_architecture(const struct route_info *route);
enum architecture intel_architecture(const struct route_info *route);

#endif
