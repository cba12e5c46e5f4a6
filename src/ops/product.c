#include "ops/product.h"

#include "core/sample.h"

#include <math.h>

/* Starting a tile and storing it take about as long as this many steps of k. */
#define TILE_OVERHEAD 31
/* The matrix units do this many multiplications in the time of one in f32, at least. */
#define MATRIX_ADVANTAGE 4

/* Those of a compute unit whose peak is PRODUCT_PEAK_RATE. */
#define F32_RATE 2.15e9    /* multiplications a second at speed 1 */
#define MATRIX_RATE 2.6e10 /* likewise, for 16-bit types */
#define MEMORY_RATE 31e9   /* bytes a second */

/* What one launch adds to the one before it. CUDA's overlap. */
#define CUDA_LAUNCH_SECONDS 1.5e-6
#define LAUNCH_SECONDS 3.5e-6
#define WAVE_SECONDS 0.98e-6 /* until the first panels have arrived */
#define SLICE_SECONDS 62e-9  /* in a thread that adds them up */

#define MOST_SPLITS 256
#define SHORTEST_SPLIT 128
#define SUMS_PASSES 1.4 /* over the sums of a slice, at the rate of the memory */

/* Host operands on a middling GPU. These are fixed, not measured, so that a call always goes the
 * same way and gives the same bits. */
#define ROUND_TRIP_SECONDS 50e-6
#define TRANSFER_RATE 1.5e9 /* floats a second */
#define GPU_RATE 2e12       /* multiplications a second */
/* Floats a second from memory. With more cores, it grows with the root of their number. */
#define CORE_READ_RATE 3e9

uint64_t product_tiles(const struct row *row, struct product size)
{
    return size.batch * divide_up(size.m, row->tile_m) * divide_up(size.n, row->tile_n);
}

double product_tile_work(const struct row *row, uint64_t k)
{
    double work = (double)row->tile_m * row->tile_n * (double)(k + TILE_OVERHEAD);
    return row->matrix_units ? work / MATRIX_ADVANTAGE : work;
}

/* In multiplications. */
static double f32_work(const struct row *row, struct product size, const struct device *device)
{
    /* The busiest compute unit sets the time, and it computes whole tiles. */
    uint64_t tiles = divide_up(product_tiles(row, size), device->limits.compute_units);
    /* Groups with this many sums a thread come and go in pairs, so an odd one costs as much as two.
     */
    if (tiles > 1 && row_sums(row) >= 128)
        tiles = round_up(tiles, 2);
    double work = (double)tiles * product_tile_work(row, round_up(size.k, row->tile_k));
    if (device->route->type == PK_DEVICE_CPU)
        return work;
    /* With under 128 threads some of its schedulers idle; with under 256, nothing hides latency. */
    double threads = (double)tiles * row->specs[0].threads;
    double use = threads >= 256 ? 1 : threads >= 128 ? 0.8 : 0.8 * threads / 128;
    return work / use;
}

double memory_seconds(const struct device *device, double bytes)
{
    return bytes / MEMORY_RATE / device->limits.compute_units;
}

double launch_seconds(const struct device *device)
{
    return device->route->backend == PK_BACKEND_CUDA ? CUDA_LAUNCH_SECONDS : LAUNCH_SECONDS;
}

double overlapped_seconds(double computing, double moving)
{
    return sqrt(hypot(computing * computing, moving * moving));
}

double pass_seconds(const struct device *device, double bytes)
{
    return launch_seconds(device) + memory_seconds(device, bytes);
}

double product_seconds(const struct row *row, struct product size, const struct device *device)
{
    double speed = row_speed(row, device);
    if (!row->matrix_units)
        return f32_work(row, size, device) / F32_RATE / speed + WAVE_SECONDS;
    uint64_t cluster = max_u64(row->specs[0].cluster, 1);
    /* The busiest compute unit holds several groups at once, which hide one another's waits. */
    uint64_t tiles =
        divide_up(product_tiles(row, size), max_u64(device->limits.compute_units / cluster, 1));
    uint64_t rest = tiles % row->resident;
    double rounds = (double)(tiles - rest) + (rest ? fmax((double)rest, 100.0 / row->alone) : 0);
    double depth =
        (double)(type_size(row->type, round_up(size.k, row->tile_k)) + row->overhead) / 2;
    return rounds * row->tile_m * row->tile_n / (double)cluster * depth / MATRIX_RATE / speed +
           (row->specs[0].source->persistent ? 1 : (double)divide_up(tiles, row->resident)) *
               WAVE_SECONDS;
}

double product_moving_seconds(const struct row *row, struct product size, double bytes,
                              const struct device *device)
{
    return overlapped_seconds(product_seconds(row, size, device), memory_seconds(device, bytes));
}

static double adding_seconds(const struct device *device, const struct split_terms *terms,
                             uint64_t slices)
{
    return (double)slices * SLICE_SECONDS +
           pass_seconds(device, SUMS_PASSES * (double)slices * (double)terms->sums_bytes +
                                    terms->output_bytes);
}

double product_split_seconds(const struct row *row, struct product size,
                             const struct device *device, const struct split_terms *terms,
                             struct split split)
{
    struct product slices = {size.batch * split.count, size.m, size.n, split.depth};
    return adding_seconds(device, terms, split.count) + terms->estimate(row, slices, device);
}

void product_consider_splits(const struct row *row, struct product size,
                             const struct device *device, const struct split_terms *terms,
                             struct split *best)
{
    if (size.k < 2 * SHORTEST_SPLIT || device->route->type == PK_DEVICE_CPU ||
        product_tiles(row, size) >= 2 * (uint64_t)device->limits.compute_units)
        return;
    for (uint64_t count = 2;
         count <= MOST_SPLITS && size_mul(count, terms->sums_bytes) < terms->room;
         count += 1 + count / 8) {
        uint64_t depth = round_up(divide_up(size.k, count), terms->step);
        struct split split = {divide_up(size.k, depth), depth, 0};
        if (depth < SHORTEST_SPLIT || adding_seconds(device, terms, split.count) >= best->seconds)
            break;
        split.seconds = product_split_seconds(row, size, device, terms, split);
        if (split.seconds < best->seconds && split.count > 1 && depth <= terms->most_depth)
            *best = split;
    }
}

static double offload_seconds(struct product size, uint64_t floats)
{
    double work = (double)size.batch * (double)size.m * (double)size.n * (double)size.k;
    return ROUND_TRIP_SECONDS + (double)floats / TRANSFER_RATE + work / GPU_RATE;
}

static double cpu_seconds(struct product size, uint64_t floats, struct cpu_power cpu)
{
    double work = (double)size.batch * (double)size.m * (double)size.n * (double)size.k;
    double arithmetic = work / cpu.multiplications, reading = (double)floats / CORE_READ_RATE;
    double threads = fmin(cpu.threads, 1 + (arithmetic + reading) / SECONDS_FOR_A_THREAD);
    return arithmetic / threads + reading / sqrt(threads);
}

bool product_suits_cpu(struct product size, uint64_t floats, struct cpu_power cpu)
{
    return cpu_seconds(size, floats, cpu) < offload_seconds(size, floats);
}

uint64_t product_max_depth(const struct device *device)
{
    /* Inner loops are unrolled, so a step of k costs at most one trip; the rest is margin. A
     * multiple of 64 keeps the next launch aligned. */
    uint32_t cap = device->limits.max_loop;
    return cap ? max_u64(cap / 4 / 64, 1) * 64 : SIZE_OVERFLOW;
}

uint64_t product_sum_depth(const struct row *row, pk_type output, const struct device *device)
{
    if (row->type == PK_TYPE_I8)
        return SIZE_OVERFLOW;
    /* The matrix units truncate each term: Hopper's two bits below the sum's last, and Ampere's one
     * (Khattak and Mikaitis, arXiv:2512.07004). Rounding the output to 16 bits hides far more. */
    if (type_bytes(row->type) == 2 && type_bytes(output) == 2)
        return 32 * SHORT_SUM;
    if (!row_rounds_strictly(row))
        return (route_is_h100_or_h200(device->route) ? 4 : 2) * SHORT_SUM;
    /* Terms that vary round both ways, and shorter slices would cost the tiles a twentieth. */
    return row->features & FEATURE_TUNED ? 4 * SHORT_SUM : SHORT_SUM;
}

bool product_has_few_tiles(const struct row *row, struct product size, const struct device *device)
{
    return product_tiles(row, size) <= device->limits.compute_units;
}

struct split product_slices(const struct row *row, struct product size, const struct device *device,
                            uint64_t longest)
{
    /* Where slices help to fill the device, shorter ones cost little. They keep even a sum of equal
     * terms within the bound. */
    if (longest > SHORT_SUM && product_has_few_tiles(row, size, device))
        longest = max_u64(longest / (row->matrix_units ? 2 : 4), SHORT_SUM);
    uint64_t step = max_u64(row->tile_k, SPLIT_STEP), steps = divide_up(size.k, step);
    uint64_t depth = divide_up(steps, divide_up(steps, max_u64(longest / step, 1))) * step;
    return (struct split){divide_up(size.k, depth), depth, 0};
}

uint64_t product_most_slices(const struct device *device)
{
    /* One thread adds them, which must end well inside a submission. */
    return min_u64(32768, product_max_depth(device));
}

struct product product_for_self_test(const struct row *row)
{
    return (struct product){1, max_u64(row->tile_m, 16) + 3, max_u64(row->tile_n, 16) + 5,
                            (row->matrix_units ? 3 : 4) * max_u64(row->tile_k, 8) + 3};
}

double product_draw(const struct row *row, unsigned slot, uint64_t *random)
{
    /* These kernels leave the widening to the driver, which must keep subnormal halves. */
    bool scales = row->type == PK_TYPE_F16 && !row->matrix_units && slot < 2;
    return small_integer(random) * (!scales ? 1 : slot == 0 ? 0x1p-24 : 0x1p14);
}
