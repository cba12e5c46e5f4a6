/* A fault that repeats in a clean helper bars its row. One that does not is a strike, against the
 * kernel if it can be named, and otherwise against the route. Two strikes bar either for a while.
 * So no fault comes a third time, unless it is in many kernels.
 *
 * A guest may write anywhere, so it may be the cause of any later fault. Once the driver has had
 * one, a fault that does not repeat counts only against guests, and only in the program that
 * launched them. */
#include "select/faults.h"

#include "base/text.h"
#include "core/replay.h"

#include <stdlib.h>
#include <string.h>

#define STEP_WORK "live work"
#define STEP_KERNEL "kernel "
/* No further replay starts after this. A program may well have been killed with work in flight. */
#define REPLAYING_TIMEOUTS 1
#define DOUBTFUL_REPLAYING_TIMEOUTS 0.2

/* A step's name may go on with what was disabled. */
static bool is_named(const char *step, const char *name)
{
    const char *rest = step + strlen(name);
    return text_starts(step, name) && (!*rest || text_starts(rest, " without "));
}

static void name_kernel_step(char step[STEP_SIZE], const struct kernel_spec *spec,
                             const char *program)
{
    snprintf(step, STEP_SIZE, STEP_KERNEL "%s%s%s", spec->source->name, *program ? " in " : "",
             program);
}

static bool names_kernel_of(const char *step, const struct row *row, const char *program)
{
    for (size_t i = 0; i < MAX_ROW_KERNELS && row->specs[i].source; i++) {
        char name[STEP_SIZE];
        name_kernel_step(name, &row->specs[i], program);
        if (is_named(step, name))
            return true;
    }
    return false;
}

bool step_is_of_route(const char *step)
{
    return is_named(step, STEP_WORK);
}

bool step_is_of_row(const char *step, const struct row *row)
{
    return names_kernel_of(step, row, "");
}

bool step_is_of_guest(const char *step)
{
    return text_starts(step, GUEST_PREFIX);
}

bool step_is_of_live_work(const char *step)
{
    return step_is_of_route(step) || text_starts(step, STEP_KERNEL);
}

void faults_recall(const struct step_runner *runner, void (*each)(void *user, size_t row),
                   void *user)
{
    const struct route_info *route = &runner->setup->route;
    char program[OS_PROGRAM_NAME_SIZE];
    struct description known;
    record_read(&runner->shared->record, route->backend, &known);
    for (size_t i = 0; i < known.results.count; i++) {
        const struct step_result *result = &known.results.items[i];
        if (result->route != route->key || !text_starts(result->step, STEP_KERNEL) ||
            !step_result_bars(result))
            continue;
        os_program_name(program);
        for (size_t row = 0, count = row_count(); row < count; row++) {
            if (names_kernel_of(result->step, row_at(row), "") ||
                names_kernel_of(result->step, row_at(row), program)) {
                (void)step_result_explain(result);
                each(user, row);
            }
        }
    }
    description_free(&known);
}

/* Without a `program`, it is this one. */
static void name_guest_step(char step[STEP_SIZE], const char *guest, const char *program)
{
    char own[OS_PROGRAM_NAME_SIZE], name[GUEST_NAME_SIZE] = "";
    os_program_name(own);
    memcpy(name, guest, strnlen(guest, sizeof name - 1));
    snprintf(step, STEP_SIZE, "%s in %s", name, *program ? program : own);
    text_clean(step);
}

pk_status faults_recall_guest(const struct step_runner *runner, const struct row *row)
{
    const struct setup *setup = runner->setup;
    char step[STEP_SIZE];
    name_guest_step(step, row->name, "");
    struct step_result subject =
        step_result_about(&setup->route, step, setup->restrictions.disabled);
    struct description known;
    record_read(&runner->shared->record, setup->route.backend, &known);
    const struct step_result *result = step_results_find(&known.results, &subject);
    pk_status status = result && step_result_bars(result) ? step_result_explain(result) : PK_OK;
    description_free(&known);
    return status;
}

/* ---- Strikes ---- */

/* Gives whether the step is barred now. */
static bool strike(const struct step_runner *runner, const char *step, const struct fault *fault)
{
    const struct record *record = &runner->shared->record;
    const struct setup *setup = runner->setup;
    struct step_result result =
        step_result_about(&setup->route, step, setup->restrictions.disabled);
    result.outcome = OUTCOME_INCONCLUSIVE;
    result.status = PK_ERROR_DRIVER;
    /* What a hasty program takes for a hang holds only for others as hasty. */
    result.timeout_ms = fault->kind == FAULT_HANG ? record->timeout_ms : ANY_TIMEOUT_MS;
    /* Another program can make a card reset, and so can a laptop's sleep. */
    result.seconds = fault->kind == FAULT_LOSS ? DAY : LONGEST_STRIKE_SECONDS;
    result.is_own = true;
    TEXT_COPY(result.why, fault->why);
    record_write(record, &result, NULL);
    return step_result_bars(&result);
}

static bool strike_kernel(const struct step_runner *runner, const struct kernel_spec *spec,
                          const struct fault *fault, const char *program)
{
    char step[STEP_SIZE];
    name_kernel_step(step, spec, program);
    return strike(runner, step, fault);
}

/* ---- Suspects ---- */

static bool is_in_flight(const struct flight_log *flight, size_t kernel)
{
    return kernel < MOST_KERNELS && flight->activity.queued[kernel / 64] >> kernel % 64 & 1;
}

static bool is_suspect(const struct flight_log *flight, size_t row)
{
    for (size_t place = 0; place < MAX_ROW_KERNELS; place++)
        if (is_in_flight(flight, row * MAX_ROW_KERNELS + place))
            return !row_at(row)->cpu;
    return false;
}

static size_t culprit_row(const struct fault *fault)
{
    return fault->culprit ? (fault->culprit - 1) / MAX_ROW_KERNELS : SIZE_MAX;
}

/* The kernel that the driver was being given, or the main one of the only row in flight; or NULL.
 */
static const struct kernel_spec *name_kernel(const struct fault *fault,
                                             const struct flight_log *flight)
{
    if (fault->culprit)
        return kernel_spec_at(fault->culprit - 1);
    const struct kernel_spec *named = NULL;
    for (size_t row = 0, count = row_count(); row < count; row++) {
        if (is_suspect(flight, row) && named)
            return NULL;
        if (is_suspect(flight, row))
            named = &row_at(row)->specs[0];
    }
    return named;
}

static bool fails_again(struct step_runner *runner, const struct row *row,
                        const struct flight_log *flight)
{
    struct call c;
    struct replay *replay = flight_find_call(flight, row, &c) ? replay_of_shape(&c) : NULL;
    bool repeats = step_replay_fault(runner, row, replay);
    free(replay);
    return repeats;
}

/* The suspect that fails again, or NULL. */
static const struct row *replay_suspects(struct step_runner *runner, const struct fault *fault,
                                         const struct flight_log *flight)
{
    size_t first = culprit_row(fault);
    double timeouts = fault->is_doubtful ? DOUBTFUL_REPLAYING_TIMEOUTS : REPLAYING_TIMEOUTS;
    double end = os_now() + timeouts * runner->setup->timeout;
    if (first < row_count() && fails_again(runner, row_at(first), flight))
        return row_at(first);
    for (size_t row = 0, count = row_count(); row < count && os_now() < end; row++)
        if (row != first && is_suspect(flight, row) && fails_again(runner, row_at(row), flight))
            return row_at(row);
    return NULL;
}

/* The next program would fall back on it, and should not be the one to find that it fails too. */
static void replay_baseline(struct step_runner *runner, const struct row *barred)
{
    const struct op *op = row_op(barred);
    const struct row *baseline = op->rows->rows;
    while (baseline->cpu)
        baseline++;
    if (baseline != barred && !op->has_no_baseline)
        (void)step_replay_fault(runner, baseline, NULL);
}

static bool has_had_guests(const struct flight_log *flight)
{
    for (size_t i = 0; i < MOST_GUEST_ROWS; i++)
        if (flight->guests[i][0])
            return true;
    return false;
}

static void strike_guests(const struct step_runner *runner, const struct fault *fault,
                          const struct flight_log *flight)
{
    for (size_t i = 0, row = row_count(); i < MOST_GUEST_ROWS; i++, row++) {
        bool is_culprit = culprit_row(fault) == row,
             is_queued = is_in_flight(flight, row * MAX_ROW_KERNELS);
        /* A program that was killed with work in flight shows nothing. */
        if (*fault->program ? is_culprit && is_queued : is_culprit || is_queued) {
            char step[STEP_SIZE];
            name_guest_step(step, flight->guests[i], fault->program);
            (void)strike(runner, step, fault);
        }
    }
}

void faults_learn(struct step_runner *runner, const struct fault *fault,
                  const struct flight_log *flight)
{
    if (fault->kind == FAULT_BLAMELESS)
        return;
    /* A hang takes too long to repeat while the program waits. */
    const struct row *barred =
        fault->kind == FAULT_HANG ? NULL : replay_suspects(runner, fault, flight);
    const struct kernel_spec *named = name_kernel(fault, flight);
    if (barred) {
        bool is_named_rightly = fault->culprit && barred == row_at(culprit_row(fault));
        /* Other rows have that kernel too, with other parameters. */
        (void)strike_kernel(runner, is_named_rightly ? named : &barred->specs[0], fault, "");
        replay_baseline(runner, barred);
    } else if (has_had_guests(flight)) {
        strike_guests(runner, fault, flight);
    } else if (fault->is_doubtful) {
        /* Compiling takes so long that many a program is killed meanwhile. */
        if (*fault->program && fault->culprit && is_in_flight(flight, fault->culprit - 1))
            (void)strike_kernel(runner, named, fault, fault->program);
    } else if (!named || strike_kernel(runner, named, fault, "")) {
        /* A kernel that is barred unproven may only have been there at the time. */
        (void)strike(runner, STEP_WORK, fault);
    }
}
