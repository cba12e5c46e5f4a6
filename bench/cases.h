/* The timed cases: those that the operations name, and those of the user's own shapes. */
#ifndef PK_CASES_H
#define PK_CASES_H

#include "base/shape.h"

#include <stdbool.h>

enum {
    CASE_SMALL = 1,         /* for slow routes */
    CASE_HEADLINE = 2,      /* part of the default run */
    CASE_ANY_SPEED = 4,     /* for slow routes and fast ones */
    CASE_NEEDS_LINK = 8,    /* but not for a processor, whose transfers are plain copies */
    CASE_HOST_DATA = 16,    /* an operand is in the host's memory */
    CASE_MEMORY_LIMIT = 32, /* others are held against it, so --variant leaves it as it is */
    CASE_OWN = 64,          /* from --shape */
    CASE_MODEL = 128,       /* there are hundreds, so they run only if a pattern asks for them */
};

/* A row of an operation's table. */
struct timed_case {
    const char *name;
    unsigned flags;
    uint64_t numbers[SHAPE_NUMBERS];
    const char *words;  /* with commas between them */
    const void *design; /* optional: more than numbers and words can say */
};

struct bench_case {
    const struct bench_op *op;
    char name[128];
    unsigned flags;
    struct shape shape;
    const void *design;
};

pk_status case_from_table(const struct bench_op *op, const struct timed_case *row,
                          struct bench_case *c);
/* Refuses a shape that is too large for this host. */
pk_status case_from_shape(const char *text, struct bench_case *c);

#define FLOAT_UNIT "GFLOP/s"
#define INTEGER_UNIT "GOP/s"
#define BYTES_UNIT "GB/s"
#define CALLS_UNIT "calls/s"

/* One of the first two, by the name of a case or of a class of calls. */
const char *arithmetic_unit(const char *name);
const char *case_unit(const struct bench_case *c);
bool case_is_transfer(const struct bench_case *c);
bool case_is_latency(const struct bench_case *c);

/* ---- selection.c: which cases go to which routes ---- */

#define MAX_PATTERNS 64

struct run_options {
    const char *patterns[MAX_PATTERNS]; /* of case names; none means all */
    size_t pattern_count;
    const char *shapes[MAX_PATTERNS]; /* with these, no pattern means no named case */
    size_t shape_count;
    const char *variants; /* a pattern: time each variant that matches; NULL: the table's choice */
    bool headline_only, full, peers;
    struct bench_case *cases; /* from list_cases(), to free */
    size_t case_count;
};

/* Lists every named case, and then those of the shapes. Refuses a bad shape, and a pattern that
 * matches no case. */
pk_status list_cases(struct run_options *options);

pk_status add_case(struct run_options *options, const struct bench_case *c);
pk_status add_model_cases(struct run_options *options); /* in models.c */

/* Whether the options ask for it on a route of any size. */
bool case_is_asked_for(const struct bench_case *c, const struct run_options *options);

/* `card` is any route to the device, or NULL. */
bool case_is_selected(const struct bench_case *c, const pk_route *card,
                      const struct run_options *options);

/* The first selected case that keeps a card busy by itself, or else the headline f32 GEMM. */
const struct bench_case *soak_case(const pk_route *card, const struct run_options *options);

#endif
