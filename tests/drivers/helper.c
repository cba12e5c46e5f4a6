/* What a driver can tell of the helper that runs a program's live work, and do to it. */
#include "control.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define CHANNEL 3
#define TRANSFER_BYTES (2 << 20) /* those that ordinary.c causes are multiples of it */

/* The pages with the rings. False in any other process. */
static bool find_board(uintptr_t *start, uintptr_t *end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512], *rest = NULL;
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps)) {
        *start = strtoumax(line, &rest, 16);
        *end = strtoumax(rest + 1, NULL, 16);
        found = strstr(line, " rw-s ") && strstr(line, "memfd:portkern") &&
                *end - *start > TRANSFER_BYTES / 4 && (*end - *start) % TRANSFER_BYTES;
    }
    if (maps)
        fclose(maps);
    return found;
}

int served_program(char name[NAME_BYTES])
{
    struct ucred caller = {0};
    if (!find_board(&(uintptr_t){0}, &(uintptr_t){0}) ||
        getsockopt(CHANNEL, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller}))
        return 0;
    snprintf(name, NAME_BYTES, "/proc/%d/comm", (int)caller.pid);
    FILE *file = fopen(name, "re");
    if (!file || !fgets(name, NAME_BYTES, file))
        name[0] = '\0';
    if (file)
        fclose(file);
    return caller.pid;
}

void scribble_on_board(uint64_t seed)
{
    uintptr_t at = 0, end = 0;
    for (bool found = find_board(&at, &end); found && at < end; at += sizeof seed)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        *(uint64_t *)at = seed = seed * 6364136223846793005U + 1442695040888963407U;
}
