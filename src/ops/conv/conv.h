#ifndef PK_CONV_H
#define PK_CONV_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/conv/args.h"
#include "ops/conv/winograd_args.h"

/* The layout of the calls that Winograd applies to; all others have layout 0. */
#define LAYOUT_WINOGRAD 1

/* One spatial axis. With its padding it is shorter than 2^31, and so are stride and dilation. */
struct conv_axis {
    uint64_t in, out, kernel, stride, dilation, pad;
};

/* batch and out_channels are not 0. */
struct conv_call {
    uint64_t batch, in_channels, out_channels, groups;
    struct conv_axis rows, columns;
    bool strict;
    struct matrix x, w, y, bias; /* one row each, of no columns if unused */
};

extern const struct op op_conv;
pk_status conv_on_cpu(const struct row *row, const void *call, unsigned threads);

/* ---- Shared by this op's files ---- */

struct conv_bound {
    struct bound_matrix x, w, bias, y;
};

struct product conv_as_product(const struct conv_call *c);
pk_status conv_self_test(struct lane *lane, const struct variant *variant, uint64_t seed);

bool winograd_applies(const struct conv_call *c);
double winograd_cost(const struct row *row, const struct conv_call *c, const struct device *device);
uint64_t winograd_scratch(const struct conv_call *c, const struct device *device);
pk_status winograd_launch(struct lane *lane, const struct variant *variant,
                          const struct conv_call *c, const struct conv_bound *bound);

#endif
