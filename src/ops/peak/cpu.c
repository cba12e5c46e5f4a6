/* The chains of kernels/chains.h, with a thread of a group in each lane of a vector. */
#include "ops/peak/peak.h"

#include "base/numbers.h"

#define TRIPS_PER_THREAD 64

#define EACH_CHAIN _Pragma("GCC unroll 12") for (u32 i = 0; i < PEAK_CHAINS; i++)
#define FLOAT_STEP(i) (x[i] * one + by)
#define INTEGER_STEP(i)                                                                            \
    ((i) < PEAK_CHAINS / 2 ? x[i] + x[((i) + PEAK_CHAINS / 2) % PEAK_CHAINS] + one                 \
                           : x[i] ^ x[((i) + PEAK_CHAINS / 2) % PEAK_CHAINS] ^ -one)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and attributes */
#define GROUP_FUNCTION(name, target, type, bytes, STEP)                                            \
    target static void name(u32 trips, u32 unit, u32 *words)                                       \
    {                                                                                              \
        typedef type vector __attribute__((vector_size(bytes)));                                   \
        const u32 lanes = (bytes) / sizeof(type);                                                  \
        for (u32 first = 0; first < PEAK_THREADS; first += lanes) {                                \
            vector x[PEAK_CHAINS], sum = {0}, start = {0}, one = sum + (type)unit;                 \
            for (u32 lane = 0; lane < lanes; lane++)                                               \
                start[lane] = (type)((first + lane) % PEAK_STARTS);                                \
            EACH_CHAIN x[i] = start + (type)i;                                                     \
            for (u32 trip = 0; trip < trips; trip++) {                                             \
                vector by = one;                                                                   \
                for (u32 step = 0; step < PEAK_STEPS; step++, by = -by) {                          \
                    EACH_CHAIN x[i] = STEP(i);                                                     \
                }                                                                                  \
            }                                                                                      \
            EACH_CHAIN sum += x[i];                                                                \
            for (u32 lane = 0; lane < lanes; lane++)                                               \
                words[first + lane] = (u32)sum[lane];                                              \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GROUP_FUNCTION(f32_group, , float, 16, FLOAT_STEP)
GROUP_FUNCTION(f64_group, , double, 16, FLOAT_STEP)
GROUP_FUNCTION(int32_group, , u32, 16, INTEGER_STEP)
GROUP_FUNCTION(f32_group_avx2, OS_TARGET_AVX2, float, 32, FLOAT_STEP)
GROUP_FUNCTION(f64_group_avx2, OS_TARGET_AVX2, double, 32, FLOAT_STEP)
GROUP_FUNCTION(int32_group_avx2, OS_TARGET_AVX2, u32, 32, INTEGER_STEP)

typedef void (*group_fn)(u32 trips, u32 unit, u32 *words);

struct job {
    const struct call *call;
    group_fn run;
    u32 unit;
};

static void run_group(void *user, uint64_t group, unsigned worker)
{
    (void)worker;
    const struct job *job = user;
    job->run(peak_work(job->call)->trips, job->unit,
             (u32 *)call_output(job->call)->data.host + group * PEAK_THREADS);
}

pk_status peak_on_cpu(const struct row *row, const struct call *c, unsigned threads)
{
    static const group_fn functions[][2] = {[PEAK_F32] = {f32_group, f32_group_avx2},
                                            [PEAK_F64] = {f64_group, f64_group_avx2},
                                            [PEAK_INT32] = {int32_group, int32_group_avx2}};
    struct job job = {c, functions[row->family][!!(row->features & FEATURE_AVX2)], 1};
    struct peak_work work = *peak_work(c);
    threads = (unsigned)min_u64(threads, 1 + (uint64_t)work.groups * work.trips / TRIPS_PER_THREAD);
    os_parallel_for(work.groups, threads, run_group, &job);
    return PK_OK;
}
