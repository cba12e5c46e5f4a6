/* The GPUs on the PCI bus, with their kernel drivers and device nodes. */
#include "facts/sources.h"

#include <string.h>

#define DEVICES "/sys/bus/pci/devices"
#define CLASS_DISPLAY 0x03
#define CLASS_ACCELERATOR 0x12
#define VENDOR_ID_AMD_HOST 0x1022
#define ANY_DEVICE 0

/* The display adapters of management controllers and of hypervisors compute nothing. */
static bool only_displays(double vendor, double device)
{
    static const struct {
        unsigned vendor, device;
    } adapters[] = {
        {0x1A03, ANY_DEVICE},    /* ASPEED */
        {0x102B, ANY_DEVICE},    /* Matrox */
        {0x19E5, ANY_DEVICE},    /* Huawei's iBMC */
        {0x18CA, ANY_DEVICE},    /* XGI */
        {0x126F, ANY_DEVICE},    /* Silicon Motion */
        {VENDOR_ID_AMD, 0x515E}, /* ES1000 */
        {VENDOR_ID_AMD, 0x4752}, /* Rage XL */
        {0x1013, ANY_DEVICE},    /* Cirrus, as emulated */
        {0x1234, ANY_DEVICE},    /* QEMU */
        {0x1B36, ANY_DEVICE},    /* QXL */
        {0x1AF4, ANY_DEVICE},    /* virtio */
        {0x15AD, ANY_DEVICE},    /* VMware */
        {0x80EE, ANY_DEVICE},    /* VirtualBox */
        {0x1414, ANY_DEVICE},    /* Hyper-V and WSL */
        {0x1AB8, ANY_DEVICE},    /* Parallels */
        {0x1D0F, ANY_DEVICE},    /* Amazon */
        {0x1AE0, ANY_DEVICE},    /* Google */
    };
    for (size_t i = 0; i < COUNT_OF(adapters); i++)
        if (vendor == adapters[i].vendor &&
            (adapters[i].device == ANY_DEVICE || device == adapters[i].device))
            return true;
    return false;
}

static bool is_gpu(const char *folder, double vendor, double device, const char *driver)
{
    double class = floor(file_number(folder, "class") / 0x10000);
    const char *pci = path_name(folder);
    /* A virtual function is part of another card, as is the second function of Intel's graphics. */
    if (os_exists(path_join(folder, "physfn").text) ||
        (vendor == VENDOR_ID_INTEL && strcmp(pci, "0000:00:02.1") == 0))
        return false;
    if (class == CLASS_DISPLAY)
        return !only_displays(vendor, device);
    /* Intel gives this class to its NPUs and FPGAs too. */
    bool intel_gpu = strcmp(driver, "i915") == 0 || strcmp(driver, "xe") == 0;
    return class == CLASS_ACCELERATOR &&
           (vendor == VENDOR_ID_NVIDIA || vendor == VENDOR_ID_AMD || intel_gpu);
}

/* Intel's graphics have a fixed address. AMD's sit behind the processor's bridge at device 8. */
static bool is_integrated(const char *folder, double vendor)
{
    if (vendor == VENDOR_ID_INTEL)
        return strcmp(path_name(folder), "0000:00:02.0") == 0;
    struct path port = path_resolve(path_join(folder, "..").text);
    return vendor == VENDOR_ID_AMD && strstr(path_name(port.text), ":08.") &&
           file_number(port.text, "vendor") == VENDOR_ID_AMD_HOST &&
           isnan(file_number(port.text, "../vendor"));
}

static void add_node(cJSON *card, const char *node)
{
    json_text(member_object(card, "nodes"), node, node_state(sysroot_path("%s", node).text));
}

static void describe_nodes(cJSON *card, const char *folder, const char *driver)
{
    char node[64] = "";
    if (strcmp(driver, "nvidia") == 0) {
        struct path known = sysroot_path("/proc/driver/nvidia/gpus/%s", path_name(folder));
        double minor = file_number_after(known.text, "information", "Device Minor:");
        TEXT_APPEND(node, "/dev/nvidia%.0f", minor);
        if (minor >= 0)
            add_node(card, node);
        add_node(card, "/dev/nvidiactl");
        add_node(card, "/dev/nvidia-uvm");
        return;
    }
    struct path render = first_entry(path_join(folder, "drm").text, "renderD");
    TEXT_APPEND(node, "/dev/dri/%s", path_name(render.text));
    text_clean(node);
    if (render.text[0])
        add_node(card, node);
    if (strcmp(driver, "amdgpu") == 0)
        add_node(card, "/dev/kfd");
}

static void add_card(cJSON *cards, const char *pci)
{
    struct path found = path_resolve(sysroot_path(DEVICES "/%s", pci).text);
    const char *folder = found.text;
    struct path driver_folder = path_resolve(path_join(folder, "driver").text);
    const char *driver = driver_folder.text[0] ? path_name(driver_folder.text) : "none";
    double vendor = file_number(folder, "vendor"), device = file_number(folder, "device");
    if (!is_gpu(folder, vendor, device, driver))
        return;
    cJSON *card = json_append_object(cards);
    json_text(card, "pci", pci);
    set_number(card, "vendor_id", vendor);
    set_number(card, "device_id", device);
    json_text(card, "kernel_driver", driver);
    set_number(card, "numa_node", within(file_number(folder, "numa_node"), 0, INFINITY));
    describe_nodes(card, folder, driver);
    if (is_integrated(folder, vendor))
        set_flag(card, "integrated");
    else
        link_describe(card, folder);
    sensors_describe(card, folder);
}

static void add_address(void *addresses, const char *path)
{
    add_word(addresses, path_name(path));
}

void bus_list_cards(cJSON *cards)
{
    cJSON *addresses = cJSON_CreateArray();
    os_list_folder(sysroot_path(DEVICES).text, add_address, addresses);
    FOR_EACH(address, addresses)
        add_card(cards, address->valuestring);
    cJSON_Delete(addresses);
}

struct path bus_folder(const cJSON *card)
{
    if (!field(card, "kernel_driver"))
        return (struct path){""};
    return path_resolve(sysroot_path(DEVICES "/%s", field_text(card, "pci")).text);
}
