/* The known-answer test: a few small calls that between them run every kernel of a row, in every
 * type, on values that a wrong rounding or a dropped term would show in. */
#include "ops/tensor/tensor.h"

#include <stdlib.h>

enum lie {
    ABSENT,
    FULL,
    TURNED,     /* full, but dense along the rows */
    PER_COLUMN, /* the same in every row */
    PER_ROW,
};

struct example {
    enum tensor_kind kind;
    uint32_t mode;
    uint64_t rows, columns;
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
#define TABLE_ROWS 7

/* The sizes are whole fours or not, and reach past a group. The longest rows pass a chunk. */
/* clang-format off */
static const struct example examples[] = {
    /*                                          rows, columns; x, scale, bias, mask, y */
    {TENSOR_ELEMENTWISE, PK_ACTIVATION_RELU,    9,  260, {{FULL, F32}, {PER_COLUMN, F32}, {PER_COLUMN, F16}, {PER_ROW, U8}, {FULL, F32}}, 0},
    {TENSOR_ELEMENTWISE, PK_ACTIVATION_GELU,    5,  67,  {{FULL, F16}, {PER_ROW, BF16}, {FULL, F32}, {FULL, F16}, {FULL, F32}}, 0},
    {TENSOR_ELEMENTWISE, PK_ACTIVATION_MISH,    3,  24,  {{FULL, BF16}, {0}, {0}, {FULL, U8}, {FULL, BF16}}, 0},
    {TENSOR_ELEMENTWISE, 0,                     4,  100, {{FULL, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {TENSOR_ELEMENTWISE, 0,                     3,  67,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {TENSOR_ELEMENTWISE, 0,                     20, 68,  {{TURNED, F16}, {0}, {0}, {0}, {FULL, F32}}, 0},
    {TENSOR_ELEMENTWISE, 0,                     67, 17,  {{TURNED, F32}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {TENSOR_REDUCE,      0,                     3,  600, {{FULL, F16}, {0}, {0}, {0}, {PER_ROW, F32}}, 0},
    {TENSOR_REDUCE,      0,                     3,  200, {{FULL, BF16}, {0}, {0}, {0}, {PER_ROW, F32}}, 0},
    {TENSOR_REDUCE,      REDUCE_MAX,            5,  77,  {{FULL, F32}, {0}, {0}, {FULL, U8}, {PER_ROW, F16}}, 0},
    {TENSOR_REDUCE,      REDUCE_DIVIDES,        150, 8,  {{FULL, F32}, {0}, {0}, {PER_ROW, F32}, {PER_COLUMN, F32}}, 0},
    {TENSOR_REDUCE,      0,                     70,  12, {{FULL, F16}, {0}, {0}, {0}, {PER_COLUMN, F32}}, 0},
    {TENSOR_NORMALIZE,   0,                     5,  520, {{FULL, F32}, {PER_COLUMN, F32}, {PER_COLUMN, BF16}, {0}, {FULL, F32}}, 0},
    {TENSOR_NORMALIZE,   0,                     5,  248, {{FULL, F16}, {PER_ROW, F32}, {0}, {0}, {FULL, F32}}, 0},
    {TENSOR_NORMALIZE,   NORMALIZE_RMS,         3,  77,  {{FULL, BF16}, {PER_COLUMN, F16}, {0}, {0}, {FULL, F32}}, 0},
    {TENSOR_NORMALIZE,   0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {TENSOR_NORMALIZE,   0,                     3,  520, {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {TENSOR_NORMALIZE,   0,                     3,  248, {{FULL, F16}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {TENSOR_NORMALIZE,   0,                     3,  77,  {{FULL, F32}, {0}, {0}, {0}, {FULL, F32}}, 20},
    {TENSOR_NORMALIZE,   0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 20},
    {TENSOR_SOFTMAX,     0,                     5,  520, {{FULL, F32}, {0}, {FULL, F16}, {PER_COLUMN, U8}, {FULL, F32}}, 0},
    {TENSOR_SOFTMAX,     0,                     5,  248, {{FULL, F16}, {0}, {0}, {FULL, F16}, {FULL, F32}}, 0},
    {TENSOR_SOFTMAX,     0,                     3,  77,  {{FULL, BF16}, {0}, {0}, {PER_ROW, F32}, {FULL, F32}}, 0},
    {TENSOR_SOFTMAX,     0,                     1, 4104, {{FULL, F16}, {0}, {0}, {0}, {FULL, F16}}, 0},
    {TENSOR_GATHER,      GATHER_CLEARS,         20, 132, {{PER_COLUMN, F16}, {PER_ROW, PK_TYPE_I32}, {0}, {0}, {FULL, F32}}, 0},
    {TENSOR_GATHER,      GATHER_CLEARS,         9,  19,  {{PER_COLUMN, F32}, {PER_ROW, PK_TYPE_I32}, {0}, {0}, {FULL, F16}}, 0},
};
/* clang-format on */

static struct tensor_call shape_call(const struct example *e, const struct device *device)
{
    /* The conformance suite shrinks bindings far below any device's. */
    uint64_t columns = min_u64(e->columns, operand_limit(device) / VECTOR_BYTES * 4);
    struct tensor_call c = {e->kind,    3,         {1, 1, 1, 1, 1, 1, 1},
                            .alpha = 1, .beta = 1, .mode = e->mode};
    unsigned along = tensor_has_rows(&c) ? OWN_AXIS : 1, down = 2;
    c.extents[along] = columns;
    c.extents[down] = e->rows;
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        enum lie lie = e->operands[slot].lie;
        struct tensor *t = &c.operands[slot];
        t->type = e->operands[slot].type;
        t->steps[along] = lie == TURNED ? e->rows : lie == FULL || lie == PER_COLUMN;
        t->steps[down] = lie == FULL ? columns : lie == TURNED || lie == PER_ROW;
    }
    if (e->kind == TENSOR_GATHER) {
        c.extents[OWN_AXIS] = TABLE_ROWS;
        c.operands[TENSOR_X].steps[OWN_AXIS] = columns;
    }
    if (tensor_has_rows(&c) || (e->kind == TENSOR_ELEMENTWISE && e->mode))
        c.alpha = 0.5F;
    tensor_simplify(&c);
    return c;
}

static float draw(const struct tensor_call *c, unsigned slot, uint64_t *seed)
{
    if (slot == TENSOR_MASK)
        return random_between(seed, 0, 3) != 0;
    if (c->operands[slot].type == PK_TYPE_I32)
        return (float)random_between(seed, 0, TABLE_ROWS + 1) - 1;
    if (c->kind != TENSOR_ELEMENTWISE || c->mode)
        return (float)random_between(seed, 0, 16) / 2 - 3;
    /* As halves, every other one of these is a tie, and some are subnormal or too large. */
    float size =
        ldexpf((float)random_between(seed, 2048, 4095), (int)random_between(seed, 0, 41) - 36);
    return random_between(seed, 0, 1) ? size : -size;
}

static pk_status try_example(struct track *track, const struct variant *variant,
                             const struct example *e, uint64_t *seed)
{
    struct tensor_call c = shape_call(e, track->device);
    uint64_t starts[TENSOR_SLOTS + 1] = {0};
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++)
        starts[slot + 1] =
            starts[slot] + round_up(tensor_span_bytes(&c, &c.operands[slot]), VECTOR_BYTES);
    char *memory = malloc(starts[TENSOR_SLOTS]);
    if (!memory)
        return FAIL_HOST_MEMORY();
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        struct tensor *t = &c.operands[slot];
        t->data.host = t->type ? memory + starts[slot] : NULL;
        for (uint64_t i = 0; i < tensor_span_bytes(&c, t) / type_bytes(t->type); i++)
            element_set(t->data.host, t->type == U8 ? PK_TYPE_I8 : t->type, i,
                        draw(&c, slot, seed) + (slot == TENSOR_X ? e->offset : 0));
    }
    pk_status status = variant_run(track, variant, &c);
    if (status == PK_OK)
        status = tensor_judge(&c);
    free(memory);
    return status;
}

pk_status tensor_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    bool tried = false;
    for (const struct example *e = examples; e < examples + COUNT_OF(examples); e++) {
        if (e->kind == variant->row->family) {
            TRY(try_example(track, variant, e, &seed));
            tried = true;
        }
    }
    return tried ? PK_OK
                 : FAIL(PK_ERROR_UNSUPPORTED, "%s has no known-answer test", variant->row->name);
}
