/* What the xxHash family has in common. */

#define PRIME32_1 0x9E3779B1u
#define PRIME32_2 0x85EBCA77u
#define PRIME32_3 0xC2B2AE3Du
#define PRIME32_4 0x27D4EB2Fu
#define PRIME32_5 0x165667B1u
#define PRIME64_1 join(0x85EBCA87u, 0x9E3779B1u)
#define PRIME64_2 join(0x27D4EB4Fu, 0xC2B2AE3Du)
#define PRIME64_3 join(0x9E3779F9u, 0x165667B1u)
#define PRIME64_4 join(0xC2B2AE63u, 0x85EBCA77u)
#define PRIME64_5 join(0x165667C5u, 0x27D4EB2Fu)

FUNCTION u64 fold_down(u64 v, u32 by)
{
    return v ^ shift_right64(v, by);
}

FUNCTION u64 swap64(u64 v)
{
    return join(swap32(high_word(v)), swap32(low_word(v)));
}

FUNCTION u64 xxh64_avalanche(u64 h)
{
    h = multiply64(fold_down(h, 33u), PRIME64_2);
    return fold_down(multiply64(fold_down(h, 29u), PRIME64_3), 32u);
}
