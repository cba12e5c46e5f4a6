/* What amdgpu tells through sysfs. Other drivers with a hwmon folder use some of the same names. */
#include "facts/sources.h"

#include <stdlib.h>

static struct path hwmon_of(const char *folder)
{
    return first_entry(path_join(folder, "hwmon").text, "hwmon");
}

static double watts(const char *hwmon, const char *name)
{
    return within(file_number(hwmon, name) / 1e6, 1, 5000);
}

static double degrees(const char *hwmon, int sensor, const char *what)
{
    char name[32] = "";
    TEXT_APPEND(name, "temp%d_%s", sensor, what);
    return within(file_number(hwmon, name) / 1e3, 1, 200);
}

static double busy_percent(const char *folder)
{
    return within(file_number(folder, "gpu_busy_percent"), 0, 100);
}

void sensors_describe(cJSON *card, const char *folder)
{
    char *name = file_text(folder, "product_name");
    json_text(card, "device", name ? name : "");
    free(name);
    double total = within(file_number(folder, "mem_info_vram_total"), 1, INFINITY);
    set_number(card, "memory_bytes", total);
    set_number(card, "free_memory_bytes",
               within(total - file_number(folder, "mem_info_vram_used"), 0, total));
    set_number(card, "busy_before_percent", busy_percent(folder));
    struct path hwmon = hwmon_of(folder);
    set_number(card, "power_limit_w", watts(hwmon.text, "power1_cap"));
    set_number(card, "default_power_limit_w", watts(hwmon.text, "power1_cap_default"));
}

void sensors_read(cJSON *reading, const char *folder)
{
    struct path hwmon = hwmon_of(folder);
    set_number(reading, "busy_percent", busy_percent(folder));
    /* The sensors are at the edge, the hottest spot and the memory. Some cards lack the first. */
    for (int sensor = 3; sensor >= 1; sensor--) {
        double now = degrees(hwmon.text, sensor, "input");
        set_number(reading, "temperature_c", now);
        if (now >= degrees(hwmon.text, sensor, "crit"))
            add_word(member_list(reading, "throttling"), "thermal");
    }
    set_number(reading, "power_w", watts(hwmon.text, "power1_input"));
    set_number(reading, "power_w", watts(hwmon.text, "power1_average"));
    set_number(reading, "clock_mhz", within(file_number(hwmon.text, "freq1_input") / 1e6, 1, 1e4));
}
