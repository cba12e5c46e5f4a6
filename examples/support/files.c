#include "files.h"

#include "fail.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are used as they are stored");

struct input input_open(const char *path)
{
    struct stat about;
    if (stat(path, &about) != 0)
        fail_file(path, "cannot be read: %s", strerror(errno));
    if (!S_ISREG(about.st_mode))
        fail_file(path, S_ISDIR(about.st_mode) ? "is a folder, not a file" : "is not a plain file");
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail_file(path, "cannot be read: %s", strerror(errno));
    return (struct input){path, stream, (uint64_t)about.st_size};
}

void input_close(struct input *input)
{
    fclose(input->stream);
}

void *input_read(const struct input *input, uint64_t offset, uint64_t bytes)
{
    if (offset > input->size || bytes > input->size - offset)
        fail_file(input->path,
                  "is cut short: it has %" PRIu64 " bytes, and needs %" PRIu64
                  " from byte %" PRIu64,
                  input->size, bytes, offset);
    void *data = allocate(bytes + 1, 1);
    if (fseeko(input->stream, (off_t)offset, SEEK_SET) != 0 ||
        fread(data, 1, bytes, input->stream) != bytes)
        fail_file(input->path, "cannot be read: %s",
                  feof(input->stream) ? "it has become shorter" : strerror(errno));
    return data;
}

uint64_t input_read_little_endian(const struct input *input, uint64_t offset, unsigned bytes)
{
    uint64_t value = 0;
    void *stored = input_read(input, offset, bytes);
    memcpy(&value, stored, bytes);
    free(stored);
    return value;
}

void prepare_output(struct output *output, const char *input, const char *other_input)
{
    const char *inputs[] = {input, other_input, getenv("PORTKERN_QUIRKS")};
    struct output_refusal refusal;
    if (!outputs_prepare(output, 1, inputs, sizeof inputs / sizeof *inputs, &refusal))
        fail_file(refusal.path, "cannot be written: %s", refusal.cause);
}
