/* The C file and the header that a program compiles. */
#include "maker.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#define BYTES_IN_A_LINE 32
#define MADE_BY "/* Made by portkern-bundle. */\n"

/* C's own words, and those of the dialect's attributes. Others start with an underscore. */
static bool is_kept(const char *name, size_t length)
{
    static const char words[] =
        " auto break case char const continue default do double else enum extern float for goto if"
        " inline int long register restrict return short signed sizeof static struct switch"
        " typedef union unsigned void volatile while aligned always_inline may_alias unused ";
    for (const char *at = words + 1; *at; at += strcspn(at, " ") + 1)
        if (strncmp(at, name, length) == 0 && at[length] == ' ')
            return true;
    return name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

static size_t token_length(const char *at)
{
    size_t length = 1;
    if (*at == '#')
        return strcspn(at, "\n");
    if (*at == '"' || *at == '\'') {
        while (at[length] && at[length] != *at)
            length += at[length] == '\\' && at[length + 1] ? 2 : 1;
        return length + (at[length] != '\0');
    }
    bool is_number = isdigit((unsigned char)*at);
    if (isalnum((unsigned char)*at) || *at == '_')
        while (isalnum((unsigned char)at[length]) || at[length] == '_' ||
               (is_number && at[length] == '.'))
            length++;
    return length;
}

void rename_c(const char *source, const struct build *build, FILE *to)
{
    uint32_t own = XXH32(build->name, strlen(build->name), 0);
    for (size_t length = 0; *source; source += length) {
        length = token_length(source);
        if (length == strlen("pk_entry") && strncmp(source, "pk_entry", length) == 0) {
            fputs(build->entry, to);
            continue;
        }
        if ((isalpha((unsigned char)*source) || *source == '_') && !is_kept(source, length))
            fprintf(to, "k%08" PRIx32 "_", own);
        fwrite(source, 1, length, to);
    }
}

void write_c_file(const struct maker *maker, const struct text *bundle, FILE *to)
{
    static const char *const warnings[] = {
        "pedantic", "overlength-strings", "unused-function", "unused-parameter", "unused-variable",
        "shadow",   "conversion",         "sign-conversion"};
    const struct manifest *m = &maker->manifest;
    fputs(MADE_BY "#include <portkern_bundle.h>\n\n", to);
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        fprintf(to, "#pragma GCC diagnostic ignored \"-W%s\"\n", warnings[i]);
    for (size_t i = 0; i < m->count; i++)
        fputs(maker->code[i][CODE_C].bytes, to);
    fputs("static void (*const functions[])(void *) = {\n", to);
    for (size_t i = 0; i < m->count; i++)
        fprintf(to, "    %s,\n", m->builds[i].entry);
    /* Compilers read a string far faster than a list of numbers. */
    fputs("};\nstatic const char data[] = \"", to);
    for (size_t i = 0; i < bundle->size; i++)
        fprintf(to, "%s\\%o", i % BYTES_IN_A_LINE ? "" : "\"\n\"", (unsigned char)bundle->bytes[i]);
    fprintf(
        to,
        "\";\nextern const pk_bundle_image %s_bundle;\n"
        "const pk_bundle_image %s_bundle = {sizeof(pk_bundle_image), %zu, data, %zu, functions};\n",
        m->name, m->name, m->count, bundle->size);
}

void write_header(const struct manifest *m, FILE *to)
{
    fprintf(to,
            MADE_BY "#pragma once\n\n#include <portkern_bundle.h>\n\n"
                    "#ifdef __cplusplus\nextern \"C\" const pk_bundle_image %s_bundle;\n"
                    "#else\nextern const pk_bundle_image %s_bundle;\n#endif\n",
            m->name, m->name);
    const cJSON *kernels = json_member(m->root, "kernels");
    for (const cJSON *kernel = kernels->child; kernel; kernel = kernel->next) {
        const char *name = json_member(kernel, "name")->valuestring;
        const cJSON *arguments = json_member(kernel, "arguments");
        fprintf(to, "\nenum { %s_%s_threads = %d };\n", m->name, name,
                json_member(kernel, "threads")->valueint);
        if (!arguments || !arguments->child)
            continue;
        fprintf(to, "struct %s_%s_arguments {\n", m->name, name);
        for (const cJSON *item = arguments->child; item; item = item->next)
            fprintf(to, "    %s %s;\n",
                    strcmp(item->valuestring, "u32") == 0 ? "uint32_t" : "float", item->string);
        fputs("};\n", to);
    }
}
