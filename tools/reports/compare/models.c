/* Which cards are alike. Each API has its own name for a card, and drivers put their versions in
 * it. Neither a name nor a PCI device id is enough: "gfx1030" and 0x73bf are both an RX 6800 and
 * an RX 6900 XT, and "H100" comes with several kinds of memory. */
#include "compare.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* How well a card is known. The better known found the models that the others may join. */
enum evidence {
    BY_DEVICE_ID,
    BY_PRODUCT_NAME,
    BY_OTHER_NAME
};

struct model {
    const char *name;
    const char *processor; /* of a software driver, whose speed is that of its host */
    uint32_t device_id;
    enum evidence evidence;
    LIST(const char *) aliases; /* the plain names of all its routes */
};

struct catalogue {
    LIST(struct model) models;
};

const char *plain_name(const char *device)
{
    char name[256];
    TEXT_COPY(name, device + (text_starts(device, "NVIDIA ") ? strlen("NVIDIA ") : 0));
    char *remark = strstr(name, " (");
    /* All of AMD's integrated GPUs have one name, and differ only in the chip that follows it. */
    if (remark && text_starts(name, "AMD Radeon Graphics"))
        remark = strchr(remark, ',');
    if (remark)
        *remark = '\0';
    return name_for(name);
}

static int name_rank(const struct route_record *route)
{
    return strcmp(route->backend, "cuda") == 0 ? 0 : strcmp(route->backend, "vulkan") == 0 ? 1 : 2;
}

static const char *processor_of(const struct card_record *card)
{
    EACH(const struct card_record, other, card->run->cards)
        if (!is_gpu(card) && strcmp(other->routes.items[0].backend, "cpu") == 0)
            return other->routes.items[0].device;
    return NULL;
}

static const struct route_record *naming_route(const struct card_record *card)
{
    const struct route_record *best = card->routes.items;
    EACH(const struct route_record, route, card->routes)
        if (name_rank(route) < name_rank(best))
            best = route;
    return best;
}

static enum evidence evidence_for(const struct card_record *card)
{
    if (card->device_id)
        return BY_DEVICE_ID;
    return name_rank(naming_route(card)) < 2 ? BY_PRODUCT_NAME : BY_OTHER_NAME;
}

static bool has_alias(const struct model *model, const char *name)
{
    for (size_t i = 0; i < model->aliases.count; i++)
        if (model->aliases.items[i] == name)
            return true;
    return false;
}

static struct model *find_model(struct catalogue *known, const struct model *wanted)
{
    struct model *likely = NULL;
    size_t likely_count = 0;
    EACH(struct model, model, known->models) {
        if (model->processor != wanted->processor)
            continue;
        if (model->name == wanted->name && model->device_id == wanted->device_id)
            return model;
        if (model->evidence < wanted->evidence && has_alias(model, wanted->name)) {
            likely = model;
            likely_count++;
        }
    }
    if (likely_count == 1)
        return likely;
    struct model *added = LIST_ADD(known->models);
    *added = *wanted;
    return added;
}

static void assign_model(struct catalogue *known, struct card_record *card)
{
    card->device = naming_route(card)->device;
    struct model wanted = {.name = plain_name(card->device),
                           .processor = processor_of(card),
                           .device_id = card->device_id,
                           .evidence = evidence_for(card)};
    struct model *model = find_model(known, &wanted);
    card->model = (size_t)(model - known->models.items);
    EACH(const struct route_record, route, card->routes) {
        const char *name = plain_name(route->device);
        if (!has_alias(model, name))
            *LIST_ADD(model->aliases) = name;
    }
}

void assign_models(struct comparison *c)
{
    struct catalogue known = {0};
    for (enum evidence evidence = BY_DEVICE_ID; evidence <= BY_OTHER_NAME; evidence++)
        EACH(struct run_record, run, c->runs)
            EACH(struct card_record, card, run->cards)
                if (evidence_for(card) == evidence)
                    assign_model(&known, card);
    c->model_count = known.models.count;
    EACH(struct model, model, known.models)
        free(model->aliases.items);
    free(known.models.items);
}
