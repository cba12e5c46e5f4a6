#include "check/check.h"

#include "check/trial.h"
#include "os/os.h"

#include <string.h>
#include <xxhash.h>

/* Small enough that a batch of messages has to be split. */
#define CLAMPED_BINDING (1280 * KIB)
/* Some cases have their launches cut, as long ones are. */
#define CUT_LAUNCH_GROUPS 5

struct part {
    const char *name; /* the op's, for those that have variants */
    pk_status (*attempt)(struct trial *t);
    unsigned for_variant, for_table; /* numbers of cases */
    unsigned more_on_cards;
};

static const struct part parts[] = {
    {"gemm", try_gemm, 16, 60, 6}, {"conv", try_conv, 20, 60, 12}, {"hash", try_hash, 24, 24, 0},
    {"copy", try_copy, 0, 32, 0},  {"queue", try_queue, 0, 2, 0},
};

struct suite {
    pk_context *ctx;
    const struct check_options *options;
    struct check_report *report;
    bool clamped;
};

static void run_part(const struct suite *suite, const struct part *part, struct lab_variant variant)
{
    const struct check_options *options = suite->options;
    struct check_report *report = suite->report;
    char label[128] = "";
    TEXT_APPEND(label, "%s%s", variant.name ? variant.name : part->name,
                suite->clamped ? " at baseline limits" : "");
    options->progress(label, pk_backend_name(pk_context_route(suite->ctx)->backend));

    unsigned count = variant.name ? part->for_variant : part->for_table;
    if (!options->quick && pk_context_route(suite->ctx)->type != PK_DEVICE_CPU)
        count += part->more_on_cards;
    if (variant.winograd)
        count = count * 3 / 5; /* its cases have dozens of products each */
    if (options->quick)
        count = (unsigned)divide_up(count, 6);
    for (unsigned number = 0; number < count; number++) {
        /* A case depends on nothing that ran before it, so a failure can be replayed alone. */
        struct trial t = {
            .ctx = suite->ctx,
            .queue = pk_default_queue(suite->ctx),
            .variant = variant,
            .number = number,
            .quick = options->quick,
            .clamped = suite->clamped,
            .random = XXH3_64bits_withSeed(label, strlen(label), options->seed) + number,
        };
        pk_status status = lab_pin(t.queue, variant.name);
        struct lab_caps caps = lab_get_caps(t.ctx);
        if (number % 8 == 2)
            lab_set_caps(t.ctx, (struct lab_caps){CUT_LAUNCH_GROUPS, caps.binding_bytes});
        if (status == PK_OK)
            status = part->attempt(&t);
        lab_set_caps(t.ctx, caps);
        if (status == PK_OK)
            report->passed++;
        else if (report->failed++ < MAX_CHECK_FAILURES)
            TEXT_APPEND(report->failures[report->failed - 1], "%s, case %u (%s): %s", label, number,
                        t.what, pk_last_error());
        trial_clean_up(&t);
    }
}

static void run_through_table(const struct suite *suite)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        run_part(suite, &parts[i], (struct lab_variant){0});
}

void check_route(pk_context *ctx, const struct check_options *options, struct check_report *report)
{
    memset(report, 0, sizeof *report);
    struct suite suite = {ctx, options, report, false};
    struct lab_variant variant;
    for (size_t cursor = 0; lab_next_variant(ctx, &cursor, &variant);) {
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            if (strcmp(variant.op, parts[i].name) != 0 ||
                !(options->variants ? os_glob_match(options->variants, variant.name)
                                    : variant.in_use))
                continue;
            run_part(&suite, &parts[i], variant);
            report->variants++;
        }
    }
    if (options->variants)
        return;
    run_through_table(&suite);
    lab_clamp(ctx, pk_context_route(ctx)->backend == PK_BACKEND_CPU ? UINT64_MAX : CLAMPED_BINDING);
    suite.clamped = true;
    run_through_table(&suite);
}
