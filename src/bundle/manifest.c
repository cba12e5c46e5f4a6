#include "bundle/manifest.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LONGEST_NAME 63
#define MOST_THREADS 1024
#define MOST_SHARED_ARRAYS 32
#define MOST_SHARED_WORDS (48 * 1024 / 4) /* what CUDA lets a kernel declare */

/* Puts where a failure was before its text. */
#define AT(status, format, ...)                                                                    \
    do {                                                                                           \
        pk_status found_ = (status);                                                               \
        if (found_ != PK_OK)                                                                       \
            return FAIL(found_, format ": %s", __VA_ARGS__, pk_last_error());                      \
    } while (0)

pk_status check_keys(const cJSON *object, const char *const *keys)
{
    if (!cJSON_IsObject(object))
        return FAIL(PK_ERROR_INVALID, "it must be an object");
    for (const cJSON *item = object->child; item; item = item->next) {
        const char *const *key = keys;
        while (*key && strcmp(*key, item->string) != 0)
            key++;
        if (*key && cJSON_GetObjectItemCaseSensitive(object, *key) == item)
            continue;
        char shown[LONGEST_NAME + 1], known[256] = "";
        TEXT_COPY(shown, item->string);
        text_clean(shown);
        if (*key)
            return FAIL(PK_ERROR_INVALID, "%s is given twice", shown);
        for (key = keys; *key; key++)
            TEXT_APPEND(known, "%s%s", *known ? ", " : "", *key);
        return FAIL(PK_ERROR_INVALID, "'%s' is unknown here; the keys are: %s", shown,
                    *known ? known : "none");
    }
    return PK_OK;
}

/* Names become parts of identifiers in four languages, where two underscores are reserved. */
static pk_status check_name(const char *name, size_t longest)
{
    if (name && strspn(name, LETTERS) && !name[strspn(name, LETTERS "0123456789_")] &&
        !strstr(name, "__") && strlen(name) <= longest)
        return PK_OK;
    return FAIL(PK_ERROR_INVALID,
                "a name is a letter and then letters, digits and single underscores, %zu at most",
                longest);
}

/* Adds the items of a list, or the keys of an object, to the names so far. */
static pk_status read_names(const cJSON *group, bool are_keys, const char **names, unsigned *count,
                            unsigned most)
{
    if (group && !(are_keys ? cJSON_IsObject(group) : cJSON_IsArray(group)))
        return FAIL(PK_ERROR_INVALID, "it must be %s", are_keys ? "an object" : "a list of names");
    for (const cJSON *item = group ? group->child : NULL; item; item = item->next) {
        const char *name = are_keys ? item->string : cJSON_GetStringValue(item);
        TRY(check_name(name, LONGEST_NAME));
        for (unsigned i = 0; i < *count; i++)
            if (strcmp(names[i], name) == 0)
                return FAIL(PK_ERROR_INVALID, "%s is declared twice", name);
        if (*count == most)
            return FAIL(PK_ERROR_INVALID, "%s is one too many: the limit is %u", name, most);
        names[(*count)++] = name;
    }
    return PK_OK;
}

static pk_status read_count(const cJSON *object, const char *key, uint32_t most, uint32_t *count)
{
    uint64_t number = 0;
    if (json_read_number(object, key, most, &number) != PK_OK || !number)
        return FAIL(PK_ERROR_INVALID, "%s must be a whole number from 1 to %u", key, most);
    *count = (uint32_t)number;
    return PK_OK;
}

/* ---- A kernel's declarations ---- */

static pk_status read_arguments(const cJSON *arguments, struct build *b)
{
    const char *names[MOST_ARGUMENTS];
    TRY(read_names(arguments, true, names, &b->argument_count, MOST_ARGUMENTS));
    for (const cJSON *item = arguments ? arguments->child : NULL; item; item = item->next) {
        const char *type = cJSON_GetStringValue(item);
        if (!type || (strcmp(type, "u32") != 0 && strcmp(type, "float") != 0))
            return FAIL(PK_ERROR_INVALID, "the type of %s must be \"u32\" or \"float\"",
                        item->string);
    }
    return PK_OK;
}

static pk_status read_shared(const cJSON *arrays, struct build *b)
{
    const char *names[MOST_SHARED_ARRAYS];
    unsigned count = 0;
    TRY(read_names(arrays, true, names, &count, MOST_SHARED_ARRAYS));
    for (unsigned i = 0; i < count; i++) {
        uint32_t words = 0;
        TRY(read_count(arrays, names[i], MOST_SHARED_WORDS, &words));
        b->shared_words += words;
    }
    if (b->shared_words > MOST_SHARED_WORDS)
        return FAIL(PK_ERROR_INVALID, "it has %u words in all, and the limit is %d",
                    b->shared_words, MOST_SHARED_WORDS);
    return PK_OK;
}

static pk_status read_declarations(const cJSON *kernel, struct build *b)
{
    static const char *const sources[] = {"source", "cuda", "opencl", "vulkan"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const cJSON *file = json_member(kernel, sources[i]);
        if ((file || !i) && !cJSON_IsString(file))
            return FAIL(PK_ERROR_INVALID, "%s must be the name of a file", sources[i]);
    }
    TRY(read_count(kernel, "threads", MOST_THREADS, &b->threads));
    AT(read_names(json_member(kernel, "inputs"), false, b->buffers, &b->buffer_count,
                  PK_KERNEL_BUFFERS),
       "%s", "inputs");
    b->input_count = b->buffer_count;
    AT(read_names(json_member(kernel, "outputs"), false, b->buffers, &b->buffer_count,
                  PK_KERNEL_BUFFERS),
       "%s", "outputs");
    if (b->buffer_count == b->input_count)
        return FAIL(PK_ERROR_INVALID, "outputs must name at least one buffer");
    AT(read_names(json_member(kernel, "parameters"), false, b->parameters, &b->parameter_count,
                  MAX_PARAMETERS),
       "%s", "parameters");
    AT(read_arguments(json_member(kernel, "arguments"), b), "%s", "arguments");
    AT(read_shared(json_member(kernel, "shared"), b), "%s", "shared");
    return PK_OK;
}

/* ---- Its examples ---- */

/* The example's object of that key must have just these members. */
static pk_status check_members(const cJSON *example, const char *key, const char *const *names,
                               unsigned count)
{
    const cJSON *object = json_member(example, key);
    const char *keys[MOST_ARGUMENTS + 1] = {0};
    memcpy(keys, names, count * sizeof *names);
    if (object)
        AT(check_keys(object, keys), "%s", key);
    for (unsigned i = 0; i < count; i++)
        if (!json_member(object, names[i]))
            return FAIL(PK_ERROR_INVALID, "%s lacks %s", key, names[i]);
    return PK_OK;
}

static pk_status read_values(const cJSON *example, const struct build *b,
                             uint32_t values[MAX_PARAMETERS])
{
    TRY(check_members(example, "parameters", b->parameters, b->parameter_count));
    for (unsigned i = 0; i < b->parameter_count; i++)
        AT(read_word(json_member(json_member(example, "parameters"), b->parameters[i]), false,
                     &values[i]),
           "parameters: %s", b->parameters[i]);
    return PK_OK;
}

pk_status build_read_arguments(const struct build *build, const cJSON *example,
                               uint32_t words[MOST_ARGUMENTS])
{
    const cJSON *declared = json_member(build->kernel, "arguments");
    const char *names[MOST_ARGUMENTS];
    unsigned count = 0;
    TRY(read_names(declared, true, names, &count, MOST_ARGUMENTS));
    TRY(check_members(example, "arguments", names, count));
    for (const cJSON *item = declared ? declared->child : NULL; item; item = item->next)
        AT(read_word(json_member(json_member(example, "arguments"), item->string),
                     strcmp(item->valuestring, "float") == 0, words++),
           "arguments: %s", item->string);
    return PK_OK;
}

static pk_status read_example(const cJSON *example, struct build *b)
{
    TRY(check_keys(
        example, (const char *[]){"parameters", "groups", "arguments", "buffers", "expect", NULL}));
    TRY(read_values(example, b, b->values));
    TRY(read_count(example, "groups", UINT32_MAX, &(uint32_t){0}));
    TRY(build_read_arguments(b, example, (uint32_t[MOST_ARGUMENTS]){0}));
    TRY(check_members(example, "buffers", b->buffers, b->buffer_count));
    TRY(check_members(example, "expect", b->buffers + b->input_count,
                      b->buffer_count - b->input_count));
    for (unsigned i = 0; i < b->buffer_count; i++) {
        const char *name = b->buffers[i];
        uint64_t bytes = 0;
        AT(contents_check(json_member(json_member(example, "buffers"), name), &bytes),
           "buffers: %s", name);
        if (i >= b->input_count)
            AT(contents_check_expected(json_member(json_member(example, "expect"), name), bytes),
               "expect: %s", name);
    }
    return PK_OK;
}

const cJSON *build_next_example(const struct build *build, const char *list, const cJSON *previous)
{
    const cJSON *example =
        previous ? previous->next : cJSON_GetArrayItem(json_member(build->kernel, list), 0);
    for (; example; example = example->next) {
        uint32_t values[MAX_PARAMETERS] = {0};
        if (read_values(example, build, values) == PK_OK &&
            memcmp(values, build->values, sizeof values) == 0)
            break;
    }
    return example;
}

/* ---- Its builds: one for each set of parameters that a test has ---- */

static pk_status add_build(struct manifest *m, struct build b, bool is_tested)
{
    char name[256] = "";
    TEXT_COPY(name, json_member(b.kernel, "name")->valuestring);
    for (unsigned i = 0; i < b.parameter_count; i++)
        TEXT_APPEND(name, "-%u", b.values[i]);
    if (strlen(name) >= sizeof b.name)
        return FAIL(PK_ERROR_INVALID, "the name %s has over %zu characters", name,
                    sizeof b.name - 1);
    TEXT_COPY(b.name, name);
    TEXT_APPEND(b.entry, "bundle_%s_%s", m->name, b.name);
    for (char *dash; (dash = strchr(b.entry, '-'));)
        *dash = '_';
    for (size_t i = 0; i < m->count; i++) {
        if (strcmp(b.entry, m->builds[i].entry) == 0)
            return m->builds[i].kernel == b.kernel
                       ? PK_OK
                       : FAIL(PK_ERROR_INVALID, "the name %s is too like %s", name,
                              m->builds[i].name);
    }
    if (!is_tested)
        return FAIL(PK_ERROR_INVALID, "no test has its parameters");
    if (m->count == MOST_BUILDS)
        return FAIL(PK_ERROR_INVALID, "a bundle may have %d kernels", MOST_BUILDS);
    m->builds[m->count++] = b;
    return PK_OK;
}

static pk_status read_examples(struct manifest *m, struct build b, const char *key, bool are_tests)
{
    const cJSON *list = json_member(b.kernel, key);
    if (!list && !are_tests)
        return PK_OK;
    if (!list || !cJSON_IsArray(list) || (are_tests && !list->child))
        return FAIL(PK_ERROR_INVALID, "%s must be a list%s", key,
                    are_tests ? " with at least one known-answer test" : "");
    unsigned index = 0;
    for (const cJSON *example = list->child; example; example = example->next, index++) {
        AT(read_example(example, &b), "%s[%u]", key, index);
        AT(add_build(m, b, are_tests), "%s[%u]", key, index);
    }
    return PK_OK;
}

static pk_status read_kernel(struct manifest *m, const cJSON *kernel)
{
    static const char *const keys[] = {"name",       "source", "cuda",       "opencl",    "vulkan",
                                       "threads",    "inputs", "outputs",    "arguments", "shared",
                                       "parameters", "tests",  "benchmarks", NULL};
    TRY(check_keys(kernel, keys));
    const cJSON *name = json_member(kernel, "name");
    AT(check_name(cJSON_GetStringValue(name), BUILD_NAME_SIZE - 1), "%s", "name");
    for (size_t i = 0; i < m->count; i++)
        if (cJSON_Compare(json_member(m->builds[i].kernel, "name"), name, true))
            return FAIL(PK_ERROR_INVALID, "another kernel is named %s", name->valuestring);
    struct build b = {.kernel = kernel};
    TRY(read_declarations(kernel, &b));
    TRY(read_examples(m, b, "tests", true));
    return read_examples(m, b, "benchmarks", false);
}

pk_status manifest_read(const char *text, struct manifest *manifest)
{
    *manifest = (struct manifest){.builds = calloc(MOST_BUILDS, sizeof *manifest->builds)};
    if (!manifest->builds)
        return FAIL_HOST_MEMORY();
    TRY(json_parse(text, &manifest->root));
    const cJSON *root = manifest->root, *kernels = json_member(root, "kernels");
    TRY(json_read_format(root, MANIFEST_FORMAT));
    TRY(check_keys(root, (const char *[]){"format", "name", "kernels", NULL}));
    const char *name = cJSON_GetStringValue(json_member(root, "name"));
    AT(check_name(name, BUNDLE_NAME_SIZE - 1), "%s", "name");
    TEXT_COPY(manifest->name, name);
    if (!kernels || !cJSON_IsArray(kernels) || !kernels->child)
        return FAIL(PK_ERROR_INVALID, "kernels must be a list with at least one");
    unsigned index = 0;
    for (const cJSON *kernel = kernels->child; kernel; kernel = kernel->next, index++)
        AT(read_kernel(manifest, kernel), "kernels[%u]", index);
    return PK_OK;
}

void manifest_free(struct manifest *manifest)
{
    cJSON_Delete(manifest->root);
    free(manifest->builds);
}
