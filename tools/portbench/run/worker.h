/* A run calls no driver itself. Each card is measured by a worker: this program again, in a process
 * of its own, which sends what it finds as it goes. So a driver that crashes or hangs costs only
 * its own route, and Ctrl-C loses only the case in hand.
 *
 * Messages are JSON objects whose `what` tells their kind. The first to a worker is its job. */
#ifndef PORTBENCH_WORKER_H
#define PORTBENCH_WORKER_H

#include "os/process.h"
#include "portbench.h"

cJSON *message_new(const char *what);
void message_set_status(cJSON *message, pk_status status, const char *reason);
pk_status message_status(const cJSON *message);

/* ---- In the run ---- */

struct worker {
    struct os_child child;
    double last_heard;
    double patience; /* seconds of silence after which it counts as hung */
};

/* A failure shows as the first message, `ended`. Deletes the job. */
void worker_start(struct worker *worker, cJSON *job, double patience);
/* Deletes the message. */
void worker_tell(const struct worker *worker, cJSON *message);
/* The next message, to delete; NULL if none comes within `seconds`. A worker that has died or hung
 * gives `ended`, with `how`. What it logs is printed here. */
cJSON *worker_hear(struct worker *worker, double seconds);
void worker_stop(struct worker *worker);

/* ---- In the worker ---- */

/* Deletes the message. */
void worker_say(cJSON *message);
/* NULL if none comes within `seconds`. */
cJSON *worker_listen(double seconds);

/* ---- job.c: the routes and options of a job ---- */

struct job {
    const cJSON *message;
    struct run_options options;
    struct testbed bed; /* a seat for each route, in the order of job_add_route() */
};

cJSON *job_new(const char *what, const struct arguments *arguments,
               const struct run_options *options);
void job_add_route(cJSON *job, const struct testbed *bed, const struct seat *seat);

/* Lists the routes again, and opens none. */
pk_status job_read(const cJSON *message, struct job *job);
/* A message about one of the job's seats, with its number in the run as `seat`. */
cJSON *job_message(const struct job *job, const char *what, const struct seat *seat);

/* ---- The jobs ---- */

pk_status work_on_cases(struct job *job);
pk_status work_on_soak(struct job *job);
pk_status work_on_check(struct job *job);
pk_status work_on_bundle(struct job *job);
void work_on_facts(void);

#endif
