#include "../system.h"

#include <errno.h>

const char *system_program_name(void)
{
    return program_invocation_short_name;
}
