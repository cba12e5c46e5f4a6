/* portkern: GEMM, convolution, attention, tensor operations and hashing through Vulkan, CUDA,
 * OpenCL or the CPU.
 * SPDX-License-Identifier: MIT
 *
 *     pk_context *ctx;
 *     if (pk_open(NULL, &ctx) != PK_OK) { puts(pk_last_error()); ... }
 *     pk_gemm_desc g = PK_GEMM_DESC_INIT;
 *     g.m = m; g.n = n; g.k = k; g.a = pk_host(a); g.b = pk_host(b); g.c = pk_host(c);
 *     pk_status status = pk_gemm(pk_default_queue(ctx), &g);
 *     pk_close(ctx);
 *
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Threads: any thread may call it, as far as the types of its handles allow; see below. A handle
 * must not be released while another thread uses it.
 *
 * Ownership: descriptors, options and host memory are the caller's again when the call returns. A
 * handle that comes out through the last parameter is the caller's, to release with pk_close() or
 * its pk_*_free(); after a failure it is NULL. A pointer that is returned is the library's. Handles
 * may be released in any order, also while work on them is in flight, and releasing NULL does
 * nothing. No handle survives fork().
 *
 * Errors: a function that returns no pk_status cannot fail, and gives NULL, 0 or "" for a NULL
 * handle. Any other may give PK_ERROR_INVALID, _UNSUPPORTED or _OUT_OF_MEMORY; and if it uses a
 * device, _LOST, _DRIVER, _WRONG_RESULT or _BUSY. The first two leave outputs as they were. The
 * library never exits, aborts or installs a signal handler, and prints only when asked to log.
 *
 * Sizes of 0: a batch of 0 means 1. Any other size that is left at 0 in a descriptor is taken as
 * forgotten, and is PK_ERROR_INVALID, if an operand that it measures is given. For a call that is
 * really empty, leave those operands empty. The exceptions are told with each operation.
 *
 * Floating point: the thread's rounding direction and flush-to-zero mode change no result. Each
 * call works in the default mode, and restores the caller's when it returns.
 *
 * Growth: structs that you fill begin with their size, which their _INIT macro sets. They grow at
 * the end, and a field left at zero takes its default. Structs that the library hands out also grow
 * at the end: read them through the pointer you were given. pk_operand, pk_tensor and
 * pk_ethash_result keep their sizes.
 *
 * portkern_cuda.h, portkern_opencl.h and portkern_vulkan.h take the caller's own devices and
 * memory. portkern_bundle.h takes its own kernels. */
#ifndef PORTKERN_H
#define PORTKERN_H

#include <stddef.h>
#include <stdint.h>

#define PK_VERSION_MAJOR 0
#define PK_VERSION_MINOR 1
#define PK_VERSION_PATCH 0

#if defined(__GNUC__)
#define PK_API __attribute__((visibility("default")))
#else
#define PK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_machine pk_machine; /* the routes found, ranked; read-only and thread-safe */
typedef struct pk_context pk_context; /* one open route; thread-safe */
typedef struct pk_queue pk_queue;     /* ordered work; one thread at a time */
typedef struct pk_buffer pk_buffer;   /* memory for all queues of a context; thread-safe */
typedef struct pk_fence pk_fence;     /* a point in a queue's work; thread-safe */
typedef struct pk_plan pk_plan;       /* a call prepared ahead; read-only and thread-safe */
typedef struct pk_hasher pk_hasher;   /* a message that is hashed in pieces; one thread at a time */
typedef struct pk_ethash pk_ethash;   /* an epoch's cache and dataset; read-only and thread-safe */
typedef struct pk_recording pk_recording; /* calls to repeat; one thread at a time */

/* The version of the library that is running, such as "0.1.0". */
PK_API const char *pk_version(void);

/* Drivers run in a helper process, so that a crash or a hang does not take the program with it.
 * That is `portkern-helper` in the library's folder, or on Linux the library's own copy of it. It
 * is the program itself if main() begins
 *
 *     int status = pk_helper_main(argc, argv);
 *     if (status >= 0) return status;
 *
 * Call it before any thread starts. Unless the process was started as a helper, it returns -1 at
 * once. */
PK_API int pk_helper_main(int argc, char *const *argv);

/* ---- Errors and logging ---- */

typedef enum pk_status {
    PK_OK = 0,
    PK_ERROR_INVALID = 1,       /* a bad argument or setting; nothing was done */
    PK_ERROR_UNSUPPORTED = 2,   /* valid, but beyond this route or this version */
    PK_ERROR_UNAVAILABLE = 3,   /* the backend or device asked for cannot be used */
    PK_ERROR_OUT_OF_MEMORY = 4, /* on the host or the device */
    PK_ERROR_BUSY = 5,          /* another process holds the device */
    PK_ERROR_TIMEOUT = 6,       /* a wait ran out; the work goes on */
    PK_ERROR_LOST = 7,          /* the route is gone for good, and its buffers with it */
    PK_ERROR_WRONG_RESULT = 8,  /* the driver failed a known-answer test or a spot check */
    PK_ERROR_DRIVER = 9         /* any other driver failure */
} pk_status;

/* A few words for a status, such as "out of memory". Never NULL. */
PK_API const char *pk_status_name(pk_status status);

/* Why the call that just failed on this thread failed: the operand or field at fault, or the driver
 * call and its code. Valid until this thread's next call into the library. Never NULL. */
PK_API const char *pk_last_error(void);

/* The same text from a handle, for languages that move between threads. A context holds the last
 * failure of any of its objects and copies it out, cut to fit. A queue's text is valid until the
 * next call on that queue. */
PK_API void pk_context_error(pk_context *ctx, char *text, size_t size);
PK_API const char *pk_queue_error(const pk_queue *queue);

typedef enum pk_log_level {
    PK_LOG_DEFAULT = 0, /* PK_LOG_WARNING with a callback, silence without one */
    PK_LOG_ERROR = 1,
    PK_LOG_WARNING = 2,
    PK_LOG_INFO = 3,
    PK_LOG_DEBUG = 4
} pk_log_level;

/* Runs on whichever thread called the library, so on several at once, and must not call it back.
 * `message` lasts until it returns. It runs in the caller's floating-point mode. */
typedef void (*pk_log_fn)(void *user, pk_log_level level, const char *message);

/* ---- Options ---- */

enum {
    /* Read no PORTKERN_* variable. */
    PK_OPTION_IGNORE_ENVIRONMENT = 1,
    /* The options are the user's own words, as from a command line: they beat the environment, and
     * `backend` beats the quirks as PORTKERN_BACKEND does. */
    PK_OPTION_FROM_USER = 2,
    /* Wait by spinning: the lowest latency, at the cost of a core. */
    PK_OPTION_SPIN = 4,
    /* Neither read nor write the cache folder. */
    PK_OPTION_NO_CACHE = 8,
    /* Without a helper process, fail rather than try drivers inside this one. */
    PK_OPTION_REQUIRE_HELPER = 16,
    /* Start no process. A driver that crashes or hangs takes the program with it. */
    PK_OPTION_NO_HELPER = 32,
    /* List the devices afresh, and try again what a driver has merely refused. */
    PK_OPTION_RESCAN = 64,
    /* PORTKERN_ISOLATE=off: run the driver in this process, where a profiler can see it. Kernels
     * are still tried in the helper first, but a later crash takes the program with it. */
    PK_OPTION_NO_ISOLATION = 128
};

/* Where a field names an environment variable, that beats it. Strings are copied; `log_user` must
 * last as long as any handle that was made with it. */
typedef struct pk_options {
    uint32_t size;
    uint32_t flags;      /* PK_OPTION_* */
    const char *backend; /* PORTKERN_BACKEND: "auto", a backend, or a list such as "vulkan,cpu" */
    const char *device;  /* PORTKERN_DEVICE: index, PCI address, UUID or part of a name */
    const char *disable; /* PORTKERN_DISABLE: features to leave unused; the two lists add up */
    const char *quirks;  /* PORTKERN_QUIRKS: a file of extra rules */
    const char *cache;   /* PORTKERN_CACHE: the folder for the record and compiled kernels */
    pk_log_fn log;       /* NULL: standard error, if a level is set */
    void *log_user;
    char *error; /* if set, receives the text of a failure of the call that takes the options */
    uint32_t error_size;
    uint32_t log_level; /* PORTKERN_LOG: a pk_log_level */
    const char *helper; /* the absolute path of the helper, which is then required */
    const char *verify; /* PORTKERN_VERIFY: spot checks; "off", "sample" (default) or "always" */
    uint32_t duty;      /* PORTKERN_DUTY: the percentage of time that a GPU is kept busy */
    uint32_t timeout;  /* PORTKERN_TIMEOUT: seconds to list devices (10); scales the other limits */
    uint32_t threads;  /* PORTKERN_THREADS: the most that compute or copy on the CPU, up to 1024 */
    uint32_t reserved; /* zero */
} pk_options;

/* ---- Devices and routes ---- */

typedef enum pk_backend {
    PK_BACKEND_CPU = 0,
    PK_BACKEND_VULKAN = 1,
    PK_BACKEND_CUDA = 2,
    PK_BACKEND_OPENCL = 3
} pk_backend;

/* "cpu", "vulkan", "cuda" or "opencl". NULL past the last backend. */
PK_API const char *pk_backend_name(pk_backend backend);

typedef enum pk_device_type {
    PK_DEVICE_DISCRETE = 0,
    PK_DEVICE_INTEGRATED = 1,
    PK_DEVICE_OTHER = 2, /* a virtual GPU or an accelerator */
    PK_DEVICE_CPU = 3    /* the CPU backend, or software Vulkan or OpenCL */
} pk_device_type;

typedef enum pk_verdict {
    PK_VERDICT_OK = 0,
    PK_VERDICT_DEMOTED = 1, /* used only when no other GPU route is ok */
    PK_VERDICT_BLOCKED = 2  /* used only when the user forces its backend */
} pk_verdict;

/* A device as reached through one backend and one driver. Unknown strings are empty. */
typedef struct pk_route {
    pk_backend backend;
    pk_device_type type;
    pk_verdict verdict;
    int32_t rank;          /* 0 is tried first; -1 if blocked or ruled out by the options */
    uint32_t device_index; /* shared by the routes to one card */
    uint32_t vendor_id;
    uint64_t memory_bytes;
    const char *device;
    const char *driver;
    const char *pci; /* as "0000:03:00.0" */
    const char *uuid;
    const char *architecture;    /* as "rdna2" or "hopper" */
    const char *stack;           /* the driver's family, as "radv" or "nvidia" */
    const char *const *reasons;  /* why it stands where it does; ends with NULL */
    const char *const *disabled; /* features left unused; ends with NULL */
    uint32_t isolated;           /* non-zero if its driver is tried in a helper process */
} pk_route;

/* Lists and ranks the routes of this machine. It looks at the backends that the options allow (all
 * of them for a device index), through the record or the helper. `options` may be NULL. A backend
 * that is missing or broken is no error; a helper that is required and missing is
 * PK_ERROR_UNAVAILABLE. */
PK_API pk_status pk_machine_scan(const pk_options *options, pk_machine **machine);

/* Ranks the routes of a description that pk_machine_json() wrote, here or elsewhere. Loads no
 * driver; the routes cannot be opened. */
PK_API pk_status pk_machine_parse(const char *json, const pk_options *options,
                                  pk_machine **machine);
PK_API void pk_machine_free(pk_machine *machine);

/* What these return lives as long as the machine. Routes come grouped by device; NULL past the
 * last. */
PK_API size_t pk_machine_route_count(const pk_machine *machine);
PK_API const pk_route *pk_machine_route(const pk_machine *machine, size_t index);
PK_API const char *pk_machine_json(const pk_machine *machine);

/* Why a backend that was looked for has no route, and what to install; otherwise NULL. */
PK_API const char *pk_machine_missing(const pk_machine *machine, pk_backend backend);

/* Clears this host's record of what drivers have done, so that everything is tried afresh. Open
 * contexts keep what they know. `options` may be NULL. */
PK_API pk_status pk_forget(const pk_options *options);

/* ---- Contexts ---- */

/* Opens the best-ranked route that passes a self-test. With no GPU that is the CPU backend. A
 * backend or device that was asked for is used, or the result is an error: PK_ERROR_UNAVAILABLE if
 * it is missing or blocked, PK_ERROR_BUSY if another process holds it. `options` may be NULL.
 *
 * Calls wholly on host memory go on through the next permitted route if this one fails. If no
 * backend or device was asked for, they also go to the CPU where that is faster, unless they name a
 * plan. pk_last_call() tells where a call ran. */
PK_API pk_status pk_open(const pk_options *options, pk_context **ctx);

/* Opens one route, with the options of the scan. With a rank of -1 it is PK_ERROR_UNAVAILABLE.
 * Calls never leave it. The machine may be freed afterwards. */
PK_API pk_status pk_open_route(pk_machine *machine, size_t index, pk_context **ctx);

/* Waits for the default queue and releases it, so no thread may be using that. The route closes
 * with its last handle. */
PK_API void pk_close(pk_context *ctx);

typedef struct pk_limits {
    uint64_t max_buffer_bytes;
    uint64_t max_operand_bytes; /* in one launch; a call with a larger operand is split */
    uint64_t max_steps; /* of pk_launch(), where the driver cuts long loops short; otherwise 0 */
    uint64_t compute_units; /* an estimate, where the driver does not tell */
} pk_limits;

/* Both live until pk_close(). */
PK_API const pk_route *pk_context_route(const pk_context *ctx);
PK_API const pk_limits *pk_context_limits(const pk_context *ctx);

/* PK_OK, or PK_ERROR_LOST once the route is gone. */
PK_API pk_status pk_context_status(const pk_context *ctx);

/* The device's memory that is free now. Where the driver does not tell, as most of OpenCL's do not,
 * it is the device's memory less what this context holds. */
PK_API pk_status pk_available_memory(pk_context *ctx, uint64_t *bytes);

/* ---- Queues and fences ----
 * Calls whose operands are all device buffers, and copies between a device buffer and any buffer,
 * return at once and run in order. They reach the device in batches: at the latest on a flush,
 * fence or wait. Any other call returns when its work is done. Queues are not ordered with each
 * other: wait for one, or use pk_queue_after(), before another uses its results.
 *
 * A queued call that fails its spot check is reported, as PK_ERROR_WRONG_RESULT, by a later call on
 * the queue or on a fence after it, at the latest by the next wait. */

#define PK_FOREVER (-1.0)

/* The queue that the context owns, until pk_close(). It too is for one thread at a time. */
PK_API pk_queue *pk_default_queue(pk_context *ctx);
/* Another one, as for another thread. Each has its own scratch memory. */
PK_API pk_status pk_queue_create(pk_context *ctx, pk_queue **queue);
/* Waits for the queue's work first; only pk_wait() tells how that went. Does nothing to a default
 * queue. */
PK_API void pk_queue_free(pk_queue *queue);

/* Sends the queue's work to the device, and does not wait. */
PK_API pk_status pk_flush(pk_queue *queue);
/* Waits for all work so far, for at most `seconds`: 0 polls, PK_FOREVER sets no limit.
 * After PK_ERROR_TIMEOUT it may be called again. A device that has hung is PK_ERROR_LOST. */
PK_API pk_status pk_wait(pk_queue *queue, double seconds);

/* Flushes the queue and marks the end of its work so far. Like a queued call, it waits if 64
 * batches are waiting already. */
PK_API pk_status pk_fence_create(pk_queue *queue, pk_fence **fence);
/* As pk_wait(), for the work before the fence. It does not count as a use of the queue. */
PK_API pk_status pk_fence_wait(pk_fence *fence, double seconds);
/* Waits for two fences of one queue, and gives the time between them on the device's clock;
 * PK_ERROR_UNSUPPORTED if it has none. */
PK_API pk_status pk_fence_elapsed(pk_fence *start, pk_fence *end, double *seconds);
PK_API void pk_fence_free(pk_fence *fence);

/* Holds the queue's later work back until the work before the fence is done. Within a context the
 * device does the waiting. For a fence of another context, this call does. */
PK_API pk_status pk_queue_after(pk_queue *queue, pk_fence *fence);

/* ---- Recordings: many calls, repeated by one ----
 * Between pk_record_begin() and pk_record_end(), a queue notes its calls and runs none. They must
 * be operations on device buffers, other than hashes, or copies between a device buffer and any
 * buffer. Any other call on the queue is PK_ERROR_INVALID. A call that fails is left out.
 *
 * A recording fixes addresses and sizes, and no contents. So keep what changes in buffers, such as
 * positions, indices and the lengths of a cache. */

PK_API pk_status pk_record_begin(pk_queue *queue);
/* The queue runs its calls again afterwards, also if this fails. */
PK_API pk_status pk_record_end(pk_queue *queue, pk_recording **recording);
/* Queues the calls, with the results that they would give one by one. `queue` must be the one that
 * recorded them. If one of their buffers or plans has been freed, it is PK_ERROR_INVALID. */
PK_API pk_status pk_replay(pk_queue *queue, pk_recording *recording);
/* A buffer that was freed keeps its memory until its recordings are freed too. */
PK_API void pk_recording_free(pk_recording *recording);

/* ---- Memory ---- */

typedef enum pk_memory {
    PK_MEMORY_DEVICE = 0,
    PK_MEMORY_PINNED = 1 /* host memory that the device can copy from and to in the background */
} pk_memory;

/* The contents start undefined. More than max_buffer_bytes is PK_ERROR_OUT_OF_MEMORY. Like every
 * allocation, it may flush any queue of the context and wait for it, to get freed memory back. */
PK_API pk_status pk_buffer_create(pk_context *ctx, pk_memory memory, uint64_t bytes,
                                  pk_buffer **buffer);
/* The memory goes once the queued work that uses it is done. */
PK_API void pk_buffer_free(pk_buffer *buffer);
PK_API uint64_t pk_buffer_size(const pk_buffer *buffer);
/* The address of a pinned buffer, until it is freed; NULL for a device buffer. Wait for queued
 * copies before use. */
PK_API void *pk_buffer_host(const pk_buffer *buffer);

typedef enum pk_type {
    /* Bytes in copies and hashes; i32 for indices and for the results of i8; otherwise f32. */
    PK_TYPE_DEFAULT = 0,
    PK_TYPE_F32 = 1,
    PK_TYPE_U8 = 2,
    PK_TYPE_F16 = 3, /* IEEE binary16 */
    PK_TYPE_BF16 = 4,
    PK_TYPE_I8 = 5,
    PK_TYPE_I32 = 6,
    /* Quantised values, in blocks as GGUF stores them. Sizes and strides count values. The blocks
     * run along k, or along a tensor's last axis; that size and all other strides are whole blocks.
     * The data is aligned to the largest power of two that divides pk_type_size(). */
    PK_TYPE_Q4_0 = 7,
    PK_TYPE_Q4_1 = 8,
    PK_TYPE_Q5_0 = 9,
    PK_TYPE_Q5_1 = 10,
    PK_TYPE_Q8_0 = 11,
    PK_TYPE_IQ4_NL = 12,
    PK_TYPE_MXFP4 = 13,
    PK_TYPE_Q2_K = 14,
    PK_TYPE_Q3_K = 15,
    PK_TYPE_Q4_K = 16,
    PK_TYPE_Q5_K = 17,
    PK_TYPE_Q6_K = 18,
    PK_TYPE_IQ4_XS = 19
} pk_type;

/* Where a call finds its data: `host` or `buffer`, plus an offset, aligned to the element. An
 * output that shares a byte with an input is PK_ERROR_INVALID. Operands with gaps may interleave,
 * and the gaps of an output are never written. */
typedef struct pk_operand {
    const void *host;
    pk_buffer *buffer;
    uint64_t offset;      /* in bytes */
    uint32_t type;        /* a pk_type */
    uint32_t reserved[9]; /* zero */
} pk_operand;

/* These only fill in the struct; the call that gets it checks it. Host memory that is an output is
 * written despite the const. pk_device() takes pinned buffers too. */
PK_API pk_operand pk_host(const void *memory);
PK_API pk_operand pk_device(pk_buffer *buffer, uint64_t offset);
PK_API pk_operand pk_typed(pk_operand operand, pk_type type);

/* The bytes in one element or block, where the default counts as f32; 0 for an unknown type. */
PK_API size_t pk_type_size(pk_type type);
/* The values in those bytes: 1, 32 or 256; 0 for an unknown type. */
PK_API size_t pk_type_block(pk_type type);

/* Copies between any two kinds of memory, at any alignment. The two must not overlap. `from` may be
 * a buffer of another context, if the work that writes it is done; the call then returns when the
 * copy is. */
PK_API pk_status pk_copy(pk_queue *queue, pk_operand to, pk_operand from, uint64_t bytes);

/* Flags that several operations take. */
enum {
    /* Add up the plain products, in f32. Without it, 3x3 convolution may use Winograd's algorithm,
     * and floats of 16 bits the matrix units; both are faster and round more. f32 may use the
     * matrix units too, and then rounds differently but no more. */
    PK_STRICT_MATH = 1,
    /* With one PK_PREPARE_* flag: that operand may be f32, f16 or bf16, and the plan rounds it to
     * the type of the other input. */
    PK_CONVERT_WEIGHTS = 256,
    /* For GEMM and attention, where the inputs' types differ: the library may round activations to
     * i8, with a scale for every 16 values, or both inputs to 16 bits. That is several times
     * faster. The inputs must then lie within the range of f16. */
    PK_ROUND_INPUTS = 1024
};

/* ---- GEMM: C = activation(alpha * op(A) * op(B) + beta * C + bias) ----
 * op(A) is m x k and op(B) is k x n. C is not read when beta is 0; A and B are not read when alpha
 * or k is 0. Floats are summed in f32, in which the rest is done too, in the order written; the
 * result is then rounded once to C's type. The operands' types may be:
 *
 *     a, b         c             bias
 *     f32, f32     f32           f32
 *     f32, f16     f32           f32           also bf16, and either way round
 *     f16, f16     f32 or f16    f32 or as c
 *     bf16, bf16   f32 or bf16   f32 or as c
 *     i8, i8       i32           i32           exact, modulo 2^32; alpha is 1, beta is 0 or 1, and
 *                                              the activation is none or ReLU
 *     i8, i8       any float     f32 or as c   the exact sum, times a_scales and b_scales
 *     float, Q*    f32 or as a   f32 or as c   either way round; the blocks run along k
 *
 * While A or B is given, k may be 0 only if alpha is 0 or beta is not; the call then scales C. */

enum {
    PK_COLUMN_MAJOR = 2, /* all three matrices are stored by columns, as in Fortran */
    PK_BIAS_PER_ROW = 4, /* the bias has m values, not one for each of the n columns */
    /* For pk_plan_gemm(): the plan keeps a copy of that operand on the device, aligned and in the
     * order that the fastest kernels read. Calls that name the plan leave the operand empty, and
     * keep its sizes. If it is in a buffer, wait for the work that writes it first. */
    PK_PREPARE_A = 8,
    PK_PREPARE_B = 16
};

typedef enum pk_activation {
    PK_ACTIVATION_NONE = 0,
    PK_ACTIVATION_RELU = 1,
    PK_ACTIVATION_GELU = 2, /* x * Phi(x) */
    PK_ACTIVATION_GELU_TANH = 3,
    PK_ACTIVATION_SILU = 4,
    PK_ACTIVATION_MISH = 5,
    PK_ACTIVATION_SCALED_MISH = 6 /* mish(8x) / 8, for values that are kept at an eighth */
} pk_activation;

typedef struct pk_gemm_desc {
    uint32_t size;
    uint32_t flags;     /* PK_STRICT_MATH, and those above */
    double alpha, beta; /* rounded to f32 */
    uint64_t m, n, k;
    pk_operand a, b, c;
    uint64_t lda, ldb, ldc; /* elements from one stored row, or column, to the next; 0 for no gap */
    uint32_t transpose_a;   /* non-zero: A is k x m */
    uint32_t transpose_b;   /* non-zero: B is n x k */
    const pk_plan *plan;    /* optional */
    uint64_t batch;         /* products; 0 means 1 */
    /* Elements from one matrix of the batch to the next. With 0, all products share that A or B. */
    uint64_t stride_a, stride_b, stride_c;
    pk_operand bias;     /* optional; the same for the whole batch */
    uint32_t activation; /* a pk_activation */
    uint32_t reserved;   /* zero */
    /* A second axis of the batch, outside the first. 0 means 1, and a stride of 0 shares. */
    uint64_t outer_batch, outer_stride_a, outer_stride_b, outer_stride_c;
    /* Optional i32 indices. B is then `expert_count` matrices that lie stride_b apart, and
     * product i of outer batch j takes the one numbered experts[j * outer_stride_experts + i].
     * An index outside them gives a product of zeros. There is then no bias, no prepared operand
     * and no i8. */
    pk_operand experts;
    uint64_t expert_count, outer_stride_experts; /* the stride's 0 means `batch` */
    /* Optional, for i8 with a float C: m and n values of f32, the same for the whole batch. */
    pk_operand a_scales, b_scales;
} pk_gemm_desc;

/* Types that are not in the table above are PK_ERROR_UNSUPPORTED. */
PK_API pk_status pk_gemm(pk_queue *queue, const pk_gemm_desc *desc);

/* ---- Forward convolution: y = activation(x * w + bias + residual) ----
 * As neural networks define it: the kernel is not flipped. A 1-D convolution has a height and a
 * kernel_height of 1. The tensors are dense, with their axes in this order:
 *
 *                   default                                  PK_CHANNELS_LAST
 *     x             batch, in_channels, height, width        batch, height, width, in_channels
 *     w             out_channels, in_channels / groups,      out_channels, kernel_height,
 *                   kernel_height, kernel_width              kernel_width, in_channels / groups
 *     y, residual   as x, with out_channels and the sizes from pk_conv_output_size()
 *
 * x and w are both f32, f16 or bf16. y has their type or f32, the residual has y's, and the bias
 * y's or f32. All is summed in f32, and the result is rounded once. */

enum {
    PK_CHANNELS_LAST = 32, /* NHWC, which is the faster layout on a GPU */
    /* For pk_plan_conv(): the plan keeps w on the device, in the form that its kernel reads. Calls
     * that name the plan leave w empty. If it is in a buffer, wait for the work that writes it
     * first. */
    PK_PREPARE_W = 64,
    /* For a residual network that normalises before it convolves. The call stores x * w + residual
     * in the residual, and gives y = activation(residual * scale + bias) of what it has stored. So
     * y is the next block's input. It must not be the residual. */
    PK_UPDATE_RESIDUAL = 16384,
    PK_START_RESIDUAL = 32768, /* the same, but it stores x * w, and does not read the residual */
    /* For pk_plan_conv(): the plan also gets kernels that suit far smaller batches. */
    PK_SMALLER_BATCHES = 65536
};

typedef struct pk_conv_desc {
    uint32_t size;
    uint32_t flags; /* PK_STRICT_MATH, and those above */
    uint64_t batch; /* images; 0 means 1, or none if x and y are both left empty */
    uint64_t in_channels, height, width;
    uint64_t out_channels, kernel_height, kernel_width;
    uint64_t stride_height, stride_width;     /* 0 means 1 */
    uint64_t dilation_height, dilation_width; /* 0 means 1 */
    uint64_t pad_top, pad_left, pad_bottom, pad_right;
    uint64_t groups; /* 0 means 1 */
    pk_operand x, w, y;
    pk_operand bias;     /* optional: one value for each output channel */
    const pk_plan *plan; /* optional */
    pk_operand residual; /* optional; it may be y itself */
    /* The most bytes of device memory that the call may borrow, copies of host operands included.
     * 0 means the plan's limit, or else the library's own. A call on buffers can do with 1. */
    uint64_t scratch_limit;
    uint32_t activation; /* a pk_activation */
    uint32_t reserved;   /* zero */
    /* Both are optional, and f32. The scale has a value for each output channel, and is only for a
     * call that writes the residual. The mask has one for each pixel of each image of y, and y is 0
     * where that is 0. */
    pk_operand scale, mask;
} pk_conv_desc;

/* Checks the geometry and gives y's height and width. Operands are not looked at. */
PK_API pk_status pk_conv_output_size(const pk_conv_desc *desc, uint64_t *height, uint64_t *width);
/* A scratch_limit that is too small is PK_ERROR_UNSUPPORTED, and the text has the bytes needed. */
PK_API pk_status pk_conv(pk_queue *queue, const pk_conv_desc *desc);

/* ---- Tensors: the steps between a network's products ----
 * Each operand has its own type: f32, f16 or bf16, and for an input also u8. The arithmetic is f32,
 * and the result is rounded once. Inputs broadcast as in NumPy: axes are matched from the last, and
 * one that is missing or of extent 1 repeats. An optional input is absent while its data is empty.
 * A mask drops the elements where it is 0, whatever they hold.
 *
 * y must not overlap itself or an input. But where it has x's shape and a type of floats, it may be
 * the very same tensor as an input other than the mask, unless the operation says otherwise.
 *
 * A quantised tensor has at most 4 axes. It may be x in pk_convert() and pk_gather(). Q8_0 and Q4_0
 * may also be y in pk_convert() and pk_scatter().
 *
 * Any extent may be 0, and nothing is done for a y with no elements. But a tensor is refused as
 * unfinished if it has a shape and no rank, or data and several axes but no shape or strides. */

#define PK_MAX_RANK 6

/* Element (i, j, ...) is i * strides[0] + j * strides[1] + ... elements after the data's start. */
typedef struct pk_tensor {
    pk_operand data;
    uint32_t rank;     /* 0 is one element */
    uint32_t reserved; /* zero */
    uint64_t shape[PK_MAX_RANK];
    int64_t strides[PK_MAX_RANK]; /* not negative */
} pk_tensor;

/* A tensor without gaps, whose last axis runs along memory; PK_DENSE(data, 2, 3) is one of 2 x 3.
 * The other two give views of the same memory. These three touch no data. After a bad argument they
 * return a tensor that every call refuses. */
PK_API pk_tensor pk_dense(pk_operand data, uint32_t rank, const uint64_t *shape);
PK_API pk_tensor pk_transposed(pk_tensor tensor, uint32_t axis, uint32_t other_axis);
PK_API pk_tensor pk_sliced(pk_tensor tensor, uint32_t axis, uint64_t first, uint64_t count);

/* y = activation(alpha * x * scale + beta * bias), and 0 where the mask is 0. Every input is
 * optional: x and scale then count as 1, and bias as 0. */
typedef struct pk_elementwise_desc {
    uint32_t size;
    uint32_t flags;     /* zero */
    double alpha, beta; /* rounded to f32; both start as 1 */
    pk_tensor x, scale, bias, mask, y;
    uint32_t activation; /* a pk_activation */
    uint32_t reserved;   /* zero */
} pk_elementwise_desc;

PK_API pk_status pk_elementwise(pk_queue *queue, const pk_elementwise_desc *desc);

/* Its common cases. Errors call `a` x, and `b` bias or scale. */
PK_API pk_status pk_add(pk_queue *queue, pk_tensor y, pk_tensor a, pk_tensor b);
PK_API pk_status pk_multiply(pk_queue *queue, pk_tensor y, pk_tensor a, pk_tensor b);
PK_API pk_status pk_convert(pk_queue *queue, pk_tensor y, pk_tensor x); /* any strides and types */
PK_API pk_status pk_fill(pk_queue *queue, pk_tensor y, double value);

typedef enum pk_function {
    PK_FUNCTION_SIGMOID = 1,
    PK_FUNCTION_TANH = 2,
    PK_FUNCTION_EXP = 3,
    PK_FUNCTION_LOG = 4,
    PK_FUNCTION_SQRT = 5,
    PK_FUNCTION_SOFTPLUS = 6, /* log(1 + exp(x)) */
    PK_FUNCTION_CLAMP = 7,    /* x, held between low and high */
    PK_FUNCTION_DIVIDE = 8,   /* x / other */
    PK_FUNCTION_GATE = 9,     /* activation(x) * other, as in SwiGLU, GEGLU and ReGLU */
    /* g * sigmoid(1.702 g) * (u + 1), where g is x held under high, and u is other held between low
     * and high. gpt-oss has it. */
    PK_FUNCTION_CLAMPED_GATE = 10
} pk_function;

/* y = function(x), or function(x, other). */
typedef struct pk_apply_desc {
    uint32_t size;
    uint32_t flags;   /* zero */
    double low, high; /* rounded to f32 */
    pk_tensor x, other, y;
    uint32_t function;   /* a pk_function */
    uint32_t activation; /* a pk_activation, for PK_FUNCTION_GATE */
} pk_apply_desc;

PK_API pk_status pk_apply(pk_queue *queue, const pk_apply_desc *desc);

typedef enum pk_reduction {
    PK_REDUCE_SUM = 0,
    PK_REDUCE_MEAN = 1, /* of the elements that the mask keeps; 0 if there are none */
    PK_REDUCE_MAX = 2   /* NaN if any is; -infinity if there are none */
} pk_reduction;

/* Reduces x along each axis that is missing or of extent 1 in y. */
typedef struct pk_reduce_desc {
    uint32_t size;
    uint32_t flags;       /* zero */
    pk_tensor x, mask, y; /* the mask is optional, and broadcasts to x */
    uint32_t reduction;   /* a pk_reduction */
    uint32_t reserved;    /* zero */
} pk_reduce_desc;

PK_API pk_status pk_reduce(pk_queue *queue, const pk_reduce_desc *desc);

enum {
    PK_NORMALIZE_RMS = 128 /* take the mean as 0 */
};

/* Along the last axis, y = (x - mean) / sqrt(mean((x - mean)^2) + epsilon) * scale + bias. */
typedef struct pk_normalize_desc {
    uint32_t size;
    uint32_t flags;              /* the one above */
    double epsilon;              /* rounded to f32; starts as 1e-5 */
    pk_tensor x, scale, bias, y; /* scale and bias are optional */
    /* Optional, with y's shape. The call adds x to it, and normalises that sum as it is stored.
     * There is then no bias, and y is no input. */
    pk_tensor residual;
} pk_normalize_desc;

PK_API pk_status pk_normalize(pk_queue *queue, const pk_normalize_desc *desc);

/* Group normalisation. x and y are (batch, channels, positions); for channels last, pass transposed
 * views. Each group of channels of each image is normalised as above, and then activated. */
typedef struct pk_group_normalize_desc {
    uint32_t size;
    uint32_t flags;              /* PK_NORMALIZE_RMS */
    double epsilon;              /* rounded to f32; starts as 1e-5 */
    uint64_t groups;             /* it divides the channels */
    pk_tensor x, scale, bias, y; /* scale and bias are optional, and have the shape (channels) */
    uint32_t activation;         /* a pk_activation */
    uint32_t reserved;           /* zero */
    /* Optional, and broadcasts to x. What it drops does not count in the means, and is 0 in y. */
    pk_tensor mask;
} pk_group_normalize_desc;

PK_API pk_status pk_group_normalize(pk_queue *queue, const pk_group_normalize_desc *desc);

/* Along the last axis, y = softmax(alpha * x + bias). What the mask drops counts as -infinity, and
 * a row with nothing else gives zeros. */
typedef struct pk_softmax_desc {
    uint32_t size;
    uint32_t flags;             /* zero */
    double alpha;               /* rounded to f32; starts as 1 */
    pk_tensor x, bias, mask, y; /* bias and mask are optional */
} pk_softmax_desc;

PK_API pk_status pk_softmax(pk_queue *queue, const pk_softmax_desc *desc);

/* y[i..., j...] = x[indices[i...], j...]: the shape of y is that of the indices, and then that of x
 * without its first axis. Indices are i32. One that is outside x gives zeros. y is no input. */
typedef struct pk_gather_desc {
    uint32_t size;
    uint32_t flags; /* zero */
    pk_tensor x, indices, y;
    /* So many first axes b are those of a batch, which x and the indices share:
     * y[b..., i..., j...] = x[b..., indices[b..., i...], j...]. */
    uint32_t batch_rank;
    uint32_t reserved; /* zero */
} pk_gather_desc;

PK_API pk_status pk_gather(pk_queue *queue, const pk_gather_desc *desc);

/* y[b..., indices[b..., i], j] = x[b..., i, j], with up to two axes b. The other rows of y stay as
 * they are. Indices are i32, and broadcast. One that is outside y writes nothing. If two name the
 * same row, its bytes may come from either. y is no input. */
typedef struct pk_scatter_desc {
    uint32_t size;
    uint32_t flags; /* zero */
    pk_tensor x, indices, y;
} pk_scatter_desc;

PK_API pk_status pk_scatter(pk_queue *queue, const pk_scatter_desc *desc);

enum {
    PK_ASCENDING = 8192 /* the least first */
};

/* y receives the i32 positions of the largest values along x's last axis, the largest first. It has
 * x's shape but for that axis: 1 there is argmax, k is top-k, and x's own extent is argsort. Equal
 * values keep their order, and NaN is the largest of all. There are at most 4 axes. */
typedef struct pk_sort_desc {
    uint32_t size;
    uint32_t flags; /* the one above */
    pk_tensor x, y;
} pk_sort_desc;

PK_API pk_status pk_sort(pk_queue *queue, const pk_sort_desc *desc);

/* Rounds rows to i8, for a GEMM with scales: scales[i] = max |x[i, j]| / 127, and y[i, j] is the
 * nearest whole number to x[i, j] / scales[i]. The rows of y are dense, and start and end on
 * multiples of 4 bytes. The scales are f32. */
typedef struct pk_quantize_desc {
    uint32_t size;
    uint32_t flags; /* zero */
    pk_tensor x, scales, y;
} pk_quantize_desc;

PK_API pk_status pk_quantize(pk_queue *queue, const pk_quantize_desc *desc);

enum {
    PK_ROPE_HALVES =
        4096 /* pair i with i + rotated / 2, as GPT-NeoX does, and not 2i with 2i + 1 */
};

/* Rotary position embedding. x and y are (batch, tokens, heads, head size); the batch may be left
 * out. Pair i of a head is turned by the angle
 *
 *     position * base^(-2i / rotated) / factors[i] * (frequency_scale * (1 - mix) + mix)
 *
 * and multiplied by `magnitude`. Here mix is 0 without YaRN. With it, mix is `extrapolation` for
 * the pairs that make over beta_fast turns in the original context, and falls to 0 at beta_slow
 * turns. */
typedef struct pk_rope_desc {
    uint32_t size;
    uint32_t flags;   /* the one above */
    uint64_t rotated; /* the values of a head that are turned, an even number; 0 means all */
    /* For these three, 0 means 10000, 1 and 1. */
    double base, frequency_scale, magnitude;
    double extrapolation, original_context, beta_fast, beta_slow; /* YaRN, if the first is not 0 */
    pk_tensor x, y;
    pk_tensor positions; /* i32; broadcasts to (batch, tokens) */
    pk_tensor factors;   /* optional: (rotated / 2) */
    /* For angles of your own, in place of the positions and factors: the cosine and then the sine
     * of each pair's angle. It broadcasts to (batch, tokens, heads, rotated). */
    pk_tensor turns;
} pk_rope_desc;

PK_API pk_status pk_rope(pk_queue *queue, const pk_rope_desc *desc);

enum {
    PK_COUNT_PADDING = 512 /* a mean divides by the size of the whole window */
};

/* Pooling: each element of y is the maximum, mean or sum of a window of one channel of x. Both have
 * the axes N, C, H and W, or with PK_CHANNELS_LAST the axes N, H, W and C. The height of y is
 * (H + pad_top + pad_bottom - kernel_height) / stride_height + 1, and its width likewise.
 * Padding must be less than the kernel. It holds no values, so a window has only those inside x.
 * y is no input. */
typedef struct pk_pool_desc {
    uint32_t size;
    uint32_t flags; /* PK_CHANNELS_LAST, and the one above */
    uint64_t kernel_height, kernel_width;
    uint64_t stride_height, stride_width; /* 0 means 1 */
    uint64_t pad_top, pad_left, pad_bottom, pad_right;
    pk_tensor x, y;
    uint32_t reduction; /* a pk_reduction */
    uint32_t reserved;  /* zero */
} pk_pool_desc;

PK_API pk_status pk_pool(pk_queue *queue, const pk_pool_desc *desc);

/* Copies each window of a convolution into a row of y, with zeros for the padding. x is as in
 * pooling, and y is (N, output height, output width, C * kernel_height * kernel_width). A row has
 * the order of a filter of pk_conv(), in that layout. y is no input. */
typedef struct pk_im2col_desc {
    uint32_t size;
    uint32_t flags; /* PK_CHANNELS_LAST */
    uint64_t kernel_height, kernel_width;
    uint64_t stride_height, stride_width;     /* 0 means 1 */
    uint64_t dilation_height, dilation_width; /* 0 means 1 */
    uint64_t pad_top, pad_left, pad_bottom, pad_right;
    pk_tensor x, y;
} pk_im2col_desc;

PK_API pk_status pk_im2col(pk_queue *queue, const pk_im2col_desc *desc);

/* ---- Attention: y = softmax(logits) v, without ever storing the logits ----
 *
 *     logit = soft_cap * tanh(scale * (q . k) / soft_cap) + slope * bias
 *
 * The bias is the mask. With slopes and no mask it is minus the distance from the query to the key,
 * which is ALiBi. The queries are the last of a sequence: query i is at length - queries + i.
 *
 *     q        batch, heads, queries, head size          any float
 *     k        batch, key heads, keys, head size         any float, Q8_0 or Q4_0
 *     v        batch, key heads, keys, value size        likewise
 *     y        batch, heads, queries, value size         any float
 *     mask     broadcasts to batch, heads, queries, keys any float; -infinity drops a key
 *     slopes   heads                                     f32; 1 if absent
 *     sinks    heads                                     f32; a further logit, whose value is zeros
 *     lengths  broadcasts to batch                       i32; the keys in use, held to 0 ... keys
 *
 * The last four are optional. Each tensor is dense along its last axis, and has any other strides.
 * Neighbouring heads share a key head, and k and v may have a batch of 1. Both sizes are at most
 * 256. Keys past the length are not read. A query that is left with no key gives zeros. y is no
 * input. */

enum {
    PK_CAUSAL = 2048 /* a query sees no key after its own position */
};

typedef struct pk_attention_desc {
    uint32_t size;
    uint32_t flags;  /* PK_CAUSAL, and PK_STRICT_MATH or PK_ROUND_INPUTS */
    double scale;    /* 0 means 1 / sqrt(head size) */
    double soft_cap; /* 0 means none */
    pk_tensor q, k, v, mask, slopes, sinks, lengths, y;
} pk_attention_desc;

PK_API pk_status pk_attention(pk_queue *queue, const pk_attention_desc *desc);

/* ---- Projections: the products of a transformer's layer, with the steps around them ----
 *
 *     a = x / sqrt(mean(x^2) + epsilon) * scale      along each row; x itself without a scale
 *     y = [a W0^T, a W1^T, a W2^T] + residual        side by side
 *     y = gate(a W0^T) * (a W1^T) + residual         with a gate
 *
 *     x          rows, k               any float
 *     scale      k                     any float; optional
 *     weights    outputs, k            any float or quantised type; the last two are optional
 *     residual   broadcasts to y       any float; optional; it may be y itself
 *     y          rows, all outputs     any float; with a gate, the outputs of one matrix
 *
 * The rows of x, y and the weights are dense. The arithmetic is that of GEMM and the tensor
 * operations, with f32 between the steps. With PK_ROUND_INPUTS, x must lie within 1e15 of 0, and
 * a within the range of f16. */

#define PK_MAX_MATRICES 3

typedef struct pk_project_desc {
    uint32_t size;
    uint32_t flags; /* PK_ROUND_INPUTS */
    double epsilon; /* rounded to f32; starts as 1e-5 */
    pk_tensor x, scale, weights[PK_MAX_MATRICES], residual, y;
    uint32_t gate;     /* a pk_activation */
    uint32_t reserved; /* zero */
} pk_project_desc;

PK_API pk_status pk_project(pk_queue *queue, const pk_project_desc *desc);

/* ---- Hashing: a batch of messages, or a stream ---- */

typedef enum pk_algorithm {
    PK_HASH_XXH3_64 = 1, /* the first four take a seed; that of XXH32 has 32 bits */
    PK_HASH_XXH3_128 = 2,
    PK_HASH_XXH32 = 3,
    PK_HASH_XXH64 = 4,
    PK_HASH_SHA256 = 5,
    PK_HASH_HMAC_SHA256 = 6, /* with a key of any size */
    PK_HASH_SHA3_256 = 7,
    PK_HASH_SHA3_512 = 8,
    PK_HASH_KECCAK256 = 9, /* the padding from before SHA-3, as Ethereum has it */
    PK_HASH_BLAKE3 = 10,
    PK_HASH_BLAKE3_KEYED = 11 /* with a key of 32 bytes */
} pk_algorithm;

/* No digest is longer. */
#define PK_MAX_DIGEST_SIZE 64

/* Message i is lengths[i] bytes at data + offsets[i]; without those arrays, `length` bytes at
 * data + i * stride. Digests are packed, each in the byte order in which it is printed: for xxHash,
 * most significant byte first. A seed or a key that the algorithm does not take is an error.
 * With a count of 1, `length` may be 0 although `data` is given: that is the empty message. */
typedef struct pk_hash_desc {
    uint32_t size;
    uint32_t flags;     /* zero */
    uint32_t algorithm; /* a pk_algorithm */
    uint32_t reserved;  /* zero */
    uint64_t seed;
    uint64_t count;
    uint64_t length;
    uint64_t stride;                   /* 0 means `length` */
    const uint64_t *offsets, *lengths; /* host arrays; both or neither */
    pk_operand data, digests;
    const pk_plan *plan; /* optional */
    const void *key;     /* in host memory */
    uint64_t key_size;
} pk_hash_desc;

/* The bytes in one digest; 0 for an unknown algorithm. */
PK_API size_t pk_digest_size(pk_algorithm algorithm);
/* `digests` takes count * pk_digest_size() bytes. */
PK_API pk_status pk_hash(pk_queue *queue, const pk_hash_desc *desc);

/* A hasher takes one message in pieces of any size and from any kind of memory. Its state is on the
 * host, so it belongs to no context, and each call may name another queue. Of `desc`, only the
 * algorithm, the seed and the key are read; the hasher keeps what it needs of the key. */
PK_API pk_status pk_hasher_create(const pk_hash_desc *desc, pk_hasher **hasher);
PK_API void pk_hasher_free(pk_hasher *hasher);
/* Starts a new message, with the same seed or key. */
PK_API void pk_hasher_reset(pk_hasher *hasher);

/* Returns when it is done with `data`. Small pieces are gathered before any is hashed. After a
 * failure the hasher is as it was, so the call may be repeated, also on another route. */
PK_API pk_status pk_hasher_update(pk_queue *queue, pk_hasher *hasher, pk_operand data,
                                  uint64_t bytes);
/* Writes pk_digest_size() bytes to host memory: the digest of the message so far, which may go
 * on. */
PK_API pk_status pk_hasher_digest(pk_queue *queue, const pk_hasher *hasher, void *digest);

/* ---- Ethash: a memory-hard search for nonces ---- */

enum {
    /* Build only the light cache: enough for pk_ethash_hash(), not for a search. */
    PK_ETHASH_LIGHT = 1
};

typedef struct pk_ethash_desc {
    uint32_t size;
    uint32_t flags;
    uint64_t epoch; /* the block's number over 30,000; at most 32,640 */
    /* 0 means the epoch's own size. Others are for tests: multiples of 64 and of 128. */
    uint64_t cache_bytes, dataset_bytes;
} pk_ethash_desc;

/* Builds the light cache on the host and the dataset on the queue's device, and returns when both
 * are done. A dataset over one of the route's limits is PK_ERROR_UNSUPPORTED. Any thread, and any
 * queue of the context, may use the result. With PK_ETHASH_LIGHT, `queue` may be NULL. */
PK_API pk_status pk_ethash_create(pk_queue *queue, const pk_ethash_desc *desc, pk_ethash **ethash);
PK_API void pk_ethash_free(pk_ethash *ethash);

typedef struct pk_ethash_result {
    uint64_t nonce;
    uint8_t mix[32], hash[32];
} pk_ethash_result;

/* One nonce, on the CPU from the light cache. `header` is the header's hash, of 32 bytes. */
PK_API pk_status pk_ethash_hash(const pk_ethash *ethash, const void *header, uint64_t nonce,
                                pk_ethash_result *result);

typedef struct pk_ethash_search_desc {
    uint32_t size;
    uint32_t flags; /* zero */
    const pk_ethash *ethash;
    uint8_t header[32];
    uint8_t target[32];          /* most significant byte first, as a hash is */
    uint64_t first_nonce, count; /* at least 1 nonce; they wrap around at 2^64 */
    pk_ethash_result *results;
    uint64_t capacity; /* of `results`; at least 1 */
} pk_ethash_search_desc;

/* Finds the nonces whose hash is at most the target, in the order of the range, and confirms each
 * with pk_ethash_hash(). Returns when done. `*searched` is `count`, unless `results` filled up: the
 * search then ends with the last nonce that was found. What the CPU does not confirm is
 * PK_ERROR_WRONG_RESULT. After a failure both counts are 0. */
PK_API pk_status pk_ethash_search(pk_queue *queue, const pk_ethash_search_desc *desc,
                                  uint64_t *found, uint64_t *searched);

/* ---- Plans ----
 * The first call that needs a kernel compiles it and runs its known-answer test. A plan does that
 * ahead of time, and making one tells whether a call is supported. Operands may be left empty, and
 * then count as device buffers. A call that names the plan uses its kernels and compiles nothing;
 * it may differ from the planned call in m, n, k, batch, bias and activation; in batch, height,
 * width, bias, residual and activation; or in its messages. A GEMM plan with prepared or quantised
 * weights has kernels for few rows and for many. A convolution that has a mask or writes its
 * residual may compile one more kernel, unless the planned call did either. */

/* They return when the plan is ready, which may take seconds, and use none of the caller's
 * queues. */
PK_API pk_status pk_plan_gemm(pk_context *ctx, const pk_gemm_desc *desc, pk_plan **plan);
PK_API pk_status pk_plan_conv(pk_context *ctx, const pk_conv_desc *desc, pk_plan **plan);
PK_API pk_status pk_plan_hash(pk_context *ctx, const pk_hash_desc *desc, pk_plan **plan);
PK_API void pk_plan_free(pk_plan *plan);

/* The operand that a GEMM plan has prepared, for other calls to read, such as pk_gather(). `which`
 * is PK_PREPARE_A or PK_PREPARE_B. It is (m, k) or (n, k), after the axes of the batch that it runs
 * along. Its buffer is the plan's: it is read-only, and lives as long as the plan. */
PK_API pk_status pk_plan_weights(const pk_plan *plan, uint32_t which, pk_tensor *weights);

enum {
    PK_OP_ELEMENTWISE = 1, /* with its common cases */
    PK_OP_REDUCE = 2,
    PK_OP_NORMALIZE = 4,
    PK_OP_SOFTMAX = 8,
    PK_OP_GATHER = 16,
    PK_OP_POOL = 32,
    PK_OP_GEMM = 64, /* these three are not for pk_plan_tensors() */
    PK_OP_CONV = 128,
    PK_OP_HASH = 256,
    PK_OP_APPLY = 512,
    PK_OP_GROUP_NORMALIZE = 1024,
    PK_OP_SCATTER = 2048,
    PK_OP_SORT = 4096,
    PK_OP_QUANTIZE = 8192,
    PK_OP_ROPE = 16384,
    PK_OP_IM2COL = 32768,
    PK_OP_ATTENTION = 65536, /* not for pk_plan_tensors(); record a call to compile its kernels */
    /* Only for pk_plan_tensors(): reading quantised tensors, and normalising with a residual.
     * PK_OP_SCATTER also has the kernels that write quantised tensors. */
    PK_OP_DEQUANTIZE = 131072,
    PK_OP_RESIDUAL = 262144,
    PK_OP_PROJECT = 524288 /* as PK_OP_ATTENTION */
};

/* Whether the call could run on the context's route. `operation` is one PK_OP_*, and `desc` points
 * to that operation's descriptor. The result is PK_OK, or the error that the call would give, with
 * its text in pk_last_error(). Operands may be left empty, and then count as device buffers.
 * It takes microseconds, compiles nothing, logs nothing, and may be called from any thread. So it
 * cannot foresee a want of memory, or that a kernel will fail its first test. */
PK_API pk_status pk_supports(pk_context *ctx, uint32_t operation, const void *desc);

/* The kernels of a tensor operation serve every shape and type, so it needs no handle: after this,
 * no call of those PK_OP_* on the context compiles anything. */
PK_API pk_status pk_plan_tensors(pk_context *ctx, uint32_t operations);

typedef struct pk_call_info {
    const pk_route *route;
    const char *variant;    /* the kernel and its parameters; the names may change with releases */
    uint64_t scratch_bytes; /* device memory borrowed from the queue's pool, at most */
    /* Counts the queue's operations and replays from 1; 0 for a plan. A failed spot check names the
     * calls that are in doubt by it. */
    uint64_t number;
} pk_call_info;

/* How the planned call will run. Lives as long as the plan. */
PK_API const pk_call_info *pk_plan_info(const pk_plan *plan);
/* How the queue's last operation ran, until the next one. NULL if that call failed or had nothing
 * to do. */
PK_API const pk_call_info *pk_last_call(const pk_queue *queue);

#ifdef __cplusplus
}

/* C++ warns about the fields that a brace list leaves out, so it gets functions. */
template <typename T>
inline T pk_sized_()
{
    T desc = T();
    desc.size = sizeof desc;
    return desc;
}
template <typename T>
inline T pk_with_(T desc, double T::*field, double value)
{
    desc.*field = value;
    return desc;
}
#if __cplusplus >= 201103L
template <typename... Extents>
inline pk_tensor pk_dense_(pk_operand data, Extents... extents)
{
    const uint64_t shape[] = {static_cast<uint64_t>(extents)...};
    return pk_dense(data, sizeof...(extents), shape);
}
#define PK_DENSE(data, ...) pk_dense_(data, __VA_ARGS__)
#endif
#define PK_OPTIONS_INIT pk_sized_<pk_options>()
#define PK_GEMM_DESC_INIT pk_with_(pk_sized_<pk_gemm_desc>(), &pk_gemm_desc::alpha, 1)
#define PK_CONV_DESC_INIT pk_sized_<pk_conv_desc>()
#define PK_ELEMENTWISE_DESC_INIT                                                                   \
    pk_with_(pk_with_(pk_sized_<pk_elementwise_desc>(), &pk_elementwise_desc::alpha, 1),           \
             &pk_elementwise_desc::beta, 1)
#define PK_REDUCE_DESC_INIT pk_sized_<pk_reduce_desc>()
#define PK_NORMALIZE_DESC_INIT                                                                     \
    pk_with_(pk_sized_<pk_normalize_desc>(), &pk_normalize_desc::epsilon, 1e-5)
#define PK_SOFTMAX_DESC_INIT pk_with_(pk_sized_<pk_softmax_desc>(), &pk_softmax_desc::alpha, 1)
#define PK_GATHER_DESC_INIT pk_sized_<pk_gather_desc>()
#define PK_POOL_DESC_INIT pk_sized_<pk_pool_desc>()
#define PK_APPLY_DESC_INIT pk_sized_<pk_apply_desc>()
#define PK_SCATTER_DESC_INIT pk_sized_<pk_scatter_desc>()
#define PK_SORT_DESC_INIT pk_sized_<pk_sort_desc>()
#define PK_QUANTIZE_DESC_INIT pk_sized_<pk_quantize_desc>()
#define PK_ROPE_DESC_INIT pk_sized_<pk_rope_desc>()
#define PK_IM2COL_DESC_INIT pk_sized_<pk_im2col_desc>()
#define PK_ATTENTION_DESC_INIT pk_sized_<pk_attention_desc>()
#define PK_GROUP_NORMALIZE_DESC_INIT                                                               \
    pk_with_(pk_sized_<pk_group_normalize_desc>(), &pk_group_normalize_desc::epsilon, 1e-5)
#define PK_PROJECT_DESC_INIT pk_with_(pk_sized_<pk_project_desc>(), &pk_project_desc::epsilon, 1e-5)
#define PK_HASH_DESC_INIT pk_sized_<pk_hash_desc>()
#define PK_ETHASH_DESC_INIT pk_sized_<pk_ethash_desc>()
#define PK_ETHASH_SEARCH_DESC_INIT pk_sized_<pk_ethash_search_desc>()
#else
/* clang-format off */
#define PK_OPTIONS_INIT {.size = sizeof(pk_options)}
#define PK_GEMM_DESC_INIT {.size = sizeof(pk_gemm_desc), .alpha = 1}
#define PK_CONV_DESC_INIT {.size = sizeof(pk_conv_desc)}
#define PK_ELEMENTWISE_DESC_INIT {.size = sizeof(pk_elementwise_desc), .alpha = 1, .beta = 1}
#define PK_REDUCE_DESC_INIT {.size = sizeof(pk_reduce_desc)}
#define PK_NORMALIZE_DESC_INIT {.size = sizeof(pk_normalize_desc), .epsilon = 1e-5}
#define PK_SOFTMAX_DESC_INIT {.size = sizeof(pk_softmax_desc), .alpha = 1}
#define PK_GATHER_DESC_INIT {.size = sizeof(pk_gather_desc)}
#define PK_POOL_DESC_INIT {.size = sizeof(pk_pool_desc)}
#define PK_APPLY_DESC_INIT {.size = sizeof(pk_apply_desc)}
#define PK_SCATTER_DESC_INIT {.size = sizeof(pk_scatter_desc)}
#define PK_SORT_DESC_INIT {.size = sizeof(pk_sort_desc)}
#define PK_QUANTIZE_DESC_INIT {.size = sizeof(pk_quantize_desc)}
#define PK_ROPE_DESC_INIT {.size = sizeof(pk_rope_desc)}
#define PK_IM2COL_DESC_INIT {.size = sizeof(pk_im2col_desc)}
#define PK_ATTENTION_DESC_INIT {.size = sizeof(pk_attention_desc)}
#define PK_GROUP_NORMALIZE_DESC_INIT {.size = sizeof(pk_group_normalize_desc), .epsilon = 1e-5}
#define PK_PROJECT_DESC_INIT {.size = sizeof(pk_project_desc), .epsilon = 1e-5}
#define PK_HASH_DESC_INIT {.size = sizeof(pk_hash_desc)}
#define PK_ETHASH_DESC_INIT {.size = sizeof(pk_ethash_desc)}
#define PK_ETHASH_SEARCH_DESC_INIT {.size = sizeof(pk_ethash_search_desc)}
#define PK_DENSE(data, ...)                                                                        \
    pk_dense(data, (uint32_t)(sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)), (uint64_t[]){__VA_ARGS__})
/* clang-format on */
#endif

#endif
