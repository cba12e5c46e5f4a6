// A u64 as a pair of words, low word first: a baseline may not use int64.
#define u64 uvec2
#define join uvec2

u32 funnel(u32 low, u32 high, u32 by)
{
    return low >> by | high << 1 << (31 - by);
}

u32 low_word(u64 v)
{
    return v.x;
}

u32 high_word(u64 v)
{
    return v.y;
}

u64 add64(u64 a, u64 b)
{
    uint carry;
    uint low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
}

u64 subtract64(u64 a, u64 b)
{
    return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x));
}

u64 multiply_wide(u32 a, u32 b)
{
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}

u64 multiply64(u64 a, u64 b)
{
    return multiply_wide(a.x, b.x) + uvec2(0, a.x * b.y + a.y * b.x);
}

u64 multiply_high64(u64 a, u64 b)
{
    uvec2 low = multiply_wide(a.x, b.x), high_low = multiply_wide(a.y, b.x);
    uvec2 middle = add64(add64(multiply_wide(a.x, b.y), uvec2(low.y, 0)), uvec2(high_low.x, 0));
    return add64(add64(multiply_wide(a.y, b.y), uvec2(high_low.y, 0)), uvec2(middle.y, 0));
}

u64 shift_right64(u64 v, u32 by)
{
    return by >= 32 ? uvec2(v.y >> by % 32, 0) : uvec2(funnel(v.x, v.y, by), v.y >> by);
}
