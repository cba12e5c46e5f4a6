/* A part of a call, brought to the host and judged. Spot checks, known-answer tests and the tuner
 * all go this way. */
#ifndef PK_SAMPLE_H
#define PK_SAMPLE_H

#include "core/run.h"

/* One for each operand, and the last for what the call updates, as it was before. */
#define MAX_TAKES (MAX_OPERANDS + 1)

enum take_time {
    TAKE_BEFORE,
    TAKE_AFTER, /* the call */
};

enum sample_place {
    SAMPLE_ANYWHERE,
    SAMPLE_FIRST, /* along every axis */
    SAMPLE_LAST,
    SAMPLE_WHOLE, /* the op is not asked, and the part is all of the call */
};

struct sample {
    /* What `verify` gets: the part on the host, and what the call updates, as it was before. */
    struct call call;
    struct tensor before; /* its steps may differ from the operand's */
    bool is_example;      /* so its values are the op's own choice */

    /* What an op's `sample` is told. The budget is in floats that the check may touch, and is
     * exceeded if no part is that small. With SIZE_OVERFLOW, the part is the whole. */
    uint64_t budget;
    uint64_t random;
    enum sample_place place;
    /* What it gives: the call narrowed, and what judging that will touch. */
    struct call part;
    uint64_t floats;

    uint64_t bytes, copies; /* that bring it there */
    char *owned[MAX_TAKES];
};

/* ---- For ops ---- */

/* Where `count` of `extent` things start. Both ends come up often: edges are where kernels err. */
uint64_t sample_pick(struct sample *sample, uint64_t extent, uint64_t count);
/* Narrows the part to at most so many positions along the axis, at a random place. */
void sample_narrow(struct sample *sample, unsigned axis, uint64_t most);
/* The usual `sample`: a box of outputs, each of which rests on so many values. */
void sample_outputs(struct sample *sample, uint64_t values_each);

/* Whether a GPU's f32 keeps a product of three such values normal. Outputs that rest on others are
 * passed over, since a false alarm would take a good kernel out of use. */
static inline bool is_tame(double value)
{
    return value == 0 || (fabs(value) >= 1e-12 && fabs(value) <= 1e12);
}

/* What an example holds unless its op draws otherwise. Every type has these, and their sums. */
static inline double small_integer(uint64_t *random)
{
    return (double)random_between(random, 0, 4) - 2;
}

/* A `draw` for operands of i32. */
double draw_any_word(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                     uint64_t *random);

/* Fails unless the operand's element is the rounding of something within `bound` of `expected`. */
pk_status judge_element(const struct tensor *t, uint64_t at, double expected, double bound);

/* ---- For the caller of an op ---- */

void sample_start(struct sample *sample, const struct call *c, uint64_t budget, uint64_t random,
                  enum sample_place place);
void sample_release(struct sample *sample);

/* Copies the operands that are due. If `room` has no buffer, they are on the host when it returns.
 * Otherwise the copies are only queued, into sample->bytes of pinned memory there. */
pk_status sample_take(struct sample *sample, struct track *track, enum take_time time,
                      struct place room);

/* Runs the call that the sample is a part of, waits, and judges the sample. */
pk_status sample_run(struct sample *sample, struct track *track, const struct variant *variant,
                     const struct call *c);

/* The operand that a take copies, or NULL if there is nothing to copy; and its copy. */
const struct tensor *take_source(const struct call *part, unsigned take, enum take_time *time);
struct tensor *take_copy(struct sample *sample, unsigned take);

#endif
