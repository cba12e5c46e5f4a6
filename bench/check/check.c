#include "check/check.h"

#include "operation.h"
#include "os/os.h"

#include <string.h>
#include <xxhash.h>

/* Small enough that a batch of messages has to be split. */
#define CLAMPED_BINDING (1280 * KIB)
/* Some cases have their launches cut, as long ones are. */
#define CUT_LAUNCH_GROUPS 5

struct suite {
    pk_context *ctx;
    const struct check_options *options;
    struct check_report *report;
    bool clamped;
};

/* Its cases are made from `first`. */
static void check_part(const struct suite *suite, const struct bench_op *op,
                       const struct check_part *part, const struct trial *first)
{
    const struct check_options *options = suite->options;
    struct check_report *report = suite->report;
    const char *variant = first->variant.name;
    unsigned count = variant ? part->for_variant : part->for_table;
    if (!options->quick && trial_on_card(first))
        count += part->more_on_cards;
    if (part->recount)
        count = part->recount(first, count);
    if (options->quick)
        count = (unsigned)divide_up(count, 6);
    if (!count || report->parts++ % options->shards != options->shard)
        return;

    char label[128] = "";
    TEXT_APPEND(label, "%s%s", variant ? variant : part->name,
                variant && part->suffix ? part->suffix : "");
    if (op->algorithm_name)
        TEXT_APPEND(label, " of %s", op->algorithm_name(first->algorithm));
    if (suite->clamped)
        TEXT_APPEND(label, " at baseline limits");
    if (options->claim && !options->claim(part->name, label, variant))
        return;
    for (unsigned number = 0; number < count; number++) {
        options->progress(label, pk_backend_name(pk_context_route(suite->ctx)->backend));
        /* A case depends on nothing that ran before it, so a failure can be replayed alone. */
        struct trial t = *first;
        t.number = number;
        t.random = XXH3_64bits_withSeed(label, strlen(label), options->seed) + number;
        pk_status status = lab_pin(t.queue, variant);
        struct lab_caps caps = lab_get_caps(t.ctx);
        if (number % 8 == 2)
            lab_set_caps(t.ctx, (struct lab_caps){CUT_LAUNCH_GROUPS, caps.binding_bytes});
        if (status == PK_OK)
            status = trial_attempt(&t, op, part);
        lab_set_caps(t.ctx, caps);
        if (status == PK_OK)
            report->passed++;
        else if (report->failed++ < MAX_CHECK_FAILURES)
            TEXT_APPEND(report->failures[report->failed - 1], "%s, case %u (%s): %s", label, number,
                        t.what, pk_last_error());
    }
}

static bool serves(pk_context *ctx, struct lab_variant variant, const struct bench_op *op,
                   unsigned algorithm)
{
    return op->variants && strcmp(variant.op, op->variants) == 0 &&
           (!algorithm || op->has_algorithm(ctx, variant.name, algorithm));
}

/* A quirk may have disabled every variant of a hash, which is no wrong result. */
static bool table_serves(pk_context *ctx, const struct bench_op *op, unsigned algorithm)
{
    struct lab_variant variant;
    for (size_t cursor = 0; lab_next_variant(ctx, &cursor, &variant);)
        if (serves(ctx, variant, op, algorithm))
            return true;
    return !op->may_lack_variants;
}

static void check_each_algorithm(const struct suite *suite, const struct bench_op *op,
                                 const struct check_part *part, struct lab_variant variant)
{
    struct trial first = {.ctx = suite->ctx,
                          .queue = pk_default_queue(suite->ctx),
                          .variant = variant,
                          .algorithm = op->algorithm_name ? 1 : 0,
                          .quick = suite->options->quick,
                          .clamped = suite->clamped};
    do {
        if (variant.name ? serves(suite->ctx, variant, op, first.algorithm)
                         : table_serves(suite->ctx, op, first.algorithm))
            check_part(suite, op, part, &first);
    } while (op->algorithm_name && op->algorithm_name(++first.algorithm));
}

/* With a variant that has no name, the table chooses. */
static void check_each_part(const struct suite *suite, struct lab_variant variant)
{
    for (const struct bench_op *const *op = bench_ops; *op; op++)
        for (const struct check_part *part = (*op)->parts; part && part->name; part++)
            check_each_algorithm(suite, *op, part, variant);
}

void check_route(pk_context *ctx, const struct check_options *options, struct check_report *report)
{
    memset(report, 0, sizeof *report);
    struct suite suite = {ctx, options, report, false};
    struct lab_variant variant;
    for (size_t cursor = 0; lab_next_variant(ctx, &cursor, &variant);) {
        if (!(options->variants ? os_glob_match(options->variants, variant.name) : variant.in_use))
            continue;
        unsigned before = report->passed + report->failed;
        check_each_part(&suite, variant);
        report->variants += report->passed + report->failed > before;
    }
    if (options->variants)
        return;
    check_each_part(&suite, (struct lab_variant){0});
    lab_clamp(ctx, pk_context_route(ctx)->backend == PK_BACKEND_CPU ? UINT64_MAX : CLAMPED_BINDING);
    suite.clamped = true;
    check_each_part(&suite, (struct lab_variant){0});
}
