/* Reading a driver's `key=value;key=value` variable. */
#include "control.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct config config = {
    .name = "NVIDIA GeForce RTX 3070",
    .driver = "580.65.06",
    .platform = "NVIDIA CUDA",
    .platform_version = "OpenCL 3.0 CUDA 13.0.84",
    .vendor_id = VENDOR_NVIDIA,
    .device_id = 0x2484,
    .driver_id = 4,
    .bus = 1,
    .cards = 1,
    .units = 46,
    .memory = 4ULL << 30,
    .capability = 86,
    .level = 130,
    .after = 1,
    .card = MAX_CARDS,
};

static bool read_text(const char *text, void *field)
{
    return snprintf(field, NAME_BYTES, "%s", text) < NAME_BYTES;
}

static bool read_number(const char *text, void *field)
{
    static const char suffixes[] = "KMG";
    char *end = NULL;
    uint64_t value = strtoull(text, &end, 0);
    const char *suffix = *end ? strchr(suffixes, *end) : NULL;
    *(uint64_t *)field = suffix ? value << 10 * (suffix - suffixes + 1) : value;
    return end != text && !end[suffix != NULL];
}

static bool read_version(const char *text, void *field)
{
    char *end = NULL;
    *(uint64_t *)field = (uint64_t)(strtod(text, &end) * 10 + 0.5);
    return end != text && !*end;
}

static bool read_fault(const char *text, void *field)
{
    static const char *const names[] = {
#define X(fault, name) name,
        FAULTS(X)
#undef X
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(text, names[i]) == 0) {
            *(enum fault *)field = (enum fault)i;
            return true;
        }
    }
    return false;
}

static bool read_pair(const char *pair)
{
    static const struct {
        const char *prefix;
        bool (*read)(const char *text, void *field);
        void *field;
    } keys[] = {
#define KEY(key, kind) {#key "=", read_##kind, &config.key}
        KEY(name, text),
        KEY(driver, text),
        KEY(platform, text),
        KEY(platform_version, text),
        KEY(vendor_id, number),
        KEY(device_id, number),
        KEY(driver_id, number),
        KEY(bus, number),
        KEY(cards, number),
        KEY(units, number),
        KEY(memory, number),
        KEY(max_buffer, number),
        KEY(max_binding, number),
        KEY(capability, version),
        KEY(level, version),
        KEY(fault, fault),
        KEY(kernel, text),
        KEY(call, text),
        KEY(after, number),
        KEY(code, number),
        KEY(us, number),
        KEY(card, number),
        KEY(only, text),
        KEY(times, number),
        KEY(rlimit, number),
        KEY(below, number),
        KEY(shared_memory, number),
        KEY(allocations, number),
        KEY(no_import, number),
        KEY(queues, number),
        KEY(above, number),
#undef KEY
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        size_t length = strlen(keys[i].prefix);
        if (strncmp(pair, keys[i].prefix, length) == 0)
            return keys[i].read(pair + length, keys[i].field);
    }
    return false;
}

void config_read(const char *api, const char *variable)
{
    config.api = api;
    const char *value = getenv(variable);
    char text[2048], *rest = NULL;
    snprintf(text, sizeof text, "%s", value ? value : "");
    for (char *pair = strtok_r(text, ";", &rest); pair; pair = strtok_r(NULL, ";", &rest)) {
        if (!read_pair(pair) || config.cards > MAX_CARDS) {
            fprintf(stderr, "%s: cannot use '%s'\n", variable, pair);
            _exit(99);
        }
    }
    if (config.shared_memory)
        config.memory = config.shared_memory / 256;
    if (!config.max_buffer)
        config.max_buffer = config.shared_memory ? config.shared_memory : config.memory;
    struct rlimit limit;
    char served[NAME_BYTES];
    config.program = served_program(served);
    if (!strstr(config.program ? served : program_invocation_short_name, config.only) ||
        (config.below && !getrlimit((int)config.rlimit, &limit) && limit.rlim_cur >= config.below))
        config.fault = NO_FAULT;
}

/* It follows from the address, so that the APIs agree on both. */
void card_uuid(int card, uint8_t uuid[16])
{
    memset(uuid, 0xFA, 16);
    uuid[15] = (uint8_t)(config.bus + card);
}
