/* Sorts a report's routes and results by device, and names the devices and their series. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>

/* A device's key is its index, or one of these. */
enum {
    KEY_UNNUMBERED = 1000,
    KEY_CPU,
    KEY_COUNT
};

static const struct {
    const char *name, *title;
} backends[] = {{"vulkan", "Vulkan"}, {"cuda", "CUDA"}, {"opencl", "OpenCL"}, {"cpu", "CPU"}};

const char *backend_title(const cJSON *seat)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (field_is(seat, "backend", backends[i].name))
            return backends[i].title;
    return field_is(seat, "backend", "") ? "Unknown" : field_text(seat, "backend");
}

const char *backend_class(const cJSON *seat)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (field_is(seat, "backend", backends[i].name))
            return backends[i].name;
    return "other";
}

double seat_rate(const cJSON *result)
{
    double rate = field_number(result, "rate");
    return field_is(result, "status", "ok") && rate >= 0 ? rate : NAN;
}

bool seat_is_missing(const cJSON *seat)
{
    return isnan(field_number(seat, "index")) && field_is(seat, "device", "") &&
           !field_is(seat, "status", "ok");
}

/* -1 for what is on no device. */
static int key_of(const cJSON *seat)
{
    if (seat_is_missing(seat))
        return -1;
    if (field_is(seat, "type", "cpu"))
        return KEY_CPU;
    double index = field_number(seat, "index");
    return index >= 0 && index < KEY_UNNUMBERED ? (int)index : KEY_UNNUMBERED;
}

static bool same_backend(const cJSON *a, const cJSON *b)
{
    return field_is(a, "backend", field_text(b, "backend"));
}

static const struct series *series_of(struct device *device, const cJSON *seat)
{
    uint64_t key =
        key_of_text(key_of_text(0, field_text(seat, "backend")), field_text(seat, "device"));
    double index = field_number(seat, "index");
    struct series *series = device->series;
    for (; series < device->series + device->series_count; series++)
        if (series->key == key && (series->index == index || isnan(index)))
            return series;
    device->series_count++;
    *series = (struct series){.seat = seat, .key = key, .index = index};
    return series;
}

/* `devices` has the one for each key. The routes must be taken before the results. */
static void take_entries(struct device *const *devices, const cJSON *list, bool are_routes)
{
    FOR_EACH(item, list) {
        int key = key_of(item);
        struct device *device = key >= 0 ? devices[key] : NULL;
        if (!device)
            continue;
        device->routes[device->route_count + device->result_count] =
            (struct entry){.json = item,
                           .series = series_of(device, item),
                           .name = field_text(item, "case"),
                           .node = fmax(field_number(item, "numa_node"), -1)};
        ++*(are_routes ? &device->route_count : &device->result_count);
        device->results = device->routes + device->route_count;
        if (!device->name[0] && !device->is_cpu)
            device->name = field_text(item, "device");
        if (!device->pci[0])
            device->pci = field_text(item, "pci");
    }
}

static void name_series(struct device *device)
{
    for (size_t i = 0; i < device->series_count; i++) {
        struct series *series = &device->series[i];
        size_t place = 1;
        for (size_t other = 0; other < device->series_count; other++) {
            if (other != i && same_backend(series->seat, device->series[other].seat)) {
                series->has_twin = true;
                place += other < i;
            }
        }
        TEXT_APPEND(series->name.text, "%.40s", backend_title(series->seat));
        if (series->has_twin)
            TEXT_APPEND(series->name.text, " %zu", place);
    }
}

/* NULL if memory ran out. */
static struct device *init_device(struct page *page, int key, size_t seats, struct device *device)
{
    *device = (struct device){.is_cpu = key == KEY_CPU, .name = "", .pci = ""};
    if (key < KEY_UNNUMBERED) {
        TEXT_APPEND(device->id.text, "device%d", key);
        TEXT_APPEND(device->title.text, "Device %d", key);
    } else {
        TEXT_COPY(device->id.text, device->is_cpu ? "cpu" : "device");
        TEXT_COPY(device->title.text, device->is_cpu ? "CPU and software drivers" : "Device");
    }
    device->series = html_allocate(page, seats, sizeof *device->series);
    device->routes = html_allocate(page, seats, sizeof *device->routes);
    return device->series && device->routes ? device : NULL;
}

static void count_seats(const cJSON *list, size_t *seats, size_t *devices)
{
    FOR_EACH(item, list) {
        int key = key_of(item);
        if (key >= 0 && !seats[key]++)
            ++*devices;
    }
}

struct device *devices_gather(struct page *page, const cJSON *report, size_t *count)
{
    size_t seats[KEY_COUNT] = {0}, found = 0;
    count_seats(field_list(report, "routes"), seats, &found);
    count_seats(field_list(report, "results"), seats, &found);
    struct device *devices = html_allocate(page, found, sizeof *devices);
    *count = 0;
    struct device *by_key[KEY_COUNT] = {0};
    for (int key = 0; devices && key < KEY_COUNT; key++)
        if (seats[key])
            by_key[key] = init_device(page, key, seats[key], &devices[(*count)++]);
    take_entries(by_key, field_list(report, "routes"), true);
    take_entries(by_key, field_list(report, "results"), false);
    for (size_t i = 0; i < *count; i++)
        name_series(&devices[i]);
    return devices;
}

void devices_free(struct device *devices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(devices[i].series);
        free(devices[i].routes); /* the results follow them */
    }
    free(devices);
}

void html_device_name(struct page *page, const struct device *device)
{
    html_put(page, "%s%s%s", device->title.text, device->name[0] ? ": " : "", device->name);
}

void html_device_detail(struct page *page, const struct device *device)
{
    html_device_name(page, device);
    for (size_t i = 0; i < device->series_count; i++)
        if (device->series[i].has_twin)
            html_put(page, " · %s is %s", device->series[i].name.text,
                     field_text(device->series[i].seat, "device"));
}
