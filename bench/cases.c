#include "cases.h"

#include "base/numbers.h"

#define SMALL (CASE_SMALL | CASE_HEADLINE)

const struct bench_case bench_cases[] = {
    {"gemm.f32.square-4096", CASE_GEMM, CASE_HEADLINE,
     .gemm = {4096, 4096, 4096, PK_TYPE_F32, "nt"}},
    {"gemm.f32.square-1024", CASE_GEMM, 0, .gemm = {1024, 1024, 1024, PK_TYPE_F32, "nt"}},
    {"gemm.f32.whisper-up", CASE_GEMM, 0, .gemm = {1500, 3072, 768, PK_TYPE_F32, "nt"}},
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

    {"hash.xxh3.batch-4k", CASE_HASH, CASE_HEADLINE, .data = {GIB, 4 * KIB}},
    {"hash.xxh3.batch-64", CASE_HASH, 0, .data = {GIB, 64}},
    {"hash.xxh3.mixed", CASE_HASH, 0, .data = {GIB, 0}},
    {"hash.xxh3.small-4k", CASE_HASH, SMALL, .data = {64 * MIB, 4 * KIB}},

    {"memory.read", CASE_READ, CASE_HEADLINE, .data = {GIB, 0}},
    {"memory.copy", CASE_COPY, 0, .data = {512 * MIB, 0}},
    {"memory.read-small", CASE_READ, SMALL, .data = {64 * MIB, 0}},
};

const size_t bench_case_count = COUNT_OF(bench_cases);

const char *case_unit(const struct bench_case *c)
{
    return c->kind == CASE_GEMM || c->kind == CASE_CONV ? "GFLOP/s" : "GB/s";
}
