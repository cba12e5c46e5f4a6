#ifndef PK_CONV_H
#define PK_CONV_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/conv/args.h"

/* One spatial axis. With its padding it is shorter than 2^31, and so are stride and dilation. */
struct conv_axis {
    uint64_t in, out, kernel, stride, dilation, pad;
};

/* batch and out_channels are not 0. */
struct conv_call {
    uint64_t batch, in_channels, out_channels, groups;
    struct conv_axis rows, columns;
    struct matrix x, w, y, bias; /* one row each, of no columns if unused */
};

extern const struct op op_conv;
pk_status conv_on_cpu(const struct row *row, const void *call, unsigned threads);

/* Shared by this op's files. */
struct product conv_as_product(const struct conv_call *c);
pk_status conv_self_test(struct lane *lane, const struct variant *variant, uint64_t seed);

#endif
