/* The size of a call, as users type it and as tuning results store it: NUMBER,...,WORD,... */
#ifndef PK_SHAPE_H
#define PK_SHAPE_H

#include "portkern.h"

#define LONGEST_SHAPE 100 /* characters */
#define SHAPE_NUMBERS 12
#define SHAPE_WORDS 4

struct shape_syntax {
    const char *usage; /* of the numbers, as "M,N,K" */
    struct {
        unsigned required, count;
        uint64_t least[SHAPE_NUMBERS], most; /* one that is left out is its least */
    } numbers;
    /* Each list ends with NULL, and starts with its default. The first is that of the types. */
    const char *const *words[SHAPE_WORDS];
};

struct shape {
    uint64_t numbers[SHAPE_NUMBERS];
    unsigned words[SHAPE_WORDS]; /* the choice from each list */
};

/* The shape starts as zeros. Words may come in any order. */
pk_status shape_read(const struct shape_syntax *syntax, const char *text, struct shape *shape);
pk_status shape_read_words(const struct shape_syntax *syntax, const char *text,
                           struct shape *shape);

#endif
