/* The command line. */
#ifndef EXAMPLES_OPTIONS_H
#define EXAMPLES_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An option sets one of `flag`, `text` and `number`. A name without a dash is an operand's. */
struct option {
    const char *name;
    bool *flag;
    const char **text;
    uint64_t *number, least, most;
    bool required; /* for a text */
};

/* `options` ends with one that has no name. With --help, this prints the usage and exits. */
void options_parse(char **argv, const struct option *options, const char *usage);

#endif
