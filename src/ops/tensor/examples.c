/* The known-answer test: a few small calls that between them run every kernel of a row, in every
 * type, on values that a wrong rounding or a dropped term would show in. */
#include "ops/tensor/tensor.h"

enum lie {
    ABSENT,
    FULL,
    TURNED,     /* full, but dense along the rows */
    PER_COLUMN, /* the same in every row */
    PER_ROW,
};

struct example {
    const struct op *op;
    uint32_t mode, rows, columns;
    struct {
        enum lie lie;
        pk_type type;
    } operands[TENSOR_SLOTS];
    float offset; /* of x's values; a far one takes a normalisation through its further steps */
};

#define F32 PK_TYPE_F32
#define F16 PK_TYPE_F16
#define BF16 PK_TYPE_BF16
#define U8 PK_TYPE_U8
#define SWIGLU (FUNCTION_GATE + FUNCTION_LIMIT * PK_ACTIVATION_SILU)
#define TABLE_ROWS 7

/* The sizes are whole fours or not, and reach past a group. The longest rows pass a chunk. */
/* clang-format off */
static const struct example examples[] = {
    /*                                          rows, columns; x, scale, bias, mask, y */
    {&op_elementwise, PK_ACTIVATION_RELU,    9,  260, {{FULL, F32}, {PER_COLUMN, F32}, {PER_COLUMN, F16}, {PER_ROW, U8}, {FULL, F32}}, 0},
    {&op_elementwise, PK_ACTIVATION_GELU,    5,  67,  {{FULL, F16}, {PER_ROW, BF16}, {FULL, F32}, {FULL, F16}, {FULL, F32}}, 0},
    {&op_elementwise, PK_ACTIVATION_MISH,    3,  24,  {{FULL, BF16}, {0}, {0}, {FULL, U8}, {FULL, BF16}}, 0},
    {&op_elementwise, 0,                     4,  100, {{FULL, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {&op_elementwise, 0,                     3,  67,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {&op_elementwise, 0,                     20, 68,  {{TURNED, F16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_elementwise, 0,                     67, 17,  {{TURNED, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {&op_reduce,      0,                     3,  600, {{FULL, F16}, {0}, {0}, {0}, {PER_ROW, F32}}, 0},
    {&op_reduce,      0,                     3,  200, {{FULL, BF16}, {0}, {0}, {0}, {PER_ROW, F32}}, 0},
    {&op_reduce,      REDUCE_MAX,            5,  77,  {{FULL, F32}, {0}, {0}, {FULL, U8}, {PER_ROW, F16}}, 0},
    {&op_reduce,      REDUCE_DIVIDES,        150, 8,  {{FULL, F32}, {0}, {0}, {PER_ROW, F32}, {PER_COLUMN, F32}}, 0},
    {&op_reduce,      0,                     70,  12, {{FULL, F16}, {0}, {0}, {0}, {PER_COLUMN, F32}}, 0},
    {&op_normalize,   0,                     5,  520, {{FULL, F32}, {PER_COLUMN, F32}, {PER_COLUMN, BF16}, {0}, {FULL, F32}}, 0},
    {&op_normalize,   0,                     5,  248, {{FULL, F16}, {PER_ROW, F32}, {0}, {0}, {FULL, F32}}, 0},
    {&op_normalize,   NORMALIZE_RMS,         3,  77,  {{FULL, BF16}, {PER_COLUMN, F16}, {0}, {0}, {FULL, F32}}, 0},
    {&op_normalize,   0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {&op_normalize,   0,                     3,  520, {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {&op_normalize,   0,                     3,  248, {{FULL, F16}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {&op_normalize,   0,                     3,  77,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {&op_normalize,   0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 20},
    {&op_softmax,     0,                     5,  520, {{FULL, F32}, {0}, {FULL, F16}, {PER_COLUMN, U8}, {FULL, F32}}, 0},
    {&op_softmax,     0,                     5,  248, {{FULL, F16}, {0}, {0}, {FULL, F16}, {FULL, F32}}, 0},
    {&op_softmax,     0,                     3,  77,  {{FULL, BF16}, {0}, {0}, {PER_ROW, F32}, {FULL, F32}}, 0},
    {&op_softmax,     0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {&op_gather,      GATHER_CLEARS,         20, 132, {{PER_COLUMN, F16}, {PER_ROW, PK_TYPE_I32}, {0}, {0}, {FULL, F32}}, 0},
    {&op_gather,      GATHER_CLEARS,         9,  19,  {{PER_COLUMN, F32}, {PER_ROW, PK_TYPE_I32}, {0}, {0}, {FULL, F16}}, 0},
    {&op_apply,       FUNCTION_SIGMOID,      2,  24,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_TANH,         2,  23,  {{FULL, F16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_EXP,          2,  24,  {{FULL, BF16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_LOG,          2,  23,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_SQRT,         2,  24,  {{FULL, F16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_SOFTPLUS,     2,  23,  {{FULL, BF16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_CLAMP,        2,  24,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_DIVIDE,       2,  23,  {{FULL, F16}, {PER_COLUMN, F32}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       FUNCTION_CLAMPED_GATE, 2,  24,  {{FULL, BF16}, {PER_COLUMN, F32}, {0}, {0}, {FULL, F32}}, 0},
    {&op_apply,       SWIGLU,                3,  260, {{FULL, F32}, {FULL, F16}, {0}, {0}, {FULL, F16}}, 0},
    {&op_apply,       FUNCTION_RESCALE,      3,  24,  {{FULL, PK_TYPE_I32}, {PER_ROW, F32}, {PER_COLUMN, F32}, {0}, {FULL, F32}}, 0},
    {&op_residual,    NORMALIZE_RMS,         5,  520, {{FULL, F32}, {PER_COLUMN, F32}, {FULL, F32}, {0}, {FULL, F32}}, 0},
    {&op_residual,    0,                     3,  77,  {{FULL, F32}, {0}, {FULL, F16}, {0}, {FULL, F32}}, 20},
    {&op_residual,    NORMALIZE_RMS,         3,  248, {{FULL, F16}, {0}, {FULL, BF16}, {0}, {FULL, F16}}, 0},
    {&op_residual,    NORMALIZE_RMS,         1, 4104, {{FULL, F16}, {0}, {FULL, F16}, {0}, {FULL, F16}}, 0},
};
/* clang-format on */

bool tensor_example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row;
    tensor_start(c, 1, 0);
    const struct example *e = examples;
    while (e < examples + COUNT_OF(examples) && (e->op != c->op || index--))
        e++;
    if (e == examples + COUNT_OF(examples))
        return false;
    bool scales = tensor_has_rows(c) || (e->op == &op_elementwise && e->mode);
    tensor_start(c, scales ? 0.5 : 1, e->mode);
    tensor_params(c)->example_offset = e->offset;
    tensor_params(c)->beta = e->op == &op_apply ? 2.5F : 1;

    /* The conformance suite shrinks bindings far below any device's. */
    uint64_t columns = min_u64(e->columns, operand_limit(device) / VECTOR_BYTES * 4);
    unsigned along = tensor_has_rows(c) ? OWN_AXIS : 1, down = 2;
    c->extents[along] = columns;
    c->extents[down] = e->rows;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        enum lie lie = e->operands[slot].lie;
        struct tensor *t = &c->operands[slot];
        t->type = e->operands[slot].type;
        t->steps[along] = lie == TURNED ? e->rows : lie == FULL || lie == PER_COLUMN;
        t->steps[down] = lie == FULL ? columns : lie == TURNED || lie == PER_ROW;
    }
    if (e->op == &op_gather) {
        c->extents[OWN_AXIS] = TABLE_ROWS;
        c->operands[TENSOR_X].steps[OWN_AXIS] = columns;
    }
    tensor_simplify(c);
    return true;
}

double tensor_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random)
{
    (void)row, (void)index;
    const struct tensor_params *p = tensor_params(c);
    if (slot == TENSOR_MASK)
        return random_between(random, 0, 3) != 0;
    if (c->operands[slot].type == PK_TYPE_I32)
        return (double)random_between(random, 0, TABLE_ROWS + 1) - 1;
    if (p->kind != TENSOR_ELEMENTWISE || p->mode)
        return (double)random_between(random, 0, 16) / 2 - 3 +
               (slot == TENSOR_X ? p->example_offset : 0);
    /* As halves, every other one of these is a tie, and some are subnormal or too large. */
    double size =
        ldexp((double)random_between(random, 2048, 4095), (int)random_between(random, 0, 41) - 36);
    return random_between(random, 0, 1) ? size : -size;
}
