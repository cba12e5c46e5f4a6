/* What NVIDIA's driver tells. Any call may be absent or refused, and a sandbox may answer nonsense.
 */
#include "cards/pcie.h"
#include "facts/nvml_api.h"
#include "facts/sources.h"

#include <limits.h>
#include <string.h>

#define MOST_CARDS 256

typedef int (*number_fn)(nvml_device, unsigned *);
typedef int (*number_of_fn)(nvml_device, int, unsigned *);
typedef int (*text_fn)(nvml_device, char *, unsigned);

static struct nvml_api {
    int (*init)(void);
    int (*count)(unsigned *);
    int (*handle)(unsigned, nvml_device *);
    int (*pci)(nvml_device, struct nvml_pci *);
    int (*memory)(nvml_device, struct nvml_memory *);
    int (*utilization)(nvml_device, struct nvml_utilization *);
    int (*jobs)(nvml_device, unsigned *, void *);
    int (*throttling)(nvml_device, unsigned long long *);
    int (*ecc)(nvml_device, int, int, unsigned long long *);
    int (*mig)(nvml_device, unsigned *, unsigned *);
    text_fn name, uuid;
    number_fn generation, width, card_generation, common_generation, common_width, replays;
    number_fn power, power_limit, default_power_limit, compute_mode;
    number_of_fn temperature, clock, max_clock;
} nvml;

#define SYMBOL(member, name)                                                                       \
    {                                                                                              \
        name, offsetof(struct nvml_api, member)                                                    \
    }

/* Where a member has several, the last that the library has is used. */
static const struct os_symbol symbols[] = {
    SYMBOL(init, "nvmlInit_v2"),
    SYMBOL(count, "nvmlDeviceGetCount_v2"),
    SYMBOL(handle, "nvmlDeviceGetHandleByIndex_v2"),
    SYMBOL(pci, "nvmlDeviceGetPciInfo_v2"),
    SYMBOL(pci, "nvmlDeviceGetPciInfo_v3"),
    SYMBOL(memory, "nvmlDeviceGetMemoryInfo"),
    SYMBOL(utilization, "nvmlDeviceGetUtilizationRates"),
    SYMBOL(jobs, "nvmlDeviceGetComputeRunningProcesses"),
    SYMBOL(jobs, "nvmlDeviceGetComputeRunningProcesses_v3"),
    SYMBOL(throttling, "nvmlDeviceGetCurrentClocksThrottleReasons"),
    SYMBOL(throttling, "nvmlDeviceGetCurrentClocksEventReasons"),
    SYMBOL(ecc, "nvmlDeviceGetTotalEccErrors"),
    SYMBOL(mig, "nvmlDeviceGetMigMode"),
    SYMBOL(name, "nvmlDeviceGetName"),
    SYMBOL(uuid, "nvmlDeviceGetUUID"),
    SYMBOL(generation, "nvmlDeviceGetCurrPcieLinkGeneration"),
    SYMBOL(width, "nvmlDeviceGetCurrPcieLinkWidth"),
    SYMBOL(card_generation, "nvmlDeviceGetGpuMaxPcieLinkGeneration"),
    SYMBOL(common_generation, "nvmlDeviceGetMaxPcieLinkGeneration"),
    SYMBOL(common_width, "nvmlDeviceGetMaxPcieLinkWidth"),
    SYMBOL(replays, "nvmlDeviceGetPcieReplayCounter"),
    SYMBOL(power, "nvmlDeviceGetPowerUsage"),
    SYMBOL(power_limit, "nvmlDeviceGetPowerManagementLimit"),
    SYMBOL(power_limit, "nvmlDeviceGetEnforcedPowerLimit"),
    SYMBOL(default_power_limit, "nvmlDeviceGetPowerManagementDefaultLimit"),
    SYMBOL(compute_mode, "nvmlDeviceGetComputeMode"),
    SYMBOL(temperature, "nvmlDeviceGetTemperature"),
    SYMBOL(clock, "nvmlDeviceGetClockInfo"),
    SYMBOL(max_clock, "nvmlDeviceGetMaxClockInfo"),
};
#define REQUIRED_SYMBOLS 3

static int start(void)
{
    static bool tried;
    static int result = NVML_NOT_SUPPORTED;
    char why[256];
    if (!tried &&
        os_library_load(OS_NVML_LIBRARY, symbols, REQUIRED_SYMBOLS, &nvml, why, sizeof why)) {
        for (size_t i = REQUIRED_SYMBOLS; i < COUNT_OF(symbols); i++)
            (void)os_library_load(OS_NVML_LIBRARY, &symbols[i], 1, &nvml, why, sizeof why);
        result = nvml.init();
    }
    tried = true;
    return result;
}

/* ---- Single answers; NAN where there is none ---- */

static double ask(number_fn call, nvml_device device)
{
    unsigned value = UINT_MAX;
    return call && call(device, &value) == NVML_SUCCESS && value != UINT_MAX ? (double)value : NAN;
}

static double ask_of(number_of_fn call, nvml_device device, int which, double most)
{
    unsigned value = 0;
    return call && call(device, which, &value) == NVML_SUCCESS ? within(value, 1, most) : NAN;
}

static double watts(number_fn call, nvml_device device)
{
    return within(ask(call, device) / 1e3, 1, 5000);
}

static double generation(number_fn call, nvml_device device)
{
    return within(ask(call, device), 1, PCIE_GENERATIONS);
}

static double width(number_fn call, nvml_device device)
{
    return within(ask(call, device), 1, PCIE_MOST_LANES);
}

static double busy_percent(nvml_device device)
{
    struct nvml_utilization use = {UINT_MAX, UINT_MAX};
    bool known = nvml.utilization && nvml.utilization(device, &use) == NVML_SUCCESS;
    return known ? within(use.gpu, 0, 100) : NAN;
}

static double ecc_errors(nvml_device device, int kind)
{
    unsigned long long count = ULLONG_MAX;
    bool known = nvml.ecc && nvml.ecc(device, kind, NVML_ECC_SINCE_LOAD, &count) == NVML_SUCCESS;
    return known && count != ULLONG_MAX ? (double)count : NAN;
}

/* Given no room, each version of the call gives only the number, so their records do not matter. */
static double job_count(nvml_device device)
{
    unsigned count = 0;
    int result = nvml.jobs ? nvml.jobs(device, &count, NULL) : NVML_NOT_SUPPORTED;
    return result == NVML_SUCCESS || result == NVML_INSUFFICIENT_SIZE ? within(count, 0, 1e4) : NAN;
}

static void add_text(cJSON *card, const char *name, text_fn call, nvml_device device)
{
    char text[128] = "";
    if (call && call(device, text, sizeof text - 1) == NVML_SUCCESS)
        json_text(card, name, text);
}

/* ---- Before the run ---- */

static cJSON *card_of(cJSON *cards, nvml_device device)
{
    char address[32] = "";
    struct nvml_pci pci = {0};
    if (nvml.pci && nvml.pci(device, &pci) == NVML_SUCCESS && pci.bus <= 0xFF && pci.device <= 0x1F)
        TEXT_APPEND(address, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    cJSON *card = NULL;
    cJSON_ArrayForEach(card, cards) {
        /* Without an address, the best guess is that both list their cards in one order. */
        bool same =
            address[0] ? field_is(card, "pci", address) : field_is(card, "kernel_driver", "nvidia");
        if (same && !field(card, "nvml_index"))
            return card;
    }
    card = json_append_object(cards);
    cJSON_AddStringToObject(card, "pci", address);
    set_number(card, "vendor_id", VENDOR_ID_NVIDIA);
    set_number(card, "device_id", within(pci.ids >> 16, 1, 0xFFFE));
    return card;
}

/* NVML's maximum is what the card and the slot have in common. Only new drivers tell them apart. */
static void describe_link(cJSON *card, nvml_device device)
{
    double common = generation(nvml.common_generation, device);
    double own = generation(nvml.card_generation, device);
    raise_number(card, "pcie_max_generation", fmax(own, common));
    raise_number(card, "pcie_max_width", width(nvml.common_width, device));
    if (common < own && !field(card, "pcie_slot_generation"))
        set_number(card, "pcie_slot_generation", common);
}

static void describe(cJSON *card, nvml_device device)
{
    add_text(card, "device", nvml.name, device);
    add_text(card, "uuid", nvml.uuid, device);
    describe_link(card, device);
    struct nvml_memory memory = {0};
    if (nvml.memory && nvml.memory(device, &memory) == NVML_SUCCESS) {
        double total = within((double)memory.total, 1, 1e15);
        set_number(card, "memory_bytes", total);
        set_number(card, "free_memory_bytes", within((double)memory.free, 0, total));
    }
    set_number(card, "other_jobs", job_count(device));
    set_number(card, "busy_before_percent", busy_percent(device));
    set_number(card, "power_limit_w", watts(nvml.power_limit, device));
    set_number(card, "default_power_limit_w", watts(nvml.default_power_limit, device));
    set_number(card, "max_clock_mhz", ask_of(nvml.max_clock, device, NVML_CLOCK_SM, 1e4));
    unsigned mig = 0, pending = 0;
    if (nvml.mig && nvml.mig(device, &mig, &pending) == NVML_SUCCESS && mig == 1)
        set_flag(card, "mig");
    static const char *const modes[] = {"default", "exclusive", "prohibited", "exclusive"};
    double mode = ask(nvml.compute_mode, device);
    if (!isnan(mode) && (size_t)mode < COUNT_OF(modes))
        json_text(card, "compute_mode", modes[(size_t)mode]);
}

void nvml_describe(cJSON *cards)
{
    int result = start();
    cJSON *card = NULL;
    cJSON_ArrayForEach(card, cards)
        if (result == NVML_VERSION_MISMATCH && field_is(card, "kernel_driver", "nvidia"))
            set_flag(card, "driver_mismatch");
    unsigned count = 0;
    if (result != NVML_SUCCESS || nvml.count(&count) != NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < count && i < MOST_CARDS; i++) {
        nvml_device device = NULL;
        if (nvml.handle(i, &device) != NVML_SUCCESS)
            continue;
        card = card_of(cards, device);
        set_number(card, "nvml_index", i);
        describe(card, device);
    }
}

/* ---- During the run ---- */

static void read_throttling(cJSON *reading, nvml_device device)
{
    static const struct {
        unsigned bits;
        const char *word;
    } causes[] = {{NVML_THROTTLE_CLOCK_SETTING, "clock-setting"},
                  {NVML_THROTTLE_POWER_CAP, "power-cap"},
                  {NVML_THROTTLE_HARDWARE, "hardware-slowdown"},
                  {NVML_THROTTLE_SOFTWARE_THERMAL | NVML_THROTTLE_HARDWARE_THERMAL, "thermal"},
                  {NVML_THROTTLE_POWER_BRAKE, "power-brake"}};
    unsigned long long bits = 0;
    int result = nvml.throttling ? nvml.throttling(device, &bits) : NVML_NOT_SUPPORTED;
    if (result == NVML_GPU_IS_LOST)
        set_flag(reading, "lost");
    if (result != NVML_SUCCESS || bits >= UINT_MAX)
        return;
    cJSON *words = member_list(reading, "throttling");
    /* An idle card loses nothing, and some name a cause for their low idle clocks. */
    for (size_t i = 0; i < COUNT_OF(causes) && !(bits & NVML_THROTTLE_IDLE); i++)
        if (bits & causes[i].bits)
            add_word(words, causes[i].word);
}

void nvml_read(cJSON *reading, const cJSON *card)
{
    double index = within(field_number(card, "nvml_index"), 0, MOST_CARDS);
    if (isnan(index) || start() != NVML_SUCCESS)
        return;
    nvml_device device = NULL;
    int result = nvml.handle((unsigned)index, &device);
    if (result == NVML_GPU_IS_LOST)
        set_flag(reading, "lost");
    if (result != NVML_SUCCESS)
        return;
    struct pcie link = {generation(nvml.generation, device), width(nvml.width, device)};
    if (pcie_rate(link) > fmax(pcie_rate(pcie_get(reading, "pcie")), 0))
        pcie_set(reading, "pcie", link);
    set_number(reading, "busy_percent", busy_percent(device));
    set_number(reading, "temperature_c", ask_of(nvml.temperature, device, NVML_SENSOR_GPU, 200));
    set_number(reading, "power_w", watts(nvml.power, device));
    set_number(reading, "clock_mhz", ask_of(nvml.clock, device, NVML_CLOCK_SM, 1e4));
    read_throttling(reading, device);
    set_counter(reading, "pcie_replays", ask(nvml.replays, device));
    set_counter(reading, "ecc_corrected", ecc_errors(device, NVML_ECC_CORRECTED));
    set_counter(reading, "ecc_uncorrected", ecc_errors(device, NVML_ECC_UNCORRECTED));
}
