/* A program that knows only BLAS, to time with and without libportkern_blas (docs/integration.md).
 * Each argument is the side of a square product. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALLS 8
#define LARGEST_SIDE 32768
#define ROW_MAJOR 101
#define NOT_TRANSPOSED 111

void cblas_sgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* One element of each of about 64 rows, against sums in f64. */
static int is_right(const float *a, const float *b, const float *c, size_t n)
{
    for (size_t row = 0; row < n; row += 1 + n / 64) {
        size_t column = (row * 31 + 7) % n;
        double sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += (double)a[row * n + k] * b[k * n + column];
        if (!(fabs(c[row * n + column] - sum) <= 1e-6 * (double)n))
            return 0;
    }
    return 1;
}

static int time_product(int side, float *a)
{
    size_t n = (size_t)side;
    float *b = a + n * n, *c = b + n * n;
    unsigned random = 1;
    for (size_t i = 0; i < 2 * n * n; i++) {
        random = random * 1664525 + 1013904223;
        a[i] = (float)(random >> 8) / (1 << 23) - 1;
    }
    double seconds[CALLS];
    for (int call = 0; call < CALLS; call++) {
        for (size_t i = 0; i < n * n; i++)
            c[i] = NAN;
        double start = now();
        cblas_sgemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, side, side, side, 1, a, side, b,
                    side, 0, c, side);
        seconds[call] = now() - start;
        if (!is_right(a, b, c, n))
            return 0;
    }
    qsort(seconds + 1, CALLS - 1, sizeof *seconds, compare);
    printf("%5d: first call %9.3f ms, median of the rest %9.3f ms\n", side, seconds[0] * 1e3,
           seconds[CALLS / 2] * 1e3);
    return 1;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *end = NULL;
        long side = strtol(argv[i], &end, 10);
        if (*end || side < 1 || side > LARGEST_SIDE) {
            fprintf(stderr, "'%s' is not a side from 1 to %d\n", argv[i], LARGEST_SIDE);
            return 2;
        }
        float *matrices = calloc(3 * (size_t)side * (size_t)side, sizeof *matrices);
        const char *failure = !matrices                           ? "there is no memory"
                              : time_product((int)side, matrices) ? NULL
                                                                  : "the product is wrong";
        free(matrices);
        if (failure) {
            fprintf(stderr, "%ld: %s\n", side, failure);
            return 1;
        }
    }
    return 0;
}
