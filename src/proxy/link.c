#include "proxy/link.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Most replies come sooner than a sleeping thread would wake. */
#define SPIN_SECONDS 60e-6
/* The supervisor tells of a crash on the channel, which rings no bell. */
#define LOOKING_SECONDS 0.01
/* A call such as cuMemFree waits for all queued work, so it gets longer while markers are reached.
 */
#define MOST_EXTENSIONS 10

static os_mutex list_lock = OS_MUTEX_INIT;
static struct link *links;

/* ---- The end ---- */

static void note_culprit(struct link *link, enum ring_name hung)
{
    struct fault *fault = &link->fault;
    for (enum ring_name ring = 0; ring < RING_COUNT; ring++) {
        unsigned calling = link->view.board->rings[ring].calling;
        if (calling && kernel_spec_at(calling - 1) && (hung == RING_COUNT || hung == ring))
            fault->culprit = calling;
    }
    if (fault->culprit && fault->kind != FAULT_BLAMELESS)
        TEXT_APPEND(fault->why, ", at the kernel %s",
                    kernel_spec_at(fault->culprit - 1)->source->name);
}

static pk_status explain(const struct link *link)
{
    return FAIL(PK_ERROR_LOST, "%s", link->fault.why);
}

static void end_locked(struct link *link, enum fault_kind kind, enum ring_name ring,
                       const char *why)
{
    if (link->ended)
        return;
    link->fault.kind = kind;
    TEXT_COPY(link->fault.why, why);
    text_clean(link->fault.why);
    note_culprit(link, ring);
    /* A new helper may need the card at once. */
    os_child_stop(&link->helper.child);
    link->ended = true;
}

pk_status link_end(struct link *link, enum fault_kind kind, enum ring_name ring, const char *why)
{
    os_lock(&link->ending_lock);
    end_locked(link, kind, ring, why);
    os_unlock(&link->ending_lock);
    return explain(link);
}

static void look_at_channel(struct link *link)
{
    os_lock(&link->ending_lock);
    link->looked_at = os_now();
    struct os_ending ending;
    if (!link->ended && helper_has_ended(&link->helper, &ending)) {
        char why[128] = "";
        TEXT_APPEND(why, "the driver %s in its helper process", ending.how);
        end_locked(link, ending.by_fault ? FAULT_CRASH : FAULT_BLAMELESS, RING_COUNT, why);
    }
    os_unlock(&link->ending_lock);
}

pk_status link_check(struct link *link, bool looks)
{
    const struct board *board = link->view.board;
    pk_status failure = board->failure;
    if (failure != PK_OK) {
        char why[ERROR_TEXT_SIZE] = "";
        memcpy(why, board->failure_text, sizeof why - 1);
        return link_end(link, failure == PK_ERROR_OUT_OF_MEMORY ? FAULT_BLAMELESS : FAULT_LOSS,
                        RING_WORK, why);
    }
    if (looks || os_now() - link->looked_at > LOOKING_SECONDS)
        look_at_channel(link);
    return link->ended ? explain(link) : PK_OK;
}

/* ---- Commands ---- */

static bool has_done(struct link *link, enum ring_name ring, uint64_t count)
{
    link->rings[ring].known_done = link->view.board->rings[ring].done;
    return link->rings[ring].known_done >= count;
}

static pk_status await(struct link *link, enum ring_name ring, uint64_t count, double seconds)
{
    const struct os_bell *bell = &link->view.bells[BELL_OF_REPLIES(ring)];
    double last = os_now(), waited = 0, stalled = 0;
    for (double end = last + SPIN_SECONDS; os_now() < end;)
        if (has_done(link, ring, count))
            return PK_OK;
    link->view.board->rings[ring].wanted = count;
    for (uint64_t seen = 0;;) {
        os_bell_arm(bell);
        if (has_done(link, ring, count))
            return PK_OK;
        TRY(link_check(link, false));
        if (stalled > seconds || waited > MOST_EXTENSIONS * seconds) {
            char why[96] = "";
            TEXT_APPEND(why, "the driver has hung: a call did not return in %.0f s", stalled);
            return link_end(link, FAULT_HANG, ring, why);
        }
        os_bell_wait(bell, LOOKING_SECONDS);
        double step = os_time_awake_since(&last);
        uint64_t progress = link->view.board->markers_reached + link->rings[ring].known_done;
        waited += step;
        stalled = progress == seen || ring == RING_COMPILER ? stalled + step : 0;
        seen = progress;
    }
}

static pk_status read_reply(struct link *link, enum ring_name ring, struct reply *reply)
{
    memcpy(reply, &link->view.board->rings[ring].reply, sizeof *reply);
    reply->text[sizeof reply->text - 1] = '\0';
    for (unsigned i = 0; i < MOST_LOG_LINES; i++)
        reply->lines[i].text[sizeof reply->lines[i].text - 1] = '\0';
    if (link->rings[ring].known_done != link->rings[ring].written ||
        reply->line_count > MOST_LOG_LINES || (uint32_t)reply->status > PK_ERROR_DRIVER) {
        reply->line_count = 0;
        return link_end(link, FAULT_CRASH, RING_COUNT,
                        "the driver has damaged its helper's memory");
    }
    if (reply->status == PK_OK)
        return PK_OK;
    text_clean(reply->text);
    if (reply->status == PK_ERROR_LOST)
        return link_end(link, FAULT_LOSS, ring, reply->text);
    return FAIL(reply->status, "%s", reply->text);
}

pk_status link_send(struct link *link, const struct command *command, double seconds,
                    struct reply *reply)
{
    enum ring_name name = ring_of(command->verb);
    struct link_ring *ring = &link->rings[name];
    const struct os_bell *bell = &link->view.bells[BELL_OF_COMMANDS(name)];
    if (link->ended)
        return explain(link);
    if (ring->written - ring->known_done >= WORK_SLOTS) {
        os_bell_ring(bell);
        /* For room for a batch, so that the two do not wake each other for each command. */
        TRY(await(link, name, ring->written - WORK_SLOTS + MAX_BATCH_COMMANDS, seconds));
    }
    struct command *slot = board_slot(link->view.board, name, ring->written);
    memcpy(slot, command,
           command->verb == DO_LAUNCH ? sizeof *command
                                      : offsetof(struct command, ends) + sizeof command->ends);
    slot->is_awaited = reply;
    link->view.board->rings[name].written = ++ring->written;
    /* That can wait until the helper has something else to do. */
    if (command->verb != DO_MARKER_DESTROY)
        os_bell_ring(bell);
    if (!reply)
        return PK_OK;
    TRY(await(link, name, ring->written, seconds));
    return read_reply(link, name, reply);
}

/* ---- Starting and sharing ---- */

static void destroy(struct link *link)
{
    helper_stop(&link->helper);
    for (unsigned i = 0; i < BELL_COUNT; i++)
        os_bell_release(&link->view.bells[i]);
    os_pages_release(&link->view.pages);
    while (link->idle_markers) {
        struct proxy_marker *marker = link->idle_markers;
        link->idle_markers = marker->next_idle;
        free(marker);
    }
    for (enum ring_name ring = 0; ring < RING_COUNT; ring++)
        os_mutex_destroy(&link->rings[ring].lock);
    os_mutex_destroy(&link->ending_lock);
    free(link);
}

static pk_status start(const struct helper *helper, const struct setup *setup, struct link **out)
{
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        return FAIL_HOST_MEMORY();
    link->route = setup->route.key;
    link->helper = (struct helper){.path = helper->path,
                                   .is_named = helper->is_named,
                                   .intent = "",
                                   .audible = helper->audible,
                                   .stays = true};
    for (enum ring_name ring = 0; ring < RING_COUNT; ring++)
        os_mutex_init(&link->rings[ring].lock);
    os_mutex_init(&link->ending_lock);
    pk_status status = helper_start(&link->helper);
    if (status == PK_OK && !(helper_hand_over(&link->helper, setup) &&
                             board_share(&link->view, link->helper.child.channel, true)))
        status = FAIL(PK_ERROR_UNAVAILABLE, "no memory can be shared with it: %s", strerror(errno));
    if (status == PK_OK)
        *out = link;
    else
        destroy(link);
    return status;
}

static void forget_links(void)
{
    os_mutex_init(&list_lock);
    links = NULL;
}

pk_status link_acquire(const struct helper *helper, const struct setup *setup, struct link **out)
{
    static atomic_flag heeds_forks = ATOMIC_FLAG_INIT;
    os_after_fork(&heeds_forks, forget_links);
    os_lock(&list_lock);
    struct link *link = links;
    while (link && (link->route != setup->route.key || link_check(link, true) != PK_OK))
        link = link->next;
    pk_status status = link ? PK_OK : start(helper, setup, &link);
    if (status == PK_OK && !link->users++) {
        link->next = links;
        links = link;
    }
    os_unlock(&list_lock);
    *out = link;
    return status;
}

void link_release(struct link *link)
{
    os_lock(&list_lock);
    if (!--link->users) {
        struct link **place = &links;
        while (*place != link)
            place = &(*place)->next;
        *place = link->next;
        /* Under the lock, so that the next helper finds the card free. */
        destroy(link);
    }
    os_unlock(&list_lock);
}
