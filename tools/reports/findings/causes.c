/* Why an API does not show a card. The causes are tried from the kernel upwards. */
#include "findings/diagnosis.h"

#include "cards/visibility.h"

bool can_serve(const char *backend, const struct subject *subject)
{
    if (strcmp(backend, "cuda") == 0)
        return subject->vendor_id == VENDOR_ID_NVIDIA;
    return strcmp(backend, "vulkan") == 0 || strcmp(backend, "opencl") == 0;
}

static enum cause blame_kernel(const struct subject *subject, struct finding_draft *draft)
{
    const char *driver = field_text(subject->facts, "kernel_driver");
    if (text_find(driver, "vfio") || text_equal(driver, "pci-stub") ||
        text_equal(driver, "pciback")) {
        say(draft, "It is bound to %s, which keeps it for a virtual machine.", driver);
        advise(draft, "To use it here, bind it to its own driver.");
        return CAUSE_SET_ASIDE;
    }
    if (text_equal(driver, "none")) {
        say(draft, "No kernel driver is bound to it.");
        advise(draft, "Install the vendor's driver. If it is installed, `dmesg` tells why it did "
                      "not take the card: often Secure Boot, or a card newer than the driver.");
    } else if (text_equal(driver, "nouveau") || text_equal(driver, "radeon")) {
        say(draft, "It is bound to %s, which the vendor's libraries cannot use.", driver);
        advise(draft, "Have the %s kernel driver take it instead.",
               text_equal(driver, "radeon") ? "amdgpu" : "nvidia");
    } else if (field_flag(subject->facts, "driver_mismatch")) {
        say(draft, "NVIDIA's kernel module and its libraries are of different versions.");
        advise(draft, "Restart the host, as is needed after an update of the driver.");
    } else {
        return CAUSE_UNKNOWN;
    }
    return CAUSE_BROKEN;
}

static enum cause blame_nodes(const struct diagnosis *d, const struct subject *subject,
                              const char *backends, struct finding_draft *draft)
{
    const cJSON *nodes = field(subject->facts, "nodes");
    if (!cJSON_IsObject(nodes))
        return CAUSE_UNKNOWN;
    bool container = field_flag(d->system, "container");
    FOR_EACH(node, nodes) {
        const char *path = node->string;
        bool denied = field_is(nodes, path, "denied"), missing = field_is(nodes, path, "missing");
        bool for_compute = strstr(path, "kfd") || strstr(path, "uvm");
        /* Outside containers, NVIDIA's driver makes its nodes on first use, after these facts. */
        bool made_later = !container && strstr(path, "nvidia");
        if ((for_compute && strcmp(backends, "vulkan") == 0) ||
            !(denied || (missing && !made_later)))
            continue;
        if (denied) {
            say(draft, "This user may not open its device node.");
            advise(draft,
                   "Join the group that owns %s, often `render` or `video`. Under a "
                   "scheduler, ask it for the card.",
                   path);
        } else if (container) {
            say(draft, "This container was not given its device node.");
            advise(draft, "Pass %s to the container: in Docker, with `%s`.", path,
                   strstr(path, "nvidia") ? "--gpus all" : "--device");
        } else {
            say(draft, "Its device node does not exist.");
            advise(draft, "See in `dmesg` why the driver did not make %s.", path);
            return CAUSE_BROKEN;
        }
        return CAUSE_WITHHELD;
    }
    return CAUSE_UNKNOWN;
}

static bool share_a_backend(const char *these, const char *those)
{
    for (size_t i = 0; i < GPU_BACKEND_COUNT; i++)
        if (strstr(these, gpu_backends[i]) && strstr(those, gpu_backends[i]))
            return true;
    return false;
}

static enum cause blame_variables(const struct diagnosis *d, const struct subject *subject,
                                  const char *backends, struct finding_draft *draft)
{
    const cJSON *variables = field(d->system, "variables");
    for (const struct visibility_variable *each = visibility_variables; each->name; each++) {
        const char *value = cJSON_GetStringValue(field(variables, each->name));
        if (!value || !share_a_backend(each->backends, backends) ||
            (each->vendor_id ? each->vendor_id != subject->vendor_id : !value[0]))
            continue;
        /* This one acts when a container starts, and gives a card to every API or to none. */
        if (text_starts(each->name, "NVIDIA_") &&
            (subject->listed || text_equal(value, "all") || !field_flag(d->system, "container")))
            continue;
        say(draft, "%s is set to '%.200s', which may hide it.", each->name, value);
        advise(draft, "Unless that is meant, unset %s or widen it.", each->name);
        return CAUSE_WITHHELD;
    }
    return CAUSE_UNKNOWN;
}

static enum cause blame_manifests(const struct diagnosis *d, const struct subject *subject,
                                  const char *backends, struct finding_draft *draft)
{
    const cJSON *drivers = field_list(d->system, "unregistered_drivers");
    FOR_EACH(driver, drivers) {
        const char *library = field_text(driver, "library");
        if (field_number(driver, "vendor_id") != subject->vendor_id ||
            !share_a_backend(field_text(driver, "backend"), backends))
            continue;
        say(draft, "%s is installed, but no manifest registers it.", library);
        if (field_is(driver, "backend", "opencl"))
            advise(draft, "Write that path into a file such as /etc/OpenCL/vendors/gpu.icd.");
        else
            advise(draft, "Put the driver's JSON manifest into /etc/vulkan/icd.d.");
        return CAUSE_BROKEN;
    }
    return CAUSE_UNKNOWN;
}

static enum cause blame_mode(const struct subject *subject, struct finding_draft *draft)
{
    if (field_flag(subject->facts, "mig")) {
        say(draft, "It is in MIG mode, where only its instances compute, and not on Vulkan.");
        advise(draft, "Create an instance, or end the mode with `nvidia-smi -mig 0`.");
    } else if (field_is(subject->facts, "compute_mode", "prohibited")) {
        say(draft, "Its compute mode is prohibited.");
        advise(draft, "Allow computing with `nvidia-smi -c DEFAULT`.");
    } else {
        return CAUSE_UNKNOWN;
    }
    return CAUSE_WITHHELD;
}

enum cause explain_absence(const struct diagnosis *d, const struct subject *subject,
                           const char *backends, struct finding_draft *draft)
{
    enum cause cause = blame_kernel(subject, draft);
    if (!cause)
        cause = blame_nodes(d, subject, backends, draft);
    if (!cause)
        cause = blame_mode(subject, draft);
    if (!cause)
        cause = blame_variables(d, subject, backends, draft);
    return cause ? cause : blame_manifests(d, subject, backends, draft);
}
