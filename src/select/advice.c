#include "select/advice.h"

#include "base/text.h"
#include "os/confinement.h"

#include <string.h>

static void drop_advice_to_install(struct step_result *result)
{
    char *advice = result->route ? NULL : strstr(result->why, "; install ");
    if (advice)
        *advice = '\0';
}

void advise_of_limits(struct step_result *result)
{
    char limits[OS_LIMITS_SIZE];
    if (!os_tight_limits(false, limits))
        return;
    drop_advice_to_install(result);
    TEXT_APPEND(result->why, "; this program runs under limits that may be the cause: %s", limits);
}

void advise_of_home(struct step_result *result)
{
    char folder[OS_PATH_MAX];
    if (result->backend != PK_BACKEND_OPENCL || !os_user_cache_folder(folder, sizeof folder) ||
        os_folder_is_usable(folder))
        return;
    drop_advice_to_install(result);
    TEXT_APPEND(result->why,
                "; drivers such as PoCL need a cache folder, and %s cannot be written: set HOME or "
                "XDG_CACHE_HOME to a folder that can",
                folder);
    text_clean(result->why);
}
