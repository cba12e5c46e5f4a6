/* The peak kernels: every thread of every group counts each trip, and writes only its word. With
 * no trips, they show what a launch takes. A timed case's numbers are a struct peak_work. */
#include "operation.h"
#include "ops/peak/work.h"

static const struct timed_case peaks[] = {
    {"peak.f32", CASE_HEADLINE, {PEAK_F32, 16384, 128}, .words = ""},
    {"peak.f64", 0, {PEAK_F64, 16384, 32}, .words = ""},
    {"peak.f16", 0, {PEAK_F16, 16384, 64}, .words = ""},
    {"peak.int32", 0, {PEAK_INT32, 16384, 64}, .words = ""},
    {"peak.matrix-f16", CASE_HEADLINE, {PEAK_MATRIX_F16, 8192, 256}, .words = ""},
    {"peak.matrix-i8", 0, {PEAK_MATRIX_I8, 8192, 256}, .words = ""},
    {"peak.f32-small", CASE_SMALL | CASE_HEADLINE, {PEAK_F32, 256, 8}, .words = ""},
    {"peak.f64-small", CASE_SMALL, {PEAK_F64, 256, 4}, .words = ""},
    {"peak.f16-small", CASE_SMALL, {PEAK_F16, 256, 4}, .words = ""},
    {"peak.int32-small", CASE_SMALL, {PEAK_INT32, 256, 8}, .words = ""},
    {"peak.matrix-f16-small", CASE_SMALL, {PEAK_MATRIX_F16, 128, 16}, .words = ""},
    {"peak.matrix-i8-small", CASE_SMALL, {PEAK_MATRIX_I8, 128, 16}, .words = ""},
    {0},
};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    struct peak_work *work = w->params;
    *work = (struct peak_work){shape->numbers[0], shape->numbers[1], shape->numbers[2]};
    DECLARE_DENSE(w, SLOT_OUTPUT, PK_TYPE_I32, work->groups, PEAK_THREADS);
    w->amount = peak_operations(*work);
    w->for_matrix_units = work->kind >= PEAK_MATRIX_F16;
    return PK_OK;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    return lab_peak(p->queue, w->params, p->at[SLOT_OUTPUT]);
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    return peak_verify(*(const struct peak_work *)w->params, found);
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    (void)ctx;
    return variant->family == ((const struct peak_work *)w->params)->kind;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    uint64_t groups = trial_between(t, 1, t->quick ? 2 : 12);
    uint64_t trips = t->number % 2 ? trial_between(t, 2, 9) : t->number / 2;
    if (trial_on_card(t) && t->number == 3)
        trips = PEAK_MAX_TRIPS;
    TEXT_APPEND(t->what, "%" PRIu64 " groups, %" PRIu64 " trips", groups, trips);
    return describe(w, &(struct shape){.numbers = {t->variant.family, groups, trips}});
}

/* Whether a CUDA driver is too old for the code that has halves shows only now. */
static pk_status call_unless_too_old(struct trial *t, struct workload *w, const struct placement *p)
{
    pk_status status = enqueue(w, p);
    t->excused = status == PK_ERROR_UNSUPPORTED && t->variant.family == PEAK_F16;
    return t->excused ? PK_OK : status;
}

static const struct check_part parts[] = {{"peak", 4, .draw = draw, .call = call_unless_too_old},
                                          {0}};

const struct bench_op peak_bench = {
    .name = "peak",
    .variants = "peak",
    .operands = {[SLOT_OUTPUT] = "words"},
    .params_size = sizeof(struct peak_work),
    .enqueue = enqueue,
    .judge = judge,
    .timed = peaks,
    .unit = FLOAT_UNIT,
    .describe = describe,
    .takes = takes,
    .parts = parts,
};

/* ---- Latency ---- */

static const char *const pace_words[] = {"waited", "queued", NULL};
static const struct timed_case latencies[] = {
    {"latency.launch", CASE_ANY_SPEED | CASE_HEADLINE, {PEAK_F32, 1, 0}, .words = "waited"},
    {"latency.queued", CASE_ANY_SPEED, {PEAK_F32, 1, 0}, .words = "queued"},
    {0},
};

static pk_status enqueue_at_pace(const struct workload *w, const struct placement *p)
{
    TRY(enqueue(w, p));
    return w->source->shape.words[0] ? PK_OK : pk_wait(p->queue, PK_FOREVER);
}

const struct bench_op latency_bench = {
    .name = "latency",
    .params_size = sizeof(struct peak_work),
    .enqueue = enqueue_at_pace,
    .judge = judge,
    .timed = latencies,
    .syntax.words = {pace_words},
    .unit = CALLS_UNIT,
    .describe = describe,
};
