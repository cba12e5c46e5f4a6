/* A pk_attention_desc as a call. */
#include "ops/attention/attention.h"

#define MOST_HEADS 65535
/* A kernel holds positions as floats. */
#define MOST_KEYS (16 * MIB)

/* The tensors are laid with all heads along the family's axis, which is then cut in two. */
#define HEADS ATTENTION_FAMILY
static const unsigned axes_of[][4] = {
    [ATTENTION_Q] = {ATTENTION_BATCH, HEADS, ATTENTION_QUERIES, ATTENTION_DEPTH},
    [ATTENTION_K] = {ATTENTION_BATCH, ATTENTION_KEY_HEADS, ATTENTION_KEYS, ATTENTION_DEPTH},
    [ATTENTION_V] = {ATTENTION_BATCH, ATTENTION_KEY_HEADS, ATTENTION_KEYS, ATTENTION_WIDTH},
    [ATTENTION_MASK] = {ATTENTION_BATCH, HEADS, ATTENTION_QUERIES, ATTENTION_KEYS},
    [ATTENTION_SLOPES] = {HEADS},
    [ATTENTION_LENGTHS] = {ATTENTION_BATCH},
    [ATTENTION_SINKS] = {HEADS},
    [ATTENTION_Y] = {ATTENTION_BATCH, HEADS, ATTENTION_QUERIES, ATTENTION_WIDTH},
};

static pk_status check_sizes(const struct call *c)
{
    const uint64_t *extents = c->extents;
    for (unsigned axis = ATTENTION_DEPTH; axis <= ATTENTION_WIDTH; axis++)
        if (!extents[axis] || extents[axis] > LARGEST_HEAD)
            return FAIL(PK_ERROR_UNSUPPORTED,
                        "%s: a head has %" PRIu64 " values; it may have 1 to %u",
                        axis == ATTENTION_DEPTH ? "q" : "v", extents[axis], LARGEST_HEAD);
    if (!extents[ATTENTION_KEY_HEADS] || extents[HEADS] % extents[ATTENTION_KEY_HEADS])
        return FAIL(PK_ERROR_INVALID,
                    "q has %" PRIu64 " heads, which is no multiple of k's %" PRIu64, extents[HEADS],
                    extents[ATTENTION_KEY_HEADS]);
    if (extents[HEADS] > MOST_HEADS ||
        max_u64(extents[ATTENTION_KEYS], extents[ATTENTION_QUERIES]) > MOST_KEYS)
        return FAIL(PK_ERROR_UNSUPPORTED, "there may be at most %d heads, and 2^24 keys or queries",
                    MOST_HEADS);
    return PK_OK;
}

static pk_status lay(struct request *request, unsigned slot, const pk_tensor *tensor)
{
    struct call *c = &request->call;
    const unsigned *axes = axes_of[slot];
    unsigned rank = slot >= ATTENTION_SLOPES && slot <= ATTENTION_SINKS ? 1 : 4;
    bool is_cache = slot == ATTENTION_K || slot == ATTENTION_V;
    uint64_t batch = c->extents[ATTENTION_BATCH];
    c->extents[ATTENTION_BATCH] = is_cache && tensor->shape[0] == 1 ? 1 : batch;
    TRY((slot == ATTENTION_MASK || slot == ATTENTION_LENGTHS ? request_lay_loosely : request_lay)(
        request, slot, tensor, axes, rank));
    c->extents[ATTENTION_BATCH] = batch;
    const struct tensor *t = &c->operands[slot];
    unsigned last = axes[rank - 1];
    if (t->type && c->extents[last] > 1 && t->steps[last] != 1 &&
        (slot != ATTENTION_LENGTHS || t->steps[last]))
        return FAIL(PK_ERROR_UNSUPPORTED, "%s must be dense along its last axis",
                    c->op->operands[slot].name);
    return check_blocks(c, slot, last);
}

static void cut_heads(struct call *c)
{
    uint64_t family = c->extents[HEADS] /= c->extents[ATTENTION_KEY_HEADS];
    for (unsigned slot = 0; slot <= ATTENTION_Y; slot++) {
        uint64_t *steps = c->operands[slot].steps;
        if (slot != ATTENTION_K && slot != ATTENTION_V)
            steps[ATTENTION_KEY_HEADS] =
                c->extents[ATTENTION_KEY_HEADS] > 1 ? size_mul(steps[HEADS], family) : 0;
        steps[HEADS] = family > 1 ? steps[HEADS] : 0;
    }
}

pk_status describe_attention(const void *given, struct request *request)
{
    pk_attention_desc desc;
    TRY(READ_DESC(given, pk_attention_desc, y, &desc));
    TRY(check_known(desc.flags, PK_CAUSAL | PK_STRICT_MATH | PK_ROUND_INPUTS, 0, 0));
    TRY(check_math_flags(desc.flags));
    if (!isfinite((float)desc.scale) || !(desc.soft_cap >= 0) || isinf((float)desc.soft_cap))
        return FAIL(PK_ERROR_INVALID,
                    "scale and soft_cap must be finite, and soft_cap not negative");
    struct call *c = &request->call;
    c->rank = ATTENTION_AXES;
    const pk_tensor *tensors[] = {&desc.q,      &desc.k,       &desc.v,     &desc.mask,
                                  &desc.slopes, &desc.lengths, &desc.sinks, &desc.y};
    for (unsigned slot = ATTENTION_V + 1; slot--;)
        TRY(request_take_shape(request, slot, tensors[slot], axes_of[slot], 4, 4));
    TRY(check_sizes(c));
    const pk_operand *data[COUNT_OF(tensors)];
    for (unsigned slot = 0; slot < COUNT_OF(tensors); slot++) {
        TRY(lay(request, slot, tensors[slot]));
        data[slot] = &tensors[slot]->data;
    }
    cut_heads(c);
    double scale = desc.scale ? desc.scale : 1 / sqrt((double)c->extents[ATTENTION_DEPTH]);
    *attention_params(c) = (struct attention_params){(float)scale,
                                                     (float)desc.soft_cap,
                                                     desc.flags & PK_CAUSAL,
                                                     desc.flags & PK_STRICT_MATH,
                                                     desc.flags & PK_ROUND_INPUTS,
                                                     0};
    request->empty = !call_count(c, ATTENTION_ROW_AXES);
    return request->empty ? PK_OK : request_resolve(request, data);
}

pk_status pk_attention(pk_queue *queue, const pk_attention_desc *desc)
{
    return call_run(queue, &op_attention, desc);
}
