#ifndef PK_CONV_H
#define PK_CONV_H

#include "ops/gemm/gemm.h"
#include "ops/product.h"

#include "ops/conv/args.h"

/* One spatial axis. With its padding it is shorter than 2^31, and so are stride and dilation. */
struct conv_axis {
    uint64_t in, out, kernel, stride, dilation, pad;
};

/* The weights in the form that one row reads. */
struct conv_prepared {
    const struct row *row; /* NULL: there are none */
    struct place place;
    bool promised; /* to whichever row is chosen */
};

/* batch and out_channels are not 0. */
struct conv_call {
    uint64_t batch, in_channels, out_channels, groups;
    struct conv_axis rows, columns;
    bool strict, channels_last;
    pk_activation activation;
    uint64_t scratch_limit; /* 0: none */
    /* A matrix for each image: of pixels by channels if those are last, and otherwise of channels
     * by pixels. Only a part of one image has gaps. The residual has no rows if it is unused. */
    struct matrix x, y, residual;
    struct matrix w;    /* a row for each filter */
    struct matrix bias; /* one row, of no columns if unused */
    struct conv_prepared prepared;
    bool splits_k; /* wherever it can, and not only where that pays: for self-tests */
};

/* How a row computes. Those below CONV_BASELINE are GEMM's own rows, for 1x1 kernels. */
enum conv_family {
    CONV_BASELINE = GEMM_FAMILY_COUNT,
    CONV_IMPLICIT,
    CONV_WINOGRAD,
    CONV_DEPTHWISE,
};

/* The kernels of an implicit or a depthwise row. */
enum {
    CONV_KERNEL_MAIN,
    CONV_KERNEL_PACK,
    CONV_KERNEL_FINISH,
};

extern const struct op op_conv;
pk_status conv_on_cpu(const struct row *row, const void *call, unsigned threads);

/* ---- shape.c ---- */

/* Gives x, w and y their dense shapes from the geometry, with no data; and no bias or residual. */
void conv_shape_tensors(struct conv_call *c, pk_type type, pk_type y_type);
/* A product for each group: of m filters by n pixels, over k taps. */
struct product conv_as_product(const struct conv_call *c);
bool conv_is_pointwise(const struct conv_call *c);
bool conv_suits_winograd(const struct conv_call *c);
bool conv_adds_in_place(const struct conv_call *c); /* the residual is y */

/* In elements. The images of w are its filters, and its pixels are the taps. */
struct tensor_steps {
    uint64_t image, channel, pixel;
};
struct tensor_steps conv_tensor_steps(const struct conv_call *c, const struct matrix *tensor);
struct tensor_steps conv_filter_steps(const struct conv_call *c);

/* Only a call of one image is cut otherwise, and filters only of one group. */
enum conv_cut {
    CUT_IMAGES,
    CUT_GROUPS,
    CUT_FILTERS,
    CUT_LINES, /* rows of the output, or columns if it has one row */
    CUT_NONE,
};

uint64_t conv_extent(const struct conv_call *c, enum conv_cut cut);
struct conv_call conv_part(struct conv_call c, enum conv_cut cut, uint64_t first, uint64_t count);
/* As large as any part of `count` can be, but with no place in the whole. */
struct conv_call conv_largest_part(struct conv_call c, enum conv_cut cut, uint64_t count);

/* ---- The algorithms. Their calls are on the device, and each operand fits a binding. ---- */

struct conv_needs {
    double seconds;         /* an estimate */
    uint64_t scratch_bytes; /* without the weights */
    uint64_t weight_bytes;  /* of the form that it reads; 0 if w will do as it is */
};

struct conv_algorithm {
    bool (*takes)(const struct row *row, const struct conv_call *c);
    /* It spends no more than `room` bytes on what it could do without. */
    struct conv_needs (*needs)(const struct row *row, const struct conv_call *c,
                               const struct device *device, uint64_t room);
    /* Optional: writes the weights to c->prepared. */
    pk_status (*prepare)(struct track *track, const struct variant *variant,
                         const struct conv_call *c);
    pk_status (*launch)(struct track *track, const struct variant *variant,
                        const struct conv_call *c, uint64_t room);
    bool adds_only_in_place; /* a residual is copied to y first */
    bool uses_room;          /* otherwise it needs the same in any */
};

extern const struct conv_algorithm conv_baseline_algorithm, conv_implicit_algorithm,
    conv_winograd_algorithm, conv_depthwise_algorithm, conv_pointwise_algorithm;

const struct conv_algorithm *conv_algorithm_of(const struct row *row);

/* ---- arguments.c: what the algorithms' launches share ---- */

struct divisor conv_divisor(uint64_t value);
/* `bindings` receives the bias, the residual and y. */
struct conv_output conv_describe_output(const struct conv_call *c, struct binding bindings[3]);
/* All but the operands, `inner` and what counts k. */
struct conv_args conv_describe_geometry(const struct conv_call *c);
/* An operand that is not read must still be bound to something: y. */
struct bound_matrix conv_bind(const struct conv_call *c, const struct matrix *operand);
struct binding conv_bind_place(struct place place, uint64_t bytes);

/* A tensor on its way into whole vectors, with its channels last. */
struct conv_packing {
    const struct matrix *from;
    struct tensor_steps steps;
    uint64_t images, height, groups, channels; /* the channels of a group */
    struct conv_axis columns; /* a pixel of the copy holds `kernel` pixels of the source */
    pk_type type;
};
uint64_t conv_packed_bytes(const struct conv_packing *packing);
pk_status conv_pack_into(struct track *track, const struct variant *variant,
                         const struct conv_call *c, const struct conv_packing *packing,
                         struct place to);

/* ---- run.c: staging a call, and cutting one that is too large ---- */

struct conv_outlook {
    double seconds;         /* infinite if the row cannot do it within the limits */
    uint64_t scratch_bytes; /* at most, staging included */
};

struct conv_outlook conv_foresee(const struct row *row, const struct conv_call *c,
                                 const struct device *device);
/* Refuses, naming the cause, a call of which even the smallest part is too large for the row. */
pk_status conv_check_parts(const struct row *row, const struct conv_call *c,
                           const struct device *device);
pk_status conv_run(struct track *track, const struct variant *variant, const void *call);
pk_status conv_prepare(struct track *track, const struct variant *variant, void *call,
                       struct buffer **kept);

/* ---- winograd.c ---- */

#define WINOGRAD_LARGEST_SIDE 5

unsigned winograd_side(const struct row *row); /* of its tiles of outputs; 0 for other rows */
/* How far rounding may take any output, for operands on the host. Infinite if nothing is sure. */
double winograd_slack(const struct row *row, const struct conv_call *c);

/* ---- self_test.c and cpu.c ---- */

/* If `count` is not 0, only that many lines are judged, from `first` on. The others hold input on
 * which Winograd's rounding depends. */
struct conv_sample {
    struct conv_call call; /* first, so that a sample can be read as a call */
    uint64_t first, count;
};

pk_status conv_self_test(struct track *track, const struct variant *variant, uint64_t seed);
void conv_sample(const void *call, struct sampler *sampler, void *sample);
pk_status conv_verify(const struct row *row, const void *sample, uint64_t seed);

#endif
