/* Layers of published networks, as cases. Every other layer is in the half on which the estimates
 * in the library's table were fitted. The rest only judges them, so never tune for it. */
#include "operation.h"

#include "base/text.h"

struct layer {
    const char *name;  /* the network, the layer, and its tokens or images if those vary */
    const char *shape; /* as for --shape, without a type */
};

/* M, N, K, batch */
static const struct layer products[] = {
    {"llama3-8b-qkv-2", "2,6144,4096"},
    {"llama3-8b-down-4", "4,4096,14336"},
    {"llama3-8b-up-16", "16,14336,4096"},
    {"mistral-7b-out-8", "8,4096,4096"},
    {"qwen2-7b-down-32", "32,3584,18944"},
    {"gemma2-9b-up-24", "24,14336,3584"},
    {"phi3-mini-qkv-64", "64,9216,3072"},
    {"llama2-13b-out-48", "48,5120,5120"},
    {"llama3-8b-out-128", "128,4096,4096"},
    {"qwen2-1.5b-up-256", "256,8960,1536"},
    {"llama3-8b-qkv-1024", "1024,6144,4096"},
    {"llama2-7b-down-512", "512,4096,11008"},
    {"llama3-1b-up-2048", "2048,8192,2048"},
    {"gemma2-2b-down-2048", "2048,2304,9216"},
    {"gpt2-vocabulary-8", "8,50257,768"},
    {"whisper-large-vocabulary-5", "5,51866,1280"},
    {"gpt2-up-1024", "1024,3072,768,nn"},
    {"gpt2-medium-down-1024", "1024,1024,4096,nn"},
    {"bert-base-qkv-4096", "4096,2304,768"},
    {"bert-large-down-3072", "3072,1024,4096"},
    {"minilm-up-128", "128,1536,384"},
    {"bert-base-out-128", "128,768,768"},
    {"mixtral-router-512", "512,8,4096"},
    {"lora-rank-16-2048", "2048,16,4096"},
    {"t5-base-down-512", "512,768,3072"},
    {"t5-xxl-up-77", "77,10240,4096"},
    {"whisper-large-up", "1500,5120,1280"},
    {"whisper-medium-out", "1500,1024,1024"},
    {"whisper-tiny-up", "1500,1536,384"},
    {"whisper-base-down", "1500,512,2048"},
    {"wav2vec2-large-up-499", "499,4096,1024"},
    {"conformer-large-up-250", "250,2048,512"},
    {"whisper-small-decoder-up-5", "5,3072,768"},
    {"whisper-base-decoder-out-1", "1,512,512"},
    {"vit-base-up-6304", "6304,3072,768"},
    {"vit-large-qkv-4616", "4616,3072,1024"},
    {"swin-tiny-qkv-50176", "50176,288,96"},
    {"convnext-tiny-down-25088", "25088,192,768"},
    {"resnet50-classifier-32", "32,1000,2048"},
    {"vgg16-fc6-16", "16,4096,25088"},
    {"style-gram-64", "64,64,262144"},
    {"style-gram-128", "128,128,65536"},
    {"bert-base-scores", "128,128,64,384"},
    {"bert-large-values", "384,64,384,128,nn"},
    {"swin-tiny-scores", "49,49,32,3072"},
    {"swin-v2-values", "64,32,64,4096,nn"},
    {"timesformer-time-scores", "8,8,64,9408"},
    {"animatediff-time-scores", "16,16,40,16384"},
    {"sd15-geglu-8192", "8192,2560,320"},
    {"sdxl-down-2048", "2048,1280,5120"},
    {"sd15-text-keys-154", "154,1280,768"},
    {"dit-xl-modulation-2", "2,6912,1152"},
    {"flux-out-4608", "4608,3072,3072"},
    {"dit-xl-qkv-2048", "2048,3456,1152"},
    {"leela-bt4-up-4096", "4096,1536,1024"},
    {"alphazero-value-256", "256,256,361"},
};

/* N, C, H, W, K, R, S, stride, groups, dilation */
static const struct layer convolutions[] = {
    {"resnet50-stage3", "32,256,14,14,256,3,3"},
    {"resnet50-stage2", "32,128,28,28,128,3,3"},
    {"resnet50-stage4", "32,512,7,7,512,3,3"},
    {"resnet18-stage4-single", "1,512,7,7,512,3,3"},
    {"resnet50-down2", "32,128,56,56,128,3,3,2"},
    {"resnet50-down4", "32,512,14,14,512,3,3,2"},
    {"resnet50-expand3", "32,256,14,14,1024,1,1"},
    {"resnet50-reduce4", "32,2048,7,7,512,1,1"},
    {"resnet50-shortcut3", "32,512,28,28,1024,1,1,2"},
    {"resnet50-expand1", "32,64,56,56,256,1,1"},
    {"vgg16-conv1", "8,3,224,224,64,3,3"},
    {"alexnet-conv1", "32,3,224,224,64,11,11,4"},
    {"vgg16-conv3", "8,256,56,56,256,3,3"},
    {"vgg16-conv2", "8,128,112,112,128,3,3"},
    {"alexnet-conv2", "32,64,27,27,192,5,5"},
    {"inception3-1x7", "32,160,17,17,160,1,7"},
    {"densenet121-growth", "32,128,28,28,32,3,3"},
    {"cifar-resnet-8x8", "128,64,8,8,64,3,3"},
    {"resnext50-stage1", "32,128,56,56,128,3,3,1,32"},
    {"resnext50-stage2", "32,256,28,28,256,3,3,1,32"},
    {"resnext50-stage4", "32,1024,7,7,1024,3,3,1,32"},
    {"regnetx-800mf-stage3", "32,288,14,14,288,3,3,1,18"},
    {"mobilenet2-depthwise-down", "32,96,112,112,96,3,3,2,96"},
    {"mobilenet2-depthwise", "32,384,14,14,384,3,3,1,384"},
    {"convnext-tiny-stage1", "32,96,56,56,96,7,7,1,96"},
    {"efficientnet-b0-5x5", "32,240,28,28,240,5,5,1,240"},
    {"replknet-31x31", "8,128,56,56,128,31,31,1,128"},
    {"convnext-base-stage3", "32,512,14,14,512,7,7,1,512"},
    {"mobilenet2-expand", "32,24,56,56,144,1,1"},
    {"mobilenet2-stem", "32,3,224,224,32,3,3,2"},
    {"deeplab3-aspp-12", "2,2048,33,33,256,3,3,1,1,12"},
    {"deeplab3-stage4", "2,512,65,65,512,3,3,1,1,4"},
    {"yolov8s-down", "1,64,160,160,128,3,3,2"},
    {"yolov8s-bottleneck", "1,128,40,40,128,3,3"},
    {"esrgan-last-720p", "1,64,720,1280,3,3,3"},
    {"sd-vae-last", "1,128,512,512,3,3,3"},
    {"esrgan-dense", "1,160,256,256,32,3,3"},
    {"dncnn-1080p", "1,64,1080,1920,64,3,3"},
    {"sd15-unet-64", "2,320,64,64,320,3,3"},
    {"sd15-unet-32", "2,640,32,32,640,3,3"},
    {"sd15-unet-8", "2,1280,8,8,1280,3,3"},
    {"sd15-unet-up-16", "2,2560,16,16,1280,3,3"},
    {"sd-vae-512", "1,128,512,512,128,3,3"},
    {"sd-vae-128", "1,512,128,128,512,3,3"},
    {"sd15-unet-last", "2,320,64,64,4,3,3"},
    {"sd15-unet-first", "2,4,64,64,320,3,3"},
    {"whisper-large-conv1", "1,128,1,3000,1280,1,3"},
    {"wav2vec2-features", "1,512,1,16000,512,1,3,2"},
    {"hifigan-dilated", "1,128,1,32768,128,1,7,1,1,3"},
    {"hifigan-wide", "1,64,1,65536,64,1,11,1,1,5"},
    {"conformer-depthwise", "16,512,1,250,512,1,31,1,512"},
    {"wav2vec2-positions", "1,768,1,499,768,1,128,1,16"},
    {"katago-b18-inner", "64,192,19,19,192,3,3"},
    {"katago-b28-bottleneck", "64,512,19,19,256,1,1"},
    {"alphazero-chess", "256,256,8,8,256,3,3"},
    {"muzero-atari", "64,256,6,6,256,3,3"},
};

static pk_status add_layers(struct run_options *options, const struct bench_op *op,
                            const char *type, const struct layer *layers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct bench_case c = {op, .flags = CASE_MODEL};
        char shape[LONGEST_SHAPE] = "";
        TEXT_APPEND(c.name, "models.%s.%s.%s.%s", op->name, type, i % 2 ? "judged" : "tuned",
                    layers[i].name);
        TEXT_APPEND(shape, "%s,%s", layers[i].shape, type);
        TRY(shape_read(&op->syntax, shape, &c.shape));
        TRY(add_case(options, &c));
    }
    return PK_OK;
}

pk_status add_model_cases(struct run_options *options)
{
    TRY(add_layers(options, &gemm_bench, "f32", products, COUNT_OF(products)));
    TRY(add_layers(options, &gemm_bench, "f16", products, COUNT_OF(products)));
    TRY(add_layers(options, &conv_bench, "f32", convolutions, COUNT_OF(convolutions)));
    return add_layers(options, &conv_bench, "f16", convolutions, COUNT_OF(convolutions));
}
