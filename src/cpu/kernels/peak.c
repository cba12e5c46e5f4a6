/* The chains of ops/peak/kernels/chains.h, with a thread of a group in each lane of a vector. */
#include "cpu/kernels/level.h"

#include "ops/peak/args.h"

#define EACH_CHAIN _Pragma("GCC unroll 12") for (u32 i = 0; i < PEAK_CHAINS; i++)
#define FLOAT_STEP(i) (x[i] * one + by)
#define INTEGER_STEP(i)                                                                            \
    ((i) < PEAK_CHAINS / 2 ? x[i] + x[((i) + PEAK_CHAINS / 2) % PEAK_CHAINS] + one                 \
                           : x[i] ^ x[((i) + PEAK_CHAINS / 2) % PEAK_CHAINS] ^ -one)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define GROUP_FUNCTION(name, type, STEP)                                                           \
    static void name(u32 trips, u32 unit, u32 *words)                                              \
    {                                                                                              \
        typedef type vector __attribute__((vector_size(sizeof(vword))));                           \
        const u32 lanes = sizeof(vword) / sizeof(type);                                            \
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

GROUP_FUNCTION(f32_group, float, FLOAT_STEP)
GROUP_FUNCTION(f64_group, double, FLOAT_STEP)
GROUP_FUNCTION(int32_group, u32, INTEGER_STEP)

void AT_LEVEL(peak_group)(u32 kind, u32 trips, u32 unit, u32 *words)
{
    (kind == PEAK_F32 ? f32_group : kind == PEAK_F64 ? f64_group : int32_group)(trips, unit, words);
}
