/* portkern-latency: what the library adds to an API's start-up and to a small call. */
#ifndef PK_LATENCY_H
#define PK_LATENCY_H

#include "bare.h"

#define MAX_SAMPLES 99
/* Calls in a row that no API's queue, nor the library's, makes wait for the device. */
#define BURST_CALLS 256
/* Every call adds to the result, which must stay exact in f32. */
#define MAX_CALLS 32768

struct subject {
    const char *backend;         /* or "auto" */
    const struct bare_api *bare; /* NULL for "auto" */
    const char *folder;          /* private and temporary */
    unsigned samples, calls;
};

/* ---- child.c ---- */

/* Runs `work` in a new process, with every cache in `folder` and the subject's backend forced. The
 * `size` bytes at `data` go in and come back. The parent never loads a driver, so each child starts
 * from nothing. */
typedef pk_status (*work_fn)(const struct subject *subject, void *data);
pk_status in_child(const struct subject *subject, const char *folder, work_fn work, void *data,
                   size_t size);

pk_status folder_create(const char *parent, char path[OS_PATH_MAX]);
void folder_remove(const char *path);

/* ---- figure.c ---- */

struct figure {
    double seconds[MAX_SAMPLES];
    unsigned count;
};

void figure_add(struct figure *figure, double seconds);
double figure_median(const struct figure *figure);
void figure_print_head(const char *title);
/* In units of `unit` seconds, with the median's excess over that of `bare`, if given. */
void figure_print(const char *label, const struct figure *figure, const struct figure *bare,
                  double unit);

/* ---- opens.c, calls.c, checks.c and isolation.c: each measures and prints ---- */

pk_status measure_opens(const struct subject *subject);
pk_status measure_calls(const struct subject *subject);
pk_status measure_checks(const struct subject *subject);
pk_status measure_isolation(const struct subject *subject);

#endif
