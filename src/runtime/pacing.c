/* A long launch is cut into runs of work groups that each fill one submission. Groups do not depend
 * on each other, so where the cuts fall changes no result. How long a group takes is guessed at
 * first, far on the slow side, and measured when a launch is long enough for it to matter.
 *
 * Nothing is known of a guest, so it is always measured, from one wave up. A short piece makes a
 * kernel that waits for memory look slow, so its pieces grow until they are long or it fits. */
#include "runtime/runtime.h"

#include "base/numbers.h"

#include <math.h>

#define GUESSED_SECONDS_PER_WORK 2e-9
/* A launch shorter than this part of a submission is mostly latency, and tells little. */
#define WORTH_MEASURING (1.0 / 16)
/* Clocks, heat and other users change a card's pace. */
#define PACE_LIFETIME_SECONDS 10
/* A piece that is this much slower than the one before may have met a stall, as when a driver
 * finishes compiling at the first launch. Its pace is used, but is measured again. */
#define SUSPECT_SLOWDOWN 2
/* A kernel that may have skipped its work is taken to be no faster than one of Fermi's units. */
#define LEAST_SECONDS_PER_WORK_IF_SKIPPED 3e-11
/* A guest's groups may be uneven. */
#define GUEST_MARGIN 1.5

static double seconds_per_wave(const struct device *device, const struct task *task)
{
    double pace = task->pace->seconds_per_work;
    if (task->source->guest)
        return pace > 0 ? task->group_work * pace * GUEST_MARGIN
                        : device->pacing.submission_seconds;
    if (pace > 0 && task->source->may_skip_work)
        pace = fmax(pace, LEAST_SECONDS_PER_WORK_IF_SKIPPED);
    return task->group_work * (pace > 0 ? pace : GUESSED_SECONDS_PER_WORK);
}

/* A wave is one group on each compute unit. */
static double waves_of(const struct device *device, uint64_t groups)
{
    return (double)divide_up(groups, device->limits.compute_units);
}

static bool needs_measuring(const struct device *device, const struct task *task, double seconds)
{
    double most = device->pacing.submission_seconds;
    bool is_guest = task->source->guest;
    if (!task->pace->is_confirmed)
        return is_guest || seconds > most * WORTH_MEASURING;
    return seconds > most && ((is_guest && task->pace->is_of_short_piece) ||
                              os_now() - task->pace->measured_at > PACE_LIFETIME_SECONDS);
}

/* A guest does not look out for the groups that folding adds past its last. */
static uint64_t most_groups(const struct limits *limits, const struct task *task)
{
    return task->source->guest ? min_u64(limits->max_launch, limits->max_groups)
                               : limits->max_launch;
}

double pacing_seconds(const struct device *device, const struct task *task)
{
    if (task->groups > most_groups(&device->limits, task))
        return INFINITY;
    return waves_of(device, task->groups) * seconds_per_wave(device, task);
}

bool pacing_is_unsure(const struct device *device, const struct task *task)
{
    return !task->pace->is_confirmed &&
           needs_measuring(device, task,
                           waves_of(device, task->groups) * seconds_per_wave(device, task));
}

bool pacing_runs_each_alone(const struct device *device)
{
    return device->pacing.duty < 100 || !(device->features & FEATURE_ASYNC);
}

static void set_pace(struct pace *pace, double seconds_per_work)
{
    pace->is_confirmed = seconds_per_work < pace->seconds_per_work * SUSPECT_SLOWDOWN;
    pace->seconds_per_work = seconds_per_work;
    pace->measured_at = os_now();
}

/* How many of the groups that are left go next, if at most `waves` may. */
static uint64_t next_run(const struct limits *limits, const struct task *task, uint64_t left,
                         double waves)
{
    double groups = fmax(floor(waves), 1) * limits->compute_units;
    uint64_t count =
        min_u64(groups < (double)left ? (uint64_t)groups : left, most_groups(limits, task));
    return count < left && count > limits->max_groups ? count - count % limits->max_groups : count;
}

void pacing_rest(const struct pacing *pacing)
{
    while (os_now() < pacing->rest_until)
        os_sleep(fmax(pacing->rest_until - os_now(), 0));
}

/* Runs the groups alone, after the rest that the duty cycle asks for, and times them. */
static pk_status run_alone(struct track *track, const struct task *task, uint64_t first,
                           uint64_t count, double *seconds)
{
    struct pacing *pacing = &track->device->pacing;
    /* A wait covers what the caller has queued by itself only if a mark follows it. */
    if (track->device->loan) {
        struct event *mark = NULL;
        TRY(track_mark(track, false, &mark));
        event_release(mark);
    }
    TRY(track_wait(track, PK_FOREVER));
    bool rests = pacing->duty < 100;
    if (rests) {
        os_lock(&pacing->lock);
        pacing_rest(pacing);
    }
    double start = os_now();
    pk_status status = track_launch_groups(track, task, first, count, *seconds);
    if (status == PK_OK)
        status = track_wait(track, PK_FOREVER);
    *seconds = os_now() - start;
    if (rests) {
        pacing->rest_until = status == PK_OK ? start + *seconds * 100 / pacing->duty : 0;
        os_unlock(&pacing->lock);
    }
    return status;
}

static pk_status launch(struct track *track, const struct task *task, bool must_measure)
{
    const struct device *device = track->device;
    bool must_wait = pacing_runs_each_alone(device);
    for (uint64_t first = 0, count = 0; first < task->groups; first += count) {
        uint64_t left = task->groups - first;
        double wave = seconds_per_wave(device, task), waves_left = waves_of(device, left);
        double waves = device->pacing.submission_seconds / wave;
        /* Measuring holds up the caller, so most of the launch is left to be queued. */
        bool measuring =
            (must_measure && !first) || needs_measuring(device, task, waves_left * wave);
        if (measuring && !task->source->guest)
            waves = fmin(waves, waves_left / 4);
        count = next_run(&device->limits, task, left, waves);
        waves = waves_of(device, count);
        double seconds = waves * wave;
        if (!measuring && !must_wait) {
            TRY(track_launch_groups(track, task, first, count, seconds));
            continue;
        }
        TRY(run_alone(track, task, first, count, &seconds));
        if (measuring) {
            set_pace(task->pace, seconds / waves / task->group_work);
            task->pace->is_of_short_piece = seconds < device->pacing.submission_seconds / 4;
        }
    }
    return PK_OK;
}

pk_status track_launch(struct track *track, const struct task *task)
{
    return track->tape ? tape_add_launch(track->tape, task) : launch(track, task, false);
}

pk_status track_launch_measured(struct track *track, const struct task *task)
{
    return launch(track, task, true);
}
