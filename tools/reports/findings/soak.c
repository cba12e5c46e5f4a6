/* What a soak shows: cards that fail, swing or sag under load, and hosts that went down in one. */
#include "findings/diagnosis.h"

#include <stdlib.h>

#define FULL_LOAD 100
#define UNSTEADY_SPREAD 0.2
#define LEAST_SAMPLES 8
/* A healthy card loses some of its boost as it warms up. */
#define SAGGING_SHARE 0.85
#define HOT_DEGREES 90

/* The samples at full load. */
struct course {
    double lowest, highest;
    double early, late, late_highest; /* of the first and the last quarter */
    bool stalls;                      /* more than now and then, to under half of its usual rate */
};

static struct course course_of(const cJSON *card)
{
    struct course course = {NAN, NAN, NAN, NAN, NAN, false};
    const cJSON *samples = field_list(card, "samples");
    double *rates = calloc((size_t)cJSON_GetArraySize(samples) + 1, sizeof *rates);
    if (!rates)
        return course;
    size_t count = 0;
    FOR_EACH(sample, samples)
        if (field_number(sample, "load") >= FULL_LOAD && field_number(sample, "rate") >= 0)
            rates[count++] = field_number(sample, "rate");
    if (count >= LEAST_SAMPLES) {
        size_t quarter = count / 4, stalls = 0;
        course.early = median(rates, quarter);
        course.late = median(rates + count - quarter, quarter);
        course.late_highest = rates[count - 1];
        double usual = median(rates, count);
        while (stalls < count && rates[stalls] < usual / 2)
            stalls++;
        course.stalls = stalls > 2 && stalls > count / 20;
        course.lowest = rates[0];
        course.highest = rates[count - 1];
    }
    free(rates);
    return course;
}

static void report_failure(struct diagnosis *d, const struct subject *subject)
{
    const cJSON *card = subject->soak;
    double second = field_number(card, "failed_at"), load = field_number(card, "failed_load");
    struct finding_draft draft = {.kind = "soak-failed", .severity = SEVERITY_ERROR};
    char when[96] = "";
    if (second >= 0 && load >= 0)
        TEXT_APPEND(when, " after %.0f s, at %.0f%% load", second, load);
    say(&draft, "It %s in the soak%s.",
        field_is(card, "status", "wrong") ? "gave a wrong result" : "failed", when);
    say_reason(&draft, field_text(card, "reason"));
    if (field_number(card, "calls") > 0) {
        say(&draft, "The same call was right before, which points at heat, power or clocks.");
        advise(&draft, "Undo any overclock, and soak again with a lower power limit. If it then "
                       "holds, look at its cooling and the power supply; if it fails at any load, "
                       "try another --backend to rule out the driver.");
    } else {
        advise(&draft, "Soak again with another --backend. If that holds, the driver is at "
                       "fault; if not, the card.");
    }
    add_finding(d, subject, &draft);
}

void check_soak(struct diagnosis *d, const struct subject *subject)
{
    const cJSON *card = subject->soak;
    if (went_wrong(card)) {
        report_failure(d, subject);
        return;
    }
    /* On the CPU, the rate follows whatever else the host does. */
    if (!subject->is_gpu || !field_is(card, "status", "ok"))
        return;
    struct course course = course_of(card);
    double spread = field_number(card, "spread");
    const char *unit = unit_of(card);
    struct finding_draft draft = {.severity = SEVERITY_WARNING};
    if (course.late < SAGGING_SHARE * course.early && course.late_highest < 0.95 * course.early) {
        draft.kind = "soak-sags";
        say(&draft, "Its rate sank from %s to %s %s at full load.", rate_text(course.early).text,
            rate_text(course.late).text, unit);
        if (!explain_slowness(subject, &draft))
            advise(&draft, "That is usually heat: check its fans and the air that reaches it.");
    } else if (spread > UNSTEADY_SPREAD || course.stalls) {
        draft.kind = "soak-unsteady";
        if (course.highest > 0)
            say(&draft, "Its rate swings between %s and %s %s at full load.",
                rate_text(course.lowest).text, rate_text(course.highest).text, unit);
        else
            say(&draft, "Its rate at full load has a spread of %.0f%%.", 100 * spread);
        if (!explain_slowness(subject, &draft))
            advise(&draft, "Look for other work on the card or the host, an overclock, or a weak "
                           "power supply.");
        advise(&draft, "Do not tune or compare on such rates.");
    } else {
        return;
    }
    add_finding(d, subject, &draft);
}

static void explain_restart(const struct diagnosis *d, const cJSON *soak,
                            struct finding_draft *draft)
{
    const cJSON *cards = field_list(soak, "cards");
    double watts = 0, hottest = NAN, load = field_number(soak, "load");
    FOR_EACH(card, cards) {
        watts += fmax(field_number(card, "power_w"), 0);
        hottest = fmax(hottest, field_number(card, "temperature_c"));
    }
    if (watts > 0)
        say(draft, "The cards last drew %s W in all.", rate_text(watts).text);
    if (hottest > 0)
        say(draft, "The hottest was at %.0f C.", hottest);
    say(draft,
        "Unless it was switched off by hand, or the soak was killed before that, this points at "
        "%s.",
        hottest >= HOT_DEGREES ? "the cooling, or else the power supply"
        : load < FULL_LOAD     ? "the power supply"
                               : "the power supply, or else the cooling");
    advise(draft,
           "Lower the cards' power limits, or set PORTKERN_DUTY=50, and soak again; then "
           "soak one card at a time with --device. A weak supply holds with less load, and "
           "when it fails it leaves nothing in the kernel's log (%s). A "
           "driver that hangs does so at any load, freezes the host rather than cutting "
           "it off, and usually logs an Xid or a ring timeout first.",
           is_of_windows(d) ? system_log(d) : "`journalctl -k -b -1`");
}

void check_unfinished_soaks(struct diagnosis *d)
{
    const cJSON *soaks = field_list(d->report, "unfinished_soaks");
    FOR_EACH(soak, soaks) {
        if (!cJSON_IsObject(soak))
            continue;
        double elapsed = field_number(soak, "elapsed"), load = field_number(soak, "load");
        const char *time = field_text(soak, "time");
        char which[192] = "";
        TEXT_APPEND(which, "%s%.40s", time[0] ? "the soak of " : "an earlier soak", time);
        if (elapsed >= 0)
            TEXT_APPEND(which, ", after %.0f s", elapsed);
        if (load >= FULL_LOAD)
            TEXT_APPEND(which, ", at full load");
        else if (load >= 0)
            TEXT_APPEND(which, ", at %.0f%% load on the ramp", load);
        struct finding_draft draft = {.kind = "soak-killed", .severity = SEVERITY_NOTE};
        if (field_flag(soak, "rebooted")) {
            draft = (struct finding_draft){.kind = "host-went-down", .severity = SEVERITY_ERROR};
            say(&draft, "The host went down in %s.", which);
            explain_restart(d, soak, &draft);
        } else {
            say(&draft, "portbench was killed in %s. The host stayed up.", which);
            advise(&draft, "If nobody stopped it, look for a time limit or a lack of memory.");
        }
        add_finding(d, NULL, &draft);
    }
}
