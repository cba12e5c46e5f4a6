/* GEMM's shapes for the tuner, "M,N,K[,TYPE[,LAYOUT]]", and the classes that calls fall into. */
#include "ops/tuning.h"

#include "base/numbers.h"
#include "base/text.h"
#include "ops/gemm/gemm.h"

#define LONGEST_EXTENT (1U << 24)

static const struct tuning_case cases[] = {
    {"gemm.f16.square-4096", "4096,4096,4096,f16", true, false},
    {"gemm.f32.square-4096", "4096,4096,4096,f32", true, false},
    {"gemm.f16.whisper-up", "1500,3072,768,f16", true, false},
    {"gemm.f16.whisper-down", "1500,768,3072,f16", true, false},
    {"gemm.f32.whisper-up", "1500,3072,768,f32", true, false},
    {"gemm.f32.whisper-down", "1500,768,3072,f32", true, false},
    {"gemm.f32.square-512", "512,512,512,f32", false, true},
    {"gemm.f16.square-512", "512,512,512,f16", false, true},
    {"gemm.f16.square-1024", "1024,1024,1024,f16", true, true},
    {"gemm.f32.square-1024", "1024,1024,1024,f32", true, true},
    {"gemm.f16.vector", "1,4096,4096,f16", true, true},
    {"gemm.f32.vector", "1,4096,4096,f32", true, true},
    {"gemm.f16.odd", "4095,4097,4093,f16", true, false},
    {"gemm.f32.odd", "4095,4097,4093,f32", true, false},
    {"gemm.f16.odd-small", "511,513,509,f16", false, true},
    {"gemm.f32.odd-small", "511,513,509,f32", false, true},
    {0},
};

/* Indexed by the bits of gemm_transposes(). */
static const char *const layouts[] = {"nn", "tn", "nt", "tt", NULL};

static const char *const form_names[] = {"f32",     "f16",         "bf16",          "i8", "f32-f16",
                                         "f16-f32", "f16-f16-f32", "bf16-bf16-f32", NULL};
static const pk_type forms[][3] = {
    {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F32},    {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F16},
    {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_BF16}, {PK_TYPE_I8, PK_TYPE_I8, PK_TYPE_I32},
    {PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_F32},    {PK_TYPE_F16, PK_TYPE_F32, PK_TYPE_F32},
    {PK_TYPE_F16, PK_TYPE_F16, PK_TYPE_F32},    {PK_TYPE_BF16, PK_TYPE_BF16, PK_TYPE_F32},
};

static struct gemm_input input_of(uint64_t extent, uint64_t k, pk_type type, bool k_major)
{
    struct matrix matrix = {
        .rows = k_major ? extent : k, .columns = k_major ? k : extent, .type = type};
    return (struct gemm_input){matrix_dense(matrix, NULL), k_major};
}

static pk_status make(const char *shape, unsigned divisor, void *call, struct specimen *specimen)
{
    char item[SHAPE_SIZE];
    uint64_t sizes[3];
    unsigned form = 0, layout = LAYOUT_TRANSPOSE_B;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (!text_next_item(&shape, item, sizeof item) || !text_to_number(item, &sizes[i]) ||
            !sizes[i] || sizes[i] > LONGEST_EXTENT)
            return FAIL(PK_ERROR_INVALID, "M, N and K must be numbers from 1 to %u",
                        LONGEST_EXTENT);
    if (text_next_item(&shape, item, sizeof item))
        TRY(text_choose(form_names, item, "type", &form));
    if (text_next_item(&shape, item, sizeof item))
        TRY(text_choose(layouts, item, "layout", &layout));
    if (text_next_item(&shape, item, sizeof item))
        return FAIL(PK_ERROR_INVALID, "nothing may follow the layout");

    uint64_t m = sizes[0], n = sizes[1], k = divide_up(sizes[2], divisor);
    struct gemm_call *g = call;
    *g = (struct gemm_call){
        .m = m,
        .n = n,
        .k = k,
        .batch = 1,
        .alpha = 1,
        .a = input_of(m, k, forms[form][0], !(layout & LAYOUT_TRANSPOSE_A)),
        .b = input_of(n, k, forms[form][1], layout & LAYOUT_TRANSPOSE_B),
        .c = input_of(m, n, forms[form][2], true).matrix,
        .bias = {.rows = 1, .type = forms[form][2]},
    };
    *specimen = (struct specimen){.operands = {&g->a.matrix, &g->b.matrix, &g->c},
                                  .count = 3,
                                  .flops = 2.0 * (double)(m * n) * (double)k};
    TEXT_APPEND(specimen->shape, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s,%s", m, n, k,
                form_names[form], layouts[layout]);
    return PK_OK;
}

static void classify(const void *call, char name[CLASS_SIZE])
{
    const struct gemm_call *g = call;
    bool aligned = matrix_is_aligned(&g->a.matrix) && matrix_is_aligned(&g->b.matrix);
    snprintf(name, CLASS_SIZE, "gemm.%s-%s-%s.%s.%" PRIu64 "x%" PRIu64 "x%" PRIu64 "%s",
             type_name(g->a.matrix.type), type_name(g->b.matrix.type), type_name(g->c.type),
             layouts[gemm_transposes(g)], tuning_bucket(g->m), tuning_bucket(g->n),
             tuning_bucket(g->k), aligned ? "" : ".unaligned");
    if (g->batch > 1)
        text_append(name, CLASS_SIZE, ".batch-%" PRIu64, tuning_bucket(g->batch));
}

const struct op_tuning gemm_tuning = {"", cases, sizeof(struct gemm_call), make, classify};
