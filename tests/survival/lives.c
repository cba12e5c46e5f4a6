#include "ordinary.h"

#include "portkern_cuda.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define THREADS 3
#define SHUFFLED_BYTES 4096

static size_t count_entries(const char *path)
{
    size_t count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static size_t count_mappings(const char *name)
{
    size_t count = 0;
    char line[1024];
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && fgets(line, sizeof line, maps))
        count += strstr(line, name) != NULL;
    if (maps)
        fclose(maps);
    return count;
}

size_t count_possessions(void)
{
    return count_entries("/proc/self/fd") + count_entries("/proc/self/task") +
           count_mappings("memfd:");
}

static bool has_a_driver(void)
{
    return count_mappings("libcuda") || count_mappings("libOpenCL") || count_mappings("libvulkan");
}

pk_status open_on_own_context(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    struct CUctx_st *context = NULL;
    int (*start)(unsigned) = NULL, (*retain)(struct CUctx_st **, int) = NULL;
    *(void **)&start = dlsym(library, "cuInit");
    *(void **)&retain = dlsym(library, "cuDevicePrimaryCtxRetain");
    if (start(0) || retain(&context, 0))
        abort();
    return pk_open_cuda(&options, context, &ctx);
}

static pk_status reopen(void)
{
    pk_close(ctx);
    pk_status status = pk_open(&options, &ctx);
    queue = pk_default_queue(ctx);
    return status;
}

static pk_status on_a_second_context(void)
{
    pk_context *first = ctx;
    pk_status status = pk_open(&options, &ctx);
    queue = pk_default_queue(ctx);
    status = status ? status : take("gemm-wait");
    pk_close(ctx);
    queue = pk_default_queue(ctx = first);
    return status;
}

/* Calls on host memory must never fail. */
static void *work_on_own_queue(void *result)
{
    pk_status *status = result;
    *status = pk_queue_create(ctx, &queue);
    for (int round = 0; round < 3 && queue; round++) {
        wrong |= take("gemm:24") != PK_OK;
        *status = *status ? *status : take(round ? "gemm-fence:24" : "pinned");
    }
    pk_queue_free(queue);
    return NULL;
}

static pk_status on_threads(void)
{
    pthread_t threads[THREADS];
    pk_status results[THREADS] = {PK_OK}, status = PK_OK;
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work_on_own_queue, &results[i]))
            abort();
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        status = status ? status : results[i];
    }
    return status;
}

static size_t draw(uint64_t *seed, size_t below)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % below;
}

/* Two queues take turns, each behind a fence of the other. */
static pk_status change_queues(pk_queue **queues)
{
    pk_fence *fence = NULL;
    pk_queue *next = queues[1];
    pk_status status = pk_fence_create(queues[0], &fence);
    status = status ? status : pk_queue_after(next, fence);
    pk_fence_free(fence);
    queues[1] = queues[0];
    queues[0] = next;
    return status;
}

/* Copies random pieces to and fro between pinned and device memory, and does the same to a model.
 */
static pk_status shuffle(pk_buffer **buffers, pk_queue **queues, uint64_t seed)
{
    unsigned char model[2][SHUFFLED_BYTES], *pinned = pk_buffer_host(buffers[0]);
    memset(model, 0, sizeof model);
    pk_status status =
        pk_copy(queues[0], pk_device(buffers[1], 0), pk_host(model[1]), SHUFFLED_BYTES);
    for (int round = 0; round < 20 && !status; round++) {
        for (size_t i = 0; i < SHUFFLED_BYTES; i++)
            pinned[i] = model[0][i] = (unsigned char)draw(&seed, 256);
        for (int copy = 0; copy < 12 && !status; copy++) {
            size_t side = draw(&seed, 2), size = 1 + draw(&seed, SHUFFLED_BYTES / 2);
            size_t to = draw(&seed, SHUFFLED_BYTES - size),
                   from = draw(&seed, SHUFFLED_BYTES - size);
            memcpy(model[side] + to, model[!side] + from, size);
            status = pk_copy(queues[0], pk_device(buffers[side], to),
                             pk_device(buffers[!side], from), size);
            status = status || draw(&seed, 3) ? status : change_queues(queues);
        }
        status = status ? status : pk_wait(queues[0], PK_FOREVER);
        wrong |= !status && memcmp(pinned, model[0], SHUFFLED_BYTES) != 0;
    }
    return status;
}

static pk_status shuffle_pinned_memory(uint64_t seed)
{
    pk_buffer *buffers[2] = {0};
    pk_queue *other = NULL;
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_PINNED, SHUFFLED_BYTES, &buffers[0]);
    status = status ? status : pk_buffer_create(ctx, PK_MEMORY_DEVICE, SHUFFLED_BYTES, &buffers[1]);
    status = status ? status : pk_queue_create(ctx, &other);
    status = status ? status : shuffle(buffers, (pk_queue *[]){queue, other}, seed);
    pk_queue_free(other);
    pk_buffer_free(buffers[0]);
    pk_buffer_free(buffers[1]);
    return status;
}

/* The child holds all that it has inherited, until its standard input ends. */
static pk_status leave_a_child(void)
{
    if (fork() == 0) {
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        _exit(getchar() == EOF ? 0 : 1);
    }
    return PK_OK;
}

pk_status take_life_step(const char *step)
{
    if (is(step, "reopen"))
        return reopen();
    if (is(step, "second-context"))
        return on_a_second_context();
    if (is(step, "threads"))
        return on_threads();
    if (is(step, "shuffle"))
        return shuffle_pinned_memory(number(step, 0, 1));
    if (is(step, "no-driver"))
        return has_a_driver() ? PK_ERROR_DRIVER : PK_OK;
    if (is(step, "leave-child"))
        return leave_a_child();
    if (is(step, "pause"))
        return getchar() == EOF ? PK_ERROR_INVALID : PK_OK;
    if (is(step, "exit"))
        exit(0);
    abort();
}
