#include "arrays.h"

#include "fail.h"
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(PK_MAX_RANK <= NPY_MAX_RANK, "any shape can be written");

static float from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Only the header is read, so that a large file of the wrong kind is refused at once. */
struct float_file float_file_open(const char *path)
{
    struct float_file file = {.input = input_open(path)};
    uint64_t size = file.input.size;
    char *bytes = input_read(&file.input, 0, size < NPY_LONGEST_HEADER ? size : NPY_LONGEST_HEADER);
    if (!npy_parse_header(bytes, size, &file.header, &file.array))
        fail_file(path, "%s", file.header.why);
    free(bytes);
    if (file.array.type != PK_TYPE_F32 && file.array.type != PK_TYPE_F16)
        fail_file(path, "holds %s, and not float16, float32 or float64",
                  npy_type_name(&file.array));
    return file;
}

void float_file_refuse_shape(const struct float_file *file, const char *needed)
{
    struct shape_text found;
    npy_shape_text(file->array.rank, file->array.shape, found.text);
    fail_file(file->input.path, "has the shape %s, but %s is needed", found.text, needed);
}

float *float_file_read(struct float_file *file, uint64_t columns)
{
    struct npy_array array = file->array;
    char *bytes = input_read(&file->input, file->header.size, file->input.size - file->header.size);
    array.values = allocate(npy_bytes(&array), 1);
    npy_read_values(bytes, &file->header, &array);
    free(bytes);
    const uint16_t *halves = array.values;
    const float *singles = array.values;
    float *values = allocate(array.count, sizeof *values);
    for (uint64_t i = 0; i < array.count; i++) {
        values[i] = array.type == PK_TYPE_F16 ? from_half(halves[i]) : singles[i];
        if (!isfinite(values[i]))
            fail_file(file->input.path, "element (%" PRIu64 ", %" PRIu64 ") is not finite",
                      i / columns, i % columns);
    }
    free(array.values);
    input_close(&file->input);
    return values;
}

float *read_matrix(const char *path, uint64_t rows, uint64_t columns)
{
    struct float_file file = float_file_open(path);
    const struct npy_array *array = &file.array;
    unsigned first = array->rank == 3 && array->shape[0] == 1;
    if (array->rank != first + 2 || array->shape[first] != rows ||
        array->shape[first + 1] != columns)
        float_file_refuse_shape(&file, shape_text(SHAPE(rows, columns)).text);
    return float_file_read(&file, columns);
}

void write_floats(const struct output *output, const float *values, struct shape shape)
{
    struct npy_array array = {.rank = shape.rank, .type = PK_TYPE_F32, .values = (void *)values};
    memcpy(array.shape, shape.extents, sizeof shape.extents);
    if (!npy_write(output, &array))
        fail_file(output->path, "cannot be written: %s", strerror(errno));
}
