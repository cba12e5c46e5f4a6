/* Sourced rules about routes, read from the embedded file and from a user's. */
#ifndef PK_QUIRKS_H
#define PK_QUIRKS_H

#include "select/identity.h"

#define MAX_KERNEL_PATTERN 128
#define MAX_DRIVER_SERIES 8
#define MAX_DEVICE_NAMES 512 /* bytes */

/* What rules hold a route to. A cap of 0 is none. */
struct restrictions {
    uint32_t disabled;       /* features */
    uint32_t max_loop;       /* trips in one invocation */
    uint64_t max_allocation; /* bytes */
    uint32_t max_submission_ms;
    enum architecture rank_as;   /* whose estimates it starts from, if not its own */
    char disabled_kernels[2048]; /* comma-separated patterns for the names of variants */
};

/* Makes `to` at least as strict as `more`. The patterns of all the rules in a `struct quirks` fit
 * together: the parser sees to that. */
void restrictions_add(struct restrictions *to, const struct restrictions *more);
bool restrictions_allow_kernel(const struct restrictions *restrictions, const char *variant);

/* Half open. A bound that is not known is none. */
struct version_range {
    struct version from, below;
};

struct quirk {
    char name[64];

    /* What it applies to. Sets have one bit for each name; an empty one matches all. */
    uint32_t backends, systems, vendors, architectures, stacks;
    char devices[MAX_DEVICE_NAMES]; /* each is ended by a newline */
    char compiler[16];
    struct version_range ranges[VERSION_KINDS];
    struct version driver_series[MAX_DRIVER_SERIES];
    unsigned driver_series_count;
    bool beside_native;

    /* What it does. */
    pk_verdict verdict;
    struct restrictions restrictions;

    char reason[512];
    char source[512];
    unsigned evidence;
};

struct quirks {
    struct quirk *items;
    size_t count;
};

/* Each ends with NULL. */
extern const char *const evidence_names[], *const system_names[];

/* Adds the rules in `text`. An error names `origin` and the line. */
pk_status quirks_parse(struct quirks *quirks, const char *text, const char *origin);

/* Adds the embedded rules, then those in the file at `path` unless it is empty. */
pk_status quirks_load(struct quirks *quirks, const char *path);

/* The value of a `device` line, and whether a route is among those that such lines name. */
pk_status quirk_add_devices(struct quirk *quirk, const char *list);
bool quirk_has_device(const struct quirk *quirk, const struct route_info *route);

bool quirk_matches(const struct quirk *quirk, const char *os, const struct route_info *route,
                   const struct identity *identity);

#endif
