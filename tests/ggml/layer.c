#include "layer.h"

#include <math.h>
#include <stdlib.h>

#define HIDDEN 512
#define MOST_TENSORS 256

static void fill(struct ggml_tensor *t, unsigned seed, float mean, float spread)
{
    int64_t count = ggml_nelements(t);
    float *values = malloc((size_t)count * sizeof *values);
    void *bytes = malloc(ggml_nbytes(t));
    for (int64_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = mean + spread * ((float)(seed >> 8) / 0x1p23F - 1);
    }
    ggml_quantize_chunk(t->type, values, bytes, 0, ggml_nrows(t), t->ne[0], NULL);
    ggml_backend_tensor_set(t, bytes, 0, ggml_nbytes(t));
    free(values);
    free(bytes);
}

static struct ggml_tensor *vector(const struct layer *l, int64_t count)
{
    return ggml_new_tensor_1d(l->stored, GGML_TYPE_F32, count);
}

static struct ggml_tensor *input(const struct layer *l, enum ggml_type type, int64_t columns,
                                 int64_t rows)
{
    struct ggml_tensor *t = ggml_new_tensor_2d(l->nodes, type, columns, rows);
    ggml_set_input(t);
    return t;
}

static struct ggml_tensor *norm(const struct layer *l, struct layer_design d, struct ggml_tensor *x)
{
    x = d.is_whisper ? ggml_norm(l->nodes, x, 1e-5F) : ggml_rms_norm(l->nodes, x, 1e-5F);
    x = ggml_mul(l->nodes, x, vector(l, x->ne[0]));
    return d.is_whisper ? ggml_add(l->nodes, x, vector(l, x->ne[0])) : x;
}

static struct ggml_tensor *project(const struct layer *l, struct layer_design d,
                                   struct ggml_tensor *x, enum ggml_type type, int64_t outputs)
{
    type = d.is_whisper ? GGML_TYPE_F16 : type;
    x = ggml_mul_mat(l->nodes, ggml_new_tensor_2d(l->stored, type, x->ne[0], outputs), x);
    return d.is_whisper ? ggml_add(l->nodes, x, vector(l, outputs)) : x;
}

static struct ggml_tensor *in_heads(const struct layer *l, struct layer_design d,
                                    struct ggml_tensor *x, bool turns)
{
    x = ggml_reshape_3d(l->nodes, x, HEAD, x->ne[0] / HEAD, d.tokens);
    if (turns && d.norms_heads)
        x = norm(l, d, x);
    return turns ? ggml_rope(l->nodes, x, l->positions, HEAD, GGML_ROPE_TYPE_NEOX) : x;
}

static struct ggml_tensor *attend(struct layer *l, struct layer_design d, struct ggml_tensor *x)
{
    struct ggml_context *c = l->nodes;
    l->queries = project(l, d, x, GGML_TYPE_Q4_K, WIDTH);
    struct ggml_tensor *q = in_heads(l, d, l->queries, true), *seen[2];
    l->cached[0] = in_heads(l, d, project(l, d, x, GGML_TYPE_Q4_K, KEY_WIDTH), true);
    l->cached[1] = in_heads(l, d, project(l, d, x, GGML_TYPE_Q6_K, KEY_WIDTH), false);
    ggml_build_forward_expand(l->graph, q);
    ggml_build_forward_expand(l->graph, l->cached[1]);
    ggml_build_forward_expand(l->graph, l->cached[0]);
    for (int i = 0; i < 2; i++) {
        struct ggml_tensor *cache = l->caches[i] =
            ggml_new_tensor_2d(l->stored, GGML_TYPE_F16, KEY_WIDTH, CACHE_ROWS);
        struct ggml_tensor *rows =
            ggml_view_2d(c, l->cached[i], KEY_WIDTH, d.tokens, l->cached[i]->nb[2], 0);
        ggml_build_forward_expand(l->graph, ggml_set_rows(c, cache, rows, l->rows[i]));
        seen[i] = ggml_view_3d(c, cache, HEAD, CACHE_ROWS, KEY_WIDTH / HEAD, cache->nb[1],
                               HEAD * cache->nb[0], 0);
    }
    x = ggml_flash_attn_ext(c, ggml_permute(c, q, 0, 2, 1, 3), seen[0], seen[1], l->mask, 0.1F, 0,
                            0);
    return project(l, d, ggml_reshape_2d(c, x, WIDTH, d.tokens), GGML_TYPE_Q8_0, WIDTH);
}

static struct ggml_tensor *feed_forward(const struct layer *l, struct layer_design d,
                                        struct ggml_tensor *x)
{
    struct ggml_tensor *up = project(l, d, x, GGML_TYPE_Q4_K, HIDDEN);
    x = d.is_whisper ? ggml_gelu(l->nodes, up)
                     : ggml_swiglu_split(l->nodes, project(l, d, x, GGML_TYPE_Q4_K, HIDDEN), up);
    return project(l, d, x, GGML_TYPE_Q6_K, WIDTH);
}

bool layer_create(struct layer *l, ggml_backend_t backend, struct layer_design d)
{
    struct ggml_init_params room = {MOST_TENSORS * ggml_tensor_overhead() + ggml_graph_overhead(),
                                    NULL, true};
    *l = (struct layer){.stored = ggml_init(room), .nodes = ggml_init(room)};
    l->graph = ggml_new_graph(l->nodes);
    l->x = input(l, GGML_TYPE_F32, WIDTH, d.tokens);
    l->positions = input(l, GGML_TYPE_I32, d.tokens, 1);
    l->rows[0] = input(l, GGML_TYPE_I64, d.tokens, 1);
    l->rows[1] = input(l, GGML_TYPE_I64, d.tokens, 1);
    l->mask = input(l, GGML_TYPE_F16, CACHE_ROWS, d.tokens);
    struct ggml_tensor *x = ggml_add(l->nodes, attend(l, d, norm(l, d, l->x)), l->x);
    /* In this order the sum takes the place of the residual, and in the other of the product. */
    struct ggml_tensor *added = feed_forward(l, d, norm(l, d, x));
    l->y = d.is_watched ? added : ggml_scale(l->nodes, ggml_add(l->nodes, x, added), 2);
    ggml_set_output(l->y);
    ggml_build_forward_expand(l->graph, l->y);
    if (d.keeps_queries)
        ggml_set_output(l->queries);
    for (int i = 0; d.keeps_all && i < ggml_graph_n_nodes(l->graph); i++)
        ggml_set_output(ggml_graph_node(l->graph, i));

    l->weights = ggml_backend_alloc_ctx_tensors(l->stored, backend);
    l->allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend));
    if (!l->weights || !ggml_gallocr_alloc_graph(l->allocator, l->graph))
        return false;
    unsigned seed = 0;
    for (struct ggml_tensor *t = ggml_get_first_tensor(l->stored); t;
         t = ggml_get_next_tensor(l->stored, t))
        fill(t, ++seed, ggml_is_vector(t) ? 0.8F : 0, ggml_is_vector(t) ? 0.5F : 0.1F);
    return true;
}

void layer_free(struct layer *l)
{
    ggml_gallocr_free(l->allocator);
    ggml_backend_buffer_free(l->weights);
    ggml_free(l->nodes);
    ggml_free(l->stored);
}

void layer_set_inputs(const struct layer *l, int step)
{
    fill(l->x, 1000 + (unsigned)step, 0, 2);
    for (int32_t token = 0; token < l->x->ne[1]; token++) {
        int32_t position = step + token;
        int64_t row = position;
        ggml_fp16_t mask[CACHE_ROWS];
        for (int i = 0; i < CACHE_ROWS; i++)
            mask[i] = ggml_fp32_to_fp16(i <= position ? 0 : -INFINITY);
        ggml_backend_tensor_set(l->positions, &position, token * sizeof position, sizeof position);
        ggml_backend_tensor_set(l->rows[0], &row, token * sizeof row, sizeof row);
        ggml_backend_tensor_set(l->rows[1], &row, token * sizeof row, sizeof row);
        ggml_backend_tensor_set(l->mask, mask, token * sizeof mask, sizeof mask);
    }
}
