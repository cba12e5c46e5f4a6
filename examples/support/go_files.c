#include "go_files.h"

#include "arrays.h"
#include "fail.h"
#include "files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The batch's two files come first. */
enum {
    INPUT,
    OUTPUT,
    FIRST_OF_MODEL
};

struct go_files {
    const char *folder;
    size_t count;
    struct output *outputs;
    struct array *arrays;
};

static void count_array(void *count, const char *name, struct array array)
{
    (void)name;
    (void)array;
    ++*(size_t *)count;
}

static void add_array(void *user, const char *name, struct array array)
{
    struct go_files *files = user;
    size_t size = strlen(files->folder) + strlen(name) + sizeof "/.npy";
    char *path = allocate(size, 1);
    snprintf(path, size, "%s/%s.npy", files->folder, name);
    files->outputs[files->count].path = path;
    files->arrays[files->count++] = array;
}

struct go_files *go_files_prepare(const char *folder, struct go_model *model)
{
    if (!system_make_folder(folder) && errno != EEXIST)
        fail_file(folder, "cannot be created: %s", strerror(errno));
    size_t count = FIRST_OF_MODEL;
    go_model_visit(model, count_array, &count);
    struct go_files *files = allocate(1, sizeof *files);
    files->folder = folder;
    files->outputs = allocate(count, sizeof *files->outputs);
    files->arrays = allocate(count, sizeof *files->arrays);
    add_array(files, "input", (struct array){0});
    add_array(files, "output", (struct array){0});
    go_model_visit(model, add_array, files);
    prepare_outputs(files->outputs, count, NULL, NULL);
    return files;
}

void go_files_write(struct go_files *files, struct array input, struct array output)
{
    files->arrays[INPUT] = input;
    files->arrays[OUTPUT] = output;
    for (size_t i = 0; i < files->count; i++) {
        write_floats(&files->outputs[i], files->arrays[i].values, files->arrays[i].shape);
        free((char *)files->outputs[i].path);
    }
    free(files->outputs);
    free(files->arrays);
    free(files);
}
