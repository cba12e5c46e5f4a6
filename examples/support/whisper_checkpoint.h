/* The encoder's part of a Whisper checkpoint, as Hugging Face stores it. */
#ifndef EXAMPLES_WHISPER_CHECKPOINT_H
#define EXAMPLES_WHISPER_CHECKPOINT_H

#include "safetensors.h"

#define HEAD_WIDTH 64
#define NO_LAYER (-1)

struct checkpoint {
    struct safetensors file;
    const char *prefix;
    uint64_t mels, positions, width, mlp_width;
    int layers;
};

struct checkpoint checkpoint_open(const char *path);
void checkpoint_close(struct checkpoint *model);

/* Reads "layers.LAYER.MODULE.PARAMETER", or with NO_LAYER "MODULE.PARAMETER", as
 * safetensors_read() does. */
pk_tensor checkpoint_read(struct checkpoint *model, int layer, const char *module,
                          const char *parameter, struct shape shape);

#endif
