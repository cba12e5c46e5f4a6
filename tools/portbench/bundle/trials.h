/* `check --bundle` and `run --bundle`. A worker takes one route through the trials, and another
 * goes on after one that has ended it. */
#ifndef PORTBENCH_BUNDLE_TRIALS_H
#define PORTBENCH_BUNDLE_TRIALS_H

#include "bundle/bundle.h"
#include "run/worker.h"

/* A kernel's tests; or if it is timed, one of its examples. */
struct bundle_trial {
    const pk_kernel *kernel;
    const cJSON *example; /* NULL unless it is timed */
    unsigned number;      /* among those of its kernel */
};

/* ---- trials.c ---- */

/* `cpu_code` is the library that cpu_code_compile() has made, or NULL. */
pk_status bundle_read(const char *path, const char *cpu_code, const pk_bundle **bundle);
/* Start with all zeros. False after the last. */
bool next_bundle_trial(const pk_bundle *bundle, bool is_timed, struct bundle_trial *trial);

/* ---- cpu_code.c: the bundle's C, as a shared library ---- */

#define CPU_CODE_FUNCTIONS "bundle_functions"

struct cpu_code {
    char folder[OS_PATH_MAX], library[OS_PATH_MAX];
};
pk_status cpu_code_compile(const pk_bundle *bundle, struct cpu_code *code);
void cpu_code_remove(const struct cpu_code *code); /* also after a failure */

#endif
