/* Choosing a level. cmake/library.cmake builds those of the target. */
#include "cpu/cpu.h"

#include "backend/route_info.h"

extern const struct cpu_level cpu_level_baseline, cpu_level_neon, cpu_level_avx2, cpu_level_avx512;

/* The best comes first. The rates are fixed, not measured, so that a call always goes the same way.
 * They are those of a core that two threads share. */
static const struct choice {
    uint32_t needs;
    const struct cpu_level *level;
    double multiplications;
} choices[] = {
#if defined(ONLY_THE_BASELINE)
#elif defined(__x86_64__)
    {FEATURE_TUNED | FEATURE_AVX2 | FEATURE_AVX512, &cpu_level_avx512, 40e9},
    {FEATURE_TUNED | FEATURE_AVX2, &cpu_level_avx2, 25e9},
#elif defined(__aarch64__)
    {FEATURE_TUNED | FEATURE_NEON, &cpu_level_neon, 15e9},
#endif
    {0, &cpu_level_baseline, 6e9},
};

#if defined(__x86_64__)
#include <cpuid.h>

/* clang's builtin does not know F16C. The answer is kept, since a virtual machine is slow to give
 * it. */
static bool converts_halves(void)
{
    static _Atomic unsigned known; /* the bit, and 1 */
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!known && __get_cpuid(1, &a, &b, &c, &d))
        known = (c & bit_F16C) | 1;
    return known & bit_F16C;
}
#endif

uint32_t cpu_features(void)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !converts_halves())
        return 0;
    bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    return FEATURE_DOT_I8 | FEATURE_AVX2 | (has_avx512 ? FEATURE_AVX512 : 0);
#elif defined(__aarch64__)
    return FEATURE_DOT_I8 | FEATURE_NEON;
#else
    return 0;
#endif
}

static const struct choice *choose(uint32_t features)
{
    const struct choice *choice = choices;
    while (choice->needs & ~features)
        choice++;
    return choice;
}

const struct cpu_level *cpu_level(uint32_t features)
{
    return choose(features)->level;
}

struct cpu_power cpu_power(uint32_t disabled_features, unsigned threads)
{
    uint32_t features = (cpu_features() | FEATURE_TUNED) & ~disabled_features;
    return (struct cpu_power){threads, choose(features)->multiplications};
}
