/* Rotations. funnel() gives the low word of a pair that is shifted right by 0 to 31. */

/* A macro, for vectors too. In OpenCL, two shifts become an intrinsic that Oclgrind 21.10 lacks. */
#ifdef __OPENCL_VERSION__
#define ROTATE_RIGHT(v, by) rotate(v, 32u - (by))
#else
#define ROTATE_RIGHT(v, by) ((v) >> (by) | (v) << (32u - (by)))
#endif

/* A loop over rounds. A GPU loses nothing by leaving it rolled, and compiles it far faster. */
#ifndef TURNS
#define TURNS ROLLED
#endif

FUNCTION u32 rotate_right(u32 v, u32 by)
{
    return ROTATE_RIGHT(v, by);
}

FUNCTION u32 rotate_left(u32 v, u32 by)
{
    return rotate_right(v, 32u - by);
}

/* By 1 to 63. A GPU does it as two funnel shifts, but not every compiler finds them. */
FUNCTION u64 rotate_left64(u64 v, u32 by)
{
#ifdef NATIVE_ROTATE64
    return v << by | v >> (64u - by);
#else
    u32 low = by > 32u ? low_word(v) : high_word(v), high = by > 32u ? high_word(v) : low_word(v);
    return join(funnel(low, high, (64u - by) % 32u), funnel(high, low, (64u - by) % 32u));
#endif
}
