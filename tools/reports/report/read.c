/* From a file to the JSON of a report. What is inside its results is for each reader to judge. */
#include "report.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"
#include "select/json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_REPORT_BYTES (256 * MIB)
#define BLANKS " \t\r\n"

/* Whether the fault is in the last line, and the object is still open at the end of that. */
static bool is_cut_short(const char *text, const char *fault)
{
    const char *rest = fault + strcspn(fault, "\r\n");
    if (text[0] != '{' || rest[strspn(rest, BLANKS)])
        return false;
    long depth = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (*at == '{') - (*at == '}');
    }
    return depth > 0;
}

/* Unlike json_parse(), this tells a file that is cut or joined from one that is no JSON.
 * Threads may call it: cJSON's global error pointer is never read. */
static pk_status parse(const char *text, cJSON **root)
{
    const char *start = text + strspn(text, BLANKS), *end = start;
    if (!*start)
        return FAIL(PK_ERROR_INVALID, "it is empty");
    *root = cJSON_ParseWithOpts(start, &end, false);
    if (!*root && is_cut_short(start, end))
        return FAIL(PK_ERROR_INVALID, "it is truncated: the JSON breaks off in line %u",
                    json_line_of(text, end));
    if (!*root)
        return FAIL(PK_ERROR_INVALID, "line %u is not valid JSON%s", json_line_of(text, end),
                    *start == '{' ? "" : "; 'portbench run -o FILE' writes a report");
    end += strspn(end, BLANKS);
    if (*text_skip_mark(end) == '{')
        return FAIL(PK_ERROR_INVALID, "a second report begins in line %u; give each its own file",
                    json_line_of(text, end));
    if (*end)
        return FAIL(PK_ERROR_INVALID, "line %u has text after the end of the JSON",
                    json_line_of(text, end));
    return PK_OK;
}

/* The other things that portbench prints with --json; NULL if it is none of them. */
static const char *other_output(const cJSON *root)
{
    if (field(root, "results"))
        return NULL;
    if (field(root, "not_compared"))
        return "the output of 'compare'";
    if (!field(root, "routes"))
        return NULL;
    if (field(root, "seed"))
        return "the output of 'check'";
    return field(root, "choice") ? "the output of 'explain'" : "a machine description";
}

static pk_status check_kind(const cJSON *root)
{
    if (!cJSON_IsObject(root))
        return FAIL(PK_ERROR_INVALID, "it is not a report, which is one JSON object");
    const char *other = other_output(root);
    if (other)
        return FAIL(PK_ERROR_INVALID, "it is %s, not a report; 'portbench run -o FILE' writes one",
                    other);
    if (field_number(root, "format") > REPORT_FORMAT)
        return FAIL(PK_ERROR_UNSUPPORTED, "format %g is newer than this portbench, which reads %d",
                    field_number(root, "format"), REPORT_FORMAT);
    TRY(json_read_format(root, REPORT_FORMAT));
    if (!field_list(root, "results"))
        return FAIL(PK_ERROR_INVALID, "it is not a report: it has no list of results");
    return PK_OK;
}

pk_status report_read(const char *path, cJSON **report)
{
    char *text = NULL;
    *report = NULL;
    if (!os_read_text(path, MAX_REPORT_BYTES, &text))
        return FAIL(PK_ERROR_INVALID, "cannot read %s: %s", path,
                    errno == EILSEQ ? "it is binary, or truncated UTF-16" : strerror(errno));
    pk_status status = parse(text_skip_mark(text), report);
    free(text);
    if (status == PK_OK)
        status = check_kind(*report);
    if (status == PK_OK)
        return PK_OK;
    cJSON_Delete(*report);
    *report = NULL;
    return FAIL(status, "%s: %s", path, pk_last_error());
}
