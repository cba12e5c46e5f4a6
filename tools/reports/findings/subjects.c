/* Sorts a report by device: which routes, results and facts belong together. */
#include "findings/diagnosis.h"

#include "cards/names.h"

#include <ctype.h>
#include <stdlib.h>

const char *const gpu_backends[GPU_BACKEND_COUNT] = {"cuda", "vulkan", "opencl"};

static bool is_at(const struct subject *subject, double index, const char *pci)
{
    return index == subject->index || (pci[0] && strcmp(pci, subject->pci) == 0);
}

bool is_on(const cJSON *entry, const struct subject *subject)
{
    return is_at(subject, field_number(entry, "index"), field_text(entry, "pci"));
}

bool same_work(const struct outcome *a, const struct outcome *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->backend, b->backend) == 0;
}

bool has_word(const cJSON *list, const char *word)
{
    FOR_EACH(item, list)
        if (cJSON_IsString(item) && strcmp(item->valuestring, word) == 0)
            return true;
    return false;
}

static int compare_numbers(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_numbers);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static struct subject *add_subject(struct diagnosis *d)
{
    struct subject *subject = &d->subjects[d->subject_count++];
    *subject = (struct subject){
        .pci = "", .uuid = "", .index = NAN, .vendor_id = NAN, .outcomes = d->outcomes};
    return subject;
}

/* NULL for the entry of a backend that is missing whole. */
static struct subject *enter(struct diagnosis *d, const cJSON *entry)
{
    const char *pci = field_text(entry, "pci"), *name = field_text(entry, "device");
    double index = field_number(entry, "index");
    if (isnan(index) && !pci[0])
        return NULL;
    size_t i = 0;
    while (i < d->subject_count && !is_at(&d->subjects[i], index, pci))
        i++;
    struct subject *subject = i < d->subject_count ? &d->subjects[i] : add_subject(d);
    if (!subject->listed) {
        subject->listed = true;
        subject->index = index;
        subject->is_gpu = !field_is(entry, "type", "cpu") && !field_is(entry, "backend", "cpu");
    }
    subject->integrated |= field_is(entry, "type", "integrated");
    if (!subject->name[0])
        TEXT_COPY(subject->name, name);
    if (!subject->pci[0])
        subject->pci = pci;
    if (!subject->uuid[0])
        subject->uuid = field_text(entry, "uuid");
    if (isnan(subject->vendor_id))
        subject->vendor_id = field_number(entry, "vendor_id");
    return subject;
}

static struct subject *enter_asked(struct diagnosis *d, const cJSON *entry)
{
    struct subject *subject = enter(d, entry);
    if (subject)
        subject->asked = true;
    return subject;
}

static void enter_result(struct diagnosis *d, const cJSON *result)
{
    const struct subject *subject = enter_asked(d, result);
    double rate = field_number(result, "rate");
    size_t place = d->outcome_count;
    if (subject)
        d->outcomes[d->outcome_count++] = (struct outcome){
            .json = result,
            .subject = subject,
            .name = field_text(result, "case"),
            .backend = field_text(result, "backend"),
            .rate = field_is(result, "status", "ok") && rate > 0 ? rate : NAN,
            .spread = fmax(field_number(result, "spread"), 0),
            .bytes = field_number(result, "bytes"),
            .numa_node = field_number(result, "numa_node"),
            .place = place,
        };
}

static void enter_listed(struct diagnosis *d, const cJSON *route)
{
    struct subject *subject = enter(d, route);
    for (unsigned i = 0; subject && i < GPU_BACKEND_COUNT; i++)
        subject->listed_by |= (unsigned)field_is(route, "backend", gpu_backends[i]) << i;
}

static int order_outcomes(const void *left, const void *right)
{
    const struct outcome *a = left, *b = right;
    int order = ORDER(a->subject, b->subject);
    if (!order)
        order = strcmp(a->name, b->name);
    if (!order)
        order = strcmp(a->backend, b->backend);
    if (!order)
        order = ORDER(fmax(b->rate, 0), fmax(a->rate, 0));
    return order ? order : ORDER(a->place, b->place);
}

static void sort_outcomes(struct diagnosis *d)
{
    qsort(d->outcomes, d->outcome_count, sizeof *d->outcomes, order_outcomes);
    size_t count = 0;
    for (const struct outcome *each = d->outcomes; each < d->outcomes + d->outcome_count; each++) {
        struct subject *subject = &d->subjects[each->subject - d->subjects];
        bool is_first = !subject->outcome_count++;
        if (is_first)
            subject->outcomes = each;
        if (each->rate > 0 && (is_first || !same_work(each - 1, each)))
            d->bests[count++] = (struct member){
                .key = key_of_text(key_of_text(0, each->name), each->backend), .item = each};
    }
    group_members(d->bests, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        end = end_of_group(d->bests, count, first);
        for (size_t i = first; i < end; i++) {
            struct outcome *best =
                &d->outcomes[(const struct outcome *)d->bests[i].item - d->outcomes];
            best->bests = &d->bests[first];
            best->best_count = end - first;
        }
    }
}

/* NVML writes "GPU-" before the digits. */
static bool same_uuid(const char *a, const char *b)
{
    if (!a[0] || !b[0])
        return false;
    for (;; a++, b++) {
        a += strspn(a, "GPU-");
        b += strspn(b, "GPU-");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

static void attach(struct subject *subject, const cJSON *card)
{
    subject->facts = card;
    subject->is_gpu = true;
    subject->integrated |= field_flag(card, "integrated");
    if (!subject->name[0])
        card_name(subject->name, sizeof subject->name, card);
    if (!subject->pci[0])
        subject->pci = field_text(card, "pci");
    if (isnan(subject->vendor_id))
        subject->vendor_id = field_number(card, "vendor_id");
}

static void enter_card(struct diagnosis *d, const cJSON *card)
{
    if (!cJSON_IsObject(card))
        return;
    for (struct subject *each = d->subjects; each < d->subjects + d->subject_count; each++) {
        bool same = (each->pci[0] && field_is(card, "pci", each->pci)) ||
                    same_uuid(each->uuid, field_text(card, "uuid"));
        if (same && !each->facts) {
            attach(each, card);
            return;
        }
    }
    attach(add_subject(d), card);
}

/* Old drivers give no address. If a vendor has one card and one device left over, they are one. */
static void pair_leftovers(struct diagnosis *d, struct subject *device)
{
    struct subject *card = NULL;
    size_t cards = 0, devices = 0;
    for (struct subject *each = d->subjects; each < d->subjects + d->subject_count; each++) {
        if (!each->is_gpu || each->vendor_id != device->vendor_id)
            continue;
        devices += !each->facts;
        cards += !each->listed;
        card = each->listed ? card : each;
    }
    if (!card || cards != 1 || devices != 1)
        return;
    attach(device, card->facts);
    *card = d->subjects[--d->subject_count]; /* no outcome points at those that are not listed */
}

bool diagnosis_init(struct diagnosis *d, const cJSON *report)
{
    *d = (struct diagnosis){.report = report,
                            .system = field(report, "system"),
                            .routes = field_list(report, "routes"),
                            .listing = field_list(field(report, "machine"), "routes")};
    const cJSON *results = field_list(report, "results"), *cards = field_list(report, "cards");
    const cJSON *soaked = field_list(field(report, "soak"), "cards");
    const cJSON *lists[] = {d->listing, d->routes, results, soaked, cards};
    size_t entries = 1;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        entries += (size_t)cJSON_GetArraySize(lists[i]);
    d->subjects = calloc(entries, sizeof *d->subjects);
    d->outcomes = calloc(entries, sizeof *d->outcomes);
    d->bests = calloc(entries, sizeof *d->bests);
    if (!d->subjects || !d->outcomes || !d->bests)
        return false;
    for (size_t i = 0; i < SEVERITY_COUNT; i++)
        if (!(d->found[i] = cJSON_CreateArray()))
            return false;

    FOR_EACH(route, d->listing)
        enter_listed(d, route);
    FOR_EACH(route, d->routes)
        enter_asked(d, route);
    FOR_EACH(result, results)
        enter_result(d, result);
    sort_outcomes(d);
    FOR_EACH(card, soaked) {
        struct subject *subject = enter_asked(d, card);
        if (subject && !went_wrong(subject->soak))
            subject->soak = card;
    }
    FOR_EACH(card, cards)
        enter_card(d, card);
    for (size_t i = 0; i < d->subject_count; i++)
        if (d->subjects[i].is_gpu && !d->subjects[i].facts)
            pair_leftovers(d, &d->subjects[i]);
    return true;
}

void diagnosis_free(struct diagnosis *d)
{
    free(d->subjects);
    free(d->outcomes);
    free(d->bests);
    for (size_t i = 0; i < SEVERITY_COUNT; i++)
        cJSON_Delete(d->found[i]);
}
