/* Wrong results and crashes, and whether they point at a driver or at the card. */
#include "findings/diagnosis.h"

static const char *const backends[] = {"cuda", "vulkan", "opencl", "cpu"};

struct faults {
    unsigned wrong, failed; /* cases */
    const cJSON *first;     /* a result, or else a route */
    unsigned backends;      /* a bit for each that has any */
};

bool went_wrong(const cJSON *entry)
{
    return (field_is(entry, "status", "wrong") || field_is(entry, "status", "failed")) &&
           !blames_old_driver(entry);
}

static void add_fault(struct faults *faults, const cJSON *entry)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (field_is(entry, "backend", backends[i]))
            faults->backends |= 1U << i;
    if (!faults->first)
        faults->first = entry;
}

static struct faults faults_of(const struct diagnosis *d, const struct subject *subject)
{
    struct faults faults = {0};
    const struct outcome *earliest = NULL;
    FOR_EACH_OUTCOME(each, subject) {
        if (!went_wrong(each->json))
            continue;
        earliest = earliest && earliest->place < each->place ? earliest : each;
        faults.wrong += field_is(each->json, "status", "wrong");
        faults.failed += field_is(each->json, "status", "failed");
        add_fault(&faults, each->json);
    }
    faults.first = earliest ? earliest->json : NULL;
    /* A route that broke in the soak has a finding there. */
    const char *soaked = went_wrong(subject->soak) ? field_text(subject->soak, "backend") : "";
    FOR_EACH(route, d->routes)
        if (is_on(route, subject) && went_wrong(route) && !field_is(route, "backend", soaked))
            add_fault(&faults, route);
    return faults;
}

/* Only a backend that did the same work right clears the card. */
static bool did_it_right(const struct diagnosis *d, const struct subject *subject,
                         const char *backend, const struct faults *faults)
{
    const char *right = NULL, *wrong = NULL; /* the last case of each kind */
    FOR_EACH_OUTCOME(each, subject) {
        if (each->rate > 0 && strcmp(each->backend, backend) == 0)
            right = each->name;
        else if (went_wrong(each->json))
            wrong = each->name;
        else
            continue;
        if (right && wrong && strcmp(right, wrong) == 0)
            return true;
    }
    FOR_EACH(route, d->routes)
        if (faults->wrong + faults->failed == 0 && is_on(route, subject) &&
            field_is(route, "backend", backend) && field_is(route, "status", "ok"))
            return true;
    return false;
}

bool all_of_several_cards_fail(const struct diagnosis *d)
{
    unsigned count = 0;
    FOR_EACH_SUBJECT(each, d) {
        if (!each->asked || !each->is_gpu)
            continue;
        if (!faults_of(d, each).first)
            return false;
        count++;
    }
    return count > 1;
}

static void say_faults(struct finding_draft *draft, const struct faults *faults)
{
    char names[64] = "";
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (faults->backends >> i & 1)
            TEXT_APPEND(names, "%s%s", names[0] ? " and " : " on ", backends[i]);
    unsigned count = faults->wrong + faults->failed;
    const char *what = !faults->wrong   ? "It failed"
                       : faults->failed ? "It failed or gave wrong results"
                                        : "It gave wrong results";
    if (count > 1)
        say(draft, "%s%s, %u times, first in %s.", what, names, count,
            field_text(faults->first, "case"));
    else
        say(draft, "%s%s%s%s.", what, names, count ? ", in " : "",
            field_text(faults->first, "case"));
    say_reason(draft, field_text(faults->first, "reason"));
}

static void assign_blame(const struct diagnosis *d, const struct subject *subject,
                         const struct faults *faults, struct finding_draft *draft)
{
    const char *sound = NULL;
    for (size_t i = 0; i < COUNT_OF(backends) && !sound; i++)
        if (!(faults->backends >> i & 1) && did_it_right(d, subject, backends[i], faults))
            sound = backends[i];
    bool several = faults->backends & (faults->backends - 1);
    if (!subject->is_gpu) {
        advise(draft, "No GPU is involved. Update the software driver, if it is one; if the CPU "
                      "backend fails, test the host's memory and report it to portkern.");
    } else if (field_number(field(subject->facts, "new_errors"), "ecc_uncorrected") > 0) {
        draft->kind = "card-fault";
        say(draft, "Its uncorrected memory errors point at the card.");
        advise(draft, "Do not trust its results until those are dealt with.");
    } else if (sound) {
        draft->kind = "driver-fault";
        say(draft, "It works on %s, which points at the driver and not the card.", sound);
        advise(draft, "Set PORTKERN_BACKEND=%s, and try another version of the driver.", sound);
    } else if (several && d->all_gpus_fail) {
        draft->kind = "driver-fault";
        say(draft, "Every card fails, which points at what they share.");
        advise(draft, "Reinstall the driver and restart. Then check the power supply.");
    } else if (several) {
        draft->kind = "card-fault";
        say(draft, "No backend does this work right, which points at the card.");
        advise(draft, "Undo any overclock, and check its power and cooling. If it fails in "
                      "another host too, replace it.");
    } else {
        say(draft, "No other backend did the same work, so it may be the driver or the card.");
        advise(draft, "Run it on a second backend. If that fails too, suspect the card.");
    }
}

void check_faults(struct diagnosis *d, const struct subject *subject)
{
    struct finding_draft draft = {.kind = "fault", .severity = SEVERITY_ERROR};
    if (field_flag(subject->facts, "lost")) {
        draft.kind = "card-lost";
        say(&draft, "It fell off the PCI bus during the run.");
        advise(&draft, "Check its power cables, riser and seating, and the power supply. Switch "
                       "the host off and on to get it back.");
    } else {
        struct faults faults = faults_of(d, subject);
        if (!faults.first)
            return;
        say_faults(&draft, &faults);
        assign_blame(d, subject, &faults, &draft);
    }
    add_finding(d, subject, &draft);
}
