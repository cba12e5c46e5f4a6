/* A PCIe link that is less than the card supports, and transfers that do not fill it. */
#include "findings/diagnosis.h"

#include "cards/pcie.h"

#define LOADED_PERCENT 50
/* Healthy cards reach three quarters of a link and more. */
#define POOR_SHARE 0.4
/* A link with more than this share of the card's best costs most programs little. */
#define NARROW_SHARE 0.3

/* The best of all routes and nodes, since only the link is in question. */
static const struct outcome *best_pinned(const struct subject *subject, const char *prefix)
{
    const struct outcome *best = NULL;
    FOR_EACH_OUTCOME(each, subject)
        if (text_starts(each->name, prefix) && strstr(each->name, ".pinned.") &&
            each->bytes >= LARGE_TRANSFER && each->rate > (best ? best->rate : 0))
            best = each;
    return best;
}

/* An idle link drops its speed, and on some cards its width. */
static bool was_read_under_load(const struct subject *subject)
{
    if (field_number(subject->facts, "readings") < 1 ||
        field_number(subject->facts, "busy_percent") < LOADED_PERCENT)
        return false;
    FOR_EACH_OUTCOME(each, subject)
        if (each->rate > 0 && !text_starts(each->name, "latency."))
            return true;
    return field_number(subject->soak, "calls") > 0;
}

/* A virtual machine may make up its links, and a transfer that beats one shows that. */
static bool is_credible(const struct subject *subject, struct pcie link)
{
    const struct outcome *best = best_pinned(subject, "memory.");
    return pcie_rate(link) > 0 && !(best && best->rate > 1.1 * pcie_rate(link));
}

static void say_link(struct finding_draft *draft, struct pcie link, struct pcie most)
{
    say(draft,
        "Its link runs at PCIe %.0f x%.0f (%s GB/s), but the card supports PCIe %.0f x%.0f "
        "(%s GB/s).",
        link.generation, link.width, rate_text(pcie_rate(link)).text, most.generation, most.width,
        rate_text(pcie_rate(most)).text);
}

static void explain_degraded(struct finding_draft *draft, struct pcie link, struct pcie slot,
                             struct pcie allowed)
{
    if (pcie_rate(slot) > 0)
        say(draft, "The slot's port supports PCIe %.0f x%.0f.", slot.generation, slot.width);
    if (link.width < allowed.width)
        advise(draft, "Reseat the card, and check its riser. The board's manual tells whether the "
                      "slot is wired with fewer lanes, or shares them with another.");
    if (link.generation < allowed.generation)
        advise(draft, "Check the slot's generation in the firmware. A poor riser or cable also "
                      "makes a link fall back to a lower speed.");
}

void check_link(struct diagnosis *d, const struct subject *subject)
{
    const cJSON *facts = subject->facts;
    struct pcie link = pcie_get(facts, "pcie"), most = pcie_get(facts, "pcie_max");
    struct pcie slot = pcie_get(facts, "pcie_slot"), path = pcie_get(facts, "pcie_path");
    if (subject->integrated || isnan(pcie_rate(most)) || !is_credible(subject, link) ||
        !was_read_under_load(subject))
        return;
    struct pcie allowed = {fmin(most.generation, slot.generation), fmin(most.width, slot.width)};
    bool degraded = link.generation < allowed.generation || link.width < allowed.width;
    double rate = pcie_rate(link);
    struct finding_draft draft = {.kind = "link"};
    if (degraded) {
        say_link(&draft, link, most);
        explain_degraded(&draft, link, slot, allowed);
    } else if (rate < pcie_rate(most)) {
        say_link(&draft, link, most);
        say(&draft, "That is all that the slot allows.");
        advise(&draft, "If transfers matter to your work, move it to a better slot.");
    }
    if (is_credible(subject, path) && pcie_rate(path) < 0.9 * rate) {
        rate = pcie_rate(path);
        say(&draft,
            "On the way to the CPU, its data passes a link of only PCIe %.0f x%.0f (%s GB/s).",
            path.generation, path.width, rate_text(rate).text);
        advise(&draft, "A slot that is wired to the CPU avoids the chipset or switch between.");
    }
    bool costly = degraded || rate < NARROW_SHARE * pcie_rate(most);
    draft.severity = costly ? SEVERITY_WARNING : SEVERITY_NOTE;
    if (draft.text[0])
        add_finding(d, subject, &draft);
}

static bool pins_memory(const struct diagnosis *d, const struct outcome *outcome)
{
    FOR_EACH(route, d->routes)
        if (is_on(route, outcome->subject) && field_is(route, "backend", outcome->backend) &&
            has_word(field_list(route, "disabled"), "pinned"))
            return false;
    return true;
}

void check_pinned(struct diagnosis *d, const struct subject *subject)
{
    /* Other jobs and ranks take their share of the link, or of the switch above it. */
    if (subject->integrated || is_shared(subject) || field_number(d->report, "local_ranks") > 1)
        return;
    double carried = fmin(pcie_rate(pcie_get(subject->facts, "pcie")),
                          pcie_rate(pcie_get(subject->facts, "pcie_path")));
    struct finding_draft draft = {.kind = "slow-transfers", .severity = SEVERITY_WARNING};
    static const char *const directions[][2] = {{"memory.upload.", "Uploads from"},
                                                {"memory.download.", "Downloads to"}};
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        const struct outcome *best = best_pinned(subject, directions[i][0]);
        if (best && best->rate * (1 + best->spread) < POOR_SHARE * carried && pins_memory(d, best))
            say(&draft, "%s pinned memory reach only %s GB/s.", directions[i][1],
                rate_text(best->rate).text);
    }
    if (!draft.text[0])
        return;
    say(&draft, "Its link carries %s GB/s.", rate_text(carried).text);
    advise(&draft, "Look for an IOMMU that translates every transfer (try iommu=pt), other "
                   "traffic through the same PCIe switch, or empty memory channels on the host.");
    add_finding(d, subject, &draft);
}
