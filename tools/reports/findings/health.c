/* What a card's own counters and sensors say: errors, throttling, its power limit and other users.
 */
#include "findings/diagnosis.h"

/* A link that changes speed corrects a few errors, and memory now and then flips a bit. */
#define FEW_PCIE_ERRORS 100
#define FEW_ECC_ERRORS 10

#define LOWERED_LIMIT 0.95 /* of the default */
#define BUSY_WITH_JOBS 10  /* percent */
#define BUSY_ALONE 50      /* a desktop stays below this */
#define LITTLE_MEMORY 0.25 /* free, of the whole */

static double rise_of(const struct subject *subject, const char *counter)
{
    return fmax(field_number(field(subject->facts, "new_errors"), counter), 0);
}

static void check_pcie_errors(struct diagnosis *d, const struct subject *subject)
{
    /* A replay is one of the errors that the kernel counts as corrected. */
    double corrected = fmax(rise_of(subject, "pcie_corrected"), rise_of(subject, "pcie_replays"));
    double fatal = rise_of(subject, "pcie_fatal");
    double uncorrected = fatal + rise_of(subject, "pcie_nonfatal");
    if (corrected + uncorrected == 0)
        return;
    struct finding_draft draft = {.kind = "pcie-errors", .severity = SEVERITY_NOTE};
    if (uncorrected > 0 || corrected >= FEW_PCIE_ERRORS)
        draft.severity = fatal > 0 ? SEVERITY_ERROR : SEVERITY_WARNING;
    say(&draft, "Its PCIe link had errors during the run: %.0f corrected, %.0f uncorrected.",
        corrected, uncorrected);
    if (draft.severity == SEVERITY_NOTE)
        advise(&draft, "So few are harmless. See whether they grow under --soak.");
    else
        advise(&draft, "Reseat the card, and replace its riser or cable. If they persist, set the "
                       "slot one generation lower in the firmware, or try another slot.");
    add_finding(d, subject, &draft);
}

static void check_ecc_errors(struct diagnosis *d, const struct subject *subject)
{
    double corrected = rise_of(subject, "ecc_corrected");
    double uncorrected = rise_of(subject, "ecc_uncorrected");
    double earlier = field_number(field(subject->facts, "errors"), "ecc_uncorrected") - uncorrected;
    struct finding_draft draft = {.kind = "ecc-errors", .severity = SEVERITY_NOTE};
    if (corrected + uncorrected > 0)
        say(&draft, "Its memory had ECC errors during the run: %.0f corrected, %.0f uncorrected.",
            corrected, uncorrected);
    if (earlier > 0)
        say(&draft, "Uncorrected ECC errors before the run, since the driver was loaded: %.0f.",
            earlier);
    if (!draft.text[0])
        return;
    if (uncorrected > 0 || earlier > 0 || corrected >= FEW_ECC_ERRORS) {
        draft.severity = uncorrected > 0 ? SEVERITY_ERROR : SEVERITY_WARNING;
        advise(&draft, "Restart the host, so that the card retires the bad memory, and run --soak. "
                       "If the errors return, replace the card.");
    } else {
        advise(&draft, "So few are harmless. See whether they grow under --soak.");
    }
    add_finding(d, subject, &draft);
}

void check_errors(struct diagnosis *d, const struct subject *subject)
{
    check_pcie_errors(d, subject);
    check_ecc_errors(d, subject);
}

/* A change of clocks can raise a flag for a moment, so one reading among many does not count. */
static bool was_throttled(const struct subject *subject, const char *cause)
{
    if (has_word(field_list(subject->facts, "throttling"), cause))
        return !(field_number(field(subject->facts, "throttled_readings"), cause) < 2 &&
                 field_number(subject->facts, "readings") >= 10);
    const cJSON *samples = field_list(subject->soak, "samples");
    unsigned count = 0;
    FOR_EACH(sample, samples)
        count += has_word(field_list(sample, "throttling"), cause);
    return count >= 2;
}

/* The power cap is not among these: a healthy card under load sits at it. */
void check_throttling(struct diagnosis *d, const struct subject *subject)
{
    struct finding_draft draft = {.kind = "throttling", .severity = SEVERITY_WARNING};
    double temperature = field_number(subject->facts, "temperature_c");
    if (was_throttled(subject, "thermal")) {
        say(&draft, "It lowered its clocks because it was too hot.");
        if (temperature > 0)
            say(&draft, "It reached %.0f C.", temperature);
        advise(&draft, "Check its fans, the dust in its cooler, and the air that reaches it.");
    }
    if (was_throttled(subject, "power-brake")) {
        say(&draft, "The system pulled its power brake, which cuts its clocks by half or more.");
        advise(&draft, "Check the power supplies, the card's power cables, and any power cap in "
                       "the server's management controller.");
    }
    /* Either of those raises this flag too. */
    if (!draft.text[0] && was_throttled(subject, "hardware-slowdown")) {
        say(&draft, "A hardware slowdown cut its clocks by half or more, as heat or a sagging "
                    "supply makes it do.");
        advise(&draft, "Check its power cables, the power supply and its cooling.");
    }
    if (draft.text[0])
        add_finding(d, subject, &draft);
}

static bool has_lowered_limit(const struct subject *subject)
{
    return field_number(subject->facts, "power_limit_w") <
           LOWERED_LIMIT * field_number(subject->facts, "default_power_limit_w");
}

void check_power_limit(struct diagnosis *d, const struct subject *subject)
{
    if (!has_lowered_limit(subject))
        return;
    double limit = field_number(subject->facts, "power_limit_w");
    double usual = field_number(subject->facts, "default_power_limit_w");
    bool reached = was_throttled(subject, "power-cap") ||
                   field_number(subject->facts, "power_w") >= LOWERED_LIMIT * limit;
    struct finding_draft draft = {.kind = "power-limit",
                                  .severity = reached ? SEVERITY_WARNING : SEVERITY_NOTE};
    say(&draft, "Its power limit is %.0f W, below the default of %.0f W%s.", limit, usual,
        reached ? ", and held it back" : "");
    if (subject->vendor_id == VENDOR_ID_NVIDIA && subject->pci[0])
        advise(&draft, "Unless that is meant, run `nvidia-smi -i %s -pl %.0f` as %s.", subject->pci,
               usual, is_of_windows(d) ? "an administrator" : "root");
    else
        advise(&draft, "Unless that is meant, set it back to %.0f W.", usual);
    add_finding(d, subject, &draft);
}

bool is_shared(const struct subject *subject)
{
    return field_number(subject->facts, "other_jobs") > 0 &&
           field_number(subject->facts, "busy_before_percent") >= BUSY_WITH_JOBS;
}

void check_sharing(struct diagnosis *d, const struct subject *subject)
{
    double jobs = field_number(subject->facts, "other_jobs");
    double busy = field_number(subject->facts, "busy_before_percent");
    double total = field_number(subject->facts, "memory_bytes") / (double)GIB;
    double unused = field_number(subject->facts, "free_memory_bytes") / (double)GIB;
    /* An integrated GPU fills its small share of memory, and then borrows the host's. */
    bool full = !subject->integrated && unused < LITTLE_MEMORY * total;
    struct finding_draft draft = {.kind = "in-use",
                                  .severity = full || is_shared(subject) ? SEVERITY_WARNING
                                                                         : SEVERITY_NOTE};
    if (jobs > 0)
        say(&draft, "%.0f other job%s had it open before the run.", jobs, jobs == 1 ? "" : "s");
    if (is_shared(subject) || busy >= BUSY_ALONE)
        say(&draft, "It was already %.0f%% busy, so its rates here may be too low.", busy);
    if (full)
        say(&draft, "Only %.1f of its %.1f GiB were free.", unused, total);
    advise(&draft, "For true rates, stop what else uses it%s and run again.",
           subject->vendor_id == VENDOR_ID_NVIDIA ? " (`nvidia-smi` lists that)" : "");
    if (draft.text[0])
        add_finding(d, subject, &draft);
}

bool explain_slowness(const struct subject *subject, struct finding_draft *draft)
{
    const char *cause = NULL;
    if (was_throttled(subject, "thermal"))
        cause = "throttling by heat";
    else if (was_throttled(subject, "power-brake"))
        cause = "the power brake";
    else if (was_throttled(subject, "hardware-slowdown"))
        cause = "its hardware slowdown";
    else if (is_shared(subject))
        cause = "the other work on it";
    else if (has_lowered_limit(subject))
        cause = "its lowered power limit";
    if (!cause)
        return false;
    say(draft, "The likely cause is %s.", cause);
    advise(draft, "Deal with that first, and run again.");
    return true;
}
