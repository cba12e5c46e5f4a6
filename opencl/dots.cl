// The sum, plus the products of four pairs of signed bytes. The plain arithmetic at the end lets
// software drivers test the rest of a kernel.
INLINE u32 dot_bytes(u32 a, u32 b, u32 sum)
{
#ifdef __NV_CL_C_VERSION
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#elif defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, as_int(a), true, as_int(b), as_int(sum), false);
#elif defined(__AMDGCN__)
    return __builtin_amdgcn_sdot4(as_int(a), as_int(b), as_int(sum), false);
#else
    int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + as_uint(products.x + products.y + products.z + products.w);
#endif
}
