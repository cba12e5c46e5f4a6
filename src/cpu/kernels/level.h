/* What the kernels of one level are made of. The build defines LEVEL, and one of LEVEL_AVX512,
 * LEVEL_AVX2, LEVEL_NEON and LEVEL_BASELINE. The baseline uses no instruction by name.
 *
 * A vector is made of quads of four lanes. All levels shuffle cheaply within a quad. */
#ifndef PK_CPU_LEVEL_H
#define PK_CPU_LEVEL_H

#include "cpu/cpu.h"
#include "os/compiler.h"

#define JOINED(name, level) name##_##level
#define WITH_LEVEL(name, level) JOINED(name, level)
#define AT_LEVEL(name) WITH_LEVEL(cpu_##name, LEVEL)
#define DECLARE_KERNEL(name) name##_fn AT_LEVEL(name);
EACH_CPU_KERNEL(DECLARE_KERNEL)
EACH_KERNEL_ABOVE_THE_BASELINE(DECLARE_KERNEL)

/* A tile's sums fill three quarters of the registers. */
#if defined(LEVEL_AVX512)
#include <immintrin.h>
#define LANES 16
#define TILE_ROWS 12
#define EACH_QUAD(DO, ...)                                                                         \
    DO(0, __VA_ARGS__), DO(1, __VA_ARGS__), DO(2, __VA_ARGS__), DO(3, __VA_ARGS__)
#elif defined(LEVEL_AVX2)
#include <immintrin.h>
#define LANES 8
#define TILE_ROWS 6
#define EACH_QUAD(DO, ...) DO(0, __VA_ARGS__), DO(1, __VA_ARGS__)
#else
#ifdef LEVEL_NEON
#include <arm_neon.h>
#endif
#define LANES 4
#define TILE_ROWS 6
#define EACH_QUAD(DO, ...) DO(0, __VA_ARGS__)
#endif

#ifdef LEVEL_NEON
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif
#define TILE_COLUMNS ((size_t)TILE_VECTORS * LANES)

/* A kernel is one function that is inlined with constants for each of its forms. Builds that are
 * not for speed are spared those copies. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
#define INLINED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define INLINED static inline
#define UNROLLED
#endif
/* For edges, where a call costs little and its copies would fill the library. */
#define RARE static __attribute__((noinline, unused))
/* A loop whose turns are independent, for the compiler to put into vectors. */
#define IN_LANES _Pragma("omp simd")

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));
typedef uint32_t vword __attribute__((vector_size(4 * LANES)));
typedef float quad __attribute__((vector_size(16)));

INLINED vfloat everywhere(float value)
{
    return value - (vfloat){0};
}

INLINED vfloat load(const void *from)
{
    vfloat v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINED void store(void *to, vfloat v)
{
    memcpy(to, &v, sizeof v);
}

INLINED vword choose(vint condition, vword yes, vword no)
{
    return ((vword)condition & yes) | (~(vword)condition & no);
}

/* LANES values of a float type, or of i8. */
INLINED vfloat load_as_floats(pk_type type, const char *from)
{
    if (type == PK_TYPE_F32)
        return load(from);
#if defined(LEVEL_AVX512)
    if (type == PK_TYPE_I8)
        return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)));
    __m256i halves = _mm256_loadu_si256((const void *)from);
    return type == PK_TYPE_F16 ? (vfloat)_mm512_cvtph_ps(halves)
                               : (vfloat)((vword)_mm512_cvtepu16_epi32(halves) << 16);
#elif defined(LEVEL_AVX2)
    if (type == PK_TYPE_I8)
        return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
    __m128i halves = _mm_loadu_si128((const void *)from);
    return type == PK_TYPE_F16 ? (vfloat)_mm256_cvtph_ps(halves)
                               : (vfloat)((vword)_mm256_cvtepu16_epi32(halves) << 16);
#else
#ifdef LEVEL_NEON
    if (type == PK_TYPE_F16)
        return (vfloat)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const void *)from)));
#endif
    float values[LANES];
    IN_LANES
    for (size_t i = 0; i < LANES; i++)
        values[i] = element_to_float(type, element_bits(from, type, i));
    return load(values);
#endif
}

/* The same for fewer values, with zeros after them. */
RARE vfloat load_some(pk_type type, const char *from, size_t count)
{
    char bytes[sizeof(vfloat)] = {0};
    memcpy(bytes, from, count * type_bytes(type));
    return load_as_floats(type, bytes);
}

/* DO(constant) for the types that load_as_floats() takes. */
#define WITH_PLAIN_TYPE(type, DO)                                                                  \
    ((type) == PK_TYPE_F32    ? DO(PK_TYPE_F32)                                                    \
     : (type) == PK_TYPE_F16  ? DO(PK_TYPE_F16)                                                    \
     : (type) == PK_TYPE_BF16 ? DO(PK_TYPE_BF16)                                                   \
                              : DO(PK_TYPE_I8))

/* ---- Transposing ---- */

/* Quad i gets the 16 bytes at from[4 * i] + at. */
INLINED vword load_quads(const char *const *from, size_t at)
{
#if defined(LEVEL_AVX512)
    __m512i v = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(from[0] + at)));
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from[4] + at)), 1);
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from[8] + at)), 2);
    return (vword)_mm512_inserti32x4(v, _mm_loadu_si128((const void *)(from[12] + at)), 3);
#elif defined(LEVEL_AVX2)
    return (vword)_mm256_inserti128_si256(
        _mm256_castsi128_si256(_mm_loadu_si128((const void *)(from[0] + at))),
        _mm_loadu_si128((const void *)(from[4] + at)), 1);
#else
    return (vword)load(from[0] + at);
#endif
}

/* In each quad, picks four of the lanes of x (0 to 3) and y (4 to 7). */
#define IN_QUAD(q, i) (4 * (q) + (i) % 4 + (i) / 4 * LANES)
#define FOUR_IN_QUAD(q, a, b, c, d) IN_QUAD(q, a), IN_QUAD(q, b), IN_QUAD(q, c), IN_QUAD(q, d)
#define SHUFFLE_QUADS(x, y, a, b, c, d) OS_SHUFFLE(x, y, EACH_QUAD(FOUR_IN_QUAD, a, b, c, d))

/* Each quad of the four vectors is a matrix. */
INLINED void transpose_quads(vword v[4])
{
    vword low01 = SHUFFLE_QUADS(v[0], v[1], 0, 4, 1, 5),
          high01 = SHUFFLE_QUADS(v[0], v[1], 2, 6, 3, 7);
    vword low23 = SHUFFLE_QUADS(v[2], v[3], 0, 4, 1, 5),
          high23 = SHUFFLE_QUADS(v[2], v[3], 2, 6, 3, 7);
    v[0] = SHUFFLE_QUADS(low01, low23, 0, 1, 4, 5);
    v[1] = SHUFFLE_QUADS(low01, low23, 2, 3, 6, 7);
    v[2] = SHUFFLE_QUADS(high01, high23, 0, 1, 4, 5);
    v[3] = SHUFFLE_QUADS(high01, high23, 2, 3, 6, 7);
}

/* Lane i of the four vectors gets the four words at rows[i] + at. */
INLINED void load_columns(const char *const rows[LANES], size_t at, vword words[4])
{
    UNROLLED
    for (size_t i = 0; i < 4; i++)
        words[i] = load_quads(rows + i, at);
    transpose_quads(words);
}

/* Rows that are `pitch` bytes apart. Lanes beyond `count` repeat the last. */
INLINED void point_at_rows(const char *rows[LANES], const void *first, size_t pitch, size_t count)
{
    UNROLLED
    for (size_t i = 0; i < LANES; i++)
        rows[i] = (const char *)first + min_u64(i, count - 1) * pitch;
}

#endif
