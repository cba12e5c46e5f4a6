/* A call as data: some strided operands over one box of axes. README.md has the picture. */
#ifndef PK_CALL_H
#define PK_CALL_H

#include "core/types.h"
#include "runtime/runtime.h"

#define MAX_OPERANDS 8
#define MAX_AXES 9U
#define NO_AXIS MAX_AXES
#define ALL_AXES ((1U << MAX_AXES) - 1)
#define PARAMS_BYTES 160

/* Where an operand starts. `host` is used if it is set, as it always is on the CPU backend, and
 * `place` otherwise. An operand without elements may have neither. */
struct operand {
    char *host;
    struct place place;
};

struct tensor {
    struct operand data;
    pk_type type;     /* PK_TYPE_DEFAULT: it is absent */
    uint8_t row_axis; /* for an op that pads rows: the axis whose step is 1 */
    bool padded;      /* every row goes on with zeros to the end of a vector */
    bool is_output;   /* an input that is the call's output too */
    /* In elements. The operand repeats along an axis whose step is 0. */
    uint64_t steps[MAX_AXES];
    /* The span of the operand that it is a part of, or 0 if that is not known. It spares most
     * calls from working out their spans again and again. */
    uint64_t whole_bytes;
};

/* Each output along one axis reads `kernel` inputs along another, `dilation` apart. The input with
 * its padding is shorter than 2^31, and so are stride and dilation. */
struct window {
    uint64_t in, out, kernel, stride, dilation, pad;
};

/* The first axes of an op that has windows. The extents repeat the windows' `out` and `in`. */
enum {
    OUT_ROWS,
    OUT_COLUMNS,
    WINDOW_COUNT,
    IN_ROWS = WINDOW_COUNT,
    IN_COLUMNS,
    WINDOW_AXES
};

/* A call's weights in the form that one row reads. */
struct prepared {
    const struct row *row; /* NULL: there are none */
    struct place place;
    bool promised; /* to whichever row is chosen */
};

struct call {
    const struct op *op;
    unsigned rank;
    bool reads_output;       /* what it held before the call */
    bool only_reads_updated; /* the operand in its op's updated_slot */
    uint64_t extents[MAX_AXES];
    struct window windows[WINDOW_COUNT];
    uint64_t scratch_limit; /* in bytes; 0: none */
    struct prepared prepared;
    /* The op's own. With no pointers in it, another process can repeat the call. */
    _Alignas(uint64_t) unsigned char params[PARAMS_BYTES];
    struct tensor operands[MAX_OPERANDS]; /* as the op's rules list them */
};

/* Defines the function that gives a call's params as the op's struct. */
#define DEFINE_PARAMS(name)                                                                        \
    _Static_assert(sizeof(struct name) <= PARAMS_BYTES, "a call has room for them");               \
    static inline struct name *name(const struct call *c)                                          \
    {                                                                                              \
        return (struct name *)(void *)c->params;                                                   \
    }

/* ---- Operands ---- */

static inline struct operand operand_advance(struct operand operand, uint64_t bytes)
{
    if (operand.host)
        operand.host += bytes;
    else
        operand.place.offset += bytes;
    return operand;
}

/* From its first byte to its last. It saturates. */
uint64_t tensor_span_bytes(const struct call *c, const struct tensor *t);
/* Of its elements alone. It saturates. */
uint64_t tensor_dense_bytes(const struct call *c, const struct tensor *t);

/* Lists the axes that it runs along, from the smallest step up, and counts them. */
unsigned tensor_order(const struct call *c, const struct tensor *t, unsigned order[MAX_AXES]);

/* An operand with no data yet, which runs along these axes with no gaps, the first the fastest. If
 * `padded`, the rows along that axis are whole vectors. */
struct tensor tensor_laid(const struct call *c, pk_type type, const unsigned *axes, unsigned count,
                          bool padded);
/* The same for a copy of `t`, whose axes keep their order. */
struct tensor tensor_like(const struct call *c, const struct tensor *t, bool padded);

/* ---- The box ---- */

/* How many positions there are along a mask of axes, and where each operand is at one of them. */
uint64_t call_count(const struct call *c, unsigned axes);
struct spot {
    uint64_t at[MAX_OPERANDS]; /* in elements */
};
struct spot call_spot(const struct call *c, unsigned axes, uint64_t index, struct spot from);

/* Neither may be the axis of a window. */
void call_swap_axes(struct call *c, unsigned a, unsigned b);

/* Keeps `count` positions along the axis. Along a window's outputs, the inputs follow. */
void call_narrow(struct call *c, unsigned axis, uint64_t first, uint64_t count);
/* Leaves it as large as any part of `count` can be, but with no place in the whole. */
void call_narrow_anywhere(struct call *c, unsigned axis, uint64_t count);

/* Starts a call with these two windows, and `rank` axes in all. */
void call_set_windows(struct call *c, struct window rows, struct window columns, unsigned rank);

/* Whether the output is read too, by itself or as an input. */
bool call_reads_output(const struct call *c);
/* The operand that is both read and written, or NULL. */
const struct tensor *call_updated(const struct call *c);

/* The axes along which it may be narrowed: its op's, but for one that has blocks. */
unsigned call_cuttable(const struct call *c);

#endif
