#include "npy.h"

#include "base/numbers.h"
#include "os/compiler.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_DICT_BYTES (NPY_LONGEST_HEADER - 12)
#define HOST_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* The first of a type is how it is written, and how it is held in memory. */
static const struct dtype {
    const char *code, *name;
    pk_type type;
    size_t bytes;
} dtypes[] = {
    {"f4", "float32", PK_TYPE_F32, 4}, {"f8", "float64", PK_TYPE_F32, 8},
    {"f2", "float16", PK_TYPE_F16, 2}, {"i1", "int8", PK_TYPE_I8, 1},
    {"i4", "int32", PK_TYPE_I32, 4},
};

static const struct dtype *dtype_of(const struct npy_array *array)
{
    const struct dtype *dtype = dtypes;
    while (dtype->type != array->type)
        dtype++;
    return dtype;
}

OS_PRINTF(2, 3) static bool refuse(struct npy_header *header, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(header->why, sizeof header->why, format, values);
    va_end(values);
    return false;
}

static bool starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The header is a Python dict. Returns where a key's value starts, or "". */
static const char *value_of(const char *dict, const char *key)
{
    const char *at = strstr(dict, key);
    if (!at)
        return "";
    at += strlen(key);
    at += strspn(at, "'\" ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : "";
}

static bool parse_type(const char *at, struct npy_header *header, struct npy_array *array)
{
    char quote = *at++;
    const char *end = quote == '\'' || quote == '"' ? strchr(at, quote) : NULL;
    if (!end)
        return refuse(header, "its header names no plain dtype; float32 is needed");
    int length = (int)min_u64((uint64_t)(end - at), 16);
    for (size_t i = 0; length == 3 && strchr("<>=|", at[0]) && i < COUNT_OF(dtypes); i++) {
        if (!starts(at + 1, dtypes[i].code))
            continue;
        array->type = dtypes[i].type;
        array->was_double = dtypes[i].bytes == sizeof(double);
        header->element_bytes = dtypes[i].bytes;
        header->swapped = strchr("<>", at[0]) && at[0] != HOST_ORDER;
        return true;
    }
    return refuse(header, "its dtype is '%.*s', which cannot be read: use .astype('float32')",
                  length, at);
}

static bool parse_shape(const char *at, struct npy_header *header, struct npy_array *array)
{
    if (*at++ != '(')
        return refuse(header, "its header has no shape");
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, " ")) {
        if (*at < '0' || *at > '9')
            return refuse(header, "the shape in its header is malformed");
        if (array->rank == NPY_MAX_RANK)
            return refuse(header, "it has more than %d dimensions", NPY_MAX_RANK);
        char *end = NULL;
        array->shape[array->rank++] = strtoull(at, &end, 10);
        at = end + (*end == 'L'); /* from Python 2 */
        at += strspn(at, " ");
        if (*at != ',' && *at != ')')
            return refuse(header, "the shape in its header is malformed");
        at += *at == ',';
    }
    return true;
}

static bool parse_dict(const char *dict, struct npy_header *header, struct npy_array *array)
{
    if (!parse_type(value_of(dict, "descr"), header, array))
        return false;
    const char *order = value_of(dict, "fortran_order");
    header->fortran = starts(order, "True");
    if (!header->fortran && !starts(order, "False"))
        return refuse(header, "its header has no fortran_order of True or False");
    return parse_shape(value_of(dict, "shape"), header, array);
}

uint64_t npy_count(const struct npy_array *array)
{
    uint64_t count = 1;
    for (unsigned i = 0; i < array->rank; i++)
        count = size_mul(count, array->shape[i]);
    return count;
}

uint64_t npy_bytes(const struct npy_array *array)
{
    return size_mul(npy_count(array), dtype_of(array)->bytes);
}

bool npy_parse_header(const char *start, uint64_t file_size, struct npy_header *header,
                      struct npy_array *array)
{
    *header = (struct npy_header){0};
    *array = (struct npy_array){0};
    const unsigned char *bytes = (const unsigned char *)start;
    if (!file_size)
        return refuse(header, "it is empty");
    if (file_size >= 2 && memcmp(start, "PK", 2) == 0)
        return refuse(header, "it is an .npz archive; save one array with numpy.save");
    if (memcmp(start, MAGIC, min_u64(file_size, MAGIC_BYTES)) != 0)
        return refuse(header, "it is not an .npy file");
    if (file_size < 12)
        return refuse(header, "it is truncated inside its header");
    if (bytes[6] < 1 || bytes[6] > 3)
        return refuse(header, "its .npy format is %u, and 1 to 3 are known", bytes[6]);
    size_t dict_at = bytes[6] == 1 ? 10 : 12, dict_size = 0;
    for (size_t i = dict_at; i-- > 8;)
        dict_size = dict_size << 8 | bytes[i];
    if (dict_size > file_size - dict_at)
        return refuse(header, "it is truncated inside its header");
    if (dict_size > MAX_DICT_BYTES)
        return refuse(header, "its header is longer than %d bytes", MAX_DICT_BYTES);

    char dict[MAX_DICT_BYTES + 1];
    memcpy(dict, start + dict_at, dict_size);
    dict[dict_size] = '\0';
    if (!parse_dict(dict, header, array))
        return false;
    header->size = dict_at + dict_size;
    array->count = npy_count(array);
    uint64_t needed = size_mul(array->count, header->element_bytes),
             there = file_size - header->size;
    if (needed == SIZE_OVERFLOW)
        return refuse(header, "the size of its shape overflows");
    if (needed != there)
        return refuse(header, "it %s: its shape needs %" PRIu64 " bytes, and %" PRIu64 " are there",
                      needed > there ? "is truncated" : "holds more than one array", needed, there);
    return true;
}

static void read_element(const char *at, const struct npy_header *header, char *to)
{
    char bytes[sizeof(double)] = {0};
    for (size_t i = 0; i < header->element_bytes; i++)
        bytes[i] = at[header->swapped ? header->element_bytes - 1 - i : i];
    if (header->element_bytes < sizeof(double)) {
        memcpy(to, bytes, header->element_bytes);
        return;
    }
    double wide;
    memcpy(&wide, bytes, sizeof wide);
    float single = (float)wide;
    memcpy(to, &single, sizeof single);
}

/* Where a Fortran-ordered file keeps the element with this row-major index. */
static uint64_t fortran_index(const struct npy_array *array, uint64_t index)
{
    uint64_t stored = 0;
    for (unsigned axis = array->rank; axis-- > 0; index /= array->shape[axis])
        stored = stored * array->shape[axis] + index % array->shape[axis];
    return stored;
}

void npy_read_values(const char *data, const struct npy_header *header, struct npy_array *array)
{
    uint64_t element = dtype_of(array)->bytes;
    if (header->element_bytes == element && !header->swapped && !header->fortran) {
        memcpy(array->values, data, array->count * element);
        return;
    }
    for (uint64_t i = 0; i < array->count; i++) {
        uint64_t stored = header->fortran ? fortran_index(array, i) : i;
        read_element(data + stored * header->element_bytes, header,
                     (char *)array->values + i * element);
    }
}

const char *npy_type_name(const struct npy_array *array)
{
    return array->was_double ? "float64" : dtype_of(array)->name;
}

void npy_shape_text(unsigned rank, const uint64_t *shape, char text[NPY_SHAPE_TEXT_SIZE])
{
    char *end = text + NPY_SHAPE_TEXT_SIZE;
    *text++ = '(';
    for (unsigned i = 0; i < rank; i++)
        text += snprintf(text, (size_t)(end - text), "%s%" PRIu64, i ? ", " : "", shape[i]);
    snprintf(text, (size_t)(end - text), rank == 1 ? ",)" : ")");
}

bool npy_write(const struct output *output, const struct npy_array *array)
{
    char shape[NPY_SHAPE_TEXT_SIZE], header[NPY_SHAPE_TEXT_SIZE + 256] = MAGIC "\x01";
    npy_shape_text(array->rank, array->shape, shape);
    size_t used = 10 + (size_t)snprintf(header + 10, sizeof header - 10,
                                        "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                                        HOST_ORDER, dtype_of(array)->code, shape);
    size_t size = round_up(used + 1, 64);
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    header[8] = (char)((size - 10) & 0xFF);
    header[9] = (char)((size - 10) >> 8);
    return output_write(output, header, size, array->values, npy_bytes(array));
}
