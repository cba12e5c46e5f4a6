/* libportkern_blas: sgemm_ and cblas_sgemm on top of the library; see docs/blas.md. */
#ifndef PK_BLAS_H
#define PK_BLAS_H

#include "portkern.h"

#include <stdbool.h>

/* Fortran passes the length of each string after the other arguments. */
typedef void sgemm_fn(const char *transa, const char *transb, const int *m, const int *n,
                      const int *k, const float *alpha, const float *a, const int *lda,
                      const float *b, const int *ldb, const float *beta, float *c, const int *ldc,
                      size_t transa_length, size_t transb_length);
typedef void cblas_sgemm_fn(int layout, int transa, int transb, int m, int n, int k, float alpha,
                            const float *a, int lda, const float *b, int ldb, float beta, float *c,
                            int ldc);

PK_API sgemm_fn sgemm_;
PK_API cblas_sgemm_fn cblas_sgemm;

/* ---- neighbours.c: the other BLAS in the process ---- */

/* What would have answered without this library. Either may be NULL. */
struct next_blas {
    sgemm_fn *sgemm;
    cblas_sgemm_fn *cblas_sgemm;
};
const struct next_blas *next_blas(void);

/* Hand the position of a bad argument to the program's error handler. False if it has none. */
bool tell_xerbla(int position);
bool tell_cblas_xerbla(int position);

/* ---- pool.c: contexts that open on first use, with a queue for each call under way ---- */

enum pool_name {
    POOL_CHOSEN, /* what pk_open() gives */
    POOL_CPU,
    POOL_COUNT
};

/* Whether POOL_CHOSEN opens, and on a GPU. */
bool pool_has_gpu(void);
/* `where` is set after a success, and lasts. */
pk_status pool_gemm(enum pool_name name, const pk_gemm_desc *g, const pk_route **where);

/* ---- route.c ---- */

/* Computes a product whose arguments are valid. If `has_next`, it may instead return
 * false with C as it was, and the next BLAS must compute it. */
bool multiply(const pk_gemm_desc *g, bool has_next);

#endif
