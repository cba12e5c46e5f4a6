/* Hashing on the CPU, which also supplies the answers that kernels are held to. */
#include "ops/hash/cpu/cpu.h"

#include "ops/hash/cpu/blake3.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#define TASKS_PER_THREAD 16 /* lengths may differ widely */
#define TIMED_BYTES (16 * KIB)
#define XXH3_LEAST_FOR_LEVELS (8 * KIB) /* which repays setting up the secret */

/* What a GPU needs for host data: cores copy it for the upload, and one thread of the card takes
 * each message of a serial hash. */
#define GPU_LATENCY_SECONDS 100e-6
#define GPU_UPLOAD_RATE 5e9 /* with one core; it grows with the root of their number */
#define CORE_READ_RATE 8e9
#define GPU_THREAD_RATE 15e6
#define GPU_BYTES_AT_ONCE (32 * MIB)

static void xxhash_message(const struct hash_call *h, const char *message, uint64_t length,
                           char *output)
{
    uint64_t seed = (uint64_t)h->setup.key[1] << 32 | h->setup.key[0];
    if (h->algorithm->kernel == KERNEL_XXH32)
        XXH32_canonicalFromHash((XXH32_canonical_t *)output, XXH32(message, length, (u32)seed));
    else if (h->algorithm->kernel == KERNEL_XXH64)
        XXH64_canonicalFromHash((XXH64_canonical_t *)output, XXH64(message, length, seed));
    else if (h->setup.flags & HASH_WIDE)
        XXH128_canonicalFromHash((XXH128_canonical_t *)output,
                                 XXH3_128bits_withSeed(message, length, seed));
    else
        XXH64_canonicalFromHash((XXH64_canonical_t *)output,
                                XXH3_64bits_withSeed(message, length, seed));
}

static void serial_message(const struct hash_call *h, const char *message, uint64_t length,
                           char *output, struct means means)
{
    static const struct serial_steps *const all[] = {&serial_xxh32, &serial_xxh64, &serial_sha256,
                                                     &serial_keccak256, &serial_keccak512};
    const struct serial_steps *steps = all[h->algorithm->kernel];
    u32 state[50] = {0}; /* Keccak's is the largest */
    if (h->before)
        memcpy(state, h->state, h->algorithm->state_bytes);
    else
        memcpy(state, h->setup.initial, sizeof h->setup.initial);
    uint64_t blocks = length / h->algorithm->block_bytes, rest = length % h->algorithm->block_bytes;
    if (!blocks || !means.tuned || steps != &serial_sha256 ||
        !libcrypto_absorb_sha256(state, message, blocks))
        steps->absorb(state, message, blocks);
    if (!h->goes_on)
        steps->finish(&h->setup, state, message + length - rest, rest, h->before + length);
    memcpy(output, state, hash_output_bytes(h));
}

static void hash_message(const struct hash_call *h, const char *message, uint64_t length,
                         char *output, struct means means)
{
    if (h->algorithm->seed_bits && !hash_is_part(h))
        xxhash_message(h, message, length, output);
    else if (h->algorithm->kernel == KERNEL_XXH3)
        xxh3_part(h, message, length, output, means);
    else if (h->algorithm->kernel == KERNEL_BLAKE3)
        blake3_message(h, message, length, output, means);
    else
        serial_message(h, message, length, output, means);
}

void hash_on_host(const struct hash_call *h, const char *message, uint64_t length, char *output)
{
    hash_message(h, message, length, output,
                 (struct means){true, cpu_level(cpu_features() | FEATURE_TUNED), NULL});
}

/* Bytes in a second on one core. CPUs differ tenfold, so it is timed, once for each kernel. */
static double core_rate(const struct hash_call *h)
{
    static _Atomic double rates[KERNEL_COUNT];
    static const char zeros[TIMED_BYTES];
    _Atomic double *rate = &rates[h->algorithm->kernel];
    if (*rate > 0)
        return *rate;
    struct hash_call whole = {.algorithm = h->algorithm, .setup = h->setup};
    double least = INFINITY;
    for (int i = 0; i < 3; i++) {
        char digest[PK_MAX_DIGEST_SIZE];
        double start = os_now();
        hash_on_host(&whole, zeros, sizeof zeros, digest);
        least = fmin(least, os_now() - start);
    }
    *rate = TIMED_BYTES / fmax(least, 1e-7);
    return *rate;
}

/* Each message also costs about a block of the slower hashes. */
static double core_seconds(const struct hash_call *h)
{
    return ((double)h->total + 64 * (double)h->count) / core_rate(h);
}

static unsigned threads_that_pay(const struct hash_call *h, unsigned threads)
{
    if (h->total < 4 * TIMED_BYTES && h->count < KIB)
        return 1;
    return (unsigned)fmin(threads, 1 + core_seconds(h) / SECONDS_FOR_A_THREAD);
}

static double upload_seconds(const struct hash_call *h, unsigned threads)
{
    double moved = (double)h->total + (double)h->count * (h->algorithm->digest_bytes + 16);
    return moved / GPU_UPLOAD_RATE /
           sqrt(staging_threads(h->lengths ? h->longest : h->total, threads));
}

bool hash_suits_cpu(const struct call *c, struct cpu_power power)
{
    unsigned threads = power.threads;
    const struct hash_call call = hash_of(c), *h = &call;
    enum hash_kernel kernel = h->algorithm->kernel;
    /* A core computes the xxHash family faster than it copies. So a GPU wins only where one core
     * would hash what several can upload. */
    if (kernel == KERNEL_XXH3)
        return (double)h->longest / CORE_READ_RATE <=
               upload_seconds(h, threads) + GPU_LATENCY_SECONDS;
    if (h->algorithm->seed_bits || (h->total < 2 * TIMED_BYTES && h->count < KIB))
        return true;
    double cpu = core_seconds(h) / threads_that_pay(h, threads);
    if (kernel != KERNEL_BLAKE3)
        cpu = fmax(cpu, (double)h->longest / core_rate(h));
    double gpu = upload_seconds(h, threads);
    if (kernel < KERNEL_XXH3)
        gpu += (double)divide_up(h->total, max_u64(h->longest, GPU_BYTES_AT_ONCE)) *
               (double)h->longest / GPU_THREAD_RATE;
    return cpu <= GPU_LATENCY_SECONDS + gpu;
}

struct job {
    const struct hash_call *call;
    struct means means;
    uint64_t per_task;
    uint64_t longest; /* those that are longer are left out */
};

static void hash_one(const struct hash_call *h, uint64_t index, struct means means)
{
    const char *message = message_on_host(h, index);
    uint64_t length = message_length(h, index);
    char *output = h->digests.host + index * hash_output_bytes(h);
    /* Whole messages have only xxHash's baseline, which still supplies hash_on_host()'s answers. */
    if (h->algorithm->kernel == KERNEL_XXH3 && means.tuned && length >= XXH3_LEAST_FOR_LEVELS)
        xxh3_part(h, message, length, output, means);
    else
        hash_message(h, message, length, output, means);
}

static void hash_range(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct job *job = user;
    uint64_t first = task * job->per_task, end = min_u64(first + job->per_task, job->call->count);
    bool bundles = job->call->algorithm->kernel == KERNEL_BLAKE3 && !hash_is_part(job->call);
    for (uint64_t i = first; i < end;) {
        uint64_t bundled = bundles ? blake3_short_messages(job->call, i, end, job->means) : 0;
        if (!bundled && message_length(job->call, i) <= job->longest)
            hash_one(job->call, i, job->means);
        i += max_u64(bundled, 1);
    }
}

pk_status hash_on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    const struct hash_call call = hash_of(c), *h = &call;
    unsigned most = threads_that_pay(h, threads_count(threads));
    struct job job = {h,
                      {row->features & FEATURE_TUNED, cpu_level(row->features), NULL},
                      divide_up(h->count, (uint64_t)most * TASKS_PER_THREAD),
                      UINT64_MAX};
    /* A tree that is more than a thread's share gets them all, afterwards. */
    if (h->algorithm->kernel == KERNEL_BLAKE3) {
        job.longest = max_u64(h->total / most, MIB / 2);
        /* Short ones fill a vector's lanes only together. */
        if (h->longest < BLAKE3_MOST_LANES * KIB)
            job.per_task = round_up(job.per_task, BLAKE3_MOST_LANES);
    }
    threads_run(threads, divide_up(h->count, job.per_task), most, hash_range, &job);
    job.means.threads = threads;
    for (uint64_t i = 0; h->longest > job.longest && i < h->count; i++)
        if (message_length(h, i) > job.longest)
            hash_one(h, i, job.means);
    return PK_OK;
}
