/* Size arithmetic and a small seeded generator. */
#ifndef PK_NUMBERS_H
#define PK_NUMBERS_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Sizes saturate here, so a chain of operations needs one check, at its end. */
#define SIZE_OVERFLOW UINT64_MAX

static inline uint64_t size_add(uint64_t a, uint64_t b)
{
    return a > SIZE_OVERFLOW - b ? SIZE_OVERFLOW : a + b;
}

static inline uint64_t size_mul(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_OVERFLOW : product;
}

/* From the first to the last element of `rows` rows that start `pitch` apart. */
static inline uint64_t size_span(uint64_t rows, uint64_t width, uint64_t pitch)
{
    return rows && width ? size_add(size_mul(rows - 1, pitch), width) : 0;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t step)
{
    return value / step + (value % step != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
    return size_mul(divide_up(value, step), step);
}

/* The largest that is not above a value other than 0. */
static inline uint64_t power_of_two_below(uint64_t value)
{
    return (uint64_t)1 << (63 - __builtin_clzll(value));
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9E3779B97F4A7C15U;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
    return z ^ (z >> 31);
}

/* Both ends included. */
static inline uint64_t random_between(uint64_t *state, uint64_t low, uint64_t high)
{
    return low + random_next(state) % (high - low + 1);
}

/* Whole numbers from -4 to 4: f32 sums of their products are exact in any order. */
static inline void random_small_integers(uint64_t *state, float *values, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)random_between(state, 0, 8) - 4;
}

static inline void random_bytes(uint64_t *state, uint8_t *bytes, uint64_t count)
{
    uint64_t whole = count - count % 8;
    for (uint64_t i = 0; i < whole; i += 8) {
        uint64_t word = random_next(state);
        __builtin_memcpy(bytes + i, &word, 8);
    }
    for (uint64_t i = whole; i < count; i++)
        bytes[i] = (uint8_t)random_next(state);
}

#endif
