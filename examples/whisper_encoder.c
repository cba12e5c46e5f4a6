/* Whisper's encoder: two convolutions, and then transformer layers.
 *
 * Loading turns each step into a descriptor that has its operands and its plan, so encode() only
 * queues them. Nothing leaves the device between the input and the output. */
#include <portkern.h>

#include "support/arrays.h"
#include "support/card.h"
#include "support/fail.h"
#include "support/options.h"
#include "support/timing.h"
#include "support/whisper_checkpoint.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: whisper_encoder MODEL.safetensors MEL.npy -o OUT.npy [--f16] [--repeat N] [--profile]\n"
    "Runs the encoder of a Whisper checkpoint from Hugging Face on a log-mel spectrogram.\n"
    "MEL.npy is (mels, 3000), and OUT.npy is (1500, width).\n"
    "  --f16       multiply in f16; sums and the residual stream stay in f32\n"
    "  --repeat N  print the median time of N passes\n"
    "  --profile   print the time of each kind of step\n"
    "PORTKERN_BACKEND and PORTKERN_DEVICE choose where it runs.\n";

struct layer {
    pk_normalize_desc attention_norm, mlp_norm;
    pk_gemm_desc qkv, projection, up, down;
};

struct encoder {
    struct card *card;
    struct checkpoint *model;
    pk_type type; /* of the inputs of products */

    pk_tensor mel, frames, position_table;
    pk_tensor stream; /* the residual stream, and at the end the output */
    pk_conv_desc conv1, conv2;
    /* The same in every layer: one call in f16, and three in f32. */
    pk_attention_desc attention;
    pk_gemm_desc scores, mix;
    pk_softmax_desc softmax;
    struct layer *layers;
    pk_normalize_desc final_norm;
};

static void encode(const void *network)
{
    const struct encoder *e = network;
    pk_queue *q = e->card->queue;
    step(q, "transpose", pk_convert(q, e->frames, pk_transposed(e->mel, 0, 1)));
    step(q, "conv", pk_conv(q, &e->conv1));
    step(q, "conv", pk_conv(q, &e->conv2));
    step(q, "positions", pk_add(q, e->stream, e->stream, e->position_table));
    for (int i = 0; i < e->model->layers; i++) {
        const struct layer *layer = &e->layers[i];
        step(q, "normalize", pk_normalize(q, &layer->attention_norm));
        step(q, "qkv", pk_gemm(q, &layer->qkv));
        if (e->type == PK_TYPE_F16) {
            step(q, "attention", pk_attention(q, &e->attention));
        } else {
            step(q, "scores", pk_gemm(q, &e->scores));
            step(q, "softmax", pk_softmax(q, &e->softmax));
            step(q, "mix", pk_gemm(q, &e->mix));
        }
        step(q, "projection", pk_gemm(q, &layer->projection));
        step(q, "normalize", pk_normalize(q, &layer->mlp_norm));
        step(q, "mlp-up", pk_gemm(q, &layer->up));
        step(q, "mlp-down", pk_gemm(q, &layer->down));
    }
    step(q, "normalize", pk_normalize(q, &e->final_norm));
}

static pk_tensor load_floats(struct encoder *e, int layer, const char *module,
                             const char *parameter, struct shape shape)
{
    pk_tensor stored = checkpoint_read(e->model, layer, module, parameter, shape);
    return card_copy(e->card, PK_TYPE_F32, stored);
}

/* y = the layer norm of the stream. */
static pk_normalize_desc load_norm(struct encoder *e, int layer, const char *module, pk_tensor y)
{
    pk_normalize_desc norm = PK_NORMALIZE_DESC_INIT;
    norm.x = e->stream;
    norm.scale = load_floats(e, layer, module, "weight", SHAPE(e->model->width));
    norm.bias = load_floats(e, layer, module, "bias", SHAPE(e->model->width));
    norm.y = y;
    return norm;
}

/* y = GELU(x * w + bias), along time, which is the first axis of x and y. */
static pk_conv_desc load_conv(struct encoder *e, const char *module, pk_tensor x, pk_tensor y)
{
    uint64_t in = x.shape[1], out = y.shape[1];
    pk_tensor stored = checkpoint_read(e->model, NO_LAYER, module, "weight", SHAPE(out, in, 3));
    void *weights = allocate(out * 3 * in, pk_type_size(e->type));
    pk_tensor w = PK_DENSE(pk_typed(pk_host(weights), e->type), out, 3, in);
    check(pk_convert(e->card->queue, w, pk_transposed(stored, 1, 2)));

    pk_conv_desc conv = PK_CONV_DESC_INIT;
    conv.flags = PK_CHANNELS_LAST | PK_PREPARE_W;
    conv.batch = conv.height = conv.kernel_height = 1;
    conv.width = x.shape[0];
    conv.kernel_width = 3;
    conv.stride_width = x.shape[0] / y.shape[0];
    conv.pad_left = conv.pad_right = 1;
    conv.in_channels = in;
    conv.out_channels = out;
    conv.x = x.data;
    conv.w = w.data;
    conv.y = y.data;
    conv.bias = load_floats(e, NO_LAYER, module, "bias", SHAPE(out)).data;
    conv.activation = PK_ACTIVATION_GELU;
    conv = card_plan_conv(e->card, conv);
    free(weights);
    return conv;
}

/* y = activation(x W^T + bias), where W stacks the modules' weights. The stream is added to. */
static pk_gemm_desc load_linear(struct encoder *e, int layer, const char *const *modules,
                                uint64_t count, pk_tensor x, pk_tensor y, pk_activation activation)
{
    pk_queue *q = e->card->queue;
    uint64_t in = x.shape[1], out = y.shape[1], each = out / count;
    void *weights = allocate(out * in, pk_type_size(e->type));
    pk_tensor w = PK_DENSE(pk_typed(pk_host(weights), e->type), out, in);
    pk_tensor bias = card_tensor(e->card, PK_TYPE_F32, SHAPE(out));
    check(pk_fill(q, bias, 0));
    for (uint64_t i = 0; i < count; i++) {
        check(pk_convert(q, pk_sliced(w, 0, i * each, each),
                         checkpoint_read(e->model, layer, modules[i], "weight", SHAPE(each, in))));
        if (!strstr(modules[i], "k_proj")) /* which has no bias */
            check(pk_convert(q, pk_sliced(bias, 0, i * each, each),
                             checkpoint_read(e->model, layer, modules[i], "bias", SHAPE(each))));
    }

    pk_gemm_desc gemm = PK_GEMM_DESC_INIT;
    gemm.flags = PK_PREPARE_B;
    gemm.m = x.shape[0];
    gemm.n = out;
    gemm.k = in;
    gemm.a = x.data;
    gemm.b = w.data;
    gemm.transpose_b = 1;
    gemm.c = y.data;
    gemm.beta = y.data.buffer == e->stream.data.buffer;
    gemm.bias = bias.data;
    gemm.activation = activation;
    gemm = card_plan_gemm(e->card, gemm);
    free(weights);
    return gemm;
}

/* Each row of `qkv` is a query, a key and a value, and each of those is its heads side by side.
 * This views one of the three, or the mixed values, as (1, heads, positions, HEAD_WIDTH). */
static pk_tensor as_heads(const struct encoder *e, pk_tensor rows, uint64_t part)
{
    uint64_t width = e->model->width;
    return (pk_tensor){.data = pk_sliced(rows, 1, part * width, width).data,
                       .rank = 4,
                       .shape = {1, width / HEAD_WIDTH, e->model->positions, HEAD_WIDTH},
                       .strides = {0, HEAD_WIDTH, rows.strides[0], 1}};
}

static void describe_attention(struct encoder *e, pk_tensor qkv, pk_tensor mixed)
{
    e->attention = (pk_attention_desc)PK_ATTENTION_DESC_INIT;
    e->attention.q = as_heads(e, qkv, 0);
    e->attention.k = as_heads(e, qkv, 1);
    e->attention.v = as_heads(e, qkv, 2);
    e->attention.y = as_heads(e, mixed, 0);
    /* It has no plan, so its kernels are compiled by a first call. */
    check(pk_attention(e->card->queue, &e->attention));
}

/* Without the matrix units, two large products are faster than pk_attention(). The heads are their
 * batch. */
static void plan_attention_in_steps(struct encoder *e, pk_tensor qkv, pk_tensor mixed)
{
    uint64_t queries = mixed.shape[0], keys = qkv.shape[0];
    uint64_t width = e->model->width, heads = width / HEAD_WIDTH;
    pk_tensor scores = card_tensor(e->card, e->type, SHAPE(heads, queries, keys));

    pk_gemm_desc gemm = PK_GEMM_DESC_INIT; /* scores = Q K^T / sqrt(HEAD_WIDTH) */
    gemm.batch = heads;
    gemm.m = queries;
    gemm.n = keys;
    gemm.k = HEAD_WIDTH;
    gemm.alpha = 1 / sqrt(HEAD_WIDTH);
    gemm.a = qkv.data;
    gemm.b = pk_sliced(qkv, 1, width, width).data;
    gemm.transpose_b = 1;
    gemm.lda = gemm.ldb = 3 * width;
    gemm.stride_a = gemm.stride_b = HEAD_WIDTH;
    gemm.c = scores.data;
    gemm.stride_c = queries * keys;
    e->scores = card_plan_gemm(e->card, gemm);

    /* This leaves out the keys that are padding, whose scores stay 0. */
    e->softmax = (pk_softmax_desc)PK_SOFTMAX_DESC_INIT;
    e->softmax.x = e->softmax.y = pk_sliced(scores, 2, 0, queries);

    gemm = (pk_gemm_desc)PK_GEMM_DESC_INIT; /* mixed = scores V */
    gemm.batch = heads;
    gemm.m = queries;
    gemm.n = HEAD_WIDTH;
    gemm.k = keys;
    gemm.a = scores.data;
    gemm.stride_a = queries * keys;
    gemm.b = pk_sliced(qkv, 1, 2 * width, width).data;
    gemm.ldb = 3 * width;
    gemm.c = mixed.data;
    gemm.ldc = width;
    gemm.stride_b = gemm.stride_c = HEAD_WIDTH;
    e->mix = card_plan_gemm(e->card, gemm);
}

static void load_layers(struct encoder *e)
{
    static const char *const qkv_names[] = {"self_attn.q_proj", "self_attn.k_proj",
                                            "self_attn.v_proj"};
    static const char *const projection = "self_attn.out_proj", *const up = "fc1",
                             *const down = "fc2";
    uint64_t positions = e->model->positions, width = e->model->width;
    /* Keys of zeros make each row of scores whole 16-byte vectors, which kernels read in place. */
    uint64_t vector = 16 / pk_type_size(e->type), keys = (positions + vector - 1) / vector * vector;
    pk_tensor normed = card_tensor(e->card, e->type, SHAPE(positions, width));
    pk_tensor qkv = card_tensor(e->card, e->type, SHAPE(keys, 3 * width));
    pk_tensor mixed = card_tensor(e->card, e->type, SHAPE(positions, width));
    pk_tensor hidden = card_tensor(e->card, e->type, SHAPE(positions, e->model->mlp_width));
    check(pk_fill(e->card->queue, qkv, 0));
    (e->type == PK_TYPE_F16 ? describe_attention : plan_attention_in_steps)(e, qkv, mixed);

    e->layers = allocate((size_t)e->model->layers, sizeof *e->layers);
    for (int i = 0; i < e->model->layers; i++) {
        struct layer *layer = &e->layers[i];
        layer->attention_norm = load_norm(e, i, "self_attn_layer_norm", normed);
        layer->qkv = load_linear(e, i, qkv_names, 3, normed, qkv, PK_ACTIVATION_NONE);
        layer->projection = load_linear(e, i, &projection, 1, mixed, e->stream, PK_ACTIVATION_NONE);
        layer->mlp_norm = load_norm(e, i, "final_layer_norm", normed);
        layer->up = load_linear(e, i, &up, 1, normed, hidden, PK_ACTIVATION_GELU);
        layer->down = load_linear(e, i, &down, 1, hidden, e->stream, PK_ACTIVATION_NONE);
    }
}

static void load(struct encoder *e)
{
    uint64_t mels = e->model->mels, positions = e->model->positions, width = e->model->width;
    check(pk_plan_tensors(e->card->ctx, PK_OP_ELEMENTWISE | PK_OP_NORMALIZE | PK_OP_SOFTMAX));
    e->mel = card_tensor(e->card, PK_TYPE_F32, SHAPE(mels, 2 * positions));
    e->frames = card_tensor(e->card, e->type, SHAPE(2 * positions, mels));
    pk_tensor widened = card_tensor(e->card, e->type, SHAPE(2 * positions, width));
    e->stream = card_tensor(e->card, PK_TYPE_F32, SHAPE(positions, width));

    e->conv1 = load_conv(e, "conv1", e->frames, widened);
    e->conv2 = load_conv(e, "conv2", widened, e->stream);
    e->position_table =
        load_floats(e, NO_LAYER, "embed_positions", "weight", SHAPE(positions, width));
    load_layers(e);
    e->final_norm = load_norm(e, NO_LAYER, "layer_norm", e->stream);
    card_ready(e->card);
}

static void save_output(const struct encoder *e, const struct output *file)
{
    uint64_t count = e->model->positions * e->model->width;
    float *output = allocate(count, sizeof *output);
    check(pk_copy(e->card->queue, pk_host(output), e->stream.data, count * sizeof *output));
    for (uint64_t i = 0; i < count; i++)
        if (!isfinite(output[i]))
            fail(EXIT_WRONG_RESULT, "%s: the output is not finite: weights are damaged%s",
                 e->model->file.input.path, e->type == PK_TYPE_F16 ? ", or overflow f16" : "");
    write_floats(file, output, SHAPE(e->model->positions, e->model->width));
    free(output);
}

int main(int argc, char **argv)
{
    int helper_status = pk_helper_main(argc, argv);
    if (helper_status >= 0)
        return helper_status;

    const char *model_path = NULL, *mel_path = NULL;
    struct output output = {0};
    bool f16 = false, profile = false;
    uint64_t repeats = 0;
    const struct option options[] = {
        {"MODEL.safetensors", .text = &model_path, .required = true},
        {"MEL.npy", .text = &mel_path, .required = true},
        {"-o", .text = &output.path, .required = true},
        {"--f16", .flag = &f16},
        {"--repeat", .number = &repeats, .least = 1, .most = MOST_REPEATS},
        {"--profile", .flag = &profile},
        {0},
    };
    options_parse(argv, options, usage);
    struct checkpoint model = checkpoint_open(model_path);
    uint64_t frames = 2 * model.positions;
    float *mel = read_matrix(mel_path, model.mels, frames);
    prepare_output(&output, model_path, mel_path);

    struct card card = card_open();
    struct encoder e = {.card = &card, .model = &model, .type = f16 ? PK_TYPE_F16 : PK_TYPE_F32};
    load(&e);

    check(pk_copy(card.queue, e.mel.data, pk_host(mel), model.mels * frames * sizeof *mel));
    encode(&e);
    /* Timed passes write the output again, so it is theirs that is saved. */
    struct timing *timing = timing_measure(card.queue, encode, &e, repeats, profile);
    save_output(&e, &output);
    timing_print(timing);

    timing_free(timing);
    free(e.layers);
    free(mel);
    card_close(&card);
    checkpoint_close(&model);
    return 0;
}
