/* Choosing a row for a call. */
#include "core/op.h"

#include <math.h>
#include <xxhash.h>

static bool has_bindings_for(const struct row *row, const struct device *device)
{
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        if (row->specs[i].source->bindings > device->limits.max_bindings)
            return false;
    return true;
}

static bool has_registers_for(const struct row *row, const struct device *device)
{
    uint32_t most = row->matrix_units ? device->limits.max_matrix_sums : device->limits.max_sums;
    uint32_t threads = device->limits.max_roomy_threads;
    return (!most || row_sums(row) <= most) && (!threads || row->specs[0].threads <= threads);
}

bool row_fits(const struct row *row, const struct device *device)
{
    bool on_cpu = device->route->backend == PK_BACKEND_CPU;
    return on_cpu == row->cpu && !(row->features & ~device->features) &&
           !(row->matrix_units & ~device->limits.matrix_units) && has_bindings_for(row, device) &&
           row->specs[0].threads <= device->limits.max_threads &&
           row->shared_bytes <= device->limits.max_shared;
}

bool row_takes(const struct row *row, const struct call *c)
{
    return op_has_row(c->op, row) && (!c->op->takes || c->op->takes(row, c));
}

bool always_suits_cpu(const struct call *c, struct cpu_power cpu)
{
    (void)c, (void)cpu;
    return true;
}

static enum profile profile_of(const struct device *device)
{
    const struct route_info *route = device->route;
    uint32_t like = device->limits.like_vendor;
    if (route->type == PK_DEVICE_CPU)
        return PROFILE_HOST;
    if ((like ? like : route->vendor_id) != VENDOR_ID_NVIDIA)
        return PROFILE_OTHER_GPU;
    return route->backend == PK_BACKEND_CUDA     ? PROFILE_NVIDIA_CUDA
           : route->backend == PK_BACKEND_VULKAN ? PROFILE_NVIDIA_VULKAN
                                                 : PROFILE_NVIDIA_OPENCL;
}

bool row_is_default(const struct row *row, const struct device *device)
{
    /* On a GeForce, three products on the matrix units take longer than one in f32. So other cards
     * get pairs only if calibration finds them faster. */
    if (row->matrix_units & MATRIX_PAIRS && !route_is_h100_or_h200(device->route))
        return false;
    return row->speed[profile_of(device)] && has_registers_for(row, device);
}

double row_speed(const struct row *row, const struct device *device)
{
    uint64_t own = row->speed[profile_of(device)], best = 1;
    for (int i = 0; i < PROFILE_COUNT && !own; i++)
        best = max_u64(best, row->speed[i]);
    return (double)(own ? own : best);
}

double row_estimate(const struct row *row, const struct call *c, const struct device *device)
{
    return c->op->cost && !row->cpu ? c->op->cost(row, c, device) : 1 / row_speed(row, device);
}

static const struct row *search(const struct call *c, const struct device *device,
                                const atomic_bool *ruled_out, bool any_will_do)
{
    const struct row_list *list = c->op->rows;
    const struct row *best = NULL;
    double best_time = INFINITY;
    ruled_out += row_number(list->rows);
    for (size_t i = 0; i < list->count && !(best && any_will_do); i++) {
        const struct row *row = &list->rows[i];
        if (!row_is_default(row, device) || ruled_out[i] || !row_fits(row, device) ||
            !row_takes(row, c))
            continue;
        double time = row_estimate(row, c, device);
        if (time < best_time) {
            best = row;
            best_time = time;
        }
    }
    return best;
}

const struct row *row_fastest(const struct call *c, const struct device *device,
                              const atomic_bool *ruled_out)
{
    return search(c, device, ruled_out, false);
}

const struct row *row_first(const struct call *c, const struct device *device,
                            const atomic_bool *ruled_out)
{
    return search(c, device, ruled_out, true);
}

uint64_t call_shape_hash(const struct call *c)
{
    if (!c->op->cost)
        return 0;
    uint64_t words[MAX_AXES + 2 * MAX_OPERANDS + 2], *next = words + c->rank;
    memcpy(words, c->extents, sizeof c->extents);
    for (const struct tensor *t = c->operands; t < c->operands + c->op->operand_count; t++) {
        /* Every call pays for this, so the steps are folded with one multiplication each. */
        uint64_t steps = 0;
        for (unsigned axis = 0; t->type && axis < MAX_AXES; axis++)
            steps = steps * 0x9E3779B97F4A7C15 + t->steps[axis];
        *next++ = steps;
        *next++ = (uint64_t)t->type << 32 | t->row_axis << 8 | t->padded << 3 | t->is_output << 2 |
                  !t->data.host << 1 | !(t->data.place.offset % VECTOR_BYTES);
    }
    *next++ = c->scratch_limit;
    *next++ = c->reads_output << 2 | !c->prepared.row << 1 | c->prepared.promised;
    uint64_t seed = c->op->hash_params(c);
    if (c->op->has_windows)
        seed = XXH3_64bits_withSeed(c->windows, sizeof c->windows, seed);
    return XXH3_64bits_withSeed(words, (size_t)(next - words) * sizeof *words, seed);
}
