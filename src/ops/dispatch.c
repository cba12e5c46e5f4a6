/* Choosing a row and running it. */
#include "ops/table.h"

#include <math.h>

static bool has_bindings_for(const struct row *row, const struct device *device)
{
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        if (row->specs[i].source->bindings > device->limits.max_bindings)
            return false;
    return true;
}

bool row_fits(const struct row *row, const struct device *device)
{
    bool on_cpu = device->route->backend == PK_BACKEND_CPU;
    return on_cpu == (row->cpu != NULL) && !(row->features & ~device->features) &&
           !(row->matrix_units & ~device->limits.matrix_units) && has_bindings_for(row, device) &&
           row->specs[0].threads <= device->limits.max_threads &&
           row->shared_bytes <= device->limits.max_shared;
}

bool row_takes(const struct row *row, const struct op *op, const void *call)
{
    if (row->op != op || op->takes)
        return row->op == op && op->takes(row, call);
    return !op->layout || row->layout == LAYOUT_ANY || row->layout == op->layout(call);
}

enum profile profile_of(const struct route_info *route)
{
    if (route->type == PK_DEVICE_CPU)
        return PROFILE_HOST;
    if (route->vendor_id != VENDOR_ID_NVIDIA)
        return PROFILE_OTHER_GPU;
    return route->backend == PK_BACKEND_CUDA     ? PROFILE_NVIDIA_CUDA
           : route->backend == PK_BACKEND_VULKAN ? PROFILE_NVIDIA_VULKAN
                                                 : PROFILE_NVIDIA_OPENCL;
}

static double time_at(const struct row *row, const void *call, const struct device *device,
                      enum profile profile)
{
    return (row->op->cost ? row->op->cost(row, call, device) : 1) / row->speed[profile];
}

double row_estimate(const struct row *row, const void *call, const struct device *device)
{
    enum profile profile = profile_of(device->route);
    struct row rated = *row;
    for (int i = 0; i < PROFILE_COUNT && !row->speed[profile]; i++)
        if (row->speed[i] > rated.speed[profile])
            rated.speed[profile] = row->speed[i];
    return rated.speed[profile] ? time_at(&rated, call, device, profile) : INFINITY;
}

const struct row *table_best(const struct op *op, const void *call, const struct device *device,
                             const atomic_bool *ruled_out)
{
    enum profile profile = profile_of(device->route);
    const struct row *best = NULL;
    double best_time = INFINITY;
    for (size_t i = 0; i < table_size; i++) {
        const struct row *row = &table[i];
        if (!row_takes(row, op, call) || !row->speed[profile] || ruled_out[i] ||
            !row_fits(row, device))
            continue;
        double time = time_at(row, call, device, profile);
        if (time < best_time) {
            best = row;
            best_time = time;
        }
    }
    return best;
}

pk_status variant_run(struct track *track, const struct variant *variant, const void *call)
{
    const struct row *row = variant->row;
    if (row->cpu)
        return row->cpu(row, call, track->device->limits.compute_units);
    pk_status status = row->op->run(track, variant, call);
    scratch_return_all(track);
    return status;
}

struct task variant_task(const struct variant *variant, unsigned kernel, void *arguments,
                         const struct binding *bindings)
{
    const struct kernel_spec *spec = &variant->row->specs[kernel];
    return (struct task){.kernel = variant->kernels[kernel],
                         .source = spec->source,
                         .cluster = spec->cluster,
                         .pace = &variant->paces[kernel],
                         .arguments = arguments,
                         .bindings = bindings};
}

pk_status variant_launch(struct track *track, const struct variant *variant, unsigned kernel,
                         uint64_t groups, double group_work, void *arguments,
                         const struct binding *bindings)
{
    struct task task = variant_task(variant, kernel, arguments, bindings);
    task.groups = groups;
    task.group_work = group_work;
    return track_launch(track, &task);
}
