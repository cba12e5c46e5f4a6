/* What a program says of its own kernels. docs/appendix/bundles.md has the keys. portkern-bundle
 * reads it from the author's file, and the library from the bundle. */
#ifndef PK_MANIFEST_H
#define PK_MANIFEST_H

#include "backend/backend.h"
#include "portkern_bundle.h"
#include "select/json.h"

#define MANIFEST_FORMAT 1
#define BUNDLE_NAME_SIZE 21
#define BUILD_NAME_SIZE 29
#define ENTRY_POINT_SIZE (BUNDLE_NAME_SIZE + BUILD_NAME_SIZE + 8)
#define MOST_BUILDS 256
/* The runtime has the first word of the block. */
#define MOST_ARGUMENTS (MAX_ARGUMENT_BYTES / 4 - 1)

/* A kernel of the manifest with one set of parameters. The pointers are into the manifest. */
struct build {
    char name[BUILD_NAME_SIZE];   /* as "mix-2" */
    char entry[ENTRY_POINT_SIZE]; /* its function in CUDA, OpenCL and C */
    const cJSON *kernel;
    uint32_t threads, shared_words;
    unsigned input_count, buffer_count, argument_count, parameter_count;
    const char *buffers[PK_KERNEL_BUFFERS];
    const char *parameters[MAX_PARAMETERS];
    uint32_t values[MAX_PARAMETERS];
};

struct manifest {
    cJSON *root;
    char name[BUNDLE_NAME_SIZE];
    struct build *builds;
    size_t count;
};

/* ---- manifest.c ---- */

/* Checks all of it, so that nothing else need. Free it after a failure too. */
pk_status manifest_read(const char *text, struct manifest *manifest);
void manifest_free(struct manifest *manifest);

/* `list` is "tests" or "benchmarks". Start with no `previous`; NULL follows the last. */
const cJSON *build_next_example(const struct build *build, const char *list, const cJSON *previous);

/* Puts an example's arguments in their declared order. */
pk_status build_read_arguments(const struct build *build, const cJSON *example,
                               uint32_t words[MOST_ARGUMENTS]);

/* Refuses anything but an object with these keys, each at most once. They end with NULL. */
pk_status check_keys(const cJSON *object, const char *const *keys);

/* ---- contents.c: what an example puts in a buffer, or expects there ---- */

pk_status contents_check(const cJSON *contents, uint64_t *bytes);
pk_status contents_check_expected(const cJSON *contents, uint64_t bytes);

/* These take what has passed those checks. Noise differs by the buffer's `place`. */
uint64_t contents_bytes(const cJSON *contents);
void contents_fill(const cJSON *contents, unsigned place, void *to);
pk_status contents_judge(const cJSON *expected, unsigned place, const void *found, uint64_t bytes);

/* A number as a u32, or as the bits of a float. */
pk_status read_word(const cJSON *number, bool is_float, uint32_t *word);

#endif
