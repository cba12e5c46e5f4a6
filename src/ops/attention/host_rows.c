/* The rows of a call on the host, for computing them and for judging them. */
#include "ops/attention/attention.h"

#include "core/blocks.h"

struct attention_row attention_row(const struct call *c, struct spot spot, uint64_t number)
{
    const struct attention_params *p = attention_params(c);
    double keys = (double)c->extents[ATTENTION_KEYS];
    double length =
        fmin(value_or(&c->operands[ATTENTION_LENGTHS], spot.at[ATTENTION_LENGTHS], keys), keys);
    uint64_t queries = c->extents[ATTENTION_QUERIES],
             query = number / c->extents[ATTENTION_FAMILY] % queries;
    double position = length - (double)(p->later + queries - query);
    return (struct attention_row){
        spot, (uint64_t)fmax(p->causal ? position + 1 : length, 0), position,
        value_or(&c->operands[ATTENTION_SLOPES], spot.at[ATTENTION_SLOPES], 1)};
}

void attention_read(const struct call *c, unsigned slot, struct spot spot, uint64_t key,
                    float *values)
{
    const struct tensor *t = &c->operands[slot];
    widen_values(t->type,
                 t->data.host + type_size(t->type, spot.at[slot] + key * t->steps[ATTENTION_KEYS]),
                 c->extents[slot == ATTENTION_V ? ATTENTION_WIDTH : ATTENTION_DEPTH], values);
}

double attention_bias(const struct call *c, const struct attention_row *row, uint64_t key)
{
    const struct tensor *mask = &c->operands[ATTENTION_MASK];
    double distance = c->operands[ATTENTION_SLOPES].type ? fabs((double)key - row->position) : 0;
    if (key >= row->keys)
        return -INFINITY;
    double bias =
        value_or(mask, row->spot.at[ATTENTION_MASK] + key * mask->steps[ATTENTION_KEYS], -distance);
    return bias == -INFINITY ? bias : row->slope * bias;
}
