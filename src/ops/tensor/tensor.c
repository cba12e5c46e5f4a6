/* The tensor operations as ops. Every row takes every call. */
#include "ops/tensor/tensor.h"

/* One group takes a whole row, and must end well inside a submission. */
#define LONGEST_ROW (16 * MIB)

static pk_status check_row(const struct call *c, const struct device *device)
{
    /* A baseline makes two trips for every 512 elements; the rest is margin. */
    uint64_t cap = device->limits.max_loop;
    uint64_t longest = cap ? min_u64(LONGEST_ROW, (cap + 1) * 16) : LONGEST_ROW;
    if (c->extents[OWN_AXIS] <= longest)
        return PK_OK;
    return FAIL(PK_ERROR_UNSUPPORTED,
                "x: a row has %" PRIu64 " elements, over this route's limit of %" PRIu64,
                c->extents[OWN_AXIS], longest);
}

/* A later part of gather's x leaves alone what the earlier ones have found. */
static void narrow_table(struct call *c, unsigned axis, uint64_t first, uint64_t count)
{
    (void)count;
    if (axis != OWN_AXIS || !first)
        return;
    tensor_params(c)->first_row += first;
    tensor_params(c)->mode &= ~GATHER_CLEARS;
    c->reads_output = true;
}

#define INPUT_TYPES (FLOAT_TYPES | TYPE_BIT(PK_TYPE_U8))
#define INPUT(label, ...) .name = (label), .types = INPUT_TYPES, __VA_ARGS__
#define AFTER_X                                                                                    \
    {INPUT("scale", .optional = true, .may_be_output = true)},                                     \
        {INPUT("bias", .optional = true, .may_be_output = true)},                                  \
        {INPUT("mask", .optional = true)}, {.name = "y", .types = FLOAT_TYPES},

static const struct operand_rule of_elementwise[] = {
    {INPUT("x", .optional = true, .may_be_output = true)}, AFTER_X};
static const struct operand_rule of_rows[] = {{INPUT("x", .may_be_output = true)}, AFTER_X};
static const struct operand_rule of_reduce[] = {{INPUT("x", .optional = false)}, AFTER_X};
static const struct operand_rule of_apply[] = {
    {INPUT("x", .may_be_output = true)},
    {INPUT("other", .optional = true, .may_be_output = true)},
    [TENSOR_Y] = {.name = "y", .types = FLOAT_TYPES},
};
static const struct operand_rule of_residual[] = {
    {INPUT("x", .optional = false)},
    {INPUT("scale", .optional = true)},
    {.name = "residual", .types = FLOAT_TYPES},
    [TENSOR_Y] = {.name = "y", .types = FLOAT_TYPES},
};
static const struct operand_rule of_gather[] = {
    {INPUT("x", .optional = false)},
    {.name = "indices", .types = TYPE_BIT(PK_TYPE_I32)},
    [TENSOR_Y] = {.name = "y", .types = FLOAT_TYPES},
};

#define TENSOR_OP(label, bit, rules, ...)                                                          \
    {                                                                                              \
        .name = "tensor." #label, .id = (bit), .rows = &label##_rows, OPERANDS(rules),             \
        .suits_cpu = always_suits_cpu, .on_cpu = tensor_on_cpu, .encode = tensor_encode,           \
        .verify = tensor_verify, .sample = tensor_sample, .example = tensor_example,               \
        .draw = tensor_draw, __VA_ARGS__                                                           \
    }

const struct op op_elementwise = TENSOR_OP(elementwise, PK_OP_ELEMENTWISE, of_elementwise,
                                           .describe = describe_elementwise, .cuttable = FREE_AXES);
const struct op op_reduce = TENSOR_OP(reduce, PK_OP_REDUCE, of_reduce, .describe = describe_reduce,
                                      .cuttable = FREE_AXES, .run = tensor_run_reduction);
const struct op op_normalize =
    TENSOR_OP(normalize, PK_OP_NORMALIZE, of_rows, .describe = describe_normalize,
              .cuttable = FREE_AXES, .check = check_row);
const struct op op_softmax =
    TENSOR_OP(softmax, PK_OP_SOFTMAX, of_rows, .describe = describe_softmax, .cuttable = FREE_AXES,
              .check = check_row);
const struct op op_gather = TENSOR_OP(gather, PK_OP_GATHER, of_gather, .describe = describe_gather,
                                      .cuttable = ALL_AXES, .narrow = narrow_table);
const struct op op_apply =
    TENSOR_OP(apply, PK_OP_APPLY, of_apply, .describe = describe_apply, .cuttable = FREE_AXES);
/* describe_normalize() makes its calls. */
const struct op op_residual =
    TENSOR_OP(residual, PK_OP_RESIDUAL, of_residual, .cuttable = FREE_AXES, .check = check_row,
              .updated_slot = TENSOR_RESIDUAL);
