/* Feeds mutations of valid files to the parsers of rules, machine descriptions, the record, the
 * journal and tuning results, and ranks whatever they accept. Usage: fuzz SEED ROUNDS. Best built
 * with sanitizers. */
#include "api/api.h"
#include "base/embedded.h"
#include "base/numbers.h"
#include "base/text.h"
#include "core/op.h"
#include "core/tuning.h"
#include "mutate.h"
#include "select/tuning.h"

#include <stdlib.h>
#include <string.h>

static const char machine_seed[] =
    "{\"format\":1,\"os\":\"windows\",\"routes\":[{\"backend\":\"opencl\",\"device\":\"gfx1010:"
    "xnack-\","
    "\"type\":\"discrete\",\"pci\":\"0000:03:00.0\",\"vendor_id\":4098,\"driver\":\"3004.8 "
    "(PAL,LC)\","
    "\"platform\":\"AMD Accelerated Parallel Processing\",\"platform_version\":\"OpenCL 2.1 "
    "AMD-APP "
    "(3004.8)\",\"findings\":[{\"step\":\"open\",\"outcome\":\"inconclusive\",\"status\":9,"
    "\"strikes\":2,"
    "\"reason\":\"hung\"},{\"step\":\"gemm.f32.baseline\",\"outcome\":\"went-down\"}]},{"
    "\"backend\":\"vulkan\","
    "\"device\":\"AMD Radeon RX 5700 XT (RADV "
    "NAVI10)\",\"pci\":\"03:00.0\",\"device_id\":29471,\"driver_id\":3,"
    "\"driver\":\"23.0.4\",\"features\":[\"f16\"]},{\"backend\":\"cuda\",\"device\":\"GeForce "
    "610M\","
    "\"compute_capability\":\"2.1\",\"uuid\":\"0f\",\"memory_bytes\":1024},{\"backend\":\"opencl\","
    "\"device\":"
    "\"Adreno\",\"driver\":\"OpenCL 3.0 QUALCOMM build: 0676.73 Compiler "
    "E031.41.03.62\"},{\"backend\":\"opencl\","
    "\"device\":\"Intel(R) Iris\",\"platform\":\"Apple\",\"driver\":\"1.2(Aug 14 2018 "
    "19:16:17)\"}],"
    "\"missing\":{\"cuda\":\"none\"},\"findings\":[{\"backend\":\"opencl\",\"step\":\"list\","
    "\"outcome\":\"passed\"}]}";

static const char intent_seed[] =
    "{\"format\":1,\"host\":\"h\",\"boot\":\"earlier\",\"backend\":\"opencl\","
    "\"ward\":\"0000:03:00.0\",\"step\":\"hash.xxh3.baseline\"}";

static const char tuning_seed[] =
    "{\"kind\":\"portkern-tuning\",\"format\":1,\"results\":[{\"backend\":\"vulkan\",\"device\":"
    "\"NVIDIA H200\",\"driver\":\"580.65.06\",\"device_id\":9013,\"driver_id\":4,\"class\":"
    "\"gemm.f32-f32-f32.nt.512x512x512\",\"shape\":\"500,512,512,f32,nt\",\"winner\":\"b\","
    "\"candidates\":[{\"variant\":\"a\",\"seconds\":2e-5,\"spread\":0.01},{\"variant\":\"b\","
    "\"seconds\":1.5,\"abandoned\":true}]},{\"backend\":\"opencl\",\"platform\":\"Clover\","
    "\"class\":\"other\",\"shape\":\"1,16777216,4096,f32-f16,tn\"}]}";

/* What is accepted must survive being written and read again. */
static bool try_machine(const char *json, const pk_options *options)
{
    pk_machine *machine = NULL, *again = NULL;
    if (pk_machine_parse(json, options, &machine) != PK_OK)
        return false;
    if (pk_machine_parse(pk_machine_json(machine), options, &again) != PK_OK ||
        pk_machine_route_count(again) != pk_machine_route_count(machine)) {
        fprintf(stderr, "not read back (%s):\n%s\n", pk_last_error(), json);
        abort();
    }
    pk_machine_free(again);
    pk_machine_free(machine);
    return true;
}

static bool try_rules(const char *text, const pk_machine *machine)
{
    struct quirks quirks = {0};
    bool accepted = quirks_parse(&quirks, text, "fuzz") == PK_OK;
    if (!accepted && !text_starts(pk_last_error(), "fuzz:"))
        abort();
    struct restrictions restrictions = {0};
    for (size_t i = 0; accepted && i < quirks.count * machine->count; i++) {
        const struct route *route = &machine->routes[i % machine->count];
        if (quirk_matches(&quirks.items[i / machine->count], "windows", &route->info,
                          &route->identity))
            restrictions_add(&restrictions, &quirks.items[i / machine->count].restrictions);
    }
    free(quirks.items);
    return accepted;
}

/* The entries get valid checksums, or the parsers behind them would never run. */
static bool try_record(const struct record *record, const char *entry, const char *intent)
{
    const pk_backend backend = PK_BACKEND_OPENCL;
    cache_store(&record->entries, record->backends[backend].fingerprint, entry, strlen(entry));
    cache_store(&record->journal, (struct cache_key){1, 1}, intent, strlen(intent));
    struct description known;
    record_read(record, backend, &known);
    bool accepted = known.routes.count;
    if (accepted) {
        struct step_result result = step_result_about(known.routes.items, STEP_OPEN, 0);
        result.outcome = OUTCOME_INCONCLUSIVE;
        record_write(record, &result, NULL);
    }
    description_free(&known);
    return accepted;
}

/* What is accepted must be read back from its own print, and its shapes must do no harm. */
static bool try_tuning(const char *json)
{
    struct tuning tuning, again;
    char *printed = NULL;
    if (tuning_parse(json, &tuning) != PK_OK)
        return false;
    if (tuning_print(&tuning, false, &printed) != PK_OK || tuning_parse(printed, &again) != PK_OK ||
        again.count != tuning.count) {
        fprintf(stderr, "not read back (%s):\n%s\n", pk_last_error(), json);
        abort();
    }
    for (size_t i = 0; i < tuning.count; i++)
        for (const struct op *const *op = all_ops; *op; op++) {
            struct tuning_job job;
            char class_name[CLASS_SIZE];
            if ((*op)->tuning && (*op)->tuning->make(tuning.items[i].shape, 1, &job) == PK_OK)
                (*op)->tuning->classify(&job.call, class_name);
        }
    description_free_json(printed);
    tuning_free(&again);
    tuning_free(&tuning);
    return true;
}

static void some_rules(char *text, uint64_t *random)
{
    const char *all = (const char *)embedded_quirks[0].data;
    const char *first =
        strstr(all + random_between(random, 0, embedded_quirks[0].size - 3000), "\n[");
    const char *end = first ? strstr(first + 600, "\n[") : NULL;
    snprintf(
        text, MOST_BYTES,
        "format = 1%.*s\n[mine]\ndisable_kernel = gemm.*\nmax_submission_ms = 50\nreason = r\n",
        end ? (int)(end - first) : 0, first ? first : "");
}

int main(int argc, char **argv)
{
    uint64_t random = 0, rounds = 0;
    if (argc != 3 || !text_to_number(argv[1], &random) || !text_to_number(argv[2], &rounds))
        return 2;
    pk_options options = {
        .size = sizeof options, .flags = PK_OPTION_IGNORE_ENVIRONMENT, .cache = "fuzz-cache"};
    pk_machine *machine = NULL;
    if (pk_machine_parse(machine_seed, &options, &machine) != PK_OK)
        return 1;
    static struct record record;
    record_open(&record, &machine->settings);
    record.journal.durable = false;

    uint64_t accepted[4] = {0};
    static char text[MOST_BYTES], intent[MOST_BYTES];
    for (uint64_t round = 0; round < rounds; round++) {
        some_rules(text, &random);
        mutate(text, &random);
        accepted[0] += try_rules(text, machine);
        TEXT_COPY(text, machine_seed);
        TEXT_COPY(intent, intent_seed);
        mutate(text, &random);
        mutate(intent, &random);
        accepted[1] += try_machine(text, &options);
        accepted[2] += try_record(&record, text, intent);
        TEXT_COPY(text, tuning_seed);
        mutate(text, &random);
        accepted[3] += try_tuning(text);
    }
    pk_machine_free(machine);
    printf("of %" PRIu64 " each, %" PRIu64 " rule files, %" PRIu64 " machines, %" PRIu64
           " records and %" PRIu64 " tuning files were accepted\n",
           rounds, accepted[0], accepted[1], accepted[2], accepted[3]);
    /* Mutations that are all refused, or all accepted, would test little. */
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        if (accepted[i] < rounds / 20 || accepted[i] > rounds - rounds / 20)
            return 1;
    return 0;
}
