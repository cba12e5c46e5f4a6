/* What an operation tells `portbench run` and `portbench check` about itself.
 *
 * To add one, write ops/NAME.c, which defines `const struct bench_op NAME_bench`, and add its line
 * to ops/list.h. ops/peak.c is a short example, and tensors.h has more help for operations on
 * pk_tensor.
 *
 * Both commands work on a workload: one call, with its operands on the host. They differ in how it
 * is chosen and where its operands go.
 *
 *     run     describe() makes it from a shape. It gets random inputs and is copied to the device.
 *     check   A part's draw() makes it at random. Each operand goes between guard bytes, in any
 * kind of memory. Afterwards the guards, the inputs and the gaps of the output must be as they
 * were.
 *
 * Both then call enqueue(), and give the output to judge(). Hooks marked "optional" may be NULL. */
#ifndef PK_OPERATION_H
#define PK_OPERATION_H

#include "check/trial.h"
#include "ops/list.h"
#include "workload.h"

/* A series of random cases. */
struct check_part {
    const char *name;
    unsigned for_variant, for_table; /* cases with each variant pinned, and with none */
    unsigned more_on_cards;
    /* Chooses case t->number: fills w->params, declares the operands and describes it all in
     * t->what. An input to which it gives no values gets random ones, and the output NaN. */
    pk_status (*draw)(struct trial *t, struct workload *w);
    /* Optional: makes the call in place of enqueue(), say through a plan. */
    pk_status (*call)(struct trial *t, struct workload *w, const struct placement *p);
    /* In place of those two, for a case that is no single call: runs it and judges it. */
    pk_status (*attempt)(struct trial *t);
    /* Optional: changes the number of cases for t's route and variant. */
    unsigned (*recount)(const struct trial *t, unsigned count);
    const char *suffix; /* optional: follows the variant's name in reports */
};

struct bench_op {
    const char *name;
    const char *variants;             /* the `op` of its variants in the library; NULL if none */
    const char *operands[SLOT_COUNT]; /* their names */
    const void *family;               /* optional: for hooks that several operations share */
    size_t params_size;               /* w->params starts as that many zeros */

    /* Queues the call. placed_tensor() gives its operands. */
    pk_status (*enqueue)(const struct workload *w, const struct placement *p);
    /* Holds `found`, which is laid out as the output, against a reference that shares no code with
     * the library. w->tensors are the operands as they were before the call. A timed workload is
     * judged many times and is large: keep what is dear in w->params, or judge a sample. */
    pk_status (*judge)(struct workload *w, const void *found, struct accuracy accuracy);
    /* Optional: frees what w->params holds beyond workload_alloc(). */
    void (*release)(struct workload *w);

    /* ---- For `run` ---- */

    const struct timed_case *timed; /* ends with {0} */
    struct shape_syntax syntax;     /* without a usage, --shape does not offer the operation */
    const char *unit;               /* FLOAT_UNIT, BYTES_UNIT or CALLS_UNIT */
    bool is_replayed;               /* as its peers are, so that the host's speed does not count */
    /* Fills w->params, declares the operands, and sets w->amount unless that is their bytes. The
     * numbers are within the syntax's range; it refuses those that do not go together. */
    pk_status (*describe)(struct workload *w, const struct shape *shape);
    /* Optional: gives values to a stretch of an input, in place of random_elements(). */
    void (*fill)(const struct workload *w, unsigned slot, uint64_t start, uint64_t bytes,
                 uint64_t *random);
    /* Optional: compiles the kernels ahead. The workload has no data. The caller frees any plan. */
    pk_status (*compile)(const struct workload *w, pk_context *ctx, pk_plan **plan);
    /* Optional: untimed work before the first call on a placement. It may set p->plan or
     * p->recording. */
    pk_status (*prepare)(struct workload *w, const char *variant, struct placement *p);
    /* Optional: whether that variant of the operation can run the call. */
    bool (*takes)(const struct workload *w, pk_context *ctx, const struct lab_variant *variant);
    /* Optional: what limits the call's speed. `ran` is all zeros if no variant ran. */
    struct demand (*demand)(const struct workload *w, const struct lab_variant *ran);

    /* ---- For `check` ---- */

    const struct check_part *parts; /* ends with {0} */
    bool may_lack_variants;         /* a route with none skips its parts, and does not fail them */
    /* Optional, both or neither: the parts run for each algorithm. Those count from 1, and the name
     * after the last is NULL. */
    const char *(*algorithm_name)(unsigned algorithm);
    bool (*has_algorithm)(pk_context *ctx, const char *variant, unsigned algorithm);
};

#define DECLARE_BENCH_OP(name) extern const struct bench_op name##_bench;
EACH_BENCH_OP(DECLARE_BENCH_OP)

/* Ends with NULL. */
extern const struct bench_op *const bench_ops[];

#endif
