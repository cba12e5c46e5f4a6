/* From the command's files and folders to records, several files at a time. */
#include "compare.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

/* Each holds a whole report, and more would only wait for the disk. */
#define MAX_READERS 8

static struct run_record *add_run(struct comparison *c, const char *path)
{
    size_t size = strlen(path) + 1;
    struct run_record *run = LIST_ADD(c->runs);
    *run = (struct run_record){.path = memcpy(allocate_cleared(size, 1), path, size),
                               .file = name_for(path)};
    return run;
}

static void add_if_json(void *user, const char *path)
{
    const char *ending = strrchr(path, '.');
    if (ending && text_equal(ending, ".json"))
        add_run(user, path);
}

static int order_by_path(const void *left, const void *right)
{
    const struct run_record *a = left, *b = right;
    return strcmp(a->path, b->path);
}

static void add_path(struct comparison *c, const char *path)
{
    char folder[OS_PATH_MAX];
    TEXT_COPY(folder, path);
    for (size_t end = strlen(folder); end > 1 && strchr(OS_SEPARATORS, folder[end - 1]); end--)
        folder[end - 1] = '\0';
    size_t first = c->runs.count;
    if (!os_list_folder(folder, add_if_json, c)) {
        add_run(c, path);
        return;
    }
    if (c->runs.count == first)
        add_run(c, path)->error = name_printf("%s: the folder has no *.json files", path);
    list_sort(c->runs.items + first, c->runs.count - first, sizeof *c->runs.items, order_by_path);
    c->from_folder |= c->runs.count - first > 1;
}

static pk_status read_run(const struct filter *filter, struct run_record *run)
{
    cJSON *report = NULL;
    TRY(report_read(run->path, &report));
    pk_status status = extract_run(report, filter, run);
    cJSON_Delete(report);
    return status == PK_OK ? PK_OK : FAIL(status, "%s: %s", run->file, pk_last_error());
}

static void load_run(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    struct comparison *c = user;
    struct run_record *run = &c->runs.items[task];
    if (run->error || read_run(&c->filter, run) == PK_OK)
        return;
    run->error = name_for(pk_last_error());
    forget_run(run);
}

void load_runs(struct comparison *c, char *const *paths, int count)
{
    for (int i = 0; i < count; i++)
        add_path(c, paths[i]);
    os_parallel_for(c->runs.count, (unsigned)min_u64(os_cpu_count(), MAX_READERS), load_run, c);
    EACH(const struct run_record, run, c->runs)
        c->unreadable += run->error != NULL;
}

void free_runs(struct comparison *c)
{
    EACH(struct run_record, run, c->runs) {
        forget_run(run);
        free(run->path);
    }
    free(c->runs.items);
}
