/* A guest kernel's launch, as an op. Each buffer is an operand of bytes, along an axis of its own.
 */
#include "bundle/bundle.h"

#include "core/run.h"

#include <string.h>

_Static_assert(PK_KERNEL_BUFFERS == MAX_OPERANDS, "each buffer is an operand");

void launch_start(struct call *c, const pk_kernel *kernel, uint32_t groups, uint64_t steps)
{
    *c = (struct call){.op = &op_guest, .rank = kernel->build->buffer_count};
    *launch_params(c) =
        (struct launch_params){(uint32_t)row_number(kernel->row), groups, steps, {0}};
}

void launch_bind(struct call *c, unsigned slot, struct place place, uint64_t bytes)
{
    char *host = place.buffer->memory->host;
    c->extents[slot] = bytes;
    c->operands[slot] = (struct tensor){.data = {host ? host + place.offset : NULL, place},
                                        .type = PK_TYPE_U8,
                                        .whole_bytes = bytes};
    c->operands[slot].steps[slot] = 1;
}

static pk_status bind(struct request *request, const struct build *b, unsigned slot,
                      pk_binding given)
{
    const char *name = b->buffers[slot];
    const struct device *device = given.buffer->buffer->device;
    if (given.buffer->pinned)
        return FAIL(PK_ERROR_INVALID, "%s is a pinned buffer, and kernels need device buffers",
                    name);
    if (given.offset % PK_BINDING_ALIGNMENT)
        return FAIL(PK_ERROR_INVALID, "%s: its offset must be a multiple of %d", name,
                    PK_BINDING_ALIGNMENT);
    uint64_t bytes =
        given.bytes ? given.bytes : given.buffer->size - min_u64(given.offset, given.buffer->size);
    pk_operand operand = pk_device(given.buffer, given.offset);
    struct operand found;
    TRY(check_operand(&request->checker, &operand, name, PK_TYPE_DEFAULT, max_u64(bytes, 1),
                      &found));
    if (found.place.offset % device->limits.bind_alignment)
        return FAIL(PK_ERROR_UNSUPPORTED, "%s is wrapped at an offset where no binding can start",
                    name);
    TRY(operand_check(device, name, bytes));
    struct call *c = &request->call;
    launch_bind(c, slot, found.place, bytes);
    if (slot < b->input_count)
        return PK_OK;
    for (unsigned other = 0; other < slot; other++)
        TRY(check_apart(name, found, bytes, b->buffers[other], c->operands[other].data,
                        c->extents[other]));
    return check_writable(&operand, name);
}

static pk_status describe(const void *given, struct request *request)
{
    pk_launch_desc desc;
    TRY(READ_DESC(given, pk_launch_desc, buffers, &desc));
    REQUIRE(desc.kernel);
    const struct build *b = desc.kernel->build;
    if (desc.argument_bytes != b->argument_count * sizeof(u32))
        return FAIL(PK_ERROR_INVALID, "argument_bytes is %u, but the arguments of %s have %zu",
                    desc.argument_bytes, b->name, b->argument_count * sizeof(u32));
    if (desc.argument_bytes)
        REQUIRE(desc.arguments);
    if (desc.groups > UINT32_MAX)
        return FAIL(PK_ERROR_INVALID, "groups is %" PRIu64 ", and must be under 2^32", desc.groups);
    request->empty = !desc.groups;
    if (request->empty)
        return PK_OK;
    if (!desc.steps)
        return FAIL(PK_ERROR_INVALID, "steps is 0: give 1 for a kernel without loops");
    launch_start(&request->call, desc.kernel, (uint32_t)desc.groups, desc.steps);
    if (desc.argument_bytes)
        memcpy(launch_params(&request->call)->block + 1, desc.arguments, desc.argument_bytes);
    for (unsigned slot = 0; slot < PK_KERNEL_BUFFERS; slot++) {
        bool is_declared = slot < b->buffer_count;
        if (is_declared != (desc.buffers[slot].buffer != NULL))
            return is_declared ? FAIL(PK_ERROR_INVALID, "buffers[%u], which is %s, is NULL", slot,
                                      b->buffers[slot])
                               : FAIL(PK_ERROR_INVALID, "buffers[%u] is given, but %s has only %u",
                                      slot, b->name, b->buffer_count);
        if (is_declared)
            TRY(bind(request, b, slot, desc.buffers[slot]));
    }
    return PK_OK;
}

static pk_status check(const struct call *c, const struct device *device)
{
    uint64_t steps = launch_params(c)->steps;
    if (device->limits.max_loop && steps > device->limits.max_loop)
        return FAIL(PK_ERROR_UNSUPPORTED,
                    "steps is %" PRIu64 ", and this driver cuts long loops short: its limit is %u",
                    steps, device->limits.max_loop);
    return PK_OK;
}

static const struct row *named_row(const struct call *c, const struct device *device)
{
    const pk_kernel *kernel = kernel_of_row(row_at(launch_params(c)->row));
    return device->route->backend == PK_BACKEND_CPU ? kernel->cpu_row : kernel->row;
}

static pk_status run(struct track *track, const struct variant *variant, const struct call *c)
{
    struct launch_params p = *launch_params(c);
    struct binding bindings[PK_KERNEL_BUFFERS];
    for (unsigned slot = 0; slot < c->rank; slot++)
        bindings[slot] = bind_place(c->operands[slot].data.place, c->extents[slot], &(u32){0});
    return variant_launch(track, variant, 0, p.groups,
                          (double)p.steps * variant->row->specs[0].threads, p.block, bindings);
}

/* Errors name a buffer as the manifest does, so the rules are blank. */
static const struct operand_rule operands[MAX_OPERANDS];

const struct op op_guest = {
    .name = "bundle",
    .rows = &guest_rows,
    OPERANDS(operands),
    .describe = describe,
    .check = check,
    .named_row = named_row,
    .on_cpu = guest_on_cpu,
    .run = run,
    .self_test = guest_self_test,
};
