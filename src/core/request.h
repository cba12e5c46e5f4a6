/* From a caller's descriptor to a checked call. An op's `describe` gives the call its shape, and
 * the core checks the operands against it. */
#ifndef PK_REQUEST_H
#define PK_REQUEST_H

#include "core/op.h"
#include "core/region.h"

#define MOST_TRAITS 13
#define MOST_PLANNED 16
#define MOST_KEPT 2 /* the first operands */

struct pk_buffer {
    pk_context *ctx;
    struct buffer *buffer;
    uint64_t start, size; /* the part of it that is the caller's */
    bool pinned, read_only;
    bool is_of_plan; /* and so not the caller's to free */
};

struct pk_plan {
    pk_context *ctx;
    const struct op *op;
    /* Each with the op's `size_of` the call that it was chosen for. The first is for the
     * planned. */
    struct planned_variant {
        const struct variant *variant;
        uint64_t size;
    } variants[MOST_PLANNED];
    unsigned variant_count;
    uint64_t traits[MOST_TRAITS];
    pk_call_info info;
    /* Weights on the device, with the extents of the call that was planned. */
    struct tensor kept[MOST_KEPT];
    pk_buffer kept_buffers[MOST_KEPT]; /* for pk_plan_weights() */
    uint64_t extents[MAX_AXES];
    struct prepared prepared;
    uint64_t scratch_limit;
};

/* Checks the operands of one call. */
struct checker {
    pk_context *ctx;
    bool allows_empty; /* operands, which then count as buffers */
    bool on_host;      /* an operand is in host memory, so the call returns only when done */
    bool in_buffer;    /* an operand is in a buffer, so the call is tied to this route */
    bool must_wait;    /* the host is to touch a buffer that queued work may be using */
};

struct request {
    struct checker checker;
    const pk_plan *plan;   /* that the descriptor names */
    pk_plan *new_plan;     /* that is being made, */
    struct device *device; /* and where */
    bool empty;            /* valid, with nothing to do */
    unsigned repeating;    /* the slots in which two elements are known to have the same place */
    bool output_is_plain;  /* no two can have, so that need not be worked out */
    struct call call;      /* starts with only its op set */
};

/* src/api/call.c: all that an op's entry point does. */
pk_status call_run(pk_queue *queue, const struct op *op, const void *desc);
pk_status call_plan(pk_context *ctx, const struct op *op, const void *desc, pk_plan **plan);

#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return FAIL(PK_ERROR_INVALID, "%s is NULL", #pointer);                                 \
    } while (0)

/* ---- arguments.c ---- */

/* Copies a struct that begins with its size, from a program that may be older or newer than the
 * library. `first_size` is its size in the first release. */
pk_status read_sized(const void *from, const char *name, size_t first_size, void *to, size_t size);
/* NOLINTNEXTLINE(bugprone-sizeof-expression): the member may be a pointer */
#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
/* The same for a descriptor, whose first release ended with `last`. */
#define READ_DESC(given, type, last, to)                                                           \
    read_sized(given, "desc", SIZE_THROUGH(type, last), to, sizeof(type))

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

pk_status check_epsilon(double epsilon);
/* Refuses PK_STRICT_MATH together with PK_ROUND_INPUTS. */
pk_status check_math_flags(uint32_t flags);

/* A size of 0 is taken as forgotten if an operand that it measures has room for data. */
pk_status check_size(uint64_t size, const char *name, const pk_operand *operand,
                     const char *operand_name);

/* Checks a window along the "height" or the "width", and sets its `out`. 0 means 1 in its stride
 * and dilation. */
pk_status check_window(const char *name, uint64_t pad_after, struct window *window);

pk_status check_type(const struct operand_rule *rule, pk_type type);
/* A quantised operand must have whole blocks along that axis. Call it before request_resolve(). */
pk_status check_blocks(const struct call *c, unsigned slot, unsigned axis);

/* Checks that `bytes` of the given type are there, and resolves the operand. With no bytes, it may
 * be empty. */
pk_status check_operand(struct checker *checker, const pk_operand *operand, const char *name,
                        pk_type type, uint64_t bytes, struct operand *out);
pk_status check_writable(const pk_operand *operand, const char *name);
pk_status check_apart(const char *output_name, struct operand output, uint64_t output_bytes,
                      const char *input_name, struct operand input, uint64_t input_bytes);

/* The call has its extents, and each operand its type and steps. This finds their memory, in the
 * plan or in `given`, and refuses an output that overlaps an input or itself. */
pk_status request_resolve(struct request *request, const pk_operand *const *given);

/* ---- tensors.c: operands that come as a pk_tensor ---- */

/* The views give it to a tensor that was made from a bad argument. */
#define RANK_OF_A_BAD_VIEW 0xBAD0BAD0U

/* Checks a tensor by itself: its rank, strides and count of elements. */
pk_status check_tensor_form(const pk_tensor *tensor, const char *name);
/* The same, and that it was filled in whole. */
pk_status check_tensor(const pk_tensor *tensor, const char *name);

/* Gives an operand its type and steps; axis i of the tensor lies along axes[i] of the call. It must
 * have the call's extents there. An optional operand that was left out stays absent. */
pk_status request_lay(struct request *request, unsigned slot, const pk_tensor *tensor,
                      const unsigned *axes, unsigned rank);
/* The same for a tensor that broadcasts to those axes. */
pk_status request_lay_loosely(struct request *request, unsigned slot, const pk_tensor *tensor,
                              const unsigned *axes, unsigned rank);
/* Gives the call the tensor's extents along those axes. It may lack the first few, which get 1. */
pk_status request_take_shape(struct request *request, unsigned slot, const pk_tensor *tensor,
                             const unsigned *axes, unsigned least_rank, unsigned rank);
/* request_lay() by broadcasting to the operand `box`, whose last axis is the call's axis 1. */
pk_status request_broadcast(struct request *request, unsigned slot, const pk_tensor *tensor,
                            unsigned box_slot, const pk_tensor *box);

/* As "(2, 3)". */
struct shape_text {
    char text[PK_MAX_RANK * 22 + 3];
};
struct shape_text shape_text(const pk_tensor *tensor);

/* ---- plan.c ---- */

/* Sets the request's plan from the descriptor's, which may be NULL. */
pk_status request_take_plan(struct request *request, const pk_plan *plan);

/* Something in a descriptor that a plan fixes. */
struct trait {
    const char *topic, *name;            /* for errors */
    const char *(*word)(uint32_t value); /* likewise; NULL for a number */
    uint64_t value;
};
const char *flag_word(uint32_t value);

/* Keeps them in a new plan, and otherwise refuses any that is not the plan's. An op always gives
 * the same traits, in the same order. */
pk_status request_hold_to_traits(struct request *request, const struct trait *traits, size_t count);

/* NULL unless the request's plan keeps that operand. */
static inline const struct tensor *request_kept(const struct request *request, unsigned slot)
{
    const pk_plan *plan = request->plan;
    return plan && slot < MOST_KEPT && plan->kept[slot].type ? &plan->kept[slot] : NULL;
}

/* Copies an operand into the new plan, in the type and steps of `form`, and points the call
 * there. */
pk_status request_keep(struct request *request, unsigned slot, struct tensor form);
void plan_release_memory(pk_plan *plan);

#endif
