/* The command lines of `show` and `compare`. Their work is in tools/reports. */
#include "portbench.h"

int command_show(const struct arguments *arguments)
{
    struct output page = {.path = arguments->values[OPTION_HTML]};
    if (prepare_files(arguments, &page, 1) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    return show_report(arguments->files[0], &page, arguments->values[OPTION_JSON]);
}

int command_compare(const struct arguments *arguments)
{
    if (prepare_files(arguments, NULL, 0) != PK_OK)
        return complain_of(PK_ERROR_INVALID);
    struct compare_options options = {.patterns = arguments->run.patterns,
                                      .pattern_count = arguments->run.pattern_count,
                                      .backends = arguments->values[OPTION_BACKEND],
                                      .device = arguments->values[OPTION_DEVICE],
                                      .tolerance = arguments->values[OPTION_TOLERANCE],
                                      .fleet = arguments->values[OPTION_FLEET],
                                      .as_json = arguments->values[OPTION_JSON]};
    return compare_reports(arguments->files, arguments->file_count, &options);
}
