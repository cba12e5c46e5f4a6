/* A file is words with white space between them. An array is either a word for each value, or
 * "@BIN@" and then the values as little-endian floats. */
#include "reader.h"

#include "error.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_FLOATS (UINT64_C(1) << 30)
/* An array starts at this size and doubles as its values arrive, whatever the file says of it. */
#define FIRST_FLOATS 65536
#define MOST_SPACE 4096

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are read as they are");

void katago_refuse(struct reader *r, pk_status status, const char *format, ...)
{
    if (r->status != PK_OK)
        return;
    char cause[KATAGO_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    r->status = FAIL(status, "%s: %s%s%s", r->path, r->layer, *r->layer ? ": " : "", cause);
}

/* True if zlib has met one. */
static bool refuse_read_error(struct reader *r)
{
    int code = Z_OK, cause = errno;
    gzerror(r->file, &code);
    if (code == Z_ERRNO)
        katago_refuse(r, PK_ERROR_INVALID, "%s", strerror(cause));
    else if (code == Z_MEM_ERROR)
        katago_refuse(r, PK_ERROR_OUT_OF_MEMORY, "out of memory on the host");
    else if (code == Z_BUF_ERROR)
        katago_refuse(r, PK_ERROR_INVALID, "the file is cut short; download it again");
    else if (code != Z_OK)
        katago_refuse(r, PK_ERROR_INVALID, "the gzip data is damaged; download the file again");
    return code != Z_OK;
}

static void refuse_end(struct reader *r, const char *what)
{
    if (!refuse_read_error(r))
        katago_refuse(r, PK_ERROR_INVALID, "the file is cut short: it ends before %s", what);
}

/* What people get when they mean to download a network, or save one from an editor. */
static void refuse_other_files(struct reader *r, const char *start, int length)
{
    static const struct {
        const char *start, *what;
    } others[] = {
        {"PK\3\4", "is a zip archive, such as a training checkpoint, and not a network"},
        {"<", "is a web page, and not a network"},
        {"version https:", "is a Git LFS pointer, and not the network that it points to"},
        {"\xFF\xFE", "is in UTF-16; save it as UTF-8"},
        {"\xFE\xFF", "is in UTF-16; save it as UTF-8"},
        {"\x1F\x8B", "has been packed twice; unpack it once"},
    };
    if (!refuse_read_error(r) && length == 0)
        katago_refuse(r, PK_ERROR_INVALID, "is empty");
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (!strncmp(start, others[i].start, strlen(others[i].start)))
            katago_refuse(r, PK_ERROR_INVALID, "%s", others[i].what);
}

void katago_reader_open(struct reader *r, const char *path)
{
    *r = (struct reader){.file = gzopen(path, "rb"), .path = path};
    if (!r->file) {
        katago_refuse(r, PK_ERROR_INVALID, "%s", strerror(errno));
        return;
    }
    gzbuffer(r->file, 1U << 17);
    char start[16] = "";
    int length = gzread(r->file, start, sizeof start - 1);
    refuse_other_files(r, start, length);
    int byte_order_mark = strncmp(start, "\xEF\xBB\xBF", 3) ? 0 : 3;
    while (length > byte_order_mark)
        gzungetc((unsigned char)start[--length], r->file);
}

static bool is_space(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int skip_space(struct reader *r)
{
    int c = gzgetc(r->file);
    for (int i = 0; i < MOST_SPACE && is_space(c); i++)
        c = gzgetc(r->file);
    if (is_space(c))
        katago_refuse(r, PK_ERROR_INVALID, "has over %d blanks in a row", MOST_SPACE);
    return c;
}

void katago_reader_close(struct reader *r)
{
    *r->layer = 0;
    if (r->status == PK_OK && skip_space(r) >= 0)
        katago_refuse(r, PK_ERROR_INVALID, "goes on after the end of the network");
    if (r->file) {
        refuse_read_error(r);
        gzclose(r->file);
    }
}

static const char *finish_word(struct reader *r, int c, const char *what)
{
    size_t length = 0;
    if (c < 0)
        refuse_end(r, what);
    for (; c > ' ' && c <= '~' && length < WORD_SIZE - 1; c = gzgetc(r->file))
        r->word[length++] = (char)c;
    if (c >= 0 && !is_space(c))
        katago_refuse(r, PK_ERROR_INVALID, "is damaged, or is no KataGo network: %s is not a word",
                      what);
    r->word[r->status == PK_OK ? length : 0] = 0;
    return r->word;
}

const char *katago_read_word(struct reader *r, const char *what)
{
    return r->status == PK_OK ? finish_word(r, skip_space(r), what) : "";
}

void katago_read_layer_name(struct reader *r)
{
    snprintf(r->layer, sizeof r->layer, "%s", katago_read_word(r, "the next layer's name"));
}

uint32_t katago_read_count(struct reader *r, const char *what, uint32_t least, uint32_t most)
{
    const char *word = katago_read_word(r, what);
    char *end = NULL;
    long long count = strtoll(word, &end, 10);
    if (*end)
        katago_refuse(r, PK_ERROR_INVALID, "is damaged, or is no KataGo network: %s is '%s'", what,
                      word);
    else if (count < least || count > most)
        katago_refuse(r, count < least ? PK_ERROR_INVALID : PK_ERROR_UNSUPPORTED,
                      "%s is %s, and must be from %" PRIu32 " to %" PRIu32, what, word, least,
                      most);
    return r->status == PK_OK ? (uint32_t)count : least;
}

/* Of the word that was just read. The program may have set a locale with a decimal comma. */
static float to_float(struct reader *r, char decimal_point, const char *what)
{
    char *point = strchr(r->word, '.'), *end = NULL;
    if (point)
        *point = decimal_point;
    float value = strtof(r->word, &end);
    if (point)
        *point = '.';
    if (*end || !isfinite(value))
        katago_refuse(r, PK_ERROR_INVALID, "%s is '%s', which is not a finite number", what,
                      r->word);
    return value;
}

float katago_read_positive(struct reader *r, const char *what)
{
    katago_read_word(r, what);
    float value = to_float(r, *localeconv()->decimal_point, what);
    if (!(value > 0))
        katago_refuse(r, PK_ERROR_INVALID, "%s is %s, and must be positive", what, r->word);
    return r->status == PK_OK ? value : 1;
}

/* Makes `*array` that long. It is the first in the reader's list, or NULL to start one. */
static bool resize(struct reader *r, struct floats **array, uint64_t count)
{
    struct floats *next = *array ? (*array)->next : r->arrays;
    struct floats *resized = realloc(*array, sizeof *resized + count * sizeof(float));
    if (!resized) {
        katago_refuse(r, PK_ERROR_OUT_OF_MEMORY, "out of memory on the host");
        return false;
    }
    resized->next = next;
    r->arrays = *array = resized;
    return true;
}

static void count_floats(struct reader *r, uint64_t count)
{
    if (count > MOST_FLOATS - r->float_count)
        katago_refuse(r, PK_ERROR_UNSUPPORTED,
                      "has %" PRIu64 " values, and a network may have 2^30 in all", count);
    else
        r->float_count += count;
}

float *katago_make_floats(struct reader *r, uint64_t count)
{
    struct floats *array = NULL;
    count_floats(r, count);
    return r->status == PK_OK && resize(r, &array, count) ? array->values : NULL;
}

static void read_binary(struct reader *r, float *values, size_t count)
{
    if (gzfread(values, sizeof *values, count, r->file) != count) {
        refuse_end(r, "the last weight");
        return;
    }
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    if (!finite)
        katago_refuse(r, PK_ERROR_INVALID, "a weight is not a finite number");
}

static void read_text(struct reader *r, float *values, size_t count)
{
    char decimal_point = *localeconv()->decimal_point;
    for (size_t i = 0; i < count && r->status == PK_OK; i++) {
        katago_read_word(r, "a weight");
        values[i] = to_float(r, decimal_point, "a weight");
    }
}

static bool starts_binary(struct reader *r)
{
    char mark[5] = "";
    int first = skip_space(r);
    if (first != '@') {
        if (first >= 0)
            gzungetc(first, r->file);
        return false;
    }
    if (gzread(r->file, mark, 4) != 4)
        refuse_end(r, "the first weight");
    else if (strcmp(mark, "BIN@") != 0)
        katago_refuse(r, PK_ERROR_INVALID, "is damaged: the weights lack their mark, @BIN@");
    return true;
}

float *katago_read_floats(struct reader *r, uint64_t count)
{
    count_floats(r, count);
    bool is_binary = r->status == PK_OK && starts_binary(r);
    struct floats *array = NULL;
    for (uint64_t done = 0; done < count && r->status == PK_OK;) {
        uint64_t more = done ? done : FIRST_FLOATS;
        more = more < count - done ? more : count - done;
        if (resize(r, &array, done + more))
            (is_binary ? read_binary : read_text)(r, array->values + done, more);
        done += more;
    }
    return r->status == PK_OK && array ? array->values : NULL;
}

void katago_free_floats(struct floats *arrays)
{
    while (arrays) {
        struct floats *next = arrays->next;
        free(arrays);
        arrays = next;
    }
}
