// 64-bit arithmetic on pairs of words, low word first: a baseline may not use int64.

uvec2 add64(uvec2 a, uvec2 b)
{
    uint carry;
    uint low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, a.y + b.y + carry);
}

uvec2 subtract64(uvec2 a, uvec2 b)
{
    return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x));
}

uvec2 multiply_wide(uint a, uint b)
{
    uvec2 product;
    umulExtended(a, b, product.y, product.x);
    return product;
}

uvec2 multiply64(uvec2 a, uvec2 b)
{
    return multiply_wide(a.x, b.x) + uvec2(0, a.x * b.y + a.y * b.x);
}

// The two halves of the 128-bit product, exclusive-ored.
uvec2 multiply_fold(uvec2 a, uvec2 b)
{
    uvec2 low = multiply_wide(a.x, b.x), high_low = multiply_wide(a.y, b.x);
    uvec2 middle = add64(add64(multiply_wide(a.x, b.y), uvec2(low.y, 0)), uvec2(high_low.x, 0));
    uvec2 high = add64(add64(multiply_wide(a.y, b.y), uvec2(high_low.y, 0)), uvec2(middle.y, 0));
    return uvec2(low.x, middle.x) ^ high;
}

// Both shift by 1 to 63.
uvec2 shift_right(uvec2 v, uint by)
{
    if (by >= 32)
        return uvec2(v.y >> (by - 32), 0);
    return uvec2(v.x >> by | v.y << (32 - by), v.y >> by);
}

uvec2 rotate_right(uvec2 v, uint by)
{
    if (by >= 32)
        v = v.yx;
    by %= 32;
    return v >> by | v.yx << 1 << (31 - by);
}
