/* What `gemm` and `conv` share: one call on .npy files. */
#ifndef PORTBENCH_ARRAYS_JOB_H
#define PORTBENCH_ARRAYS_JOB_H

#include "npy.h"
#include "portbench.h"

enum job_array {
    FIRST,
    SECOND,
    BIAS,
    RESIDUAL,
    RESULT,
    ARRAY_COUNT
};

struct job {
    const struct arguments *arguments;
    struct output output;
    struct npy_array arrays[ARRAY_COUNT];
    char shapes[ARRAY_COUNT][NPY_SHAPE_TEXT_SIZE];
    pk_gemm_desc gemm; /* one of the two is filled in */
    pk_conv_desc conv;
};

/* Sets the count and allocates the values for the shape and the type. */
pk_status array_allocate(struct npy_array *array);
/* Turns f16 into f32, and leaves the other types alone. */
pk_status array_widen(struct npy_array *array);

/* `axes` describes the shapes that are taken, for the error. */
pk_status job_load(struct job *job, enum job_array which, const char *path, unsigned least_rank,
                   unsigned most_rank, const char *axes);
/* The same for an array that must hold floats. */
pk_status job_load_floats(struct job *job, enum job_array which, const char *path,
                          unsigned least_rank, unsigned most_rank, const char *axes);

bool holds_floats(const struct npy_array *array);
pk_operand operand_of(const struct npy_array *array);
/* NULL means none. */
pk_status parse_activation(const char *name, uint32_t *activation);
/* Sets the result's type from the two inputs, which go together, and from --type. */
pk_status job_choose_result_type(struct job *job);

/* `prepare` loads the inputs, allocates the result and fills in a descriptor. */
int job_run(const struct arguments *arguments, pk_status (*prepare)(struct job *));

#endif
