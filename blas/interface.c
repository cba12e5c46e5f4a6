/* The two entry points, with BLAS's rules for their arguments. */
#include "blas.h"

#include "base/numbers.h"
#include "os/float_mode.h"

#include <stdio.h>
#include <string.h>

#define BAD_TRANSPOSE (-1)

struct arguments {
    bool row_major;
    int transpose_a, transpose_b; /* 0, 1 or BAD_TRANSPOSE */
    int64_t m, n, k;
    const float *alpha, *beta;
    const float *a, *b, *c;
    int64_t lda, ldb, ldc;
};

static bool is_short(const struct arguments *p, int64_t ld, int64_t rows, int64_t columns,
                     bool transposed)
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

static bool compute(const struct arguments *p, const struct next_blas *next)
{
    USE_DEFAULT_FLOAT_MODE();
    bool multiplies = *p->alpha != 0 && p->k;
    if (!p->m || !p->n || (!multiplies && *p->beta == 1))
        return true;
    const pk_gemm_desc g = {
        .size = sizeof g,
        .flags = p->row_major ? 0 : PK_COLUMN_MAJOR,
        .alpha = *p->alpha,
        .beta = *p->beta,
        .m = (uint64_t)p->m,
        .n = (uint64_t)p->n,
        .k = multiplies ? (uint64_t)p->k : 0,
        .a.host = multiplies ? p->a : NULL,
        .b.host = multiplies ? p->b : NULL,
        .c.host = p->c,
        .lda = (uint64_t)p->lda,
        .ldb = (uint64_t)p->ldb,
        .ldc = (uint64_t)p->ldc,
        .transpose_a = (uint32_t)p->transpose_a,
        .transpose_b = (uint32_t)p->transpose_b,
    };
    return multiply(&g, next);
}

static int from_letter(char letter)
{
    return !letter || !strchr("NnTtCc", letter) ? BAD_TRANSPOSE : !strchr("Nn", letter);
}

static int64_t from_pointer(const void *integer, enum integers integers)
{
    return integers == INTEGERS_64 ? *(const int64_t *)integer : *(const int32_t *)integer;
}

/* Callers in C seldom pass the lengths, so those are never read. */
void sgemm_(const char *transa, const char *transb, const void *m, const void *n, const void *k,
            const float *alpha, const float *a, const void *lda, const float *b, const void *ldb,
            const float *beta, float *c, const void *ldc, size_t transa_length,
            size_t transb_length)
{
    (void)transa_length, (void)transb_length;
    const struct next_blas next = next_sgemm(__builtin_return_address(0));
    const struct arguments p = {false,
                                from_letter(*transa),
                                from_letter(*transb),
                                from_pointer(m, next.integers),
                                from_pointer(n, next.integers),
                                from_pointer(k, next.integers),
                                alpha,
                                beta,
                                a,
                                b,
                                c,
                                from_pointer(lda, next.integers),
                                from_pointer(ldb, next.integers),
                                from_pointer(ldc, next.integers)};
    int bad = first_bad_argument(&p);
    if (next.integers != INTEGERS_UNKNOWN && (bad ? tell_xerbla(bad) : compute(&p, &next)))
        return;
    if (next.function)
        ((sgemm_fn *)next.function)(transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, 1,
                                    1);
    else
        print_bad_argument("SGEMM", bad);
}

static int from_enumerator(int value)
{
    return value < CBLAS_NO_TRANS || value > CBLAS_CONJ_TRANS ? BAD_TRANSPOSE
                                                              : value != CBLAS_NO_TRANS;
}

/* The high half of the word of a 32-bit integer may hold anything. */
static int64_t from_word(blas_word word, enum integers integers)
{
    return integers == INTEGERS_64 ? word : (int32_t)word;
}

void cblas_sgemm(blas_word layout, blas_word transa, blas_word transb, blas_word m, blas_word n,
                 blas_word k, float alpha, const float *a, blas_word lda, const float *b,
                 blas_word ldb, float beta, float *c, blas_word ldc)
{
    const struct next_blas next = next_cblas_sgemm(__builtin_return_address(0));
    const struct arguments p = {(int)layout == CBLAS_ROW_MAJOR,
                                from_enumerator((int)transa),
                                from_enumerator((int)transb),
                                from_word(m, next.integers),
                                from_word(n, next.integers),
                                from_word(k, next.integers),
                                &alpha,
                                &beta,
                                a,
                                b,
                                c,
                                from_word(lda, next.integers),
                                from_word(ldb, next.integers),
                                from_word(ldc, next.integers)};
    int bad = first_bad_argument(&p);
    bad = !p.row_major && (int)layout != CBLAS_COLUMN_MAJOR ? 1 : bad ? bad + 1 : 0;
    if (next.integers != INTEGERS_UNKNOWN && (bad ? tell_cblas_xerbla(bad) : compute(&p, &next)))
        return;
    if (next.function)
        ((cblas_sgemm_fn *)next.function)(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb,
                                          beta, c, ldc);
    else
        print_bad_argument("cblas_sgemm", bad);
}
