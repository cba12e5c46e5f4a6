/* A program that uses ggml. It loads the plug-in that GGML_BACKEND_PATH names, lists its devices,
 * and takes the steps on its command line with the last of them. test_plug_in.py judges what it
 * prints.
 *
 *     layer:TOKENS:FEATURES   runs a layer three times, fused and not. The features are letters:
 *                             w for Whisper's, h for norms of heads, q to keep the queries,
 *                             i to read the last product's input
 *     bytes                   sets, clears and copies bytes
 *     allocate:MIB            prints whether it could, and the free memory meanwhile */
#include "layer.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS 3 /* call by call, recorded, and replayed */
#define MIB (1U << 20)

/* This takes the place of ggml's own, so that one version can pose as another. */
__attribute__((visibility("default"))) const char *ggml_version(void)
{
    const char *(*own)(void) = NULL;
    *(void **)&own = dlsym(dlopen("libggml-base.so.0", RTLD_NOW), "ggml_version");
    return getenv("POSE_AS_GGML") ? getenv("POSE_AS_GGML") : own();
}

static float *read_floats(const struct ggml_tensor *t)
{
    float *values = malloc(ggml_nbytes(t));
    ggml_backend_tensor_get(t, values, 0, ggml_nbytes(t));
    return values;
}

/* Relative, in the L2 norm. */
static double difference(const struct ggml_tensor *found, const struct ggml_tensor *right)
{
    float *a = read_floats(found), *b = read_floats(right);
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < ggml_nelements(right); i++) {
        errors += pow(a[i] - b[i], 2);
        squares += pow(b[i], 2);
    }
    free(a);
    free(b);
    return sqrt(errors / squares);
}

/* Both layers write their two caches in one call, so those are held against the nodes. */
static int count_wrongly_cached(const struct layer *plain, int step)
{
    int wrong = 0;
    for (int i = 0; i < 2; i++) {
        ggml_fp16_t cache[CACHE_ROWS * KEY_WIDTH];
        ggml_backend_tensor_get(plain->caches[i], cache, 0, sizeof cache);
        float *right = read_floats(plain->cached[i]);
        for (int j = 0; j < ggml_nelements(plain->cached[i]); j++)
            wrong += cache[step * KEY_WIDTH + j] != ggml_fp32_to_fp16(right[j]);
        free(right);
    }
    return wrong;
}

static void run_layers(ggml_backend_t backend, struct layer_design design)
{
    struct layer fused, plain;
    bool fits = layer_create(&fused, backend, design);
    design.keeps_all = true;
    fits &= layer_create(&plain, backend, design);
    for (int step = 0; fits && step < STEPS; step++) {
        layer_set_inputs(&fused, step);
        layer_set_inputs(&plain, step);
        enum ggml_status first = ggml_backend_graph_compute(backend, fused.graph);
        enum ggml_status second = ggml_backend_graph_compute(backend, plain.graph);
        double error = difference(fused.y, plain.y);
        if (design.keeps_queries)
            error += difference(fused.queries, plain.queries);
        if (design.is_watched)
            error += difference(fused.y->src[1], plain.y->src[1]);
        printf("step|%d|%d|%g|%d\n", first, second, error, count_wrongly_cached(&plain, step));
    }
    layer_free(&fused);
    layer_free(&plain);
}

static void move_bytes(ggml_backend_dev_t device, ggml_backend_dev_t other)
{
    enum {
        SIZE = 3 * MIB + 5
    };
    struct ggml_context *c =
        ggml_init((struct ggml_init_params){3 * ggml_tensor_overhead(), NULL, true});
    ggml_backend_buffer_type_t types[] = {ggml_backend_dev_buffer_type(device),
                                          ggml_backend_dev_buffer_type(other),
                                          ggml_backend_dev_host_buffer_type(other)};
    ggml_backend_buffer_t buffers[3];
    struct ggml_tensor *tensors[3];
    for (int i = 0; i < 3; i++) {
        tensors[i] = ggml_new_tensor_1d(c, GGML_TYPE_I8, SIZE);
        buffers[i] = ggml_backend_buft_alloc_buffer(types[i], SIZE);
        ggml_backend_tensor_alloc(buffers[i], tensors[i], ggml_backend_buffer_get_base(buffers[i]));
    }
    unsigned char *right = memset(malloc(SIZE), 0xFE, SIZE);
    ggml_backend_buffer_clear(buffers[0], 0xFE);
    ggml_backend_tensor_memset(tensors[0], 7, 3, 10001);
    memset(right + 3, 7, 10001);
    /* More than the plug-in queues without a wait. */
    for (size_t at = 20000, size = 99999; at + size < SIZE; at += size + 1)
        ggml_backend_tensor_set(tensors[0], memset(right + at, (int)at, size), at, size);
    ggml_backend_tensor_copy(tensors[0], tensors[1]);
    ggml_backend_tensor_copy(tensors[1], tensors[2]);
    printf("bytes|%s\n", memcmp(tensors[2]->data, right, SIZE) == 0 ? "right" : "wrong");
    for (int i = 0; i < 3; i++)
        ggml_backend_buffer_free(buffers[i]);
    free(right);
    ggml_free(c);
}

static void allocate(ggml_backend_dev_t device, size_t bytes)
{
    ggml_backend_buffer_t buffer =
        ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(device), bytes);
    size_t left = 0, all = 0;
    ggml_backend_dev_memory(device, &left, &all);
    printf("allocate|%s|%zu\n", buffer ? "yes" : "no", left / MIB);
    ggml_backend_buffer_free(buffer);
}

static void take_step(ggml_backend_reg_t registry, const char *step)
{
    ggml_backend_dev_t device =
        ggml_backend_reg_dev_get(registry, ggml_backend_reg_dev_count(registry) - 1);
    char *features = NULL;
    long number = strchr(step, ':') ? strtol(strchr(step, ':') + 1, &features, 10) : 0;
    if (!features) {
        move_bytes(device, ggml_backend_reg_dev_get(registry, 0));
    } else if (step[0] == 'a') {
        allocate(device, (size_t)number * MIB);
    } else {
        ggml_backend_t backend = ggml_backend_dev_init(device, NULL);
        run_layers(backend,
                   (struct layer_design){(int)number, strchr(features, 'w'), strchr(features, 'h'),
                                         strchr(features, 'q'), strchr(features, 'i'), false});
        ggml_backend_free(backend);
    }
}

int main(int argc, char **argv)
{
    void *library = dlopen(getenv("GGML_BACKEND_PATH"), RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return EXIT_FAILURE;
    }
    ggml_backend_reg_t (*start)(void) = NULL;
    *(void **)&start = dlsym(library, "ggml_backend_init");
    ggml_backend_reg_t registry = start();
    if (!registry) {
        puts("refused|");
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < ggml_backend_reg_dev_count(registry); i++) {
        struct ggml_backend_dev_props p;
        ggml_backend_dev_get_props(ggml_backend_reg_dev_get(registry, i), &p);
        printf("device|%s|%s|%s|%zu\n", p.name, p.description, p.device_id ? p.device_id : "",
               p.memory_total / MIB);
    }
    for (int i = 1; i < argc; i++)
        take_step(registry, argv[i]);
    return EXIT_SUCCESS;
}
