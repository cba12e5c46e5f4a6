/* A run's report is JSON, as docs/appendix/formats.md has it. Tables, findings, the page and
 * comparisons are all made from that, so a stored report serves as a fresh one does. One may come
 * from anywhere: any field may be missing or of another type. */
#ifndef PORTBENCH_REPORT_H
#define PORTBENCH_REPORT_H

#include "base/error.h"

#include <cjson/cJSON.h>
#include <stdbool.h>

#define REPORT_FORMAT 1

/* ---- read.c ---- */

/* A failure names the file and the cause. Delete the report. */
pk_status report_read(const char *path, cJSON **report);

/* ---- limits.c ---- */

/* Refuses a report with more hardware than any host has. */
pk_status report_check_limits(const cJSON *report);

/* ---- groups.c ---- */

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

struct member {
    uint64_t key; /* the same for all of one group */
    const void *item;
    size_t place; /* in the list as it was given */
};

/* These add a part to a key, which starts as 0. */
uint64_t key_of_text(uint64_t key, const char *text);
uint64_t key_of_number(uint64_t key, double number);

/* Puts each group's members after its first, and otherwise keeps the order. The keys change. Gives
 * the number of groups. */
size_t group_members(struct member *members, size_t count);
size_t end_of_group(const struct member *members, size_t count, size_t first);

/* ---- fields.c. Each takes NULL for the object. ---- */

const cJSON *field(const cJSON *object, const char *name);
const cJSON *field_list(const cJSON *object, const char *name); /* NULL if it is no array */
const char *field_text(const cJSON *object, const char *name);  /* "" if it is no string */
double field_number(const cJSON *object, const char *name);     /* as number_of() */
bool field_flag(const cJSON *object, const char *name);         /* false unless it is true */
bool field_is(const cJSON *object, const char *name, const char *text);

/* NAN if it is no number, or one so large that a sum of such could overflow. */
double number_of(const cJSON *item);

double within(double value, double least, double most); /* NAN if it is not */
/* Replaces what was there, and does nothing with NAN. */
void set_number(cJSON *object, const char *name, double value);

#define FOR_EACH(item, list)                                                                       \
    for (const cJSON *(item) = (list) ? (list)->child : NULL; (item); (item) = (item)->next)

/* Whether two routes, results or cards of a soak are on one device, or on the host, which the CPU
 * backend and the software drivers all run on. */
bool same_hardware(const cJSON *a, const cJSON *b);

/* Older reports have GFLOP/s for their three kinds of integer cases too. */
const char *corrected_unit(const char *unit, const char *case_name);
/* The corrected unit of a result or a soak. */
const char *unit_of(const cJSON *entry);

/* Three digits or more, with commas for the thousands; "-" for what is not finite. */
void format_rate(char *text, size_t size, double rate);

/* ---- ceilings.c ---- */

/* Gives results their `limit` and `share`. Those of one card follow each other. */
void ceilings_set(cJSON *report);

/* ---- text.c and table.c ---- */

/* These fail only for want of memory. */
pk_status print_report(const cJSON *report);
pk_status print_tables(const cJSON *report);

void print_absent_route(const char *backend, const char *device, const char *reason);
void print_choice(const char *backend, const char *device, const char *reason);

/* ---- ../cards ---- */

/* A few lines on each of the report's `cards`, then an empty one; nothing if it has none. */
void print_cards(const cJSON *report);

/* ---- ../findings ---- */

/* Sets the report's findings from the rest of it. Reads nothing else. */
void findings_set(cJSON *report);
pk_status print_findings(const cJSON *report);

/* ---- ../html ---- */

struct output;

/* One page that needs no other file. A failure names the file. */
pk_status html_write(const cJSON *report, const struct output *output);

#endif
