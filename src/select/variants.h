/* No variant runs a caller's data before it has passed its known-answer test on this device. */
#ifndef PK_VARIANTS_H
#define PK_VARIANTS_H

#include "core/sizes.h"
#include "select/calibration.h"
#include "select/step_runner.h"
#include "select/tuning.h"

/* The state of every row of the table on one device. Thread-safe. */
struct variants {
    struct device *device;
    const struct restrictions *restrictions;
    struct step_runner *runner; /* NULL: rows are tested in this process only */
    os_mutex lock;              /* held while a row is tested */
    struct track *track;        /* for the tests alone */
    struct row_state {
        struct variant variant;
        struct pace paces[MAX_ROW_KERNELS];
        bool owns[MAX_ROW_KERNELS];
        double compile_seconds; /* of the first kernel, if the row owns it */
        atomic_bool passed;
        struct proven_size proven; /* by spot checks */
        atomic_uint checks_owed;   /* so many calls in a row must yet pass a spot check */
        pk_status failure;
        char why[ERROR_TEXT_SIZE];
    } * rows;
    atomic_bool *failed;             /* apart, as row_fastest() wants it */
    struct tuning tuning;            /* read once, so that a call keeps its row and its bits */
    struct calibration *calibration; /* NULL if the route has none */
};

/* Ends with the route's smoke test, in this process: allocate, copy, compile, launch and wait.
 * After a failure, variants_destroy() is still called. */
pk_status variants_start(struct variants *variants, struct device *device,
                         const struct restrictions *restrictions, struct step_runner *runner);
void variants_destroy(struct variants *variants);

/* Has later choices prefer what tuning has found for this model of device. Not thread-safe. */
void variants_read_tuning(struct variants *variants, const struct settings *settings);

/* Compiles and tests the row in this process, with no questions asked. Not thread-safe. */
pk_status variants_test_here(struct variants *variants, const struct row *row,
                             const struct variant **out);

/* The same, unless it has passed, and then its rating. Not thread-safe. */
pk_status variants_rate_here(struct variants *variants, const struct row *row, bool is_rival,
                             struct rating *rating);

/* Has the row tried in the helper, then compiled and tested, unless that was done before. */
pk_status variants_require(struct variants *variants, const struct row *row,
                           const struct variant **variant);

/* The best row for the call that passes: the tuned winner of its class, or else the table's choice
 * as calibration corrects it. */
pk_status variants_choose(struct variants *variants, const struct call *call,
                          const struct variant **variant);

/* The row that it would try first if it rated no more, or NULL. */
const struct row *variants_foresee(const struct variants *variants, const struct call *call);

/* Whether the call is to be made of others: by its op's choice, or for want of a row. */
bool variants_leave_to_compose(const struct variants *variants, const struct call *call);
/* PK_OK if a row that is not known to fail can run the call. Nothing is compiled or tested. */
pk_status variants_have_one(const struct variants *variants, const struct call *call);

/* Runs the replay, or without one the known-answer test on new data, until it fails. It stops after
 * `times`, and sooner if they are slow. Not thread-safe. */
pk_status variants_repeat(struct variants *variants, const struct variant *variant,
                          const struct replay *replay, unsigned times);

/* The row has given a wrong result, which the error text describes. It goes out of use here, and on
 * the record if a clean helper repeats the fault. But a baseline that is right on the replay stays,
 * since the caller may have written to its operands. It then owes checks, and the result is false.
 */
bool variants_report_wrong(struct variants *variants, const struct row *row,
                           const struct replay *replay);
/* The same for an op that has no replays. */
void variants_report_wrong_no_replay(struct variants *variants, const struct row *row);

bool variants_owes_checks(const struct variants *variants, const struct row *row);
void variants_note_passed_check(struct variants *variants, const struct row *row);

#endif
