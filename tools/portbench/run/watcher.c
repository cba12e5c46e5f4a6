/* The worker that reads the cards' sensors throughout a run. It has a process of its own since NVML
 * hangs on a card that has fallen off the bus, which is when a report is needed most. */
#include "session.h"

#include "base/numbers.h"
#include "base/text.h"
#include "facts/facts.h"

#define READING_SECONDS 0.25

struct card_name {
    char text[48];
};

/* In some sandboxes NVML gives no address. */
static struct card_name name_of(const cJSON *card)
{
    struct card_name name;
    TEXT_COPY(name.text, field_text(card, "pci"));
    if (!name.text[0])
        TEXT_APPEND(name.text, "NVML's %.0f", field_number(card, "nvml_index"));
    return name;
}

static void say(const char *what, const cJSON *card, cJSON *facts)
{
    cJSON *message = message_new(what);
    json_text(message, "name", name_of(card).text);
    cJSON_AddItemToObject(message, "facts", facts);
    worker_say(message);
}

static cJSON *say_cards(bool with_nvml)
{
    cJSON *cards = facts_of_cards(with_nvml);
    FOR_EACH(card, cards)
        say("card", card, cJSON_Duplicate(card, true));
    return cards;
}

void work_on_facts(void)
{
    cJSON_Delete(say_cards(false));
    const cJSON *cards = say_cards(true);
    worker_say(message_new("listed"));
    for (;;) {
        cJSON_Delete(worker_listen(READING_SECONDS));
        FOR_EACH(card, cards)
            say("reading", card, facts_reading(card));
    }
}

/* A card that a driver lists and this run does not use is another's to judge. */
static bool is_left_aside(const struct session *session, const cJSON *card)
{
    for (size_t i = 0; i < session->bed.count; i++)
        if (session->bed.seats[i].card && field_is(card, "pci", session->bed.seats[i].card->pci))
            return false;
    const pk_route *route = NULL;
    for (size_t i = 0; (route = pk_machine_route(session->bed.machine, i)); i++)
        if (route->pci[0] && field_is(card, "pci", route->pci))
            return true;
    return false;
}

static void take_facts(struct session *session, const cJSON *message)
{
    const cJSON *facts = field(message, "facts");
    if (!facts || is_left_aside(session, facts))
        return;
    const char *name = field_text(message, "name");
    cJSON *cards = cJSON_GetObjectItem(session->report, "cards"), *known = cards->child;
    while (known && !text_equal(name_of(known).text, name))
        known = known->next;
    if (field_is(message, "what", "card")) {
        cJSON_Delete(cJSON_DetachItemViaPointer(cards, known));
        cJSON_AddItemToArray(cards, cJSON_Duplicate(facts, true));
    } else if (known) {
        facts_merge(known, facts);
        cJSON_DeleteItemFromObject(session->readings, name);
        cJSON_AddItemToObject(session->readings, name, cJSON_Duplicate(facts, true));
    }
}

/* False if nothing came. */
static bool take_next(struct session *session, double seconds, bool *listed)
{
    cJSON *message = session->watcher.child.id ? worker_hear(&session->watcher, seconds) : NULL;
    take_facts(session, message);
    *listed |= field_is(message, "what", "listed");
    if (field_is(message, "what", "ended")) {
        complain(0, "the process that reads the cards' sensors %s", field_text(message, "how"));
        json_text(session->report, "sensors_failure", field_text(message, "how"));
        watcher_stop(session);
    }
    bool came = message;
    cJSON_Delete(message);
    return came;
}

void watcher_start(struct session *session)
{
    cJSON_AddArrayToObject(session->report, "cards");
    session->readings = cJSON_CreateObject();
    show_progress("reading the cards' facts", "");
    worker_start(&session->watcher, message_new("facts"), 2 * session->settings.timeout);
    /* Other jobs and free memory are those from before we open a card. */
    for (bool listed = false; !listed && session->watcher.child.id && !session_interrupted();)
        take_next(session, GLANCE_SECONDS, &listed);
    if (!cJSON_GetArraySize(field(session->report, "cards")))
        watcher_stop(session);
}

void watcher_drain(struct session *session)
{
    for (bool listed = true; take_next(session, 0, &listed);)
        continue;
}

void watcher_stop(struct session *session)
{
    worker_stop(&session->watcher);
    cJSON_Delete(session->readings);
    session->readings = NULL;
}

void watcher_add_reading(const struct session *session, const struct seat *seat, cJSON *object)
{
    static const char *const names[] = {"temperature_c", "power_w", "clock_mhz", "throttling"};
    const cJSON *reading = field(session->readings, seat->card->pci);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (field(reading, names[i]))
            cJSON_AddItemToObject(object, names[i],
                                  cJSON_Duplicate(field(reading, names[i]), true));
}
