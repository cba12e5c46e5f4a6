/* The rule that both AMD compile checks apply to the table: a row that may be chosen by default
 * keeps its values in registers. */
#ifndef PK_TEST_REGISTERS_H
#define PK_TEST_REGISTERS_H

#include "core/op.h"

/* What a compiler says of one kernel. */
struct usage {
    uint64_t vgprs, spills, scratch_bytes, shared_bytes;
    uint64_t waves, wave_size; /* waves that fit one SIMD */
};

struct compiler {
    pk_status (*measure)(struct device *device, const struct kernel_spec *spec,
                         struct usage *usage);
    /* Optional: a faster way to learn only that a kernel compiles. */
    pk_status (*accept)(struct device *device, const struct kernel_spec *spec);
};

/* Compiles the rows that fit the device, prints a line for each and returns an exit status. With no
 * pattern, rows that are never chosen by default need not be measured. The pattern "oversized"
 * names a row, not in the table, that must break the rule; "default:GLOB" names the rows that
 * match and may be chosen by default. */
int check_registers(struct device *device, struct compiler compiler, const char *pattern);

#endif
