#include "cards/names.h"

#include "backend/route_info.h"
#include "base/text.h"
#include "report/report.h"

#include <math.h>

void card_name(char *name, size_t size, const cJSON *card)
{
    text_copy(name, size, field_text(card, "device"));
    if (name[0])
        return;
    double vendor = within(field_number(card, "vendor_id"), 0, 0xFFFF);
    double device = within(field_number(card, "device_id"), 0, 0xFFFF);
    text_append(name, size, "%sGPU",
                vendor == VENDOR_ID_NVIDIA  ? "NVIDIA "
                : vendor == VENDOR_ID_AMD   ? "AMD "
                : vendor == VENDOR_ID_INTEL ? "Intel "
                                            : "");
    if (!isnan(vendor + device))
        text_append(name, size, " %04x:%04x", (unsigned)vendor, (unsigned)device);
}
