/* The whole report for a terminal. */
#include "portbench.h"

#include "base/text.h"
#include "facts/facts.h"

static void print_soak_card(const cJSON *card)
{
    char state[2 * ERROR_TEXT_SIZE] = "", rate[32];
    format_rate(rate, sizeof rate, field_number(card, "rate"));
    if (field(card, "rate"))
        TEXT_APPEND(state, "%s %s, spread %.1f%%", rate, field_text(card, "unit"),
                    100 * field_number(card, "spread"));
    else if (field_is(card, "status", "ok"))
        TEXT_COPY(state, "no time at full load");
    else
        TEXT_APPEND(state, "%s after %.1f s, at %.0f%% load (%s)", field_text(card, "status"),
                    field_number(card, "failed_at"), field_number(card, "failed_load"),
                    field_text(card, "reason"));
    print_wrapped(2, "%s%s%s through %s", field_text(card, "device"),
                  field_is(card, "pci", "") ? "" : " at ", field_text(card, "pci"),
                  field_text(card, "backend"));
    print_wrapped(4, "%s: %s; %.0f calls verified", field_text(card, "case"), state,
                  field_number(card, "calls"));
}

static void print_soak(const cJSON *soak)
{
    const cJSON *cards = field_list(soak, "cards");
    if (!cards)
        return;
    printf("Soak of %.0f s, with the steady rates at full load\n", field_number(soak, "elapsed"));
    FOR_EACH(card, cards)
        print_soak_card(card);
    char rate[32];
    format_rate(rate, sizeof rate, field_number(soak, "rate"));
    if (field(soak, "rate"))
        print_unfolded(2, "Total: %s %s", rate, field_text(soak, "unit"));
    putchar('\n');
}

static void print_unopened(const cJSON *routes)
{
    bool any = false;
    FOR_EACH(route, routes) {
        if (field(route, "open_seconds") || field_is(route, "status", "untried"))
            continue;
        if (!any)
            puts("Not available");
        any = true;
        print_absent_route(field_text(route, "backend"), field_text(route, "device"),
                           field_text(route, "reason"));
    }
    if (any)
        putchar('\n');
}

void print_report(const cJSON *report)
{
    print_tables(report);
    print_soak(field(report, "soak"));
    print_unopened(field_list(report, "routes"));
    print_cards(report);
    const cJSON *choice = field(report, "choice");
    if (cJSON_IsObject(choice))
        print_choice(field_text(choice, "backend"), field_text(choice, "device"),
                     field_text(choice, "reason"));
    putchar('\n');
    print_findings(report);
}
