/* The contexts are never closed: another thread may be in a call while the process exits. */
#include "blas.h"

#include "base/error.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>

struct spare {
    pk_queue *queue;
    struct spare *next;
};

static struct pool {
    os_mutex lock;
    bool tried;
    pk_context *ctx;
    char why[ERROR_TEXT_SIZE]; /* if it was tried, and there is no context */
    struct spare *spares;
} pools[POOL_COUNT] = {{.lock = OS_MUTEX_INIT}, {.lock = OS_MUTEX_INIT}};

/* A driver cannot start again in the child of a process that has used it. The CPU backend can. */
static void abandon_after_fork(void)
{
    for (struct pool *pool = pools; pool < pools + POOL_COUNT; pool++) {
        bool on_cpu = pool == &pools[POOL_CPU] ||
                      (pool->ctx && pk_context_route(pool->ctx)->backend == PK_BACKEND_CPU);
        *pool = (struct pool){.lock = OS_MUTEX_INIT,
                              .tried = pool->tried && !on_cpu,
                              .why = "a driver does not survive fork()"};
    }
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, abandon_after_fork);
}

/* The other variables hold here too, unless one of them is bad. */
static pk_status open_cpu(pk_context **ctx)
{
    pk_options options = {sizeof options, PK_OPTION_FROM_USER | PK_OPTION_NO_CACHE,
                          .backend = "cpu", .device = ""};
    if (pk_open(&options, ctx) == PK_OK)
        return PK_OK;
    options.flags |= PK_OPTION_IGNORE_ENVIRONMENT;
    return pk_open(&options, ctx);
}

static pk_context *context_of(enum pool_name name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct pool *pool = &pools[name];
    os_lock(&pool->lock);
    if (!pool->tried) {
        pool->tried = true;
        if ((name == POOL_CPU ? open_cpu(&pool->ctx) : pk_open(NULL, &pool->ctx)) != PK_OK)
            TEXT_COPY(pool->why, pk_last_error());
    }
    os_unlock(&pool->lock);
    return pool->ctx;
}

bool pool_has_gpu(void)
{
    const pk_context *ctx = context_of(POOL_CHOSEN);
    return ctx && pk_context_route(ctx)->type != PK_DEVICE_CPU;
}

static pk_status take(struct pool *pool, struct spare **spare)
{
    os_lock(&pool->lock);
    *spare = pool->spares;
    pool->spares = *spare ? (*spare)->next : NULL;
    os_unlock(&pool->lock);
    if (*spare)
        return PK_OK;
    *spare = malloc(sizeof **spare);
    pk_status status = *spare ? pk_queue_create(pool->ctx, &(*spare)->queue) : FAIL_HOST_MEMORY();
    if (status != PK_OK)
        free(*spare);
    return status;
}

pk_status pool_gemm(enum pool_name name, const pk_gemm_desc *g, const pk_route **where)
{
    struct pool *pool = &pools[name];
    if (!context_of(name))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s", pool->why);
    struct spare *spare = NULL;
    TRY(take(pool, &spare));
    pk_status status = pk_gemm(spare->queue, g);
    if (status == PK_OK)
        *where = pk_last_call(spare->queue)->route;
    os_lock(&pool->lock);
    spare->next = pool->spares;
    pool->spares = spare;
    os_unlock(&pool->lock);
    return status;
}
