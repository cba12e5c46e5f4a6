/* One card seen through several APIs is one device. */
#include "select/machine.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool same_driver(const struct route *a, const struct route *b)
{
    return a->info.backend == b->info.backend && a->identity.stack == b->identity.stack &&
           a->info.driver_id == b->info.driver_id;
}

static bool same_address(const struct route *a, const struct route *b)
{
    return a->info.pci[0] && strcmp(a->info.pci, b->info.pci) == 0;
}

/* A loader lists a driver's cards once for each manifest that names the driver. Both marks have to
 * agree: MoltenVK gives two cards one UUID, and the slices of a partitioned card share an address.
 * CUDA has no manifests. */
static bool is_listed_again(const struct route *route, const struct route *earlier, size_t count)
{
    for (size_t i = 0; i < count && route->info.backend != PK_BACKEND_CUDA; i++)
        if (same_driver(route, &earlier[i]) && same_address(route, &earlier[i]) &&
            text_equal(route->info.uuid, earlier[i].info.uuid) &&
            strcmp(route->info.device, earlier[i].info.device) == 0 &&
            strcmp(route->info.driver, earlier[i].info.driver) == 0)
            return true;
    return false;
}

static bool address_has_slices(const struct route *route, const struct route *routes, size_t count)
{
    for (const struct route *a = routes; a < routes + count; a++)
        for (const struct route *b = routes; same_address(route, a) && b < a; b++)
            if (same_address(a, b) && same_driver(a, b) && !text_equal(a->info.uuid, b->info.uuid))
                return true;
    return false;
}

static bool same_card(const struct route *a, const struct route *b, bool by_address)
{
    /* A software driver's UUID is only its version. */
    if (a->info.type == PK_DEVICE_CPU || b->info.type == PK_DEVICE_CPU || same_driver(a, b))
        return false;
    return (by_address && same_address(a, b)) ||
           (a->info.uuid[0] && text_equal(a->info.uuid, b->info.uuid));
}

/* Cards by type and address, then the CPU, then software drivers. The order in which drivers happen
 * to list them settles only what is left. */
static int compare_for_listing(const void *left, const void *right)
{
    const struct route *a = left, *b = right;
    if (a->info.type != b->info.type)
        return (int)a->info.type - (int)b->info.type;
    if (!a->info.pci[0] != !b->info.pci[0])
        return a->info.pci[0] ? -1 : 1;
    int order = strcmp(a->info.pci, b->info.pci);
    if (!order)
        order = (int)a->info.backend - (int)b->info.backend;
    return order ? order : a->shown.rank - b->shown.rank;
}

/* Moves the other routes to the card at `first` up behind it, and returns where they end. */
static size_t gather_card(struct route *routes, size_t first, size_t count)
{
    size_t end = first + 1;
    for (size_t member = first; member < end; member++) {
        bool by_address = !address_has_slices(&routes[member], routes, count);
        for (size_t i = end; i < count; i++) {
            if (!same_card(&routes[member], &routes[i], by_address))
                continue;
            struct route found = routes[i];
            memmove(&routes[end + 1], &routes[end], (i - end) * sizeof found);
            routes[end++] = found;
        }
    }
    return end;
}

/* D3D12 layers seldom give an address, so a card of the same vendor is taken for the same one
 * unless the addresses or the models differ. */
static bool has_native_driver(const struct route *layer, const struct route *routes, size_t count)
{
    const struct route_info *card = &layer->info;
    for (const struct route *other = routes; other < routes + count; other++) {
        const struct route_info *info = &other->info;
        if (other->identity.stack != STACK_D3D12 && other->identity.vendor &&
            other->identity.vendor == layer->identity.vendor &&
            (!card->pci[0] || !info->pci[0] || strcmp(card->pci, info->pci) == 0) &&
            (!card->device_id || !info->device_id || card->device_id == info->device_id ||
             text_find(card->device, info->device)))
            return true;
    }
    return false;
}

static void fill_shown(struct route *route, uint32_t device_index)
{
    const struct route_info *info = &route->info;
    route->shown = (pk_route){
        .backend = info->backend,
        .type = info->type,
        .device_index = device_index,
        .vendor_id = info->vendor_id,
        .memory_bytes = info->memory_bytes,
        .device = info->device,
        .driver = info->driver,
        .pci = info->pci,
        .uuid = info->uuid,
        .architecture = architecture_names[route->identity.architecture],
        .stack = stack_names[route->identity.stack],
        .reasons = (const char *const *)route->reasons,
        .disabled = route->disabled_names,
    };
}

pk_status machine_group_devices(struct pk_machine *machine)
{
    const struct route_list *found = &machine->description.routes;
    struct route *routes = machine->routes = calloc(found->count + 1, sizeof *routes);
    if (!routes)
        return FAIL_HOST_MEMORY();
    machine->count = 0;
    for (size_t i = 0; i < found->count; i++) {
        struct route route = {.info = found->items[i], .identity = identify(&found->items[i])};
        route.shown.rank = (int32_t)i; /* keeps the sort stable */
        if (!is_listed_again(&route, routes, machine->count))
            routes[machine->count++] = route;
    }
    qsort(routes, machine->count, sizeof *routes, compare_for_listing);
    for (size_t i = 0; i < machine->count; i++)
        routes[i].identity.beside_native = routes[i].identity.stack == STACK_D3D12 &&
                                           has_native_driver(&routes[i], routes, machine->count);

    uint32_t device_index = 0;
    for (size_t first = 0; first < machine->count; device_index++) {
        size_t end = gather_card(routes, first, machine->count);
        /* What one API reveals about the chip holds for the others. */
        enum architecture architecture = ARCH_UNKNOWN;
        for (size_t i = first; i < end && !architecture; i++)
            architecture = routes[i].identity.architecture;
        for (; first < end; first++) {
            if (!routes[first].identity.architecture)
                routes[first].identity.architecture = architecture;
            fill_shown(&routes[first], device_index);
        }
    }
    return PK_OK;
}

static bool is_called(const struct route_info *route, const char *name)
{
    struct route_info address;
    if (route_parse_pci(&address, name))
        return strcmp(route->pci, address.pci) == 0;
    /* nvidia-smi puts "GPU-" before a UUID. */
    return (route->uuid[0] &&
            text_equal(route->uuid, name + (text_starts(name, "GPU-") ? 4 : 0))) ||
           text_find(route->device, name);
}

bool machine_device_wanted(const struct pk_machine *machine, const struct route *route)
{
    const struct settings *settings = &machine->settings;
    uint64_t index = 0;
    if (!settings->device[0])
        return true;
    if (settings_device_index(settings, &index))
        return index == route->shown.device_index;
    for (size_t i = 0; i < machine->count; i++)
        if (machine->routes[i].shown.device_index == route->shown.device_index &&
            is_called(&machine->routes[i].info, settings->device))
            return true;
    return false;
}
