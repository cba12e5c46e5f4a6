/* Takes a risky step with a driver: unless the record knows the answer, under the card's lock, with
 * its intent in the journal, and in the helper if there is one. A failure holds for this program.
 * It holds for others only if a clean helper repeats it. */
#ifndef PK_STEP_RUNNER_H
#define PK_STEP_RUNNER_H

#include "select/helper.h"
#include "select/record.h"

/* The record and the helper program, which the step runners of one machine share. */
struct safeguards {
    struct record record;
    char helper[OS_PATH_MAX];        /* empty: there is none */
    char no_helper[ERROR_TEXT_SIZE]; /* why */
};

void safeguards_init(struct safeguards *shared, const struct settings *settings);

/* For one backend's listing, or one route. One thread at a time. */
struct step_runner {
    const struct safeguards *shared;
    const struct setup *setup;
    struct journal_scope scope;
    char intent[OS_PATH_MAX];
    struct helper helper;
    bool opened;                     /* by the helper that is running */
    char no_helper[ERROR_TEXT_SIZE]; /* if set, why steps are taken in this process */
    bool is_isolated;                /* "this process" is then the helper that runs the live work */
    bool warned;
    unsigned hang_score; /* from tests that timed out */
};

/* `setup` must outlive it. For a listing, its route has only a backend. */
void step_runner_init(struct step_runner *runner, const struct safeguards *shared,
                      const struct setup *setup);
/* Lets the helper go. The runner stays usable. */
void step_runner_stop_helper(struct step_runner *runner);

/* The backend's routes and step results, or why it is missing. Logs nothing, so any thread may
 * call. */
void step_list(struct step_runner *runner, struct description *found);

/* Does the step in this process. */
typedef pk_status (*step_fn)(void *user);

/* Both call `here` once the driver is known to survive it, or at once if there is no helper. */
pk_status step_open(struct step_runner *runner, step_fn here, void *user);
pk_status step_test_row(struct step_runner *runner, const struct row *row, step_fn here,
                        void *user);

/* Tests and rates the row. It calls `here`, which fills `rating`, only if there is no helper. */
pk_status step_rate_row(struct step_runner *runner, const struct row *row, bool is_rival,
                        step_fn here, void *user, struct rating *rating);
/* Sets those that the record has, by the numbers of the rows. */
void step_recall_ratings(const struct step_runner *runner, struct rating *ratings);

/* The tuner's steps, which only the helper takes. The first gives a device that is not open, and
 * serves only to weigh rows. */
pk_status step_describe_device(struct step_runner *runner, struct device *device);
pk_status step_tryout(struct step_runner *runner, const struct row *row,
                      const struct tryout *tryout, struct tryout_result *result,
                      enum outcome *outcome);

/* The row has given a wrong result, which the error text describes. Has a clean helper try it
 * again, and records what comes of that. True if it fails there too. `replay` may be NULL. */
bool step_repeat_wrong_result(struct step_runner *runner, const struct row *row,
                              const struct replay *replay);
/* The row was in flight when the driver failed. Has a clean helper run it many times, and bars it
 * if that fails too, which gives true. `replay` may be NULL. */
bool step_replay_fault(struct step_runner *runner, const struct row *row,
                       const struct replay *replay);
/* Has the next scan list the backend again. */
void step_runner_forget_listing(const struct step_runner *runner);

#endif
