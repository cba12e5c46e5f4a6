#include "portbench.h"
pk_status html_write(const cJSON *report, const char *path)
{
    (void)report;
    return FAIL(PK_ERROR_UNSUPPORTED, "%s", path);
}
