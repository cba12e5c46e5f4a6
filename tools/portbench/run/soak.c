/* All chosen cards at once, each through its best route, under a load that rises in steps. */
#include "session.h"

#include "base/text.h"
#include "measure.h"
#include "soak_journal.h"

#include <math.h>
#include <stdlib.h>

#define STEP_PERCENT 20
#define LONGEST_RAMP_SECONDS 120.0
#define JOURNAL_SECONDS 1.0
#define SHORTEST_SAMPLE_SECONDS 0.25
#define MOST_SAMPLES 400
/* Of the time at full load: clocks and fans are still settling. */
#define WARM_UP_SHARE 0.2

struct burner {
    const struct seat *seat;
    struct worker worker;
    bool ready, running;
    pk_status status;
    char reason[ERROR_TEXT_SIZE];
    double failed_at, failed_load, calls;
    cJSON *samples;
};

struct soak {
    struct session *session;
    struct burner *burners;
    size_t count;
    double seconds, sample_seconds, start, load, journalled_at;
    struct soak_journal journal;
    cJSON *steps;
};

static double elapsed(const struct soak *soak)
{
    return soak->start > 0 ? round((os_now() - soak->start) * 1e3) / 1e3 : 0;
}

static cJSON *add_card(const struct soak *soak, cJSON *cards, const struct burner *burner)
{
    const struct bench_case *c = soak_case(burner->seat->card, &soak->session->options);
    cJSON *card = json_append_object(cards);
    json_seat(card, burner->seat);
    json_text(card, "case", c->name);
    json_text(card, "unit", case_unit(c));
    return card;
}

static void write_journal(struct soak *soak)
{
    cJSON *entry = cJSON_CreateObject();
    json_text(entry, "time", field_text(soak->session->report, "time"));
    cJSON_AddNumberToObject(entry, "seconds", soak->seconds);
    cJSON_AddNumberToObject(entry, "elapsed", elapsed(soak));
    cJSON_AddNumberToObject(entry, "load", soak->load);
    cJSON *cards = cJSON_AddArrayToObject(entry, "cards");
    for (const struct burner *b = soak->burners; b < soak->burners + soak->count; b++)
        if (b->running)
            watcher_add_reading(soak->session, b->seat, add_card(soak, cards, b));
    soak_journal_write(&soak->journal, entry);
    soak->journalled_at = os_now();
}

static void finish(struct soak *soak, struct burner *burner, pk_status status, const char *why)
{
    burner->status = status;
    TEXT_COPY(burner->reason, why);
    burner->failed_at = elapsed(soak);
    burner->failed_load = soak->load;
    burner->running = false;
    soak->session->failed |= status != PK_OK;
    if (status != PK_OK)
        complain(0, "%s left the soak: %s", seat_device(burner->seat), why);
    worker_stop(&burner->worker);
}

static void take_message(struct soak *soak, struct burner *burner, cJSON *message)
{
    if (field_is(message, "what", "entering")) {
        burner->seat = session_seat(soak->session, message);
    } else if (field_is(message, "what", "ready")) {
        burner->ready = true;
    } else if (field_is(message, "what", "done")) {
        finish(soak, burner, message_status(message), field_text(message, "reason"));
    } else if (field_is(message, "what", "ended") && !session_interrupted()) {
        char why[128] = "";
        TEXT_APPEND(why, "the driver %s", field_text(message, "how"));
        finish(soak, burner, PK_ERROR_DRIVER, why);
    } else if (field_is(message, "what", "sample")) {
        burner->calls += field_number(message, "calls");
        cJSON_DeleteItemFromObject(message, "what");
        cJSON_AddNumberToObject(message, "time", elapsed(soak));
        watcher_add_reading(soak->session, burner->seat, message);
        cJSON_AddItemToArray(burner->samples, message);
        return;
    }
    cJSON_Delete(message);
}

/* Takes in what has come, and gives the number of cards that still run and, if asked, are not yet
 * ready. After Ctrl-C there are none. */
static size_t attend(struct soak *soak, bool only_unready)
{
    os_sleep(GLANCE_SECONDS / 5);
    watcher_drain(soak->session);
    size_t count = 0;
    for (struct burner *b = soak->burners; b < soak->burners + soak->count; b++) {
        if (b->ready && !soak->start) /* it has nothing to say while it waits for the others */
            b->worker.last_heard = os_now();
        cJSON *message = NULL;
        while (b->running && !session_interrupted() && (message = worker_hear(&b->worker, 0)))
            take_message(soak, b, message);
        count += b->running && !(only_unready && b->ready);
    }
    if (os_now() - soak->journalled_at >= JOURNAL_SECONDS)
        write_journal(soak);
    return session_interrupted() ? 0 : count;
}

static void tell_load(const struct soak *soak, double load)
{
    for (const struct burner *b = soak->burners; b < soak->burners + soak->count; b++) {
        cJSON *order = message_new("load");
        cJSON_AddNumberToObject(order, "load", load);
        worker_tell(&b->worker, order);
    }
}

static void ramp_up(struct soak *soak)
{
    double step_seconds =
        fmin(soak->seconds / 2, LONGEST_RAMP_SECONDS) / (100.0 / STEP_PERCENT - 1);
    soak->start = os_now();
    while (elapsed(soak) < soak->seconds && attend(soak, false)) {
        if (soak->load < 100 && elapsed(soak) >= soak->load / STEP_PERCENT * step_seconds) {
            soak->load += STEP_PERCENT;
            write_journal(soak);
            tell_load(soak, soak->load);
            cJSON *step = json_append_object(soak->steps);
            cJSON_AddNumberToObject(step, "time", elapsed(soak));
            cJSON_AddNumberToObject(step, "load", soak->load);
        }
        char text[64] = "";
        TEXT_APPEND(text, "%.0f of %.0f s, at %.0f%%", elapsed(soak), soak->seconds, soak->load);
        show_progress("soak", text);
    }
    tell_load(soak, 0);
    while (attend(soak, false))
        continue;
}

/* The routes go in the order of their rank, and the worker takes the first that opens. */
static void start_burner(struct soak *soak, const struct seat *card)
{
    const struct session *session = soak->session;
    const struct seat *seats = session->bed.seats, *end = seats + session->bed.count;
    struct burner *burner = &soak->burners[soak->count++];
    burner->samples = cJSON_CreateArray();
    cJSON *job = job_new("soak", session->arguments, &session->options);
    cJSON_AddNumberToObject(job, "sample_seconds", soak->sample_seconds);
    for (int rank = 0; rank < (int)pk_machine_route_count(session->bed.machine); rank++) {
        for (const struct seat *seat = seats; seat < end; seat++) {
            if (!seat->route || seat->route->device_index != card->route->device_index ||
                seat->route->rank != rank)
                continue;
            job_add_route(job, &session->bed, seat);
            burner->seat = burner->seat ? burner->seat : seat;
        }
    }
    if (!burner->seat) {
        cJSON_Delete(job);
        burner->seat = card;
        finish(soak, burner, card->status, card->reason);
        return;
    }
    burner->running = true;
    worker_start(&burner->worker, job,
                 soak->sample_seconds + session_patience(session, burner->seat));
}

static void add_steady_rate(cJSON *card, const cJSON *samples)
{
    double full_seconds = 0, passed = 0, seconds = 0, work = 0, rates[2 * MOST_SAMPLES], spread = 0;
    FOR_EACH(sample, samples)
        full_seconds += field_number(sample, "load") == 100 ? field_number(sample, "seconds") : 0;
    size_t count = 0;
    FOR_EACH(sample, samples) {
        if (field_number(sample, "load") < 100 || count == sizeof rates / sizeof *rates)
            continue;
        passed += field_number(sample, "seconds");
        if (passed <= WARM_UP_SHARE * full_seconds)
            continue;
        rates[count] = field_number(sample, "rate");
        seconds += field_number(sample, "seconds");
        work += rates[count++] * field_number(sample, "seconds");
    }
    if (!count)
        return;
    median_of(rates, count, &spread);
    cJSON_AddNumberToObject(card, "rate", work / seconds);
    cJSON_AddNumberToObject(card, "spread", spread);
}

/* Gives the number of cards that have a steady rate. */
static int add_to_report(const struct soak *soak)
{
    cJSON *summary = cJSON_AddObjectToObject(soak->session->report, "soak");
    cJSON_AddNumberToObject(summary, "seconds", soak->seconds);
    cJSON_AddNumberToObject(summary, "elapsed", elapsed(soak));
    cJSON_AddItemToObject(summary, "steps", soak->steps);
    cJSON *cards = cJSON_AddArrayToObject(summary, "cards");
    const char *unit = "";
    double total = 0;
    int steady = 0;
    for (const struct burner *b = soak->burners; b < soak->burners + soak->count; b++) {
        cJSON *card = add_card(soak, cards, b);
        json_text(card, "status", status_word(b->status));
        json_text(card, "reason", b->reason);
        cJSON_AddNumberToObject(card, "calls", b->calls);
        if (b->status == PK_OK) {
            add_steady_rate(card, b->samples);
        } else {
            cJSON_AddNumberToObject(card, "failed_at", b->failed_at);
            cJSON_AddNumberToObject(card, "failed_load", b->failed_load);
        }
        cJSON_AddItemToObject(card, "samples", b->samples);
        if (!field(card, "rate"))
            continue;
        total += !steady++ || field_is(card, "unit", unit) ? field_number(card, "rate") : NAN;
        unit = field_text(card, "unit");
    }
    if (total > 0) {
        cJSON_AddNumberToObject(summary, "rate", total);
        json_text(summary, "unit", unit);
    }
    return steady;
}

void soak(struct session *session, double seconds)
{
    struct soak soak = {session, calloc(session->bed.count, sizeof *soak.burners),
                        .seconds = seconds,
                        .sample_seconds = fmax(SHORTEST_SAMPLE_SECONDS, seconds / MOST_SAMPLES)};
    if (!soak.burners) {
        session->failed = complain(true, "out of memory");
        return;
    }
    soak.steps = cJSON_CreateArray();
    if (!soak_journal_open(&soak.journal, &session->settings))
        complain(0, "warning: the soak keeps no journal, since the cache folder cannot be written");
    const struct seat *card = NULL;
    for (size_t i = 0; (card = testbed_card(&session->bed, i)); i++)
        start_burner(&soak, card);
    show_progress("soak", "verifying the first results");
    while (attend(&soak, true))
        continue;
    ramp_up(&soak);
    for (size_t i = 0; i < soak.count; i++)
        worker_stop(&soak.burners[i].worker);
    int steady = add_to_report(&soak);
    soak_journal_close(&soak.journal, session_interrupted() ? 0 : steady);
    clear_progress();
    free(soak.burners);
}
