/* The comparison as JSON. A bad fleet gives 10^5 remarks, so each is printed as it is made. */
#include "compare.h"

#include <math.h>

#define COMPARISON_FORMAT 1

static const char *const mode_names[] = {"before-after", "baseline", "fleet"};
static const char *const kind_names[] = {"wrong", "failed", "too-few-gpus", "lost", "slower",
                                         "fixed", "faster", "driver",       "note"};

/* Digits beyond these are noise. */
static void add_share(cJSON *object, const char *name, double share)
{
    cJSON_AddNumberToObject(object, name, round(share * 1e6) / 1e6);
}

static void add_count(cJSON *object, const char *name, int count)
{
    if (count >= 0)
        cJSON_AddNumberToObject(object, name, count);
}

static void add_run(cJSON *object, const struct run_record *run)
{
    json_text(object, "file", run->file);
    json_text(object, "host", run->host);
    add_count(object, "rank", run->rank);
}

static void add_place(cJSON *object, struct place place)
{
    const struct case_record *result = place.result;
    if (place.card) {
        json_text(object, "pci", place.card->pci);
        json_text(object, "device", place.card->device);
        add_count(object, "index", place.card->index);
    }
    if (place.route)
        json_text(object, "driver", place.route->driver);
    if (!result)
        return;
    json_text(object, "case", result->name);
    json_text(object, "variant", result->variant);
    add_count(object, "numa_node", result->node);
    if (result->seconds > 0 && !result->is_soak)
        cJSON_AddNumberToObject(object, "seconds", result->seconds);
    if (result->seconds > 0)
        add_share(object, "spread", result->spread);
    if (result->rate > 0) {
        cJSON_AddNumberToObject(object, "rate", result->rate);
        json_text(object, "unit", result->unit);
    }
}

static cJSON *remark_as_json(const struct remark *r)
{
    cJSON *object = cJSON_CreateObject();
    json_text(object, "kind", kind_names[r->kind]);
    if (r->run)
        add_run(object, r->run);
    json_text(object, "backend", r->backend ? r->backend : "");
    add_place(object, r->at);
    json_text(object, "status", r->state == STATE_UNTRIED ? "" : state_names[r->state]);
    json_text(object, "reason", r->reason);
    if (r->kind == REMARK_SLOWER || r->kind == REMARK_FASTER) {
        add_share(object, "slowdown", r->slowdown);
        add_share(object, "margin", r->margin);
    }
    if (r->like_cards)
        cJSON_AddNumberToObject(object, "like_cards", (double)r->like_cards);
    if (r->kind == REMARK_TOO_FEW_GPUS && r->run) {
        add_count(object, "gpus", r->run->gpus);
        add_count(object, "required_gpus", r->run->required_gpus);
    }
    if (r->baseline.route) {
        cJSON *baseline = cJSON_AddObjectToObject(object, "baseline");
        add_run(baseline, r->baseline.card->run);
        add_place(baseline, r->baseline);
        json_text(baseline, "status", state_names[state_of(r->baseline)]);
    }
    return object;
}

/* Prints and deletes. */
static bool print_item(cJSON *item, bool *first)
{
    char *text = cJSON_PrintUnformatted(item);
    cJSON_Delete(item);
    if (!text)
        return false;
    printf("%s\n\t\t%s", *first ? "" : ",", text);
    *first = false;
    cJSON_free(text);
    return true;
}

static bool print_remarks(const struct comparison *c, const char *name, bool named)
{
    bool first = true, ok = true;
    printf(",\n\t\"%s\":\t[", name);
    EACH(const struct remark, remark, c->remarks)
        if (is_named(remark) == named)
            ok = ok && print_item(remark_as_json(remark), &first);
    putchar(']');
    return ok;
}

static bool print_unreadable(const struct comparison *c)
{
    bool first = true, ok = true;
    printf(",\n\t\"unreadable\":\t[");
    EACH(const struct run_record, run, c->runs) {
        if (!run->error)
            continue;
        cJSON *object = cJSON_CreateObject();
        json_text(object, "file", run->file);
        json_text(object, "reason", run->error);
        ok &= print_item(object, &first);
    }
    putchar(']');
    return ok;
}

int print_comparison_json(const struct comparison *c)
{
    printf("{\n\t\"format\":\t%d,\n\t\"mode\":\t\"%s\",\n\t\"tolerance\":\t%g,\n"
           "\t\"reports\":\t%zu,\n\t\"compared\":\t%zu,\n\t\"not_compared\":\t%zu",
           COMPARISON_FORMAT, mode_names[c->mode], c->tolerance, c->runs.count - c->unreadable,
           c->compared, c->not_compared);
    if (!print_unreadable(c) || !print_remarks(c, "named", true) ||
        !print_remarks(c, "notes", false))
        return complain(EXIT_FAILED, "out of memory");
    puts("\n}");
    return EXIT_DONE;
}
