/* The measured cases. docs/performance.md describes them. */
#ifndef PK_CASES_H
#define PK_CASES_H

#include "ops/peak/work.h"

#include <stdbool.h>

enum case_kind {
    CASE_GEMM,
    CASE_CONV,
    CASE_TENSOR,
    CASE_HASH,
    CASE_ETHASH,
    CASE_READ,
    CASE_COPY,
    CASE_UPLOAD,
    CASE_DOWNLOAD,
    CASE_PEAK,
    CASE_LAUNCH, /* a kernel with nothing to do, waited for each time */
    CASE_QUEUED, /* the same, back to back */
};

enum {
    CASE_SMALL = 1,     /* for slow routes */
    CASE_HEADLINE = 2,  /* part of the default run */
    CASE_ANY_SPEED = 4, /* for slow routes and fast ones */
    CASE_FUSED = 8,     /* a GEMM with a bias and GELU */
};

/* But for CONV_NCHW, our side is in NHWC. */
enum conv_form {
    CONV_PLAIN,
    CONV_NCHW,
    CONV_FUSED, /* with a bias, a residual apart from y, and ReLU */
    CONV_DEPTHWISE,
};

/* docs/portbench.md describes them. */
enum tensor_form {
    FORM_ADD,
    FORM_MULTIPLY,
    FORM_CHANNEL,
    FORM_GELU,
    FORM_SUM,
    FORM_POOL_MEAN,
    FORM_POOL_MAX,
    FORM_LAYER_NORM,
    FORM_RMS_NORM,
    FORM_SOFTMAX,
    FORM_MASKED_SOFTMAX,
    FORM_CAST,
    FORM_TRANSPOSE,
    FORM_HEADS,
    FORM_GATHER,
    FORM_FILL,
};

/* Where a hash finds its data and leaves its digests, or the host's end of a transfer. */
enum feed {
    FEED_DEVICE,
    FEED_HOST,
    FEED_PINNED,
    FEED_HASHER, /* host memory, through pk_hasher_update() */
};

/* A nonce whose hash is so low that, as a target, it leaves hardly another winner. */
struct ethash_winner {
    uint8_t header[32];
    pk_ethash_result result;
};

struct bench_case {
    const char *name;
    enum case_kind kind;
    unsigned flags;
    union {
        struct {
            uint64_t m, n, k;
            pk_type type;       /* of A and B, and of C but for i8, which gives i32 */
            const char *layout; /* "nt" is C = A * B^T */
        } gemm;
        struct {
            uint64_t batch, channels, height, width, filters, kernel_height, kernel_width, stride;
            pk_type type; /* of every operand */
            enum conv_form form;
        } conv; /* "same" padding */
        struct {
            enum tensor_form form;
            pk_type type;
            uint64_t bytes, width; /* of x, at most; the extent of its last axis */
        } tensor;
        struct {
            uint64_t bytes, message; /* a message of 0 means lengths from 0 to 1 MiB */
        } data;
        struct {
            uint64_t nonces, cache_bytes, dataset_bytes; /* sizes of 0 are those of epoch 0 */
            const struct ethash_winner *winner;
        } ethash;
        struct peak_work peak;
    };
    pk_algorithm algorithm; /* of a hash; 0 means XXH3-64 */
    enum feed feed;
};

extern const struct bench_case bench_cases[];
extern const size_t bench_case_count;

#define FLOAT_UNIT "GFLOP/s"
#define INTEGER_UNIT "GOP/s"

/* One of those two, by the name of a case or of a class of calls. */
const char *arithmetic_unit(const char *name);
const char *case_unit(const struct bench_case *c);
bool case_is_transfer(const struct bench_case *c);
bool case_is_latency(const struct bench_case *c);

#endif
