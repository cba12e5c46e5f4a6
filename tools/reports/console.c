#include "console.h"

#include "base/text.h"
#include "os/os.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

#define REMEMBERED_WARNINGS 256
#define LINE_WIDTH 100
#define LONGEST_TEXT (OS_PATH_MAX + 2 * ERROR_TEXT_SIZE)

static atomic_bool progress_shown; /* the log may come from any thread */
static atomic_int output_error;    /* errno may be another call's by the time it is reported */

void show_progress(const char *what, const char *where)
{
    if (!os_is_terminal(stderr))
        return;
    char line[72] = "";
    TEXT_APPEND(line, "%s%s%s", what, where[0] ? ": " : "", where);
    fprintf(stderr, "\r\033[K%s ...", line);
    progress_shown = true;
}

void clear_progress(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}

static void flush_output(void)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && !output_error)
        output_error = errno ? errno : EIO;
}

OS_PRINTF(2, 0)
static void format_clean(char text[LONGEST_TEXT], const char *format, va_list values)
{
    vsnprintf(text, LONGEST_TEXT, format, values);
    text_clean(text);
}

int complain(int status, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list values;
    va_start(values, format);
    format_clean(text, format, values);
    va_end(values);
    clear_progress();
    flush_output(); /* the two streams may go to one file */
    fprintf(stderr, "portbench: %s\n", text);
    return status;
}

int complain_of(pk_status status)
{
    bool bad_input = status == PK_ERROR_INVALID || status == PK_ERROR_UNSUPPORTED;
    return complain(bad_input ? EXIT_USAGE : EXIT_FAILED, "%s", pk_last_error());
}

int flush_results(void)
{
    static bool reported;
    flush_output();
    if (!output_error)
        return EXIT_DONE;
    if (!reported)
        complain(0, "cannot write the results: %s", strerror(output_error));
    reported = true;
    return EXIT_FAILED;
}

void print_wrapped(int indent, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list values;
    va_start(values, format);
    format_clean(text, format, values);
    va_end(values);
    int margin = indent;
    for (const char *line = text; *line; margin = indent + 2) {
        size_t length = strcspn(line, " ");
        while (line[length]) {
            size_t longer = length + 1 + strcspn(line + length + 1, " ");
            if ((size_t)margin + longer > LINE_WIDTH)
                break;
            length = longer;
        }
        printf("%*s%.*s\n", margin, "", (int)length, line);
        line += length + strspn(line + length, " ");
    }
}

void print_unfolded(int indent, const char *format, ...)
{
    char text[LONGEST_TEXT];
    va_list values;
    va_start(values, format);
    format_clean(text, format, values);
    va_end(values);
    printf("%*s%s\n", indent, "", text);
}

static bool is_repeated(const char *warning)
{
    static _Atomic uint64_t seen[REMEMBERED_WARNINGS];
    uint64_t hash = XXH3_64bits(warning, strlen(warning));
    return atomic_exchange(&seen[hash % REMEMBERED_WARNINGS], hash) == hash;
}

/* Errors come back as statuses, and are printed where they are handled. */
void print_log(void *user, pk_log_level level, const char *message)
{
    (void)user;
    if (level > PK_LOG_WARNING)
        complain(0, "%s", message);
    else if (level == PK_LOG_WARNING && !is_repeated(message))
        complain(0, "warning: %s", message);
}

int print_json(cJSON *root)
{
    char *text = cJSON_Print(root);
    cJSON_Delete(root);
    if (!text)
        return complain(EXIT_FAILED, "out of memory");
    puts(text);
    cJSON_free(text);
    return EXIT_DONE;
}

void json_text(cJSON *object, const char *name, const char *text)
{
    char clean[LONGEST_TEXT];
    TEXT_COPY(clean, text);
    text_clean(clean);
    if (clean[0])
        cJSON_AddStringToObject(object, name, clean);
}

cJSON *json_list(cJSON *object, const char *name, const char *const *items)
{
    cJSON *array = cJSON_AddArrayToObject(object, name);
    for (; array && *items; items++)
        cJSON_AddItemToArray(array, cJSON_CreateString(*items));
    return array;
}
