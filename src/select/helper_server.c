/* The helper's own side: the supervisor, and the worker that does as it is asked. */
#include "select/helper.h"

#include "base/build_id.h"
#include "base/numbers.h"
#include "base/text.h"
#include "bundle/bundle.h"
#include "proxy/proxy.h"
#include "select/variants.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

/* The worker stays for the next variant, since starting a driver is slow, but not for long, since
 * it holds memory on the card. */
#define IDLE_SECONDS 3
/* The tuner goes round its routes, and the others may have kernels to compile. */
#define TUNING_IDLE_SECONDS 60
#define PIECE_SECONDS 60

struct worker {
    bool clean;
    struct log log;
    struct setup setup;
    struct cache cache;
    struct device device;
    struct variants variants;
};

/* Without the memory or the rest of it, the worker just ends, which blames no driver. */
static void *receive_in_pieces(uint64_t bytes)
{
    char *data = bytes ? malloc(bytes) : NULL;
    for (uint64_t at = 0; at < bytes; at += HELPER_PIECE_BYTES)
        if (!data ||
            os_receive(os_caller_channel(), data + at, min_u64(bytes - at, HELPER_PIECE_BYTES),
                       PIECE_SECONDS) != OS_RECEIVED)
            os_worker_end();
    return data;
}

/* The worker tests the very bytes that its caller will run, even if it has a copy of its own. */
static void receive_code(pk_backend backend)
{
    for (struct code_set *const *set = backend_get(backend)->code; *set; set++)
        (*set)->bytes = receive_in_pieces((*set)->size);
}

static pk_status list(pk_backend backend)
{
    struct route_list routes = {0};
    pk_status status = backend_list(backend, &routes);
    for (size_t i = 0; i < routes.count; i++) {
        struct helper_reply reply = {.what = HELPER_ROUTE, .route = routes.items[i]};
        os_send(os_caller_channel(), &reply, sizeof reply);
    }
    free(routes.items);
    return status;
}

static pk_status serve(struct worker *worker, const struct helper_request *request,
                       struct helper_answer *answer)
{
    if (request->what == HELPER_SERVE) {
        os_ignore_requests_to_end();
        receive_code(request->setup.route.backend);
        proxy_serve();
        os_worker_end();
    }
    if (request->what == HELPER_LIST && request->setup.route.backend < BACKEND_COUNT)
        return list(request->setup.route.backend);
    if (request->what == HELPER_OPEN && request->setup.route.backend < BACKEND_COUNT &&
        backend_get(request->setup.route.backend) && !worker->device.backend) {
        worker->setup = request->setup;
        receive_code(worker->setup.route.backend);
        /* A driver that failed to start may remember it, so the caller retries in a new process. */
        TRY(device_start(&worker->device, &worker->setup, &worker->cache, &worker->log, NULL, 1));
        worker->cache.write_only = worker->clean;
        return variants_start(&worker->variants, &worker->device, &worker->setup.restrictions,
                              NULL);
    }
    if (request->bundle)
        TRY(bundle_register(
            &(pk_bundle_image){.data = request->bundle, .bytes = request->bundle_bytes},
            &(const pk_bundle *){0}));
    bool is_test = request->what >= HELPER_TEST && worker->variants.track;
    const struct row *row = is_test ? row_named(request->row, &worker->device) : NULL;
    if (!row)
        return FAIL(PK_ERROR_INVALID, "the helper was asked something out of turn");
    if (request->what == HELPER_RATE)
        return variants_rate_here(&worker->variants, row, request->is_rival, &answer->rating);
    const struct row_state *state = &worker->variants.rows[row_number(row)];
    const struct variant *variant = &state->variant;
    if (request->what == HELPER_TEST || !state->passed)
        TRY(variants_test_here(&worker->variants, row, &variant));
    if (request->what == HELPER_TEST)
        return PK_OK;
    if (request->what == HELPER_REPEAT)
        return variants_repeat(&worker->variants, variant, request->replay, request->repeats);
    return tryout_run(worker->variants.track, variant, &request->tryout, &answer->tryout);
}

static void work(bool clean)
{
    static struct worker worker;
    static struct helper_request request;
    char greeting[HELPER_GREETING_BYTES] = "";
    TEXT_COPY(greeting, build_id);
    os_worker_begin();
    worker.clean = clean;
    /* A program that is its own helper may change this before main(), as -ffast-math does. */
    fesetenv(FE_DFL_ENV);
    os_send(os_caller_channel(), greeting, sizeof greeting);
    while (os_receive(os_caller_channel(), &request, sizeof request,
                      request.tuning ? TUNING_IDLE_SECONDS : IDLE_SECONDS) == OS_RECEIVED) {
        struct helper_reply reply = {.what = HELPER_DONE};
        struct replay *replay = receive_in_pieces(request.replay_bytes);
        void *bundle = receive_in_pieces(request.bundle_bytes);
        request.replay = replay;
        request.bundle = bundle;
        reply.status = serve(&worker, &request, &reply.answer);
        free(replay);
        free(bundle);
        reply.answer.limits = worker.device.limits;
        reply.answer.features = worker.device.features;
        TEXT_COPY(reply.text, pk_last_error());
        os_send(os_caller_channel(), &reply, sizeof reply);
    }
    os_worker_end();
}

static void supervise(const char *program, const char *intent, bool clean)
{
    const char *arguments[] = {program, HELPER_FLAG, "work", clean ? "clean" : "", NULL};
    if (clean)
        os_lift_limits();
    struct helper_reply reply = {.what = HELPER_ENDED};
    os_supervise(arguments, &reply.ending);
    /* The machine has outlived the step, even if the caller has not. */
    if (intent[0])
        journal_remove_intent(intent);
    os_send(os_caller_channel(), &reply, sizeof reply);
}

int helper_main(int argc, char *const *argv)
{
    if (argc != 4 || !argv || strcmp(argv[1], HELPER_FLAG) != 0) {
        /* Anyone can give these arguments to a setuid program, so it never serves. */
        if (!os_is_privileged())
            helper_use_this_program();
        return -1;
    }
    argv = os_utf8_arguments(&argc, argv);
    if (os_is_privileged() || argc != 4)
        return EXIT_FAILURE;
    os_show_as_helper();
    if (strcmp(argv[2], "supervise-detached") == 0) {
        os_ignore_requests_to_end();
        if (!os_detach())
            return EXIT_SUCCESS;
    }
    if (strcmp(argv[2], "work") == 0)
        work(strcmp(argv[3], "clean") == 0);
    else
        supervise(argv[0], argv[3], strcmp(argv[2], "supervise-clean") == 0);
    return EXIT_SUCCESS;
}
