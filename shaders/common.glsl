// What every shader starts from. The shaders need Vulkan 1.1 and no optional feature.
#ifndef COMMON_GLSL
#define COMMON_GLSL
#extension GL_EXT_control_flow_attributes : require

#define u32 uint
#define STRUCT
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint THREADS = 64;

// A launch starts at group `first`, and folds its groups into two dimensions. Those past the last
// one return at once.
uint group_index(uint first)
{
    return first + gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

uint thread_index()
{
    return gl_LocalInvocationID.x % THREADS; // tells the compiler the range
}

uint divide_up(uint value, uint step)
{
    return (value + step - 1) / step;
}

uint multiply_high(uint a, uint b)
{
    uint high, low;
    umulExtended(a, b, high, low);
    return high;
}

#endif
