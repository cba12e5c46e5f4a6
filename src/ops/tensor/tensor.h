/* The tensor operations. They share one kind of call: some strided operands over one box. */
#ifndef PK_TENSOR_H
#define PK_TENSOR_H

#include "ops/region.h"
#include "ops/table.h"

#include "ops/tensor/args.h"

/* Axis 0 is the operation's own, and stays where it is: the row that is normalised, the rows of
 * gather's x, or what one step of a reduction folds. The other axes are free to be reordered,
 * merged and cut. A reduction may add one for the parts of a long axis. */
#define TENSOR_AXES (PK_MAX_RANK + 1)
#define OWN_AXIS 0U

/* As masks of axes. */
#define ALL_AXES ((1U << TENSOR_AXES) - 1)
#define FREE_AXES (ALL_AXES & ~1U)

enum tensor_kind {
    TENSOR_ELEMENTWISE,
    TENSOR_REDUCE,
    TENSOR_NORMALIZE,
    TENSOR_SOFTMAX,
    TENSOR_GATHER,
    TENSOR_KIND_COUNT
};

enum tensor_slot {
    TENSOR_X,
    TENSOR_SCALE,
    TENSOR_INDICES = TENSOR_SCALE,
    TENSOR_BIAS,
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

struct tensor {
    struct operand data;
    pk_type type;                /* PK_TYPE_DEFAULT: it is absent */
    uint64_t steps[TENSOR_AXES]; /* in elements; 0 where it repeats, or the extent is 1 */
};

/* In a reduction, the free axes along which y repeats are reduced. One of them may have an extent
 * of 0, and then there are no inputs. */
struct tensor_call {
    enum tensor_kind kind;
    unsigned rank; /* with the own axis; the extents after it are 1 */
    uint64_t extents[TENSOR_AXES];
    struct tensor operands[TENSOR_SLOTS];
    float alpha, beta;
    uint32_t mode;      /* as in args.h; a whole reduction has REDUCE_MAX, REDUCE_DIVIDES or 0 */
    uint64_t first_row; /* of gather's x: the index that its data starts at */
    bool in_place;      /* y is an input too */
};

extern const struct op tensor_ops[TENSOR_KIND_COUNT];

static inline bool tensor_has_rows(const struct tensor_call *c)
{
    return c->kind == TENSOR_NORMALIZE || c->kind == TENSOR_SOFTMAX;
}

/* ---- box.c ---- */

/* Drops free axes of extent 1, puts the densest first, and merges those that continue each other.
 */
void tensor_simplify(struct tensor_call *c);
void tensor_swap_axes(struct tensor_call *c, unsigned a, unsigned b);

/* Lists the axes along which the operand moves, from the smallest step up, and counts them. */
unsigned tensor_order(const struct tensor_call *c, const struct tensor *t,
                      unsigned order[TENSOR_AXES]);

/* From the operand's first byte to its last, and the bytes of its elements alone. */
uint64_t tensor_span_bytes(const struct tensor_call *c, const struct tensor *t);
uint64_t tensor_dense_bytes(const struct tensor_call *c, const struct tensor *t);
/* Its elements, with the axes in tensor_order(). */
struct region tensor_region(const struct tensor_call *c, const struct tensor *t);
/* The span as one row. */
struct matrix tensor_as_matrix(const struct tensor_call *c, const struct tensor *t);

/* The axes that are folded into one output, or that make a row; the others tell outputs apart. */
unsigned tensor_inner_axes(const struct tensor_call *c);
/* How many positions there are along some axes, and where each operand is at one of them. */
uint64_t tensor_count(const struct tensor_call *c, unsigned axes);
struct spot {
    uint64_t at[TENSOR_SLOTS];
};
struct spot tensor_spot(const struct tensor_call *c, unsigned axes, uint64_t index,
                        struct spot from);

struct tensor_call tensor_part(struct tensor_call c, unsigned axis, uint64_t first, uint64_t count);

/* ---- run.c, reduce.c and launch.c ---- */

pk_status tensor_run(struct track *track, const struct variant *variant, const void *call);
pk_status tensor_run_reduction(struct track *track, const struct variant *variant,
                               const void *call);

/* Every operand is on the device and fits a binding, and the call is simplified. */
pk_status tensor_launch(struct track *track, const struct variant *variant,
                        const struct tensor_call *c);
/* Whether the own axis is denser in x than any other, so that threads should share it. */
bool tensor_own_axis_is_densest(const struct tensor_call *c);
/* Otherwise, how many threads may take turns along it in a reduction. */
uint64_t tensor_most_slices(const struct variant *variant, const struct tensor_call *c);

/* ---- cpu.c, verify.c and self_test.c ---- */

pk_status tensor_on_cpu(const struct row *row, const void *call, unsigned threads);

struct tensor_sample {
    struct tensor_call call;
    struct matrix spans[TENSOR_SLOTS];
};

/* Judges a call whose operands are on the host, and whose y is apart from its inputs. */
pk_status tensor_judge(const struct tensor_call *c);
void tensor_sample(const void *call, struct sampler *sampler, void *sample);
pk_status tensor_verify(const struct row *row, const void *sample, uint64_t seed);
pk_status tensor_self_test(struct track *track, const struct variant *variant, uint64_t seed);

/* Any type that an input may have. */
static inline float tensor_value(const struct tensor *t, uint64_t index)
{
    u32 bits = element_bits(t->data.host, t->type, index);
    return t->type == PK_TYPE_U8 ? (float)bits : element_to_float(t->type, bits);
}

#endif
