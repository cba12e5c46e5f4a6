/* Cards that the system has and no API shows, and hosts with no GPU at all. */
#include "findings/diagnosis.h"

/* --backend keeps the others from being loaded. */
static bool was_searched(const struct diagnosis *d, const char *backend)
{
    const cJSON *lists[] = {d->routes, d->listing};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        FOR_EACH(route, lists[i])
            if (field_is(route, "backend", backend))
                return true;
    return field(field(field(d->report, "machine"), "missing"), backend) != NULL;
}

struct search {
    char backends[32]; /* those that were searched, and could show the card */
    bool complete;
};

static struct search search_for(const struct diagnosis *d, const struct subject *card)
{
    struct search search = {"", true};
    for (size_t i = 0; i < GPU_BACKEND_COUNT; i++) {
        if (card && !can_serve(gpu_backends[i], card))
            continue;
        if (was_searched(d, gpu_backends[i]))
            TEXT_APPEND(search.backends, "%s%s", search.backends[0] ? " or " : "", gpu_backends[i]);
        else
            search.complete = false;
    }
    return search;
}

/* The vendor's devices that could not be matched with a card. Without an address, one card counts
 * as a device in each API, so this counts them in the API that has most. */
static unsigned unmatched_devices(const struct diagnosis *d, double vendor_id)
{
    unsigned most = 0;
    for (size_t i = 0; i < GPU_BACKEND_COUNT; i++) {
        unsigned count = 0;
        FOR_EACH_SUBJECT(each, d)
            if (each->is_gpu && !each->facts &&
                !(each->vendor_id > 0 && each->vendor_id != vendor_id))
                count += each->listed_by >> i & 1;
        most = count > most ? count : most;
    }
    return most;
}

static bool has_listed_sibling(const struct diagnosis *d, const struct subject *card)
{
    FOR_EACH_SUBJECT(each, d)
        if (each->listed && each->is_gpu && each->vendor_id == card->vendor_id)
            return true;
    return false;
}

static enum severity severity_of(const struct diagnosis *d, const struct subject *card,
                                 enum cause cause, bool complete)
{
    bool enough = field_number(d->report, "gpus") >= field_number(d->report, "required_gpus") &&
                  field_number(d->report, "required_gpus") > 0;
    bool scheduled = cause == CAUSE_WITHHELD && field_number(d->report, "rank") >= 0;
    bool maybe_elsewhere = !complete && !cause && !has_listed_sibling(d, card);
    return card->integrated || cause == CAUSE_SET_ASIDE || enough || scheduled || maybe_elsewhere
               ? SEVERITY_NOTE
               : SEVERITY_WARNING;
}

/* `cards` of its vendor are not matched, and `missing` of them are not shown. */
static void report_card(struct diagnosis *d, const struct subject *card, unsigned missing,
                        unsigned cards)
{
    struct search search = search_for(d, card);
    if (!search.backends[0])
        return;
    struct finding_draft draft = {.kind = "hidden-card"};
    const char *by = search.complete ? "any API" : search.backends;
    if (missing == cards)
        say(&draft, "The system has this card, but it is not shown by %s, and was not tested.", by);
    else
        say(&draft,
            "Of %u cards such as the %s, %u %s not shown by %s. The drivers give no "
            "addresses that tell which.",
            cards, card->name, missing, missing == 1 ? "is" : "are", by);
    enum cause cause = explain_absence(d, card, search.backends, &draft);
    if (!cause && has_listed_sibling(d, card))
        advise(&draft,
               "The driver shows another card, so see in %s why it left this one "
               "out, and check the card's power cables.",
               system_log(d));
    else if (!cause)
        advise(&draft, "Install its driver for %s%s. `portbench explain` tells what each API said.",
               search.backends, field_flag(d->system, "container") ? " in this container" : "");
    draft.severity = severity_of(d, card, cause, search.complete);
    add_finding(d, missing == cards ? card : NULL, &draft);
}

/* No API can be showing a card that has no driver of its own. */
static bool is_surely_hidden(const struct diagnosis *d, const struct subject *card)
{
    struct finding_draft scrap = {0};
    return field_is(card->facts, "kernel_driver", "none") ||
           explain_absence(d, card, "", &scrap) == CAUSE_SET_ASIDE;
}

static bool may_be_shown(const struct diagnosis *d, const struct subject *card, double vendor_id)
{
    return !card->listed && card->vendor_id == vendor_id && !is_surely_hidden(d, card);
}

static void check_card(struct diagnosis *d, const struct subject *card)
{
    unsigned devices = unmatched_devices(d, card->vendor_id), cards = 0;
    if (!devices || is_surely_hidden(d, card)) {
        report_card(d, card, 1, 1);
        return;
    }
    /* The last of its vendor's cards speaks for all. */
    for (const struct subject *later = card + 1; later < d->subjects + d->subject_count; later++)
        if (may_be_shown(d, later, card->vendor_id))
            return;
    FOR_EACH_SUBJECT(each, d)
        cards += may_be_shown(d, each, card->vendor_id);
    if (cards > devices)
        report_card(d, card, cards - devices, cards);
}

/* A container sees its host's whole bus. If that has no GPU, the host has none to give it. */
static const char *advice_without_gpu(const struct diagnosis *d)
{
    bool container = field_flag(d->system, "container");
    if (is_of_windows(d))
        return "If Device Manager shows one, install its maker's driver.";
    if (text_find(field_text(d->system, "kernel"), "microsoft"))
        return container ? "WSL gets its GPU from Windows. Install the maker's driver there, and "
                           "in Docker pass `--gpus all`."
                         : "WSL gets its GPU from Windows. Install the maker's driver there.";
    if (container && cJSON_IsFalse(field(d->system, "pci_bus")) &&
        !field_flag(d->system, "virtual_machine"))
        return "If its host has any, give this container the cards: in Docker, `--gpus all` for "
               "NVIDIA's, and `--device /dev/dri --device /dev/kfd` for others.";
    if (field_flag(d->system, "virtual_machine"))
        return "This is a virtual machine. Choose a kind that has a GPU, or have its hypervisor "
               "pass one through.";
    return "If the host has one, check its seating and power cables, and that the firmware has "
           "its slot on. A virtual machine must be given one by its hypervisor.";
}

static void report_no_gpu(struct diagnosis *d)
{
    struct search search = search_for(d, NULL);
    if (!search.backends[0])
        return;
    struct finding_draft draft = {.kind = "no-gpu", .severity = SEVERITY_WARNING};
    bool has_bus = !is_of_windows(d) && !cJSON_IsFalse(field(d->system, "pci_bus"));
    say(&draft, "No GPU was found %sby %s.", has_bus ? "on the PCI bus, or " : "", search.backends);
    advise(&draft, "%s", advice_without_gpu(d));
    add_finding(d, NULL, &draft);
}

void check_absent_cards(struct diagnosis *d)
{
    bool any = false;
    FOR_EACH_SUBJECT(each, d) {
        any |= each->is_gpu;
        if (!each->listed && d->listing)
            check_card(d, each);
    }
    if (!any)
        report_no_gpu(d);
}
