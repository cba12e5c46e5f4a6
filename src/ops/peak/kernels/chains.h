/* Arithmetic with no memory traffic, in enough independent chains to hide its latency. The
 * including file defines the type `value`, TO_VALUE(), FROM_VALUE(), and FMA() unless it is an
 * integer.
 *
 * A chain of floats steps up and down by one, and gains one in each trip. Its values stay small
 * whole numbers, so the result is exact in any type and shows any step that is lost.
 *
 * Integers take the additions and logic of which hashes are made, and no multiplications: many
 * cards run those at a quarter of the rate. */

/* Halves come in pairs, from TO_PAIR(). If a compiler sees that the two are equal, it takes an
 * instruction that runs at half the rate on NVIDIA's cards. */
#ifdef TO_PAIR
#define TO_VALUE(whole) TO_PAIR(whole, (whole)*unit)
#endif

FUNCTION u32 run_chains(int start, u32 trips, int unit)
{
    value x[PEAK_CHAINS], one = TO_VALUE(unit), minus_one = TO_VALUE(-unit);
    UNROLL
    for (u32 i = 0u; i < PEAK_CHAINS; i++, start++)
        x[i] = TO_VALUE(start);
    ROLLED
    for (u32 trip = 0u; trip < trips; trip++) {
        UNROLL
        for (u32 step = 0u; step < PEAK_STEPS; step++) {
            UNROLL
            for (u32 i = 0u; i < PEAK_CHAINS; i++) {
#ifdef FMA
                x[i] = FMA(x[i], one, step % 2u == 0u ? one : minus_one);
#else
                value other = x[(i + PEAK_CHAINS / 2u) % PEAK_CHAINS];
                x[i] = i < PEAK_CHAINS / 2u ? x[i] + other + one : x[i] ^ other ^ minus_one;
#endif
            }
        }
    }
    u32 sum = 0u;
    UNROLL
    for (u32 i = 0u; i < PEAK_CHAINS; i++)
        sum += FROM_VALUE(x[i]);
    return sum;
}

#undef TO_PAIR
#undef TO_VALUE
#undef FROM_VALUE
#undef FMA
