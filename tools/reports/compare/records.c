/* Questions to the records of one run. */
#include "compare.h"

#include <string.h>

bool is_gpu(const struct card_record *card)
{
    return strcmp(card->type, "cpu") != 0 && strcmp(card->routes.items[0].backend, "cpu") != 0;
}

bool was_taken(const struct card_record *card)
{
    EACH(const struct route_record, route, card->routes)
        if (route->state != STATE_UNTRIED)
            return true;
    return false;
}

bool has_working_gpu(const struct run_record *run)
{
    EACH(const struct card_record, card, run->cards)
        EACH(const struct route_record, route, card->routes)
            if (is_gpu(card) && route->state == STATE_OK)
                return true;
    return run->gpus > 0;
}

static const struct backend_record *find_backend(const struct run_record *run, const char *name)
{
    EACH(const struct backend_record, backend, run->backends)
        if (backend->name == name)
            return backend;
    return NULL;
}

enum state backend_state(const struct run_record *run, const struct card_record *card,
                         const char *backend, const char **reason)
{
    const struct route_record *found = NULL;
    for (size_t i = 0; card && i < card->routes.count; i++) {
        const struct route_record *route = &card->routes.items[i];
        if (route->backend == backend && (!found || !found->state || route->state == STATE_OK))
            found = route;
    }
    *reason = found ? found->reason : "";
    if (found)
        return found->state;
    const struct backend_record *loaded = find_backend(run, backend);
    if (loaded && loaded->missing) {
        *reason = loaded->missing;
        return STATE_UNAVAILABLE;
    }
    /* The machine's description leaves out only the backends that were not asked for. Without
     * one, silence is taken for a loss, unless the run was cut short. */
    return (run->lists_machine ? loaded != NULL : !run->interrupted) ? STATE_GONE : STATE_UNTRIED;
}

size_t end_of_case(const struct route_record *route, size_t first)
{
    size_t end = first;
    while (end < route->cases.count &&
           route->cases.items[end].name == route->cases.items[first].name)
        end++;
    return end;
}

enum state state_of(struct place place)
{
    if (place.result)
        return place.result->state;
    return place.route ? place.route->state : STATE_UNTRIED;
}
