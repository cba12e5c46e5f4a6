/* A .safetensors file: the length of a JSON header, that header, and the tensors that it lists. */
#ifndef EXAMPLES_SAFETENSORS_H
#define EXAMPLES_SAFETENSORS_H

#include "files.h"
#include "shape.h"

#include <cjson/cJSON.h>

struct safetensors {
    struct input input;
    cJSON *tensors; /* the header's entries, by name */
    uint64_t data_start;
    void *last_read;
};

/* Reads and checks the header. */
struct safetensors safetensors_open(const char *path);
void safetensors_close(struct safetensors *file);

/* The shape of a tensor that must have this rank, and no extent of 0. */
struct shape safetensors_shape(const struct safetensors *file, const char *name, uint32_t rank);

/* A tensor that must have this shape, in host memory and in its stored type. It lasts until the
 * next one is read. */
pk_tensor safetensors_read(struct safetensors *file, const char *name, struct shape shape);

#endif
