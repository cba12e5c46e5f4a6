/* Convolution's shapes for the tuner, "conv:N,C,H,W,K,R,S[,STRIDE[,GROUPS]][,WORD]...", and the
 * classes that calls fall into. */
#include "core/tuning.h"

#include "base/shape.h"
#include "base/text.h"
#include "ops/conv/conv.h"

#define PREFIX "conv:"
/* Up to this side, the tiles that hang over an image's edge decide which variant is fastest. */
#define SMALL_SIDE 32
#define VECTOR_CHANNELS 8

static const struct tuning_case cases[] = {
    {"conv.f16.go-tower", PREFIX "32,256,19,19,256,3,3,f16", true, false},
    {"conv.f32.go-tower", PREFIX "32,256,19,19,256,3,3,f32", true, false},
    {"conv.f16.resnet-body", PREFIX "32,64,56,56,64,3,3,f16", true, false},
    {"conv.f32.resnet-body", PREFIX "32,64,56,56,64,3,3,f32", true, false},
    {"conv.f16.go-single", PREFIX "1,256,19,19,256,3,3,f16", true, false},
    {"conv.f32.go-single", PREFIX "1,256,19,19,256,3,3,f32", true, false},
    {"conv.f16.go-input", PREFIX "32,22,19,19,256,5,5,f16", true, false},
    {"conv.f32.go-input", PREFIX "32,22,19,19,256,5,5,f32", true, false},
    {"conv.f16.resnet-stem", PREFIX "32,3,224,224,64,7,7,2,f16", true, false},
    {"conv.f32.resnet-stem", PREFIX "32,3,224,224,64,7,7,2,f32", true, false},
    {"conv.f16.whisper-stem", PREFIX "1,768,1,3000,768,1,3,2,f16", true, false},
    {"conv.f32.whisper-stem", PREFIX "1,768,1,3000,768,1,3,2,f32", true, false},
    {"conv.f32.go-small", PREFIX "8,64,19,19,64,3,3,f32", false, true},
    {"conv.f16.go-small", PREFIX "8,64,19,19,64,3,3,f16", false, true},
    {0},
};

enum {
    BATCH,
    CHANNELS,
    HEIGHT,
    WIDTH,
    FILTERS,
    KERNEL_HEIGHT,
    KERNEL_WIDTH,
    STRIDE, /* this and the next may be left out */
    GROUPS,
    NUMBERS
};

/* The types of x and y, in the order of their names. */
static const pk_type forms[][2] = {{PK_TYPE_F32, PK_TYPE_F32},
                                   {PK_TYPE_F16, PK_TYPE_F16},
                                   {PK_TYPE_BF16, PK_TYPE_BF16},
                                   {PK_TYPE_F16, PK_TYPE_F32},
                                   {PK_TYPE_BF16, PK_TYPE_F32}};
static const char *const form_names[] = {"f32", "f16", "bf16", "f16-f32", "bf16-f32", NULL};
static const char *const layouts[] = {"nhwc", "nchw", NULL};
static const char *const weights[] = {"prepared", "unprepared", NULL};
static const struct shape_syntax syntax = {"N,C,H,W,K,R,S[,STRIDE[,GROUPS]]",
                                           {STRIDE, NUMBERS, {1, 1, 1, 1, 1, 1, 1, 1, 1}, 1 << 20},
                                           {form_names, layouts, weights}};

/* Fewer channels leave the number of workgroups alone, so they go first: as far as whole vectors
 * allow. */
static void reduce_work(uint64_t *numbers, unsigned divisor)
{
    uint64_t channels = numbers[CHANNELS] / numbers[GROUPS];
    uint64_t fewer = min_u64(round_up(divide_up(channels, divisor), VECTOR_CHANNELS), channels);
    numbers[CHANNELS] = fewer * numbers[GROUPS];
    numbers[BATCH] = divide_up(numbers[BATCH], max_u64(divisor * fewer / channels, 1));
}

/* The padding is half the kernel on either side. */
static struct window axis_of(uint64_t in, uint64_t kernel, uint64_t stride)
{
    uint64_t pad = kernel / 2;
    return (struct window){in, (in + 2 * pad - kernel) / stride + 1, kernel, stride, 1, pad};
}

static pk_status make(const char *text, unsigned divisor, struct tuning_job *job)
{
    if (!text_starts(text, PREFIX))
        return FAIL(PK_ERROR_INVALID, "a convolution starts with " PREFIX);
    struct shape shape = {0};
    TRY(shape_read(&syntax, text + strlen(PREFIX), &shape));
    uint64_t *n = shape.numbers;
    if (n[CHANNELS] % n[GROUPS] || n[FILTERS] % n[GROUPS])
        return FAIL(PK_ERROR_INVALID, "the groups must divide C and K");
    reduce_work(n, divisor);
    struct conv c = {
        .batch = n[BATCH],
        .in_channels = n[CHANNELS],
        .out_channels = n[FILTERS],
        .groups = n[GROUPS],
        /* A signal has no height to stride over. */
        .rows = axis_of(n[HEIGHT], n[KERNEL_HEIGHT], n[HEIGHT] > 1 ? n[STRIDE] : 1),
        .columns = axis_of(n[WIDTH], n[KERNEL_WIDTH], n[STRIDE]),
        .channels_last = !shape.words[1],
    };
    *job = (struct tuning_job){.call.prepared.promised = !shape.words[2], .shape = PREFIX};
    const pk_type *types = forms[shape.words[0]];
    conv_start(&job->call, &c, (pk_type[]){types[0], types[0], [CONV_Y] = types[1]});
    for (unsigned slot = 0; slot <= CONV_Y; slot++)
        if (tensor_span_bytes(&job->call, &job->call.operands[slot]) > (uint64_t)1 << 40)
            return FAIL(PK_ERROR_INVALID, "an operand would be over a terabyte");
    c = conv_of(&job->call);
    struct product product = conv_as_product(&c);
    job->flops = 2.0 * (double)(product.batch * product.m * product.n) * (double)product.k;
    for (size_t i = 0; i < NUMBERS; i++)
        TEXT_APPEND(job->shape, "%" PRIu64 ",", n[i]);
    TEXT_APPEND(job->shape, "%s,%s,%s", form_names[shape.words[0]], layouts[shape.words[1]],
                weights[shape.words[2]]);
    return PK_OK;
}

/* Larger sides never share a number with the small ones. */
static uint64_t side_bucket(uint64_t side)
{
    return side <= SMALL_SIDE ? side : max_u64(tuning_bucket(side), 2 * (uint64_t)SMALL_SIDE);
}

static void classify(const struct call *call, char name[CLASS_SIZE])
{
    const struct conv layer = conv_of(call), *c = &layer;
    snprintf(name, CLASS_SIZE, "conv.%s-%s.%s.%" PRIu64 "x%" PRIu64 "-s%" PRIu64 "x%" PRIu64,
             type_name(c->x->type), type_name(c->y->type), c->channels_last ? "nhwc" : "nchw",
             c->rows.kernel, c->columns.kernel, c->rows.in > 1 ? c->rows.stride : 1,
             c->columns.stride);
    text_append(name, CLASS_SIZE, ".%" PRIu64 "x%" PRIu64 "x%" PRIu64 ".%" PRIu64 "to%" PRIu64,
                tuning_bucket(c->batch), side_bucket(c->rows.out), side_bucket(c->columns.out),
                tuning_bucket(c->in_channels), tuning_bucket(c->out_channels));
    if (c->groups > 1)
        text_append(name, CLASS_SIZE, ".groups-%" PRIu64, tuning_bucket(c->groups));
    bool in_vectors = (c->in_channels | c->out_channels) % VECTOR_CHANNELS == 0;
    text_append(name, CLASS_SIZE, "%s%s%s", in_vectors ? "" : ".unaligned",
                c->rows.dilation > 1 || c->columns.dilation > 1 ? ".dilated" : "",
                c->call->prepared.promised || c->call->prepared.row ? "" : ".unprepared");
}

/* Both sizes of Winograd's tiles divide the image. */
static bool probe(const struct row *row, unsigned level, char shape[SHAPE_SIZE])
{
    bool pointwise = row->family < CONV_BASELINE;
    snprintf(shape, SHAPE_SIZE, PREFIX "%u,%s,%s,%s", 1U << level,
             pointwise ? "512,20,20,256,1,1" : "256,20,20,128,3,3", type_name(row->type),
             layouts[pointwise && !(row->layout & LAYOUT_TRANSPOSE_B)]);
    return level <= 7 && row->family < CONV_DEPTHWISE;
}

const struct op_tuning conv_tuning = {PREFIX, cases, make, classify, probe};
