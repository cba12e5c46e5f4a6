#include "ops/peak/peak.h"

#include "base/numbers.h"

static bool on_matrix_units(uint32_t kind)
{
    return kind >= PEAK_MATRIX_F16;
}

static uint32_t depth_of(struct peak_work work)
{
    return work.trips * PEAK_DEPTH_BYTES / (work.kind == PEAK_MATRIX_F16 ? 2 : 1);
}

double peak_operations(struct peak_work work)
{
    if (on_matrix_units(work.kind))
        return 2.0 * work.groups * PEAK_SUMS * depth_of(work);
    return (work.kind == PEAK_F16 ? 4.0 : 2.0) * work.groups * PEAK_THREADS * work.trips *
           PEAK_STEPS * PEAK_CHAINS;
}

static u32 expected_word(struct peak_work work, u32 start)
{
    if (on_matrix_units(work.kind))
        return depth_of(work);
    u32 x[PEAK_CHAINS], sum = 0, half = PEAK_CHAINS / 2;
    for (u32 i = 0; i < PEAK_CHAINS; i++)
        x[i] = start + i + (work.kind == PEAK_INT32 ? 0 : work.trips);
    for (u32 step = 0; work.kind == PEAK_INT32 && step < work.trips * PEAK_STEPS; step++) {
        for (u32 i = 0; i < half; i++) {
            x[i] += x[half + i] + 1;
            x[half + i] ^= ~x[i];
        }
    }
    for (u32 i = 0; i < PEAK_CHAINS; i++)
        sum += x[i];
    return work.kind == PEAK_F16 ? 2 * sum : sum;
}

pk_status peak_verify(struct peak_work work, const u32 *words)
{
    u32 expected[PEAK_STARTS];
    for (u32 start = 0; start < PEAK_STARTS; start++)
        expected[start] = expected_word(work, start);
    for (uint64_t i = 0; i < (uint64_t)work.groups * PEAK_THREADS; i++)
        if (words[i] != expected[i % PEAK_STARTS])
            return FAIL(PK_ERROR_WRONG_RESULT, "thread %" PRIu64 " counted %u instead of %u", i,
                        words[i], expected[i % PEAK_STARTS]);
    return PK_OK;
}

static struct matrix words_of(const struct peak_call *p)
{
    return matrix_of_floats(p->words, (uint64_t)p->work.groups * PEAK_THREADS);
}

static pk_status peak_check(const void *call, const struct device *device)
{
    struct matrix words = words_of(call);
    return operand_check(device, "words", matrix_span_bytes(&words));
}

static bool peak_takes(const struct row *row, const void *call)
{
    return row->family == ((const struct peak_call *)call)->work.kind;
}

static pk_status peak_run(struct track *track, const struct variant *variant, const void *call)
{
    struct peak_work work = ((const struct peak_call *)call)->work;
    struct matrix words = words_of(call), staged;
    TRY(dense_stage(track, &words, false, &staged));
    struct bound_matrix out = matrix_bind(&staged);
    struct peak_args args = {.groups = work.groups,
                             .trips = work.trips,
                             .one = 1,
                             .ones = work.kind == PEAK_MATRIX_F16 ? 0x3C003C00 : 0x01010101,
                             .offset = out.offset};
    double group_work = PEAK_THREADS + peak_operations(work) / 2 / work.groups;
    TRY(variant_launch(track, variant, 0, work.groups, group_work, &args, &out.binding));
    return dense_unstage(track, &words, &staged);
}

static pk_status peak_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    u32 words[2 * PEAK_THREADS] = {0};
    struct peak_call call = {{variant->row->family, 2, 2 + seed % 2}, {.host = (char *)words}};
    TRY(variant_run(track, variant, &call));
    return peak_verify(call.work, words);
}

const struct op op_peak = {
    .name = "peak",
    .lacking = "the route has no such arithmetic, or it is disabled",
    .check = peak_check,
    .takes = peak_takes,
    .run = peak_run,
    .self_test = peak_self_test,
};
