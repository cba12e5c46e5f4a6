/* From the JSON of a report to its records. A field that is compared must have its right type. */
#include "compare.h"

#include "backend/route_info.h"
#include "base/text.h"
#include "select/json.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#define MAX_CARDS 512
#define MAX_ROUTES_OF_CARD 64
#define MAX_BACKENDS 64

const char *const state_names[] = {"untried", "ok",          "wrong", "failed",
                                   "skipped", "unavailable", "gone"};

struct reader {
    const struct filter *filter;
    struct run_record *run;
};

/* What routes, results and the cards of a soak begin with. */
struct heading {
    const char *backend, *device, *pci, *type, *reason;
    int index;
    enum state state;
};

static pk_status read_name(const cJSON *object, const char *key, const char **name)
{
    const cJSON *item = json_member(object, key);
    if (item && !cJSON_IsString(item))
        return FAIL(PK_ERROR_INVALID, "%s must be a string", key);
    *name = name_for(item ? item->valuestring : "");
    return PK_OK;
}

/* What is absent reads as 0. */
static pk_status read_amount(const cJSON *object, const char *key, double *amount)
{
    const cJSON *item = json_member(object, key);
    *amount = !item ? 0 : cJSON_IsNumber(item) ? item->valuedouble : -1;
    if (!(*amount >= 0 && *amount <= FLT_MAX))
        return FAIL(PK_ERROR_INVALID, "%s must be a finite number that is not negative", key);
    return PK_OK;
}

/* What is absent reads as -1. */
static pk_status read_count(const cJSON *object, const char *key, int most, int *count)
{
    uint64_t number = 0;
    *count = -1;
    if (!json_member(object, key))
        return PK_OK;
    TRY(json_read_number(object, key, most, &number));
    *count = (int)number;
    return PK_OK;
}

static pk_status read_heading(const struct reader *r, const cJSON *item, struct heading *h)
{
    const char *status = NULL;
    if (!cJSON_IsObject(item))
        return FAIL(PK_ERROR_INVALID, "it must be an object");
    TRY(read_name(item, "backend", &h->backend));
    TRY(read_name(item, "device", &h->device));
    TRY(read_name(item, "pci", &h->pci));
    TRY(read_name(item, "type", &h->type));
    TRY(read_name(item, "status", &status));
    TRY(read_name(item, "reason", &h->reason));
    TRY(read_count(item, "index", INT32_MAX, &h->index));
    if (!h->backend[0])
        return FAIL(PK_ERROR_INVALID, "backend is missing");
    h->state = STATE_UNTRIED;
    for (enum state state = STATE_OK; state < STATE_GONE && !h->state; state++)
        if (strcmp(status, state_names[state]) == 0)
            h->state = state;
    if (r->run->interrupted && is_absence(h->state) && text_find(h->reason, "interrupt"))
        h->state = STATE_UNTRIED;
    return PK_OK;
}

static bool is_card_of(const struct card_record *card, const struct heading *h)
{
    if (card->pci[0] && h->pci[0])
        return card->pci == h->pci;
    if (card->index >= 0 && h->index >= 0)
        return card->index == h->index && card->type == h->type;
    EACH(const struct route_record, route, card->routes)
        if (route->device == h->device && card->pci == h->pci)
            return true;
    return false;
}

static pk_status find_card(struct run_record *run, struct heading h, struct card_record **found)
{
    /* Nearly every result ends here, without a look at any text. */
    EACH(struct card_record, card, run->cards) {
        *found = card;
        if (h.pci[0] && card->pci == h.pci)
            return PK_OK;
    }
    struct route_info address;
    if (route_parse_pci(&address, h.pci))
        h.pci = name_for(address.pci);
    size_t at = 0;
    while (at < run->cards.count && !is_card_of(&run->cards.items[at], &h))
        at++;
    if (at == MAX_CARDS)
        return FAIL(PK_ERROR_INVALID, "there are more than %d devices", MAX_CARDS);
    if (at == run->cards.count)
        *LIST_ADD(run->cards) = (struct card_record){
            .run = run, .pci = h.pci, .uuid = name_for(""), .type = h.type, .index = h.index};
    struct card_record *card = *found = &run->cards.items[at];
    card->pci = card->pci[0] ? card->pci : h.pci;
    card->index = card->index >= 0 ? card->index : h.index;
    return PK_OK;
}

/* `missing` is NULL unless this is news that the backend has no route. */
static pk_status note_backend(struct run_record *run, const char *name, const char *missing)
{
    EACH(struct backend_record, backend, run->backends)
        if (backend->name == name) {
            backend->missing = backend->missing ? backend->missing : missing;
            return PK_OK;
        }
    if (run->backends.count == MAX_BACKENDS)
        return FAIL(PK_ERROR_INVALID, "there are more than %d backends", MAX_BACKENDS);
    *LIST_ADD(run->backends) = (struct backend_record){name, missing};
    return PK_OK;
}

/* Gives no route for a backend that is missing whole. */
static pk_status find_route(struct run_record *run, const struct heading *h,
                            struct card_record **card, struct route_record **found)
{
    bool nameless = !h->device[0] && !h->pci[0];
    if (nameless && h->state == STATE_OK)
        return FAIL(PK_ERROR_INVALID, "device is missing");
    *found = NULL;
    TRY(note_backend(run, h->backend, nameless && is_absence(h->state) ? h->reason : NULL));
    if (nameless && !is_failure(h->state))
        return PK_OK;
    TRY(find_card(run, *h, card));
    EACH(struct route_record, route, (*card)->routes)
        if (route->backend == h->backend && route->device == h->device) {
            *found = route;
            return PK_OK;
        }
    if ((*card)->routes.count == MAX_ROUTES_OF_CARD)
        return FAIL(PK_ERROR_INVALID, "a device has more than %d routes", MAX_ROUTES_OF_CARD);
    *found = LIST_ADD((*card)->routes);
    **found = (struct route_record){
        .backend = h->backend, .device = h->device, .driver = name_for(""), .reason = name_for("")};
    return PK_OK;
}

/* An entry of `routes`, or of the machine's routes, which have no status. */
static pk_status read_route(struct reader *r, const cJSON *item)
{
    struct heading h;
    struct card_record *card = NULL;
    struct route_record *route = NULL;
    const char *driver = NULL, *uuid = NULL;
    uint64_t device_id = 0;
    TRY(read_heading(r, item, &h));
    TRY(read_name(item, "driver", &driver));
    TRY(read_name(item, "uuid", &uuid));
    TRY(json_read_number(item, "device_id", UINT32_MAX, &device_id));
    TRY(find_route(r->run, &h, &card, &route));
    if (!route)
        return PK_OK;
    route->state = h.state;
    route->reason = h.reason;
    route->driver = driver[0] ? driver : route->driver;
    card->uuid = uuid[0] ? uuid : card->uuid;
    card->device_id = device_id ? (uint32_t)device_id : card->device_id;
    return PK_OK;
}

static pk_status read_figures(const cJSON *item, struct case_record *result)
{
    double spread = 0;
    int node = -1;
    TRY(read_name(item, "case", &result->name));
    TRY(read_name(item, "variant", &result->variant));
    TRY(read_name(item, "unit", &result->unit));
    TRY(read_amount(item, "seconds", &result->seconds));
    TRY(read_amount(item, "spread", &spread));
    TRY(read_amount(item, "rate", &result->rate));
    TRY(read_count(item, "numa_node", INT16_MAX, &node));
    result->unit = name_for(corrected_unit(result->unit, result->name));
    result->spread = (float)spread;
    result->node = (int16_t)node;
    if (!json_member(item, "status"))
        return FAIL(PK_ERROR_INVALID, "status is missing");
    if (result->is_soak) {
        result->name = name_printf("soak%s%s", result->name[0] ? "." : "", result->name);
        result->seconds = result->rate >= FLT_MIN ? 1 / result->rate : 0;
    } else if (!result->name[0]) {
        return FAIL(PK_ERROR_INVALID, "case is missing");
    } else if (result->state == STATE_OK && result->seconds < FLT_MIN) {
        return FAIL(PK_ERROR_INVALID, "seconds must be a finite number above 0, since it is ok");
    }
    if (result->state != STATE_OK)
        result->seconds = result->rate = 0;
    return PK_OK;
}

static pk_status read_case(struct reader *r, const cJSON *item, bool is_soak)
{
    struct heading h;
    struct card_record *card = NULL;
    struct route_record *route = NULL;
    TRY(read_heading(r, item, &h));
    struct case_record result = {.reason = h.reason, .state = (uint8_t)h.state, .is_soak = is_soak};
    TRY(read_figures(item, &result));
    TRY(find_route(r->run, &h, &card, &route));
    if (!route)
        return PK_OK;
    /* Without `routes`, only its results tell how a route fared. One that ran any case opened. */
    bool opened = h.state != STATE_UNTRIED && h.state != STATE_UNAVAILABLE;
    if (h.state == STATE_UNAVAILABLE && route->state == STATE_UNTRIED) {
        route->state = h.state;
        route->reason = h.reason;
    } else if (h.state == STATE_OK ? !is_failure(route->state) : opened && !route->state) {
        route->state = STATE_OK;
    }
    result.position = (uint32_t)route->cases.count;
    if (wants_backend(r->filter, h.backend) && wants_case(r->filter, result.name))
        *LIST_ADD(route->cases) = result;
    return PK_OK;
}

static pk_status read_result(struct reader *r, const cJSON *item)
{
    return read_case(r, item, false);
}

static pk_status read_soak_card(struct reader *r, const cJSON *item)
{
    return read_case(r, item, true);
}

static pk_status read_list(struct reader *r, const cJSON *list, const char *what,
                           pk_status (*read)(struct reader *, const cJSON *))
{
    if (list && !cJSON_IsArray(list))
        return FAIL(PK_ERROR_INVALID, "the %ss must be a list", what);
    size_t number = 0;
    FOR_EACH(item, list) {
        number++;
        if (read(r, item) == PK_OK)
            continue;
        const char *name = field_text(item, "case");
        return FAIL(PK_ERROR_INVALID, "%s %zu%s%.100s%s: %s", what, number, name[0] ? " (" : "",
                    name, name[0] ? ")" : "", pk_last_error());
    }
    return PK_OK;
}

static int order_cases(const void *left, const void *right)
{
    const struct case_record *a = left, *b = right;
    int order = order_names(a->name, b->name);
    if (!order)
        order = order_names(a->variant, b->variant);
    return order ? order : ORDER(a->position, b->position);
}

static void arrange_cases(struct route_record *route)
{
    LIST_SORT(route->cases, order_cases);
    struct case_record *cases = route->cases.items;
    for (size_t first = 0, end = 0; first < route->cases.count; first = end) {
        end = end_of_case(route, first);
        /* A result that failed early names no variant, and that is not another one. */
        const char *seen = NULL;
        bool several = false;
        for (size_t i = first; i < end; i++) {
            several |= seen && cases[i].variant[0] && cases[i].variant != seen;
            seen = cases[i].variant[0] ? cases[i].variant : seen;
        }
        for (size_t i = first; i < end; i++)
            cases[i].among_variants = several;
    }
}

pk_status extract_run(const cJSON *report, const struct filter *filter, struct run_record *run)
{
    struct reader r = {filter, run};
    const cJSON *machine = field(report, "machine"), *missing = field(machine, "missing");
    TRY(read_name(report, "host", &run->host));
    TRY(read_name(report, "time", &run->time));
    TRY(read_count(report, "rank", INT32_MAX, &run->rank));
    TRY(read_count(report, "gpus", INT32_MAX, &run->gpus));
    TRY(read_count(report, "required_gpus", INT32_MAX, &run->required_gpus));
    if (!run->host[0])
        run->host = name_for("unknown");
    run->interrupted = field_flag(report, "interrupted");
    run->lists_machine = cJSON_GetArraySize(field_list(machine, "routes")) > 0;

    TRY(read_list(&r, json_member(machine, "routes"), "machine route", read_route));
    TRY(read_list(&r, json_member(report, "routes"), "route", read_route));
    TRY(read_list(&r, json_member(report, "results"), "result", read_result));
    TRY(read_list(&r, json_member(field(report, "soak"), "cards"), "soak card", read_soak_card));
    FOR_EACH(why, missing)
        if (why->string && cJSON_IsString(why))
            TRY(note_backend(run, name_for(why->string), name_for(why->valuestring)));
    EACH(struct card_record, card, run->cards)
        EACH(struct route_record, route, card->routes)
            arrange_cases(route);
    return PK_OK;
}

void forget_run(struct run_record *run)
{
    EACH(struct card_record, card, run->cards) {
        EACH(struct route_record, route, card->routes)
            free(route->cases.items);
        free(card->routes.items);
    }
    free(run->cards.items);
    free(run->backends.items);
    *run = (struct run_record){.path = run->path, .file = run->file, .error = run->error};
}
