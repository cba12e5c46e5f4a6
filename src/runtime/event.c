#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>

/* A sleep overshoots by some 60 us, more than a small call takes. */
#define SPIN_SECONDS 100e-6
#define LONGEST_SLEEP_SECONDS 1e-3
/* Work may take this many times its estimate, on a card that others use too. */
#define STALL_MARGIN 10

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
    if (event->device->hung)
        return FAIL(PK_ERROR_LOST, "the device has hung");
    if (event->device->backend->poll(event->device, event->marker, done) != PK_OK)
        return lose(event->device);
    if (*done)
        event->done = true;
    return PK_OK;
}

static pk_status give_up(struct device *device, double waited)
{
    error_set("the device has hung: its work was not done after %.0f s", waited);
    if (device->backend->give_up)
        device->backend->give_up(device);
    else
        device->hung = true;
    return lose(device);
}

pk_status event_wait(struct event *event, double seconds)
{
    struct device *device = event->device;
    /* Where the helper spins for it, a second spinner would take a software driver's core. */
    double spin = device->backend->nap && device->route->type == PK_DEVICE_CPU ? 0 : SPIN_SECONDS;
    double start = os_now(), now = start, stalled = 0;
    for (;;) {
        stalled += os_time_awake_since(&now);
        double waited = now - start, left = seconds >= 0 ? seconds - waited : INFINITY;
        bool done = false;
        TRY(event_poll(event, &done));
        if (done)
            return PK_OK;
        if (stalled > device->pacing.stall_seconds + STALL_MARGIN * event->expected_seconds)
            return give_up(device, waited);
        if (left <= 0)
            return FAIL(PK_ERROR_TIMEOUT, "the work was not done after %g s", seconds);
        if (device->spin || waited < spin)
            continue;
        if (device->backend->nap)
            device->backend->nap(device, event->marker, fmin(left, LONGEST_SLEEP_SECONDS));
        else /* sleeps grow with the wait, so they add at most a few percent to it */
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
    if (!event->device->hung)
        event->device->backend->marker_destroy(event->device, event->marker);
    free(event);
}
