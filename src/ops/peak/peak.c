#include "ops/peak/peak.h"

#include "core/request.h"
#include "core/sample.h"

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

void peak_start(struct call *c, struct peak_work work)
{
    *peak_work(c) = work;
    c->rank = 1;
    c->extents[0] = (uint64_t)work.groups * PEAK_THREADS;
    c->operands[0] = (struct tensor){.type = PK_TYPE_I32, .steps = {1}};
}

static pk_status describe(const void *given, struct request *request)
{
    const struct peak_desc *desc = given;
    if (desc->work.trips > PEAK_MAX_TRIPS)
        return FAIL(PK_ERROR_INVALID, "trips is over %d", PEAK_MAX_TRIPS);
    peak_start(&request->call, desc->work);
    request->output_is_plain = true;
    return request_resolve(request, (const pk_operand *[]){&desc->words});
}

static bool takes(const struct row *row, const struct call *c)
{
    return row->family == peak_work(c)->kind;
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct peak_work work = *peak_work(c);
    struct binding words;
    struct peak_args args = {.groups = work.groups,
                             .trips = work.trips,
                             .one = 1,
                             .ones = work.kind == PEAK_MATRIX_F16 ? 0x3C003C00 : 0x01010101,
                             .offset = bind_tensor(c, call_output(c), &words)};
    double group_work = PEAK_THREADS + peak_operations(work) / 2 / work.groups;
    return variant_launch(track, variant, 0, work.groups, group_work, &args, &words);
}

static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)device;
    peak_start(c, (struct peak_work){row->family, 2, 3});
    return index == 0;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    return peak_verify(*peak_work(&sample->call),
                       (const u32 *)call_output(&sample->call)->data.host);
}

static const struct operand_rule operands[] = {{.name = "words", .types = TYPE_BIT(PK_TYPE_I32)}};

struct job {
    const struct row *row;
    const struct call *call;
};

static void run_group(void *user, uint64_t group, unsigned worker)
{
    (void)worker;
    const struct job *job = user;
    cpu_level(job->row->features)
        ->peak_group(job->row->family, peak_work(job->call)->trips, 1,
                     (u32 *)call_output(job->call)->data.host + group * PEAK_THREADS);
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    threads_run(threads, peak_work(c)->groups, MOST_POOL_THREADS, run_group, &(struct job){row, c});
    return PK_OK;
}

const struct op op_peak = {
    .name = "peak",
    .rows = &peak_rows,
    OPERANDS(operands),
    .describe = describe,
    .takes = takes,
    .lacking = "the route has no such arithmetic, or it is disabled",
    .on_cpu = on_cpu,
    .encode = encode,
    .verify = verify,
    .example = example,
};
