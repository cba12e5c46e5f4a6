#include "report.h"

#include "base/numbers.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REPORT_BYTES (256 * MIB)

pk_status report_read(const char *path, cJSON **report)
{
    char *text = NULL;
    if (!os_read_text(path, MAX_REPORT_BYTES, &text))
        return FAIL(PK_ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    *report = cJSON_Parse(text);
    free(text);
    if (field_number(*report, "format") == REPORT_FORMAT && field_list(*report, "results"))
        return PK_OK;
    cJSON_Delete(*report);
    return FAIL(PK_ERROR_INVALID, "%s is no report", path);
}
