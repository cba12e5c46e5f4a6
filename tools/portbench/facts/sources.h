/* Where facts come from. */
#ifndef PORTBENCH_FACTS_SOURCES_H
#define PORTBENCH_FACTS_SOURCES_H

#include "backend/route_info.h"
#include "base/numbers.h"
#include "base/text.h"
#include "console.h"
#include "facts/facts.h"
#include "os/os.h"
#include "report/report.h"

#include <math.h>

/* ---- sysroot.c. A `folder` is a path that sysroot_path() began. ---- */

struct path {
    char text[OS_PATH_MAX];
};

/* The absolute path, below PORTBENCH_SYSROOT if that is set. Empty on Windows. */
PRINTF_LIKE(1) struct path sysroot_path(const char *format, ...);
struct path path_join(const char *folder, const char *name);
struct path path_resolve(const char *path); /* without links; empty if there is no such file */
const char *path_name(const char *path);    /* its last part */
struct path first_entry(const char *folder, const char *prefix); /* empty if there is none */
const char *node_state(const char *path);                        /* ok, missing or denied */

char *file_text(const char *folder, const char *name); /* NULL if it cannot be read; free it */
/* The number that the file starts with, or that follows `label` in it; NAN if there is none. */
double file_number(const char *folder, const char *name);
double file_number_after(const char *folder, const char *name, const char *label);

/* ---- values.c ---- */

void raise_number(cJSON *object, const char *name, double value); /* set_number(), if higher */
void set_flag(cJSON *object, const char *name);

/* Both add the member if it is not there. */
cJSON *member_object(cJSON *object, const char *name);
cJSON *member_list(cJSON *object, const char *name);
void add_word(cJSON *list, const char *word); /* in order, unless it is there */
void set_counter(cJSON *reading, const char *name, double value);

/* Each source has two parts. One describes what holds before the run, and one reads what changes.
 */

/* ---- bus.c ---- */

void bus_list_cards(cJSON *cards);
struct path bus_folder(const cJSON *card); /* empty if sysfs does not show it */

/* ---- link.c ---- */

void link_describe(cJSON *card, const char *folder);
void link_read(cJSON *reading, const char *folder);

/* ---- sensors.c ---- */

void sensors_describe(cJSON *card, const char *folder);
void sensors_read(cJSON *reading, const char *folder);

/* ---- nvml.c ---- */

void nvml_describe(cJSON *cards); /* adds those that the bus did not show */
void nvml_read(cJSON *reading, const cJSON *card);

/* ---- manifests.c ---- */

void manifests_describe(cJSON *system);

#endif
