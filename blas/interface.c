/* The two entry points, with BLAS's rules for their arguments. */
#include "blas.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_COLUMN_MAJOR = 102,
    CBLAS_NO_TRANS = 111,
    CBLAS_CONJ_TRANS = 113
};

#define BAD_TRANSPOSE (-1)

struct arguments {
    bool row_major;
    int transpose_a, transpose_b; /* 0, 1 or BAD_TRANSPOSE */
    int m, n, k;
    float alpha, beta;
    const float *a, *b, *c;
    int lda, ldb, ldc;
};

static bool is_short(const struct arguments *p, int ld, int rows, int columns, bool transposed)
{
    return ld < 1 || ld < (transposed != p->row_major ? columns : rows);
}

/* The position among those of sgemm_(), or 0. */
static int first_bad_argument(const struct arguments *p)
{
    const bool bad[] = {
        [1] = p->transpose_a == BAD_TRANSPOSE,
        [2] = p->transpose_b == BAD_TRANSPOSE,
        [3] = p->m < 0,
        [4] = p->n < 0,
        [5] = p->k < 0,
        [8] = is_short(p, p->lda, p->m, p->k, p->transpose_a),
        [10] = is_short(p, p->ldb, p->k, p->n, p->transpose_b),
        [13] = is_short(p, p->ldc, p->m, p->n, false),
    };
    for (int position = 1; position < (int)COUNT_OF(bad); position++)
        if (bad[position])
            return position;
    return 0;
}

static void print_bad_argument(const char *function, int position)
{
    fprintf(stderr, "portkern: argument %d of %s has an illegal value\n", position, function);
}

static bool compute(const struct arguments *p, bool has_next)
{
    if (!p->m || !p->n || ((p->alpha == 0 || !p->k) && p->beta == 1))
        return true;
    const pk_gemm_desc g = {
        .size = sizeof g,
        .flags = p->row_major ? 0 : PK_COLUMN_MAJOR,
        .alpha = p->alpha,
        .beta = p->beta,
        .m = (uint64_t)p->m,
        .n = (uint64_t)p->n,
        .k = p->alpha == 0 ? 0 : (uint64_t)p->k,
        .a.host = p->a,
        .b.host = p->b,
        .c.host = p->c,
        .lda = (uint64_t)p->lda,
        .ldb = (uint64_t)p->ldb,
        .ldc = (uint64_t)p->ldc,
        .transpose_a = (uint32_t)p->transpose_a,
        .transpose_b = (uint32_t)p->transpose_b,
    };
    return multiply(&g, has_next);
}

static int from_letter(char letter)
{
    return !letter || !strchr("NnTtCc", letter) ? BAD_TRANSPOSE : !strchr("Nn", letter);
}

/* Callers in C seldom pass the lengths, so those are never read. */
void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k,
            const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
            const float *beta, float *c, const int *ldc, size_t transa_length, size_t transb_length)
{
    (void)transa_length, (void)transb_length;
    const struct arguments p = {false,
                                from_letter(*transa),
                                from_letter(*transb),
                                *m,
                                *n,
                                *k,
                                *alpha,
                                *beta,
                                a,
                                b,
                                c,
                                *lda,
                                *ldb,
                                *ldc};
    sgemm_fn *next = next_blas()->sgemm;
    int bad = first_bad_argument(&p);
    if (bad ? tell_xerbla(bad) : compute(&p, next != NULL))
        return;
    if (next)
        next(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1, 1);
    else
        print_bad_argument("SGEMM", bad);
}

static int from_enumerator(int value)
{
    return value < CBLAS_NO_TRANS || value > CBLAS_CONJ_TRANS ? BAD_TRANSPOSE
                                                              : value != CBLAS_NO_TRANS;
}

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc)
{
    const struct arguments p = {layout == CBLAS_ROW_MAJOR,
                                from_enumerator(transa),
                                from_enumerator(transb),
                                m,
                                n,
                                k,
                                alpha,
                                beta,
                                a,
                                b,
                                c,
                                lda,
                                ldb,
                                ldc};
    cblas_sgemm_fn *next = next_blas()->cblas_sgemm;
    int bad = first_bad_argument(&p);
    bad = !p.row_major && layout != CBLAS_COLUMN_MAJOR ? 1 : bad ? bad + 1 : 0;
    if (bad ? tell_cblas_xerbla(bad) : compute(&p, next != NULL))
        return;
    if (next)
        next(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    else
        print_bad_argument("cblas_sgemm", bad);
}
