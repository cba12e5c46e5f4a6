/* A plug-in that knows only a BLAS whose integers are INTEGER. */
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#ifndef INTEGER
#define INTEGER int64_t
#endif

void sgemm_(const char *, const char *, const INTEGER *, const INTEGER *, const INTEGER *,
            const float *, const float *, const INTEGER *, const float *, const INTEGER *,
            const float *, float *, const INTEGER *, size_t, size_t);
void cblas_sgemm(int, int, int, INTEGER, INTEGER, INTEGER, float, const float *, INTEGER,
                 const float *, INTEGER, float, float *, INTEGER);
int count_wrong_results(void);

/* The columns of A are `lda` apart. The memory between them is never touched. */
static int count_wrong(INTEGER lda)
{
    static const float b[] = {5, 6, 7, 8}, right[] = {23, 34, 31, 46}, one = 1, zero = 0;
    const INTEGER two = 2;
    size_t bytes = ((size_t)lda + 2) * sizeof(float);
    float *a = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (a == MAP_FAILED)
        return 1;
    a[0] = 1, a[1] = 2, a[lda] = 3, a[lda + 1] = 4;
    float c[2][4] = {{0}};
    sgemm_("N", "N", &two, &two, &two, &one, a, &lda, b, &two, &zero, c[0], &two, 1, 1);
    cblas_sgemm(102, 111, 111, 2, 2, 2, 1, a, lda, b, 2, 0, c[1], 2);
    munmap(a, bytes);
    int wrong = 0;
    for (int i = 0; i < 8; i++)
        wrong += c[i / 4][i % 4] != right[i % 4];
    return wrong;
}

/* In 32 bits, the last two would read as 2 and as a negative number. */
int count_wrong_results(void)
{
    const int64_t distances[] = {3, ((int64_t)1 << 32) + 2, (int64_t)1 << 31};
    int wrong = 0;
    for (size_t i = 0; i < (sizeof(INTEGER) == 8 ? 3 : 1); i++)
        wrong += count_wrong((INTEGER)distances[i]);
    return wrong;
}
