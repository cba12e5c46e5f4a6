/* A program that knows only the public header. Its arguments are settings, then steps; for each
 * step it prints a line of "step|status|backend|variant|digest|error". A result is checked here,
 * and one that is wrong although the library called it right has the status "SILENTLY WRONG". */
#include "ordinary.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#define RECORDED_CALLS 10

pk_options options = PK_OPTIONS_INIT;
pk_context *ctx;
_Thread_local pk_queue *queue;
atomic_bool wrong;
static FILE *reports;
static bool streams_closed, counts, lends;
static uint64_t digest; /* of a result that depends on the order of its sums; otherwise 0 */

static float *integers(size_t count, unsigned seed)
{
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (float)(seed >> 29) - 3;
    }
    if (!values)
        abort();
    return values;
}

enum ending {
    ON_HOST,
    BY_COPY,
    BY_WAIT,
    BY_FENCE,
};

static pk_status gemm_in_buffers(pk_gemm_desc g, enum ending ending)
{
    pk_operand *operands[] = {&g.a, &g.b, &g.c}, result = g.c;
    uint64_t bytes[] = {g.m * g.k * 4, g.k * g.n * 4, g.m * g.n * 4};
    pk_buffer *buffers[3] = {0};
    pk_fence *fence = NULL;
    pk_status status = PK_OK;
    for (int i = 0; i < 3 && !status; i++) {
        status = pk_buffer_create(ctx, PK_MEMORY_DEVICE, bytes[i], &buffers[i]);
        status = status ? status : pk_copy(queue, pk_device(buffers[i], 0), *operands[i], bytes[i]);
        *operands[i] = pk_device(buffers[i], 0);
    }
    status = status ? status : pk_gemm(queue, &g);
    if (!status && ending == BY_WAIT)
        status = pk_wait(queue, PK_FOREVER);
    if (!status && ending == BY_FENCE) {
        status = pk_fence_create(queue, &fence);
        status = status ? status : pk_fence_wait(fence, PK_FOREVER);
    }
    status = status ? status : pk_copy(queue, result, g.c, bytes[2]);
    pk_fence_free(fence);
    for (int i = 0; i < 3; i++)
        pk_buffer_free(buffers[i]);
    return status;
}

/* C = A * B^T + beta * C. A failed call on host memory must leave C as it was. */
static pk_status gemm(size_t m, size_t n, size_t k, float beta, enum ending ending)
{
    float *a = integers(m * k, 1), *b = integers(n * k, 2), *c = integers(m * n, 3);
    float *before = integers(m * n, 3);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = m, g.n = n, g.k = k, g.beta = beta, g.transpose_b = 1;
    g.a = pk_host(a), g.b = pk_host(b), g.c = pk_host(c);
    pk_status status = ending == ON_HOST ? pk_gemm(queue, &g) : gemm_in_buffers(g, ending);
    for (size_t i = 0; i < m * n && (!status || ending == ON_HOST); i++) {
        float sum = beta * before[i];
        for (size_t p = 0; p < k; p++)
            sum += a[i / n * k + p] * b[i % n * k + p];
        wrong |= c[i] != (status ? before[i] : sum);
    }
    free(a), free(b), free(c), free(before);
    return status;
}

/* For whole numbers up to 2048, which f16 holds exactly. */
static uint16_t half_of(float value)
{
    int exponent = 0;
    int digits = (int)ldexpf(frexpf(fabsf(value), &exponent), 11);
    return digits ? (uint16_t)((value < 0) << 15 | (exponent + 14) << 10 | (digits - 1024)) : 0;
}

/* C = A * B^T, all in f16. k must be small enough for exact sums. */
static pk_status gemm_in_halves(size_t m, size_t n, size_t k)
{
    size_t inputs = (m + n) * k;
    float *a = integers(inputs, 9), *b = a + m * k;
    uint16_t *halves = (uint16_t *)integers(inputs + m * n, 10), *c = halves + inputs;
    for (size_t i = 0; i < inputs; i++)
        halves[i] = half_of(a[i]);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = m, g.n = n, g.k = k, g.transpose_b = 1;
    g.a = pk_host(halves), g.b = pk_host(halves + m * k), g.c = pk_host(c);
    g.a.type = g.b.type = g.c.type = PK_TYPE_F16;
    pk_status status = pk_gemm(queue, &g);
    for (size_t i = 0; i < m * n && !status; i++) {
        float sum = 0;
        for (size_t p = 0; p < k; p++)
            sum += a[i / n * k + p] * b[i % n * k + p];
        wrong |= c[i] != half_of(sum);
    }
    free(a), free(halves);
    return status;
}

/* C = A * B^T in sevenths, whose sums are rounded at every step. */
static pk_status gemm_in_fractions(size_t m, size_t n, size_t k)
{
    float *a = integers((m + n) * k, 11), *b = a + m * k, *c = integers(m * n, 12);
    for (size_t i = 0; i < (m + n) * k; i++)
        a[i] /= 7;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = m, g.n = n, g.k = k, g.transpose_b = 1;
    g.a = pk_host(a), g.b = pk_host(b), g.c = pk_host(c);
    pk_status status = pk_gemm(queue, &g);
    for (size_t i = 0; i < m * n && !status; i++) {
        double sum = 0;
        for (size_t p = 0; p < k; p++)
            sum += (double)a[i / n * k + p] * b[i % n * k + p];
        wrong |= !(fabs(c[i] - sum) < 0.01); /* half of the least term */
    }
    digest = XXH3_64bits(c, m * n * sizeof *c);
    free(a), free(c);
    return status;
}

/* One image, with each pixel and its neighbours in the row. */
static pk_status conv(size_t channels, size_t side, size_t filters)
{
    size_t plane = side * side;
    float *x = integers(channels * plane, 4), *w = integers(3 * channels * filters, 5);
    float *y = integers(filters * plane, 6);
    pk_conv_desc c = PK_CONV_DESC_INIT;
    c.batch = c.kernel_height = c.pad_left = c.pad_right = 1, c.kernel_width = 3;
    c.in_channels = channels, c.out_channels = filters, c.height = c.width = side;
    c.x = pk_host(x), c.w = pk_host(w), c.y = pk_host(y);
    pk_status status = pk_conv(queue, &c);
    for (size_t i = 0; i < filters * plane && !status; i++) {
        float sum = 0;
        for (size_t p = 0; p < 3 * channels; p++)
            if (i % side + p % 3 - 1 < side)
                sum += w[i / plane * 3 * channels + p] * x[p / 3 * plane + i % plane + p % 3 - 1];
        wrong |= y[i] != sum;
    }
    free(x), free(w), free(y);
    return status;
}

static pk_status hash(bool xxh3, size_t count, size_t length)
{
    char *data = (char *)integers(count * length / 4 + 1, 7);
    void *digests = integers(2 * count, 8);
    pk_hash_desc h = PK_HASH_DESC_INIT;
    h.algorithm = xxh3 ? PK_HASH_XXH3_64 : PK_HASH_XXH32, h.count = count, h.length = length;
    h.data = pk_host(data), h.digests = pk_host(digests);
    pk_status status = pk_hash(queue, &h);
    for (size_t i = 0; i < count && !status; i++)
        wrong |= xxh3 ? XXH64_hashFromCanonical((XXH64_canonical_t *)digests + i) !=
                            XXH3_64bits(data + i * length, length)
                      : XXH32_hashFromCanonical((XXH32_canonical_t *)digests + i) !=
                            XXH32(data + i * length, length, 0);
    free(data), free(digests);
    return status;
}

/* x += bias, in place. A failed call must leave x as it was. */
static pk_status add(size_t rows, size_t columns)
{
    float *x = integers(rows * columns, 13), *before = integers(rows * columns, 13);
    float *bias = integers(columns, 14);
    pk_tensor all = PK_DENSE(pk_host(x), rows, columns);
    pk_status status = pk_add(queue, all, all, PK_DENSE(pk_host(bias), columns));
    for (size_t i = 0; i < rows * columns; i++)
        wrong |= x[i] != before[i] + (status ? 0 : bias[i % columns]);
    free(x), free(before), free(bias);
    return status;
}

/* Each other tensor operation once, on the same x. Their results are left to the spot checks. */
static pk_status tensor_operation(const char *step)
{
    float *x = integers(8 * 256, 15), *y = integers(8 * 256, 16);
    const int32_t rows[] = {7, 6, 5, 4, 3, 2, 1, 0};
    pk_tensor in = PK_DENSE(pk_host(x), 8, 256), out = PK_DENSE(pk_host(y), 8, 256);
    pk_reduce_desc reduce = PK_REDUCE_DESC_INIT;
    pk_normalize_desc normalize = PK_NORMALIZE_DESC_INIT;
    pk_softmax_desc softmax = PK_SOFTMAX_DESC_INIT;
    pk_gather_desc gather = PK_GATHER_DESC_INIT;
    reduce.x = normalize.x = softmax.x = gather.x = in;
    normalize.y = softmax.y = gather.y = out;
    reduce.y = PK_DENSE(pk_host(y), 8, 1);
    gather.indices = PK_DENSE(pk_host(rows), 8);
    pk_status status = *step == 'r'   ? pk_reduce(queue, &reduce)
                       : *step == 'n' ? pk_normalize(queue, &normalize)
                       : *step == 's' ? pk_softmax(queue, &softmax)
                                      : pk_gather(queue, &gather);
    free(x), free(y);
    return status;
}

/* A race that is always lost: the output is the input's memory at another address, so the input has
 * changed by the time that the result is checked. */
static pk_status race(bool in_gemm)
{
    const size_t side = 32, bytes = side * side * sizeof(float);
    float *other = integers(side * side, 17);
    int file = memfd_create("race", MFD_CLOEXEC);
    if (write(file, other, bytes) != (ssize_t)bytes)
        abort();
    float *in = mmap(NULL, bytes, PROT_READ, MAP_SHARED, file, 0);
    float *out = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = side, g.transpose_b = 1, g.alpha = 0.125F;
    g.a = pk_host(in), g.b = pk_host(other), g.c = pk_host(out);
    pk_status status = in_gemm ? pk_gemm(queue, &g)
                               : pk_add(queue, PK_DENSE(g.c, side, side), PK_DENSE(g.a, side, side),
                                        PK_DENSE(g.b, side, side));
    munmap(in, bytes), munmap(out, bytes), free(other);
    return status;
}

static pk_status through_pinned_memory(void)
{
    pk_buffer *pinned = NULL, *device = NULL;
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_PINNED, 16, &pinned);
    status = status ? status : pk_buffer_create(ctx, PK_MEMORY_DEVICE, 8, &device);
    if (!status)
        memcpy(pk_buffer_host(pinned), "pinned!", 8);
    status = status ? status : pk_copy(queue, pk_device(device, 0), pk_device(pinned, 0), 8);
    status = status ? status : pk_copy(queue, pk_device(pinned, 8), pk_device(device, 0), 8);
    status = status ? status : pk_wait(queue, PK_FOREVER);
    wrong |= !status && strcmp((char *)pk_buffer_host(pinned) + 8, "pinned!") != 0;
    pk_buffer_free(pinned);
    pk_buffer_free(device);
    return status;
}

/* Replays until so many results were right. A spot check may take a while to come round to a wrong
 * one, so this gives up only after some seconds. */
static pk_status replay_until_right(pk_recording *recording, pk_tensor y, size_t replays)
{
    pk_status status = PK_OK;
    for (time_t end = time(NULL) + 20; replays && !status && !wrong;) {
        float found = 0;
        status = pk_replay(queue, recording);
        status = status ? status : pk_copy(queue, pk_host(&found), y.data, sizeof found);
        replays -= !status && found == RECORDED_CALLS;
        status = status == PK_ERROR_WRONG_RESULT ? PK_OK : status;
        wrong |= time(NULL) > end;
    }
    return status;
}

/* A chain of calls that each add 1. */
static pk_status replay(size_t replays, size_t count, bool insists)
{
    pk_buffer *buffer = NULL;
    pk_recording *recording = NULL;
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_DEVICE, 3 * count * sizeof(float), &buffer);
    pk_tensor all = PK_DENSE(pk_device(buffer, 0), 3, count), ones = pk_sliced(all, 0, 2, 1),
              last = ones;
    status = status ? status : pk_fill(queue, ones, 1);
    status = status ? status : pk_record_begin(queue);
    for (size_t i = 0; i < RECORDED_CALLS && !status; i++) {
        pk_tensor next = pk_sliced(all, 0, i % 2, 1);
        status = i ? pk_add(queue, next, last, ones) : pk_multiply(queue, next, ones, ones);
        last = next;
    }
    status = status ? status : pk_record_end(queue, &recording);
    if (insists) {
        status = status ? status : replay_until_right(recording, last, replays);
    } else {
        status = status ? status : pk_replay(queue, recording);
        status = status ? status : pk_wait(queue, PK_FOREVER);
    }
    pk_recording_free(recording);
    pk_buffer_free(buffer);
    return status;
}

bool is(const char *step, const char *name)
{
    return strcspn(step, ":") == strlen(name) && strncmp(step, name, strlen(name)) == 0;
}

size_t number(const char *step, int index, size_t otherwise)
{
    for (int i = 0; step && i <= index; i++)
        step = strchr(step + 1, ':');
    return step ? strtoul(step + 1, NULL, 10) : otherwise;
}

pk_status take(const char *step)
{
    static const char *const gemms[] = {"gemm", "gemm-copy", "gemm-wait", "gemm-fence"};
    size_t m = number(step, 0, 40), n = number(step, 1, m), k = number(step, 2, m);
    for (enum ending ending = ON_HOST; ending <= BY_FENCE; ending++)
        if (is(step, gemms[ending]))
            return gemm(m, n, k, (float)number(step, 3, 2), ending);
    if (is(step, "gemm-f16"))
        return gemm_in_halves(m, n, k);
    if (is(step, "gemm-fractions"))
        return gemm_in_fractions(m, n, k);
    if (is(step, "conv"))
        return conv(number(step, 0, 16), number(step, 1, 12), number(step, 2, number(step, 0, 16)));
    if (is(step, "hash") || is(step, "xxh3")) /* the first is XXH32, which compiles far faster */
        return hash(is(step, "xxh3"), number(step, 0, 40), number(step, 1, 300));
    if (is(step, "add"))
        return add(m, n);
    if (is(step, "reduce") || is(step, "normalize") || is(step, "softmax") || is(step, "gather"))
        return tensor_operation(step);
    if (is(step, "race") || is(step, "race-gemm"))
        return race(is(step, "race-gemm"));
    if (is(step, "replay"))
        return replay(m, number(step, 1, 4096), true);
    if (is(step, "replay-once"))
        return replay(1, m, false);
    if (is(step, "pinned"))
        return through_pinned_memory();
    if (is(step, "wait"))
        return pk_wait(queue, PK_FOREVER);
    if (is(step, "status"))
        return pk_context_status(ctx);
    if (is(step, "sleep"))
        return sleep((unsigned)m) ? PK_ERROR_TIMEOUT : PK_OK;
    return take_life_step(step);
}

static void reap(int signal_number)
{
    (void)signal_number;
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

static void close_streams(void)
{
    reports = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w");
    for (int file = 0; file < 3; file++)
        close(file);
    streams_closed = true;
}

/* Nothing has taken a stream's number, or would be inherited. */
static bool descriptors_are_sound(void)
{
    for (int file = 0; file < 64; file++) {
        int flags = fcntl(file, F_GETFD);
        if (flags >= 0 && (file < 3 || !(flags & FD_CLOEXEC)))
            return false;
    }
    return true;
}

static bool set(const char *word)
{
    if (strncmp(word, "--helper=", 9) == 0)
        options.helper = word + 9;
    else if (strcmp(word, "--require-helper") == 0)
        options.flags |= PK_OPTION_REQUIRE_HELPER;
    else if (strcmp(word, "--no-helper") == 0)
        options.flags |= PK_OPTION_NO_HELPER;
    else if (strcmp(word, "--no-isolation") == 0)
        options.flags |= PK_OPTION_NO_ISOLATION;
    else if (strcmp(word, "--count") == 0)
        counts = true;
    else if (strcmp(word, "--lend") == 0)
        lends = true;
    else if (strcmp(word, "--traps") == 0)
        feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    else if (strcmp(word, "--close-streams") == 0)
        close_streams();
    else if (strcmp(word, "--round-up") == 0)
        fesetround(FE_UPWARD);
    else if (strcmp(word, "--ignore-children") == 0)
        signal(SIGCHLD, SIG_IGN);
    else if (strcmp(word, "--reap-children") == 0)
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap}, NULL);
    else
        return false;
    return true;
}

static void report(const char *step, pk_status status)
{
    const pk_call_info *call = pk_last_call(queue);
    const pk_route *route = call ? call->route : pk_context_route(ctx);
    wrong |= streams_closed && !descriptors_are_sound();
    fprintf(reports, "%s|%s|%s|%s|%" PRIx64 "|%s\n", step,
            wrong ? "SILENTLY WRONG" : pk_status_name(status),
            route ? pk_backend_name(route->backend) : "", call ? call->variant : "", digest,
            status ? pk_last_error() : "");
    fflush(reports);
    wrong = false;
    digest = 0;
}

/* A child takes the steps up to "join". Its parent waits for all of its children, and gives the
 * number of steps to pass over. */
static int fork_until_join(char **steps)
{
    int count = 0, status = 0;
    if (fork() == 0)
        return 0;
    while (wait(&status) > 0)
        continue;
    while (strcmp(steps[count], "join") != 0)
        count++;
    report("join", status ? PK_ERROR_DRIVER : PK_OK);
    return count;
}

int main(int argc, char **argv)
{
    int next = 1;
    reports = stdout;
    while (next < argc && set(argv[next]))
        next++;
    size_t possessions = counts ? count_possessions() : 0;
    pk_status status = lends ? open_on_own_context() : pk_open(&options, &ctx);
    queue = pk_default_queue(ctx);
    report("open", status);
    for (; ctx && next < argc && !is(argv[next], "join"); next++) {
        if (is(argv[next], "fork"))
            next += fork_until_join(argv + next);
        else
            report(argv[next], take(argv[next]));
    }
    pk_close(ctx);
    if (counts && count_possessions() != possessions)
        return 2;
    /* The library must leave no child behind, dead or alive. */
    return waitpid(-1, NULL, WNOHANG) == -1 ? 0 : 1;
}
