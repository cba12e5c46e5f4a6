#include "base/shape.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

pk_status shape_read_words(const struct shape_syntax *syntax, const char *text, struct shape *shape)
{
    for (char word[LONGEST_SHAPE + 1]; text_next_item(&text, word, sizeof word);) {
        char known[ERROR_TEXT_SIZE / 2] = "";
        unsigned list = 0;
        for (; list < SHAPE_WORDS && syntax->words[list]; list++) {
            if (text_choose(syntax->words[list], word, "word", &shape->words[list]) == PK_OK)
                break;
            for (const char *const *each = syntax->words[list]; *each; each++)
                TEXT_APPEND(known, "%s%s", known[0] ? ", " : "", *each);
        }
        if (list == SHAPE_WORDS || !syntax->words[list])
            return FAIL(PK_ERROR_INVALID,
                        "'%s' cannot follow the numbers; the words that can are %s", word, known);
    }
    return PK_OK;
}

pk_status shape_read(const struct shape_syntax *syntax, const char *text, struct shape *shape)
{
    memcpy(shape->numbers, syntax->numbers.least, sizeof shape->numbers);
    for (unsigned i = 0; i < syntax->numbers.count; i++) {
        char item[LONGEST_SHAPE + 1] = "";
        const char *rest = text;
        bool more = text_next_item(&rest, item, sizeof item);
        if (i >= syntax->numbers.required && (!more || !strchr("-0123456789", item[0])))
            break;
        if (!more)
            return FAIL(PK_ERROR_INVALID, "it has too few numbers for %s", syntax->usage);
        uint64_t *number = &shape->numbers[i];
        if (!text_to_number(item, number) || *number < syntax->numbers.least[i] ||
            *number > syntax->numbers.most)
            return FAIL(PK_ERROR_INVALID,
                        "in %s, '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                        syntax->usage, item, syntax->numbers.least[i], syntax->numbers.most);
        text = rest;
    }
    return shape_read_words(syntax, text, shape);
}
