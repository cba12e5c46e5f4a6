/* The whole report for a terminal. */
#include "report.h"

#include "base/text.h"
#include "console.h"

static void say_soak_state(char *state, size_t size, const cJSON *card)
{
    char rate[32];
    format_rate(rate, sizeof rate, field_number(card, "rate"));
    if (field_number(card, "rate") >= 0) {
        text_append(state, size, "%s %s", rate, unit_of(card));
        if (field_number(card, "spread") >= 0)
            text_append(state, size, ", spread %.1f%%", 100 * field_number(card, "spread"));
    } else if (field_is(card, "status", "ok")) {
        text_append(state, size, "no time at full load");
    } else {
        text_append(state, size, "%s", field_text(card, "status"));
        if (field_number(card, "failed_at") >= 0)
            text_append(state, size, " after %.1f s", field_number(card, "failed_at"));
        if (field_number(card, "failed_load") >= 0)
            text_append(state, size, ", at %.0f%% load", field_number(card, "failed_load"));
        if (field_text(card, "reason")[0])
            text_append(state, size, " (%s)", field_text(card, "reason"));
    }
    if (field_number(card, "calls") >= 0)
        text_append(state, size, "; %.0f calls verified", field_number(card, "calls"));
}

static void print_soak_card(const cJSON *card)
{
    char state[2 * ERROR_TEXT_SIZE] = "";
    say_soak_state(state, sizeof state, card);
    print_wrapped(2, "%s%s%s through %s", field_text(card, "device"),
                  field_is(card, "pci", "") ? "" : " at ", field_text(card, "pci"),
                  field_text(card, "backend"));
    print_wrapped(4, "%s: %s", field_text(card, "case"), state);
}

static void print_soak(const cJSON *soak)
{
    const cJSON *cards = field_list(soak, "cards");
    if (!cards)
        return;
    printf("Soak");
    if (field_number(soak, "elapsed") >= 0)
        printf(" of %.0f s", field_number(soak, "elapsed"));
    puts(", with the steady rates at full load");
    FOR_EACH(card, cards)
        print_soak_card(card);
    char rate[32];
    format_rate(rate, sizeof rate, field_number(soak, "rate"));
    if (field_number(soak, "rate") >= 0)
        print_unfolded(2, "Total: %s %s", rate, unit_of(soak));
    putchar('\n');
}

void print_absent_route(const char *backend, const char *device, const char *reason)
{
    char name[ERROR_TEXT_SIZE] = "";
    TEXT_APPEND(name, "%s%s%s: ", backend, device[0] ? " on " : "", device);
    print_wrapped(2, "%s%s", text_starts(reason, name) ? "" : name, reason);
}

void print_choice(const char *backend, const char *device, const char *reason)
{
    print_wrapped(0, "Choice: %s on %s", backend, device);
    print_wrapped(0, "Reason: %s.", reason);
}

/* A route that is untried has a reason only if it was left out on purpose. */
static void print_unopened(const cJSON *routes, const char *heading, bool untried)
{
    bool any = false;
    FOR_EACH(route, routes) {
        if (field(route, "open_seconds") || field_is(route, "status", "untried") != untried ||
            (untried && !field_text(route, "reason")[0]))
            continue;
        if (!any)
            puts(heading);
        any = true;
        print_absent_route(field_text(route, "backend"), field_text(route, "device"),
                           field_text(route, "reason"));
    }
    if (any)
        putchar('\n');
}

pk_status print_report(const cJSON *report)
{
    TRY(print_tables(report));
    print_soak(field(report, "soak"));
    print_unopened(field_list(report, "routes"), "Not available", false);
    print_unopened(field_list(report, "routes"), "Not measured", true);
    print_cards(report);
    const cJSON *choice = field(report, "choice");
    if (cJSON_IsObject(choice))
        print_choice(field_text(choice, "backend"), field_text(choice, "device"),
                     field_text(choice, "reason"));
    putchar('\n');
    return print_findings(report);
}
