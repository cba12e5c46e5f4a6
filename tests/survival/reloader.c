/* Loads the library that is named, opens a route, closes it and unloads the library, a few times.
 * After each, it prints how many threads it has. */
#include "portkern.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void find(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, (void *)&address, sizeof address);
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 3 && argc == 2; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library)
            return 1;
        pk_status (*open_route)(const pk_options *, pk_context **) = NULL;
        void (*close_route)(pk_context *) = NULL;
        find(library, "pk_open", (void *)&open_route);
        find(library, "pk_close", (void *)&close_route);
        pk_context *ctx = NULL;
        if (open_route(NULL, &ctx) != PK_OK)
            return 1;
        close_route(ctx);
        dlclose(library);
        int threads = 0;
        DIR *tasks = opendir("/proc/self/task");
        for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
            threads += entry->d_name[0] != '.';
        if (tasks)
            closedir(tasks);
        printf("%d\n", threads);
    }
    /* No handler of the library's may be left to run in a child. */
    int status = 1;
    fflush(stdout);
    if (fork() == 0)
        _exit(0);
    wait(&status);
    return status;
}
