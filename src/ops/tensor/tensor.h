/* The tensor operations. They share one kind of call: some strided operands over one box. */
#ifndef PK_TENSOR_H
#define PK_TENSOR_H

#include "core/run.h"

#include "ops/tensor/args.h"

/* Axis 0 is the operation's own, and stays where it is: the row that is normalised, the rows of
 * gather's x, or what one step of a reduction folds. The other axes are free to be reordered,
 * merged and cut. A reduction may add one for the parts of a long axis. */
#define TENSOR_AXES (PK_MAX_RANK + 1)
#define OWN_AXIS 0U

#define FREE_AXES (ALL_AXES & ~1U) /* as a mask */

enum tensor_kind {
    TENSOR_ELEMENTWISE,
    TENSOR_REDUCE,
    TENSOR_NORMALIZE,
    TENSOR_SOFTMAX,
    TENSOR_GATHER,
    TENSOR_APPLY,
};

enum tensor_slot {
    TENSOR_X,
    TENSOR_SCALE,
    TENSOR_INDICES = TENSOR_SCALE,
    TENSOR_OTHER = TENSOR_SCALE,
    TENSOR_BIAS,
    TENSOR_RESIDUAL = TENSOR_BIAS,
    TENSOR_MASK,
    TENSOR_Y,
    TENSOR_SLOTS
};

/* The kernels of a row. A baseline has only the first. Normalize and softmax go on with more
 * kernels in fours, for rows of other lengths. */
enum {
    TENSOR_KERNEL_ONES,
    TENSOR_KERNEL_FOURS,
    TENSOR_KERNEL_TRANSPOSE_ONES, /* these two of the elementwise row */
    TENSOR_KERNEL_TRANSPOSE_FOURS,
    /* Of a reduction. This one and the first in fours are each followed by one that can shrink. */
    TENSOR_KERNEL_DOWN = TENSOR_KERNEL_FOURS + 2,
};

/* In a reduction, the free axes along which y repeats are reduced. One of them may have an extent
 * of 0, and then there are no inputs. The extents after a call's rank are 1. */
struct tensor_params {
    enum tensor_kind kind;
    float alpha, beta;
    uint32_t mode;        /* as in args.h; a whole reduction has REDUCE_MAX, REDUCE_DIVIDES or 0 */
    uint64_t first_row;   /* of gather's x: the index that its data starts at */
    float example_offset; /* of the values of x in a known-answer test */
    bool is_step;         /* of a reduction: it folds only the own axis */
};
DEFINE_PARAMS(tensor_params)

static inline bool tensor_has_rows(const struct call *c)
{
    return tensor_params(c)->kind == TENSOR_NORMALIZE || tensor_params(c)->kind == TENSOR_SOFTMAX;
}

/* ---- box.c ---- */

/* Starts a call whose op is set, with every extent 1. */
void tensor_start(struct call *c, double alpha, uint32_t mode);
/* Drops free axes of extent 1, puts the densest first, and merges those that continue each other.
 */
void tensor_simplify(struct call *c);
/* The axes that are folded into one output, or that make a row; the others tell outputs apart. */
unsigned tensor_inner_axes(const struct call *c);

/* ---- describe.c ---- */

pk_status describe_elementwise(const void *given, struct request *request);
pk_status describe_reduce(const void *given, struct request *request);
pk_status describe_normalize(const void *given, struct request *request);
pk_status describe_softmax(const void *given, struct request *request);
pk_status describe_apply(const void *given, struct request *request);
pk_status describe_gather(const void *given, struct request *request);

/* ---- reduce.c and launch.c ---- */

pk_status tensor_run_reduction(struct track *track, const struct variant *variant,
                               const struct call *given);
pk_status tensor_encode(struct track *track, const struct variant *variant, const struct call *c);
/* Whether the own axis is denser in x than any other, so that threads should share it. */
bool tensor_own_axis_is_densest(const struct call *c);
/* Otherwise, how many threads may take turns along it in a reduction. */
uint64_t tensor_most_slices(const struct variant *variant, const struct call *c);

/* ---- cpu.c, functions.c, verify.c and examples.c ---- */

double tensor_function(const struct tensor_params *p, double x, double other, double third);
pk_status tensor_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads);
void tensor_sample(struct sample *sample);
pk_status tensor_verify(const struct row *row, const struct sample *sample);
bool tensor_example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c);
double tensor_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random);

/* Any type that an input may have. */
static inline float tensor_value(const struct tensor *t, uint64_t index)
{
    u32 bits = element_bits(t->data.host, t->type, index);
    return t->type == PK_TYPE_U8 || t->type == PK_TYPE_I32 ? (float)(int32_t)bits
                                                           : element_to_float(t->type, bits);
}

#endif
