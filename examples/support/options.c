#include "options.h"

#include "fail.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool lacks_text(const struct option *option)
{
    return option->text && !*option->text;
}

/* The option of that name, or for an operand the first that is still unset. */
static const struct option *find(const struct option *options, const char *word)
{
    for (const struct option *option = options; option->name; option++)
        if (word[0] == '-' ? strcmp(option->name, word) == 0
                           : option->name[0] != '-' && lacks_text(option))
            return option;
    fail(EXIT_BAD_INPUT, "%s is not expected; see --help", word);
}

static uint64_t parse_number(const struct option *option, const char *word)
{
    char *end;
    uint64_t number = strtoull(word, &end, 10);
    if (!isdigit((unsigned char)word[0]) || *end || number < option->least || number > option->most)
        fail(EXIT_BAD_INPUT, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not %s",
             option->name, option->least, option->most, word);
    return number;
}

void options_parse(char **argv, const struct option *options, const char *usage)
{
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
            fputs(usage, stdout);
            exit(0);
        }
        const struct option *option = find(options, *word);
        if (option->flag) {
            *option->flag = true;
            continue;
        }
        word += option->name[0] == '-';
        if (!*word || !**word)
            fail(EXIT_BAD_INPUT, "%s needs a value", option->name);
        if (option->text)
            *option->text = *word;
        else
            *option->number = parse_number(option, *word);
    }
    for (const struct option *option = options; option->name; option++)
        if (option->required && lacks_text(option))
            fail(EXIT_BAD_INPUT, "%s is missing; see --help", option->name);
}
