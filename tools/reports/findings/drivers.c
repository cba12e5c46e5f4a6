/* Routes that a card lacks or should not take, and drivers that are too old. */
#include "findings/diagnosis.h"

#include <stdlib.h>

/* The embedded code has nothing for cards below this, whatever their driver. */
#define OLDEST_CAPABILITY 7.5

/* These are the words of src/backend/cuda. */
bool blames_old_driver(const cJSON *entry)
{
    const char *reason = field_text(entry, "reason");
    return strstr(reason, "has no code that this card and driver can load") ||
           strstr(reason, "the driver has CUDA ");
}

static bool is_old_card(const struct diagnosis *d, const struct subject *subject)
{
    FOR_EACH(route, d->listing) {
        double capability = strtod(field_text(route, "compute_capability"), NULL);
        if (is_on(route, subject) && capability > 0)
            return capability < OLDEST_CAPABILITY;
    }
    return false;
}

static void check_driver_age(struct diagnosis *d, const struct subject *subject)
{
    const cJSON *refused = NULL;
    bool fell_back = false;
    FOR_EACH(route, d->routes) {
        fell_back |= is_on(route, subject) && field_flag(route, "old_code");
        if (is_on(route, subject) && blames_old_driver(route))
            refused = route;
    }
    /* Where the old code runs, a kernel that only the new code has is refused in the same words. */
    FOR_EACH_OUTCOME(each, subject)
        if (!refused && !fell_back && blames_old_driver(each->json))
            refused = each->json;
    if (!refused && !fell_back)
        return;
    bool old_card = is_old_card(d, subject);
    struct finding_draft draft = {
        .kind = "old-driver", .severity = old_card && !refused ? SEVERITY_NOTE : SEVERITY_WARNING};
    say(&draft, "%s too old for the CUDA code in this build%s.",
        old_card ? "The card is" : "Its driver is",
        refused ? "" : ", so it runs slower code that uses no matrix units");
    say_reason(&draft, field_text(refused, "reason"));
    if (!old_card)
        advise(&draft, "Update NVIDIA's driver, or build with a toolkit as old as the driver.");
    else if (refused)
        advise(&draft, "Build with clang-14, which makes code for old cards, or use OpenCL.");
    else
        advise(&draft, "Nothing is needed; a newer driver would not change that.");
    add_finding(d, subject, &draft);
}

static bool works(const struct diagnosis *d, const struct subject *subject)
{
    FOR_EACH(route, d->routes)
        if (is_on(route, subject) &&
            (field_is(route, "status", "ok") || field_is(route, "status", "untried")))
            return true;
    return false;
}

static bool is_unusable(const cJSON *route)
{
    return field_is(route, "status", "unavailable") || field_is(route, "status", "skipped");
}

static const char *first_reason(const cJSON *route)
{
    const char *reason = cJSON_GetStringValue(cJSON_GetArrayItem(field_list(route, "reasons"), 0));
    return reason ? reason : "no reason is given";
}

static void explain_closed(const struct diagnosis *d, const struct subject *subject,
                           const char *backends, struct finding_draft *draft)
{
    if (field_is(subject->facts, "compute_mode", "exclusive") &&
        field_number(subject->facts, "other_jobs") > 0) {
        say(draft, "Its compute mode is exclusive, and another job holds it.");
        advise(draft, "Wait for that job, or run `nvidia-smi -c DEFAULT`.");
    } else {
        explain_absence(d, subject, backends, draft);
    }
}

void check_routes(struct diagnosis *d, const struct subject *subject)
{
    check_driver_age(d, subject);
    bool usable = works(d, subject);
    struct finding_draft draft = {.kind = "route",
                                  .severity = usable ? SEVERITY_NOTE : SEVERITY_WARNING};
    char closed[64] = "";
    FOR_EACH(route, d->routes) {
        if (!is_on(route, subject) || went_wrong(route) || blames_old_driver(route))
            continue;
        const char *backend = field_text(route, "backend"), *verdict = field_text(route, "verdict");
        if (text_equal(verdict, "demoted") || text_equal(verdict, "blocked")) {
            say(&draft, "Its %s route is %s: %.300s.", backend, verdict, first_reason(route));
        } else if (is_unusable(route)) {
            say(&draft, "It cannot be used through %s: %.300s.", backend,
                field_text(route, "reason"));
            TEXT_APPEND(closed, "%s%s", closed[0] ? " " : "", backend);
        }
    }
    if (!draft.text[0])
        return;
    if (closed[0])
        explain_closed(d, subject, closed, &draft);
    if (!draft.advice[0])
        advise(&draft, "%s `portbench explain` shows each route, and which one programs get.",
               usable ? "It can still be used." : "Install or update its driver.");
    add_finding(d, subject, &draft);
}

/* One finding serves all the cards that a missing backend leaves without a route. */
static void check_backend(struct diagnosis *d, const cJSON *route)
{
    const char *backend = field_text(route, "backend");
    bool too_old = blames_old_driver(route);
    const struct subject *card = NULL;
    FOR_EACH_SUBJECT(each, d)
        if (!card && each->is_gpu && each->asked && can_serve(backend, each))
            card = each;
    if (!card && !too_old)
        return;
    struct finding_draft draft = {.kind = too_old ? "old-driver" : "missing-backend",
                                  .severity = too_old ? SEVERITY_WARNING : SEVERITY_NOTE};
    say(&draft, "No card can be used through %s.", backend);
    say_reason(&draft, field_text(route, "reason"));
    if (too_old)
        advise(&draft, "Update NVIDIA's driver.");
    else if (!explain_absence(d, card, backend, &draft))
        advise(&draft, "Install its driver if a program of yours needs %s.", backend);
    add_finding(d, NULL, &draft);
}

void check_backends(struct diagnosis *d)
{
    FOR_EACH(route, d->routes)
        if (isnan(field_number(route, "index")) && !field_text(route, "pci")[0] &&
            (is_unusable(route) || went_wrong(route)))
            check_backend(d, route);
}
