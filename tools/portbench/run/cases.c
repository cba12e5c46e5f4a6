/* Measuring the cards, one after another. When a worker dies, the route that it was in is given up,
 * and a new worker goes on with the others from the same case. */
#include "session.h"

#include "base/text.h"

/* The seats that share a worker, and how far it has come. */
struct card {
    struct session *session;
    struct seat *first, *end;
    struct run_options options;
    size_t next_case;
    bool resumed, in_case;
    struct seat *inside; /* whose driver the worker is in */
    char guest[32];      /* or whose library */
};

static cJSON *add_result(struct session *session, const struct bench_case *c,
                         const struct seat *seat, const char *variant, pk_status status,
                         const char *reason)
{
    cJSON *result = json_append_object(cJSON_GetObjectItem(session->report, "results"));
    json_text(result, "case", c->name);
    json_seat(result, seat);
    cJSON_AddStringToObject(result, "variant", variant);
    json_text(result, "status", status_word(status));
    json_text(result, "reason", reason);
    json_text(result, "unit", case_unit(c));
    return result;
}

/* Says of each case from `first` on why the seat has not run it. */
static void add_absences(struct session *session, const struct seat *seat, const pk_route *card,
                         size_t first)
{
    for (size_t i = first; i < session->options.case_count; i++)
        if (case_is_selected(&session->options.cases[i], card, &session->options))
            add_result(session, &session->options.cases[i], seat, "", seat->status, seat->reason);
}

static void give_up(const struct card *card, struct seat *seat, pk_status status, const char *why)
{
    session_judge(card->session, seat, status, why);
    add_absences(card->session, seat, seat->card, card->next_case);
}

/* What an earlier worker has told of a route stands. */
static void add_fields(cJSON *to, const cJSON *message)
{
    const cJSON *fields = field(message, "fields");
    FOR_EACH(item, fields)
        if (!field(to, item->string))
            cJSON_AddItemToObject(to, item->string, cJSON_Duplicate(item, true));
}

static void take_result(const struct card *card, const struct seat *seat, const cJSON *message)
{
    pk_status status = message_status(message);
    add_fields(add_result(card->session, &card->options.cases[card->next_case], seat,
                          field_text(message, "variant"), status, field_text(message, "reason")),
               message);
    card->session->failed |=
        status == PK_ERROR_WRONG_RESULT || status == PK_ERROR_LOST || status == PK_ERROR_DRIVER;
}

static void take_message(struct card *card, const cJSON *message)
{
    struct seat *seat = session_seat(card->session, message);
    if (field_is(message, "what", "entering")) {
        card->inside = seat;
        TEXT_COPY(card->guest, field_text(message, "guest"));
        show_progress(card->in_case ? card->options.cases[card->next_case].name
                      : seat        ? "opening"
                                    : "compiling kernels",
                      seat_device(seat ? seat : card->first));
    } else if (field_is(message, "what", "case")) {
        card->next_case = (size_t)field_number(message, "index");
        card->in_case = card->next_case < card->options.case_count;
        card->inside = NULL;
        card->guest[0] = '\0';
    } else if (seat && field_is(message, "what", "result")) {
        take_result(card, seat, message);
    } else if (seat && field_is(message, "what", "route")) {
        add_fields(session_route(card->session, seat), message);
        if (message_status(message) == PK_OK)
            session_judge(card->session, seat, PK_OK, "");
        else
            give_up(card, seat, message_status(message), field_text(message, "reason"));
    }
}

static bool has_working_gpu(const struct session *session)
{
    const cJSON *routes = field_list(session->report, "routes");
    FOR_EACH(route, routes)
        if (field_is(route, "status", "ok") && !field_is(route, "type", "cpu"))
            return true;
    return false;
}

/* Software drivers are slow to compile, and no program gets one where a GPU works. So the default
 * run, which comes to them after the GPUs, leaves them out unless its options ask for them. */
static bool is_left_out(const struct session *session, const struct seat *seat)
{
    bool asked = !session->options.headline_only || session->options.full ||
                 session->settings.backend_count || session->settings.device[0];
    return !asked && seat->card->type == PK_DEVICE_CPU && seat->backend != PK_BACKEND_CPU &&
           has_working_gpu(session);
}

static bool is_to_measure(const struct card *card, const struct seat *seat)
{
    return seat->status == PK_OK && !is_left_out(card->session, seat);
}

static void give_up_all(const struct card *card, pk_status status, const char *why)
{
    for (struct seat *seat = card->first; seat < card->end; seat++)
        if (is_to_measure(card, seat))
            give_up(card, seat, status, why);
}

static void lay_blame(struct card *card, const char *how)
{
    char why[ERROR_TEXT_SIZE] = "";
    TEXT_APPEND(why, "%s %s %s%s",
                card->guest[0] ? card->guest
                : card->inside ? "the driver"
                               : "the process that measures it",
                how, card->in_case ? "in " : "before the first case",
                card->in_case ? card->options.cases[card->next_case].name : "");
    if (card->guest[0]) {
        complain(0, "%s; going on without peers", why);
        card->options.peers = false;
    } else if (card->inside || card->resumed) {
        card->session->failed = true;
        if (card->inside)
            give_up(card, card->inside, PK_ERROR_DRIVER, why);
        else
            give_up_all(card, PK_ERROR_DRIVER, why);
    } else {
        complain(0, "%s: %s; trying one route at a time", seat_device(card->first), why);
    }
    card->resumed = true;
}

/* NULL if no route is left. */
static cJSON *make_job(const struct card *card)
{
    cJSON *job = job_new("cases", card->session->arguments, &card->options);
    cJSON_AddNumberToObject(job, "first_case", (double)card->next_case);
    cJSON_AddBoolToObject(job, "resumed", card->resumed);
    for (const struct seat *seat = card->first; seat < card->end; seat++)
        if (is_to_measure(card, seat))
            job_add_route(job, &card->session->bed, seat);
    if (cJSON_GetArraySize(field(job, "routes")))
        return job;
    cJSON_Delete(job);
    return NULL;
}

static void follow_worker(struct card *card, cJSON *job)
{
    struct worker worker;
    worker_start(&worker, job, session_patience(card->session, card->first));
    card->inside = NULL;
    card->in_case = false;
    card->guest[0] = '\0';
    for (bool over = false; !over && !session_interrupted();) {
        watcher_drain(card->session);
        cJSON *message = worker_hear(&worker, GLANCE_SECONDS);
        bool died = field_is(message, "what", "ended"), done = field_is(message, "what", "done");
        if (died && !session_interrupted())
            lay_blame(card, field_text(message, "how"));
        else if (done && message_status(message) != PK_OK)
            give_up_all(card, message_status(message), field_text(message, "reason"));
        else
            take_message(card, message);
        over = died || done;
        cJSON_Delete(message);
    }
    worker_stop(&worker);
}

static void measure_card(struct card *card)
{
    for (const struct seat *seat = card->first; seat < card->end; seat++)
        if (seat->status != PK_OK)
            add_absences(card->session, seat, seat->card, 0);
        else if (is_left_out(card->session, seat))
            json_text(session_route(card->session, seat), "reason",
                      "a software driver, left out because a GPU works; 'portbench run', --backend "
                      "or --device includes it");
    cJSON *job = NULL;
    while (card->next_case < card->options.case_count && !session_interrupted() &&
           (job = make_job(card)))
        follow_worker(card, job);
}

void measure_cases(struct session *session)
{
    struct seat *seat = session->bed.seats, *end = seat + session->bed.count;
    while (seat < end && seat->card) {
        struct card card = {session, seat, seat, .options = session->options};
        while (card.end < end && seats_share_hardware(seat, card.end))
            card.end++;
        measure_card(&card);
        seat = card.end;
    }
    /* A backend that is missing whole is reported for the cases of the route that is chosen. */
    const struct seat *choice = session_choice(session);
    for (; seat < end; seat++)
        add_absences(session, seat, choice ? choice->card : NULL, 0);
    clear_progress();
}
