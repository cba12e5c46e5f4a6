/* The files that a command writes, held against those that it reads. */
#include "portbench.h"

#include "base/numbers.h"
#include "os/os.h"

#include <stdlib.h>

pk_status prepare_files(const struct arguments *arguments, struct output *outputs, size_t count)
{
    const char *const others[] = {arguments->values[OPTION_BIAS],
                                  arguments->values[OPTION_RESIDUAL], os_getenv("PORTKERN_QUIRKS")};
    size_t input_count = COUNT_OF(others) + (size_t)arguments->file_count;
    const char **inputs = calloc(input_count, sizeof *inputs);
    if (!inputs)
        return FAIL_HOST_MEMORY();
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = i < COUNT_OF(others) ? others[i] : arguments->files[i - COUNT_OF(others)];
    struct output_refusal refusal;
    bool prepared = outputs_prepare(outputs, count, inputs, input_count, &refusal);
    free(inputs);
    return prepared ? PK_OK
                    : FAIL(PK_ERROR_INVALID, "cannot write %s: %s", refusal.path, refusal.cause);
}
