#include "npy.h"

#include "base/numbers.h"
#include "base/text.h"
#include "ops/elements.h"
#include "os/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6
#define MAX_HEADER_BYTES 65535
#define HOST_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

/* The first of a type is how it is written. */
static const struct dtype {
    const char *code, *name;
    pk_type type;
} dtypes[] = {
    {"f4", "float32", PK_TYPE_F32}, {"f8", "float64", PK_TYPE_F32}, {"f2", "float16", PK_TYPE_F16},
    {"i1", "int8", PK_TYPE_I8},     {"i4", "int32", PK_TYPE_I32},
};

static const struct dtype *dtype_of(const struct array *array)
{
    const struct dtype *dtype = dtypes;
    while (dtype->type != array->type)
        dtype++;
    return dtype;
}

struct layout {
    size_t element; /* bytes */
    bool swapped, fortran;
};

/* The header is a Python dict. Returns where a key's value starts, or "". */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at)
        return "";
    at += strlen(key);
    at += strspn(at, "'\" ");
    return *at == ':' ? at + 1 + strspn(at + 1, " ") : "";
}

static pk_status parse_type(const char *at, struct layout *layout, struct array *array)
{
    if (*at != '\'' && *at != '"')
        return FAIL(PK_ERROR_INVALID, "its header names no plain dtype; float32 is needed");
    int length = (int)min_u64(strcspn(++at, "'\""), 16);
    for (size_t i = 0; length == 3 && strchr("<>=|", at[0]) && i < COUNT_OF(dtypes); i++) {
        if (!text_starts(at + 1, dtypes[i].code))
            continue;
        array->type = dtypes[i].type;
        layout->element = (size_t)(at[2] - '0');
        layout->swapped = strchr("<>", at[0]) && at[0] != HOST_ORDER;
        return PK_OK;
    }
    return FAIL(PK_ERROR_INVALID,
                "its dtype is '%.*s', and float16, float32, float64 or int8 is needed: use "
                ".astype('float32')",
                length, at);
}

static pk_status parse_shape(const char *at, struct array *array)
{
    if (*at++ != '(')
        return FAIL(PK_ERROR_INVALID, "its header has no shape");
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        if (*at < '0' || *at > '9')
            return FAIL(PK_ERROR_INVALID, "the shape in its header is malformed");
        if (array->rank == NPY_MAX_RANK)
            return FAIL(PK_ERROR_INVALID, "it has more than %d dimensions", NPY_MAX_RANK);
        char *end = NULL;
        array->shape[array->rank++] = strtoull(at, &end, 10);
        at = end;
    }
    return PK_OK;
}

static pk_status parse_header(const char *header, struct layout *layout, struct array *array)
{
    TRY(parse_type(value_of(header, "descr"), layout, array));
    const char *order = value_of(header, "fortran_order");
    layout->fortran = text_starts(order, "True");
    if (!layout->fortran && !text_starts(order, "False"))
        return FAIL(PK_ERROR_INVALID, "its header has no fortran_order");
    return parse_shape(value_of(header, "shape"), array);
}

static uint64_t count_of(const struct array *array)
{
    uint64_t count = 1;
    for (unsigned i = 0; i < array->rank; i++)
        count = size_mul(count, array->shape[i]);
    return count;
}

static void read_element(const char *at, const struct layout *layout, char *to)
{
    char bytes[sizeof(double)] = {0};
    for (size_t i = 0; i < layout->element; i++)
        bytes[i] = at[layout->swapped ? layout->element - 1 - i : i];
    if (layout->element < sizeof(double)) {
        memcpy(to, bytes, layout->element);
        return;
    }
    double wide;
    memcpy(&wide, bytes, sizeof wide);
    float single = (float)wide;
    memcpy(to, &single, sizeof single);
}

/* Where a Fortran-ordered file keeps the element with this row-major index. */
static uint64_t fortran_index(const struct array *array, uint64_t index)
{
    uint64_t stored = 0;
    for (unsigned axis = array->rank; axis-- > 0; index /= array->shape[axis])
        stored = stored * array->shape[axis] + index % array->shape[axis];
    return stored;
}

static void convert(const char *data, const struct layout *layout, struct array *array)
{
    uint64_t element = type_bytes(array->type);
    if (layout->element == element && !layout->swapped && !layout->fortran) {
        memcpy(array->values, data, array->count * element);
        return;
    }
    for (uint64_t i = 0; i < array->count; i++) {
        uint64_t stored = layout->fortran ? fortran_index(array, i) : i;
        read_element(data + stored * layout->element, layout, (char *)array->values + i * element);
    }
}

pk_status npy_parse(const char *bytes, size_t size, struct array *array)
{
    *array = (struct array){0};
    const unsigned char *start = (const unsigned char *)bytes;
    if (size >= 2 && memcmp(bytes, "PK", 2) == 0)
        return FAIL(PK_ERROR_INVALID, "it is an .npz archive; save one array with numpy.save");
    if (!size || memcmp(bytes, MAGIC, min_u64(size, MAGIC_BYTES)) != 0)
        return FAIL(PK_ERROR_INVALID, size ? "it is not an .npy file" : "it is empty");
    if (size < 12)
        return FAIL(PK_ERROR_INVALID, "it is truncated inside its header");
    if (start[6] < 1 || start[6] > 3)
        return FAIL(PK_ERROR_INVALID, "its .npy format is %u, and 1 to 3 are known", start[6]);
    size_t header_at = start[6] == 1 ? 10 : 12, header_size = 0;
    for (size_t i = header_at; i-- > 8;)
        header_size = header_size << 8 | start[i];
    if (header_size > size - header_at || header_size > MAX_HEADER_BYTES)
        return FAIL(PK_ERROR_INVALID, "it is truncated inside its header");

    char *header = calloc(header_size + 1, 1);
    if (!header)
        return FAIL_HOST_MEMORY();
    memcpy(header, bytes + header_at, header_size);
    struct layout layout = {0};
    pk_status status = parse_header(header, &layout, array);
    free(header);
    TRY(status);
    uint64_t needed = size_mul(count_of(array), layout.element);
    size_t there = size - header_at - header_size;
    if (needed == SIZE_OVERFLOW)
        return FAIL(PK_ERROR_INVALID, "the size of its shape overflows");
    if (needed != there)
        return FAIL(PK_ERROR_INVALID, "it %s: its shape needs %" PRIu64 " bytes, and %zu are there",
                    needed > there ? "is truncated" : "holds more than one array", needed, there);
    TRY(array_allocate(array));
    array->was_double = layout.element == sizeof(double);
    convert(bytes + header_at + header_size, &layout, array);
    return PK_OK;
}

pk_status npy_read(const char *path, struct array *array)
{
    char *bytes = NULL;
    size_t size = 0;
    if (!os_read_file(path, os_memory_bytes() / 2, &bytes, &size))
        return FAIL(PK_ERROR_INVALID, "cannot read %s: %s", path, strerror(errno));
    pk_status status = npy_parse(bytes, size, array);
    free(bytes);
    return status == PK_OK ? PK_OK : FAIL(status, "%s: %s", path, pk_last_error());
}

pk_status array_allocate(struct array *array)
{
    array->count = count_of(array);
    uint64_t bytes = size_mul(array->count, type_bytes(array->type));
    if (bytes > os_memory_bytes()) {
        char shape[256];
        array_shape_text(array, shape, sizeof shape);
        return FAIL(PK_ERROR_INVALID, "an array of shape %s does not fit in memory", shape);
    }
    array->values = malloc(max_u64(bytes, 1));
    return array->values ? PK_OK : FAIL_HOST_MEMORY();
}

pk_status array_widen(struct array *array)
{
    if (array->type != PK_TYPE_F16)
        return PK_OK;
    struct array wide = *array;
    wide.type = PK_TYPE_F32;
    TRY(array_allocate(&wide));
    for (uint64_t i = 0; i < wide.count; i++)
        element_set(wide.values, wide.type, i, element_value(array->values, array->type, i));
    free(array->values);
    *array = wide;
    return PK_OK;
}

const char *array_type_name(const struct array *array)
{
    return array->was_double ? "float64" : dtype_of(array)->name;
}

void array_shape_text(const struct array *array, char *text, size_t size)
{
    text_copy(text, size, "(");
    for (unsigned i = 0; i < array->rank; i++)
        text_append(text, size, "%s%" PRIu64, i ? ", " : "", array->shape[i]);
    text_append(text, size, array->rank == 1 ? ",)" : ")");
}

size_t npy_header(const struct array *array, char header[NPY_HEADER_ROOM])
{
    char shape[256];
    array_shape_text(array, shape, sizeof shape);
    text_copy(header, NPY_HEADER_ROOM, MAGIC "\x01");
    size_t used = 10 + (size_t)snprintf(header + 10, NPY_HEADER_ROOM - 10,
                                        "{'descr': '%c%s', 'fortran_order': False, 'shape': %s, }",
                                        HOST_ORDER, dtype_of(array)->code, shape);
    size_t size = round_up(used + 1, 64);
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    header[8] = (char)((size - 10) & 0xFF);
    header[9] = (char)((size - 10) >> 8);
    return size;
}
