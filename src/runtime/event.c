#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>

/* A sleep overshoots by some 60 us, more than a small call takes. */
#define SPIN_SECONDS 100e-6
#define LONGEST_SLEEP_SECONDS 1e-3

/* When a submission or its status fails, nobody can say which commands ran. */
static pk_status lose(struct device *device)
{
    device->lost = true;
    return PK_ERROR_LOST;
}

pk_status event_submit(struct device *device, struct stream *stream, bool timed, struct event **out)
{
    struct event *event = malloc(sizeof *event);
    if (!event)
        return FAIL_HOST_MEMORY();
    *event = (struct event){.device = device, .references = 1};
    if (device->backend->submit(device, stream, timed, &event->marker) != PK_OK) {
        free(event);
        return lose(device);
    }
    *out = event;
    return PK_OK;
}

pk_status event_poll(struct event *event, bool *done)
{
    *done = event->done;
    if (*done)
        return PK_OK;
    if (event->device->backend->poll(event->device, event->marker, done) != PK_OK)
        return lose(event->device);
    if (*done)
        event->done = true;
    return PK_OK;
}

pk_status event_wait(struct event *event, double seconds)
{
    double start = os_now();
    for (;;) {
        bool done = false;
        TRY(event_poll(event, &done));
        if (done)
            return PK_OK;
        double waited = os_now() - start;
        if (seconds >= 0 && waited >= seconds)
            return FAIL(PK_ERROR_TIMEOUT, "the work was not done after %g s", seconds);
        /* Sleeps grow with the wait, so they add at most a few percent to it. */
        if (!event->device->spin && waited > SPIN_SECONDS)
            os_sleep(fmin(waited / 32, LONGEST_SLEEP_SECONDS));
    }
}

struct event *event_retain(struct event *event)
{
    event->references++;
    return event;
}

void event_release(struct event *event)
{
    if (!event || --event->references)
        return;
    event->device->backend->marker_destroy(event->device, event->marker);
    free(event);
}
