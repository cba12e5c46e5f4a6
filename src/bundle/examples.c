/* Running a manifest's tests and benchmarks. */
#include "bundle/bundle.h"

#include "core/run.h"

#include <stdlib.h>

static const cJSON *contents_of(const struct example *e, const char *key, unsigned slot)
{
    return json_member(json_member(e->json, key), e->kernel->build->buffers[slot]);
}

/* Zeros follow the contents, to the end of a vector. */
static pk_status load_buffer(struct track *track, struct example *e, unsigned slot)
{
    const cJSON *contents = contents_of(e, "buffers", slot);
    uint64_t bytes = contents_bytes(contents), padded = round_up(bytes, VECTOR_BYTES);
    TRY(operand_check(track->device, e->kernel->build->buffers[slot], bytes));
    struct place place = {0};
    TRY(buffer_create(track->device, padded, false, &place.buffer));
    launch_bind(&e->call, slot, place, bytes);
    char *values = calloc(1, padded);
    if (!values)
        return FAIL_HOST_MEMORY();
    contents_fill(contents, slot, values);
    pk_status status = track_upload(track, place, padded, (struct rows){values, 1, padded, padded});
    free(values);
    return status;
}

pk_status example_load(struct track *track, const pk_kernel *kernel, const cJSON *json,
                       struct example *example)
{
    *example = (struct example){.kernel = kernel, .json = json};
    launch_start(&example->call, kernel, (uint32_t)json_member(json, "groups")->valuedouble, 1);
    TRY(build_read_arguments(kernel->build, json, launch_params(&example->call)->block + 1));
    for (unsigned slot = 0; slot < kernel->build->buffer_count; slot++)
        TRY(load_buffer(track, example, slot));
    return PK_OK;
}

static pk_status judge_buffer(struct track *track, const struct example *e, unsigned slot)
{
    uint64_t bytes = e->call.extents[slot];
    char *found = malloc(bytes);
    if (!found)
        return FAIL_HOST_MEMORY();
    pk_status status = track_download(track, (struct rows){found, 1, bytes, bytes},
                                      e->call.operands[slot].data.place, bytes);
    if (status == PK_OK)
        status = contents_judge(contents_of(e, "expect", slot), slot, found, bytes);
    free(found);
    if (status == PK_ERROR_WRONG_RESULT)
        error_set("%s: %s", e->kernel->build->buffers[slot], pk_last_error());
    return status;
}

pk_status example_try(struct track *track, const struct variant *variant,
                      const struct example *example)
{
    const struct build *b = example->kernel->build;
    pk_status status = variant_run(track, variant, &example->call);
    /* The manifest has passed its checks, so the CPU has caught the kernel going astray. */
    TRY(status == PK_ERROR_INVALID ? PK_ERROR_WRONG_RESULT : status);
    for (unsigned slot = b->input_count; slot < b->buffer_count; slot++)
        TRY(judge_buffer(track, example, slot));
    return PK_OK;
}

void example_release(struct example *example)
{
    for (unsigned slot = 0; slot < PK_KERNEL_BUFFERS; slot++)
        buffer_release(example->call.operands[slot].data.place.buffer);
}

pk_status guest_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    (void)seed;
    const pk_kernel *kernel = kernel_of_row(variant->row);
    pk_status status = PK_OK;
    for (const cJSON *test = NULL;
         status == PK_OK && (test = build_next_example(kernel->build, "tests", test));) {
        /* A test gives no steps, so its pace would mislead any other launch. */
        struct variant tested = *variant;
        tested.paces = &(struct pace){0};
        struct example example;
        status = example_load(track, kernel, test, &example);
        if (status == PK_OK)
            status = example_try(track, &tested, &example);
        example_release(&example);
    }
    return status;
}
