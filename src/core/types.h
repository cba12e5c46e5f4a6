/* The types of elements, and their values on the host. */
#ifndef PK_TYPES_H
#define PK_TYPES_H

#include "base/numbers.h"
#include "portkern.h"

#include <math.h>
#include <string.h>

/* For the headers that C shares with the three kernel languages. */
typedef uint32_t u32;

static inline float float_of_bits(u32 bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline u32 bits_of_float(float value)
{
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#define FUNCTION static inline
#define AS_FLOAT float_of_bits
#define AS_BITS bits_of_float
#define ABSOLUTE fabsf
#ifndef EXP
#define EXP expf
#endif
#define RECIPROCAL(x) (1.0F / (x))
#include "ops/gemm/element.h"

/* Values are stored in blocks, which for a plain type have one value each. */
struct type_traits {
    const char *name;
    uint8_t block_log2; /* of the values in a block */
    uint8_t block_bytes;
    bool is_float;
};

#define TYPE_COUNT (PK_TYPE_IQ4_XS + 1U)
#define TYPE_BIT(type) (1U << (type))
#define FLOAT_TYPES (TYPE_BIT(PK_TYPE_F32) | TYPE_BIT(PK_TYPE_F16) | TYPE_BIT(PK_TYPE_BF16))
#define QUANTIZED_TYPES (TYPE_BIT(TYPE_COUNT) - TYPE_BIT(PK_TYPE_Q4_0))
#define CACHE_TYPES                                                                                \
    (TYPE_BIT(PK_TYPE_Q8_0) | TYPE_BIT(PK_TYPE_Q4_0)) /* those that can be written */

/* A number that is no type has no bytes. Calls refuse it before they use a size. */
static inline const struct type_traits *type_traits(uint32_t type)
{
    static const struct type_traits traits[TYPE_COUNT + 1] = {
        [PK_TYPE_DEFAULT] = {"f32", 0, 4, false},    [PK_TYPE_F32] = {"f32", 0, 4, true},
        [PK_TYPE_U8] = {"u8", 0, 1, false},          [PK_TYPE_F16] = {"f16", 0, 2, true},
        [PK_TYPE_BF16] = {"bf16", 0, 2, true},       [PK_TYPE_I8] = {"i8", 0, 1, false},
        [PK_TYPE_I32] = {"i32", 0, 4, false},        [PK_TYPE_Q4_0] = {"q4_0", 5, 18, false},
        [PK_TYPE_Q4_1] = {"q4_1", 5, 20, false},     [PK_TYPE_Q5_0] = {"q5_0", 5, 22, false},
        [PK_TYPE_Q5_1] = {"q5_1", 5, 24, false},     [PK_TYPE_Q8_0] = {"q8_0", 5, 34, false},
        [PK_TYPE_IQ4_NL] = {"iq4_nl", 5, 18, false}, [PK_TYPE_MXFP4] = {"mxfp4", 5, 17, false},
        [PK_TYPE_Q2_K] = {"q2_k", 8, 84, false},     [PK_TYPE_Q3_K] = {"q3_k", 8, 110, false},
        [PK_TYPE_Q4_K] = {"q4_k", 8, 144, false},    [PK_TYPE_Q5_K] = {"q5_k", 8, 176, false},
        [PK_TYPE_Q6_K] = {"q6_k", 8, 210, false},    [PK_TYPE_IQ4_XS] = {"iq4_xs", 8, 136, false},
        [TYPE_COUNT] = {"?", 0, 0, false},
    };
    return &traits[type < TYPE_COUNT ? type : TYPE_COUNT];
}

/* Of one block. */
static inline uint64_t type_bytes(pk_type type)
{
    return type_traits(type)->block_bytes;
}

/* The values in one block. */
static inline uint64_t type_block(pk_type type)
{
    return (uint64_t)1 << type_traits(type)->block_log2;
}

static inline bool type_is_quantized(pk_type type)
{
    return type_traits(type)->block_log2;
}

/* In bytes. It is all that a row of blocks can keep up. */
static inline uint64_t type_alignment(pk_type type)
{
    return type_bytes(type) & -type_bytes(type);
}

/* Of so many values, which are whole blocks. */
static inline uint64_t type_size(pk_type type, uint64_t values)
{
    return size_mul(values >> type_traits(type)->block_log2, type_bytes(type));
}

/* The values in so many bytes. */
static inline uint64_t type_values(pk_type type, uint64_t bytes)
{
    return bytes / max_u64(type_bytes(type), 1) << type_traits(type)->block_log2;
}

static inline bool type_is_float(pk_type type)
{
    return type_traits(type)->is_float;
}

static inline const char *type_name(uint32_t type)
{
    return type_traits(type)->name;
}

static inline u32 element_bits(const void *data, pk_type type, uint64_t index)
{
    u32 bits = 0;
    if (type_bytes(type) == 4)
        memcpy(&bits, (const char *)data + 4 * index, 4);
    else
        bits = type_bytes(type) == 2 ? ((const uint16_t *)data)[index]
                                     : ((const uint8_t *)data)[index];
    return bits;
}

static inline void element_set_bits(void *data, pk_type type, uint64_t index, u32 bits)
{
    if (type_bytes(type) == 4)
        memcpy((char *)data + 4 * index, &bits, 4);
    else if (type_bytes(type) == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else
        ((uint8_t *)data)[index] = (uint8_t)bits;
}

static inline double element_value(const void *data, pk_type type, uint64_t index)
{
    u32 bits = element_bits(data, type, index);
    if (type == PK_TYPE_I32 || type == PK_TYPE_U8)
        return (int32_t)bits;
    return element_to_float(type, bits);
}

/* For an integer type the value must be one of its own. */
static inline void element_set(void *data, pk_type type, uint64_t index, double value)
{
    bool integer = type == PK_TYPE_I8 || type == PK_TYPE_U8 || type == PK_TYPE_I32;
    element_set_bits(data, type, index,
                     integer ? (u32)(int32_t)value : float_to_element(type, (float)value));
}

#endif
