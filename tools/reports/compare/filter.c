/* --case, --backend and --device, which here pick among what the reports hold. */
#include "compare.h"

#include "backend/route_info.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>

static const char *const backends[] = {"auto", "vulkan", "cuda", "opencl", "cpu", NULL};
#define ANY_BACKEND 1U

pk_status filter_init(struct filter *filter, const struct compare_options *options)
{
    const char *list = options->backends;
    *filter = (struct filter){.patterns = options->patterns,
                              .pattern_count = options->pattern_count,
                              .device = options->device};
    TRY(text_choose_set(backends, list ? list : "", "--backend", &filter->backends));
    if (filter->backends & ANY_BACKEND)
        filter->backends = 0;
    return PK_OK;
}

bool wants_case(const struct filter *filter, const char *name)
{
    for (size_t i = 0; i < filter->pattern_count; i++)
        if (os_glob_match(filter->patterns[i], name))
            return true;
    return !filter->pattern_count;
}

bool wants_backend(const struct filter *filter, const char *backend)
{
    for (unsigned i = 0; backends[i]; i++)
        if (filter->backends >> i & 1 && strcmp(backends[i], backend) == 0)
            return true;
    return !filter->backends;
}

bool wants_card(const struct filter *filter, const struct card_record *card)
{
    const char *which = filter->device;
    if (!which || !which[0])
        return true;
    uint64_t index = 0;
    if (strlen(which) <= 2 && text_to_number(which, &index))
        return card->index == (int)index;
    struct route_info address;
    if (route_parse_pci(&address, which))
        return strcmp(card->pci, address.pci) == 0;
    EACH(const struct route_record, route, card->routes)
        if (text_find(route->device, which))
            return true;
    /* nvidia-smi puts "GPU-" before a UUID. */
    return card->uuid[0] && text_equal(card->uuid, which + (text_starts(which, "GPU-") ? 4 : 0));
}
