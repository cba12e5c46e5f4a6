/* cuDNN's forward convolution, summed in f32: without TF32 for f32, and on the tensor cores for
 * floats of 16 bits. Every algorithm is timed in both NCHW and NHWC, and the fastest pair is the
 * one that competes. */
#include "peers/peers.h"

#include "base/numbers.h"
#include "base/text.h"
#include "ops/reference_conv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NCHW = 0,
    NHWC = 1,
    CROSS_CORRELATION = 1,
    TENSOR_OP_MATH = 1,
    FMA_MATH = 3, /* no TF32 */
    WINOGRAD_NONFUSED = 7,
    ALGORITHM_COUNT = 8,
};

/* cudnnDataType_t */
static const int data_types[] = {[PK_TYPE_F32] = 0, [PK_TYPE_F16] = 2, [PK_TYPE_BF16] = 9};

/* Its Winograd uses the usual points, which round more than ours. */
#define PEER_SLACK (4 * TRANSFORM_SLACK)
#define MAX_WORKSPACE (4 * GIB)

#define CUDNN_FUNCTIONS(F)                                                                         \
    F(size_t, cudnnGetVersion, void)                                                               \
    F(int, cudnnCreate, void **)                                                                   \
    F(int, cudnnDestroy, void *)                                                                   \
    F(int, cudnnSetStream, void *, void *)                                                         \
    F(int, cudnnCreateTensorDescriptor, void **)                                                   \
    F(int, cudnnSetTensor4dDescriptor, void *, int, int, int, int, int, int)                       \
    F(int, cudnnDestroyTensorDescriptor, void *)                                                   \
    F(int, cudnnCreateFilterDescriptor, void **)                                                   \
    F(int, cudnnSetFilter4dDescriptor, void *, int, int, int, int, int, int)                       \
    F(int, cudnnDestroyFilterDescriptor, void *)                                                   \
    F(int, cudnnCreateConvolutionDescriptor, void **)                                              \
    F(int, cudnnSetConvolution2dDescriptor, void *, int, int, int, int, int, int, int, int)        \
    F(int, cudnnSetConvolutionMathType, void *, int)                                               \
    F(int, cudnnSetConvolutionGroupCount, void *, int)                                             \
    F(int, cudnnDestroyConvolutionDescriptor, void *)                                              \
    F(int, cudnnGetConvolutionForwardWorkspaceSize, void *, void *, void *, void *, void *, int,   \
      size_t *)                                                                                    \
    F(int, cudnnConvolutionForward, void *, const float *, void *, const void *, void *,           \
      const void *, void *, int, void *, size_t, const float *, void *, void *)
PEER_LIBRARY(cudnn, load, CUDNN_FUNCTIONS, "libcudnn.so.9", "libcudnn.so.8", "libcudnn.so")

struct cudnn_peer {
    struct cuda_peer cuda;
    void *handle, *x, *w, *y, *geometry;
    int layout, algorithm;
    void *workspace;
    size_t workspace_size;
};

static int layout_of(const struct workload *w)
{
    return ((const pk_conv_desc *)w->params)->flags & PK_CHANNELS_LAST ? NHWC : NCHW;
}

/* Turns a tensor, in place, from that layout into the other. */
static pk_status turn(const struct workload *w, enum slot slot, char *values, int layout)
{
    const pk_conv_desc *c = w->params;
    struct conv_shape shape = reference_conv_shape(c);
    const uint64_t channels[] = {c->in_channels, c->in_channels / c->groups, c->out_channels};
    const uint64_t planes[] = {c->height * c->width, c->kernel_height * c->kernel_width,
                               shape.out_height * shape.out_width};
    uint64_t rows = layout == NCHW ? channels[slot] : planes[slot];
    uint64_t columns = layout == NCHW ? planes[slot] : channels[slot];
    uint64_t element = reference_type_bytes(c->x.type), bytes = rows * columns * element;
    char *before = malloc(bytes);
    if (!before)
        return FAIL_HOST_MEMORY();
    for (char *matrix = values; matrix < values + w->size[slot]; matrix += bytes) {
        memcpy(before, matrix, bytes);
        for (uint64_t i = 0; i < rows; i++)
            for (uint64_t j = 0; j < columns; j++)
                memcpy(matrix + (j * rows + i) * element, before + (i * columns + j) * element,
                       element);
    }
    free(before);
    return PK_OK;
}

static pk_status upload(struct cudnn_peer *self, enum slot slot)
{
    const struct workload *w = self->cuda.base.workload;
    if (self->layout == layout_of(w))
        return cuda_peer_upload(&self->cuda, slot, w->host[slot]);
    char *values = malloc(w->size[slot]);
    if (!values)
        return FAIL_HOST_MEMORY();
    memcpy(values, w->host[slot], w->size[slot]);
    pk_status status = turn(w, slot, values, layout_of(w));
    if (status == PK_OK)
        status = cuda_peer_upload(&self->cuda, slot, values);
    free(values);
    return status;
}

static pk_status set_layout(struct cudnn_peer *self, int layout)
{
    const pk_conv_desc *c = self->cuda.base.workload->params;
    struct conv_shape shape = reference_conv_shape(c);
    int type = data_types[c->x.type];
    self->layout = layout;
    PEER_TRY(cudnn, cudnnSetTensor4dDescriptor, self->x, layout, type, (int)c->batch,
             (int)c->in_channels, (int)c->height, (int)c->width);
    PEER_TRY(cudnn, cudnnSetFilter4dDescriptor, self->w, type, layout, (int)c->out_channels,
             (int)(c->in_channels / c->groups), (int)c->kernel_height, (int)c->kernel_width);
    PEER_TRY(cudnn, cudnnSetTensor4dDescriptor, self->y, layout, type, (int)c->batch,
             (int)c->out_channels, (int)shape.out_height, (int)shape.out_width);
    TRY(upload(self, SLOT_FIRST));
    return upload(self, SLOT_SECOND);
}

static pk_status convolve(const struct cuda_peer *peer, unsigned copy)
{
    const struct cudnn_peer *self = (const struct cudnn_peer *)peer;
    const float one = 1, zero = 0;
    PEER_TRY(cudnn, cudnnConvolutionForward, self->handle, &one, self->x,
             cuda_peer_operand(&self->cuda, SLOT_FIRST, copy), self->w,
             cuda_peer_operand(&self->cuda, SLOT_SECOND, copy), self->geometry, self->algorithm,
             self->workspace, self->workspace_size, &zero, self->y,
             cuda_peer_operand(&self->cuda, SLOT_OUTPUT, copy));
    return PK_OK;
}

static pk_status set_algorithm(struct cudnn_peer *self, int algorithm)
{
    cuda_peer_release(self->workspace);
    self->workspace = NULL;
    self->algorithm = algorithm;
    const pk_conv_desc *c = self->cuda.base.workload->params;
    if (algorithm == WINOGRAD_NONFUSED && c->kernel_width > 3)
        return FAIL(PK_ERROR_UNSUPPORTED, "it is too inaccurate to pass verification");
    PEER_TRY(cudnn, cudnnGetConvolutionForwardWorkspaceSize, self->handle, self->x, self->w,
             self->geometry, self->y, algorithm, &self->workspace_size);
    if (self->workspace_size > MAX_WORKSPACE)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the workspace is too large");
    return cuda_peer_allocate(self->workspace_size, &self->workspace);
}

static pk_status fetch(struct contestant *base, unsigned copy)
{
    const struct workload *w = base->workload;
    int layout = ((const struct cudnn_peer *)base)->layout;
    TRY(replay_fetch(base, copy));
    return layout == layout_of(w) ? PK_OK : turn(w, SLOT_OUTPUT, w->host[SLOT_OUTPUT], layout);
}

static pk_status find_fastest(struct cudnn_peer *self)
{
    struct contestant *base = &self->cuda.base;
    double best = INFINITY;
    int best_layout = NCHW, best_algorithm = 0;
    for (int layout = NCHW; layout <= NHWC; layout++) {
        TRY(set_layout(self, layout));
        for (int algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++) {
            double seconds = set_algorithm(self, algorithm) == PK_OK
                                 ? replay_trial(&self->cuda, best)
                                 : INFINITY;
            if (seconds < best) {
                best = seconds;
                best_layout = layout;
                best_algorithm = algorithm;
            }
        }
    }
    TRY(set_layout(self, best_layout));
    TRY(set_algorithm(self, best_algorithm));
    TRY(convolve(&self->cuda, 0)); /* whatever it sets up again is not to be recorded */
    TEXT_APPEND(base->variant, "version %zu, algorithm %d, %s", cudnn.cudnnGetVersion(),
                best_algorithm, best_layout == NCHW ? "NCHW" : "NHWC");
    return cuda_peer_poison(&self->cuda);
}

static void destroy(struct contestant *base)
{
    struct cudnn_peer *self = (struct cudnn_peer *)base;
    if (self->handle) {
        cuda_peer_release(self->workspace);
        cudnn.cudnnDestroyTensorDescriptor(self->x);
        cudnn.cudnnDestroyTensorDescriptor(self->y);
        cudnn.cudnnDestroyFilterDescriptor(self->w);
        cudnn.cudnnDestroyConvolutionDescriptor(self->geometry);
        cudnn.cudnnDestroy(self->handle);
    }
    cuda_peer_close(&self->cuda);
}

static pk_status set_up(struct contestant *base)
{
    struct cudnn_peer *self = (struct cudnn_peer *)base;
    self->cuda.call = convolve;
    base->accuracy.slack = PEER_SLACK;
    if (base->workload->tensors[SLOT_FIRST].data.type != PK_TYPE_F32)
        base->accuracy = NARROW_PEER_ACCURACY;
    const pk_conv_desc *c = self->cuda.base.workload->params;
    TRY(load());
    TRY(cuda_peer_open(&self->cuda));
    PEER_TRY(cudnn, cudnnCreate, &self->handle);
    PEER_TRY(cudnn, cudnnSetStream, self->handle, self->cuda.stream);
    PEER_TRY(cudnn, cudnnCreateTensorDescriptor, &self->x);
    PEER_TRY(cudnn, cudnnCreateTensorDescriptor, &self->y);
    PEER_TRY(cudnn, cudnnCreateFilterDescriptor, &self->w);
    PEER_TRY(cudnn, cudnnCreateConvolutionDescriptor, &self->geometry);
    PEER_TRY(cudnn, cudnnSetConvolution2dDescriptor, self->geometry, (int)c->pad_top,
             (int)c->pad_left, (int)c->stride_height, (int)c->stride_width, (int)c->dilation_height,
             (int)c->dilation_width, CROSS_CORRELATION, data_types[PK_TYPE_F32]);
    PEER_TRY(cudnn, cudnnSetConvolutionGroupCount, self->geometry, (int)c->groups);
    PEER_TRY(cudnn, cudnnSetConvolutionMathType, self->geometry,
             c->x.type == PK_TYPE_F32 ? FMA_MATH : TENSOR_OP_MATH);
    return find_fastest(self);
}

const struct contestant_steps cudnn_steps = {"cudnn",
                                             sizeof(struct cudnn_peer),
                                             set_up,
                                             replay_enqueue,
                                             replay_start_clock,
                                             replay_stop_clock,
                                             fetch,
                                             destroy,
                                             NULL};
