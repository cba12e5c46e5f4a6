/* Each task owns a block of outputs. For each slice of k it packs strips of A and B, then sweeps a
 * register tile over the block. Every output adds its terms in the same order, whatever the number
 * of threads. No sum in f32 is long: each slice starts from 0, and the sums of many go on in f64.
 */
#include "ops/product.h"

#include "base/numbers.h"

#include <string.h>

enum {
    STRIP_M = 6, /* twelve AVX2 accumulators */
    STRIP_N = PANEL_MAX_COUNT,
    BLOCK_M = 32 * STRIP_M,
    BLOCK_N = 16 * STRIP_N,
    BLOCK_K = 256,
    DEPTH_IN_F32 = 64 * BLOCK_K,
};

/* Below this many multiplications for each, a thread costs more to start than it saves. */
#define WORK_PER_THREAD 2e6

/* For estimates: what one core multiplies and packs in a second, and what starting a thread takes.
 */
#define MULTIPLY_RATE 20e9
#define PACK_RATE 1e9
#define THREAD_SECONDS 40e-6

struct workspace {
    float a[BLOCK_M * BLOCK_K];
    float b[STRIP_N * BLOCK_K];
    float sums[BLOCK_M][BLOCK_N];
};

typedef double long_sums[BLOCK_M][BLOCK_N];

typedef void (*strip_fn)(const float *a, const float *b, uint64_t depth, float (*sums)[BLOCK_N],
                         uint64_t column);

struct job {
    struct product size;
    const struct product_source *source;
    strip_fn multiply;
    struct workspace *workspaces;
    long_sums *totals; /* one for each workspace, if k is over DEPTH_IN_F32 */
};

typedef float float4 __attribute__((vector_size(16), may_alias));
typedef float float8 __attribute__((vector_size(32), may_alias));

/* Two halves of 6 x 8, to fit sixteen 128-bit registers. */
static void multiply_portable(const float *a, const float *b, uint64_t depth,
                              float (*sums)[BLOCK_N], uint64_t column)
{
    for (size_t half = 0; half < STRIP_N; half += 8) {
        float4 tile[STRIP_M][2] = {0};
        for (uint64_t k = 0; k < depth; k++) {
            const float4 *columns = (const float4 *)(b + k * STRIP_N + half);
#pragma GCC unroll 6
            for (size_t i = 0; i < STRIP_M; i++) {
                tile[i][0] += a[k * STRIP_M + i] * columns[0];
                tile[i][1] += a[k * STRIP_M + i] * columns[1];
            }
        }
#pragma GCC unroll 6
        for (size_t i = 0; i < STRIP_M; i++) {
            *(float4 *)&sums[i][column + half] += tile[i][0];
            *(float4 *)&sums[i][column + half + 4] += tile[i][1];
        }
    }
}

OS_TARGET_AVX2 static void multiply_avx2(const float *a, const float *b, uint64_t depth,
                                         float (*sums)[BLOCK_N], uint64_t column)
{
    float8 left[STRIP_M] = {0}, right[STRIP_M] = {0};
    for (uint64_t k = 0; k < depth; k++) {
        const float8 *columns = (const float8 *)(b + k * STRIP_N);
#pragma GCC unroll 6
        for (size_t i = 0; i < STRIP_M; i++) {
            left[i] += a[k * STRIP_M + i] * columns[0];
            right[i] += a[k * STRIP_M + i] * columns[1];
        }
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < STRIP_M; i++) {
        *(float8 *)&sums[i][column] += left[i];
        *(float8 *)&sums[i][column + 8] += right[i];
    }
}

void panel_pack(const struct panel *panel, const float *data, uint64_t step, uint64_t k_step)
{
    data += panel->first * step + panel->first_k * k_step;
    uint64_t count = panel->count, depth = panel->depth, pitch = panel->pitch, i = 0;
    float *out = panel->out;
    if (step == 1 && count == STRIP_N) {
        for (uint64_t k = 0; k < depth; k++)
            memcpy(out + k * pitch, data + k * k_step, STRIP_N * sizeof *out);
        return;
    }
    /* Four lines at a time: sixteen whose pitch is a power of two would push each other out of the
     * cache. */
    for (; k_step == 1 && i + 4 <= count; i += 4) {
        const float *line = data + i * step;
        for (uint64_t k = 0; k < depth; k++) {
            float4 four = {line[k], line[step + k], line[2 * step + k], line[3 * step + k]};
            memcpy(out + k * pitch + i, &four, sizeof four);
        }
    }
    for (; i < count; i++)
        for (uint64_t k = 0; k < depth; k++)
            out[k * pitch + i] = data[i * step + k * k_step];
}

/* Packs the strip that starts at `first`, with zeros past `end`. */
static void pack_strip(void (*pack)(const void *, const struct panel *), const void *call,
                       struct panel panel, uint64_t first, uint64_t end)
{
    panel.first = first;
    panel.count = min_u64(panel.pitch, end - first);
    if (panel.count < panel.pitch)
        memset(panel.out, 0, panel.depth * panel.pitch * sizeof(float));
    pack(call, &panel);
}

/* A block of outputs. */
struct block {
    uint64_t batch, row, rows, column, columns;
};

/* Leaves in the workspace the sums over k from `first` on, of at most DEPTH_IN_F32 terms. */
static void sum_block(const struct job *job, struct workspace *space, struct block block,
                      uint64_t first)
{
    const struct product_source *source = job->source;
    uint64_t end = min_u64(first + DEPTH_IN_F32, job->size.k);
    uint64_t rows = min_u64(round_up(block.rows, STRIP_M), BLOCK_M);
    uint64_t columns = min_u64(round_up(block.columns, STRIP_N), BLOCK_N);
    for (uint64_t i = 0; i < rows; i++)
        memset(space->sums[i], 0, columns * sizeof(float));
    for (uint64_t k = first; k < end; k += BLOCK_K) {
        struct panel panel = {
            .batch = block.batch, .first_k = k, .depth = min_u64(BLOCK_K, end - k)};
        panel.pitch = STRIP_M;
        for (uint64_t i = 0; i < block.rows; i += STRIP_M) {
            panel.out = space->a + i * BLOCK_K;
            pack_strip(source->pack_a, source->call, panel, block.row + i, job->size.m);
        }
        panel.pitch = STRIP_N;
        panel.out = space->b;
        for (uint64_t j = 0; j < block.columns; j += STRIP_N) {
            pack_strip(source->pack_b, source->call, panel, block.column + j, job->size.n);
            for (uint64_t i = 0; i < block.rows; i += STRIP_M)
                job->multiply(space->a + i * BLOCK_K, space->b, panel.depth, &space->sums[i], j);
        }
    }
}

/* The same over all of a longer k. */
static void sum_long_block(const struct job *job, struct workspace *space, struct block block,
                           long_sums totals)
{
    for (uint64_t first = 0; first < job->size.k; first += DEPTH_IN_F32) {
        sum_block(job, space, block, first);
        for (uint64_t i = 0; i < block.rows; i++) {
            for (uint64_t j = 0; j < block.columns; j++) {
                totals[i][j] = (first ? totals[i][j] : 0) + space->sums[i][j];
                space->sums[i][j] = (float)totals[i][j];
            }
        }
    }
}

static void compute_block(void *user, uint64_t task, unsigned worker)
{
    const struct job *job = user;
    const struct product size = job->size;
    struct workspace *space = &job->workspaces[worker];
    uint64_t blocks_m = divide_up(size.m, BLOCK_M), blocks_n = divide_up(size.n, BLOCK_N);
    struct block block = {.batch = task / blocks_m / blocks_n,
                          .row = task % blocks_m * BLOCK_M,
                          .column = task / blocks_m % blocks_n * BLOCK_N};
    block.rows = min_u64(BLOCK_M, size.m - block.row);
    block.columns = min_u64(BLOCK_N, size.n - block.column);
    if (job->totals)
        sum_long_block(job, space, block, job->totals[worker]);
    else
        sum_block(job, space, block, 0);
    for (uint64_t i = 0; i < block.rows; i++)
        job->source->store(job->source->call, block.batch, block.row + i, block.column,
                           space->sums[i], block.columns);
}

static uint64_t count_tasks(struct product size)
{
    return size.batch * divide_up(size.m, BLOCK_M) * divide_up(size.n, BLOCK_N);
}

static unsigned useful_threads(struct product size, unsigned threads)
{
    double work = (double)size.batch * (double)size.m * (double)size.n * (double)size.k;
    if (work < threads * WORK_PER_THREAD)
        threads = 1 + (unsigned)(work / WORK_PER_THREAD);
    return (unsigned)min_u64(threads, count_tasks(size));
}

double product_cpu_seconds(struct product size, unsigned threads)
{
    threads = useful_threads(size, threads);
    double m = (double)round_up(size.m, STRIP_M), n = (double)round_up(size.n, STRIP_N);
    double packed = m * (double)divide_up(size.n, BLOCK_N) + n * (double)divide_up(size.m, BLOCK_M);
    double seconds =
        (double)size.k * (m * n / MULTIPLY_RATE + packed / PACK_RATE) + m * n / PACK_RATE;
    return (double)size.batch * seconds / threads + (threads - 1) * THREAD_SECONDS;
}

pk_status product_on_cpu(const struct row *row, struct product size,
                         const struct product_source *source, unsigned threads)
{
    threads = useful_threads(size, threads);
    bool is_long = size.k > DEPTH_IN_F32;
    size_t each = sizeof(struct workspace) + (is_long ? sizeof(long_sums) : 0);
    struct job job = {
        .size = size,
        .source = source,
        .multiply = row->features & FEATURE_AVX2 ? multiply_avx2 : multiply_portable,
        .workspaces = os_aligned_alloc(threads * each),
    };
    if (!job.workspaces)
        return FAIL_HOST_MEMORY();
    job.totals = is_long ? (long_sums *)(job.workspaces + threads) : NULL;
    os_parallel_for(count_tasks(size), threads, compute_block, &job);
    os_aligned_free(job.workspaces);
    return PK_OK;
}
