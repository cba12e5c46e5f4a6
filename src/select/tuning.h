/* The results of tuning: their text, and their place in the cache folder. */
#ifndef PK_TUNING_H
#define PK_TUNING_H

#include "core/tuning.h"
#include "select/settings.h"
#include "select/step_results.h"

/* What results hold for. Nothing in it tells one card from its twin, or one build from the next. */
struct model {
    char backend[16], device[256], driver[128], platform[128];
    uint64_t device_id, driver_id;
};

struct measurement {
    char variant[STEP_SIZE];
    double seconds, spread;
    bool abandoned; /* as too slow; the time is projected, and nothing was verified */
};

/* One class of calls on one model. */
struct tuned {
    struct model model;
    char class_name[CLASS_SIZE], shape[SHAPE_SIZE];
    char winner[STEP_SIZE]; /* empty: the table's choice stands */
    struct measurement *measurements;
    size_t count;
};

struct tuning {
    struct tuned *items;
    size_t count;
};

/* ---- tuning_format.c ---- */

struct model model_of(const struct route_info *route);
bool model_equal(const struct model *a, const struct model *b);

struct tuned *tuning_find(const struct tuning *tuning, const struct model *model,
                          const char *class_name);
/* Adds a copy, in place of any of the same model and class. */
pk_status tuning_put(struct tuning *tuning, const struct tuned *tuned);
void tuning_free(struct tuning *tuning);

/* After a failure the tuning is empty. */
pk_status tuning_parse(const char *json, struct tuning *tuning);
/* `brief` leaves out all that a context does not need. Free it with description_free_json(). */
pk_status tuning_print(const struct tuning *tuning, bool brief, char **json);

/* ---- tuning_store.c ---- */

void tuning_open(struct cache *store, const struct settings *settings);
/* For any folder of the cache. The error names it. */
pk_status tuning_require_writable(const struct cache *folder, const struct settings *settings);

/* What is missing or damaged reads as empty. */
void tuning_load(const struct cache *store, const struct model *model, bool brief,
                 struct tuning *tuning);
pk_status tuning_load_all(const struct cache *store, struct tuning *tuning);

/* Merges the results into those that are there. */
pk_status tuning_save(const struct cache *store, const struct tuning *tuning);
pk_status tuning_forget(const struct cache *store);

#endif
