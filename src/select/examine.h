/* Takes a risky step with a driver: unless the record knows the answer, under the card's lock, with
 * its intent in the journal, and in the helper if there is one. A failure holds for this program.
 * It holds for others only if a clean helper repeats it. */
#ifndef PK_EXAMINE_H
#define PK_EXAMINE_H

#include "select/helper.h"
#include "select/record.h"

/* What the examiners of one machine share. */
struct examination {
    struct record record;
    char helper[OS_PATH_MAX];        /* empty: there is none */
    char no_helper[ERROR_TEXT_SIZE]; /* why */
};

void examination_init(struct examination *shared, const struct settings *settings);

/* For one backend's listing, or one route. One thread at a time. */
struct examiner {
    const struct examination *shared;
    const struct setup *setup;
    struct ward ward;
    char intent[OS_PATH_MAX];
    struct helper helper;
    bool opened;                     /* by the helper that is running */
    char no_helper[ERROR_TEXT_SIZE]; /* if set, why steps are taken in this process */
    bool warned;
    unsigned impatience; /* from tests that timed out */
};

/* `setup` must outlive it. For a listing, its route has only a backend. */
void examiner_init(struct examiner *examiner, const struct examination *shared,
                   const struct setup *setup);
/* Lets the helper go. The examiner stays usable. */
void examiner_rest(struct examiner *examiner);

/* The backend's routes and findings, or why it is missing. Logs nothing, so any thread may call. */
void examine_listing(struct examiner *examiner, struct description *found);

/* Does the step in this process. */
typedef pk_status (*step_fn)(void *user);

/* Both call `step` once the driver is known to survive it, or at once if there is no helper. */
pk_status examine_opening(struct examiner *examiner, step_fn step, void *user);
pk_status examine_row(struct examiner *examiner, size_t row, step_fn step, void *user);

/* The tuner's steps, which only the helper takes. The first gives a device that is not open, and
 * serves only to weigh rows. */
pk_status examine_device(struct examiner *examiner, struct device *device);
pk_status examine_trial(struct examiner *examiner, size_t row, const struct trial *trial,
                        struct trial_result *result, enum outcome *outcome);

/* The row has given a wrong result, which the error text describes. Has a clean helper try it
 * again, and records what comes of that. True if it fails there too. `replay` may be NULL. */
bool examine_wrong_result(struct examiner *examiner, size_t row, const struct replay *replay);
/* Has the next scan list the backend again. */
void examiner_doubt_listing(const struct examiner *examiner);

#endif
