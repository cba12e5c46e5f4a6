#include "../system.h"

#include <errno.h>
#include <sys/stat.h>

const char *system_program_name(void)
{
    return program_invocation_short_name;
}

bool system_make_folder(const char *path)
{
    return mkdir(path, 0777) == 0;
}
