/* What the operations on pk_tensor share. Their cases are designs, and y is judged row by row. */
#ifndef PK_TENSORS_H
#define PK_TENSORS_H

#include "operation.h"

enum {
    X,
    SCALE,
    Y,
    BIAS,
    MASK,
    INDICES = SCALE
};

/* The `family` of their bench_op. */
struct line;
struct tensor_family {
    uint32_t op; /* a PK_OP_* */
    pk_status (*judge_line)(struct line *line);
};

/* The hooks of an operation whose parameters are a pk_NAME_desc, and whose file has enqueue(),
 * judge_line(), timed[] and parts[]. */
#define TENSOR_HOOKS(NAME, op)                                                                     \
    .name = #NAME, .variants = "tensor." #NAME,                                                    \
    .family = &(const struct tensor_family){op, judge_line},                                       \
    .params_size = sizeof(pk_##NAME##_desc), .enqueue = enqueue, .judge = judge_lines,             \
    .timed = timed, .syntax.words = {tensor_type_words}, .unit = BYTES_UNIT,                       \
    .describe = describe_design, .fill = fill_tensor, .compile = compile_tensors,                  \
    .demand = demand_of_bytes, .parts = parts

/* ---- tensor_designs.c ---- */

#define F32 PK_TYPE_F32
#define F16 PK_TYPE_F16
#define BF16 PK_TYPE_BF16
#define U8 PK_TYPE_U8

enum {
    IN_VECTORS = 1,  /* every operand, and every gap, is aligned to four elements */
    PLAIN = 2,       /* no factor and no activation, as from pk_convert() */
    SPLIT = 4,       /* bindings are smaller than its operands */
    HOLES = 8,       /* the mask, or else -infinity, drops whole rows and the start of another */
    INFINITIES = 16, /* x may hold -infinity for those holes */
    CAST = 32,       /* a timed y has the other type of float */
    OWN_FLAG = 64,   /* this and the higher ones are the operation's */
};

/* What x holds. */
enum values {
    VALUES_ANY,      /* one of the next two */
    VALUES_FRACTION, /* in [-1, 1) */
    VALUES_WHOLE,    /* from -4 to 4 */
    VALUES_NEGATIVE, /* with a few NaNs among them */
    VALUES_EDGES,    /* at and beside the ties of y's type, over all its range and beyond */
    VALUES_FAR,      /* their mean is 1000 times their deviation */
    VALUES_LARGE,    /* far beyond where exp() overflows */
    VALUES_EQUAL,    /* one value throughout, so that all roundings go the same way */
    VALUES_RISING,   /* slowly, so that the largest so far keeps changing */
    VALUES_HUGE,     /* their sums and squares overflow */
    VALUES_TINY,     /* their squares underflow */
};

/* An operand's layout has a letter for each of its axes, which are the last ones of the shape:
 *
 *     .  dense      g  with gaps      o  outside all the others in memory
 *     1  extent 1   0  stride 0       O  outside those too
 *
 * NULL is no operand, and "y" is y itself. In a gather, x's first axis has `entries` and the
 * indices have the first axes of the shape. */
struct design {
    uint64_t shape[PK_MAX_RANK];
    const char *y, *x, *mask, *bias, *scale;
    unsigned flags;
    enum values values;
    pk_type x_type, y_type; /* by default, any */
    const char *indices;
    uint64_t entries;
    const void *desc; /* of a timed case */
};

/* A timed case in f32 and in f16. The first axis of its design is as long as x's bytes allow. */
/* clang-format off */
#define TIMED_DESIGN(name, flags, bytes, type, ...)                                                \
    {"tensor." type "." name, flags, {bytes}, type, &(const struct design){__VA_ARGS__}}
#define TIMED_DESIGNS(name, bytes, ...)                                                            \
    TIMED_DESIGN(name, 0, bytes, "f32", __VA_ARGS__),                                              \
    TIMED_DESIGN(name, 0, bytes, "f16", __VA_ARGS__)
/* clang-format on */
#define BOARD_POINTS 361 /* of Go */

extern const char *const tensor_type_words[];
pk_status describe_design(struct workload *w, const struct shape *shape);
pk_status compile_tensors(const struct workload *w, pk_context *ctx, pk_plan **plan);
/* A fill() that is quick: floats from 1/8 to 2 of either sign, masks that drop one in 16, and
 * indices of every entry. */
void fill_tensor(const struct workload *w, unsigned slot, uint64_t start, uint64_t bytes,
                 uint64_t *random);

/* A design, and the room for layouts that are drawn at random. */
struct draft {
    struct design design;
    char letters[SLOT_COUNT][PK_MAX_RANK + 1];
};

/* A variant first gets the designs of a list, which walk through its kernels and their paths. False
 * if the case is to be drawn at random, with the next four. A list starts with the tiny cases that
 * --quick runs: one for each kernel. */
bool draft_from_list(struct trial *t, struct draft *draft, const struct design *list, size_t count);

/* Draws the flags and the shape, and gives its rank. */
uint32_t draft_shape(struct trial *t, struct draft *draft, uint32_t least_rank);
/* Each axis gets one of the `choices`. In vectors, the last stays dense or has extent 1. */
const char *draft_layout(struct trial *t, struct draft *draft, unsigned slot, uint64_t rank,
                         const char *choices);
/* The layout of an input that is broadcast, or NULL. */
const char *draft_optional(struct trial *t, struct draft *draft, unsigned slot, uint32_t rank);
/* Now and then makes x or the bias y itself, and then gives true. */
bool draft_in_place(struct trial *t, struct design *d);
#define Y_LAYOUTS "....go"
#define X_LAYOUTS "........ggoo01"

/* Declares the operands, in random types. */
void design_declare(struct trial *t, struct workload *w, const struct design *d);
/* Gives them their values. */
pk_status design_fill(struct trial *t, struct workload *w, const struct design *d);

/* For operands that share no shape. This declares one with random gaps, and its axes in a random
 * order. Unless `unit` is 0, the last axis stays dense, and rows start on multiples of it. */
void draw_tensor(struct trial *t, struct workload *w, unsigned slot, uint64_t unit,
                 pk_tensor dense);
#define DRAW_TENSOR(t, w, slot, of, unit, ...)                                                     \
    draw_tensor(t, w, slot, unit, PK_DENSE((pk_operand){.type = (of)}, __VA_ARGS__))
pk_type draw_float_type(struct trial *t);
/* Fills a declared operand with indices, of which some are outside the entries. */
pk_status draw_indices(struct trial *t, struct workload *w, unsigned slot, uint64_t entries);

/* The bytes of the longest row, for an operation that cannot split one. */
uint64_t longest_row(const struct workload *w);

/* ---- tensor_lines.c. check/README.md lists the bounds. ---- */

#define ROUNDING 0x1p-24 /* of one f32 operation, relative to its result */
#define ULP 0x1p-23      /* at most, likewise */
/* Vulkan allows 2.5 ulp for a division or a reciprocal root. A product may follow. */
#define DIVISION (3 * ULP)

/* One row of y, along its last axis. */
struct line {
    const struct workload *workload;
    const void *found;
    pk_activation activation; /* that line_expect() applies; it starts as none */
    uint64_t first, width;    /* the number of its first element, and how many it has */
    uint64_t starts[SLOT_COUNT];
};

pk_status check_all_written(const struct workload *w, const uint16_t *halves); /* of a timed y */

/* Judges every row. Of a timed case it judges a sample, and that all of y was written. */
pk_status judge_lines(struct workload *w, const void *found, struct accuracy accuracy);

/* The input, broadcast to y, at element i of the row. If absent, a bias is 0 and any other 1. */
double line_input(const struct line *line, unsigned slot, uint64_t i);
/* `error` is that of the f32 result, before the activation and the rounding to y's type. */
pk_status line_expect(const struct line *line, uint64_t i, double value, double error);

double load_or(const pk_tensor *tensor, uint64_t offset, double if_absent);
/* In any order of the factors. */
double product_error(double a, double b, double c);
/* The error of a sum whose terms are together `error` off. */
double added_error(double sum, double error);

#endif
