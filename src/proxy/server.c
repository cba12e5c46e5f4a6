/* The helper's threads, each of which does the commands of one ring. They trust the caller. */
#include "proxy/server.h"

#include "base/text.h"
#include "bundle/bundle.h"
#include "proxy/proxy.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How long a thread looks for the next command before it sleeps. Waking it costs some 50 us. */
#define WORK_SPIN_SECONDS 200e-6
#define OTHER_SPIN_SECONDS 20e-6
#define ASKED_SPIN_SECONDS 5e-3 /* with PK_OPTION_SPIN */
/* A caller that polls more often than this wants the news at once, and the thread takes no nap. */
#define EAGER_SECONDS 10e-6
/* Naps grow with the wait for the device, so they add about a percent to it. */
#define NAPS_IN_A_WAIT 64
#define SHORTEST_NAP_SECONDS 20e-6
#define LONGEST_NAP_SECONDS 1e-3

struct served_device {
    struct device device;
    struct setup setup;
    struct cache cache;
    struct log log;
};

static struct board_view view;
static atomic_bool spins, has_one_core;
static _Thread_local struct reply *awaited; /* which takes the log */

static void log_line(void *user, pk_log_level level, const char *text)
{
    (void)user;
    if (!awaited || awaited->line_count == MOST_LOG_LINES)
        return;
    awaited->lines[awaited->line_count].level = level;
    TEXT_COPY(awaited->lines[awaited->line_count].text, text);
    awaited->line_count++;
}

static void close_device(struct device *device)
{
    device_stop(device);
    free(device);
}

static pk_status open_device(pk_log_level level, struct reply *reply)
{
    struct served_device *served = calloc(1, sizeof *served);
    if (!served)
        return FAIL_HOST_MEMORY();
    served->setup = view.board->setup;
    served->log = (struct log){log_line, NULL, level};
    struct device *device = &served->device;
    pk_status status = device_start(device, &served->setup, &served->cache, &served->log, NULL, 1);
    if (status != PK_OK) {
        close_device(device);
        return status;
    }
    spins = spins || device->spin;
    reply->limits = device->limits;
    reply->object = served;
    reply->number = device->route->memory_bytes;
    log_say(device->log, PK_LOG_INFO, "the %s driver runs in process %lu",
            backend_names[device->route->backend], os_process_id());
    return PK_OK;
}

static pk_status create_sequence(struct device *device, size_t count, struct reply *reply)
{
    static struct sequence_step steps[MAX_SEQUENCE_STEPS];
    for (size_t i = 0; i < count; i++)
        steps[i] =
            (struct sequence_step){unpack(&view.board->steps[i]), view.board->steps[i].waits};
    return device->backend->sequence_create(device, steps, count,
                                            (struct sequence **)&reply->object);
}

static pk_status register_guest(uint64_t bytes, uint32_t index, struct reply *reply)
{
    struct os_pages pages = {0};
    if (!os_pages_accept(os_caller_channel(), round_up(bytes, OS_PAGE_BYTES), &pages))
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "the helper cannot share it: %s", strerror(errno));
    const pk_bundle *bundle = NULL;
    pk_status status =
        bundle_register(&(pk_bundle_image){.data = pages.start, .bytes = bytes}, &bundle);
    os_pages_release(&pages);
    TRY(status);
    reply->object = (void *)bundle->kernels[index].row->specs;
    return PK_OK;
}

static pk_status run_on_device(struct device *device, const struct command *command,
                               struct reply *reply)
{
    const struct backend *backend = device->backend;
    bool on_host = command->option != MEMORY_DEVICE;
    switch (command->verb) {
    case DO_ALLOCATE:
        return on_host ? host_memory_create(device, command->number, command->option,
                                            (struct host_memory **)&reply->object)
                       : backend->allocate(device, command->number, MEMORY_DEVICE,
                                           (struct memory **)&reply->object);
    case DO_REGISTER:
        return register_guest(command->number, command->option, reply);
    case DO_RELEASE:
        if (on_host)
            host_memory_destroy(device, command->object);
        else
            backend->release(device, command->object);
        return PK_OK;
    case DO_FREE_BYTES:
        return backend->free_bytes(device, &reply->number)
                   ? PK_OK
                   : FAIL(PK_ERROR_UNSUPPORTED, "the driver does not tell what is free");
    case DO_SEQUENCE_CREATE:
        return create_sequence(device, command->number, reply);
    case DO_SEQUENCE_DESTROY:
        backend->sequence_destroy(device, command->object);
        return PK_OK;
    case DO_CLOSE:
        close_device(device);
        return PK_OK;
    case DO_LOAD:
        TRY(backend->load(device,
                          command->object ? command->object : kernel_spec_at(command->number),
                          (struct kernel **)&reply->object));
        reply->number = device->old_code;
        return PK_OK;
    case DO_UNLOAD:
        backend->unload(device, command->object);
        return PK_OK;
    case DO_SPILLED_BYTES:
        reply->number = backend->spilled_bytes(device, command->object);
        return PK_OK;
    default:
        return streams_run(command, reply);
    }
}

/* No later marker may be taken for reached. The caller stops this process. */
static void fail_for_good(pk_status status)
{
    TEXT_COPY(view.board->failure_text, pk_last_error());
    view.board->failure = status;
    for (unsigned i = BELL_OF_REPLIES(0); i < BELL_COUNT; i++)
        os_bell_ring(&view.bells[i]);
    for (;;)
        os_sleep(DAY);
}

static bool has_command(enum ring_name name)
{
    return view.board->rings[name].written != view.board->rings[name].done;
}

/* Gives whether the markers are worth a look. */
static bool run_next(enum ring_name name)
{
    struct ring *ring = &view.board->rings[name];
    const struct command *command = board_slot(view.board, name, ring->done);
    enum verb verb = command->verb;
    struct reply *reply = &ring->reply;
    if ((awaited = command->is_awaited ? reply : NULL))
        reply->line_count = 0;
    unsigned calling = verb == DO_LAUNCH ? 1 + command->launch.launch.number
                       : verb == DO_LOAD ? 1 + (unsigned)command->number
                                         : 0;
    atomic_store_explicit(&ring->calling, calling, memory_order_relaxed);
    pk_status status = verb == DO_OPEN ? open_device(command->option, reply)
                                       : run_on_device(command->device, command, reply);
    /* A loss shows in whichever call comes next, which says nothing of that one's kernel. */
    if (awaited || status == PK_OK || status == PK_ERROR_LOST)
        atomic_store_explicit(&ring->calling, 0, memory_order_relaxed);
    if (awaited) {
        reply->status = status;
        TEXT_COPY(reply->text, status == PK_OK ? "" : pk_last_error());
    } else if (status != PK_OK) {
        fail_for_good(status);
    }
    awaited = NULL;
    if (++ring->done >= ring->wanted)
        os_bell_ring(&view.bells[BELL_OF_REPLIES(name)]);
    return verb == DO_SUBMIT;
}

static bool publish_markers(void)
{
    bool has_news = false;
    pk_status status = streams_poll(view.board, &has_news);
    if (status != PK_OK)
        fail_for_good(status);
    if (has_news)
        os_bell_ring(&view.bells[BELL_OF_MARKERS]);
    return has_news;
}

static void rest(enum ring_name name, double quiet_seconds)
{
    bool works = name == RING_WORK, watches = works && streams_are_busy();
    double spin = !works ? OTHER_SPIN_SECONDS : spins ? ASKED_SPIN_SECONDS : WORK_SPIN_SECONDS;
    bool is_wanted = watches && (spins || os_now() - view.board->polled_at < EAGER_SECONDS);
    if (!has_one_core && (quiet_seconds < spin || is_wanted))
        return;
    const struct os_bell *bell = &view.bells[BELL_OF_COMMANDS(name)];
    os_bell_arm(bell);
    double nap =
        fmin(fmax(quiet_seconds / NAPS_IN_A_WAIT, SHORTEST_NAP_SECONDS), LONGEST_NAP_SECONDS);
    if (!has_command(name))
        os_bell_wait(bell, watches ? nap : INFINITY);
    *bell->armed = 0;
}

static void serve_ring(void *user)
{
    enum ring_name name = (enum ring_name)((struct ring *)user - view.board->rings);
    for (double last = os_now();;) {
        bool is_active = has_command(name);
        while (has_command(name) && !run_next(name))
            continue;
        /* Once the device is done, the caller is likely to have more for it. */
        if (name == RING_WORK)
            is_active |= publish_markers() && !streams_are_busy();
        if (is_active)
            last = os_now();
        else
            rest(name, os_now() - last);
    }
}

void proxy_serve(void)
{
    static struct os_thread threads[RING_COUNT];
    if (!board_share(&view, os_caller_channel(), false))
        return;
    has_one_core = os_cpu_count() == 1;
    for (enum ring_name name = RING_MEMORY; name < RING_COUNT; name++) {
        os_thread_start(&threads[name], serve_ring, &view.board->rings[name]);
        if (!threads[name].started)
            return;
    }
    serve_ring(&view.board->rings[RING_WORK]);
}
