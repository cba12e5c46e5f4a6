#ifndef PK_CONV_H
#define PK_CONV_H

#include "ops/gemm/gemm.h"

#include "ops/conv/args.h"
#include "ops/conv/rows.h"

/* A call's axes, after those of its windows. The extents of the first three are not 0. Only a part
 * of one image has gaps. */
enum {
    CONV_IMAGES = WINDOW_AXES,
    CONV_GROUPS,
    CONV_FILTERS,  /* of a group */
    CONV_CHANNELS, /* of a group */
    CONV_TAPS,     /* the values of a filter, in the order of its memory */
    CONV_AXES
};

enum {
    CONV_X,
    CONV_W,
    CONV_BIAS,
    CONV_SCALE,
    CONV_MASK,
    CONV_RESIDUAL,
    CONV_Y,
};

struct conv_params {
    bool strict, channels_last;
    pk_activation activation;
    bool starts_residual; /* which is written, and not read */
    bool smaller_batches; /* are to suit the plan too */
    bool splits_k;        /* wherever it can, and not only where that pays: for self-tests */
    bool parts_fit;       /* it is a part of a call for which that was seen */
    /* For `encode`: the scratch memory that the algorithm may use, and that its weights need. */
    uint64_t room, weight_bytes;
    /* For a sample: unless the count is 0, only these lines are judged. The others hold input on
     * which Winograd's rounding depends. */
    uint64_t first_judged, judged;
};
DEFINE_PARAMS(conv_params)

/* A call under convolution's own names, for reading. */
struct conv {
    const struct call *call;
    const struct tensor *x, *w, *bias, *scale, *mask, *residual, *y;
    uint64_t batch, groups, in_channels, out_channels, taps;
    struct window rows, columns;
    bool strict, channels_last;
    pk_activation activation;
};

/* ---- shape.c ---- */

struct conv conv_of(const struct call *call);

/* Makes the call that has the shape and params in `c`, with dense operands and no data. A type of 0
 * leaves that operand out. */
void conv_start(struct call *call, const struct conv *c, const pk_type types[CONV_Y + 1]);

static inline uint64_t conv_bytes(const struct conv *c, const struct tensor *t)
{
    return tensor_dense_bytes(c->call, t);
}

/* A product for each group: of m filters by n pixels, over k taps. */
struct product conv_as_product(const struct conv *c);
bool conv_is_pointwise(const struct conv *c);
bool conv_suits_winograd(const struct conv *c);
/* The rows of the output, or its columns if it has one row, which sees at most one of x. */
unsigned conv_lines_axis(const struct call *call);

/* Coordinates left of or above the image wrap around, and so fail the same test as those past it.
 */
static inline uint64_t conv_input_of(const struct window *w, uint64_t output, uint64_t tap)
{
    return output * w->stride + tap * w->dilation - w->pad;
}

/* Value k of a filter, in the order of its memory. */
struct conv_tap {
    uint64_t channel, row, column;
};
struct conv_tap conv_tap_at(const struct conv *c, uint64_t k);

/* In elements. The images of w are its filters, and its pixels are the taps. */
struct image_steps {
    uint64_t image, channel, pixel;
    uint64_t pitch; /* whichever of those two is not 1 */
};
struct image_steps conv_steps(const struct conv *c, const struct tensor *t);
struct image_steps conv_filter_steps(const struct conv *c);

/* x, y or the residual as an operand of GEMM, with a matrix for each image. */
struct tensor conv_as_matrices(const struct conv *c, const struct tensor *t, unsigned channel_axis,
                               unsigned pixel_axis);

/* ---- The algorithms. Their calls are on the device, and each operand fits a binding. ---- */

struct conv_needs {
    double seconds;         /* an estimate */
    uint64_t scratch_bytes; /* without the weights */
    uint64_t weight_bytes;  /* of the form that it reads; 0 if w will do as it is */
};

struct conv_algorithm {
    bool (*takes)(const struct row *row, const struct conv *c);
    /* It spends no more than `room` bytes on what it could do without. */
    struct conv_needs (*needs)(const struct row *row, const struct conv *c,
                               const struct device *device, uint64_t room);
    /* Optional: writes the weights to c->prepared. */
    pk_status (*prepare)(struct track *track, const struct variant *variant, const struct conv *c);
    pk_status (*launch)(struct track *track, const struct variant *variant, const struct conv *c,
                        uint64_t room);
    bool adds_only_in_place; /* a residual is copied to y first */
    bool uses_room;          /* otherwise it needs the same in any */
};

extern const struct conv_algorithm conv_baseline_algorithm, conv_implicit_algorithm,
    conv_winograd_algorithm, conv_depthwise_algorithm, conv_direct_algorithm,
    conv_pointwise_algorithm;

const struct conv_algorithm *conv_algorithm_of(const struct row *row);

/* ---- arguments.c: what the algorithms' launches share ---- */

struct divisor conv_divisor(uint64_t value);
/* `bindings` receives the bias, the residual and y. */
struct conv_output conv_describe_output(const struct conv *c, struct binding bindings[3]);
/* The same for a kernel that does the tail. The scale and the mask come before those three. */
struct conv_output conv_describe_output_and_tail(const struct conv *c, struct binding bindings[5]);
/* All but the operands, `inner` and what counts k. */
struct conv_args conv_describe_geometry(const struct conv *c);
struct binding conv_bind_place(struct place place, uint64_t bytes);

/* A tensor on its way into whole vectors, with its channels last. */
struct conv_packing {
    const struct tensor *from;
    struct image_steps steps;
    uint64_t images, height, groups, channels; /* the channels of a group */
    struct window columns; /* a pixel of the copy holds `kernel` pixels of the source */
    pk_type type;
};
/* Packing takes as long as moving this many times the bytes that it writes. */
#define PACKING_PASSES 2.5
#define SINGLE_STORE_PASSES 8.0 /* likewise, for a y that is not stored in vectors */
uint64_t conv_packed_bytes(const struct conv_packing *packing);
pk_status conv_pack_into(struct track *track, const struct variant *variant, const struct conv *c,
                         const struct conv_packing *packing, struct place to);
/* w in f32, with a row of filters for each of their values. */
struct conv_packing conv_packing_by_taps(const struct conv *c);
pk_status conv_prepare_by_taps(struct track *track, const struct variant *variant,
                               const struct conv *c);

static inline bool direct_is_depthwise(const struct row *row)
{
    return row->family == CONV_DIRECT && row->specs[0].values[DIRECT_IS_DEPTHWISE];
}

/* ---- run.c: where to cut a call that is too large, and its weights ---- */

struct conv_outlook {
    double seconds;         /* infinite if the row cannot do it within the limits */
    uint64_t scratch_bytes; /* at most, staging included */
};

bool conv_has_prepared(const struct row *row, const struct call *call);
struct conv_outlook conv_foresee(const struct row *row, const struct call *call,
                                 const struct device *device);
/* Refuses, naming the cause, a call of which even the smallest part is too large for the row. */
pk_status conv_check_parts(const struct row *row, const struct call *call,
                           const struct device *device);
pk_status conv_run(struct track *track, const struct variant *variant, const struct call *call);
pk_status conv_encode(struct track *track, const struct variant *variant, const struct call *call);
pk_status conv_prepare(struct track *track, const struct variant *variant, struct call *call);

/* ---- tail.c: a mask, or a residual that is written ---- */

static inline bool conv_has_tail(const struct call *call)
{
    return call_updated_slot(call) || call->operands[CONV_MASK].type;
}

/* What is left of the call without its tail. Its y is the residual, if that is written. */
struct call conv_without_tail(const struct call *call);
bool conv_can_do_tail(const struct row *row, pk_type y);
bool conv_leaves_tail(const struct row *row, const struct call *call, const struct device *device);
pk_status conv_compose(struct composer *composer, const struct call *call);
/* As conv_foresee(), for a row that may leave the tail to another call. */
struct conv_outlook conv_foresee_with_tail(const struct row *row, const struct call *call,
                                           const struct device *device);

/* ---- winograd.c ---- */

#define WINOGRAD_LARGEST_SIDE 5

unsigned winograd_side(const struct row *row); /* of its tiles of outputs; 0 for other rows */
/* How far rounding may take any output, for operands on the host. Infinite if nothing is sure. */
double winograd_slack(const struct row *row, const struct conv *c);

/* ---- describe.c, tuning.c, verify.c and examples.c ---- */

pk_status describe_conv(const void *given, struct request *request);
extern const struct op_tuning conv_tuning;
void conv_sample(struct sample *sample);
pk_status conv_verify(const struct row *row, const struct sample *sample);
bool conv_example(const struct row *row, unsigned index, const struct device *device,
                  struct call *call);
double conv_draw(const struct row *row, const struct call *call, unsigned slot, uint64_t index,
                 uint64_t *random);

/* ---- cpu.c and cpu_depthwise.c ---- */

pk_status conv_on_cpu(const struct row *row, const struct call *call, struct thread_pool *threads);
/* Writes neighbouring outputs from element `at` of y on, of which the first is in that channel. */
void conv_finish(const struct cpu_level *level, const struct conv *c, uint64_t at, uint64_t channel,
                 float *sums, size_t count);
bool conv_is_depthwise_on_cpu(const struct conv *c);
pk_status conv_depthwise_on_cpu(const struct cpu_level *level, const struct conv *c,
                                struct thread_pool *threads);

#endif
