/* Decides who computes a product. BLAS has no way to report a failure, so someone always does. */
#include "blas.h"

#include "ops/product.h"
#include "select/settings.h"

#include <inttypes.h>
#include <stdatomic.h>

/* With fewer multiplications, any BLAS is done before a call of ours has got going. */
#define LEAST_WORK_FOR_THE_CPU 8192

static struct settings settings;
static bool forced; /* also by a bad setting, whose error is then told */
static struct cpu_power cpu;

static void read_settings(void)
{
    bool valid = settings_resolve(&(pk_options)PK_OPTIONS_INIT, &settings) == PK_OK;
    forced = !valid || settings.backend_count || settings.device[0];
    cpu = cpu_power(settings.disabled, settings.threads ? settings.threads : os_cpu_count());
}

/* This opens nothing, so a program with only small products never loads a driver. */
static bool is_small(const pk_gemm_desc *g)
{
    uint64_t floats = (g->m + g->n) * g->k + (g->beta != 0 ? 2 : 1) * g->m * g->n;
    return product_suits_cpu((struct product){1, g->m, g->n, g->k}, floats, cpu);
}

static void tell(const pk_gemm_desc *g, const char *who)
{
    log_say(&settings.log, PK_LOG_DEBUG, "sgemm of %" PRIu64 " x %" PRIu64 " x %" PRIu64 ": %s",
            g->m, g->n, g->k, who);
}

static bool try_pool(enum pool_name name, const pk_gemm_desc *g)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const pk_route *route = NULL;
    if (pool_gemm(name, g, &route) == PK_OK) {
        tell(g, pk_backend_name(route->backend));
        return true;
    }
    if (!atomic_flag_test_and_set(&warned))
        fprintf(stderr, "portkern: sgemm falls back to the CPU: %s\n", pk_last_error());
    return false;
}

/* The last resort, which needs no memory. */
static void multiply_plainly(const pk_gemm_desc *g)
{
    bool by_columns = g->flags & PK_COLUMN_MAJOR;
    bool turn_a = by_columns != !!g->transpose_a, turn_b = by_columns != !!g->transpose_b;
    const float *a = g->a.host, *b = g->b.host;
    for (uint64_t i = 0; i < g->m; i++) {
        for (uint64_t j = 0; j < g->n; j++) {
            double sum = 0;
            for (uint64_t k = 0; k < g->k; k++)
                sum += (double)a[turn_a ? k * g->lda + i : i * g->lda + k] *
                       b[turn_b ? j * g->ldb + k : k * g->ldb + j];
            float *c = (float *)g->c.host + (by_columns ? j * g->ldc + i : i * g->ldc + j);
            *c = (float)((g->k ? g->alpha * sum : 0) + (g->beta != 0 ? g->beta * *c : 0));
        }
    }
}

bool multiply(const pk_gemm_desc *g, const struct next_blas *next)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
    if (next->function && race_is_under_way())
        return false;
    if ((forced || (!is_small(g) && pool_has_gpu())) && try_pool(POOL_CHOSEN, g))
        return true;
    double work = (double)g->m * (double)g->n * (double)g->k;
    bool suits_us = !next->function || (work >= LEAST_WORK_FOR_THE_CPU && next_is_slow(next));
    if (suits_us && try_pool(POOL_CPU, g))
        return true;
    tell(g, next->function ? "the next BLAS" : "plain loops");
    if (!next->function)
        multiply_plainly(g);
    return !next->function;
}
