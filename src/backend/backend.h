/* What a backend does: list, open, allocate, copy, load, launch, submit, poll and time. It knows
 * nothing of GEMM or hashes, and trusts its arguments. Each backend extends struct memory by
 * placing it first in its own. */
#ifndef PK_BACKEND_H
#define PK_BACKEND_H

#include "backend/cache.h"
#include "backend/code.h"
#include "backend/route_info.h"
#include "base/log.h"
#include "os/thread_pool.h"

#include <stdatomic.h>

#define MAX_BINDINGS 10
#define LEAST_BINDINGS 4 /* that every device has */
#define MAX_TILE_MAPS 3
#define MAX_ARGUMENT_BYTES 128
#define MAX_PARAMETERS 8
/* A stream is submitted at least once in this many commands. */
#define MAX_BATCH_COMMANDS 64
/* The device starts on one sequence while the host queues the next. */
#define MAX_SEQUENCE_STEPS 512
/* Allocations and bindings are multiples of this, so a kernel may load the whole aligned vector
 * around any byte of an operand. */
#define VECTOR_BYTES 16
/* A device that cannot allocate and bind this many bytes is not used. */
#define LEAST_BINDING 262144U

/* The ways to a device's matrix units that both it and this build have. */
enum matrix_unit {
    MATRIX_CUDA_TURING = 1 << 0, /* mma.sync */
    MATRIX_CUDA_AMPERE = 1 << 1, /* with cp.async and bf16 */
    MATRIX_CUDA_HOPPER = 1 << 2, /* wgmma and TMA */
    MATRIX_OPENCL_AMPERE = 1 << 3,
    MATRIX_VULKAN_F16 = 1 << 4, /* VK_KHR_cooperative_matrix */
    MATRIX_VULKAN_BF16 = 1 << 5,
    MATRIX_VULKAN_I8 = 1 << 6,
    MATRIX_VULKAN_NV2 = 1 << 7, /* VK_NV_cooperative_matrix2, for those types */
    MATRIX_PAIRS = 1 << 8,      /* those for f16 are known to add well enough for f32 in pairs */
};

struct limits {
    uint64_t max_buffer;     /* bytes */
    uint64_t max_binding;    /* bytes */
    uint64_t bind_alignment; /* a power of two, at least VECTOR_BYTES */
    uint32_t max_bindings;   /* in a launch; at most MAX_BINDINGS */
    uint32_t max_threads;    /* in a group */
    uint32_t max_shared;     /* bytes in a group */
    uint32_t max_groups;     /* along x or y */
    uint32_t compute_units;
    uint32_t matrix_units;
    /* The rest are not the backend's to set. */
    uint32_t like_vendor; /* whose estimates it gets, if not those of its own; otherwise 0 */
    /* Of a tile, in one thread, if its registers are thought to be that few; otherwise 0. */
    uint32_t max_sums, max_matrix_sums;
    uint32_t max_roomy_threads; /* in a group, if more leave each too few registers; otherwise 0 */
    uint32_t max_loop;   /* loop trips in one invocation, if a quirk caps them; otherwise 0 */
    uint64_t max_launch; /* groups */
};

/* How hard a device may be driven, and for how long it may be silent. */
struct pacing {
    double submission_seconds;
    double stall_seconds;
    unsigned duty; /* in percent */
    os_mutex lock; /* below full duty, held for each launch and the rest before it */
    double rest_until;
};

/* The runtime's account of who holds a device's memory; see runtime/reclaim.c. */
struct holdings {
    os_mutex lock; /* of the list of tracks */
    struct track *newest_track;
    uint64_t tracks_made;
    _Atomic uint64_t held_bytes;  /* in all its own buffers on the device */
    _Atomic uint64_t freed_bytes; /* in buffers that only batches keep alive */
    _Atomic uint64_t releases;    /* of memory to the driver, so far */
};

#define MOST_KERNELS 8192 /* see kernel_number() */

/* Which kernels a device is busy with. */
struct activity {
    atomic_uint calling; /* 1 more than the number of one that the driver is being given, or 0 */
    atomic_uint batches; /* that are not known to be done */
    _Atomic uint64_t queued[MOST_KERNELS / 64]; /* a bit for each, since there were no batches */
};

struct device {
    const struct backend *backend;
    const struct route_info *route;
    const struct cache *cache;
    const struct log *log;
    const struct loan *loan; /* NULL unless the caller has opened it */
    uint32_t features;       /* those that may be used */
    bool spin;
    struct thread_pool *threads; /* of the host */
    struct pacing pacing;
    struct holdings holdings;
    struct activity *activity; /* NULL if nobody could learn from it */
    struct device *next_watched;
    bool is_inherited; /* by a forked child */
    atomic_bool lost;
    atomic_bool hung;     /* lost with work stuck on it: releasing anything might block for good */
    atomic_bool old_code; /* set by load, if the driver takes only the code for old ones */
    struct limits limits; /* set by open */
    void *native;         /* set by open */
};

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_PINNED,
    MEMORY_PAGEABLE, /* host memory that copies can use, however slowly */
};

/* Where a byte is. Two with the same address are one byte. */
struct address {
    uint64_t space; /* what `at` counts from: SPACE_OF_POINTERS, or a handle */
    uint64_t at;
};
#define SPACE_OF_POINTERS UINT64_MAX

struct memory {
    uint64_t size;
    enum memory_kind kind;
    char *host;    /* set for all but device memory, and for all memory of the CPU backend */
    uint64_t lent; /* the caller's memory, which two may both stand for; otherwise 0 */
    /* Where the host sees device memory that the two share; otherwise NULL. It may write there
     * while no work uses the memory. Unless it is cached, reading is too slow. */
    char *window;
    bool window_is_cached;
};

struct stream; /* commands that run in order */
struct marker; /* the end of a submission */
struct kernel;
struct sequence; /* launches that were made ready once, to be queued many times */

/* Of a kernel that a program has brought in a bundle. */
struct guest_source {
    const struct code_set *file;       /* the whole bundle, */
    uint32_t index;                    /* and the kernel's place there */
    uint32_t outputs;                  /* a mask of its bindings */
    struct code_file code[CODE_KINDS]; /* those that were left out are empty */
};

/* One of the sources that exist under the same name in shaders/, cuda/ and opencl/; or a guest. */
struct kernel_source {
    const char *name;
    const char *module; /* Vulkan: which build of the shader, if it has several */
    uint32_t bindings;
    /* OpenCL: if not 0, the kernel takes only so many of them. Each costs a launch time. */
    uint32_t taken_bindings;
    const char *argument_block; /* the name of its struct */
    uint32_t argument_bytes;
    const char *parameters[MAX_PARAMETERS]; /* names; unused places are NULL */
    uint32_t tile_maps;                     /* that a launch comes with */
    /* One group for each compute unit is launched, and they share out as many as the second word of
     * the arguments says. */
    bool persistent;
    bool may_skip_work; /* for some contents of its buffers, so a fast launch proves little */
    bool starts_early;  /* CUDA: Hopper's machine code waits by itself for the kernel before */
    /* Vulkan: the unit whose shape and subgroup size follow the parameters, as constants 9 to 12.
     * The threads are then counted in subgroups of 32. */
    enum matrix_unit matrix_unit;
    /* Vulkan: the unit of matrices that span the group. The first three parameters are their m, n
     * and bytes along k. */
    enum matrix_unit group_matrix_unit;
    /* If it has no such files, but is one body for which the build writes them: that is
     * ops/FOLDER/kernels/BODY, and its arguments are in ops/FOLDER/args.h. Its last binding is its
     * output. */
    struct {
        const char *folder, *body;
        const char *shared_floats; /* an expression; NULL for none */
        bool updates;              /* it writes the binding before the last, too */
        bool dots;                 /* it has dot_bytes(), so its rows need FEATURE_DOT_I8 */
    } dialect;
    const struct guest_source *guest;
};

/* Vulkan gets the threads as specialization constant 0 and the values as constants 1 and up, and in
 * constant 13 whether the driver is NVIDIA's. OpenCL gets them as macros. CUDA looks for the entry
 * point `name_value_value...`. */
struct kernel_spec {
    const struct kernel_source *source;
    uint32_t threads;
    uint32_t values[MAX_PARAMETERS];
    uint32_t dynamic_shared; /* CUDA: bytes, asked for at launch */
    uint32_t cluster;        /* CUDA: blocks that make one group; 0 means 1 */
};

struct range {
    struct memory *memory;
    uint64_t offset, size;
};

/* A binding as a tensor of three axes, for a copy engine. One with no element size is not used. */
struct tile_map {
    uint32_t binding, element_bytes;
    uint64_t offset;                 /* in bytes, from the binding's start */
    uint64_t extents[3], pitches[2]; /* in elements, and in bytes; the first axis is dense */
    uint32_t box[2];                 /* in elements; a row of a box is swizzled as a whole */
};

struct launch {
    struct kernel *kernel;
    uint32_t number; /* the kernel's */
    uint32_t groups[2];
    const void *arguments;
    struct range bindings[MAX_BINDINGS];
    const struct tile_map *tile_maps;
};

/* One launch of a sequence. Unless it waits for all before it, it may run beside those since the
 * last that did. */
struct sequence_step {
    struct launch launch;
    bool waits;
};

/* Functions on a stream are called by one thread at a time, the others by any. Nothing is released
 * while submitted work uses it. */
struct backend {
    /* Adds the routes it finds. An error says why there are none. */
    pk_status (*list)(struct route_list *routes);
    /* After a failure, close is still called. */
    pk_status (*open)(struct device *device);
    void (*close)(struct device *device);
    /* For a device that has hung, as the error text says. No later call blocks. NULL if that cannot
     * be had. */
    void (*give_up)(struct device *device);

    pk_status (*allocate)(struct device *device, uint64_t size, enum memory_kind kind,
                          struct memory **out);
    /* Makes pinned memory of whole pages, which must outlast it. NULL on the CPU. */
    pk_status (*pin)(struct device *device, char *pages, uint64_t size, struct memory **out);
    void (*release)(struct device *device, struct memory *memory);
    bool allocates_late; /* so the first command that uses some memory may fail for want of it */

    /* False if the driver does not tell. NULL on the CPU. */
    bool (*free_bytes)(struct device *device, uint64_t *bytes);

    /* These seven are NULL on the CPU, whose rows are C functions. */
    pk_status (*load)(struct device *device, const struct kernel_spec *spec, struct kernel **out);
    void (*unload)(struct device *device, struct kernel *kernel);
    /* What a thread keeps in memory for want of registers; 0 if the compiler does not tell. */
    uint64_t (*spilled_bytes)(struct device *device, const struct kernel *kernel);
    pk_status (*launch)(struct device *device, struct stream *stream, const struct launch *launch);
    pk_status (*sequence_create)(struct device *device, const struct sequence_step *steps,
                                 size_t count, struct sequence **out);
    pk_status (*sequence_run)(struct device *device, struct stream *stream,
                              struct sequence *sequence);
    void (*sequence_destroy)(struct device *device, struct sequence *sequence);

    pk_status (*stream_create)(struct device *device, struct stream **out);
    void (*stream_destroy)(struct device *device, struct stream *stream);
    /* Holds later commands back. NULL on the CPU. */
    pk_status (*stream_after)(struct device *device, struct stream *stream, struct marker *marker);
    /* At most one side is on the host. The sizes are equal and not 0. */
    pk_status (*copy)(struct device *device, struct stream *stream, struct range to,
                      struct range from);

    /* Sends what the stream holds. Only timed markers can be given to elapsed. */
    pk_status (*submit)(struct device *device, struct stream *stream, bool timed,
                        struct marker **out);
    /* Never blocks, so that every wait can have a time limit. */
    pk_status (*poll)(struct device *device, struct marker *marker, bool *done);
    /* Sleeps for so long, or until the marker may be done. NULL if it would not know sooner. */
    void (*nap)(struct device *device, struct marker *marker, double seconds);
    pk_status (*elapsed)(struct device *device, struct marker *start, struct marker *end,
                         double *seconds);
    void (*marker_destroy)(struct device *device, struct marker *marker);

    const struct lender *lender; /* loan.h; NULL on the CPU */
    struct code_set *code[4];    /* all that load may use; ends with NULL */
};

extern const struct backend backend_cpu, backend_vulkan, backend_cuda, backend_opencl;

/* NULL if the build left it out. */
const struct backend *backend_get(pk_backend id);

/* Whether the build has the backend, and its kernels are at hand. If not, the error says why. */
pk_status backend_locate(pk_backend id);

/* Adds a backend's routes. If there are none, the error says why and what to install. */
pk_status backend_list(pk_backend id, struct route_list *routes);
const char *backend_install_hint(pk_backend id);

/* What mma.sync offers a card, on a driver of that CUDA level, such as 12080 for 12.8. */
uint32_t backend_mma_units(unsigned capability, unsigned level);

unsigned kernel_parameter_count(const struct kernel_source *source);
/* `set` has the library's own code of that kind. */
pk_status kernel_find_code(const struct code_set *set, enum code_kind kind,
                           const struct kernel_source *source, const struct code_file **code);

/* The name under which a compiled kernel is cached: all that its machine code depends on. */
struct cache_key kernel_cache_key(const struct device *device, const struct kernel_spec *spec,
                                  const struct code_file *code);

#endif
