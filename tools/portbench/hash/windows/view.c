/* Files are always read here: MinGW's gcc cannot catch the exception of a view that fails. */
#include "../view.h"

const uint8_t *view_open(unsigned number, int input, uint64_t position, size_t size)
{
    (void)number, (void)input, (void)position, (void)size;
    return NULL;
}

bool view_has_failed(unsigned number)
{
    (void)number;
    return false;
}

void view_close(unsigned number)
{
    (void)number;
}
