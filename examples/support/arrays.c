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

static bool is_matrix(const struct npy_array *array, uint64_t rows, uint64_t columns)
{
    unsigned first = array->rank == 3 && array->shape[0] == 1;
    return array->rank == first + 2 && array->shape[first] == rows &&
           array->shape[first + 1] == columns;
}

/* The values are read last, so that a large file of the wrong kind is refused at once. */
static struct npy_array read_array(const char *path, uint64_t rows, uint64_t columns)
{
    struct input input = input_open(path);
    struct npy_header header;
    struct npy_array array;
    char *bytes =
        input_read(&input, 0, input.size < NPY_LONGEST_HEADER ? input.size : NPY_LONGEST_HEADER);
    if (!npy_parse_header(bytes, input.size, &header, &array))
        fail_file(path, "%s", header.why);
    free(bytes);
    if (array.type != PK_TYPE_F32 && array.type != PK_TYPE_F16)
        fail_file(path, "holds %s, and not float16, float32 or float64", npy_type_name(&array));
    struct shape_text found;
    npy_shape_text(array.rank, array.shape, found.text);
    if (!is_matrix(&array, rows, columns))
        fail_file(path, "has the shape %s, but %s is needed", found.text,
                  shape_text(SHAPE(rows, columns)).text);
    bytes = input_read(&input, header.size, input.size - header.size);
    input_close(&input);
    array.values = allocate(npy_bytes(&array), 1);
    npy_read_values(bytes, &header, &array);
    free(bytes);
    return array;
}

float *read_matrix(const char *path, uint64_t rows, uint64_t columns)
{
    struct npy_array array = read_array(path, rows, columns);
    const uint16_t *halves = array.values;
    const float *singles = array.values;
    float *values = allocate(array.count, sizeof *values);
    for (uint64_t i = 0; i < array.count; i++) {
        values[i] = array.type == PK_TYPE_F16 ? from_half(halves[i]) : singles[i];
        if (!isfinite(values[i]))
            fail_file(path, "element (%" PRIu64 ", %" PRIu64 ") is not finite", i / columns,
                      i % columns);
    }
    free(array.values);
    return values;
}

void write_floats(const struct output *output, const float *values, struct shape shape)
{
    struct npy_array array = {.rank = shape.rank, .type = PK_TYPE_F32, .values = (void *)values};
    memcpy(array.shape, shape.extents, sizeof shape.extents);
    if (!npy_write(output, &array))
        fail_file(output->path, "cannot be written: %s", strerror(errno));
}
