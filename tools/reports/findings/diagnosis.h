/* What the checks share: the report sorted by device, and the findings so far. A number that the
 * report lacks is NAN, so each test is written to be false with one. */
#ifndef PORTBENCH_DIAGNOSIS_H
#define PORTBENCH_DIAGNOSIS_H

#include "backend/route_info.h"
#include "base/numbers.h"
#include "base/text.h"
#include "reports.h"

#include <math.h>
#include <string.h>

/* Smaller transfers measure the driver's latency more than the link. */
#define LARGE_TRANSFER ((double)(16 * MIB))

enum severity {
    SEVERITY_ERROR,
    SEVERITY_WARNING,
    SEVERITY_NOTE,
    SEVERITY_COUNT
};

/* A device that an API lists, a card on the bus, or both. */
struct subject {
    char name[256];
    const char *pci, *uuid;
    double index, vendor_id;
    bool is_gpu, integrated;
    bool listed;        /* by some API */
    unsigned listed_by; /* a bit for each of `gpu_backends` that the machine has it on */
    bool asked;         /* this run was to use it; another rank may have the others */
    const cJSON *facts; /* of `cards` */
    const cJSON *soak;  /* of the soak's `cards` */
    /* By case and backend, and the fastest of those first. */
    const struct outcome *outcomes;
    size_t outcome_count;
};

struct outcome {
    const cJSON *json; /* of `results` */
    const struct subject *subject;
    const char *name, *backend;
    double rate; /* NAN unless it was verified */
    double spread, bytes, numa_node;
    size_t place; /* among the results */
    /* If it is its device's fastest of this case and backend: those of all devices. */
    const struct member *bests;
    size_t best_count;
};

struct diagnosis {
    const cJSON *report, *system;
    const cJSON *routes;  /* those that were asked for */
    const cJSON *listing; /* the machine's routes */
    struct subject *subjects;
    struct outcome *outcomes;
    size_t subject_count, outcome_count;
    struct member *bests;
    bool all_gpus_fail; /* and there are several */
    cJSON *found[SEVERITY_COUNT];
};

#define FOR_EACH_SUBJECT(each, d)                                                                  \
    for (const struct subject *(each) = (d)->subjects;                                             \
         (each) < (d)->subjects + (d)->subject_count; (each)++)
#define FOR_EACH_OUTCOME(each, subject)                                                            \
    for (const struct outcome *(each) = (subject)->outcomes;                                       \
         (each) < (subject)->outcomes + (subject)->outcome_count; (each)++)

/* ---- subjects.c ---- */

#define GPU_BACKEND_COUNT 3
extern const char *const gpu_backends[GPU_BACKEND_COUNT];

/* False if memory ran out. Free it either way. */
bool diagnosis_init(struct diagnosis *d, const cJSON *report);
void diagnosis_free(struct diagnosis *d);

/* Whether a route, a result or a card of a soak is on this device. */
bool is_on(const cJSON *entry, const struct subject *subject);
/* The same case on the same backend. */
bool same_work(const struct outcome *a, const struct outcome *b);
bool has_word(const cJSON *list, const char *word);

/* Sorts them. There must be some. */
double median(double *values, size_t count);

/* ---- findings.c ---- */

struct finding_draft {
    const char *kind;
    enum severity severity;
    char text[1024], advice[1024];
};

/* Both add sentences. */
PRINTF_LIKE(2) void say(struct finding_draft *draft, const char *format, ...);
PRINTF_LIKE(2) void advise(struct finding_draft *draft, const char *format, ...);
/* Ends the text with a driver's words, if there are any. */
void say_reason(struct finding_draft *draft, const char *reason);

/* `subject` is NULL unless it concerns one device. */
void add_finding(struct diagnosis *d, const struct subject *subject,
                 const struct finding_draft *draft);
bool has_finding(const struct diagnosis *d, const struct subject *subject, const char *kind);

bool is_of_windows(const struct diagnosis *d);
/* Where its drivers complain, to follow "see". */
const char *system_log(const struct diagnosis *d);

struct rate_text {
    char text[32];
};
struct rate_text rate_text(double rate);

/* ---- causes.c ---- */

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_SET_ASIDE, /* for a virtual machine */
    CAUSE_WITHHELD,  /* by a variable, a container or permissions, as schedulers do */
    CAUSE_BROKEN,
};

/* Says why none of `backends` (their names, in one text) shows the card, and what to do. */
enum cause explain_absence(const struct diagnosis *d, const struct subject *subject,
                           const char *backends, struct finding_draft *draft);
bool can_serve(const char *backend, const struct subject *subject);

/* ---- The checks, and what they know that others need ---- */

/* health.c */
void check_errors(struct diagnosis *d, const struct subject *subject);
void check_throttling(struct diagnosis *d, const struct subject *subject);
void check_power_limit(struct diagnosis *d, const struct subject *subject);
void check_sharing(struct diagnosis *d, const struct subject *subject);
bool is_shared(const struct subject *subject);
/* Says what held the card back, if its facts show it. */
bool explain_slowness(const struct subject *subject, struct finding_draft *draft);

/* link.c */
void check_link(struct diagnosis *d, const struct subject *subject);
void check_pinned(struct diagnosis *d, const struct subject *subject);

/* numa.c */
void check_numa(struct diagnosis *d, const struct subject *subject);

/* twins.c */
void check_twins(struct diagnosis *d, const struct subject *subject);

/* faults.c */
void check_faults(struct diagnosis *d, const struct subject *subject);
bool all_of_several_cards_fail(const struct diagnosis *d);
bool went_wrong(const cJSON *entry);

/* drivers.c */
void check_routes(struct diagnosis *d, const struct subject *subject);
void check_backends(struct diagnosis *d);
bool blames_old_driver(const cJSON *entry);

/* absent.c */
void check_absent_cards(struct diagnosis *d);

/* soak.c */
void check_soak(struct diagnosis *d, const struct subject *subject);
void check_unfinished_soaks(struct diagnosis *d);

#endif
