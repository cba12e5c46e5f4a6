/* The findings as text. Cards with the very same finding share one entry. */
#include "findings/diagnosis.h"

#include <stdlib.h>

static uint64_t key_of_words(const cJSON *finding)
{
    static const char *const names[] = {"severity", "device", "text", "advice"};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        key = key_of_text(key, field_text(finding, names[i]));
    return key;
}

static void print_finding(const struct member *alike, size_t count)
{
    const cJSON *finding = alike->item;
    char addresses[1024] = "";
    for (size_t i = 0; i < count; i++)
        if (field_text(alike[i].item, "pci")[0])
            TEXT_APPEND(addresses, "%s%s", addresses[0] ? ", " : " at ",
                        field_text(alike[i].item, "pci"));
    const char *device = field_text(finding, "device");
    print_wrapped(2, "%s: %s%s%s%s", field_text(finding, "severity"), device, addresses,
                  device[0] || addresses[0] ? ": " : "", field_text(finding, "text"));
    print_wrapped(4, "What to do: %s", field_text(finding, "advice"));
}

pk_status print_findings(const cJSON *report)
{
    const cJSON *findings = field_list(report, "findings");
    if (!findings)
        return PK_OK;
    struct member *members = calloc((size_t)cJSON_GetArraySize(findings) + 1, sizeof *members);
    if (!members)
        return FAIL_HOST_MEMORY();
    size_t count = 0;
    FOR_EACH(finding, findings)
        members[count++] = (struct member){.key = key_of_words(finding), .item = finding};
    group_members(members, count);
    puts(count ? "Findings" : "Findings: nothing wrong was found.");
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_group(members, count, first);
        print_finding(members + first, end - first);
    }
    free(members);
    return PK_OK;
}
