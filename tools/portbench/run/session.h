/* A run, as the process that the user started sees it. */
#ifndef PORTBENCH_SESSION_H
#define PORTBENCH_SESSION_H

#include "select/settings.h"
#include "worker.h"

/* How often a wait looks for Ctrl-C and for readings. */
#define GLANCE_SECONDS 0.05

struct session {
    const struct arguments *arguments;
    struct run_options options;
    struct settings settings;
    struct testbed bed; /* no seat is opened here; its status says what became of it */
    cJSON *report;
    bool failed; /* a wrong result, or a driver that broke */
    struct worker watcher;
    cJSON *readings; /* the last of each card, by its PCI address */
};

/* ---- session.c ---- */

/* Begins the report. From here on, Ctrl-C ends the run in good order. */
void session_begin(struct session *session);
bool session_interrupted(void);

/* The seat's entry among the report's routes. */
cJSON *session_route(const struct session *session, const struct seat *seat);
/* Notes that the seat works, or why it does not. */
void session_judge(struct session *session, struct seat *seat, pk_status status, const char *why);
/* The seat that a worker's message is about, or NULL. */
struct seat *session_seat(const struct session *session, const cJSON *message);

/* The seconds for which a worker may be silent. */
double session_patience(const struct session *session, const struct seat *seat);

/* The best-ranked route that has not failed to open; or NULL, with an error text. */
const struct seat *session_choice(const struct session *session);
unsigned session_count_gpus(const struct session *session);

const char *status_word(pk_status status);

/* ---- cases.c ---- */

void measure_cases(struct session *session);

/* ---- soak.c ---- */

void soak(struct session *session, double seconds);

/* ---- watcher.c ---- */

/* Gives the report its `cards`, and starts taking readings. */
void watcher_start(struct session *session);
/* Takes in the readings that have come. */
void watcher_drain(struct session *session);
void watcher_stop(struct session *session);

/* Adds the card's last temperature, power, clock and throttling. */
void watcher_add_reading(const struct session *session, const struct seat *seat, cJSON *object);

#endif
