#include "select/helper.h"

#include "base/build_id.h"
#include "base/embedded.h"
#include "base/numbers.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define GREETING_SECONDS 10
#define WAITING_STEP_SECONDS 0.25

static atomic_bool this_program_helps;

void helper_use_this_program(void)
{
    this_program_helps = true;
}

static pk_status find_file(const struct settings *settings, char path[OS_PATH_MAX])
{
    if (settings->helper[0]) {
        text_copy(path, OS_PATH_MAX, settings->helper);
    } else if (this_program_helps) {
        text_copy(path, OS_PATH_MAX, os_this_program());
    } else if (os_code_folder(path, OS_PATH_MAX - sizeof "/" OS_HELPER_NAME)) {
        text_append(path, OS_PATH_MAX, "/" OS_HELPER_NAME);
    } else {
        return FAIL(PK_ERROR_UNAVAILABLE, "the library's folder is unknown");
    }
    if (!os_is_program(path))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s cannot be run: %s", path, strerror(errno));
    return PK_OK;
}

pk_status helper_find(const struct settings *settings, char path[OS_PATH_MAX])
{
    if (settings->flags & PK_OPTION_NO_HELPER)
        return FAIL(PK_ERROR_UNAVAILABLE, "the program has turned it off");
    pk_status status = find_file(settings, path);
    if (status == PK_OK || settings->helper[0] || !embedded_helper->name)
        return status;
    text_copy(path, OS_PATH_MAX, OS_HELPER_NAME);
    return PK_OK;
}

static pk_status start(struct helper *helper, const char *path)
{
    const char *role = helper->stays   ? "supervise-detached"
                       : helper->clean ? "supervise-clean"
                                       : "supervise";
    const char *arguments[] = {path, HELPER_FLAG, role, helper->intent, NULL};
    if (!(os_is_absolute(path)
              ? os_child_start(&helper->child, arguments, helper->audible)
              : os_child_start_image(&helper->child, embedded_helper->data, embedded_helper->size,
                                     arguments, helper->audible)))
        return FAIL(PK_ERROR_UNAVAILABLE, "%s cannot be run: %s", path, strerror(errno));
    char greeting[HELPER_GREETING_BYTES];
    enum os_receipt receipt =
        os_receive(helper->child.channel, greeting, sizeof greeting, GREETING_SECONDS);
    if (receipt == OS_RECEIVED && strncmp(greeting, build_id, sizeof greeting) == 0) {
        if (helper->stays)
            os_child_disown(&helper->child);
        return PK_OK;
    }
    helper_stop(helper);
    return FAIL(PK_ERROR_UNAVAILABLE, "%s %s", path,
                receipt == OS_RECEIVED ? "is from another build of portkern"
                                       : "does not answer as a helper");
}

pk_status helper_start(struct helper *helper)
{
    pk_status status = start(helper, helper->path);
    bool has_another = !helper->is_named && embedded_helper->name && os_is_absolute(helper->path);
    return status != PK_OK && has_another ? start(helper, OS_HELPER_NAME) : status;
}

void helper_stop(struct helper *helper)
{
    os_child_end(&helper->child);
}

void step_result_from_status(struct step_result *result, pk_status status, const char *text)
{
    bool momentary = status == PK_ERROR_BUSY || status == PK_ERROR_OUT_OF_MEMORY;
    result->outcome = status == PK_OK                   ? OUTCOME_PASSED
                      : momentary                       ? OUTCOME_NONE
                      : status == PK_ERROR_WRONG_RESULT ? OUTCOME_FAILED
                      : status == PK_ERROR_LOST         ? OUTCOME_INCONCLUSIVE
                                                        : OUTCOME_REFUSED;
    result->status = status;
    TEXT_COPY(result->why, status == PK_OK ? "" : text);
    text_clean(result->why);
}

static enum os_receipt await_reply(const struct helper *helper, double seconds,
                                   struct helper_reply *reply, struct route_list *routes)
{
    /* Steps are counted, and not the clock, which also runs while a container is paused. */
    for (;;) {
        double step = fmin(seconds, WAITING_STEP_SECONDS);
        enum os_receipt receipt = os_receive(helper->child.channel, reply, sizeof *reply, step);
        if (receipt == OS_TIMED_OUT && seconds > step) {
            seconds -= step;
            continue;
        }
        if (receipt != OS_RECEIVED || reply->what != HELPER_ROUTE)
            return receipt;
        if (!routes || route_list_add(routes, &reply->route) != PK_OK)
            return OS_CLOSED;
    }
}

static bool send_in_pieces(const struct helper *helper, const void *data, uint64_t bytes)
{
    bool sent = true;
    for (uint64_t at = 0; sent && at < bytes; at += HELPER_PIECE_BYTES)
        sent = os_send(helper->child.channel, (const char *)data + at,
                       min_u64(bytes - at, HELPER_PIECE_BYTES));
    return sent;
}

static bool send_request(const struct helper *helper, const struct helper_request *request)
{
    bool sent = os_send(helper->child.channel, request, sizeof *request) &&
                send_in_pieces(helper, request->replay, request->replay_bytes) &&
                send_in_pieces(helper, request->bundle, request->bundle_bytes);
    if (request->what == HELPER_OPEN || request->what == HELPER_SERVE)
        for (struct code_set *const *set = backend_get(request->setup.route.backend)->code;
             sent && *set; set++)
            sent = send_in_pieces(helper, (*set)->bytes, (*set)->size);
    return sent;
}

bool helper_hand_over(const struct helper *helper, const struct setup *setup)
{
    return send_request(helper, &(struct helper_request){HELPER_SERVE, .setup = *setup});
}

bool helper_has_ended(const struct helper *helper, struct os_ending *ending)
{
    struct helper_reply reply;
    enum os_receipt receipt = os_receive(helper->child.channel, &reply, sizeof reply, 0);
    *ending = (struct os_ending){false, "was interrupted"};
    if (receipt == OS_RECEIVED && reply.what == HELPER_ENDED) {
        ending->by_fault = reply.ending.by_fault;
        memcpy(ending->how, reply.ending.how, sizeof ending->how - 1);
    }
    return receipt != OS_TIMED_OUT;
}

void helper_ask(struct helper *helper, const struct helper_request *request, double seconds,
                struct step_result *result, struct route_list *routes)
{
    static const char *const doings[] = {[HELPER_LIST] = "listing its devices",
                                         [HELPER_OPEN] = "opening the device",
                                         [HELPER_TEST] = "compiling and testing it",
                                         [HELPER_RATE] = "compiling and testing it",
                                         [HELPER_TRYOUT] = "compiling, testing and timing it",
                                         [HELPER_REPEAT] = "repeating a call"};
    struct helper_reply reply = {.ending = {false, "was interrupted"}};
    enum os_receipt receipt =
        send_request(helper, request) ? await_reply(helper, seconds, &reply, routes) : OS_CLOSED;
    if (receipt == OS_RECEIVED && reply.what == HELPER_DONE) {
        step_result_from_status(result, reply.status, reply.text);
        helper->answer = reply.answer;
        result->rating = reply.answer.rating;
        /* It was the helper's device that was lost, not the caller's. */
        if (result->status == PK_ERROR_LOST)
            result->status = PK_ERROR_DRIVER;
    } else if (receipt == OS_TIMED_OUT) {
        result->outcome = OUTCOME_INCONCLUSIVE;
        result->status = PK_ERROR_DRIVER;
        snprintf(result->why, sizeof result->why, "the driver hung for %g s while %s", seconds,
                 doings[request->what]);
    } else {
        bool fault = receipt == OS_RECEIVED && reply.ending.by_fault;
        result->outcome = fault ? OUTCOME_FAILED : OUTCOME_NONE;
        result->status = fault ? PK_ERROR_DRIVER : PK_ERROR_BUSY;
        snprintf(result->why, sizeof result->why, "the driver %s while %s",
                 receipt == OS_RECEIVED ? reply.ending.how : "was interrupted",
                 doings[request->what]);
    }
    if (result->outcome != OUTCOME_PASSED)
        helper_stop(helper);
}
