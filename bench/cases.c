#include "cases.h"

#include "base/numbers.h"
#include "base/text.h"

#define SMALL (CASE_SMALL | CASE_HEADLINE)
#define UPLOAD (256 * MIB)

/* Block 1 of Ethereum's main chain, as the tests of its execution specification list it. */
static const struct ethash_winner block_1 = {
    .header = {0x85, 0x91, 0x3a, 0x30, 0x57, 0xea, 0x8b, 0xec, 0x78, 0xcd, 0x91,
               0x68, 0x71, 0xca, 0x73, 0x80, 0x2e, 0x77, 0x72, 0x4e, 0x01, 0x4d,
               0xda, 0x65, 0xad, 0xd3, 0x40, 0x5d, 0x02, 0x24, 0x0e, 0xb7},
    .result = {.nonce = 0x539bd4979fef1ec4,
               .mix = {0x96, 0x9b, 0x90, 0x0d, 0xe2, 0x7b, 0x6a, 0xc6, 0xa6, 0x77, 0x42,
                       0x36, 0x5d, 0xd6, 0x5f, 0x55, 0xa0, 0x52, 0x6c, 0x41, 0xfd, 0x18,
                       0xe1, 0xb1, 0x6f, 0x1a, 0x12, 0x15, 0xc2, 0xe6, 0x6f, 0x59},
               .hash = {0x00, 0x00, 0x00, 0x00, 0x2b, 0xc0, 0x95, 0xdd, 0x4d, 0xe0, 0x49,
                        0x87, 0x3e, 0x63, 0x02, 0xc3, 0xf1, 0x4a, 0x7f, 0x2e, 0x5b, 0x5a,
                        0x1f, 0x60, 0xcd, 0xf1, 0xf1, 0x79, 0x81, 0x64, 0xd6, 0x10}}};

/* clang-format off */
#define TRANSFER(name, kind, memory, flags, bytes) {"memory." name, kind, flags, .data = {bytes, 0}, .feed = (memory)}
#define TRANSFERS(name, kind, memory)                                                              \
    TRANSFER(name ".1k",   kind, memory, CASE_ANY_SPEED, KIB),                                     \
    TRANSFER(name ".4k",   kind, memory, CASE_ANY_SPEED, 4 * KIB),                                 \
    TRANSFER(name ".16k",  kind, memory, CASE_ANY_SPEED, 16 * KIB),                                \
    TRANSFER(name ".64k",  kind, memory, CASE_ANY_SPEED, 64 * KIB),                                \
    TRANSFER(name ".256k", kind, memory, CASE_ANY_SPEED, 256 * KIB),                               \
    TRANSFER(name ".1m",   kind, memory, CASE_ANY_SPEED, MIB),                                     \
    TRANSFER(name ".4m",   kind, memory, CASE_ANY_SPEED, 4 * MIB),                                 \
    TRANSFER(name ".16m",  kind, memory, CASE_ANY_SPEED, 16 * MIB),                                \
    TRANSFER(name ".64m",  kind, memory, CASE_ANY_SPEED | CASE_HEADLINE, 64 * MIB),                \
    TRANSFER(name ".256m", kind, memory, CASE_ANY_SPEED, 256 * MIB)

#define TENSOR(name, form, type, mib, width) {name, CASE_TENSOR, 0, .tensor = {form, type, (mib) * MIB, width}}
#define TENSORS(prefix, type)                                                                      \
    TENSOR(prefix ".add",            FORM_ADD,            type, 256, 4096),                        \
    TENSOR(prefix ".multiply",       FORM_MULTIPLY,       type, 256, 256),                         \
    TENSOR(prefix ".channel",        FORM_CHANNEL,        type, 256, 256),                         \
    TENSOR(prefix ".gelu",           FORM_GELU,           type, 256, 3072),                        \
    TENSOR(prefix ".sum",            FORM_SUM,            type, 512, 4096),                        \
    TENSOR(prefix ".pool-mean",      FORM_POOL_MEAN,      type, 512, 256),                         \
    TENSOR(prefix ".pool-max",       FORM_POOL_MAX,       type, 512, 256),                         \
    TENSOR(prefix ".layer-norm",     FORM_LAYER_NORM,     type, 256, 768),                         \
    TENSOR(prefix ".rms-norm",       FORM_RMS_NORM,       type, 256, 4096),                        \
    TENSOR(prefix ".softmax",        FORM_SOFTMAX,        type, 256, 1500),                        \
    TENSOR(prefix ".softmax-masked", FORM_MASKED_SOFTMAX, type, 256, 1500),                        \
    TENSOR(prefix ".cast",           FORM_CAST,           type, 256, 4096),                        \
    TENSOR(prefix ".transpose",      FORM_TRANSPOSE,      type, 256, 8192),                        \
    TENSOR(prefix ".heads",          FORM_HEADS,          type, 256, 64),                          \
    TENSOR(prefix ".gather",         FORM_GATHER,         type, 256, 768),                         \
    TENSOR(prefix ".fill",           FORM_FILL,           type, 512, 4096)
/* clang-format on */

const struct bench_case bench_cases[] = {
    {"gemm.f32.square-4096", CASE_GEMM, CASE_HEADLINE,
     .gemm = {4096, 4096, 4096, PK_TYPE_F32, "nt"}},
    {"gemm.f32.square-1024", CASE_GEMM, 0, .gemm = {1024, 1024, 1024, PK_TYPE_F32, "nt"}},
    {"gemm.f32.whisper-up", CASE_GEMM, 0, .gemm = {1500, 3072, 768, PK_TYPE_F32, "nt"}},
    {"gemm.f32.whisper-up-fused", CASE_GEMM, CASE_FUSED,
     .gemm = {1500, 3072, 768, PK_TYPE_F32, "nt"}},
    {"gemm.f32.whisper-down", CASE_GEMM, 0, .gemm = {1500, 768, 3072, PK_TYPE_F32, "nt"}},
    {"gemm.f32.vector", CASE_GEMM, 0, .gemm = {1, 4096, 4096, PK_TYPE_F32, "nt"}},
    {"gemm.f32.skinny-16", CASE_GEMM, 0, .gemm = {16, 4096, 4096, PK_TYPE_F32, "nt"}},
    {"gemm.f32.odd", CASE_GEMM, 0, .gemm = {4095, 4097, 4093, PK_TYPE_F32, "nt"}},
    {"gemm.f32.square-4096-nn", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F32, "nn"}},
    {"gemm.f32.square-4096-tn", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F32, "tn"}},
    {"gemm.f32.square-4096-tt", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F32, "tt"}},
    {"gemm.f32.square-512", CASE_GEMM, SMALL, .gemm = {512, 512, 512, PK_TYPE_F32, "nt"}},

    {"gemm.f16.square-4096", CASE_GEMM, CASE_HEADLINE,
     .gemm = {4096, 4096, 4096, PK_TYPE_F16, "nt"}},
    {"gemm.f16.square-1024", CASE_GEMM, 0, .gemm = {1024, 1024, 1024, PK_TYPE_F16, "nt"}},
    {"gemm.f16.whisper-up", CASE_GEMM, 0, .gemm = {1500, 3072, 768, PK_TYPE_F16, "nt"}},
    {"gemm.f16.whisper-up-fused", CASE_GEMM, CASE_FUSED,
     .gemm = {1500, 3072, 768, PK_TYPE_F16, "nt"}},
    {"gemm.f16.whisper-down", CASE_GEMM, 0, .gemm = {1500, 768, 3072, PK_TYPE_F16, "nt"}},
    {"gemm.f16.vector", CASE_GEMM, 0, .gemm = {1, 4096, 4096, PK_TYPE_F16, "nt"}},
    {"gemm.f16.skinny-16", CASE_GEMM, 0, .gemm = {16, 4096, 4096, PK_TYPE_F16, "nt"}},
    {"gemm.f16.odd", CASE_GEMM, 0, .gemm = {4095, 4097, 4093, PK_TYPE_F16, "nt"}},
    {"gemm.f16.square-4096-nn", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F16, "nn"}},
    {"gemm.f16.square-4096-tn", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F16, "tn"}},
    {"gemm.f16.square-4096-tt", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_F16, "tt"}},
    {"gemm.f16.square-512", CASE_GEMM, CASE_SMALL, .gemm = {512, 512, 512, PK_TYPE_F16, "nt"}},

    {"gemm.bf16.square-4096", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_BF16, "nt"}},
    {"gemm.i8.square-4096", CASE_GEMM, 0, .gemm = {4096, 4096, 4096, PK_TYPE_I8, "nt"}},

    {"conv.f32.go-tower", CASE_CONV, CASE_HEADLINE,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.go-single", CASE_CONV, 0,
     .conv = {1, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.go-input", CASE_CONV, 0,
     .conv = {32, 22, 19, 19, 256, 5, 5, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.resnet-body", CASE_CONV, 0,
     .conv = {32, 64, 56, 56, 64, 3, 3, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.resnet-stem", CASE_CONV, 0,
     .conv = {32, 3, 224, 224, 64, 7, 7, 2, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.whisper-stem", CASE_CONV, 0,
     .conv = {1, 768, 1, 3000, 768, 1, 3, 2, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.go-tower-nchw", CASE_CONV, 0,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F32, CONV_NCHW}},
    {"conv.f32.go-tower-fused", CASE_CONV, 0,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F32, CONV_FUSED}},
    {"conv.f32.go-tower-320", CASE_CONV, 0,
     .conv = {320, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.pointwise", CASE_CONV, 0,
     .conv = {32, 256, 56, 56, 64, 1, 1, 1, PK_TYPE_F32, CONV_PLAIN}},
    {"conv.f32.depthwise", CASE_CONV, 0,
     .conv = {32, 144, 56, 56, 144, 3, 3, 1, PK_TYPE_F32, CONV_DEPTHWISE}},
    {"conv.f32.go-small", CASE_CONV, SMALL,
     .conv = {8, 64, 19, 19, 64, 3, 3, 1, PK_TYPE_F32, CONV_PLAIN}},

    {"conv.f16.go-tower", CASE_CONV, CASE_HEADLINE,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.go-single", CASE_CONV, 0,
     .conv = {1, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.go-input", CASE_CONV, 0,
     .conv = {32, 22, 19, 19, 256, 5, 5, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.resnet-body", CASE_CONV, 0,
     .conv = {32, 64, 56, 56, 64, 3, 3, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.resnet-stem", CASE_CONV, 0,
     .conv = {32, 3, 224, 224, 64, 7, 7, 2, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.whisper-stem", CASE_CONV, 0,
     .conv = {1, 768, 1, 3000, 768, 1, 3, 2, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.go-tower-nchw", CASE_CONV, 0,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F16, CONV_NCHW}},
    {"conv.f16.go-tower-fused", CASE_CONV, 0,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F16, CONV_FUSED}},
    {"conv.f16.go-tower-320", CASE_CONV, 0,
     .conv = {320, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.pointwise", CASE_CONV, 0,
     .conv = {32, 256, 56, 56, 64, 1, 1, 1, PK_TYPE_F16, CONV_PLAIN}},
    {"conv.f16.depthwise", CASE_CONV, 0,
     .conv = {32, 144, 56, 56, 144, 3, 3, 1, PK_TYPE_F16, CONV_DEPTHWISE}},
    {"conv.f16.go-small", CASE_CONV, CASE_SMALL,
     .conv = {8, 64, 19, 19, 64, 3, 3, 1, PK_TYPE_F16, CONV_PLAIN}},

    {"conv.bf16.go-tower", CASE_CONV, 0,
     .conv = {32, 256, 19, 19, 256, 3, 3, 1, PK_TYPE_BF16, CONV_PLAIN}},

    TENSORS("tensor.f32", PK_TYPE_F32),
    {"tensor.f32.channel-small", CASE_TENSOR, CASE_SMALL,
     .tensor = {FORM_CHANNEL, PK_TYPE_F32, 8 * MIB, 256}},
    TENSORS("tensor.f16", PK_TYPE_F16),

    {"hash.xxh3.batch-4k", CASE_HASH, CASE_HEADLINE, .data = {GIB, 4 * KIB},
     .algorithm = PK_HASH_XXH3_64},
    {"hash.xxh3.batch-64", CASE_HASH, 0, .data = {GIB, 64}, .algorithm = PK_HASH_XXH3_64},
    {"hash.xxh3.mixed", CASE_HASH, 0, .data = {GIB, 0}, .algorithm = PK_HASH_XXH3_64},
    {"hash.xxh3.single", CASE_HASH, 0, .data = {GIB, GIB}, .algorithm = PK_HASH_XXH3_64},
    {"hash.xxh3.small-4k", CASE_HASH, SMALL, .data = {64 * MIB, 4 * KIB},
     .algorithm = PK_HASH_XXH3_64},
    {"hash.xxh128.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_XXH3_128},
    {"hash.xxh32.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_XXH32},
    {"hash.xxh64.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_XXH64},
    {"hash.sha256.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_SHA256},
    {"hash.keccak256.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB},
     .algorithm = PK_HASH_KECCAK256},
    {"hash.sha3-512.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_SHA3_512},
    {"hash.blake3.batch-4k", CASE_HASH, 0, .data = {GIB, 4 * KIB}, .algorithm = PK_HASH_BLAKE3},
    {"hash.blake3.single", CASE_HASH, 0, .data = {GIB, GIB}, .algorithm = PK_HASH_BLAKE3},
    {"hash.ethash.search", CASE_ETHASH, 0, .ethash = {1 << 25, 0, 0, &block_1}},

    {"hash.xxh3.host-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_XXH3_64,
     .feed = FEED_HOST},
    {"hash.sha256.host-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_SHA256,
     .feed = FEED_HOST},
    {"hash.keccak256.host-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB},
     .algorithm = PK_HASH_KECCAK256, .feed = FEED_HOST},
    {"hash.blake3.host-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_BLAKE3,
     .feed = FEED_HOST},
    {"hash.xxh3.pinned-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_XXH3_64,
     .feed = FEED_PINNED},
    {"hash.sha256.pinned-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_SHA256,
     .feed = FEED_PINNED},
    {"hash.keccak256.pinned-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB},
     .algorithm = PK_HASH_KECCAK256, .feed = FEED_PINNED},
    {"hash.blake3.pinned-4k", CASE_HASH, 0, .data = {UPLOAD, 4 * KIB}, .algorithm = PK_HASH_BLAKE3,
     .feed = FEED_PINNED},
    {"hash.xxh3.host-single", CASE_HASH, 0, .data = {UPLOAD, UPLOAD}, .algorithm = PK_HASH_XXH3_64,
     .feed = FEED_HASHER},
    {"hash.blake3.host-single", CASE_HASH, 0, .data = {UPLOAD, UPLOAD}, .algorithm = PK_HASH_BLAKE3,
     .feed = FEED_HASHER},

    {"memory.read", CASE_READ, CASE_HEADLINE, .data = {GIB, 0}},
    {"memory.copy", CASE_COPY, 0, .data = {512 * MIB, 0}},
    {"memory.read-small", CASE_READ, SMALL, .data = {64 * MIB, 0}},
    {"memory.copy-small", CASE_COPY, CASE_SMALL, .data = {32 * MIB, 0}},
    TRANSFERS("upload.pageable", CASE_UPLOAD, FEED_HOST),
    TRANSFERS("upload.pinned", CASE_UPLOAD, FEED_PINNED),
    TRANSFERS("download.pageable", CASE_DOWNLOAD, FEED_HOST),
    TRANSFERS("download.pinned", CASE_DOWNLOAD, FEED_PINNED),

    {"peak.f32", CASE_PEAK, CASE_HEADLINE, .peak = {PEAK_F32, 16384, 128}},
    {"peak.f64", CASE_PEAK, 0, .peak = {PEAK_F64, 16384, 32}},
    {"peak.f16", CASE_PEAK, 0, .peak = {PEAK_F16, 16384, 64}},
    {"peak.int32", CASE_PEAK, 0, .peak = {PEAK_INT32, 16384, 64}},
    {"peak.matrix-f16", CASE_PEAK, CASE_HEADLINE, .peak = {PEAK_MATRIX_F16, 8192, 256}},
    {"peak.matrix-i8", CASE_PEAK, 0, .peak = {PEAK_MATRIX_I8, 8192, 256}},
    {"peak.f32-small", CASE_PEAK, SMALL, .peak = {PEAK_F32, 256, 8}},
    {"peak.f64-small", CASE_PEAK, CASE_SMALL, .peak = {PEAK_F64, 256, 4}},
    {"peak.f16-small", CASE_PEAK, CASE_SMALL, .peak = {PEAK_F16, 256, 4}},
    {"peak.int32-small", CASE_PEAK, CASE_SMALL, .peak = {PEAK_INT32, 256, 8}},
    {"peak.matrix-f16-small", CASE_PEAK, CASE_SMALL, .peak = {PEAK_MATRIX_F16, 128, 16}},
    {"peak.matrix-i8-small", CASE_PEAK, CASE_SMALL, .peak = {PEAK_MATRIX_I8, 128, 16}},

    {"latency.launch", CASE_LAUNCH, CASE_ANY_SPEED | CASE_HEADLINE, .peak = {PEAK_F32, 1, 0}},
    {"latency.queued", CASE_QUEUED, CASE_ANY_SPEED, .peak = {PEAK_F32, 1, 0}},
};

const size_t bench_case_count = COUNT_OF(bench_cases);

const char *arithmetic_unit(const char *name)
{
    bool integers = text_starts(name, "gemm.i8") || text_starts(name, "peak.int32") ||
                    text_starts(name, "peak.matrix-i8");
    return integers ? INTEGER_UNIT : FLOAT_UNIT;
}

const char *case_unit(const struct bench_case *c)
{
    if (case_is_latency(c))
        return "calls/s";
    return c->kind == CASE_GEMM || c->kind == CASE_CONV || c->kind == CASE_PEAK
               ? arithmetic_unit(c->name)
               : "GB/s";
}

bool case_is_transfer(const struct bench_case *c)
{
    return c->kind == CASE_UPLOAD || c->kind == CASE_DOWNLOAD;
}

bool case_is_latency(const struct bench_case *c)
{
    return c->kind == CASE_LAUNCH || c->kind == CASE_QUEUED;
}
