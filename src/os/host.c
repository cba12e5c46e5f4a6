/* What the compiler and the C library know of any host. */
#include "os/os.h"

#include <time.h>

uint64_t os_date(void)
{
    return (uint64_t)time(NULL);
}
