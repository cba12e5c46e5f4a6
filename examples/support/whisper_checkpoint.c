#include "whisper_checkpoint.h"

#include "fail.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct name {
    char text[128];
};

static struct name full_name(const struct checkpoint *model, int layer, const char *module,
                             const char *parameter)
{
    struct name name;
    if (layer == NO_LAYER)
        snprintf(name.text, sizeof name.text, "%s%s.%s", model->prefix, module, parameter);
    else
        snprintf(name.text, sizeof name.text, "%slayers.%d.%s.%s", model->prefix, layer, module,
                 parameter);
    return name;
}

/* What follows the prefix, or NULL if the text does not begin with it. */
static const char *after(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* WhisperForConditionalGeneration writes the first, and WhisperModel the second. */
static const char *find_prefix(const struct safetensors *file)
{
    static const char *const prefixes[] = {"model.encoder.", "encoder."};
    const cJSON *tensor;
    for (size_t i = 0; i < 2; i++)
        cJSON_ArrayForEach(tensor, file->tensors)
            if (after(tensor->string, prefixes[i]))
                return prefixes[i];
    fail_file(file->input.path, "is not a Whisper checkpoint: no tensor begins with %s or %s",
              prefixes[0], prefixes[1]);
}

/* Goes by the highest number, so that a layer that is absent before it is missed. */
static int count_layers(const struct checkpoint *model)
{
    long most = cJSON_GetArraySize(model->file.tensors), highest = 0;
    const cJSON *tensor;
    cJSON_ArrayForEach(tensor, model->file.tensors) {
        const char *number = after(after(tensor->string, model->prefix), "layers.");
        long layer = number ? strtol(number, NULL, 10) : 0;
        highest = layer > highest ? layer : highest;
    }
    return (int)(highest < most ? highest + 1 : most);
}

static struct shape weight_shape(const struct checkpoint *model, int layer, const char *module,
                                 uint32_t rank)
{
    return safetensors_shape(&model->file, full_name(model, layer, module, "weight").text, rank);
}

struct checkpoint checkpoint_open(const char *path)
{
    struct checkpoint model = {.file = safetensors_open(path)};
    model.prefix = find_prefix(&model.file);
    struct shape first_conv = weight_shape(&model, NO_LAYER, "conv1", 3);
    model.width = first_conv.extents[0];
    model.mels = first_conv.extents[1];
    model.positions = weight_shape(&model, NO_LAYER, "embed_positions", 2).extents[0];
    model.mlp_width = weight_shape(&model, 0, "fc1", 2).extents[0];
    model.layers = count_layers(&model);
    if (model.width % HEAD_WIDTH)
        fail_file(path, "its width of %" PRIu64 " is not a whole number of heads of %d",
                  model.width, HEAD_WIDTH);
    return model;
}

void checkpoint_close(struct checkpoint *model)
{
    safetensors_close(&model->file);
}

pk_tensor checkpoint_read(struct checkpoint *model, int layer, const char *module,
                          const char *parameter, struct shape shape)
{
    return safetensors_read(&model->file, full_name(model, layer, module, parameter).text, shape);
}
