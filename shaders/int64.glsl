// A u64 as the device's own. On NVIDIA cards, XXH3's chain is twice as fast in these as in pairs
// of words.
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

#define u64 uint64_t
#define join(low, high) packUint2x32(uvec2(low, high))
#define low_word(v) unpackUint2x32(v).x
#define high_word(v) unpackUint2x32(v).y
#define funnel(low, high, by) uint(join(low, high) >> (by))
#define add64(a, b) ((a) + (b))
#define subtract64(a, b) ((a) - (b))
#define multiply_wide(a, b) (u64(a) * (b))
#define multiply64(a, b) ((a) * (b))
#define shift_right64(v, by) ((v) >> (by))

u64 multiply_high64(u64 a, u64 b)
{
    u64 across = (a >> 32) * uint(b);
    u64 middle = uint(a) * (b >> 32) + (multiply_wide(uint(a), uint(b)) >> 32) + uint(across);
    return (a >> 32) * (b >> 32) + (across >> 32) + (middle >> 32);
}
