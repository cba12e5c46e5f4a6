#include "job.h"

#include "base/numbers.h"
#include "core/types.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

pk_status array_allocate(struct npy_array *array)
{
    array->count = npy_count(array);
    uint64_t bytes = npy_bytes(array);
    if (bytes > os_memory_bytes()) {
        char shape[NPY_SHAPE_TEXT_SIZE];
        npy_shape_text(array->rank, array->shape, shape);
        return FAIL(PK_ERROR_INVALID, "an array of shape %s does not fit in memory", shape);
    }
    array->values = malloc(max_u64(bytes, 1));
    return array->values ? PK_OK : FAIL_HOST_MEMORY();
}

pk_status array_widen(struct npy_array *array)
{
    if (array->type != PK_TYPE_F16)
        return PK_OK;
    struct npy_array wide = *array;
    wide.type = PK_TYPE_F32;
    TRY(array_allocate(&wide));
    for (uint64_t i = 0; i < wide.count; i++)
        element_set(wide.values, wide.type, i, element_value(array->values, array->type, i));
    free(array->values);
    *array = wide;
    return PK_OK;
}

static pk_status read_array(const char *path, struct npy_array *array)
{
    char *bytes = NULL;
    size_t size = 0;
    if (!os_read_file(path, os_memory_bytes() / 2, &bytes, &size))
        return FAIL(PK_ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    struct npy_header header;
    pk_status status = npy_parse_header(bytes, size, &header, array)
                           ? array_allocate(array)
                           : FAIL(PK_ERROR_INVALID, "%s", header.why);
    if (status == PK_OK)
        npy_read_values(bytes + header.size, &header, array);
    free(bytes);
    return status == PK_OK ? PK_OK : FAIL(status, "%s: %s", path, pk_last_error());
}

pk_status job_load(struct job *job, enum job_array which, const char *path, unsigned least_rank,
                   unsigned most_rank, const char *axes)
{
    struct npy_array *array = &job->arrays[which];
    TRY(read_array(path, array));
    npy_shape_text(array->rank, array->shape, job->shapes[which]);
    if (array->rank < least_rank || array->rank > most_rank)
        return FAIL(PK_ERROR_INVALID, "%s has shape %s, and %s is needed", path, job->shapes[which],
                    axes);
    if (array->was_double)
        complain(0, "%s holds float64, which is rounded to float32", path);
    return PK_OK;
}

bool holds_floats(const struct npy_array *array)
{
    return array->type == PK_TYPE_F32 || array->type == PK_TYPE_F16;
}

pk_status job_load_floats(struct job *job, enum job_array which, const char *path,
                          unsigned least_rank, unsigned most_rank, const char *axes)
{
    TRY(job_load(job, which, path, least_rank, most_rank, axes));
    if (!holds_floats(&job->arrays[which]))
        return FAIL(PK_ERROR_INVALID, "%s holds %s, and floats are needed", path,
                    npy_type_name(&job->arrays[which]));
    return PK_OK;
}

pk_operand operand_of(const struct npy_array *array)
{
    return (pk_operand){.host = array->count ? array->values : NULL, .type = array->type};
}

pk_status parse_activation(const char *name, uint32_t *activation)
{
    /* In the order of pk_activation. */
    static const char *const names[] = {"none", "relu", "gelu",       "gelu-tanh",
                                        "silu", "mish", "scaled-mish"};
    for (*activation = 0; *activation < COUNT_OF(names); ++*activation)
        if (!name || strcmp(name, names[*activation]) == 0)
            return PK_OK;
    return FAIL(
        PK_ERROR_INVALID,
        "--activation: '%s' is not one of none, relu, gelu, gelu-tanh, silu, mish, scaled-mish",
        name);
}

pk_status job_choose_result_type(struct job *job)
{
    const char *asked = job->arguments->values[OPTION_TYPE];
    const struct npy_array *a = &job->arrays[FIRST], *b = &job->arrays[SECOND];
    pk_type *type = &job->arrays[RESULT].type;
    bool halves = a->type == PK_TYPE_F16 && b->type == PK_TYPE_F16;
    *type = a->type == PK_TYPE_I8 ? PK_TYPE_I32 : PK_TYPE_F32;
    if (asked && halves && strcmp(asked, type_name(PK_TYPE_F16)) == 0)
        *type = PK_TYPE_F16;
    if (asked && strcmp(asked, type_name(*type)) != 0)
        return FAIL(PK_ERROR_INVALID, "--type: %s times %s gives %s%s, not '%s'", npy_type_name(a),
                    npy_type_name(b), type_name(*type), halves ? " or f16" : "", asked);
    return PK_OK;
}

static int report(const struct job *job, pk_context *ctx)
{
    const pk_call_info *call = pk_last_call(pk_default_queue(ctx));
    const pk_route *route = call ? call->route : pk_context_route(ctx);
    const struct npy_array *result = &job->arrays[RESULT];
    cJSON *root = cJSON_CreateObject();
    cJSON_AddNumberToObject(root, "format", 1);
    json_seat(root, &(struct seat){.backend = route->backend, .card = route});
    json_text(root, "variant", call ? call->variant : "");
    cJSON_AddNumberToObject(root, "scratch_bytes", call ? (double)call->scratch_bytes : 0);
    json_text(root, "output", job->arguments->values[OPTION_OUTPUT]);
    json_text(root, "dtype", npy_type_name(result));
    cJSON *shape = cJSON_AddArrayToObject(root, "shape");
    for (unsigned i = 0; shape && i < result->rank; i++)
        cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)result->shape[i]));
    return print_json(root);
}

static int compute(struct job *job, pk_context *ctx)
{
    pk_queue *queue = pk_default_queue(ctx);
    pk_status status = PK_OK;
    /* The library would take a batch of 0 for 1, and another 0 for a size that was forgotten. */
    if (job->arrays[RESULT].count)
        status = job->gemm.size ? pk_gemm(queue, &job->gemm) : pk_conv(queue, &job->conv);
    if (status == PK_OK && !npy_write(&job->output, &job->arrays[RESULT]))
        status = FAIL(PK_ERROR_INVALID, "cannot write %s: %s", job->output.path, strerror(errno));
    if (status != PK_OK)
        return complain_of(status);
    return job->arguments->values[OPTION_JSON] ? report(job, ctx) : EXIT_DONE;
}

/* The inputs are checked before any driver is loaded, so that a mistake is answered at once. */
int job_run(const struct arguments *arguments, pk_status (*prepare)(struct job *))
{
    if (!arguments->values[OPTION_OUTPUT] || !arguments->values[OPTION_OUTPUT][0])
        return complain(EXIT_USAGE, "name the output file with -o");
    struct job job = {.arguments = arguments, .output.path = arguments->values[OPTION_OUTPUT]};
    pk_context *ctx = NULL;
    pk_status prepared = prepare_files(arguments, &job.output, 1);
    if (prepared == PK_OK)
        prepared = prepare(&job);
    int status = prepared == PK_OK ? open_context(arguments, &ctx) : complain_of(prepared);
    if (status == EXIT_DONE)
        status = compute(&job, ctx);
    pk_close(ctx);
    for (unsigned i = 0; i < ARRAY_COUNT; i++)
        free(job.arrays[i].values);
    return status;
}
