/* Loading and storing one value of any type. */
#include "ops/loops.h"

#define ELEMENT_AT(o, i0, i1, i2, i3)                                                              \
    (OFFSET_OF((o).form) + (i0) * (o).steps[0] + (i1) * (o).steps[1] + (i2) * (o).steps[2] +       \
     (i3) * (o).steps[3])
#define IS_GIVEN(o) (TYPE_OF((o).form) != TYPE_NONE)

FUNCTION float load_value(STRUCT tensor_job job, u32 slot, u32 form, u32 at)
{
    u32 type = TYPE_OF(form);
    if (type == TYPE_F32)
        return AS_FLOAT(load_one(job, slot, 4u, at));
    if (type == TYPE_U8)
        return TO_FLOAT(load_one(job, slot, 1u, at) & 0xFFu);
    u32 bits = load_one(job, slot, 2u, at);
    return type == TYPE_BF16 ? bf16_to_float(bits) : f16_to_float(bits);
}

FUNCTION void store_value(STRUCT tensor_job job, u32 form, u32 at, float value)
{
    if (TYPE_OF(form) == TYPE_F32)
        store_one(job, 4u, at, AS_BITS(value));
    else
        store_one(job, 2u, at, float_to_element(TYPE_OF(form), value));
}

/* Two values as a word of f16 or bf16. Only a tuned row trusts the device's own rounding. */
FUNCTION u32 round_two(STRUCT tensor_job job, bool is_tuned, u32 type, float low, float high)
{
    if (is_tuned && type == TYPE_F16 && narrows_to_nearest(job))
        return narrow_halves(low, high);
    return float_to_element(type, low) | float_to_element(type, high) << 16;
}
