/* The objects behind the public handles. Each keeps its context alive.
 *
 * An entry point that may compute, print a number or reach a driver begins with
 * USE_DEFAULT_FLOAT_MODE(). call_run() and call_plan() do that for the operations. */
#ifndef PK_API_H
#define PK_API_H

#include "api/spot_check.h"
#include "ops/gemm/gemm.h"
#include "ops/region.h"
#include "os/float_mode.h"
#include "select/machine.h"
#include "select/variants.h"

#define REMEMBERED_CHOICES 64
#define MOST_TRAITS 13

/* Where calls on host memory may go instead; see failover.c. */
enum detour {
    DETOUR_CPU,
    DETOUR_NEXT,
    DETOUR_COUNT
};

struct pk_queue {
    pk_context *ctx;
    struct track *track;
    const struct row *pinned; /* see lab.h */
    struct remembered {
        uint64_t shape;
        const struct variant *variant;
    } choices[REMEMBERED_CHOICES]; /* weighing every row takes as long as a launch */
    struct spot_checker spot_checker;
    double witness_due; /* see ops/ethash/search.c */
    bool has_work;      /* that was queued, and has not been waited for */
    pk_queue *detours[DETOUR_COUNT];
    char *spare; /* a copy of the output that the running call updates */
    size_t spare_size;
    const char *last_copy; /* the kernel of the last copy within the device; NULL: the driver */
    pk_call_info last_call;
    char error[ERROR_TEXT_SIZE];
};

struct pk_context {
    atomic_uint references;
    pk_machine *machine;
    const struct route *route;
    struct setup setup;
    bool is_lent;
    struct loan loan;
    struct cache cache;
    struct device device;
    struct step_runner runner;
    struct variants variants;
    pk_limits limits;
    pk_queue default_queue;

    bool fails_over;
    const struct route *cpu_route; /* if small calls may go there */
    unsigned cpu_threads;
    os_mutex detour_lock;
    pk_context *detours[DETOUR_COUNT];

    os_mutex error_lock;
    char error[ERROR_TEXT_SIZE];
};

struct pk_buffer {
    pk_context *ctx;
    struct buffer *buffer;
    uint64_t start, size; /* the part of it that is the caller's */
    bool pinned, read_only;
};

struct pk_plan {
    pk_context *ctx;
    const struct variant *variant;
    uint64_t traits[MOST_TRAITS]; /* see traits.c */
    pk_call_info info;
    /* GEMM's a and b; or a convolution's w, as it was given and as the variant reads it. */
    struct prepared prepared[2];
    uint64_t scratch_limit;
};

#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return FAIL(PK_ERROR_INVALID, "%s is NULL", #pointer);                                 \
    } while (0)

/* ---- context.c ---- */

pk_status context_open(pk_machine *machine, const struct route *route, pk_context **out);
/* The same, unless the route is blocked or ruled out. `loan` may be NULL, and is copied. */
pk_status context_open_if_ranked(pk_machine *machine, const struct route *route,
                                 const struct loan *loan, pk_context **out);
/* Opens the first route that will, from `rank` on. If all fail, the result is the failure of the
 * first. With `wary`, it stops when the machine turns out to be outdated. */
pk_status context_open_from(pk_machine *machine, int rank, bool wary, pk_context **out);

pk_context *context_retain(pk_context *ctx);
void context_release(pk_context *ctx);

/* Every entry point passes its result through one of these. A failure is kept on the handles and
 * logged, and a lost route is noted. The handle may be NULL. */
pk_status context_report(pk_context *ctx, pk_status status);
pk_status queue_report(pk_queue *queue, pk_status status);

/* ---- buffer.c ---- */

/* Takes over the reference to `made.buffer`, also if it fails. */
pk_status buffer_hand_out(pk_buffer made, pk_buffer **out);

/* ---- queue.c ---- */

pk_status queue_start(pk_queue *queue, pk_context *ctx);
void queue_stop(pk_queue *queue); /* waits first */
pk_status queue_create(pk_context *ctx, pk_queue **queue);
/* Takes over the track, also if it fails. */
pk_status queue_on_track(pk_context *ctx, struct track *track, pk_queue **queue);

/* Waits for all of the queue's work, and reports what its spot check has found. */
pk_status queue_drain(pk_queue *queue, double seconds);
/* The same before a call that needs no device, and so goes on when the route is lost. */
pk_status queue_drain_if_alive(pk_queue *queue);

/* ---- machine.c ---- */

pk_status read_options(const pk_options *given, pk_options *options);
/* Copies the text of a failure to where the options ask for it. */
pk_status options_report(const pk_options *options, pk_status status);

/* ---- arguments.c ---- */

/* Copies a struct that begins with its size, from a program that may be older or newer than the
 * library. `first_size` is its size in the first release. */
pk_status read_sized(const void *from, const char *name, size_t first_size, void *to, size_t size);
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the member may be a pointer */
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

static inline bool is_given(const pk_operand *operand)
{
    return operand->host || operand->buffer;
}

/* The end of a buffer has none. */
static inline bool has_room(const pk_operand *operand)
{
    return operand->buffer ? operand->offset < operand->buffer->size : operand->host != NULL;
}

static inline pk_type type_or(const pk_operand *operand, pk_type otherwise)
{
    return operand->type ? operand->type : otherwise;
}

/* Refuses flags outside `known`, a reserved word that is set, and an activation past the last. */
pk_status check_known(uint32_t flags, uint32_t known, uint32_t reserved, uint32_t activation);

/* A size of 0 is taken as forgotten if an operand that it measures has room for data. */
pk_status check_size(uint64_t size, const char *name, const pk_operand *operand,
                     const char *operand_name);

/* Checks the operands of one call. */
struct checker {
    pk_context *ctx;
    bool planning;  /* empty operands are allowed */
    bool on_host;   /* an operand is in host memory, so the call returns only when done */
    bool in_buffer; /* an operand is in a buffer, so the call is tied to this route */
    bool must_wait; /* the host is to touch a buffer that queued work may be using */
};

/* Checks that `bytes` of the given type are there, and resolves the operand. With no bytes, it may
 * be empty. */
pk_status check_operand(struct checker *checker, const pk_operand *operand, const char *name,
                        pk_type type, uint64_t bytes, struct operand *out);

pk_status check_writable(const pk_operand *operand, const char *name);

/* As check_operand() for a matrix, of which all but the data is set. */
pk_status check_matrix(struct checker *checker, const pk_operand *operand, const char *name,
                       struct matrix *matrix);

/* Refuse an output that shares a byte with an input, or of which that cannot be told. */
pk_status refuse_overlap(enum overlap overlap, const char *output_name, const char *input_name);
pk_status check_apart(const char *output_name, struct operand output, uint64_t output_bytes,
                      const char *input_name, struct operand input, uint64_t input_bytes);
pk_status check_matrices_apart(const char *output_name, const struct matrix *output,
                               const char *input_name, const struct matrix *input);

/* views.c gives it to a tensor that was made from a bad argument. */
#define RANK_OF_A_BAD_VIEW 0xBAD0BAD0U

/* ---- call.c: what the operations have in common ---- */

/* A descriptor, checked and turned into an op's call. */
struct request {
    struct checker checker;
    const struct op *op;
    void *call;
    const pk_plan *plan;
    bool empty; /* valid, with nothing to do */

    /* While planning. */
    uint64_t traits[MOST_TRAITS];
    struct prepared prepared[2];
    bool prepares_for_variant; /* into prepared[1] */
    uint64_t scratch_limit;
};

/* traits.c: something in a descriptor that a plan fixes. */
struct trait {
    const char *topic, *name; /* for errors */
    enum trait_kind {
        TRAIT_NUMBER,
        TRAIT_FLAG,
        TRAIT_TYPE,
        TRAIT_ALGORITHM
    } kind;
    uint64_t value;
};

/* Sets the request's plan from the descriptor's, which may be NULL. */
pk_status request_take_plan(struct request *request, const pk_plan *plan);
/* Keeps them while planning, and otherwise refuses any that is not the plan's. An op always gives
 * the same traits, in the same order. */
pk_status request_hold_to_traits(struct request *request, const struct trait *traits, size_t count);

/* After a failure for want of memory, reclaims all that it can and says whether there was any. An
 * allocation does that by itself. But drivers also allocate to load a kernel, or when a buffer is
 * first used, and a call may have taken a far larger piece of its pool than it needs. */
bool worth_another_try(pk_context *ctx, pk_status *status);

/* Runs it on the queue's own route. */
pk_status request_run(pk_queue *queue, const struct request *request);
/* failover.c: runs one that is wholly on host memory on whichever route can. */
pk_status request_run_anywhere(pk_queue *queue, const struct request *request);

typedef pk_status (*prepare_fn)(const void *desc, struct request *request);
pk_status prepare_gemm(const void *given, struct request *request);
pk_status prepare_conv(const void *given, struct request *request);
pk_status prepare_hash(const void *given, struct request *request);

/* hash.c: copies a descriptor, and starts a call from its algorithm, seed and key. */
struct hash_call;
pk_status read_hash_setup(const void *given, pk_hash_desc *desc, struct hash_call *h);

/* `call` is room for the op's call, which `prepare` fills from the descriptor. */
pk_status call_run(pk_queue *queue, const struct op *op, prepare_fn prepare, const void *desc,
                   void *call);
/* The plan is for `row`, or with NULL for the best one. */
pk_status call_plan(pk_context *ctx, const struct op *op, prepare_fn prepare, const void *desc,
                    void *call, const struct row *row, pk_plan **plan);

#endif
