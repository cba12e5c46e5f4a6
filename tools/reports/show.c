/* `show`: a stored report, as its run would have shown it. */
#include "reports.h"

int show_report(const char *path, const struct output *page, bool as_json)
{
    cJSON *report = NULL;
    if (report_read(path, &report) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    if (report_check_limits(report) != PK_OK) {
        cJSON_Delete(report);
        return complain(EXIT_USAGE, "%s: %s", path, pk_last_error());
    }
    findings_set(report);
    if (page->path && html_write(report, page) != PK_OK) {
        cJSON_Delete(report);
        return complain_of(PK_ERROR_INVALID);
    }
    if (as_json)
        return print_json(report);
    pk_status printed = print_report(report);
    cJSON_Delete(report);
    return printed == PK_OK ? EXIT_DONE : complain_of(printed);
}
