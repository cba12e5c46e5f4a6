#include "api/lab.h"

#include "api/api.h"
#include "ops/conv/conv.h"
#include "ops/memory/memory.h"
#include "ops/peak/peak.h"

#include <string.h>

_Static_assert(LAB_READ_BLOCK_BYTES == READ_BLOCK_BYTES, "one block size");

bool lab_next_variant(const pk_context *ctx, size_t *cursor, struct lab_variant *variant)
{
    while (*cursor < row_count()) {
        const struct row *row = row_at((*cursor)++);
        const struct op *op = row_op(row);
        if (!row_fits(row, &ctx->device) ||
            !restrictions_allow_kernel(&ctx->setup.restrictions, row->name))
            continue;
        bool typed = op == &op_gemm && row->family != GEMM_F32;
        bool conv = op == &op_conv && !row->cpu, pointwise = conv && row->family < CONV_BASELINE;
        bool depthwise = conv && (row->family == CONV_DEPTHWISE || direct_is_depthwise(row));
        bool direct = conv && row->family == CONV_DIRECT;
        bool one_type = pointwise || depthwise || direct ||
                        (op == &op_attention && row->matrix_units) ||
                        (conv && (row->matrix_units || row->type != PK_TYPE_F32));
        bool pairs = row->matrix_units & MATRIX_PAIRS;
        *variant = (struct lab_variant){
            .name = row->name,
            .op = op->name,
            .family = row->family,
            .tile_m = row->tile_m,
            .tile_n = row->tile_n,
            .tile_k = row->tile_k,
            .any_layout =
                row->layout == LAYOUT_ANY || (op != &op_gemm && op != &op_conv) ||
                (conv && !pointwise && !row->layout) ||
                ((typed || (pointwise && row->matrix_units)) && row->layout == LAYOUT_TRANSPOSE_B),
            .types = {one_type ? row->type
                      : typed  ? row->other_type
                               : PK_TYPE_DEFAULT,
                      one_type || typed ? row->type : PK_TYPE_DEFAULT},
            .transpose_a = row->layout & 1,
            .transpose_b = row->layout & 2,
            .winograd = winograd_side(row),
            .pointwise = pointwise,
            .depthwise = depthwise,
            .matrix_units = row->matrix_units,
            .pairs = pairs,
            .dot_products = row->features & (FEATURE_DOT_I8 | FEATURE_DOT_F16),
            .may_truncate = (row->matrix_units && !pairs) || row->features & FEATURE_DOT_F16,
            .writes_tiles = typed && row->family != GEMM_SKINNY,
            .direct_stride = direct ? row->specs[0].values[DIRECT_STRIDE] : 0,
            .channel_step = pairs && winograd_side(row) ? PAIRS_BLOCK
                            : direct && !depthwise      ? 4
                                                        : 1,
            .least_k = pairs && !winograd_side(row) ? PAIRS_LEAST_K : 0,
            .in_use = row_is_default(row, &ctx->device),
        };
        return true;
    }
    return false;
}

bool lab_find_variant(const pk_context *ctx, const char *name, struct lab_variant *variant)
{
    for (size_t cursor = 0; lab_next_variant(ctx, &cursor, variant);)
        if (strcmp(variant->name, name) == 0)
            return true;
    *variant = (struct lab_variant){0};
    return false;
}

static const struct row *fitting_row(const pk_context *ctx, const char *name)
{
    const struct row *row = row_named(name, &ctx->device);
    return row && row_fits(row, &ctx->device) ? row : NULL;
}

bool lab_takes(pk_context *ctx, const char *name, uint32_t operation, const void *desc)
{
    const struct row *row = fitting_row(ctx, name);
    const struct op *op = row ? row_op(row) : NULL;
    if (!op || op->id != operation)
        return false;
    pk_plan plan = {0};
    struct request request = {.checker = {.ctx = ctx, .allows_empty = true},
                              .new_plan = &plan,
                              .device = &ctx->device,
                              .call.op = op};
    bool taken = op->describe(desc, &request) == PK_OK && row_takes(row, &request.call);
    plan_release_memory(&plan);
    return taken;
}

bool lab_calibrates(const pk_context *ctx)
{
    return ctx->variants.calibration;
}

uint32_t lab_compute_units(const pk_context *ctx)
{
    return ctx->device.limits.compute_units;
}

void *lab_driver_handle(const pk_context *ctx)
{
    struct route_info route = ctx->setup.route;
    return route_find_again(&route) == PK_OK ? route.handle : NULL;
}

pk_status lab_pin(pk_queue *queue, const char *name)
{
    queue->pinned = name ? fitting_row(queue->ctx, name) : NULL;
    if (name && !queue->pinned)
        return FAIL(PK_ERROR_UNSUPPORTED, "this route has no variant %s", name);
    return PK_OK;
}

void lab_replay_in_order(pk_queue *queue)
{
    queue->track->plays_in_order = true;
}

pk_status lab_plan_conv(pk_context *ctx, const char *name, const pk_conv_desc *desc, pk_plan **plan)
{
    const struct row *row = name ? fitting_row(ctx, name) : NULL;
    if (name && !row)
        return FAIL(PK_ERROR_UNSUPPORTED, "this route has no variant %s", name);
    return plan_for_row(ctx, &op_conv, desc, row, plan);
}

void lab_clamp(pk_context *ctx, uint64_t max_binding)
{
    struct limits *limits = &ctx->device.limits;
    ctx->device.features &= FEATURE_PINNED | FEATURE_ASYNC | FEATURE_FATBIN;
    limits->max_bindings = LEAST_BINDINGS;
    limits->max_threads = (uint32_t)min_u64(limits->max_threads, 128);
    limits->max_shared = (uint32_t)min_u64(limits->max_shared, 16 * KIB);
    limits->max_binding = min_u64(limits->max_binding, max_binding);
    limits->bind_alignment = max_u64(limits->bind_alignment, 256);
    /* Far below any real limit, so that small cases fold their groups and split their loops. */
    limits->max_groups = (uint32_t)min_u64(limits->max_groups, 40);
    limits->max_launch = min_u64(limits->max_launch, 1600);
    limits->max_loop = 4096;
    ctx->limits.max_operand_bytes = operand_limit(&ctx->device);
}

struct lab_caps lab_get_caps(const pk_context *ctx)
{
    return (struct lab_caps){ctx->device.limits.max_launch, ctx->device.limits.max_binding};
}

void lab_set_caps(pk_context *ctx, struct lab_caps caps)
{
    ctx->device.limits.max_launch = caps.launch_groups;
    ctx->device.limits.max_binding = caps.binding_bytes;
}

pk_status lab_read(pk_queue *queue, pk_operand data, uint64_t blocks, pk_operand sums)
{
    return call_run(queue, &op_read, &(struct read_desc){data, sums, blocks});
}

pk_status lab_peak(pk_queue *queue, const struct peak_work *work, pk_operand words)
{
    return call_run(queue, &op_peak, &(struct peak_desc){*work, words});
}

const char *lab_last_copy(const pk_queue *queue)
{
    return queue->last_copy ? queue->last_copy : "driver";
}

bool lab_runs_old_code(const pk_context *ctx)
{
    return ctx->device.old_code;
}

uint64_t lab_route_key(const pk_machine *machine, size_t index)
{
    return machine->routes[index].info.key;
}

pk_status lab_require_route(const pk_machine *machine)
{
    if (machine_route_at_rank(machine, 0))
        return PK_OK;
    machine_explain_no_route(machine);
    return PK_ERROR_UNAVAILABLE;
}

pk_status lab_route_failure(const pk_machine *machine, size_t index)
{
    return machine->routes[index].failure;
}

bool lab_route_wanted(const pk_machine *machine, size_t index)
{
    const struct route *route = &machine->routes[index];
    return lab_backend_wanted(machine, route->info.backend) &&
           machine_device_wanted(machine, route);
}

bool lab_backend_wanted(const pk_machine *machine, pk_backend backend)
{
    return settings_backend_place(&machine->settings, backend) >= 0;
}

const char *lab_install_hint(pk_backend backend)
{
    return backend_install_hint(backend);
}

const char *lab_device_type_name(pk_device_type type)
{
    return device_type_names[type];
}
