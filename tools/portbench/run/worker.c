#include "worker.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WORKER_FLAG "--portbench-worker"
#define MESSAGE_BYTES 16384

cJSON *message_new(const char *what)
{
    cJSON *message = cJSON_CreateObject();
    cJSON_AddStringToObject(message, "what", what);
    return message;
}

void message_set_status(cJSON *message, pk_status status, const char *reason)
{
    cJSON_AddNumberToObject(message, "code", status);
    json_text(message, "reason", status == PK_OK ? "" : reason);
}

pk_status message_status(const cJSON *message)
{
    double code = field_number(message, "code");
    return isnan(code) ? PK_ERROR_DRIVER : (pk_status)code;
}

static bool send_message(os_channel channel, cJSON *message)
{
    char text[MESSAGE_BYTES] = "";
    bool fits = cJSON_PrintPreallocated(message, text, sizeof text, false);
    cJSON_Delete(message);
    errno = E2BIG;
    return fits && os_send(channel, text, sizeof text);
}

static enum os_receipt receive_message(os_channel channel, double seconds, cJSON **message)
{
    char text[MESSAGE_BYTES];
    enum os_receipt receipt = os_receive(channel, text, sizeof text, seconds);
    *message = receipt == OS_RECEIVED ? cJSON_ParseWithLength(text, sizeof text) : NULL;
    return receipt;
}

static cJSON *ending(const char *how)
{
    cJSON *message = message_new("ended");
    json_text(message, "how", how);
    return message;
}

void worker_start(struct worker *worker, cJSON *job, double patience)
{
    const char *arguments[] = {os_this_program(), WORKER_FLAG, "supervise", NULL};
    *worker = (struct worker){.last_heard = os_now(), .patience = patience};
    if (!os_child_start(&worker->child, arguments, true))
        cJSON_Delete(job);
    else if (send_message(worker->child.channel, job))
        return;
    complain(0, "cannot start a process to measure in: %s", strerror(errno));
    worker_stop(worker);
}

void worker_tell(const struct worker *worker, cJSON *message)
{
    if (worker->child.id)
        send_message(worker->child.channel, message);
    else
        cJSON_Delete(message);
}

cJSON *worker_hear(struct worker *worker, double seconds)
{
    if (!worker->child.id)
        return ending("could not be started");
    cJSON *message = NULL;
    if (receive_message(worker->child.channel, seconds, &message) == OS_CLOSED)
        return ending("vanished");
    double silence = os_now() - worker->last_heard;
    if (!message && silence > worker->patience) {
        char how[64] = "";
        TEXT_APPEND(how, "gave no answer for %.0f s", silence);
        return ending(how);
    }
    if (message)
        worker->last_heard = os_now();
    if (field_is(message, "what", "log"))
        print_log(NULL, (pk_log_level)field_number(message, "level"), field_text(message, "text"));
    return message;
}

void worker_stop(struct worker *worker)
{
    os_child_end(&worker->child);
}

void worker_say(cJSON *message)
{
    send_message(os_caller_channel(), message);
}

cJSON *worker_listen(double seconds)
{
    cJSON *message = NULL;
    if (receive_message(os_caller_channel(), seconds, &message) == OS_CLOSED)
        os_worker_end();
    return message;
}

static void work(void)
{
    os_worker_begin();
    cJSON *message = worker_listen(INFINITY);
    if (field_is(message, "what", "facts"))
        work_on_facts();
    struct job job;
    pk_status status = job_read(message, &job);
    if (status == PK_OK)
        status = field_is(message, "what", "soak")     ? work_on_soak(&job)
                 : field_is(message, "what", "check")  ? work_on_check(&job)
                 : field_is(message, "what", "bundle") ? work_on_bundle(&job)
                                                       : work_on_cases(&job);
    cJSON *done = message_new("done");
    message_set_status(done, status, pk_last_error());
    worker_say(done);
    os_worker_end();
}

int worker_main(int argc, char **argv)
{
    if (argc != 3 || strcmp(argv[1], WORKER_FLAG) != 0)
        return -1;
    if (os_is_privileged())
        return EXIT_FAILED;
    if (strcmp(argv[2], "work") == 0)
        work();
    const char *arguments[] = {argv[0], WORKER_FLAG, "work", NULL};
    struct os_ending end;
    os_supervise(arguments, &end);
    worker_say(ending(end.how));
    /* Leaving with an order unread would reset the channel, ahead of what the run has yet to hear.
     */
    for (cJSON *order = NULL; receive_message(os_caller_channel(), INFINITY, &order) != OS_CLOSED;)
        cJSON_Delete(order);
    return EXIT_DONE;
}
