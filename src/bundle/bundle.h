/* A program's own kernels, which the library calls guests. README.md has the picture. */
#ifndef PK_BUNDLE_H
#define PK_BUNDLE_H

#include "bundle/manifest.h"
#include "core/request.h"

/* ---- The file. docs/appendix/bundles.md has its format. ---- */

#define BUNDLE_MAGIC "PKBUNDLE"
#define BUNDLE_FORMAT 1
#define LARGEST_BUNDLE (256 * MIB)
#define PIECE_ALIGNMENT 16

struct bundle_head {
    char magic[8];
    uint64_t format, bytes;
    uint64_t checksum; /* of all that follows */
};

/* The manifest is the first piece. Each build then has one for each kind of code. */
struct piece_head {
    uint64_t bytes, reserved;
};

/* At least one zero follows, so that text can be read in place. */
static inline uint64_t piece_padded_bytes(uint64_t bytes)
{
    return round_up(bytes + 1, PIECE_ALIGNMENT);
}

/* ---- bundle.c ---- */

struct pk_kernel {
    const pk_bundle *bundle;
    const struct build *build;
    char name[GUEST_NAME_SIZE];
    struct guest_source guest;
    struct kernel_source source;
    const struct row *row, *cpu_row;
    void (*_Atomic function)(void *); /* NULL if the program has brought none */
};

struct pk_bundle {
    struct pk_bundle *next;
    struct code_set file;
    struct manifest manifest;
    struct pk_kernel *kernels; /* one for each build */
};

pk_status bundle_register(const pk_bundle_image *image, const pk_bundle **out);
const pk_kernel *kernel_of_row(const struct row *row);

/* ---- launch.c ---- */

struct launch_params {
    uint32_t row; /* the number of the kernel's row for GPUs */
    uint32_t groups;
    uint64_t steps;
    uint32_t block[1 + MOST_ARGUMENTS];
};
DEFINE_PARAMS(launch_params)

/* The call still lacks its arguments and buffers. */
void launch_start(struct call *c, const pk_kernel *kernel, uint32_t groups, uint64_t steps);
void launch_bind(struct call *c, unsigned slot, struct place place, uint64_t bytes);

/* ---- examples.c: the tests and benchmarks of the manifest ---- */

struct example {
    const pk_kernel *kernel;
    const cJSON *json;
    struct call call;
};

/* Makes and fills its buffers. Release it after a failure too. */
pk_status example_load(struct track *track, const pk_kernel *kernel, const cJSON *json,
                       struct example *example);
/* Launches it, and compares its outputs with those that are expected. */
pk_status example_try(struct track *track, const struct variant *variant,
                      const struct example *example);
void example_release(struct example *example);
pk_status guest_self_test(struct track *track, const struct variant *variant, uint64_t seed);

/* ---- cpu.c ---- */

pk_status guest_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads);

#endif
