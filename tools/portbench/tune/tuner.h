/* The search behind `portbench tune`. It loads no driver: the helpers do all the work. */
#ifndef PK_TUNER_H
#define PK_TUNER_H

#include "select/machine.h"
#include "tune/sweep.h"

/* One route's part in the search. */
struct route_search {
    const struct route *route;
    struct model model;
    struct sweep *sweeps;
    size_t count;
    char stopped[ERROR_TEXT_SIZE]; /* if set, why it is not tuned, or no further */
    bool passed_over;              /* and that is as it should be */

    struct setup setup;
    struct step_runner runner;
    struct device device; /* as the helper found it; not open here */
    char **barred;
    unsigned time_outs;
};

struct tuner_options {
    const char *const *patterns; /* of the names of cases */
    const char *const *shapes;   /* With neither, the cases that suit each route */
    size_t pattern_count, shape_count;
    double seconds;
    bool again, full;
    /* Called before each step; `variant` is empty while a route is opened. */
    void (*progress)(const struct route_search *search, const char *what, const char *variant,
                     double seconds_left);
};

struct tuner {
    const struct tuner_options *options;
    const struct pk_machine *machine;
    struct cache store;
    struct route_search *searches; /* one for each route that the settings ask for */
    size_t count;
    double start;
    unsigned tryouts, failures; /* of this run */
};

/* Refuses a bad shape, two shapes of one class, and a pattern that matches no case. */
pk_status tuner_check(const struct tuner_options *options);

/* Fails only if there is no helper or no cache; what befalls a route or a candidate is noted there.
 * Call tuner_free() either way. */
pk_status tuner_run(struct tuner *tuner, const struct pk_machine *machine,
                    const struct tuner_options *options);
void tuner_free(struct tuner *tuner);

/* ---- tuner_cases.c ---- */

/* Gives an opened search its sweeps, with what `earlier` has on them. */
pk_status route_search_add_sweeps(struct route_search *search, const struct tuner_options *options,
                                  const struct tuning *earlier);

#endif
