/* `show`: a stored report, as its run would have shown it. */
#include "portbench.h"

int command_show(const struct arguments *arguments)
{
    cJSON *report = NULL;
    struct output page = {.path = arguments->values[OPTION_HTML]};
    if (prepare_files(arguments, &page, 1) != PK_OK ||
        report_read(arguments->files[0], &report) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    if (report_check_limits(report) != PK_OK) {
        cJSON_Delete(report);
        return complain(EXIT_USAGE, "%s: %s", arguments->files[0], pk_last_error());
    }
    findings_set(report);
    if (page.path && html_write(report, &page) != PK_OK) {
        cJSON_Delete(report);
        return complain_of(PK_ERROR_INVALID);
    }
    if (arguments->values[OPTION_JSON])
        return print_json(report);
    pk_status printed = print_report(report);
    cJSON_Delete(report);
    return printed == PK_OK ? EXIT_DONE : complain_of(printed);
}
