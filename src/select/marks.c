/* A mark is a mapped file, so what was last stored in it is there after a crash. Its process holds
 * its lock, and removes it when the context closes or the program exits. One that is left unlocked
 * tells of a death, which may have been the program's own doing. */
#include "select/faults.h"

#include "base/text.h"
#include "os/sharing.h"

#include <stdlib.h>
#include <string.h>

#define MARK_MAGIC "PKMK"
#define MARK_VERSION 1

struct mark_file {
    char magic[4];
    uint32_t version;
    struct cache_key fingerprint; /* the rest means something only to that build and driver */
    char program[OS_PROGRAM_NAME_SIZE];
    struct flight_log flight;
};

struct mark {
    struct mark *next;
    char path[OS_PATH_MAX];
    int lock;
    struct mark_file *file;
};

static os_mutex list_lock = OS_MUTEX_INIT;
static struct mark *marks;

static struct cache_key fingerprint_of(const struct step_runner *runner)
{
    return runner->shared->record.backends[runner->setup->route.backend].fingerprint;
}

static void forget_marks(void)
{
    os_mutex_init(&list_lock);
    marks = NULL;
}

/* A driver may call exit() too, and then the mark stays. */
__attribute__((destructor)) static void remove_at_exit(void)
{
    os_lock(&list_lock);
    for (const struct mark *mark = marks; mark; mark = mark->next)
        if (!mark->file->flight.activity.calling)
            os_remove_file(mark->path, false);
    os_unlock(&list_lock);
}

struct mark *mark_create(const struct step_runner *runner)
{
    static atomic_flag heeds_forks = ATOMIC_FLAG_INIT;
    os_after_fork(&heeds_forks, forget_marks);
    struct mark *mark = calloc(1, sizeof *mark);
    struct cache_key key = {runner->scope.intent.low, runner->setup->route.key};
    if (!mark || !cache_entry_path(&runner->shared->record.marks, key, mark->path)) {
        free(mark);
        return NULL;
    }
    mark->lock = os_file_lock(mark->path, 0);
    mark->file = mark->lock == OS_NO_LOCK ? NULL : os_map_to_write(mark->lock, sizeof *mark->file);
    if (!mark->file) {
        os_remove_file(mark->path, false);
        os_file_unlock(mark->lock);
        free(mark);
        return NULL;
    }
    memcpy(mark->file->magic, MARK_MAGIC, sizeof mark->file->magic);
    mark->file->version = MARK_VERSION;
    mark->file->fingerprint = fingerprint_of(runner);
    os_program_name(mark->file->program);
    os_lock(&list_lock);
    mark->next = marks;
    marks = mark;
    os_unlock(&list_lock);
    return mark;
}

struct activity *mark_activity(struct mark *mark)
{
    return mark ? &mark->file->flight.activity : NULL;
}

void mark_remove(struct mark *mark)
{
    if (!mark)
        return;
    os_lock(&list_lock);
    struct mark **place = &marks;
    while (*place && *place != mark)
        place = &(*place)->next;
    bool is_own = *place;
    if (is_own)
        *place = mark->next;
    os_unlock(&list_lock);
    os_unmap_file(mark->file, sizeof *mark->file);
    /* In a forked child, the file and its lock are the parent's. */
    if (is_own) {
        os_remove_file(mark->path, false);
        os_file_unlock(mark->lock);
    } else {
        os_close_file(mark->lock);
    }
    free(mark);
}

static void learn_from(struct step_runner *runner, struct mark_file *file)
{
    struct cache_key fingerprint = fingerprint_of(runner);
    if (memcmp(file->magic, MARK_MAGIC, sizeof file->magic) != 0 || file->version != MARK_VERSION ||
        memcmp(&file->fingerprint, &fingerprint, sizeof fingerprint) != 0)
        return;
    struct fault fault = {FAULT_CRASH, .is_doubtful = true};
    memcpy(fault.program, file->program, sizeof fault.program - 1);
    text_clean(fault.program);
    TEXT_APPEND(fault.why, "%s ended while the driver ran its work", fault.program);
    unsigned calling = file->flight.activity.calling;
    size_t row = (calling - 1) / MAX_ROW_KERNELS;
    bool is_guest =
        row >= row_count() && row < row_limit() && file->flight.guests[row - row_count()][0];
    if (calling && (is_guest || (row < row_count() && kernel_spec_at(calling - 1))))
        fault.culprit = calling;
    faults_learn(runner, &fault, &file->flight);
}

static void examine(void *user, struct cache_key key)
{
    struct step_runner *runner = user;
    char path[OS_PATH_MAX], *data = NULL;
    uint64_t bytes = 0;
    double age = 0;
    bool is_ours = key.high == runner->setup->route.key;
    if (!cache_entry_path(&runner->shared->record.marks, key, path) ||
        !os_file_size_and_age(path, &bytes, &age) || !(is_ours || age > LONGEST_STRIKE_SECONDS))
        return;
    int lock = os_file_lock(path, 0);
    if (lock == OS_NO_LOCK)
        return;
    os_file_unlock(lock);
    size_t size = 0;
    bool is_whole = is_ours && os_read_file(path, sizeof(struct mark_file), &data, &size) &&
                    size == sizeof(struct mark_file);
    /* Of those who have read it, only one can remove it. */
    if (os_remove_file(path, false) && is_whole)
        learn_from(runner, (struct mark_file *)(void *)data);
    free(data);
}

void marks_learn(struct step_runner *runner)
{
    cache_for_each(&runner->shared->record.marks, examine, runner);
}
