/* A program's own kernels, with the self-tests, rules, pacing and isolation of the library's.
 * SPDX-License-Identifier: MIT
 *
 * portkern-bundle compiles them into a bundle, and writes the C file that holds it. */
#ifndef PORTKERN_BUNDLE_H
#define PORTKERN_BUNDLE_H

#include "portkern.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Bundles: a program's own kernels ----
 * Bundles and their kernels are read-only and thread-safe. They serve every context, and last until
 * the process ends. A process may register 256 kernels. */

typedef struct pk_bundle pk_bundle;
typedef struct pk_kernel pk_kernel;

#define PK_KERNEL_BUFFERS 8
#define PK_BINDING_ALIGNMENT 256

/* The generated C file defines one, named NAME_bundle. For a bundle that was read from a file, set
 * only `data` and `bytes`; its kernels then run on every backend but the CPU. */
typedef struct pk_bundle_image {
    uint32_t size;
    uint32_t function_count;
    const void *data;
    uint64_t bytes;
    void (*const *functions)(void *); /* the kernels for the CPU, which must stay loaded */
} pk_bundle_image;

/* Checks and copies the image, and touches no driver. A damaged one is PK_ERROR_INVALID, and one of
 * a later format PK_ERROR_UNSUPPORTED. The same contents give the same bundle again. */
PK_API pk_status pk_bundle_register(const pk_bundle_image *image, const pk_bundle **bundle);

/* A kernel with parameters has their values in its name, as in "mix-2". */
PK_API pk_status pk_bundle_kernel(const pk_bundle *bundle, const char *name,
                                  const pk_kernel **kernel);

/* As pk_open(), but it opens the best route on which all these kernels pass their tests. */
PK_API pk_status pk_open_for_kernels(const pk_options *options, const pk_kernel *const *kernels,
                                     size_t count, pk_context **ctx);

/* Compiles the kernel and runs its known-answer tests, as its first launch would. If they fail, the
 * kernel is barred on that route, and the context stays usable. */
PK_API pk_status pk_plan_kernel(pk_context *ctx, const pk_kernel *kernel);

/* A part of a device buffer, of at most max_operand_bytes. It keeps its size in later releases. */
typedef struct pk_binding {
    pk_buffer *buffer;
    uint64_t offset; /* a multiple of PK_BINDING_ALIGNMENT */
    uint64_t bytes;  /* 0: all the rest */
} pk_binding;

typedef struct pk_launch_desc {
    uint32_t size;
    uint32_t argument_bytes; /* the size of the kernel's struct in the generated header */
    const void *arguments;
    const pk_kernel *kernel;
    uint64_t groups; /* under 2^32; with 0, nothing is done */
    /* At least 1: how many trips the busiest thread makes through all of its loops. The time of a
     * group is taken to grow with it. More than max_steps is PK_ERROR_UNSUPPORTED. */
    uint64_t steps;
    /* The kernel's inputs and then its outputs. An output must not overlap any other. */
    pk_binding buffers[PK_KERNEL_BUFFERS];
} pk_launch_desc;

/* Queues the groups, or records them. A long launch is cut between groups, so they must not wait
 * for each other. The first two launches of a kernel on a context are timed, and waited for.
 *
 * The CPU backend checks every index. One that is out of range ends the launch with
 * PK_ERROR_INVALID, and so does a barrier that some threads skip. The outputs are then undefined.
 */
PK_API pk_status pk_launch(pk_queue *queue, const pk_launch_desc *desc);

#ifdef __cplusplus
}
#define PK_BUNDLE_IMAGE_INIT pk_sized_<pk_bundle_image>()
#define PK_LAUNCH_DESC_INIT pk_sized_<pk_launch_desc>()
#else
/* clang-format off */
#define PK_BUNDLE_IMAGE_INIT {.size = sizeof(pk_bundle_image)}
#define PK_LAUNCH_DESC_INIT {.size = sizeof(pk_launch_desc)}
/* clang-format on */
#endif

#endif
