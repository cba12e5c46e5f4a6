/* The findings as text. Cards with the very same finding share one entry. */
#include "findings/diagnosis.h"

static bool same_words(const cJSON *a, const cJSON *b)
{
    static const char *const names[] = {"severity", "device", "text", "advice"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!field_is(a, names[i], field_text(b, names[i])))
            return false;
    return true;
}

static void print_finding(const cJSON *finding)
{
    char addresses[1024] = "";
    for (const cJSON *other = finding; other; other = other->next)
        if (same_words(finding, other) && field_text(other, "pci")[0])
            TEXT_APPEND(addresses, "%s%s", addresses[0] ? ", " : " at ", field_text(other, "pci"));
    const char *device = field_text(finding, "device");
    print_wrapped(2, "%s: %s%s%s%s", field_text(finding, "severity"), device, addresses,
                  device[0] || addresses[0] ? ": " : "", field_text(finding, "text"));
    print_wrapped(4, "What to do: %s", field_text(finding, "advice"));
}

void print_findings(const cJSON *report)
{
    const cJSON *findings = field_list(report, "findings");
    if (!findings)
        return;
    puts(findings->child ? "Findings" : "Findings: nothing wrong was found.");
    FOR_EACH(finding, findings) {
        const cJSON *first = findings->child;
        while (!same_words(first, finding))
            first = first->next;
        if (first == finding)
            print_finding(finding);
    }
}
