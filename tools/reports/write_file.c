#include "reports.h"

#include <errno.h>
#include <string.h>

pk_status write_file(const struct output *output, const void *head, size_t head_size,
                     const void *body, size_t body_size)
{
    if (output_write(output, head, head_size, body, body_size))
        return PK_OK;
    return FAIL(PK_ERROR_INVALID, "cannot write %s: %s", output->path, strerror(errno));
}
