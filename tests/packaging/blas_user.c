/* blas_user STEP...: a program whose only BLAS is libportkern_blas. A step is the side of a square
 * product, "threads", "fork", "alias", "empty" or "bad". The status is 1 after a wrong result. */
#include "blas.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 6
#define ROW_MAJOR 101
#define COLUMN_MAJOR 102
#define PLAIN 111
#define TRANSPOSED 112

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "wrong: %s\n", what);
    _exit(1);
}

static float first_value(long row, long column, int seed)
{
    return (float)((row * 7 + column * 3 + seed) % 11 - 5);
}

/* As in LAPACK, the operands are blocks of one array, whose columns each hold A's, B's and C's. */
static void multiply_blocks(int n, int seed)
{
    int ld = 3 * n;
    float *a = calloc((size_t)ld * (size_t)n, sizeof *a), alpha = 2, beta = seed % 2 ? -1 : 0;
    require(a != NULL, "no memory");
    float *b = a + n, *c = b + n;
    for (long j = 0; j < n; j++)
        for (long i = 0; i < ld; i++)
            a[j * ld + i] = i >= 2 * n && beta == 0 ? NAN : first_value(i, j, seed);
    if (seed % 4 < 2)
        sgemm_("n", "c", &n, &n, &n, &alpha, a, &ld, b, &ld, &beta, c, &ld, 1, 1);
    else
        cblas_sgemm(ROW_MAJOR, TRANSPOSED, PLAIN, n, n, n, alpha, b, ld, a, ld, beta, c, ld);
    for (long at = 0; at < (long)n * n; at += 1 + n / 8) {
        long i = at % n, j = at / n;
        float sum = beta * first_value(2 * n + i, j, seed);
        for (long k = 0; k < n; k++)
            sum += alpha * first_value(i, k, seed) * first_value(n + j, k, seed);
        require(c[j * ld + i] == sum, "C");
        require(a[j * ld + i] == first_value(i, j, seed), "A");
    }
    free(a);
}

static void *work(void *seed)
{
    for (int round = 0; round < 20; round++)
        multiply_blocks(1 + 3 * round, *(int *)seed + round);
    return NULL;
}

static void in_threads(void)
{
    pthread_t threads[THREADS];
    int seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = i;
        require(pthread_create(&threads[i], NULL, work, &seeds[i]) == 0, "no thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void in_a_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        multiply_blocks(20, 1);
        _exit(0);
    }
    int status = 1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child");
}

/* BLAS forbids this, and the library refuses it, but a single row gets away with it elsewhere. */
static void with_an_alias(void)
{
    float b[] = {3, 4, 5};
    cblas_sgemm(ROW_MAJOR, PLAIN, PLAIN, 1, 3, 1, 2, (float[]){10}, 1, b, 3, 1, b, 3);
    require(b[0] == 63 && b[1] == 84 && b[2] == 105, "the alias");
}

static void with_no_terms(void)
{
    float x[1] = {NAN}, c[1] = {NAN};
    cblas_sgemm(ROW_MAJOR, PLAIN, PLAIN, 1, 1, 0, 1, x, 1, x, 1, 0, c, 1);
    require(c[0] == 0, "C after a k of 0");
}

static void with_bad_arguments(void)
{
    float x[6] = {1, 1, 1, 1, 1, 1}, c[6] = {0}, one = 1;
    int two = 2;
    sgemm_("N", "", &two, &two, &two, &one, x, &two, x, &two, &one, c, &two, 1, 1);
    cblas_sgemm(0, PLAIN, PLAIN, 2, 2, 2, 1, x, 2, x, 2, 1, c, 2);
    cblas_sgemm(ROW_MAJOR, PLAIN, PLAIN, -1, 2, 2, 1, x, 2, x, 2, 1, c, 2);
    cblas_sgemm(ROW_MAJOR, PLAIN, PLAIN, 2, 2, 3, 1, x, 2, x, 2, 1, c, 2);
    cblas_sgemm(COLUMN_MAJOR, PLAIN, PLAIN, 2, 2, 3, 1, x, 2, x, 2, 1, c, 2);
    require(c[0] == 0, "C after a bad argument");
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "threads") == 0)
            in_threads();
        else if (strcmp(argv[i], "fork") == 0)
            in_a_child();
        else if (strcmp(argv[i], "alias") == 0)
            with_an_alias();
        else if (strcmp(argv[i], "empty") == 0)
            with_no_terms();
        else if (strcmp(argv[i], "bad") == 0)
            with_bad_arguments();
        else
            multiply_blocks((int)strtol(argv[i], NULL, 10), i);
    }
    return 0;
}
