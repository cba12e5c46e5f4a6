/* What a worker needs to find the run's routes again, and its options. */
#include "worker.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

cJSON *job_new(const char *what, const struct arguments *arguments,
               const struct run_options *options)
{
    cJSON *job = message_new(what);
    cJSON_AddStringToObject(job, "backend", arguments->values[OPTION_BACKEND]);
    cJSON_AddStringToObject(job, "device", arguments->values[OPTION_DEVICE]);
    cJSON_AddStringToObject(job, "variants", options->variants);
    cJSON_AddItemToObject(job, "patterns",
                          cJSON_CreateStringArray(options->patterns, (int)options->pattern_count));
    cJSON_AddItemToObject(job, "shapes",
                          cJSON_CreateStringArray(options->shapes, (int)options->shape_count));
    cJSON_AddBoolToObject(job, "headline_only", options->headline_only);
    cJSON_AddBoolToObject(job, "full", options->full);
    cJSON_AddBoolToObject(job, "peers", options->peers);
    cJSON_AddArrayToObject(job, "routes");
    return job;
}

static void name_route(char *name, size_t size, const pk_machine *machine, size_t index)
{
    snprintf(name, size, "%d %016" PRIx64, (int)pk_machine_route(machine, index)->backend,
             lab_route_key(machine, index));
}

void job_add_route(cJSON *job, const struct testbed *bed, const struct seat *seat)
{
    char name[32];
    name_route(name, sizeof name, bed->machine, seat->index);
    cJSON *route = json_append_object(cJSON_GetObjectItem(job, "routes"));
    json_text(route, "name", name);
    cJSON_AddNumberToObject(route, "seat", (double)(seat - bed->seats));
}

static void say_log(void *user, pk_log_level level, const char *text)
{
    (void)user;
    cJSON *message = message_new("log");
    cJSON_AddNumberToObject(message, "level", level);
    json_text(message, "text", text);
    worker_say(message);
}

static void find_route(const pk_machine *machine, const char *wanted, struct seat *seat)
{
    static const pk_route nowhere = {.device_index = UINT32_MAX};
    *seat = (struct seat){.card = &nowhere, .status = PK_ERROR_UNAVAILABLE};
    TEXT_COPY(seat->reason, "its driver listed it at first, and then no more");
    for (size_t i = 0; i < pk_machine_route_count(machine); i++) {
        char name[32];
        name_route(name, sizeof name, machine, i);
        const pk_route *route = pk_machine_route(machine, i);
        if (text_equal(name, wanted))
            *seat = (struct seat){route->backend, route, route, .index = i};
    }
}

pk_status job_read(const cJSON *message, struct job *job)
{
    *job = (struct job){message,
                        {.variants = cJSON_GetStringValue(field(message, "variants")),
                         .headline_only = field_flag(message, "headline_only"),
                         .full = field_flag(message, "full"),
                         .peers = field_flag(message, "peers")},
                        {0}};
    const cJSON *patterns = field_list(message, "patterns"),
                *shapes = field_list(message, "shapes"), *routes = field_list(message, "routes");
    FOR_EACH(pattern, patterns)
        job->options.patterns[job->options.pattern_count++] = pattern->valuestring;
    FOR_EACH(shape, shapes)
        job->options.shapes[job->options.shape_count++] = shape->valuestring;
    TRY(list_cases(&job->options));

    pk_options options = PK_OPTIONS_INIT;
    options.flags = PK_OPTION_FROM_USER;
    options.backend = cJSON_GetStringValue(field(message, "backend"));
    options.device = cJSON_GetStringValue(field(message, "device"));
    options.log = say_log;
    TRY(pk_machine_scan(&options, &job->bed.machine));
    job->bed.seats = calloc((size_t)cJSON_GetArraySize(routes) + 1, sizeof *job->bed.seats);
    if (!job->bed.seats)
        return FAIL_HOST_MEMORY();
    FOR_EACH(route, routes)
        find_route(job->bed.machine, field_text(route, "name"), &job->bed.seats[job->bed.count++]);
    return PK_OK;
}

cJSON *job_message(const struct job *job, const char *what, const struct seat *seat)
{
    cJSON *message = message_new(what);
    if (seat) {
        const cJSON *route =
            cJSON_GetArrayItem(field(job->message, "routes"), (int)(seat - job->bed.seats));
        cJSON_AddNumberToObject(message, "seat", field_number(route, "seat"));
    }
    return message;
}
