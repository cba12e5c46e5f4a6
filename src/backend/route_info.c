#include "backend/route_info.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

const char *const feature_names[FEATURE_COUNT + 1] = {
    "f16",      "matrix",  "subgroup",    "pinned",  "avx2",  "tuned",
    "winograd", "async",   "fatbin",      "matrix2", "int64", "f64",
    "dot-i8",   "dot-f16", "calibration", "avx512",  "neon"};
const char *const backend_names[BACKEND_COUNT + 1] = {"cpu", "vulkan", "cuda", "opencl"};
const char *const device_type_names[] = {"discrete", "integrated", "other", "cpu", NULL};

const char *pk_backend_name(pk_backend backend)
{
    return (unsigned)backend < BACKEND_COUNT ? backend_names[backend] : NULL;
}

static uint64_t key_of(const struct route_info *route)
{
    char identity[sizeof *route] = "";
    TEXT_APPEND(identity, "%d|%s|%s|%s|%s|%s|%u", route->backend, route->device, route->pci,
                route->uuid, route->driver, route->platform, route->driver_id);
    return XXH3_64bits(identity, strlen(identity)) | 1;
}

pk_status route_list_add(struct route_list *routes, const struct route_info *route)
{
    struct route_info *items = realloc(routes->items, (routes->count + 1) * sizeof *items);
    if (!items)
        return FAIL_HOST_MEMORY();
    routes->items = items;
    struct route_info *added = &items[routes->count++];
    *added = *route;
    char *texts[] = {
        added->device,           added->driver,      added->driver_info, added->platform,
        added->platform_version, added->api_version, added->uuid,        added->compute_capability};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_clean(texts[i]);
    added->key = key_of(added);
    /* Twins without an address are told apart by their order. */
    for (const struct route_info *earlier = items; earlier < added; earlier++)
        added->key += earlier->key == added->key ? 2 : 0;
    return PK_OK;
}

unsigned route_capability(const struct route_info *route)
{
    char *rest = NULL;
    unsigned long major = strtoul(route->compute_capability, &rest, 10);
    return (unsigned)(10 * major + (*rest ? strtoul(rest + 1, NULL, 10) : 0));
}

bool route_is_h100_or_h200(const struct route_info *route)
{
    return strstr(route->device, "H100") || strstr(route->device, "H200");
}

void route_set_pci(struct route_info *route, unsigned domain, unsigned bus, unsigned slot,
                   unsigned function)
{
    snprintf(route->pci, sizeof route->pci, "%04x:%02x:%02x.%x", domain, bus & 0xFF, slot & 0x1F,
             function & 7);
}

bool route_parse_pci(struct route_info *route, const char *text)
{
    unsigned long parts[4] = {0};
    const char *separators = strchr(text, ':') == strrchr(text, ':') ? ":." : "::.";
    for (size_t i = 3 - strlen(separators); i < 4; i++) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF");
        if (digits < 1 || digits > 8 || text[digits] != *separators++)
            return false;
        parts[i] = strtoul(text, NULL, 16);
        text += digits + 1;
    }
    if (parts[1] > 0xFF || parts[2] > 0x1F || parts[3] > 7)
        return false;
    route_set_pci(route, (unsigned)parts[0], (unsigned)parts[1], (unsigned)parts[2],
                  (unsigned)parts[3]);
    return true;
}

void route_set_uuid(struct route_info *route, const uint8_t uuid[16])
{
    static const uint8_t none[16];
    route->uuid[0] = '\0';
    if (memcmp(uuid, none, sizeof none) == 0)
        return;
    for (int i = 0; i < 16; i++)
        TEXT_APPEND(route->uuid, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
}
