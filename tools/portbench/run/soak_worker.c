/* The worker that keeps one card under load. It says `entering` a seat, then `ready`, and then a
 * `sample` now and then. It is told each `load`, in percent; 0 ends it. */
#include "worker.h"

#include "load.h"

#include <math.h>

/* At full load, the card waits for the host once in this time. */
#define BATCH_SECONDS 0.05

struct stage {
    double load, start, busy; /* the last is the sum of the time in calls */
    double sample_start, sample_calls;
};

static void say_sample(const struct load *load, struct stage *stage)
{
    double now = os_now(), seconds = now - stage->sample_start;
    if (stage->sample_calls > 0) {
        cJSON *message = message_new("sample");
        cJSON_AddNumberToObject(message, "load", stage->load);
        cJSON_AddNumberToObject(message, "calls", stage->sample_calls);
        cJSON_AddNumberToObject(message, "seconds", seconds);
        cJSON_AddNumberToObject(message, "rate",
                                workload_rate(&load->workload, seconds / stage->sample_calls));
        worker_say(message);
    }
    stage->sample_start = now;
    stage->sample_calls = 0;
}

/* Below full load each call is followed by its rest, so that the power that a card draws is evened
 * out over milliseconds and not over seconds. */
static pk_status keep_loaded(struct load *load, double sample_seconds)
{
    struct stage stage = {0};
    double call_seconds = BATCH_SECONDS;
    for (double rest = INFINITY;;) {
        cJSON *order = worker_listen(rest);
        if (order || os_now() - stage.sample_start >= sample_seconds)
            say_sample(load, &stage);
        if (order)
            stage = (struct stage){field_number(order, "load"), os_now(), .sample_start = os_now()};
        cJSON_Delete(order);
        if (!(stage.load > 0))
            return PK_OK;

        unsigned calls = stage.load < 100
                             ? 1
                             : (unsigned)fmin(ceil(BATCH_SECONDS / call_seconds), LOAD_MAX_CALLS);
        double start = os_now();
        pk_status status = load_repeat(load, calls);
        if (status != PK_OK)
            return status;
        double now = os_now();
        call_seconds = (now - start) / calls;
        stage.sample_calls += calls;
        stage.busy += now - start;
        rest = fmax(stage.start + stage.busy * 100 / stage.load - now, 0);
    }
}

pk_status work_on_soak(struct job *job)
{
    struct seat *seat = job->bed.seats;
    for (;; seat++) {
        worker_say(job_message(job, "entering", seat));
        if (testbed_open(&job->bed, seat))
            break;
        if (seat + 1 == job->bed.seats + job->bed.count)
            return FAIL(seat->status, "%s", seat->reason);
    }
    static struct load load;
    TRY(load_start(&load, seat->ctx, soak_case(seat->card, &job->options)));
    worker_say(message_new("ready"));
    return keep_loaded(&load, field_number(job->message, "sample_seconds"));
}
