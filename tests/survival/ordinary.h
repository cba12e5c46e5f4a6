/* What the files of the program `ordinary` share. */
#ifndef ORDINARY_H
#define ORDINARY_H

#include "portkern.h"

#include <stdatomic.h>
#include <stdbool.h>

extern pk_options options;
extern pk_context *ctx;
extern _Thread_local pk_queue *queue;
extern atomic_bool wrong; /* although the library called it right */

/* ordinary.c */
pk_status take(const char *step);
bool is(const char *step, const char *name);
/* The numbers after the name, as in "gemm:200:100:50". */
size_t number(const char *step, int index, size_t otherwise);

/* lives.c: the steps that are about contexts, threads and processes. It aborts on any other. */
pk_status take_life_step(const char *step);
pk_status open_on_own_context(void); /* of CUDA */
/* Of open files, threads and shared pages. */
size_t count_possessions(void);

#endif
