/* What came of the steps that were taken with a driver. Stored files call these "findings". */
#ifndef PK_STEP_RESULTS_H
#define PK_STEP_RESULTS_H

#include "backend/route_info.h"
#include "base/error.h"
#include "select/rating.h"

/* The other steps are the names of variants. */
#define STEP_LIST "list"
#define STEP_OPEN "open"
#define STEP_SIZE 128

#define HOUR 3600
#define DAY 86400
#define LONGEST_STRIKE_SECONDS (7 * DAY)
#define ANY_TIMEOUT_MS UINT32_MAX /* for a strike that is no matter of patience */

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_FAILED,       /* a wrong answer or a crash */
    OUTCOME_INCONCLUSIVE, /* a time-out, a lost device, or what did not repeat: a strike */
    OUTCOME_REFUSED,      /* an error from the driver, which may not last */
    OUTCOME_WENT_DOWN,    /* the machine did, during this step */
    OUTCOME_NONE,         /* busy, out of memory or interrupted: never kept */
};

/* Ends with NULL, where OUTCOME_NONE would be. */
extern const char *const outcome_names[];

struct step_result {
    pk_backend backend;
    uint64_t route; /* its key; 0 for the listing */
    char step[STEP_SIZE];
    enum outcome outcome;
    pk_status status;
    uint64_t strikes;
    /* Of a strike in a clean helper: the unit of the time limits, in milliseconds. Others have 0,
     * and never add up. */
    uint64_t timeout_ms;
    uint64_t until;       /* in seconds since 1970; 0: for as long as the drivers stay the same */
    struct rating rating; /* of a row that has passed, if it was asked for */
    char why[ERROR_TEXT_SIZE];

    /* For record_write(). */
    uint64_t seconds; /* that it lasts, if not the usual time */
    bool is_own;      /* it holds only for programs in the same circumstances */
};

struct step_results {
    struct step_result *items;
    size_t count;
};

/* A result, without an outcome yet, about a step on a route. What is disabled is part of the step
 * where it changes what the driver is asked to do. */
struct step_result step_result_about(const struct route_info *route, const char *step,
                                     uint32_t disabled);

/* The one about the same step as `subject`, or NULL. */
struct step_result *step_results_find(const struct step_results *results,
                                      const struct step_result *subject);
/* Replaces any about the same step. */
pk_status step_results_put(struct step_results *results, const struct step_result *result);

/* Whether it has not expired. It was made to last `longest` seconds at most. */
bool step_result_is_current(const struct step_result *result, uint64_t longest);
/* Whether the step is not to be tried again. */
bool step_result_bars(const struct step_result *result);
/* Sets the error text from one that does, and returns its status. */
pk_status step_result_explain(const struct step_result *result);

#endif
