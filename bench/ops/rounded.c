#include "ops/rounded.h"

#include <math.h>

void add_strip(struct rounded_sum *terms, const double *a, const pk_tensor *weights, uint64_t at,
               uint64_t count)
{
    pk_type narrow = weights->data.type == BF16 ? BF16 : F16;
    double top = 0;
    for (uint64_t i = 0; i < count; i++)
        top = fmax(top, fabs(a[i]));
    for (uint64_t i = 0; i < count; i++) {
        double b = load_or(weights, at + i, 0), steps = top == 0 ? 0 : a[i] * 127 / top;
        reference_add(&terms->sum, a[i] * b);
        /* A format's offsets are added apart, and are no larger than 1 here. */
        terms->to_bytes +=
            (fabs(steps - rint(steps)) + 1e-4) * top / 127 * fabs(b) + 1e-6 * fabs(a[i]);
        terms->to_halves += 2.01 * reference_rounding(narrow) * fabs(a[i] * b) + 0x1p-24;
    }
}

void fill_with_bytes(struct trial *t, const pk_tensor *a)
{
    for (uint64_t i = 0, count = reference_count(a); i < count; i++)
        reference_store((void *)a->data.host, a->data.type, reference_offset(a, a, i),
                        (i % ROUNDED_TOGETHER == 3 ? 127 : (double)trial_between(t, 0, 254) - 127) /
                            128);
}
