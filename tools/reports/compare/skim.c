/* A quick way to cJSON's tree, for text that is plainly valid. cJSON spends most of its time in
 * malloc() and strtod(), and a fleet's reports come to a gigabyte. Whatever is in doubt
 * here is left to cJSON, which also finds the words for what is wrong. */
#include "compare.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 32
#define MAX_DIGITS 19 /* that fit in 64 bits */
/* No report has a value in every few bytes. */
#define LEAST_BYTES_PER_NODE 12

struct cursor {
    const char *at;
    cJSON *node, *nodes_end; /* the next that is free */
    char *strings;           /* likewise; they are never longer than their text */
};

static inline char next_mark(struct cursor *c)
{
    const char *at = c->at;
    while (*at == '\t' || *at == '\n' || *at == ' ' || *at == '\r')
        at++;
    c->at = at;
    return *at;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char *take_escaped_string(struct cursor *c)
{
    const char *end = c->at + 1;
    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    cJSON *item = *end ? cJSON_ParseWithLength(c->at, (size_t)(end + 1 - c->at)) : NULL;
    if (!item)
        return NULL;
    size_t size = strlen(item->valuestring) + 1;
    char *string = memcpy(c->strings, item->valuestring, size);
    cJSON_Delete(item);
    c->strings += size;
    c->at = end + 1;
    return string;
}

static inline char *take_string(struct cursor *c)
{
    const char *from = c->at + 1;
    char *string = c->strings, *to = string;
    for (; *from != '"'; from++) {
        if (*from == '\\' || !*from)
            return take_escaped_string(c);
        *to++ = *from;
    }
    *to = '\0';
    c->strings = to + 1;
    c->at = from + 1;
    return string;
}

/* Right to the last bit or the one before it, which is far below any spread. */
static bool take_number(struct cursor *c, double *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const char *start = c->at, *at = start + (*start == '-');
    uint64_t digits = 0;
    size_t significant = 0, decimals = 0;
    if (!is_digit(*at))
        return false;
    for (; is_digit(*at); at++, significant += digits > 0)
        digits = digits * 10 + (uint64_t)(*at - '0');
    if (*at == '.' && is_digit(at[1]))
        for (at++; is_digit(*at); at++, decimals++, significant += digits > 0)
            digits = digits * 10 + (uint64_t)(*at - '0');
    if (*at == 'e' || *at == 'E' || significant >= MAX_DIGITS || decimals >= COUNT_OF(powers)) {
        char *end = NULL;
        *number = strtod(start, &end);
        at = end;
    } else {
        *number = (*start == '-' ? -1 : 1) * (double)digits / powers[decimals];
    }
    c->at = at;
    return true;
}

static bool take_word(struct cursor *c, const char *word)
{
    if (strncmp(c->at, word, strlen(word)) != 0)
        return false;
    c->at += strlen(word);
    return true;
}

/* Of an object or an array, this takes only the bracket. */
static inline bool take_value(struct cursor *c, cJSON *node)
{
    switch (next_mark(c)) {
    case '"':
        node->type = cJSON_String;
        node->valuestring = take_string(c);
        return node->valuestring;
    case '{':
    case '[':
        node->type = *c->at++ == '{' ? cJSON_Object : cJSON_Array;
        return true;
    case 't':
        node->type = cJSON_True;
        return take_word(c, "true");
    case 'f':
        node->type = cJSON_False;
        return take_word(c, "false");
    case 'n':
        node->type = cJSON_NULL;
        return take_word(c, "null");
    default:
        node->type = cJSON_Number;
        return take_number(c, &node->valuedouble);
    }
}

/* Adds the next member of `parent`, whose first child's `prev` is its last, as in cJSON. */
static inline cJSON *take_member(struct cursor *c, cJSON *parent)
{
    if (c->node == c->nodes_end || (parent->child && *c->at++ != ','))
        return NULL;
    cJSON *node = c->node++;
    *node = (cJSON){0};
    if (parent->child) {
        node->prev = parent->child->prev;
        node->prev->next = node;
    } else {
        parent->child = node;
    }
    parent->child->prev = node;
    if (parent->type == cJSON_Object) {
        node->string = next_mark(c) == '"' ? take_string(c) : NULL;
        if (!node->string || next_mark(c) != ':')
            return NULL;
        c->at++;
    }
    return take_value(c, node) ? node : NULL;
}

const cJSON *skim_json(struct skimmer *skimmer, const char *text)
{
    size_t size = strlen(text) + 1;
    if (size > skimmer->room) {
        skimmer_free(skimmer);
        skimmer->room = size + size / 4;
        skimmer->strings = allocate_cleared(skimmer->room, 1);
        skimmer->nodes = allocate_cleared(skimmer->room / LEAST_BYTES_PER_NODE, sizeof(cJSON));
    }
    cJSON *root = skimmer->nodes, *open[MAX_DEPTH] = {root};
    struct cursor c = {text, root + 1, root + 1 + skimmer->room / LEAST_BYTES_PER_NODE,
                       skimmer->strings};
    *root = (cJSON){0};
    if (next_mark(&c) != '{' || !take_value(&c, root))
        return NULL;
    for (size_t depth = 1; depth;) {
        cJSON *parent = open[depth - 1];
        if (next_mark(&c) == (parent->type == cJSON_Object ? '}' : ']')) {
            c.at++;
            depth--;
            continue;
        }
        cJSON *node = take_member(&c, parent);
        if (!node || depth == MAX_DEPTH)
            return NULL;
        if (node->type == cJSON_Object || node->type == cJSON_Array)
            open[depth++] = node;
    }
    return next_mark(&c) ? NULL : root;
}

void skimmer_free(struct skimmer *skimmer)
{
    free(skimmer->nodes);
    free(skimmer->strings);
    *skimmer = (struct skimmer){0};
}
