#include "card.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct marker {
    int card;
    atomic_int references;
    _Atomic enum progress progress;
    double submitted, reached;
};

/* A marker, a copy or a launch. */
struct command {
    struct command *next;
    enum fault fault;
    struct marker *marker;
    void *to;
    const void *from;
    size_t bytes;
    struct call call;
};

static struct card {
    struct command *first, *last;
    uint64_t queued, finished;
    bool has_thread;
    atomic_bool broken; /* it runs nothing more */
    atomic_bool lost;   /* and the caller has been told */
} cards[MAX_CARDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void launch(int card, const struct call *call, enum fault fault)
{
    double start = seconds_now();
    unsigned long groups = (unsigned long)call->groups[0] * call->groups[1];
    if (fault == WRONG || fault == WRONG_ONE || fault == WRONG_LAST)
        run_wrongly(card, call, fault);
    else
        kernel_run(call);
    if (fault == SLOW)
        sleep_until(start + (double)(groups * config.us) * 1e-6);
    log_event("launch %s %lu %.6f %.6f", call->entry.name, groups, start, seconds_now());
}

static void execute(int card, const struct command *command)
{
    if (command->fault == HANG)
        hang_for_ever();
    if (command->fault == LOSE)
        cards[card].broken = true;
    struct marker *marker = command->marker;
    if (marker) {
        marker->reached = seconds_now();
        log_event("submit %.6f %.6f", marker->submitted, marker->reached);
        marker->progress = cards[card].broken ? FAILED : DONE;
        marker_release(marker);
    } else if (cards[card].broken) {
        return;
    } else if (command->call.entry.function) {
        launch(card, &command->call, command->fault);
    } else {
        memmove(command->to, command->from, command->bytes);
    }
}

static void *work(void *argument)
{
    struct card *card = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!card->first)
            pthread_cond_wait(&changed, &lock);
        struct command *command = card->first;
        pthread_mutex_unlock(&lock);
        execute((int)(card - cards), command);
        pthread_mutex_lock(&lock);
        card->first = command->next;
        card->finished++;
        free(command);
        pthread_cond_broadcast(&changed);
    }
    return NULL;
}

/* The program's signals must go to its own threads. */
static void start_thread(struct card *card)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, card))
        abort();
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    card->has_thread = true;
}

static void enqueue(struct card *card, const struct command *contents)
{
    struct command *command = allocate_zeroed(sizeof *command);
    *command = *contents;
    pthread_mutex_lock(&lock);
    if (!card->has_thread)
        start_thread(card);
    *(card->first ? &card->last->next : &card->first) = command;
    card->last = command;
    card->queued++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void card_launch(int card, const struct call *call)
{
    enum fault fault =
        on_launch(card, call->entry.name, (uint64_t)call->groups[0] * call->groups[1]);
    enqueue(&cards[card], &(struct command){.fault = fault, .call = *call});
}

void card_copy(int card, enum direction direction, void *to, const void *from, size_t bytes)
{
    struct command command = {.to = to, .from = from, .bytes = bytes};
    cpu_set_t cores;
    if (fault_strikes(FAR_CORE, card, NULL) && sched_getaffinity(0, sizeof cores, &cores) == 0) {
        /* A near copy waits too: a bare one is so short that a busy host's jitter would swamp it.
         */
        double share = CPU_ISSET(config.code, &cores) ? 0.25 : 1;
        sleep_until(seconds_now() + share * (double)(bytes >> 20) * (double)config.us * 1e-6);
    }
    if (direction == UPLOAD)
        log_event("upload %zu", bytes);
    if (direction == DOWNLOAD) {
        log_event("download %zu", bytes);
        if (fault_strikes(LOSE_IN_DOWNLOAD, card, NULL)) {
            log_event("fault download");
            command.fault = LOSE;
        }
    }
    enqueue(&cards[card], &command);
}

void card_finish(int card)
{
    pthread_mutex_lock(&lock);
    for (uint64_t queued = cards[card].queued; cards[card].finished < queued;)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    if (cards[card].broken)
        cards[card].lost = true;
}

bool card_is_lost(int card)
{
    return cards[card].lost;
}

struct marker *card_mark(int card)
{
    struct marker *marker = allocate_zeroed(sizeof *marker);
    marker->card = card;
    marker->references = 2; /* the caller's and the queue's */
    marker->submitted = seconds_now();
    enqueue(&cards[card], &(struct command){.marker = marker});
    return marker;
}

enum progress marker_progress(struct marker *marker, double *seconds)
{
    enum progress progress = marker->progress;
    if (progress == FAILED)
        cards[marker->card].lost = true;
    if (progress == DONE && seconds)
        *seconds = marker->reached;
    return progress;
}

void marker_release(struct marker *marker)
{
    if (marker && --marker->references == 0)
        free(marker);
}
