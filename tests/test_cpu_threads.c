/* The life of a context's threads, as Linux shows it. It works in the current folder. */
#include "support.h"

#include "base/numbers.h"
#include "os/posix/posix.h"
#include "os/thread_pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIDE 256
#define PATIENCE 20 /* seconds */

struct census {
    unsigned threads, asleep;
    uint64_t sum_of_ids;
};

static void count_thread(void *user, const char *folder)
{
    struct census *census = user;
    char path[OS_PATH_MAX], *text = NULL;
    snprintf(path, sizeof path, "%s/stat", folder);
    if (!os_read_text(path, 4 * KIB, &text))
        return;
    census->threads++;
    census->asleep += strstr(text, ") S ") != NULL;
    census->sum_of_ids += strtoull(text, NULL, 10);
    free(text);
}

static struct census take_census(void)
{
    struct census census = {0};
    os_list_folder("/proc/self/task", count_thread, &census);
    return census;
}

/* With all but this one asleep. A thread is listed for a moment after it has been joined. */
static bool comes_to_rest_with(unsigned threads)
{
    for (double end = os_now() + PATIENCE; os_now() < end; os_sleep(1e-3)) {
        struct census census = take_census();
        if (census.threads == threads && census.asleep == threads - 1)
            return true;
    }
    return false;
}

static bool multiplies_rightly(pk_context *ctx)
{
    static float a[SIDE * SIDE], c[SIDE * SIDE];
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = 1, c[i] = 0;
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = SIDE;
    g.a = g.b = pk_host(a);
    g.c = pk_host(c);
    bool is_right = pk_gemm(pk_default_queue(ctx), &g) == PK_OK;
    for (size_t i = 0; i < COUNT_OF(c); i++)
        is_right &= c[i] == SIDE;
    return is_right;
}

static pk_context *open_with(unsigned threads)
{
    pk_context *ctx = NULL;
    assert_ok(
        pk_open(&(pk_options){sizeof(pk_options), .backend = "cpu", .threads = threads}, &ctx));
    return ctx;
}

static void threads_start_when_needed_and_stay_until_the_close(void **state)
{
    (void)state;
    pk_context *ctx = open_with(4);
    float c[4];
    pk_gemm_desc small = small_gemm(c);
    assert_ok(pk_gemm(pk_default_queue(ctx), &small));
    assert_true(comes_to_rest_with(1));
    assert_true(multiplies_rightly(ctx) && comes_to_rest_with(4));
    uint64_t ids = take_census().sum_of_ids;
    assert_true(multiplies_rightly(ctx));
    assert_int_equal(take_census().sum_of_ids, ids);
    pk_close(ctx);
    assert_true(comes_to_rest_with(1));
}

static void the_variable_and_the_affinity_mask_set_their_number(void **state)
{
    (void)state;
    assert_int_equal(setenv("PORTKERN_THREADS", "3", 1), 0);
    pk_context *ctx = open_with(5);
    assert_int_equal(unsetenv("PORTKERN_THREADS"), 0);
    assert_true(multiplies_rightly(ctx) && comes_to_rest_with(3));
    pk_close(ctx);

    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_false(sched_getaffinity(0, sizeof all, &all) || sched_setaffinity(0, sizeof one, &one));
    ctx = open_with(0);
    assert_false(sched_setaffinity(0, sizeof all, &all));
    assert_true(multiplies_rightly(ctx) && comes_to_rest_with(1));
    pk_close(ctx);
}

static void assert_child_passes(bool (*work)(void *user), void *user)
{
    pid_t child = fork();
    if (!child) {
        alarm(2 * PATIENCE);
        _exit(!work(user));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool compute_and_close(void *ctx)
{
    bool went_well = multiplies_rightly(ctx) && comes_to_rest_with(3);
    pk_close(ctx);
    return went_well && comes_to_rest_with(1);
}

static bool only_close(void *ctx)
{
    pk_close(ctx);
    return true;
}

static void a_forked_child_starts_its_own(void **state)
{
    (void)state;
    pk_context *ctx = open_with(3);
    assert_true(multiplies_rightly(ctx) && comes_to_rest_with(3));
    assert_child_passes(compute_and_close, ctx);
    assert_child_passes(only_close, ctx);
    assert_true(compute_and_close(ctx));
}

struct meeting {
    struct thread_pool *pool;
    atomic_uint arrived;
    unsigned expected;
};

static void meet(void *user, uint64_t task, unsigned thread)
{
    (void)task, (void)thread;
    struct meeting *m = user;
    for (m->arrived++; m->arrived < m->expected;)
        os_sleep(1e-3);
}

static void hold_meeting(void *user)
{
    threads_run(((struct meeting *)user)->pool, 2, 2, meet, user);
}

/* It ends only if both tasks run at once. */
static bool two_threads_meet(void *pool)
{
    hold_meeting(&(struct meeting){pool, 0, 2});
    return true;
}

static void even_if_the_parent_was_in_the_middle_of_a_job(void **state)
{
    (void)state;
    struct meeting meeting = {threads_create(2), 0, 3};
    struct os_thread leader;
    os_thread_start(&leader, hold_meeting, &meeting);
    while (meeting.arrived < 2)
        os_sleep(1e-3);
    assert_child_passes(two_threads_meet, meeting.pool);
    meeting.arrived++;
    os_thread_finish(&leader);
    assert_true(two_threads_meet(meeting.pool));
    threads_destroy(meeting.pool);
}

static uint64_t cores_with(const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "group/%s", name);
    assert_true(os_private_folder("group") &&
                os_write_file(path, OS_WRITE_PRIVATE, NULL, 0, text, strlen(text)));
    uint64_t cores = 8;
    cgroup_heed_quota(&cores, "group");
    return cores;
}

static void quotas_of_both_versions_are_read(void **state)
{
    (void)state;
    cores_with("cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cores_with("cpu.max", "200000 100000\n"), 2);
    assert_int_equal(cores_with("cpu.max", "125000 50000\n"), 3);
    assert_int_equal(cores_with("cpu.max", "1000 100000\n"), 1);
    assert_int_equal(cores_with("cpu.max", "6400000 100000\n"), 8);
    assert_int_equal(cores_with("cpu.max", "max 100000\n"), 8);
    assert_int_equal(cores_with("cpu.cfs_period_us", "20000\n"), 8);
    assert_int_equal(cores_with("cpu.cfs_quota_us", "80000\n"), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_start_when_needed_and_stay_until_the_close),
        cmocka_unit_test(the_variable_and_the_affinity_mask_set_their_number),
        cmocka_unit_test(a_forked_child_starts_its_own),
        cmocka_unit_test(even_if_the_parent_was_in_the_middle_of_a_job),
        cmocka_unit_test(quotas_of_both_versions_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
