#include "target.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_stream(const struct target *target)
{
    return target->is_open || target->kind == TARGET_PIPE || target->kind == TARGET_DEVICE;
}

/* Any number of outputs may go to a terminal, or to /dev/null. */
static bool are_one(const struct target *a, const struct target *b)
{
    return a->kind == b->kind && a->kind != TARGET_DEVICE && a->volume == b->volume &&
           a->number == b->number &&
           (a->kind != TARGET_NEW || target_same_name(a->path + a->name_at, b->path + b->name_at));
}

static bool is_descriptor(const struct target *target, int descriptor)
{
    struct target other;
    return target_of_descriptor(descriptor, &other) && are_one(target, &other);
}

static bool refuse(struct output_refusal *refusal, const char *path, const char *cause,
                   const char *other)
{
    refusal->path = path;
    snprintf(refusal->cause, sizeof refusal->cause, "%s%s", cause, other);
    return false;
}

static bool check_output(const struct output *outputs, struct target *targets, size_t at,
                         struct output_refusal *refusal)
{
    const char *path = outputs[at].path;
    struct target *target = &targets[at];
    if (!target_of_path(path, target) || !target_can_be_written(target))
        return refuse(refusal, path, strerror(errno), "");
    for (size_t i = 0; i < at; i++)
        if (outputs[i].path && are_one(&targets[i], target))
            return refuse(refusal, path, "it is the same file as the output ", outputs[i].path);
    /* To replace it would lose what the shell has kept there, and all that is printed. */
    if (!is_stream(target) && is_descriptor(target, STDOUT_FILENO))
        return refuse(refusal, path, "it is the same file as standard output", "");
    if (!is_stream(target) && is_descriptor(target, STDERR_FILENO))
        return refuse(refusal, path, "it is the same file as standard error", "");
    return true;
}

/* An input that cannot be found is left for its reader to complain of. */
static bool check_input(const char *input, const struct output *outputs,
                        const struct target *targets, size_t count, struct output_refusal *refusal)
{
    static const char cause[] = "it is the same file as the input ";
    struct target read;
    if (!input || !target_of_path(input, &read) || read.kind != TARGET_FILE)
        return true;
    for (size_t i = 0; i < count; i++)
        if (outputs[i].path && are_one(&targets[i], &read))
            return refuse(refusal, outputs[i].path, cause, input);
    return !is_descriptor(&read, STDOUT_FILENO) || refuse(refusal, "standard output", cause, input);
}

static bool keep_descriptor(struct output *output, const struct target *target,
                            struct output_refusal *refusal)
{
    if (target->descriptor < 0)
        return true;
    output->descriptor = descriptor_copy(target->descriptor);
    return output->descriptor >= 0 || refuse(refusal, output->path, strerror(errno), "");
}

bool outputs_prepare(struct output *outputs, size_t count, const char *const *inputs,
                     size_t input_count, struct output_refusal *refusal)
{
    struct target *targets = calloc(count + 1, sizeof *targets);
    if (!targets)
        return refuse(refusal, "any file", strerror(ENOMEM), "");
    bool ok = true, takes_standard_output = false;
    for (size_t i = 0; ok && i < count; i++)
        ok = !outputs[i].path || check_output(outputs, targets, i, refusal);
    for (size_t i = 0; ok && i < input_count; i++)
        ok = check_input(inputs[i], outputs, targets, count, refusal);
    for (size_t i = 0; ok && i < count; i++) {
        outputs[i].descriptor = -1;
        if (!outputs[i].path)
            continue;
        ok = keep_descriptor(&outputs[i], &targets[i], refusal);
        takes_standard_output |= is_descriptor(&targets[i], STDOUT_FILENO);
    }
    free(targets);
    /* A table or a message among its bytes would spoil the file. */
    if (ok && takes_standard_output) {
        fflush(stdout);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    return ok;
}

bool output_write(const struct output *output, const void *head, size_t head_size, const void *body,
                  size_t body_size)
{
    /* A file may have come, or changed its mode, in the hours since it was checked. */
    struct target target;
    bool found = output->descriptor >= 0 ? target_of_descriptor(output->descriptor, &target)
                                         : target_of_path(output->path, &target);
    if (!found)
        return false;
    if (is_stream(&target))
        fflush(stdout);
    return target_write(&target, &(struct contents){head, body, head_size, body_size});
}

bool output_is_stream(const char *path)
{
    struct target target;
    /* Only the name of a descriptor that is closed gives EBADF. */
    return target_of_path(path, &target) ? is_stream(&target) : errno == EBADF;
}
