/* A transformer's layer, with its nodes in the order in which llama.cpp or whisper.cpp has them. */
#ifndef PK_TEST_LAYER_H
#define PK_TEST_LAYER_H

#include <ggml-alloc.h>
#include <ggml-backend.h>

#define WIDTH 256
#define HEAD 32
#define KEY_WIDTH 64
#define CACHE_ROWS 64

struct layer_design {
    int tokens;
    bool is_whisper;    /* f16 weights with biases, a norm with a mean, and no gate */
    bool norms_heads;   /* as Qwen 3 and Gemma 3 do */
    bool keeps_queries; /* the program reads them, so they must stay in their place */
    bool is_watched;    /* it ends with a product, whose input the program reads */
    bool keeps_all;     /* so nothing can be fused away */
};

struct layer {
    struct ggml_context *stored, *nodes;
    ggml_backend_buffer_t weights;
    ggml_gallocr_t allocator;
    struct ggml_cgraph *graph;
    struct ggml_tensor *x, *positions, *rows[2], *mask, *caches[2];
    struct ggml_tensor *queries, *cached[2], *y;
};

/* False if there is no memory for it. Free it either way. */
bool layer_create(struct layer *layer, ggml_backend_t backend, struct layer_design design);
void layer_free(struct layer *layer);
/* Each step has other values, at a later position. */
void layer_set_inputs(const struct layer *layer, int step);

#endif
