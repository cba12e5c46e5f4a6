/* The dialect's 64-bit arithmetic, for the languages that have such a type. */

FUNCTION u64 join(u32 low, u32 high)
{
    return (u64)high << 32 | low;
}

FUNCTION u32 low_word(u64 v)
{
    return (u32)v;
}

FUNCTION u32 high_word(u64 v)
{
    return (u32)(v >> 32);
}

FUNCTION u64 add64(u64 a, u64 b)
{
    return a + b;
}

FUNCTION u64 subtract64(u64 a, u64 b)
{
    return a - b;
}

FUNCTION u64 multiply_wide(u32 a, u32 b)
{
    return (u64)a * b;
}

FUNCTION u64 multiply64(u64 a, u64 b)
{
    return a * b;
}

FUNCTION u64 shift_right64(u64 v, u32 by)
{
    return v >> by;
}
