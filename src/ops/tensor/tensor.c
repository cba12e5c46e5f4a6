/* The tensor operations as ops. Every row takes every call. */
#include "ops/tensor/tensor.h"

/* One group takes a whole row, and must end well inside a submission. */
#define LONGEST_ROW (16 * MIB)

static pk_status check_row(const void *call, const struct device *device)
{
    static const char *const names[] = {"x: one row", "scale: one row", "bias: one row",
                                        "mask: one row", "y: one row"};
    const struct tensor_call *c = call;
    if (device->route->backend == PK_BACKEND_CPU)
        return PK_OK;
    /* A baseline makes two trips for every 512 elements; the rest is margin. */
    uint64_t cap = device->limits.max_loop;
    uint64_t longest = cap ? min_u64(LONGEST_ROW, (cap + 1) * 16) : LONGEST_ROW;
    uint64_t length = c->extents[OWN_AXIS];
    if (length > longest)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "x: a row has %" PRIu64 " elements, over this route's limit of %" PRIu64,
                    length, longest);
    for (unsigned slot = 0; slot < TENSOR_SLOTS; slot++) {
        const struct tensor *t = &c->operands[slot];
        uint64_t step = t->data.host ? !!t->steps[OWN_AXIS] : t->steps[OWN_AXIS];
        TRY(operand_check(device, names[slot], size_span(length, 1, step) * type_bytes(t->type)));
    }
    return PK_OK;
}

static bool tensor_updates(const void *call, struct region *output)
{
    const struct tensor_call *c = call;
    if (!c->in_place)
        return false;
    *output = tensor_region(c, &c->operands[TENSOR_Y]);
    return true;
}

/* The CPU is done with an element in about the time that it takes to send it anywhere. */
static bool always_suits_cpu(const void *call, unsigned threads)
{
    (void)call;
    (void)threads;
    return true;
}

#define TENSOR_OP(label, how, limits)                                                              \
    {                                                                                              \
        .name = "tensor." label, .check = (limits), .run = (how), .self_test = tensor_self_test,   \
        .updates = tensor_updates, .suits_cpu = always_suits_cpu,                                  \
        .sample_size = sizeof(struct tensor_sample), .sample = tensor_sample,                      \
        .verify = tensor_verify                                                                    \
    }

const struct op tensor_ops[TENSOR_KIND_COUNT] = {
    [TENSOR_ELEMENTWISE] = TENSOR_OP("elementwise", tensor_run, NULL),
    [TENSOR_REDUCE] = TENSOR_OP("reduce", tensor_run_reduction, NULL),
    [TENSOR_NORMALIZE] = TENSOR_OP("normalize", tensor_run, check_row),
    [TENSOR_SOFTMAX] = TENSOR_OP("softmax", tensor_run, check_row),
    [TENSOR_GATHER] = TENSOR_OP("gather", tensor_run, NULL),
};
