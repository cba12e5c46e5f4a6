/* The part of portbench that only reads reports. It measures nothing and opens no device, and the
 * build refuses a call from here into bench/ or a backend. */
#ifndef PORTBENCH_REPORTS_H
#define PORTBENCH_REPORTS_H

#include "console.h"
#include "outputs.h"
#include "report/report.h"

/* Prints a stored report, and writes its page if that has a path. Returns an exit status. */
int show_report(const char *path, const struct output *page, bool as_json);

/* The texts are as the user typed them, and NULL if not given. */
struct compare_options {
    const char *const *patterns; /* of the names of cases */
    size_t pattern_count;
    const char *backends, *device, *tolerance;
    bool fleet, as_json;
};

/* The paths are of reports and of folders of them. Returns an exit status. */
int compare_reports(char *const *paths, int count, const struct compare_options *options);

/* As output_write(). A failure names the file and the cause. */
pk_status write_file(const struct output *output, const void *head, size_t head_size,
                     const void *body, size_t body_size);

#endif
