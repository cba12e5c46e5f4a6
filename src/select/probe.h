/* No variant runs a caller's data before it has passed its known-answer test on this device. */
#ifndef PK_PROBE_H
#define PK_PROBE_H

#include "ops/table.h"

/* The state of every row of the table on one device. Thread-safe. */
struct prober {
    struct device *device;
    os_mutex lock;     /* held while a row is probed */
    struct lane *lane; /* for the tests alone */
    struct probed_row {
        struct variant variant;
        atomic_bool passed;
        pk_status failure;
        char why[ERROR_TEXT_SIZE];
    } * rows;
    atomic_bool *failed; /* apart, as table_best() wants it */
};

/* After a failure, prober_destroy() is still called. */
pk_status prober_init(struct prober *prober, struct device *device);
void prober_destroy(struct prober *prober);

/* Compiles and tests the row, unless that was done before. */
pk_status prober_require(struct prober *prober, const struct row *row,
                         const struct variant **variant);

/* The best row for the call that passes. */
pk_status prober_choose(struct prober *prober, const struct op *op, const void *call,
                        const struct variant **variant);

#endif
