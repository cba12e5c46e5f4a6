/* The dispatch table. An op turns one checked call into launches of one row's kernel, and knows
 * nothing of Vulkan, CUDA or OpenCL. */
#ifndef PK_TABLE_H
#define PK_TABLE_H

#include "runtime/runtime.h"

/* The kinds of route that rank the rows differently. */
enum profile {
    PROFILE_NVIDIA_VULKAN,
    PROFILE_NVIDIA_CUDA,
    PROFILE_NVIDIA_OPENCL,
    PROFILE_OTHER_GPU,
    PROFILE_HOST, /* the CPU backend, and software Vulkan and OpenCL */
    PROFILE_COUNT
};

/* Each op sorts its calls into layouts of its own, below this one. */
#define LAYOUT_ANY 0xFF

#define MAX_ROW_KERNELS 5

struct row {
    const char *name;
    const struct op *op;

    /* A row is a C function for the CPU backend, or kernels for the other three. */
    pk_status (*cpu)(const struct row *row, const void *call, unsigned threads);
    struct kernel_spec specs[MAX_ROW_KERNELS]; /* the first is the most demanding */

    /* What it needs. A baseline needs no feature, and the least of the rest. */
    uint32_t features;
    uint32_t matrix_units; /* of enum matrix_unit, which also ties it to a backend */
    uint32_t shared_bytes;

    /* What it suits. */
    pk_type type, other_type; /* of its inputs; GEMM reads the first most */
    uint32_t family;          /* the op's own */
    uint32_t layout;
    uint32_t tile_m, tile_n, tile_k;
    uint8_t speed[PROFILE_COUNT]; /* relative, on full tiles; 0: only when asked for by name */
};

/* A row made ready on one device. */
struct variant {
    const struct row *row;
    struct kernel *kernels[MAX_ROW_KERNELS];
    struct pace *paces; /* one for each kernel */
};

struct op_tuning;
struct region;
struct sampler;

struct op {
    const char *name;
    const char *lacking; /* optional: why no row fits, if not for the limits of a group */
    /* Optional: refuses, naming the operand, a call that is beyond the device. */
    pk_status (*check)(const void *call, const struct device *device);
    /* Optional: which rows take a call. Without `takes`, a row's layout must match the call's, or
     * be LAYOUT_ANY. */
    uint32_t (*layout)(const void *call);
    bool (*takes)(const struct row *row, const void *call);
    /* Optional: the time a row would take at speed 1, in any unit. */
    double (*cost)(const struct row *row, const void *call, const struct device *device);
    /* With `cost`: a hash of all in the call that the choice of a row depends on. */
    uint64_t (*shape)(const void *call);
    /* Optional: the most scratch memory that the call borrows. */
    uint64_t (*scratch)(const struct row *row, const void *call, const struct device *device);
    /* Optional, for a plan: puts the call's weights, which are on the device, into the form that
     * the variant reads, and points the call there. `*kept` stays NULL if they have that form;
     * release it also after a failure. */
    pk_status (*prepare)(struct track *track, const struct variant *variant, void *call,
                         struct buffer **kept);
    pk_status (*run)(struct track *track, const struct variant *variant, const void *call);
    /* Runs the variant on inputs whose exact result the host knows. */
    pk_status (*self_test)(struct track *track, const struct variant *variant, uint64_t seed);
    /* Optional: whether the call reads its output too, and if so where that is. */
    bool (*updates)(const void *call, struct region *output);
    /* Optional: whether the CPU would be done with host operands before a GPU. */
    bool (*suits_cpu)(const void *call, unsigned threads);

    /* Optional, all or none. `sample` picks a part of the call and asks the sampler for its
     * operands; once they have arrived, `verify` judges it. */
    size_t sample_size;
    void (*sample)(const void *call, struct sampler *sampler, void *sample);
    pk_status (*verify)(const struct row *row, const void *sample, uint64_t seed);

    /* Optional, with `sample`: see ops/tuning.h. */
    const struct op_tuning *tuning;
};

extern const struct row table[];
extern const size_t table_size;

enum profile profile_of(const struct route_info *route);
bool row_fits(const struct row *row, const struct device *device);
bool row_takes(const struct row *row, const struct op *op, const void *call);

/* The time that the table expects, in the op's own unit. A row that has no speed on this kind of
 * route is taken at its best on any other. */
double row_estimate(const struct row *row, const void *call, const struct device *device);

/* The fastest row for a call among those that fit and are not ruled out, or NULL. */
const struct row *table_best(const struct op *op, const void *call, const struct device *device,
                             const atomic_bool *ruled_out);

pk_status variant_run(struct track *track, const struct variant *variant, const void *call);

/* For ops: a task for one of the variant's kernels, still without groups; and the usual launch. */
struct task variant_task(const struct variant *variant, unsigned kernel, void *arguments,
                         const struct binding *bindings);
pk_status variant_launch(struct track *track, const struct variant *variant, unsigned kernel,
                         uint64_t groups, double group_work, void *arguments,
                         const struct binding *bindings);

#endif
