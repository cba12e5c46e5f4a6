/* A guest's words on the builtins of GCC and clang, for the CPU and for the PTX of old cards. */
union pk_float {
    u32 bits;
    float value;
};

FUNCTION float AS_FLOAT(u32 bits)
{
    union pk_float both = {bits};
    return both.value;
}

FUNCTION u32 AS_BITS(float value)
{
    union pk_float both;
    both.value = value;
    return both.bits;
}

#define ABSOLUTE __builtin_fabsf
#define SQRT __builtin_sqrtf
#ifndef EXP2
#define EXP2 __builtin_exp2f
#define LOG2 __builtin_log2f
#endif

#define PK_RELAXED 0 /* the order of memory, which has this number everywhere */

FUNCTION u32 pk_swap_if(u32 *place, u32 old, u32 value)
{
    __atomic_compare_exchange_n(place, &old, value, 0, PK_RELAXED, PK_RELAXED);
    return old;
}

FUNCTION u32 pk_keep_extreme(u32 *place, u32 value, bool keeps_larger)
{
    u32 seen = value, before = 0;
    do {
        before = seen;
        seen = pk_swap_if(place, before,
                          keeps_larger ? larger(before, value) : smaller(before, value));
    } while (seen != before && (keeps_larger ? seen < value : seen > value));
    return seen;
}

#define ATOMIC_ADD(place, value) __atomic_fetch_add(&(place), value, PK_RELAXED)
#define ATOMIC_MIN(place, value) pk_keep_extreme(&(place), value, false)
#define ATOMIC_MAX(place, value) pk_keep_extreme(&(place), value, true)
#define ATOMIC_AND(place, value) __atomic_fetch_and(&(place), value, PK_RELAXED)
#define ATOMIC_OR(place, value) __atomic_fetch_or(&(place), value, PK_RELAXED)
#define ATOMIC_XOR(place, value) __atomic_fetch_xor(&(place), value, PK_RELAXED)
#define ATOMIC_SWAP(place, value) __atomic_exchange_n(&(place), value, PK_RELAXED)
#define ATOMIC_SWAP_IF(place, old, value) pk_swap_if(&(place), old, value)
