/* The page's text as it grows, and the small pieces of markup that its parts share. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *html_allocate(struct page *page, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    page->out_of_memory |= !memory;
    return memory;
}

void html_put_raw(struct page *page, const char *text, size_t size)
{
    if (page->out_of_memory || !size)
        return;
    if (size > page->capacity - page->size) {
        size_t capacity = 2 * (page->size + size);
        char *grown = realloc(page->text, capacity);
        if (!grown) {
            page->out_of_memory = true;
            return;
        }
        page->text = grown;
        page->capacity = capacity;
    }
    memcpy(page->text + page->size, text, size);
    page->size += size;
}

static void append_escaped(struct page *page, const char *text)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    while (*text) {
        size_t plain = strcspn(text, special);
        html_put_raw(page, text, plain);
        text += plain;
        if (*text) {
            const char *entity = entities[strchr(special, *text++) - special];
            html_put_raw(page, entity, strlen(entity));
        }
    }
}

static void append_text(struct page *page, const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    if (!*at) {
        append_escaped(page, text);
        return;
    }
    size_t size = strlen(text) + 1;
    char *clean = html_allocate(page, size, 1);
    if (!clean)
        return;
    text_copy(clean, size, text);
    text_clean(clean);
    append_escaped(page, clean);
    free(clean);
}

static bool take(const char **format, const char *conversion)
{
    bool found = text_starts(*format, conversion);
    *format += found ? strlen(conversion) : 0;
    return found;
}

void html_put(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    while (*format) {
        char number[32] = "";
        size_t plain = strcspn(format, "%");
        html_put_raw(page, format, plain);
        format += plain;
        if (take(&format, "%s"))
            append_text(page, va_arg(arguments, const char *));
        else if (take(&format, "%d"))
            TEXT_APPEND(number, "%d", va_arg(arguments, int));
        else if (take(&format, "%zu"))
            TEXT_APPEND(number, "%zu", va_arg(arguments, size_t));
        else if (take(&format, "%.2f"))
            TEXT_APPEND(number, "%.2f", va_arg(arguments, double));
        else if (take(&format, "%%"))
            TEXT_COPY(number, "%");
        else
            break;
        html_put_raw(page, number, strlen(number));
    }
    va_end(arguments);
    assert(!*format);
}

void html_fact(struct page *page, const char *name, const char *value)
{
    if (value[0])
        html_put(page, "<div><dt>%s</dt><dd>%s</dd></div>", name, value);
}

void html_list_fact(struct page *page, const char *name, const cJSON *list)
{
    bool any = false;
    FOR_EACH(item, list) {
        const char *text = cJSON_GetStringValue(item);
        if (!text)
            continue;
        if (any)
            html_put(page, ", %s", text);
        else
            html_put(page, "<div><dt>%s</dt><dd>%s", name, text);
        any = true;
    }
    if (any)
        html_put(page, "</dd></div>");
}

void html_badge(struct page *page, const char *word)
{
    static const struct {
        const char *word, *tone;
    } tones[] = {{"ok", "good"},       {"error", "bad"},         {"wrong", "bad"},
                 {"failed", "bad"},    {"blocked", "bad"},       {"warning", "doubt"},
                 {"demoted", "doubt"}, {"unavailable", "doubt"}, {"interrupted", "doubt"}};
    const char *tone = "plain";
    for (size_t i = 0; i < COUNT_OF(tones); i++)
        if (strcmp(word, tones[i].word) == 0)
            tone = tones[i].tone;
    if (word[0])
        html_put(page, "<span class=\"badge %s\">%s</span> ", tone, word);
}

void html_no_rate(struct page *page, const cJSON *result)
{
    bool has_status = !field_is(result, "status", "ok") && !field_is(result, "status", "");
    html_badge(page, has_status ? field_text(result, "status") : "no rate");
    html_put(page, "%s", field_text(result, "reason"));
}

void html_begin_chart(struct page *page, const char *id, const char *title)
{
    html_put(page,
             "<figure id=\"%s\" aria-labelledby=\"%s-title\">"
             "<figcaption><h3 id=\"%s-title\">%s</h3><p>",
             id, id, id, title);
}

void html_end_caption(struct page *page)
{
    html_put(page, "</p></figcaption>\n");
}
