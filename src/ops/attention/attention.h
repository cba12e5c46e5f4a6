#ifndef PK_ATTENTION_H
#define PK_ATTENTION_H

#include "core/request.h"
#include "ops/strided.h"

#include "ops/attention/args.h"

enum {
    ATTENTION_FAMILY, /* the heads that share a key head */
    ATTENTION_QUERIES,
    ATTENTION_KEY_HEADS,
    ATTENTION_BATCH,
    ATTENTION_KEYS,
    ATTENTION_DEPTH, /* along a query or a key */
    ATTENTION_WIDTH, /* along a value */
    ATTENTION_AXES
};
#define ATTENTION_ROW_AXES 15U

enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_MASK,
    ATTENTION_SLOPES,
    ATTENTION_LENGTHS,
    ATTENTION_SINKS,
    ATTENTION_Y
};

struct attention_params {
    float scale, soft_cap;
    bool causal, strict, may_round;
    uint64_t later; /* queries of the whole call that come after these */
};
DEFINE_PARAMS(attention_params)

static inline uint64_t attention_family_rows(const struct call *c)
{
    return c->extents[ATTENTION_FAMILY] * c->extents[ATTENTION_QUERIES];
}

/* ---- describe.c ---- */

pk_status describe_attention(const void *given, struct request *request);

/* ---- launch.c ---- */

bool attention_takes(const struct row *row, const struct call *c);
double attention_cost(const struct row *row, const struct call *c, const struct device *device);
pk_status attention_encode(struct track *track, const struct variant *variant,
                           const struct call *c);

/* ---- host_rows.c, cpu.c and verify.c ---- */

/* One row of a call on the host. */
struct attention_row {
    struct spot spot;
    uint64_t keys;   /* that it sees */
    double position; /* of its query */
    double slope;
};
struct attention_row attention_row(const struct call *c, struct spot spot, uint64_t number);
/* Of q, k or v. */
void attention_read(const struct call *c, unsigned slot, struct spot spot, uint64_t key,
                    float *values);
/* What is added to a key's logit; -infinity drops the key. */
double attention_bias(const struct call *c, const struct attention_row *row, uint64_t key);

pk_status attention_on_cpu(const struct row *row, const struct call *c,
                           struct thread_pool *threads);
void attention_sample(struct sample *sample);
pk_status attention_verify(const struct row *row, const struct sample *sample);
bool attention_example(const struct row *row, unsigned index, const struct device *device,
                       struct call *c);
double attention_draw(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                      uint64_t *random);

#endif
