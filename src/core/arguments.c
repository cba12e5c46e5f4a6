/* Checking a descriptor's fields and operands. */
#include "core/request.h"

#include "base/text.h"

#define LARGEST_STRUCT 4096
/* Kernels hold coordinates in 32 bits, and tell negative ones by their wrapping around. */
#define LONGEST_WINDOWED_AXIS INT32_MAX

_Static_assert(sizeof(pk_operand) == 2 * sizeof(void *) + 48, "an operand's size is fixed");

pk_status read_sized(const void *from, const char *name, size_t first_size, void *to, size_t size)
{
    if (!from)
        return FAIL(PK_ERROR_INVALID, "%s is NULL", name);
    uint32_t given = 0;
    memcpy(&given, from, sizeof given);
    if (given < first_size || given > LARGEST_STRUCT)
        return FAIL(PK_ERROR_INVALID, "%s: size is %u; start from the struct's _INIT macro", name,
                    given);
    for (size_t i = size; i < given; i++)
        if (((const char *)from)[i])
            return FAIL(PK_ERROR_UNSUPPORTED, "%s sets a field that version %s does not know", name,
                        pk_version());
    memset(to, 0, size);
    memcpy(to, from, min_u64(given, size));
    return PK_OK;
}

pk_status check_known(uint32_t flags, uint32_t known, uint32_t reserved, uint32_t activation)
{
    if (flags & ~known || reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "flags 0x%x or reserved are unknown to this version",
                    flags);
    if (activation > PK_ACTIVATION_SCALED_MISH)
        return FAIL(PK_ERROR_UNSUPPORTED, "activation %u is unknown to this version", activation);
    return PK_OK;
}

pk_status check_epsilon(double epsilon)
{
    if (!(epsilon >= 0) || isinf((float)epsilon))
        return FAIL(PK_ERROR_INVALID, "epsilon is %g; it must be finite and not negative", epsilon);
    return PK_OK;
}

pk_status check_math_flags(uint32_t flags)
{
    if (flags & PK_STRICT_MATH && flags & PK_ROUND_INPUTS)
        return FAIL(PK_ERROR_INVALID, "PK_STRICT_MATH and PK_ROUND_INPUTS exclude each other");
    return PK_OK;
}

pk_status check_size(uint64_t size, const char *name, const pk_operand *operand,
                     const char *operand_name)
{
    if (size || !has_room(operand))
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "%s is 0, but %s is given: set %s, or leave %s empty if 0 is meant", name,
                operand_name, name, operand_name);
}

pk_status check_window(const char *name, uint64_t pad_after, struct window *window)
{
    window->stride = max_u64(window->stride, 1);
    window->dilation = max_u64(window->dilation, 1);
    uint64_t padded = size_add(size_add(window->in, window->pad), pad_after);
    if (padded > LONGEST_WINDOWED_AXIS)
        return FAIL(PK_ERROR_INVALID, "x: %s with its padding overflows the limit of %d", name,
                    LONGEST_WINDOWED_AXIS);
    if (window->stride > LONGEST_WINDOWED_AXIS || window->dilation > LONGEST_WINDOWED_AXIS)
        return FAIL(PK_ERROR_INVALID, "%s_%s overflows the limit of %d",
                    window->stride > LONGEST_WINDOWED_AXIS ? "stride" : "dilation", name,
                    LONGEST_WINDOWED_AXIS);
    if (!window->kernel)
        return FAIL(PK_ERROR_INVALID, "kernel_%s is 0", name);
    uint64_t reach = size_span(window->kernel, 1, window->dilation);
    if (reach > padded)
        return FAIL(PK_ERROR_INVALID,
                    "kernel_%s %" PRIu64 " at dilation %" PRIu64 " does not fit the padded %s of "
                    "%" PRIu64,
                    name, window->kernel, window->dilation, name, padded);
    window->out = (padded - reach) / window->stride + 1;
    return PK_OK;
}

pk_status check_type(const struct operand_rule *rule, pk_type type)
{
    if ((uint32_t)type < TYPE_COUNT && rule->types & TYPE_BIT(type))
        return PK_OK;
    char names[256] = "";
    for (uint32_t left = rule->types; left;) {
        uint32_t next = (uint32_t)__builtin_ctz(left & FLOAT_TYPES ? left & FLOAT_TYPES : left);
        left &= ~TYPE_BIT(next);
        TEXT_APPEND(names, "%s%s", !names[0] ? "" : left ? ", " : " or ", type_name(next));
    }
    return FAIL(PK_ERROR_UNSUPPORTED, "%s: type %s is not supported here; it must be %s",
                rule->name, type_name(type), names);
}

pk_status check_blocks(const struct call *c, unsigned slot, unsigned axis)
{
    const struct tensor *t = &c->operands[slot];
    const char *name = c->op->operands[slot].name;
    uint64_t block = type_block(t->type);
    if (block == 1)
        return PK_OK;
    if (c->extents[axis] % block)
        return FAIL(PK_ERROR_INVALID,
                    "%s: a row of %" PRIu64 " values is no whole number of %s's blocks of %" PRIu64,
                    name, c->extents[axis], type_name(t->type), block);
    if (t->steps[axis] != 1)
        return FAIL(PK_ERROR_INVALID, "%s is %s, so k or its last axis must run along memory", name,
                    type_name(t->type));
    for (unsigned other = 0; other < c->rank; other++)
        if (other != axis && c->extents[other] > 1 && t->steps[other] % block)
            return FAIL(PK_ERROR_INVALID,
                        "%s: a stride of %" PRIu64 " is no whole number of %s's blocks of %" PRIu64,
                        name, t->steps[other], type_name(t->type), block);
    return PK_OK;
}

static pk_status check_form(const pk_operand *operand, const char *name, pk_type type)
{
    for (size_t i = 0; i < COUNT_OF(operand->reserved); i++)
        if (operand->reserved[i])
            return FAIL(PK_ERROR_UNSUPPORTED, "%s: a reserved word is not zero", name);
    if (operand->type != PK_TYPE_DEFAULT && type != PK_TYPE_DEFAULT && operand->type != type)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s: type %u is not supported here", name, operand->type);
    if (operand->host && operand->buffer)
        return FAIL(PK_ERROR_INVALID, "%s has both a host pointer and a buffer", name);
    uint64_t start = operand->buffer ? operand->buffer->start : (uintptr_t)operand->host;
    if (type && (start + operand->offset) % type_alignment(type))
        return FAIL(PK_ERROR_INVALID, "%s is not aligned to its %" PRIu64 "-byte %s", name,
                    type_alignment(type), type_is_quantized(type) ? "fields" : "elements");
    return PK_OK;
}

static pk_status resolve_buffer(struct checker *checker, const pk_operand *operand,
                                const char *name, uint64_t bytes, struct operand *out)
{
    struct buffer *buffer = operand->buffer->buffer;
    if (operand->buffer->ctx != checker->ctx)
        return FAIL(PK_ERROR_INVALID, "%s is a buffer of another context", name);
    if (size_add(operand->offset, bytes) > operand->buffer->size)
        return FAIL(PK_ERROR_INVALID,
                    "%s needs %" PRIu64 " bytes at offset %" PRIu64 ", but its buffer has %" PRIu64,
                    name, bytes, operand->offset, operand->buffer->size);
    checker->in_buffer = true;
    out->place = (struct place){buffer, operand->buffer->start + operand->offset};
    if (buffer->memory->host) {
        out->host = buffer->memory->host + operand->offset;
        checker->must_wait |= operand->buffer->pinned;
        checker->on_host |= operand->buffer->pinned;
    }
    return PK_OK;
}

pk_status check_operand(struct checker *checker, const pk_operand *operand, const char *name,
                        pk_type type, uint64_t bytes, struct operand *out)
{
    *out = (struct operand){0};
    if (bytes > PTRDIFF_MAX)
        return FAIL(PK_ERROR_INVALID, "%s: its size overflows", name);
    if (!bytes)
        return PK_OK;
    TRY(check_form(operand, name, type));
    if (operand->buffer)
        return resolve_buffer(checker, operand, name, bytes, out);
    if (!operand->host)
        return checker->allows_empty ? PK_OK : FAIL(PK_ERROR_INVALID, "%s is NULL", name);
    if (size_add(size_add((uintptr_t)operand->host, operand->offset), bytes) >= UINTPTR_MAX)
        return FAIL(PK_ERROR_INVALID, "%s: its offset and size overflow", name);
    out->host = (char *)operand->host + operand->offset;
    checker->on_host = true;
    return PK_OK;
}

pk_status check_writable(const pk_operand *operand, const char *name)
{
    if (operand->buffer && operand->buffer->read_only)
        return FAIL(PK_ERROR_INVALID, "%s is a read-only buffer", name);
    return PK_OK;
}

static pk_status refuse_overlap(enum overlap overlap, const char *output_name,
                                const char *input_name)
{
    if (overlap == OVERLAP_FOUND)
        return FAIL(PK_ERROR_INVALID, "%s overlaps %s", output_name, input_name);
    if (overlap == OVERLAP_UNDECIDED)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "%s may overlap %s: the strides are too irregular to tell in good time",
                    output_name, input_name);
    return PK_OK;
}

pk_status check_apart(const char *output_name, struct operand output, uint64_t output_bytes,
                      const char *input_name, struct operand input, uint64_t input_bytes)
{
    bool meet = spans_meet(&output, output_bytes, &input, input_bytes);
    return meet ? refuse_overlap(OVERLAP_FOUND, output_name, input_name) : PK_OK;
}

static bool lies_as(const struct call *c, const struct tensor *a, const struct tensor *b)
{
    bool same = a->data.host ? a->data.host == b->data.host
                             : buffer_same_memory(a->data.place.buffer, b->data.place.buffer) &&
                                   a->data.place.offset == b->data.place.offset;
    for (unsigned axis = 0; axis < c->rank; axis++)
        same &= a->steps[axis] == b->steps[axis] || c->extents[axis] == 1;
    return same && a->type == b->type;
}

static pk_status check_own_overlap(struct request *request, unsigned slot)
{
    struct call *c = &request->call;
    const char *name = c->op->operands[slot].name;
    bool is_output = slot == c->op->operand_count - 1;
    enum overlap own = request->repeating >> slot & 1 ? OVERLAP_FOUND : OVERLAP_NONE;
    if (own == OVERLAP_NONE && !(is_output && request->output_is_plain)) {
        struct region written = tensor_region(c, &c->operands[slot]);
        own = written.rank ? overlap_within(&written) : OVERLAP_NONE;
    }
    request->repeating |= (unsigned)(own == OVERLAP_FOUND) << slot;
    if (own == OVERLAP_FOUND)
        return FAIL(PK_ERROR_INVALID,
                    "%s overlaps itself: its strides give two elements the same place", name);
    return refuse_overlap(own, name, "itself");
}

/* Of an operand that is written, with itself and with those before it. */
static pk_status check_overlaps(struct request *request, unsigned last, const uint64_t *spans)
{
    struct call *c = &request->call;
    const struct tensor *output = &c->operands[last];
    const char *name = c->op->operands[last].name;
    TRY(check_own_overlap(request, last));
    for (unsigned slot = 0; slot < last; slot++) {
        const struct operand_rule *rule = &c->op->operands[slot];
        struct tensor *t = &c->operands[slot];
        if (!spans_meet(&output->data, spans[last], &t->data, spans[slot]))
            continue;
        t->is_output = rule->may_be_output && lies_as(c, t, output);
        if (t->is_output)
            continue;
        struct region written = tensor_region(c, output), read = tensor_region(c, t);
        TRY(refuse_overlap(overlap_between(&written, &read), name, rule->name));
    }
    return PK_OK;
}

pk_status request_resolve(struct request *request, const pk_operand *const *given)
{
    struct call *c = &request->call;
    unsigned last = c->op->operand_count - 1;
    uint64_t spans[MAX_OPERANDS] = {0};
    TRY(check_writable(given[last], c->op->operands[last].name));
    for (unsigned slot = 0; slot <= last; slot++) {
        const struct operand_rule *rule = &c->op->operands[slot];
        struct tensor *t = &c->operands[slot];
        const struct tensor *kept = request_kept(request, slot);
        if (kept && is_given(given[slot]))
            return FAIL(PK_ERROR_INVALID, "%s is given, but the plan has prepared it", rule->name);
        if (kept) {
            *t = *kept;
            c->prepared = request->plan->prepared;
            request->checker.in_buffer = true;
        } else if (t->type) {
            TRY(check_type(rule, t->type));
            spans[slot] = t->whole_bytes = tensor_span_bytes(c, t);
            TRY(check_operand(&request->checker, given[slot], rule->name, t->type, spans[slot],
                              &t->data));
        }
    }
    unsigned updated = call_updated_slot(c);
    if (updated && spans[updated]) {
        TRY(check_writable(given[updated], c->op->operands[updated].name));
        TRY(check_overlaps(request, updated, spans));
    }
    return spans[last] ? check_overlaps(request, last, spans) : PK_OK;
}
