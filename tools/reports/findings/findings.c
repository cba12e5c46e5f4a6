/* Runs every check on a report, and collects what they find. */
#include "findings/diagnosis.h"

#include <stdarg.h>

static const char *const severity_names[SEVERITY_COUNT] = {"error", "warning", "note"};

OS_PRINTF(3, 0)
static void add_sentence(char *text, size_t size, const char *format, va_list values)
{
    if (text[0])
        text_append(text, size, " ");
    size_t used = strlen(text);
    vsnprintf(text + used, size - used, format, values);
}

void say(struct finding_draft *draft, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_sentence(draft->text, sizeof draft->text, format, values);
    va_end(values);
}

void advise(struct finding_draft *draft, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_sentence(draft->advice, sizeof draft->advice, format, values);
    va_end(values);
}

void say_reason(struct finding_draft *draft, const char *reason)
{
    if (reason[0])
        say(draft, "The reason given: %.400s.", reason);
}

bool is_of_windows(const struct diagnosis *d)
{
    return field_is(field(d->report, "machine"), "os", "windows");
}

const char *system_log(const struct diagnosis *d)
{
    return is_of_windows(d) ? "the Event Viewer's System log" : "`dmesg`";
}

struct rate_text rate_text(double rate)
{
    struct rate_text result;
    format_rate(result.text, sizeof result.text, rate);
    return result;
}

void add_finding(struct diagnosis *d, const struct subject *subject,
                 const struct finding_draft *draft)
{
    cJSON *finding = json_append_object(d->found[draft->severity]);
    json_text(finding, "kind", draft->kind);
    json_text(finding, "severity", severity_names[draft->severity]);
    if (subject) {
        json_text(finding, "device", subject->name);
        json_text(finding, "pci", subject->pci);
    }
    json_text(finding, "text", draft->text);
    json_text(finding, "advice", draft->advice);
}

bool has_finding(const struct diagnosis *d, const struct subject *subject, const char *kind)
{
    for (size_t i = 0; i < SEVERITY_COUNT; i++)
        FOR_EACH(finding, d->found[i])
            if (field_is(finding, "kind", kind) && field_is(finding, "pci", subject->pci))
                return true;
    return false;
}

static const cJSON *first_at(const cJSON *list, const char *pci)
{
    FOR_EACH(each, list)
        if (field_is(each, "pci", pci))
            return each;
    return NULL;
}

/* The facts leave out the cards that a driver lists and the run does not use. */
static int count_cards_on_bus(const cJSON *report)
{
    const cJSON *cards = field_list(report, "cards");
    const cJSON *routes = field_list(field(report, "machine"), "routes");
    int count = cJSON_GetArraySize(cards);
    FOR_EACH(route, routes) {
        const char *pci = field_text(route, "pci");
        count += count && pci[0] && route == first_at(routes, pci) && !first_at(cards, pci);
    }
    return count;
}

static void check_gpu_count(struct diagnosis *d)
{
    double gpus = field_number(d->report, "gpus");
    double required = field_number(d->report, "required_gpus");
    if (!(gpus < required))
        return;
    struct finding_draft draft = {.kind = "too-few-gpus", .severity = SEVERITY_ERROR};
    say(&draft, "%.0f of the %.0f required GPUs work%s.", gpus, required, gpus == 1 ? "s" : "");
    int on_bus = count_cards_on_bus(d->report);
    if (on_bus > 0 && on_bus < required) {
        say(&draft, "The system itself shows only %d.", on_bus);
        advise(&draft, "Check the missing cards' seating, risers and power cables, and that the "
                       "firmware has Above 4G Decoding on. In a container or a virtual machine, "
                       "check which cards it was given.");
    } else {
        advise(&draft, "See the other findings, and `portbench explain`.");
    }
    add_finding(d, NULL, &draft);
}

static void check_interruption(struct diagnosis *d)
{
    if (!field_flag(d->report, "interrupted"))
        return;
    struct finding_draft draft = {.kind = "interrupted", .severity = SEVERITY_NOTE};
    say(&draft, "The run was interrupted, so some faults may not have shown.");
    advise(&draft, "Let it run to its end.");
    add_finding(d, NULL, &draft);
}

static void check_sensors(struct diagnosis *d)
{
    const char *how = field_text(d->report, "sensors_failure");
    if (!how[0])
        return;
    struct finding_draft draft = {.kind = "sensors-failed", .severity = SEVERITY_WARNING};
    say(&draft, "The process that reads the cards' sensors %.200s, so their facts are incomplete.",
        how);
    advise(&draft, "A driver does that when a card has stopped answering: see %s.", system_log(d));
    add_finding(d, NULL, &draft);
}

static void check_all(struct diagnosis *d)
{
    /* Causes come before their effects, which refer to them. */
    static void (*const card_checks[])(struct diagnosis *, const struct subject *) = {
        check_routes, check_errors, check_throttling, check_power_limit, check_sharing,
        check_link,   check_pinned, check_numa,       check_soak,        check_twins};
    d->all_gpus_fail = all_of_several_cards_fail(d);
    check_gpu_count(d);
    check_unfinished_soaks(d);
    check_absent_cards(d);
    FOR_EACH_SUBJECT(subject, d) {
        if (!subject->asked)
            continue;
        check_faults(d, subject);
        if (!subject->is_gpu)
            check_soak(d, subject);
        for (size_t i = 0; subject->is_gpu && i < COUNT_OF(card_checks); i++)
            card_checks[i](d, subject);
    }
    check_backends(d);
    check_sensors(d);
    check_interruption(d);
}

void findings_set(cJSON *report)
{
    if (!cJSON_IsObject(report))
        return;
    while (field(report, "findings"))
        cJSON_DeleteItemFromObjectCaseSensitive(report, "findings");
    struct diagnosis d;
    if (diagnosis_init(&d, report)) {
        check_all(&d);
        cJSON *findings = cJSON_AddArrayToObject(report, "findings");
        for (size_t i = 0; findings && i < SEVERITY_COUNT; i++)
            while (d.found[i]->child)
                cJSON_AddItemToArray(findings, cJSON_DetachItemFromArray(d.found[i], 0));
    }
    diagnosis_free(&d);
}
