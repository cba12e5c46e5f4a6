#include "compilers.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

pk_status compiler_run(const char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child = 0;
    int cause =
        posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        return FAIL(PK_ERROR_UNAVAILABLE, "%s cannot be run: %s", arguments[0], strerror(cause));
    int status = 0;
    if (waitpid(child, &status, 0) != child || status)
        return FAIL(PK_ERROR_INVALID, "%s has failed", arguments[0]);
    return PK_OK;
}

pk_status work_folder_create(char path[OS_PATH_MAX])
{
    const char *parent = os_getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
    snprintf(path, OS_PATH_MAX, "%s/portkern-XXXXXX", parent);
    return mkdtemp(path) ? PK_OK
                         : FAIL(PK_ERROR_UNAVAILABLE, "no folder can be made in %s: %s", parent,
                                strerror(errno));
}

static void remove_file(void *user, const char *path)
{
    (void)user;
    os_remove_file(path, false);
}

void work_folder_remove(const char *path)
{
    os_list_folder(path, remove_file, NULL);
    os_remove_empty_folder(path);
}
