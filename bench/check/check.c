#include "check/check.h"

#include "check/hash_case.h"
#include "os/os.h"

#include <string.h>
#include <xxhash.h>

/* Small enough that a batch of messages has to be split. */
#define CLAMPED_BINDING (1280 * KIB)
/* Some cases have their launches cut, as long ones are. */
#define CUT_LAUNCH_GROUPS 5

struct part {
    const char *name;
    const char *op; /* whose variants it tries */
    pk_status (*attempt)(struct trial *t);
    unsigned for_variant, for_table; /* numbers of cases; of hashes, for each algorithm */
    unsigned more_on_cards;
};

static const struct part parts[] = {
    {"gemm", "gemm", try_gemm, 16, 60, 6},
    {"conv", "conv", try_conv, 20, 60, 12},
    {"long gemm", "gemm", try_long_gemm, 2, 4, 0},
    {"long conv", "conv", try_long_conv, 2, 4, 0},
    {"elementwise", "tensor.elementwise", try_tensor, 30, 12, 40},
    {"reduce", "tensor.reduce", try_tensor, 30, 12, 45},
    {"normalize", "tensor.normalize", try_tensor, 30, 8, 36},
    {"softmax", "tensor.softmax", try_tensor, 24, 8, 36},
    {"gather", "tensor.gather", try_tensor, 18, 8, 32},
    {"hash", "hash", try_hash, 12, 5, 8},
    {"stream", "hash", try_stream, 2, 2, 3},
    {"ethash", "ethash", try_ethash, 4, 4, 2},
    {"copy", "memory.copy", try_copy, 7, 32, 0},
    {"queue", "", try_queue, 0, 2, 0},
    {"peak", "peak", try_peak, 4, 0, 0},
};

static const struct part huge_stream = {"huge stream", "hash", try_huge_stream, 0, 1, 0};

struct suite {
    pk_context *ctx;
    const struct check_options *options;
    struct check_report *report;
    bool clamped;
};

static void run_cases(const struct suite *suite, const struct part *part,
                      struct lab_variant variant, pk_algorithm algorithm)
{
    const struct check_options *options = suite->options;
    struct check_report *report = suite->report;
    if (report->parts++ % options->shards != options->shard)
        return;
    char label[128] = "";
    TEXT_COPY(label, variant.name ? variant.name : part->name);
    if (algorithm)
        TEXT_APPEND(label, "%s of %s",
                    variant.name && part->attempt == try_stream ? ", stream" : "",
                    hash_name(algorithm));
    if (suite->clamped)
        TEXT_APPEND(label, " at baseline limits");
    if (options->claim && !options->claim(part->name, label, variant.name))
        return;

    unsigned count = variant.name ? part->for_variant : part->for_table;
    if (!options->quick && pk_context_route(suite->ctx)->type != PK_DEVICE_CPU)
        count += part->more_on_cards;
    if (variant.winograd)
        count = count * 3 / 5; /* its cases have dozens of products each */
    if (options->quick)
        count = (unsigned)divide_up(count, 6);
    if (part->attempt == try_long_gemm || part->attempt == try_long_conv)
        count *= !options->quick && takes_long_sums(suite->ctx, variant);
    for (unsigned number = 0; number < count; number++) {
        options->progress(label, pk_backend_name(pk_context_route(suite->ctx)->backend));
        /* A case depends on nothing that ran before it, so a failure can be replayed alone. */
        struct trial t = {
            .ctx = suite->ctx,
            .queue = pk_default_queue(suite->ctx),
            .op = part->op,
            .variant = variant,
            .algorithm = algorithm,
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

static bool serves(pk_context *ctx, struct lab_variant variant, const struct part *part,
                   pk_algorithm algorithm)
{
    return strcmp(variant.op, part->op) == 0 &&
           (!algorithm || hash_variant_takes(ctx, variant.name, algorithm));
}

/* A quirk may have disabled every variant of a hash, which is no wrong result. */
static bool table_serves(pk_context *ctx, const struct part *part, pk_algorithm algorithm)
{
    struct lab_variant variant;
    for (size_t cursor = 0; lab_next_variant(ctx, &cursor, &variant);)
        if (serves(ctx, variant, part, algorithm))
            return true;
    return !algorithm && part->attempt != try_ethash;
}

static void run_part(const struct suite *suite, const struct part *part, struct lab_variant variant)
{
    bool hashes = strcmp(part->op, "hash") == 0;
    pk_algorithm algorithm = hashes ? 1 : 0;
    do {
        if (variant.name ? serves(suite->ctx, variant, part, algorithm)
                         : table_serves(suite->ctx, part, algorithm))
            run_cases(suite, part, variant, algorithm);
    } while (hashes && hash_name(++algorithm));
}

static void run_huge_streams(const struct suite *suite)
{
    static const pk_algorithm fast[] = {PK_HASH_XXH3_64, PK_HASH_XXH3_128, PK_HASH_BLAKE3};
    for (size_t i = 0; i < COUNT_OF(fast); i++)
        if (table_serves(suite->ctx, &huge_stream, fast[i]))
            run_cases(suite, &huge_stream, (struct lab_variant){0}, fast[i]);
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
        if (!(options->variants ? os_glob_match(options->variants, variant.name) : variant.in_use))
            continue;
        unsigned before = report->passed + report->failed;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            run_part(&suite, &parts[i], variant);
        report->variants += report->passed + report->failed > before;
    }
    if (options->variants)
        return;
    run_through_table(&suite);
    if (!options->quick && pk_context_route(ctx)->type == PK_DEVICE_DISCRETE)
        run_huge_streams(&suite);
    lab_clamp(ctx, pk_context_route(ctx)->backend == PK_BACKEND_CPU ? UINT64_MAX : CLAMPED_BINDING);
    suite.clamped = true;
    run_through_table(&suite);
}
