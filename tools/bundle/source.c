/* Puts a build's source together: the manifest's declarations, the dialect, and the author's files.
 * #line keeps the compilers' errors at the author's lines. */
#include "maker.h"

#include "base/embedded.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_INCLUDE 32
#define LARGEST_SOURCE (16L << 20)
#define BLANKS " \t"

/* In the order of `languages`. */
extern const struct embedded embedded_dialects[];

enum language {
    VULKAN,
    OPENCL,
    CUDA,
    CPU
};
static const char *const languages[] = {"vulkan", "opencl", "cuda", "cpu"};
static const char *const language_macros[] = {"ON_VULKAN", "ON_OPENCL", "ON_CUDA", "ON_CPU"};
static const enum language language_of[CODE_KINDS] = {VULKAN, OPENCL, CUDA, CUDA, CPU};

/* A file that is being copied. */
struct inclusion {
    const struct inclusion *outer;
    unsigned depth;
    char path[OS_PATH_MAX], real[OS_PATH_MAX];
    char name[OS_PATH_MAX]; /* as in #line */
};

static void write_line_mark(FILE *to, unsigned line, const char *name)
{
    fprintf(to, "#line %u \"", line);
    for (; *name; name++)
        fputc(strchr("\"\\\n", *name) ? '_' : *name, to);
    fputs("\"\n", to);
}

static void place_beside(char to[OS_PATH_MAX], const char *neighbour, const char *name, int length)
{
    snprintf(to, OS_PATH_MAX, "%.*s%.*s", *name == '/' ? 0 : (int)os_folder_length(neighbour),
             neighbour, length, name);
}

/* What follows "#WORD" and its blanks, or NULL if the line is no such directive. */
static const char *after_directive(const char *line, const char *word)
{
    line += strspn(line, BLANKS);
    if (*line != '#')
        return NULL;
    line += 1 + strspn(line + 1, BLANKS);
    if (strncmp(line, word, strlen(word)) != 0)
        return NULL;
    return line + strlen(word) + strspn(line + strlen(word), BLANKS);
}

/* A file that includes itself, by any way, is left out the second time. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_INCLUDE bounds it */
static void copy_file(struct maker *maker, const struct inclusion *outer, unsigned outer_line,
                      const char *name, int length, FILE *to)
{
    struct inclusion own = {.outer = outer, .depth = outer->depth + 1};
    place_beside(own.path, outer->path, name, length);
    place_beside(own.name, outer->name, name, length);
    char wanted_at[OS_PATH_MAX + 16] = "";
    TEXT_APPEND(wanted_at, outer_line ? "%s:%u: " : "%s: ", outer->path, outer_line);
    if (own.depth > DEEPEST_INCLUDE || ftell(to) > LARGEST_SOURCE)
        give_up(2, "%sthe includes go too deep, or give over 16 MiB", wanted_at);
    char *text = read_source(maker, own.path, wanted_at);
    os_real_path(own.path, own.real);
    bool is_again = false;
    for (; outer; outer = outer->outer)
        is_again |= strcmp(outer->real, own.real) == 0;

    write_line_mark(to, 1, own.name);
    unsigned number = 1;
    for (const char *line = text; *line && !is_again; number++) {
        int size = (int)strcspn(line, "\r\n");
        const char *included = after_directive(line, "include"),
                   *pragma = after_directive(line, "pragma");
        if (included && *included == '"') {
            copy_file(maker, &own, number, included + 1, (int)strcspn(included + 1, "\"\r\n"), to);
            write_line_mark(to, number + 1, own.name);
        } else if (pragma && text_starts(pragma, "once")) {
            give_up(2, "%s:%u: GLSL has no #pragma once; guard the file with #ifndef", own.path,
                    number);
        } else {
            fprintf(to, "%.*s\n", size, line);
        }
        line += size;
        line += line[0] == '\r' && line[1] == '\n' ? 2 : *line != '\0';
    }
    free(text);
}

static void write_buffers(const struct build *b, const char *list, unsigned first, unsigned end,
                          FILE *to)
{
    fprintf(to, "#define %s(X)", list);
    for (unsigned slot = first; slot < end; slot++)
        fprintf(to, " X(%s, %u)", b->buffers[slot], slot);
    fputc('\n', to);
}

static void write_declarations(const struct build *b, FILE *to)
{
    fprintf(to, "#define PK_ENTRY %s\n#define PK_THREADS %uu\n#define PK_SHARED_WORDS %u\n",
            b->entry, b->threads, b->shared_words ? b->shared_words : 1);
    write_buffers(b, "PK_INPUTS", 0, b->input_count, to);
    write_buffers(b, "PK_OUTPUTS", b->input_count, b->buffer_count, to);
    const cJSON *item = NULL, *arguments = json_member(b->kernel, "arguments"),
                *arrays = json_member(b->kernel, "shared");
    fputs("#define PK_ARGUMENTS(X)", to);
    cJSON_ArrayForEach(item, arguments)
        fprintf(to, " X(%s, %s)", item->valuestring, item->string);
    fputs("\n#define PK_SHARED(X)", to);
    int start = 0;
    cJSON_ArrayForEach(item, arrays) {
        fprintf(to, " X(%s, %du, %du)", item->string, start, item->valueint);
        start += item->valueint;
    }
    fputc('\n', to);
}

void write_source(struct maker *maker, const struct build *build, enum code_kind kind,
                  bool is_stored, FILE *to)
{
    enum language language = language_of[kind];
    if (language == VULKAN)
        fputs("#version 450\n#extension GL_GOOGLE_cpp_style_line_directive : require\n", to);
    write_declarations(build, to);
    write_line_mark(to, 1, "portkern's dialect");
    fputs((const char *)embedded_dialects[language].data, to);
    for (enum language each = 0; each <= CPU; each++)
        fprintf(to, "#define %s %d\n", language_macros[each], each == language);
    for (unsigned i = 0; i < build->parameter_count; i++)
        fprintf(to, "#define %s %uu\n", build->parameters[i], build->values[i]);

    struct inclusion manifest = {0};
    TEXT_COPY(manifest.path, maker->manifest_path);
    TEXT_COPY(manifest.name, is_stored ? "" : maker->manifest_path);
    const cJSON *own = json_member(build->kernel, languages[language]);
    const char *file = (own ? own : json_member(build->kernel, "source"))->valuestring;
    copy_file(maker, &manifest, 0, file, (int)strlen(file), to);
    write_line_mark(to, 1, "the call of run(job)");
    fputs("PK_ENTRY_POINT\n", to);
}
