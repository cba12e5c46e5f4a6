/* What a kernel's thread sees of its launch. */
#ifndef FAKE_THREAD_H
#define FAKE_THREAD_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default) /* for the kernels of bundles */

struct place {
    unsigned x, y;
};

extern struct place threadIdx, blockIdx, gridDim;

void wait_at_barrier(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
