/* The JSON of `hash`, with one line for each file. */
#include "hash.h"

#include "base/numbers.h"
#include "base/text.h"

#include <string.h>

/* Unlike json_text(), this keeps blanks and control characters, which tell names apart. Bytes that
 * are not UTF-8 become '?'. */
static void print_string(const char *text)
{
    putchar('"');
    while (*text) {
        char wide[LONGEST_LINE];
        size_t length = 0;
        while ((unsigned char)*text >= 0x80 && length + 1 < sizeof wide)
            wide[length++] = *text++;
        if (length) {
            wide[length] = '\0';
            text_clean(wide);
            fputs(wide, stdout);
        } else if (*text < ' ' || *text == 0x7F) {
            printf("\\u%04x", (unsigned)*text++);
        } else {
            if (*text == '"' || *text == '\\')
                putchar('\\');
            putchar(*text++);
        }
    }
    putchar('"');
}

static void print_field(const char *name, const char *text)
{
    printf(",\"%s\":", name);
    print_string(text);
}

static void print_digest(const char *name, const struct algorithm *algorithm, const uint8_t *digest)
{
    char text[DIGEST_TEXT_SIZE];
    digest_to_text(algorithm, digest, false, text);
    printf(",\"%s\":\"%s\"", name, text);
}

static void print_algorithm(const struct algorithm *algorithm)
{
    print_field("algorithm", algorithm->name);
    if (algorithm->keyed)
        printf(",\"keyed\":true");
}

static void begin_file(struct hash_report *report, const char *name)
{
    printf("%s\n{\"file\":", report->files++ ? "," : "");
    print_string(name);
}

void report_begin(const struct algorithm *algorithm)
{
    printf("{\"format\":1");
    if (algorithm)
        print_algorithm(algorithm);
    printf(",\"files\":[");
}

void report_digest(struct hash_report *report, const struct checksum *checksum)
{
    begin_file(report, checksum->name);
    print_digest("digest", checksum->algorithm, checksum->digest);
    putchar('}');
}

void report_verdict(struct hash_report *report, const struct hash_job *job, const char *list,
                    const char *status)
{
    begin_file(report, job->file.name);
    print_field("status", status);
    print_field("list", list);
    printf(",\"line\":%" PRIu64, job->line);
    print_algorithm(job->file.algorithm);
    print_digest("expected", job->file.algorithm, job->expected);
    if (job->error)
        print_field("reason", strerror(job->error));
    else
        print_digest("digest", job->file.algorithm, job->file.digest);
    putchar('}');
}

int report_end(const struct check_counts *counts, const pk_route *route)
{
    cJSON *rest = cJSON_CreateObject();
    if (counts) {
        cJSON *object = cJSON_AddObjectToObject(rest, "counts");
        cJSON_AddNumberToObject(object, "ok", (double)counts->ok);
        cJSON_AddNumberToObject(object, "failed", (double)counts->failed);
        cJSON_AddNumberToObject(object, "unreadable", (double)counts->unreadable);
        cJSON_AddNumberToObject(object, "missing", (double)counts->missing);
        cJSON_AddNumberToObject(object, "malformed", (double)counts->malformed);
        cJSON_AddNumberToObject(object, "refused", (double)counts->refused);
    }
    json_seat(rest, &(struct seat){.backend = route->backend, .card = route});
    char *text = cJSON_PrintUnformatted(rest);
    cJSON_Delete(rest);
    if (!text)
        return complain(EXIT_FAILED, "out of memory");
    /* Without its opening brace, this object continues ours. */
    printf("\n],%s\n", text + 1);
    cJSON_free(text);
    return EXIT_DONE;
}
