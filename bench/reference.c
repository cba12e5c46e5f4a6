#include "reference.h"

#include "base/error.h"
#include "base/numbers.h"

#include <math.h>

void reference_add(struct expected *sum, double term)
{
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->terms++;
}

double reference_tolerance(struct expected expected)
{
    double share = fmin(2 * sqrt((double)expected.terms) * 0x1p-24, LONG_SUM_ERROR);
    return share * expected.magnitude + fabs(expected.value) * 0x1p-24;
}

pk_status reference_compare(double found, double expected, double tolerance, const char *name,
                            uint64_t index)
{
    if (found == expected || fabs(found - expected) <= tolerance)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "%s[%" PRIu64 "] is %.9g instead of %.9g (tolerance %.3g)",
                name, index, found, expected, tolerance);
}

void random_floats(uint64_t *state, float *values, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(random_next(state) >> 40) * 0x1p-23F - 1;
}
