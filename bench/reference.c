#include "reference.h"

#include "base/error.h"
#include "base/numbers.h"

#include <math.h>
#include <xxhash.h>

void reference_add(struct expected *sum, double term)
{
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->terms++;
}

double reference_tolerance(struct expected expected)
{
    return (2 * sqrt((double)expected.terms) * expected.magnitude + fabs(expected.value)) * 0x1p-24;
}

pk_status reference_compare(double found, double expected, double tolerance, const char *name,
                            uint64_t index)
{
    if (found == expected || fabs(found - expected) <= tolerance)
        return PK_OK;
    return FAIL(PK_ERROR_WRONG_RESULT, "%s[%" PRIu64 "] is %.9g instead of %.9g (tolerance %.3g)",
                name, index, found, expected, tolerance);
}

pk_status reference_check_digests(const pk_hash_desc *h, const uint8_t *digests)
{
    for (uint64_t i = 0; i < h->count; i++) {
        uint64_t length = h->lengths ? h->lengths[i] : h->length;
        uint64_t offset = h->offsets ? h->offsets[i] : i * h->stride, found = 0;
        const char *message = length ? (const char *)h->data.host + offset : "";
        for (uint64_t byte = 0; byte < 8; byte++)
            found = found << 8 | digests[8 * i + byte];
        uint64_t expected = XXH3_64bits_withSeed(message, length, h->seed);
        if (found != expected)
            return FAIL(PK_ERROR_WRONG_RESULT,
                        "digest %" PRIu64 " (%" PRIu64 " bytes at %" PRIu64 ") is %016" PRIx64
                        " instead of %016" PRIx64,
                        i, length, offset, found, expected);
    }
    return PK_OK;
}

void random_floats(uint64_t *state, float *values, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(random_next(state) >> 40) * 0x1p-23F - 1;
}
