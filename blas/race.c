/* Whether the CPU backend is faster than the next BLAS. A tuned one is about level with it, and
 * netlib's takes ten times as long, so one small product tells. */
#include "blas.h"

#include "os/os.h"

#include <math.h>
#include <stdlib.h>

#define SIDE 64
#define LEAST_TRIES 5
/* A tuned BLAS is through those in 25 us, which one passing stall can cover. */
#define MOST_TRIES 40
/* A BLAS that comes closer than this keeps its work: it may do better on other shapes. */
#define CLEAR_LEAD 2

enum verdict {
    NOT_RACED,
    NEXT_KEEPS_UP,
    NEXT_IS_SLOW
};

static _Thread_local bool is_racing;

bool race_is_under_way(void)
{
    return is_racing;
}

/* The low half comes first in memory, so a word serves a BLAS of either width. */
static void run_next(const struct next_blas *next, const float *a, float *c)
{
    const blas_word side = SIDE;
    const float one = 1, zero = 0;
    if (next->in_fortran)
        ((sgemm_fn *)next->function)("N", "N", &side, &side, &side, &one, a, &side, a, &side, &zero,
                                     c, &side, 1, 1);
    else
        ((cblas_sgemm_fn *)next->function)(CBLAS_COLUMN_MAJOR, CBLAS_NO_TRANS, CBLAS_NO_TRANS, side,
                                           side, side, one, a, side, a, side, zero, c, side);
}

static enum verdict race(const struct next_blas *next, float *a, float *c)
{
    /* Not zeros, which netlib's may skip. */
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++)
        a[i] = 1;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = SIDE;
    g.a = g.b = pk_host(a);
    g.c = pk_host(c);
    double theirs = INFINITY, ours = INFINITY;
    for (int i = 0; i < LEAST_TRIES || (i < MOST_TRIES && theirs > CLEAR_LEAD * ours); i++) {
        const pk_route *route = NULL;
        double start = os_now();
        run_next(next, a, c);
        double middle = os_now();
        if (pool_gemm(POOL_CPU, &g, &route) != PK_OK)
            return NEXT_KEEPS_UP;
        ours = fmin(ours, os_now() - middle);
        theirs = fmin(theirs, middle - start);
    }
    return theirs > CLEAR_LEAD * ours ? NEXT_IS_SLOW : NEXT_KEEPS_UP;
}

bool next_is_slow(const struct next_blas *next)
{
    if (next->verdict && *next->verdict == NOT_RACED) {
        float *matrices = malloc(sizeof(float[2][SIDE * SIDE]));
        is_racing = true;
        *next->verdict = matrices ? race(next, matrices, matrices + SIDE * SIDE) : NEXT_KEEPS_UP;
        is_racing = false;
        free(matrices);
    }
    return next->verdict && *next->verdict == NEXT_IS_SLOW;
}
