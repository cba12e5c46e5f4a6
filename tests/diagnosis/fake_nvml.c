/* A libnvidia-ml.so.1 that answers as FAKE_NVML says; see README.md. */
#include "facts/nvml_api.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_CARDS 8
#define DEFAULT_LIMIT 220

struct nvml_card {
    unsigned index, handles;
};

static struct nvml_card cards[MOST_CARDS];

static void refuse(const char *text)
{
    fprintf(stderr, "FAKE_NVML: cannot read '%s'\n", text);
    _exit(99);
}

static const char *settings(void)
{
    const char *text = getenv("FAKE_NVML");
    return text ? text : "";
}

static const char *next_item(const char *item, const char *separator)
{
    item += strcspn(item, separator);
    return item + (*item != '\0');
}

/* The place in `list` of the word that `text` starts with; each has a space after it. */
static unsigned place_in(const char *list, const char *text)
{
    size_t length = strcspn(text, "=,;");
    for (unsigned place = 0; *list; list = next_item(list, " "), place++)
        if (strncmp(list, text, length) == 0 && list[length] == ' ')
            return place;
    refuse(text);
    return 0;
}

/* The value runs to the next ';'. Without a card, `card` limits nothing. */
static const char *value_of(nvml_device card, const char *key)
{
    const char *value = NULL, *only = NULL;
    size_t length = strlen(key);
    for (const char *item = settings(); *item; item = next_item(item, ";")) {
        if (strncmp(item, key, length) == 0 && item[length] == '=')
            value = item + length + 1;
        if (strncmp(item, "card=", strlen("card=")) == 0)
            only = item + strlen("card=");
    }
    return card && only && strtoul(only, NULL, 0) != card->index ? NULL : value;
}

static unsigned number(nvml_device card, const char *key, unsigned otherwise)
{
    const char *value = value_of(card, key);
    return value ? (unsigned)strtoul(value, NULL, 0) : otherwise;
}

enum fault {
    CRASH,
    HANG,
    LOST,
    MISMATCH,
    UNSUPPORTED,
    NONSENSE,
    NO_FAULT
};

static enum fault fault_of(nvml_device card)
{
    const char *value = value_of(card, "fault");
    return value ? place_in("crash hang lost mismatch unsupported nonsense ", value) : NO_FAULT;
}

static void crash_or_hang(enum fault fault)
{
    if (fault == CRASH) {
        signal(SIGSEGV, SIG_DFL); /* past a sanitizer's handler */
        raise(SIGSEGV);
    }
    if (fault == HANG)
        for (;;)
            pause();
}

static unsigned readings(nvml_device card)
{
    return card->handles - 1;
}

static bool is_loaded(nvml_device card)
{
    return readings(card) > 1;
}

static int answer(nvml_device card, void *to, const void *from, size_t size)
{
    if (fault_of(card) == UNSUPPORTED)
        return NVML_NOT_SUPPORTED;
    memcpy(to, from, size);
    if (fault_of(card) == NONSENSE)
        memset(to, 0xFF, size);
    return NVML_SUCCESS;
}

static int give(nvml_device card, unsigned *to, unsigned value)
{
    return answer(card, to, &value, sizeof value);
}

int nvmlInit_v2(void)
{
    for (const char *item = settings(); *item; item = next_item(item, ";"))
        place_in("cards bus card name max_generation max_width slot_generation generation width "
                 "memory free jobs busy load temperature power clock limit throttle replays "
                 "corrected uncorrected mig mode fault after ",
                 item);
    if (!number(NULL, "after", 0))
        crash_or_hang(fault_of(NULL));
    return fault_of(NULL) == MISMATCH ? NVML_VERSION_MISMATCH : NVML_SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = number(NULL, "cards", 1);
    if (*count > MOST_CARDS)
        refuse(value_of(NULL, "cards"));
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *handle)
{
    nvml_device card = *handle = &cards[index % MOST_CARDS];
    card->index = index;
    card->handles++;
    if (readings(card) < number(card, "after", 0))
        return NVML_SUCCESS;
    crash_or_hang(fault_of(card));
    return fault_of(card) == LOST ? NVML_GPU_IS_LOST : NVML_SUCCESS;
}

int nvmlDeviceGetName(nvml_device card, char *text, unsigned size)
{
    const char *name = value_of(card, "name");
    name = name ? name : "NVIDIA GeForce RTX 3070";
    snprintf(text, size, "%.*s", (int)strcspn(name, ";"), name);
    return NVML_SUCCESS;
}

int nvmlDeviceGetUUID(nvml_device card, char *text, unsigned size)
{
    snprintf(text, size, "GPU-%08x-0000-0000-0000-000000000000",
             number(NULL, "bus", 1) + card->index);
    return NVML_SUCCESS;
}

int nvmlDeviceGetPciInfo_v2(nvml_device card, struct nvml_pci *to)
{
    struct nvml_pci pci = {.bus = number(NULL, "bus", 1) + card->index, .ids = 0x248410DE};
    return answer(card, to, &pci, sizeof pci);
}

int nvmlDeviceGetMaxPcieLinkGeneration(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "slot_generation", number(card, "max_generation", 4)));
}

int nvmlDeviceGetMaxPcieLinkWidth(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "max_width", 16));
}

int nvmlDeviceGetCurrPcieLinkGeneration(nvml_device card, unsigned *to)
{
    unsigned best = number(card, "slot_generation", number(card, "max_generation", 4));
    return give(card, to, is_loaded(card) ? number(card, "generation", best) : 1);
}

int nvmlDeviceGetCurrPcieLinkWidth(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "width", number(card, "max_width", 16)));
}

int nvmlDeviceGetMemoryInfo(nvml_device card, struct nvml_memory *to)
{
    unsigned long long total = number(card, "memory", 4096);
    unsigned long long unused = number(card, "free", (unsigned)(total - total / 32));
    struct nvml_memory memory = {total << 20, unused << 20, (total - unused) << 20};
    return answer(card, to, &memory, sizeof memory);
}

int nvmlDeviceGetUtilizationRates(nvml_device card, struct nvml_utilization *to)
{
    unsigned busy = is_loaded(card) ? number(card, "load", 100) : number(card, "busy", 0);
    return answer(card, to, &(struct nvml_utilization){busy, busy}, sizeof *to);
}

int nvmlDeviceGetComputeRunningProcesses(nvml_device card, unsigned *count, void *records)
{
    (void)records;
    int result = give(card, count, number(card, "jobs", 0));
    return result == NVML_SUCCESS && *count ? NVML_INSUFFICIENT_SIZE : result;
}

int nvmlDeviceGetTemperature(nvml_device card, int sensor, unsigned *to)
{
    if (sensor != 0)
        return NVML_NOT_SUPPORTED;
    return give(card, to, is_loaded(card) ? number(card, "temperature", 65) : 35);
}

int nvmlDeviceGetPowerUsage(nvml_device card, unsigned *to)
{
    return give(card, to, 1000 * (is_loaded(card) ? number(card, "power", 200) : 20));
}

int nvmlDeviceGetPowerManagementLimit(nvml_device card, unsigned *to)
{
    return give(card, to, 1000 * number(card, "limit", DEFAULT_LIMIT));
}

int nvmlDeviceGetPowerManagementDefaultLimit(nvml_device card, unsigned *to)
{
    return give(card, to, 1000 * DEFAULT_LIMIT);
}

int nvmlDeviceGetClockInfo(nvml_device card, int clock, unsigned *to)
{
    if (clock != 1)
        return NVML_NOT_SUPPORTED;
    return give(card, to, is_loaded(card) ? number(card, "clock", 1800) : 210);
}

int nvmlDeviceGetMaxClockInfo(nvml_device card, int clock, unsigned *to)
{
    return clock == 1 ? give(card, to, 2100) : NVML_NOT_SUPPORTED;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device card, unsigned long long *to)
{
    unsigned long long bits = 0;
    const char *word = is_loaded(card) ? value_of(card, "throttle") : "idle";
    while (word) {
        bits |= 1U << place_in("idle clock-setting power-cap hardware-slowdown sync-boost thermal "
                               "hardware-thermal power-brake ",
                               word);
        word += strcspn(word, ",;");
        word = *word == ',' ? word + 1 : NULL;
    }
    return answer(card, to, &bits, sizeof bits);
}

int nvmlDeviceGetTotalEccErrors(nvml_device card, int kind, int span, unsigned long long *to)
{
    unsigned long long count = number(card, kind ? "uncorrected" : "corrected", 0);
    count *= readings(card) - 1;
    return span == 0 ? answer(card, to, &count, sizeof count) : NVML_NOT_SUPPORTED;
}

int nvmlDeviceGetComputeMode(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "mode", 0));
}

#ifndef OLD_DRIVER
int nvmlDeviceGetPciInfo_v3(nvml_device card, struct nvml_pci *to)
{
    return nvmlDeviceGetPciInfo_v2(card, to);
}

int nvmlDeviceGetGpuMaxPcieLinkGeneration(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "max_generation", 4));
}

int nvmlDeviceGetPcieReplayCounter(nvml_device card, unsigned *to)
{
    return give(card, to, number(card, "replays", 0) * readings(card));
}

int nvmlDeviceGetMigMode(nvml_device card, unsigned *now, unsigned *pending)
{
    *pending = 0;
    return give(card, now, number(card, "mig", 0));
}
#endif
