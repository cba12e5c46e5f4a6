/* The division and the square root of variant 2, in words and floats that every card has. */

/* Sixteen bits of a long division, as in Knuth's algorithm D. `rest` is under the divisor, whose
 * top bit is set. Gives the digit, and above it the new rest. */
FUNCTION u64 divide_digit(u32 rest, u32 digit, u32 divisor)
{
    u32 guess = smaller(rest / (divisor >> 16), 0xFFFFu);
    u64 left = subtract64(join(rest << 16 | digit, rest >> 16), multiply_wide(guess, divisor));
    EACH_OF(i, 2u) {
        u32 is_negative = high_word(left) >> 31;
        guess -= is_negative;
        left = add64(left, join(divisor * is_negative, 0u));
    }
    return join(guess, low_word(left));
}

/* The low word of the quotient, and above it the remainder. */
FUNCTION u64 divide(u32 low, u32 high, u32 divisor)
{
    u64 first = divide_digit(smaller(high, high - divisor), low >> 16, divisor);
    u64 second = divide_digit(high_word(first), low & 0xFFFFu, divisor);
    return join(low_word(first) << 16 | low_word(second), high_word(second));
}

/* What n has over the least number with that root. It is negative if the root is too large. */
FUNCTION u64 excess(u64 n, u32 root)
{
    u64 quarter = shift_right64(add64(multiply_wide(root, root), join(3u, 0u)), 2u);
    return subtract64(n, add64(quarter, join(0u, root)));
}

/* 2 * sqrt(2^64 + n) - 2^33, rounded down. A guess that is surely too low and one of Newton's steps
 * come within 1 of it, however the card rounds. */
FUNCTION u32 square_root(u64 n)
{
    float rough = (SQRT(1.0f + TO_FLOAT(high_word(n)) / 4294967296.0f) - 1.0f) * 8589934592.0f;
    u32 root = TO_WHOLE(LARGER(rough - 16384.0f, 0.0f));
    float over = TO_FLOAT(low_word(shift_right64(excess(n, root), 16u)));
    root += TO_WHOLE(over / (65536.0f + TO_FLOAT(root) / 131072.0f));
    root -= high_word(excess(n, root)) >> 31;
    return root + 1u - (high_word(excess(n, root + 1u)) >> 31);
}
