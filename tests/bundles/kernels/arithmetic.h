/* The other words of the dialect. */
TABLE primes[3] = {2u, 3u, 5u};

struct two_halves {
    u32 first, second;
};

FUNCTION u32x4 both(u64 a, u64 b)
{
    return four(low_word(a), high_word(a), low_word(b), high_word(b));
}

FUNCTION void double_all(INOUT u32 values[3])
{
    EACH_OF(i, 3u)
        values[i] *= 2u;
}

FUNCTION void run(JOB job)
{
    u32x4 v = FOUR(job, given, 0u);
    u64 a = join(v.x, v.y), b = join(v.z, v.w);
    FOUR(job, whole, 0u) = both(add64(a, b), subtract64(a, b));
    FOUR(job, whole, 1u) = both(multiply64(a, b), multiply_high64(a, b));
    FOUR(job, whole, 2u) = both(multiply_wide(v.x, v.z), shift_right64(b, 36u));
    FOUR(job, whole, 3u) = both(rotate_left64(a, 40u), (a ^ b) & ~b);
    FOUR(job, whole, 4u) = four(rotate_left(v.x, 4u), rotate_right(v.x, (v.y + 1u) % 32u),
                                funnel(v.x, v.y, 12u), swap32(v.x));
    u32 values[3];
    ROLLED
    for (u32 i = 0u; i < 3u; i++)
        values[i] = primes[(i + job.args.length) % 3u];
    double_all(values);
    STRUCT two_halves h;
    h.first = smaller(v.x, v.y);
    h.second = larger(v.x, v.y);
    FOUR(job, whole, 5u) =
        four(h.first, h.second, divide_up(values[0], 4u), TO_WHOLE(job.args.factor));

    float x = AS_FLOAT(WORD(job, real, 0u)) * job.args.factor;
    WORD(job, real, 0u) = AS_BITS(SQRT(ABSOLUTE(x)));
    WORD(job, real, 1u) = AS_BITS(EXP2(LARGER(x, 3.0f)));
    WORD(job, real, 2u) = AS_BITS(LOG2(TO_FLOAT(job.args.length)));
}
