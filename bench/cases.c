#include "operation.h"

#include "os/os.h"

#include <string.h>

#define MOST_AMOUNT 1e14 /* minutes, on a small card */
#define MOST_REFERENCE_TERMS 1e11

#define LIST_BENCH_OP(name) &name##_bench,
const struct bench_op *const bench_ops[] = {EACH_BENCH_OP(LIST_BENCH_OP) NULL};

pk_status case_from_table(const struct bench_op *op, const struct timed_case *row,
                          struct bench_case *c)
{
    *c = (struct bench_case){op, .flags = row->flags, .design = row->design};
    TEXT_COPY(c->name, row->name);
    memcpy(c->shape.numbers, row->numbers, sizeof row->numbers);
    return shape_read_words(&op->syntax, row->words, &c->shape);
}

/* Moves the text past its "NAME:". Without one, it is a GEMM. */
static pk_status read_operation(const char **text, const struct bench_op **found)
{
    const char *colon = strchr(*text, ':'), *name = *text + strspn(*text, " \t");
    char known[ERROR_TEXT_SIZE / 2] = "";
    *found = &gemm_bench;
    if (!colon)
        return PK_OK;
    *text = colon + 1;
    for (const struct bench_op *const *op = bench_ops; (*found = *op); op++) {
        if (!(*op)->syntax.usage)
            continue;
        if (text_starts(name, (*op)->name) && name + strlen((*op)->name) == colon)
            return PK_OK;
        TEXT_APPEND(known, "%s%s", known[0] ? ", " : "", (*op)->name);
    }
    return FAIL(PK_ERROR_INVALID, "the name before ':' must be one of %s", known);
}

/* As gemm.f16.300x200x100-nn. Reports group their cases by operation and first type. Defaults are
 * left out, so that a call has one name however it is written. */
static void name_after_shape(struct bench_case *c)
{
    const struct shape_syntax *syntax = &c->op->syntax;
    const char *types = syntax->words[0][c->shape.words[0]];
    TEXT_APPEND(c->name, "%s.%.*s", c->op->name, (int)strcspn(types, "-"), types);
    unsigned count = syntax->numbers.count;
    while (count > syntax->numbers.required &&
           c->shape.numbers[count - 1] == syntax->numbers.least[count - 1])
        count--;
    for (unsigned i = 0; i < count; i++)
        TEXT_APPEND(c->name, "%c%" PRIu64, i ? 'x' : '.', c->shape.numbers[i]);
    for (unsigned list = 0; list < SHAPE_WORDS; list++)
        if (list ? c->shape.words[list] != 0 : strchr(types, '-') != NULL)
            TEXT_APPEND(c->name, "-%s", syntax->words[list][c->shape.words[list]]);
}

static pk_status check_affordable(const struct workload *w)
{
    /* A route on the processor has its own copy of the operands. */
    uint64_t bytes = size_add(size_mul(workload_bytes(w), 2), w->reference_bytes);
    if (bytes > os_memory_bytes())
        return FAIL(
            PK_ERROR_INVALID,
            "it is too large: verifying it takes %s%.4g GiB of memory, and this host has %.4g",
            bytes == SIZE_OVERFLOW ? "over " : "", (double)bytes / GIB,
            (double)os_memory_bytes() / GIB);
    if (w->amount > MOST_AMOUNT)
        return FAIL(PK_ERROR_INVALID,
                    "it is too large: a call has %.3g operations, and the limit is %g", w->amount,
                    MOST_AMOUNT);
    if (w->reference_terms > MOST_REFERENCE_TERMS)
        return FAIL(
            PK_ERROR_INVALID,
            "it is too large: verifying it takes %.3g products on the host, and the limit is %g",
            w->reference_terms, MOST_REFERENCE_TERMS);
    return PK_OK;
}

pk_status case_from_shape(const char *text, struct bench_case *c)
{
    *c = (struct bench_case){.flags = CASE_OWN};
    if (strlen(text) > LONGEST_SHAPE)
        return FAIL(PK_ERROR_INVALID, "it has more than %d characters", LONGEST_SHAPE);
    TRY(read_operation(&text, &c->op));
    TRY(shape_read(&c->op->syntax, text, &c->shape));
    name_after_shape(c);
    struct workload w;
    pk_status status = workload_describe(&w, c);
    if (status == PK_OK)
        status = check_affordable(&w);
    workload_free(&w);
    return status;
}

const char *arithmetic_unit(const char *name)
{
    bool integers = text_starts(name, "gemm.i8") || text_starts(name, "peak.int32") ||
                    text_starts(name, "peak.matrix-i8");
    return integers ? INTEGER_UNIT : FLOAT_UNIT;
}

const char *case_unit(const struct bench_case *c)
{
    return strcmp(c->op->unit, FLOAT_UNIT) == 0 ? arithmetic_unit(c->name) : c->op->unit;
}

bool case_is_transfer(const struct bench_case *c)
{
    return c->op == &transfer_bench;
}

bool case_is_latency(const struct bench_case *c)
{
    return strcmp(c->op->unit, CALLS_UNIT) == 0;
}
