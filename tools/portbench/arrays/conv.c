/* `conv`: one convolution of .npy files. */
#include "job.h"

#include "base/numbers.h"
#include "base/text.h"

#include <string.h>

/* Fills `count` numbers. Fewer are repeated, so that "1,2" pads as "1,2,1,2". */
static pk_status parse_numbers(const char *option, const char *text, uint64_t least, unsigned count,
                               uint64_t *const *numbers)
{
    unsigned given = 0;
    bool valid = true;
    for (const char *at = text; at && valid; at = strchr(at, ','), at = at ? at + 1 : NULL) {
        char item[32];
        snprintf(item, sizeof item, "%.*s", (int)strcspn(at, ","), at);
        text_clean(item);
        valid = given < count && text_to_number(item, numbers[given]) && *numbers[given] >= least;
        given++;
    }
    if (!valid || (given && count % given))
        return FAIL(PK_ERROR_INVALID, "--%s: '%s' is not %u whole number%s from %" PRIu64 " up",
                    option, text, count, count > 1 ? "s, with commas between," : "", least);
    for (unsigned i = given; given && i < count; i++)
        *numbers[i] = *numbers[i % given];
    return PK_OK;
}

static pk_status parse_options(const char *const *values, pk_conv_desc *c)
{
    static const char *const layouts[] = {"nchw", "nhwc", NULL};
    unsigned channels_last = 0;
    if (values[OPTION_LAYOUT])
        TRY(text_choose(layouts, values[OPTION_LAYOUT], "--layout", &channels_last));
    c->flags =
        (channels_last ? PK_CHANNELS_LAST : 0) | (values[OPTION_STRICT] ? PK_STRICT_MATH : 0);
    TRY(parse_activation(values[OPTION_ACTIVATION], &c->activation));
    TRY(parse_numbers("scratch-limit", values[OPTION_SCRATCH_LIMIT], 1, 1,
                      (uint64_t *[]){&c->scratch_limit}));
    return parse_numbers("groups", values[OPTION_GROUPS], 1, 1, (uint64_t *[]){&c->groups});
}

static pk_status parse_image_geometry(const char *const *values, pk_conv_desc *c)
{
    TRY(parse_numbers("stride", values[OPTION_STRIDE], 1, 2,
                      (uint64_t *[]){&c->stride_height, &c->stride_width}));
    TRY(parse_numbers("dilation", values[OPTION_DILATION], 1, 2,
                      (uint64_t *[]){&c->dilation_height, &c->dilation_width}));
    return parse_numbers("pad", values[OPTION_PAD], 0, 4,
                         (uint64_t *[]){&c->pad_top, &c->pad_left, &c->pad_bottom, &c->pad_right});
}

static pk_status parse_signal_geometry(const char *const *values, pk_conv_desc *c)
{
    TRY(parse_numbers("stride", values[OPTION_STRIDE], 1, 1, (uint64_t *[]){&c->stride_width}));
    TRY(parse_numbers("dilation", values[OPTION_DILATION], 1, 1,
                      (uint64_t *[]){&c->dilation_width}));
    return parse_numbers("pad", values[OPTION_PAD], 0, 2,
                         (uint64_t *[]){&c->pad_left, &c->pad_right});
}

/* X, W and Y all have these axes, in the same order. */
struct extents {
    uint64_t count, channels, height, width;
};

static struct extents extents_of(const struct npy_array *array, bool channels_last)
{
    const uint64_t *spatial = array->shape + (channels_last ? 1 : 2);
    return (struct extents){array->shape[0], array->shape[channels_last ? array->rank - 1 : 1],
                            array->rank == 4 ? spatial[0] : 1, spatial[array->rank - 3]};
}

static void set_extents(struct npy_array *array, bool channels_last, struct extents extents)
{
    uint64_t *spatial = array->shape + (channels_last ? 1 : 2);
    array->shape[0] = extents.count;
    array->shape[channels_last ? array->rank - 1 : 1] = extents.channels;
    if (array->rank == 4)
        spatial[0] = extents.height;
    spatial[array->rank - 3] = extents.width;
}

static pk_status load_inputs(struct job *job)
{
    char *const *files = job->arguments->files;
    bool last = job->conv.flags & PK_CHANNELS_LAST;
    TRY(job_load_floats(job, FIRST, files[0], 3, 4,
                        last ? "(batch, height, width, channels) or (batch, length, channels)"
                             : "(batch, channels, height, width) or (batch, channels, length)"));
    unsigned rank = job->arrays[FIRST].rank;
    const char *kernel = rank == 4 ? "height, width" : "length";
    char axes[64] = "";
    TEXT_APPEND(axes, "(filters, %s, %s)", last ? kernel : "channels / groups",
                last ? "channels / groups" : kernel);
    TRY(job_load_floats(job, SECOND, files[1], rank, rank, axes));
    TRY(job_choose_result_type(job));
    if (job->arrays[FIRST].type == job->arrays[SECOND].type)
        return PK_OK;
    TRY(array_widen(&job->arrays[FIRST]));
    return array_widen(&job->arrays[SECOND]);
}

static pk_status choose_shape(struct job *job)
{
    char *const *files = job->arguments->files;
    pk_conv_desc *c = &job->conv;
    bool last = c->flags & PK_CHANNELS_LAST;
    struct extents x = extents_of(&job->arrays[FIRST], last);
    struct extents w = extents_of(&job->arrays[SECOND], last);
    if (size_mul(w.channels, c->groups) != x.channels)
        return FAIL(PK_ERROR_INVALID,
                    "the shapes do not match: %s is %s and %s is %s, but with --layout %s X's "
                    "channels (%" PRIu64 ") must equal W's (%" PRIu64 ") times --groups (%" PRIu64
                    ")",
                    files[0], job->shapes[FIRST], files[1], job->shapes[SECOND],
                    last ? "nhwc" : "nchw", x.channels, w.channels, c->groups);
    c->batch = x.count, c->in_channels = x.channels, c->height = x.height, c->width = x.width;
    c->out_channels = w.count, c->kernel_height = w.height, c->kernel_width = w.width;
    struct extents y = {.count = x.count, .channels = w.count};
    TRY(pk_conv_output_size(c, &y.height, &y.width));
    struct npy_array *result = &job->arrays[RESULT];
    result->rank = job->arrays[FIRST].rank;
    set_extents(result, last, y);
    npy_shape_text(result->rank, result->shape, job->shapes[RESULT]);
    return array_allocate(result);
}

static pk_status load_bias(struct job *job, const char *path)
{
    TRY(job_load_floats(job, BIAS, path, 1, 1, "(filters,)"));
    if (job->arrays[BIAS].count != job->conv.out_channels)
        return FAIL(PK_ERROR_INVALID, "the bias %s has shape %s, for %" PRIu64 " filters", path,
                    job->shapes[BIAS], job->conv.out_channels);
    return array_widen(&job->arrays[BIAS]);
}

static pk_status load_residual(struct job *job, const char *path)
{
    struct npy_array *residual = &job->arrays[RESIDUAL];
    const struct npy_array *y = &job->arrays[RESULT];
    TRY(job_load_floats(job, RESIDUAL, path, 0, NPY_MAX_RANK, "Y's"));
    if (residual->rank != y->rank ||
        memcmp(residual->shape, y->shape, y->rank * sizeof *y->shape) != 0)
        return FAIL(PK_ERROR_INVALID, "the residual %s has shape %s, but Y has %s", path,
                    job->shapes[RESIDUAL], job->shapes[RESULT]);
    if (y->type == PK_TYPE_F32)
        return array_widen(residual);
    if (residual->type != y->type)
        return FAIL(PK_ERROR_INVALID, "the residual %s holds %s, and --type f16 needs float16",
                    path, npy_type_name(residual));
    return PK_OK;
}

static pk_status prepare_conv(struct job *job)
{
    const char *const *values = job->arguments->values;
    pk_conv_desc *c = &job->conv;
    *c = (pk_conv_desc){.size = sizeof *c, .groups = 1};
    TRY(parse_options(values, c));
    TRY(load_inputs(job));
    TRY((job->arrays[FIRST].rank == 4 ? parse_image_geometry : parse_signal_geometry)(values, c));
    TRY(choose_shape(job));
    if (values[OPTION_BIAS])
        TRY(load_bias(job, values[OPTION_BIAS]));
    if (values[OPTION_RESIDUAL])
        TRY(load_residual(job, values[OPTION_RESIDUAL]));
    c->x = operand_of(&job->arrays[FIRST]), c->w = operand_of(&job->arrays[SECOND]);
    c->bias = operand_of(&job->arrays[BIAS]), c->residual = operand_of(&job->arrays[RESIDUAL]);
    c->y = operand_of(&job->arrays[RESULT]);
    return PK_OK;
}

int command_conv(const struct arguments *arguments)
{
    return job_run(arguments, prepare_conv);
}
