/* Learning from a driver that has failed under live work, where no test was watching. */
#ifndef PK_FAULTS_H
#define PK_FAULTS_H

#include "core/flight.h"
#include "select/step_runner.h"

enum fault_kind {
    FAULT_BLAMELESS, /* the helper was killed, or memory ran out */
    FAULT_CRASH,
    FAULT_HANG,
    FAULT_LOSS, /* the driver has said that the device is gone, or has refused queued work */
};

struct fault {
    enum fault_kind kind;
    unsigned culprit; /* as `calling` in struct activity */
    char why[ERROR_TEXT_SIZE];
    /* The program's own code may be the cause. Unless the fault repeats in a clean helper, it holds
     * for no other program than this one, or for none if that is empty. */
    bool is_doubtful;
    char program[OS_PROGRAM_NAME_SIZE];
};

/* ---- faults.c ---- */

/* Replays the kernels that were in flight. Bars the first that fails again, or counts a strike. */
void faults_learn(struct step_runner *runner, const struct fault *fault,
                  const struct flight_log *flight);

/* Gives `each` the rows that have a kernel which strikes have barred, with the error text set. */
void faults_recall(const struct step_runner *runner, void (*each)(void *user, size_t row),
                   void *user);

/* The same for one guest row: fails if this program's strikes have barred it. */
pk_status faults_recall_guest(const struct step_runner *runner, const struct row *row);

bool step_is_of_guest(const char *step);
bool step_is_of_live_work(const char *step);
/* Whether a bar on that step of live work takes the whole route, or this row. */
bool step_is_of_route(const char *step);
bool step_is_of_row(const char *step, const struct row *row);

/* ---- marks.c: a flight log in a file, for a driver that runs in the caller ---- */

struct mark;

/* NULL if none can be made. */
struct mark *mark_create(const struct step_runner *runner);
struct activity *mark_activity(struct mark *mark);
void mark_remove(struct mark *mark); /* it may be NULL */

/* Learns from the marks that dead processes have left on the runner's route, and removes them. */
void marks_learn(struct step_runner *runner);

#endif
