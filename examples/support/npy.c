#include "npy.h"

#include "fail.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE 6
#define VERSION_END 8

struct header {
    struct shape shape;
    size_t element_size;
    bool big_endian, fortran_order;
    uint64_t end;
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* The header is the text of a Python dict. */
static const char *value_of(const char *path, const char *dict, const char *key)
{
    const char *found = strstr(dict, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    if (!colon)
        fail_file(path, "is damaged: its header has no %s", key);
    return skip_spaces(colon + 1);
}

static struct shape parse_shape(const char *path, const char *text)
{
    struct shape shape = {0};
    bool opened = *text == '(';
    text += opened;
    while (isdigit((unsigned char)*text) && shape.rank < PK_MAX_RANK) {
        char *end;
        shape.extents[shape.rank++] = strtoull(text, &end, 10);
        text = skip_spaces(end + (*end == ','));
    }
    if (!opened || *text != ')')
        fail_file(path, "its shape is damaged, or has over %d axes", PK_MAX_RANK);
    return shape;
}

static void parse_dict(const char *path, const char *dict, struct header *header)
{
    const char *type = value_of(path, dict, "descr");
    if (strnlen(type, 5) < 5 || !strchr("<>", type[1]) || type[2] != 'f' ||
        !strchr("248", type[3]) || type[4] != type[0])
        fail_file(path, "holds %.*s, and not float16, float32 or float64", (int)strcspn(type, ","),
                  type);
    header->big_endian = type[1] == '>';
    header->element_size = (size_t)(type[3] - '0');

    const char *order = value_of(path, dict, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(order, "False", 5) != 0)
        fail_file(path, "is damaged: its fortran_order is neither True nor False");
    header->shape = parse_shape(path, value_of(path, dict, "shape"));
}

static struct header read_header(const struct input *input)
{
    unsigned char *start = input->size < VERSION_END ? NULL : input_read(input, 0, VERSION_END);
    if (!start || memcmp(start, MAGIC, MAGIC_SIZE) != 0)
        fail_file(input->path, "is not a .npy file");
    unsigned version = start[MAGIC_SIZE];
    free(start);
    if (version < 1 || version > 3)
        fail_file(input->path, "has version %u of the .npy format, and not 1, 2 or 3", version);

    unsigned length_size = version == 1 ? 2 : 4;
    uint64_t length = input_read_little_endian(input, VERSION_END, length_size);
    char *dict = input_read(input, VERSION_END + length_size, length);
    struct header header = {.end = VERSION_END + length_size + length};
    parse_dict(input->path, dict, &header);
    free(dict);
    return header;
}

static float from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static float element(const struct header *header, const unsigned char *data, uint64_t index)
{
    union {
        unsigned char bytes[8];
        uint16_t f16;
        float f32;
        double f64;
    } value = {0};
    size_t size = header->element_size;
    for (size_t i = 0; i < size; i++)
        value.bytes[i] = data[index * size + (header->big_endian ? size - 1 - i : i)];
    return size == 2 ? from_half(value.f16) : size == 4 ? value.f32 : (float)value.f64;
}

float *npy_read_matrix(const char *path, uint64_t rows, uint64_t columns)
{
    struct input input = input_open(path);
    struct header header = read_header(&input);
    if (!shape_equal(header.shape, SHAPE(rows, columns)) &&
        !shape_equal(header.shape, SHAPE(1, rows, columns)))
        fail_file(path, "has the shape %s, but %s is needed", shape_text(header.shape).text,
                  shape_text(SHAPE(rows, columns)).text);
    unsigned char *data =
        input_read(&input, header.end, shape_bytes(header.shape, header.element_size));
    input_close(&input);

    float *values = allocate(rows * columns, sizeof *values);
    for (uint64_t i = 0; i < rows * columns; i++) {
        uint64_t row = i / columns, column = i % columns;
        values[i] = element(&header, data, header.fortran_order ? column * rows + row : i);
        if (!isfinite(values[i]))
            fail_file(path, "element (%" PRIu64 ", %" PRIu64 ") is not finite", row, column);
    }
    free(data);
    return values;
}

void npy_write(const struct output *output, const float *values, struct shape shape)
{
    /* Version 1, padded with spaces so that the data is aligned. */
    char header[256] = MAGIC "\1";
    size_t dict_start = VERSION_END + 2, dict_size = sizeof header - dict_start;
    header[VERSION_END] = (char)dict_size;
    size_t used = (size_t)snprintf(header + dict_start, dict_size,
                                   "{'descr': '<f4', 'fortran_order': False, 'shape': %s, }",
                                   shape_text(shape).text);
    memset(header + dict_start + used, ' ', dict_size - used);
    header[sizeof header - 1] = '\n';
    if (!output_write(output, header, sizeof header, values, shape_bytes(shape, sizeof *values)))
        fail_file(output->path, "cannot be written: %s", strerror(errno));
}
