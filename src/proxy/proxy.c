#include "proxy/proxy.h"

#include "base/numbers.h"
#include "proxy/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Shares of the time after which a device counts as hung. A kernel has compiled within that before,
 * and now giving up costs the caller its buffers. */
#define COMPILER_PATIENCE 2
#define CLOSING_PATIENCE 0.5

struct proxy {
    struct link *link;
    void *remote; /* NULL until it is open */
};

/* A driver may refuse a kernel, a sequence or memory when it first meets them. The caller can
 * recover from that, so it waits for the answer to such a command. */
struct remote {
    void *object;
    atomic_bool is_tried;
};

struct proxy_memory {
    struct memory base;
    struct remote remote;
    struct os_pages pages;
};

struct proxy_kernel {
    struct remote remote;
    const struct kernel_source *source;
};

struct proxy_stream {
    void *remote;
    uint32_t slot;
};

static struct link *link_of(const struct device *device)
{
    return ((const struct proxy *)device->native)->link;
}

static pk_status noting_loss(struct device *device, pk_status status)
{
    if (status == PK_ERROR_LOST)
        device->lost = true;
    return status;
}

static os_mutex *lock_of(const struct device *device, enum verb verb)
{
    return &link_of(device)->rings[ring_of(verb)].lock;
}

static pk_status send_locked(struct device *device, struct command *command, struct reply *reply)
{
    const struct proxy *proxy = device->native;
    double patience = command->verb == DO_CLOSE                 ? CLOSING_PATIENCE
                      : ring_of(command->verb) == RING_COMPILER ? COMPILER_PATIENCE
                                                                : 1;
    command->device = proxy->remote;
    if (reply)
        reply->line_count = 0;
    return noting_loss(
        device, link_send(proxy->link, command, patience * device->pacing.stall_seconds, reply));
}

static void pass_on_log(const struct device *device, const struct reply *reply)
{
    for (uint32_t i = 0; i < reply->line_count; i++)
        if (reply->lines[i].level >= PK_LOG_ERROR && reply->lines[i].level <= PK_LOG_DEBUG)
            log_say(device->log, reply->lines[i].level, "%s", reply->lines[i].text);
}

/* Without `reply`, it does not wait. */
static pk_status send_command(struct device *device, struct command *command, struct reply *reply)
{
    os_lock(lock_of(device, command->verb));
    pk_status status = send_locked(device, command, reply);
    os_unlock(lock_of(device, command->verb));
    if (reply)
        pass_on_log(device, reply);
    return status;
}

static pk_status send_and_wait_if(bool waits, struct device *device, struct command *command)
{
    struct reply reply;
    return send_command(device, command, waits ? &reply : NULL);
}

/* For what is released while some failure is being reported. */
static void send_quietly(struct device *device, struct command *command, bool waits)
{
    if (!link_of(device)->ended)
        (void)send_and_wait_if(waits, device, command);
}

/* ---- Memory ---- */

static pk_status offer_pages(struct device *device, uint64_t size, struct os_pages *pages)
{
    struct link *link = link_of(device);
    if (size > os_memory_bytes())
        return FAIL_HOST_MEMORY();
    if (os_pages_offer(link->helper.child.channel, round_up(size, OS_PAGE_BYTES), pages))
        return PK_OK;
    int cause = errno;
    TRY(noting_loss(device, link_check(link, true)));
    return FAIL(PK_ERROR_OUT_OF_MEMORY, "it cannot be shared with the helper: %s", strerror(cause));
}

static pk_status proxy_allocate(struct device *device, uint64_t size, enum memory_kind kind,
                                struct memory **out)
{
    struct proxy_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return FAIL_HOST_MEMORY();
    struct command command = {DO_ALLOCATE, .number = size, .option = kind};
    struct reply reply;
    os_lock(lock_of(device, DO_ALLOCATE));
    pk_status status = kind == MEMORY_DEVICE ? PK_OK : offer_pages(device, size, &memory->pages);
    if (status == PK_OK)
        status = send_locked(device, &command, &reply);
    os_unlock(lock_of(device, DO_ALLOCATE));
    if (status != PK_OK) {
        os_pages_release(&memory->pages);
        free(memory);
        return status;
    }
    memory->base = (struct memory){size, kind, .host = memory->pages.start};
    memory->remote.object = reply.object;
    memory->remote.is_tried = !backend_get(device->route->backend)->allocates_late;
    *out = &memory->base;
    return PK_OK;
}

static void proxy_release(struct device *device, struct memory *base)
{
    struct proxy_memory *memory = (struct proxy_memory *)base;
    send_quietly(
        device,
        &(struct command){DO_RELEASE, .object = memory->remote.object, .option = base->kind}, true);
    os_pages_release(&memory->pages);
    free(memory);
}

static bool proxy_free_bytes(struct device *device, uint64_t *bytes)
{
    struct reply reply;
    if (send_command(device, &(struct command){.verb = DO_FREE_BYTES}, &reply) != PK_OK)
        return false;
    *bytes = reply.number;
    return true;
}

/* Gives the helper's name for it, and whether it is new to the driver. */
static bool translate(struct range *range)
{
    const struct remote *remote = &((struct proxy_memory *)range->memory)->remote;
    range->memory = remote->object;
    return !remote->is_tried;
}

static void note_tried(const struct range *ranges, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        ((struct proxy_memory *)ranges[i].memory)->remote.is_tried = true;
}

static void *remote_stream(const struct stream *stream)
{
    return ((const struct proxy_stream *)stream)->remote;
}

static pk_status proxy_copy(struct device *device, struct stream *stream, struct range to,
                            struct range from)
{
    enum verb verb = to.memory->host ? DO_DOWNLOAD : from.memory->host ? DO_UPLOAD : DO_COPY;
    struct command command = {verb, .stream = remote_stream(stream), .ends = {to, from}};
    bool is_new = translate(&command.ends[0]);
    is_new |= translate(&command.ends[1]);
    TRY(send_and_wait_if(is_new, device, &command));
    if (is_new)
        note_tried((struct range[]){to, from}, 2);
    return PK_OK;
}

/* ---- Kernels ---- */

/* Gives the helper's own spec of the kernel. */
static pk_status send_guest(struct device *device, const struct guest_source *guest, void **spec)
{
    struct command command = {DO_REGISTER, .number = guest->file->size, .option = guest->index};
    struct os_pages pages = {0};
    struct reply reply;
    os_lock(lock_of(device, DO_REGISTER));
    pk_status status = offer_pages(device, guest->file->size, &pages);
    if (status == PK_OK) {
        memcpy(pages.start, guest->file->bytes, guest->file->size);
        status = send_locked(device, &command, &reply);
    }
    os_unlock(lock_of(device, DO_REGISTER));
    os_pages_release(&pages);
    *spec = status == PK_OK ? reply.object : NULL;
    return status;
}

static pk_status proxy_load(struct device *device, const struct kernel_spec *spec,
                            struct kernel **out)
{
    struct command command = {DO_LOAD, .number = kernel_number(spec)};
    if (spec->source->guest)
        TRY(send_guest(device, spec->source->guest, &command.object));
    struct proxy_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return FAIL_HOST_MEMORY();
    struct reply reply;
    pk_status status = send_command(device, &command, &reply);
    if (status != PK_OK) {
        free(kernel);
        return status;
    }
    device->old_code = reply.number;
    kernel->remote.object = reply.object;
    kernel->source = spec->source;
    *out = (struct kernel *)kernel;
    return PK_OK;
}

static void proxy_unload(struct device *device, struct kernel *kernel)
{
    void *remote = ((struct proxy_kernel *)kernel)->remote.object;
    send_quietly(device, &(struct command){DO_UNLOAD, .object = remote}, true);
    free(kernel);
}

static uint64_t proxy_spilled_bytes(struct device *device, const struct kernel *kernel)
{
    struct command command = {DO_SPILLED_BYTES,
                              .object = ((const struct proxy_kernel *)kernel)->remote.object};
    struct reply reply;
    return send_command(device, &command, &reply) == PK_OK ? reply.number : 0;
}

/* Gives whether any of it is new to the driver. */
static bool pack(const struct launch *launch, struct packed_launch *packed)
{
    const struct proxy_kernel *kernel = (const struct proxy_kernel *)launch->kernel;
    bool is_new = !kernel->remote.is_tried;
    packed->launch = *launch;
    packed->launch.kernel = kernel->remote.object;
    for (unsigned i = 0; i < kernel->source->bindings; i++)
        is_new |= translate(&packed->launch.bindings[i]);
    memcpy(packed->arguments, launch->arguments, kernel->source->argument_bytes);
    for (unsigned i = 0; i < kernel->source->tile_maps; i++)
        packed->tile_maps[i] = launch->tile_maps[i];
    return is_new;
}

static pk_status proxy_launch(struct device *device, struct stream *stream,
                              const struct launch *launch)
{
    struct proxy_kernel *kernel = (struct proxy_kernel *)launch->kernel;
    struct command command = {DO_LAUNCH, .stream = remote_stream(stream)};
    bool is_new = pack(launch, &command.launch);
    TRY(send_and_wait_if(is_new, device, &command));
    if (is_new) {
        kernel->remote.is_tried = true;
        note_tried(launch->bindings, kernel->source->bindings);
    }
    return PK_OK;
}

static pk_status proxy_sequence_create(struct device *device, const struct sequence_step *steps,
                                       size_t count, struct sequence **out)
{
    struct remote *sequence = calloc(1, sizeof *sequence);
    if (!sequence)
        return FAIL_HOST_MEMORY();
    struct packed_launch *packed = link_of(device)->view.board->steps;
    struct reply reply;
    os_lock(lock_of(device, DO_SEQUENCE_CREATE));
    for (size_t i = 0; i < count; i++) {
        pack(&steps[i].launch, &packed[i]);
        packed[i].waits = steps[i].waits;
    }
    pk_status status =
        send_locked(device, &(struct command){DO_SEQUENCE_CREATE, .number = count}, &reply);
    os_unlock(lock_of(device, DO_SEQUENCE_CREATE));
    if (status != PK_OK) {
        free(sequence);
        return status;
    }
    sequence->object = reply.object;
    *out = (struct sequence *)sequence;
    return PK_OK;
}

static pk_status proxy_sequence_run(struct device *device, struct stream *stream,
                                    struct sequence *handle)
{
    struct remote *sequence = (struct remote *)handle;
    struct command command = {DO_SEQUENCE_RUN, .stream = remote_stream(stream),
                              .object = sequence->object};
    TRY(send_and_wait_if(!sequence->is_tried, device, &command));
    sequence->is_tried = true;
    return PK_OK;
}

static void proxy_sequence_destroy(struct device *device, struct sequence *sequence)
{
    void *remote = ((struct remote *)sequence)->object;
    send_quietly(device, &(struct command){DO_SEQUENCE_DESTROY, .object = remote}, true);
    free(sequence);
}

/* ---- Streams and markers ---- */

static pk_status create_stream_locked(struct device *device, struct proxy_stream *stream)
{
    bool *taken = link_of(device)->slot_is_taken, *slot = memchr(taken, false, MOST_STREAMS);
    if (!slot)
        return FAIL(PK_ERROR_OUT_OF_MEMORY, "a helper serves %d queues at most", MOST_STREAMS);
    stream->slot = (uint32_t)(slot - taken);
    struct reply reply;
    TRY(send_locked(device, &(struct command){DO_STREAM_CREATE, .number = stream->slot}, &reply));
    stream->remote = reply.object;
    *slot = true;
    return PK_OK;
}

static pk_status proxy_stream_create(struct device *device, struct stream **out)
{
    struct proxy_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return FAIL_HOST_MEMORY();
    os_lock(lock_of(device, DO_STREAM_CREATE));
    pk_status status = create_stream_locked(device, stream);
    os_unlock(lock_of(device, DO_STREAM_CREATE));
    if (status == PK_OK)
        *out = (struct stream *)stream;
    else
        free(stream);
    return status;
}

static void proxy_stream_destroy(struct device *device, struct stream *stream)
{
    send_quietly(device, &(struct command){DO_STREAM_DESTROY, .stream = remote_stream(stream)},
                 true);
    os_lock(lock_of(device, DO_STREAM_DESTROY));
    link_of(device)->slot_is_taken[((struct proxy_stream *)stream)->slot] = false;
    os_unlock(lock_of(device, DO_STREAM_DESTROY));
    free(stream);
}

static uint32_t number_of(const struct marker *marker)
{
    return ((const struct proxy_marker *)marker)->number;
}

static pk_status proxy_stream_after(struct device *device, struct stream *stream,
                                    struct marker *marker)
{
    struct command command = {DO_STREAM_AFTER, .stream = remote_stream(stream),
                              .markers = {number_of(marker)}};
    return send_command(device, &command, NULL);
}

static pk_status submit_locked(struct device *device, const struct proxy_stream *stream, bool timed,
                               struct marker **out)
{
    struct link *link = link_of(device);
    if (!link->idle_markers) {
        if (!(link->idle_markers = calloc(1, sizeof *link->idle_markers)))
            return FAIL_HOST_MEMORY();
        link->idle_markers->number = link->marker_count++;
    }
    struct proxy_marker *marker = link->idle_markers;
    marker->slot = stream->slot;
    marker->serial = ++link->last_serial;
    struct command command = {DO_SUBMIT, .stream = stream->remote, .number = marker->serial,
                              .option = timed, .markers = {marker->number}};
    TRY(send_locked(device, &command, NULL));
    link->idle_markers = marker->next_idle;
    *out = (struct marker *)marker;
    return PK_OK;
}

static pk_status proxy_submit(struct device *device, struct stream *stream, bool timed,
                              struct marker **out)
{
    os_lock(lock_of(device, DO_SUBMIT));
    pk_status status = submit_locked(device, (struct proxy_stream *)stream, timed, out);
    os_unlock(lock_of(device, DO_SUBMIT));
    return status;
}

static bool is_reached(const struct link *link, const struct marker *handle)
{
    const struct proxy_marker *marker = (const struct proxy_marker *)handle;
    uint64_t reached = link->view.board->reached[marker->slot];
    return reached >= marker->serial && reached <= link->last_serial && !link->ended;
}

static pk_status proxy_poll(struct device *device, struct marker *marker, bool *done)
{
    *done = is_reached(link_of(device), marker);
    if (*done)
        return PK_OK;
    atomic_store_explicit(&link_of(device)->view.board->polled_at, os_now(), memory_order_relaxed);
    return link_check(link_of(device), false);
}

static void proxy_nap(struct device *device, struct marker *marker, double seconds)
{
    const struct os_bell *bell = &link_of(device)->view.bells[BELL_OF_MARKERS];
    os_bell_arm(bell);
    if (!is_reached(link_of(device), marker))
        os_bell_wait(bell, seconds);
}

static pk_status proxy_elapsed(struct device *device, struct marker *start, struct marker *end,
                               double *seconds)
{
    struct command command = {DO_ELAPSED, .markers = {number_of(start), number_of(end)}};
    struct reply reply;
    TRY(send_command(device, &command, &reply));
    *seconds = reply.seconds;
    return PK_OK;
}

static void proxy_marker_destroy(struct device *device, struct marker *handle)
{
    struct link *link = link_of(device);
    struct proxy_marker *marker = (struct proxy_marker *)handle;
    send_quietly(device, &(struct command){DO_MARKER_DESTROY, .markers = {marker->number}}, false);
    os_lock(lock_of(device, DO_MARKER_DESTROY));
    marker->next_idle = link->idle_markers;
    link->idle_markers = marker;
    os_unlock(lock_of(device, DO_MARKER_DESTROY));
}

/* ---- The device ---- */

static void proxy_give_up(struct device *device)
{
    (void)link_end(link_of(device), FAULT_HANG, RING_WORK, pk_last_error());
}

static void proxy_close(struct device *device)
{
    struct proxy *proxy = device->native;
    if (!proxy)
        return;
    /* Even the last, since drivers save their caches then. */
    if (proxy->remote)
        send_quietly(device, &(struct command){.verb = DO_CLOSE}, true);
    link_release(proxy->link);
    free(proxy);
    device->native = NULL;
    device->activity = NULL;
}

static const struct backend backend_proxy = {
    .close = proxy_close,
    .give_up = proxy_give_up,
    .allocate = proxy_allocate,
    .release = proxy_release,
    .free_bytes = proxy_free_bytes,
    .load = proxy_load,
    .unload = proxy_unload,
    .spilled_bytes = proxy_spilled_bytes,
    .launch = proxy_launch,
    .sequence_create = proxy_sequence_create,
    .sequence_run = proxy_sequence_run,
    .sequence_destroy = proxy_sequence_destroy,
    .stream_create = proxy_stream_create,
    .stream_destroy = proxy_stream_destroy,
    .stream_after = proxy_stream_after,
    .copy = proxy_copy,
    .submit = proxy_submit,
    .poll = proxy_poll,
    .nap = proxy_nap,
    .elapsed = proxy_elapsed,
    .marker_destroy = proxy_marker_destroy,
};

static pk_status open_remote(struct device *device, struct setup *setup)
{
    struct proxy *proxy = device->native;
    struct reply reply;
    os_lock(lock_of(device, DO_OPEN));
    proxy->link->view.board->setup = *setup;
    pk_status status =
        send_locked(device, &(struct command){DO_OPEN, .option = device->log->level}, &reply);
    os_unlock(lock_of(device, DO_OPEN));
    pass_on_log(device, &reply);
    TRY(status);
    proxy->remote = reply.object;
    uint64_t alignment = reply.limits.bind_alignment;
    if (alignment < VECTOR_BYTES || alignment & (alignment - 1) ||
        reply.limits.max_bindings > MAX_BINDINGS)
        return FAIL(PK_ERROR_DRIVER, "the driver gives limits that cannot be");
    device->limits = reply.limits;
    setup->route.memory_bytes = reply.number;
    return device_settle_limits(device, &setup->restrictions);
}

pk_status proxy_start(struct device *device, struct setup *setup, const struct log *log,
                      const struct helper *helper, bool *has_helper)
{
    *has_helper = true;
    TRY(device_init(device, &backend_proxy, setup, log, NULL));
    /* A driver that failed to start may remember it, so each try has a new helper if it can. */
    for (unsigned tried = 1;; tried++) {
        struct proxy *proxy = calloc(1, sizeof *proxy);
        pk_status status = proxy ? link_acquire(helper, setup, &proxy->link) : FAIL_HOST_MEMORY();
        if (status != PK_OK) {
            *has_helper = status != PK_ERROR_UNAVAILABLE;
            free(proxy);
            return status;
        }
        device->native = proxy;
        device->activity = &proxy->link->flight.activity;
        status = open_remote(device, setup);
        if (tried == START_TRIES || !start_may_succeed_later(status))
            return status;
        proxy_close(device);
        start_pause(tried);
    }
}

bool proxy_runs(const struct device *device)
{
    return device->backend == &backend_proxy;
}

const struct fault *proxy_fault(const struct device *device, bool *is_news)
{
    struct link *link = device->native ? link_of(device) : NULL;
    if (!link || !link->ended)
        return NULL;
    *is_news = !atomic_exchange(&link->fault_is_told, true);
    return &link->fault;
}
