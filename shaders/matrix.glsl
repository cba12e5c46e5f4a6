// What the shaders for the matrix units share. Each is compiled once for every TYPE, since a
// type cannot be a specialization constant. f32 comes as pairs of f16.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include "elements.glsl"

#if TYPE == TYPE_F16 || TYPE == TYPE_F32
#define Element float16_t
#define Sum float
#elif TYPE == TYPE_BF16
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#define Sum float
#else
#extension GL_EXT_shader_8bit_storage : require
#define Element int8_t
#define Sum int
#endif

const uint BYTES = TYPE_BYTES(TYPE);

#define STORES_HALVES

uint round_pair(vec2 values)
{
#if TYPE == TYPE_F16
    return packFloat2x16(f16vec2(values));
#else
    return float_to_bf16(values.x) | float_to_bf16(values.y) << 16;
#endif
}

// Whatever has 16 bits has the inputs' type.
#if TYPE == TYPE_F16
#define WIDEN(type, bits) float(unpackFloat2x16(bits).x)
#else
#define WIDEN(type, bits) bf16_to_float(bits)
#endif
#define NARROW_PAIR(type, low, high) round_pair(vec2(low, high))
