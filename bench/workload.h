/* One call of an operation, with its operands on the host. It is what `run` times and what `check`
 * tries; operation.h tells how an operation makes one. */
#ifndef PK_WORKLOAD_H
#define PK_WORKLOAD_H

#include "api/lab.h"
#include "cases.h"
#include "reference.h"

/* The places of the operands. Any input may be absent, and further ones follow the output. */
enum slot {
    SLOT_FIRST,  /* A, x or the data */
    SLOT_SECOND, /* B, w, a scale or indices */
    SLOT_OUTPUT,
    SLOT_COUNT = 8
};

/* Where a timed operand lies. */
enum feed {
    FEED_DEVICE,
    FEED_HOST,
    FEED_PINNED,
};

struct workload {
    const struct bench_op *op;
    const struct bench_case *source; /* NULL unless it is timed */
    void *params;                    /* the operation's own */
    struct oracle *oracle;           /* if that is what judges it */
    pk_tensor tensors[SLOT_COUNT];   /* on the host; all zeros where the call has none */
    void *host[SLOT_COUNT];          /* their memory */
    uint64_t size[SLOT_COUNT];       /* in bytes, with their gaps */
    bool is_output[SLOT_COUNT];      /* the call works in place on this input */
    /* For `check`: if not 0, an input that the call writes too; and what it then holds. */
    unsigned written_too;
    const void *found_too;

    /* Only for timing. */
    double amount; /* operations or bytes in one call */
    enum feed feeds[SLOT_COUNT];
    bool for_matrix_units;
    bool output_varies; /* from call to call, so enqueue() verifies each */
    /* What judge() takes, where that is more than a pass over the operands. */
    uint64_t reference_bytes;
    double reference_terms;

    void *owned[8 * SLOT_COUNT];
    unsigned owned_count;
};

/* Where one call runs, and where it finds its operands. */
struct placement {
    pk_context *ctx;
    pk_queue *queue;
    pk_operand at[SLOT_COUNT];
    pk_plan *plan;           /* from the operation's prepare(), or NULL */
    pk_recording *recording; /* likewise */
    unsigned number;         /* of a timed call, from 1 */
};

/* What one call needs at the least: arithmetic of one kind, and bytes to and from memory. Whichever
 * takes longer at the measured peak is its limit. */
struct demand {
    const char *arithmetic; /* as "f32"; NULL if memory is its only limit, or if it is no kernel */
    double operations, bytes;
};

/* ---- For the operations ---- */

/* The tensor has a type, a shape and strides, and no memory yet. */
void declare_tensor(struct workload *w, unsigned slot, pk_tensor tensor);
#define DECLARE_DENSE(w, slot, of, ...)                                                            \
    declare_tensor(w, slot, PK_DENSE((pk_operand){.type = (of)}, __VA_ARGS__))
/* The input is the output, which has been declared. */
void declare_in_place(struct workload *w, unsigned slot);

/* All zeros if the call has no such operand. */
pk_tensor placed_tensor(const struct workload *w, const struct placement *p, unsigned slot);

/* Memory that lasts as long as the workload. It is not cleared. */
pk_status workload_alloc(struct workload *w, uint64_t bytes, void *pointer_to_pointer);
/* Of all operands. */
uint64_t workload_bytes(const struct workload *w);

/* The demand of a call whose amount is the bytes that it moves. */
struct demand demand_of_bytes(const struct workload *w, const struct lab_variant *ran);

/* ---- For the harness. After a failure, workload_free() is still called. ---- */

/* With no operands yet. */
pk_status workload_begin(struct workload *w, const struct bench_op *op);
/* A timed case without its data, and with. */
pk_status workload_describe(struct workload *w, const struct bench_case *source);
pk_status workload_init(struct workload *w, const struct bench_case *source);
void workload_free(struct workload *w);

/* Gives a declared operand its host memory. */
pk_status workload_alloc_operand(struct workload *w, unsigned slot);

/* Judges host[SLOT_OUTPUT]. */
pk_status workload_verify(struct workload *w, struct accuracy accuracy);

/* What the variant that ran the queue's last call is held to. */
struct accuracy last_call_accuracy(const pk_context *ctx, const pk_queue *queue);

/* In the unit of the case, for one call in that time. */
double workload_rate(const struct workload *w, double seconds);

#endif
