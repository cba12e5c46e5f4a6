/* `compare`, as docs/portbench.md has it. Reports are boiled down to records, a judge (pair.c or
 * fleet.c) makes remarks on those, and the remarks are printed. */
#ifndef PORTBENCH_COMPARE_H
#define PORTBENCH_COMPARE_H

#include "reports.h"

/* ---- storage.c. To run out of memory ends the program. ---- */

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, room;                                                                        \
    }
/* Appends an item for the caller to fill. This may move the others. */
#define LIST_ADD(list)                                                                             \
    ((list).items = list_grow((list).items, (list).count, &(list).room, sizeof *(list).items),     \
     &(list).items[(list).count++])
#define LIST_SORT(list, order) list_sort((list).items, (list).count, sizeof *(list).items, order)
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the item */
#define EACH(type, item, list)                                                                     \
    for (type *item = (list).items; (list).count && (item) < (list).items + (list).count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

void *list_grow(void *items, size_t count, size_t *room, size_t item_size);
void list_sort(void *items, size_t count, size_t item_size,
               int (*order)(const void *, const void *));
void *allocate_cleared(size_t count, size_t item_size);

/* The one cleaned copy of a text, from any thread. The records hold only such names, so equal
 * pointers mean equal texts. */
const char *name_for(const char *text);
PRINTF_LIKE(1) const char *name_printf(const char *format, ...);
void names_free(void);

/* Quick, and in no order that people would see sense in. */
static inline int order_names(const char *a, const char *b)
{
    return ORDER((uintptr_t)a, (uintptr_t)b);
}

/* ---- The records ---- */

enum state {
    STATE_UNTRIED, /* or a status that only a later release knows */
    STATE_OK,
    STATE_WRONG,
    STATE_FAILED,
    STATE_SKIPPED,
    STATE_UNAVAILABLE,
    STATE_GONE, /* in no report: the judges' word for what is no longer there */
};

extern const char *const state_names[];

static inline bool is_failure(enum state state)
{
    return state == STATE_WRONG || state == STATE_FAILED;
}

static inline bool is_absence(enum state state)
{
    return state >= STATE_SKIPPED;
}

struct case_record {
    const char *name, *variant, *reason, *unit;
    double seconds; /* 0 if it was not timed; for a soak, 1 / rate */
    double rate;    /* 0 if unknown */
    float spread;
    uint32_t position; /* in its route, as it was read */
    int16_t node;      /* -1 without one */
    uint8_t state;
    bool is_soak;
    bool among_variants; /* the route has this case with other variants too */
};

struct route_record {
    const char *backend, *device, *driver, *reason;
    enum state state;
    LIST(struct case_record) cases; /* those of one name are together, in order_names() */
};

struct card_record {
    const struct run_record *run;
    const char *pci, *uuid, *type;
    const char *device; /* the most telling of its routes' names */
    int index;          /* -1 if unknown */
    uint32_t device_id;
    size_t model;                     /* shared by like cards */
    LIST(struct route_record) routes; /* the machine's, whether the run took them or not */
};

struct backend_record {
    const char *name;
    const char *missing; /* why it gives no route at all; NULL if it gives one */
};

struct run_record {
    char *path; /* as it was given, not cleaned */
    const char *file, *host, *time;
    const char *error; /* NULL if it was read */
    int rank;          /* -1 without one */
    int gpus, required_gpus;
    bool interrupted;
    bool lists_machine; /* it tells what there was, beyond what was run */
    LIST(struct card_record) cards;
    LIST(struct backend_record) backends; /* those that the run loaded, or tried to */
};

/* ---- The comparison ---- */

/* In the order of their weight. Those before REMARK_FIXED are named, and give status 1. */
enum remark_kind {
    REMARK_WRONG,
    REMARK_FAILED,
    REMARK_TOO_FEW_GPUS,
    REMARK_LOST,
    REMARK_SLOWER,
    REMARK_FIXED,
    REMARK_FASTER,
    REMARK_DRIVER,
    REMARK_NOTE,
};

/* A case, or else a route, or else a card; or none of them. */
struct place {
    const struct card_record *card;
    const struct route_record *route;
    const struct case_record *result;
};

struct remark {
    enum remark_kind kind;
    const struct run_record *run; /* NULL if it concerns the fleet */
    struct place at;
    struct place baseline; /* what it was held against; in a fleet, the median card */
    const char *backend;   /* NULL for a whole card or host */
    enum state state;
    const char *reason;
    double slowdown, margin; /* as shares of the baseline's time */
    size_t like_cards;       /* in a fleet: how many stand behind the baseline */
};

enum compare_mode {
    MODE_BEFORE_AFTER,
    MODE_BASELINE,
    MODE_FLEET
};

struct filter {
    const char *const *patterns;
    size_t pattern_count;
    uint32_t backends; /* 0 for all */
    const char *device;
};

struct comparison {
    struct filter filter;
    double tolerance; /* a share, not a percentage */
    enum compare_mode mode;
    LIST(struct run_record) runs;
    const struct run_record *before, *after; /* unless it is a fleet */
    bool from_folder;
    size_t model_count;
    size_t unreadable, compared, not_compared;
    LIST(struct remark) remarks;
};

/* ---- filter.c ---- */

pk_status filter_init(struct filter *filter, const struct compare_options *options);
bool wants_case(const struct filter *filter, const char *name);
bool wants_backend(const struct filter *filter, const char *backend);
bool wants_card(const struct filter *filter, const struct card_record *card);

/* ---- load.c ---- */

/* Reads the files and folders into `runs`. One that cannot be read is a run with only an error. */
void load_runs(struct comparison *c, char *const *paths, int count);
void free_runs(struct comparison *c);

/* ---- extract.c ---- */

/* Leaves out the cases that the filter does not want. Forget the run either way. */
pk_status extract_run(const cJSON *report, const struct filter *filter, struct run_record *run);
void forget_run(struct run_record *run);

/* ---- records.c ---- */

bool is_gpu(const struct card_record *card);
/* False if the run left it out, as --device and a rank do. */
bool was_taken(const struct card_record *card);
bool has_working_gpu(const struct run_record *run);
/* What became of a backend on a card, which is NULL if the run does not know it at all. */
enum state backend_state(const struct run_record *run, const struct card_record *card,
                         const char *backend, const char **reason);
/* Where the cases of the name at `first` end. */
size_t end_of_case(const struct route_record *route, size_t first);
enum state state_of(struct place place);

/* ---- models.c ---- */

/* A device's name without what drivers add to it. */
const char *plain_name(const char *device);
/* Sets each card's `device` and `model`. */
void assign_models(struct comparison *c);

/* ---- judge.c: what pair.c and fleet.c share ---- */

/* The remark is for the caller to complete, until the next is added. */
struct remark *add_remark(struct comparison *c, enum remark_kind kind, const struct run_record *run,
                          struct place at);
bool is_short_case(const struct case_record *result);
/* The least slowdown that counts for this case, before any spread. */
double least_margin(const struct comparison *c, const struct case_record *baseline);
/* Counts it as compared, and remarks on it if it is beyond the margin either way. */
void judge_time(struct comparison *c, struct place at, struct place baseline, double margin,
                size_t like_cards);
/* These give NULL if there is nothing to name. */
struct remark *judge_result_failure(struct comparison *c, struct place at);
struct remark *judge_route_failure(struct comparison *c, struct place at);
void judge_host(struct comparison *c, const struct run_record *run);

/* ---- counterparts.c ---- */

/* The results of one case on one route. */
struct span {
    const struct case_record *first;
    size_t count;
};

/* For each result after, the one before, or NULL. Free the list. */
const struct case_record **find_counterparts(struct span before, struct span after,
                                             enum compare_mode mode);

/* ---- pair.c and fleet.c ---- */

/* False if the runs took different cards of one host, as two ranks do. */
bool are_before_and_after(const struct run_record *a, const struct run_record *b);
void judge_pair(struct comparison *c, const struct run_record *before,
                const struct run_record *after);
void judge_fleet(struct comparison *c);

/* ---- norm.c ---- */

struct norm {
    size_t count;   /* the healthy ones are the first so many */
    size_t median;  /* of those */
    double scatter; /* their standard deviation, by a robust estimate */
    double margin;  /* the slowdown that the scatter explains */
};

/* Takes the logarithms of one or more times, in rising order. The scatter is taken to be at least
 * `least_scatter`, and all within `least_margin` of the median are healthy. */
struct norm find_norm(const double *logs, size_t count, double least_margin, double least_scatter);

/* ---- remarks.c, text.c and json.c ---- */

static inline bool is_named(const struct remark *remark)
{
    return remark->kind < REMARK_FIXED;
}

/* The named ones first, card by card from the worst, and then the others. */
void sort_remarks(struct comparison *c);
size_t count_named(const struct comparison *c);
/* Where the remarks end that go together with the one at `first`, being on its card or host. */
size_t end_of_subject(const struct comparison *c, size_t first);

void print_comparison(const struct comparison *c);
int print_comparison_json(const struct comparison *c);

#endif
