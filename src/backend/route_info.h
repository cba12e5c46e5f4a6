/* A route as its driver describes it, before anything is inferred. */
#ifndef PK_ROUTE_INFO_H
#define PK_ROUTE_INFO_H

#include "portkern.h"

#include <stdbool.h>

#define BACKEND_COUNT 4

enum vendor_id {
    VENDOR_ID_AMD = 0x1002,
    VENDOR_ID_INTEL = 0x8086,
    VENDOR_ID_NVIDIA = 0x10DE,
};

/* Bit i is feature_names[i]. */
enum feature {
    FEATURE_F16 = 1 << 0,
    FEATURE_MATRIX = 1 << 1,
    FEATURE_SUBGROUP = 1 << 2,
    FEATURE_PINNED = 1 << 3,
    FEATURE_AVX2 = 1 << 4,
    /* These five are no property of the hardware: every route has them until they are disabled. */
    FEATURE_TUNED = 1 << 5, /* every row above the baseline */
    FEATURE_WINOGRAD = 1 << 6,
    FEATURE_ASYNC = 1 << 7,   /* without it, each launch is waited for */
    FEATURE_FATBIN = 1 << 8,  /* without it, CUDA loads the PTX that is meant for old drivers */
    FEATURE_MATRIX2 = 1 << 9, /* without it, Vulkan leaves VK_NV_cooperative_matrix2 unused */
    /* Of the hardware again: Vulkan's integers of 64 bits. The other APIs always have them. */
    FEATURE_INT64 = 1 << 10,
    FEATURE_F64 = 1 << 11,
    /* One instruction adds the products of four i8 to an i32, or those of two f16 to an f32. */
    FEATURE_DOT_I8 = 1 << 12,
    FEATURE_DOT_F16 = 1 << 13,
    /* Of every route again. Without it, rows are chosen by the table's estimates alone. */
    FEATURE_CALIBRATION = 1 << 14,
    /* With FEATURE_AVX2, the levels of the CPU backend. */
    FEATURE_AVX512 = 1 << 15,
    FEATURE_NEON = 1 << 16,
};
#define FEATURE_COUNT 17
#define FEATURES_OF_EVERY_ROUTE                                                                    \
    (FEATURE_TUNED | FEATURE_WINOGRAD | FEATURE_ASYNC | FEATURE_FATBIN | FEATURE_MATRIX2 |         \
     FEATURE_CALIBRATION)

/* Each ends with NULL. */
extern const char *const feature_names[], *const backend_names[], *const device_type_names[];

/* What a driver does not tell stays zero or empty. */
struct route_info {
    pk_backend backend;
    pk_device_type type;
    uint32_t vendor_id, device_id, driver_id;
    uint32_t features;
    uint64_t memory_bytes;
    char device[256];
    char driver[128];
    char driver_info[256];
    char api_version[128];
    char platform[128];
    char platform_version[256];
    char compute_capability[16];
    char pci[24];
    char uuid[40];
    uint64_t key; /* tells it from the others of its list, and is the same in any process; not 0 */
    void *handle; /* the backend's own, and good only in the process that listed it */
    uint32_t ordinal; /* likewise */
};

struct route_list {
    struct route_info *items;
    size_t count;
};

/* Appends a copy with its strings cleaned and its key set. */
pk_status route_list_add(struct route_list *routes, const struct route_info *route);

/* NVIDIA's, as 86 for 8.6; 0 if the route does not tell. */
unsigned route_capability(const struct route_info *route);
bool route_is_h100_or_h200(const struct route_info *route);

void route_set_pci(struct route_info *route, unsigned domain, unsigned bus, unsigned slot,
                   unsigned function);
/* Sets the address from "03:00.0", with a domain of any width before it or none. */
bool route_parse_pci(struct route_info *route, const char *text);
/* An all-zero UUID is none. */
void route_set_uuid(struct route_info *route, const uint8_t uuid[16]);

#endif
