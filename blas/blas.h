/* libportkern_blas: sgemm_ and cblas_sgemm on top of the library; see docs/integration.md. */
#ifndef PK_BLAS_H
#define PK_BLAS_H

#include "portkern.h"

#include <stdatomic.h>
#include <stdbool.h>

/* A BLAS has integers of 32 bits or of 64, under the same names. Either kind takes a whole register
 * or word of the stack, so this type receives both and hands both on untouched. */
typedef intptr_t blas_word;

/* The sizes point to integers of the BLAS's width. Fortran passes the length of each string after
 * the other arguments. */
typedef void sgemm_fn(const char *transa, const char *transb, const void *m, const void *n,
                      const void *k, const float *alpha, const float *a, const void *lda,
                      const float *b, const void *ldb, const float *beta, float *c, const void *ldc,
                      size_t transa_length, size_t transb_length);
typedef void cblas_sgemm_fn(blas_word layout, blas_word transa, blas_word transb, blas_word m,
                            blas_word n, blas_word k, float alpha, const float *a, blas_word lda,
                            const float *b, blas_word ldb, float beta, float *c, blas_word ldc);

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_COLUMN_MAJOR = 102,
    CBLAS_NO_TRANS = 111,
    CBLAS_CONJ_TRANS = 113
};

PK_API sgemm_fn sgemm_;
PK_API cblas_sgemm_fn cblas_sgemm;

/* ---- neighbours.c: the other BLAS in the process ---- */

/* What would have answered a call without this library. */
struct next_blas {
    void (*function)(void); /* NULL if there is none */
    enum integers {
        INTEGERS_32, /* also if there is none */
        INTEGERS_64,
        INTEGERS_UNKNOWN,
    } integers;
    bool in_fortran;
    atomic_int *verdict; /* of race.c; NULL if there was no memory to keep one */
};

/* `site` is the address that the call returns to. */
struct next_blas next_sgemm(const void *site);
struct next_blas next_cblas_sgemm(const void *site);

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

/* ---- race.c ---- */

/* Times it against the CPU backend, the first time. */
bool next_is_slow(const struct next_blas *next);
/* On this thread. A BLAS may answer the race by calling this library again. */
bool race_is_under_way(void);

/* ---- route.c ---- */

/* Computes a product whose arguments are valid. If there is a next BLAS, it may instead return
 * false with C as it was, and that one must compute it. */
bool multiply(const pk_gemm_desc *g, const struct next_blas *next);

#endif
