/* The words, numbers and arrays of a network's file.
 *
 * The first failure sticks. Every later call then does nothing, and gives "", NULL or the least
 * number allowed. So the parser need not check each step. */
#ifndef KATAGO_READER_H
#define KATAGO_READER_H

#include "model.h"

#include <zlib.h>

struct floats {
    struct floats *next;
    float values[];
};

struct reader {
    gzFile file;
    const char *path;
    pk_status status;
    char word[WORD_SIZE];
    char layer[WORD_SIZE]; /* the last that was named, for errors */
    uint64_t float_count;
    struct floats *arrays; /* the caller's to free */
};

void katago_reader_open(struct reader *r, const char *path);
/* Fails unless the file has been read to its end, and its checksum is right. */
void katago_reader_close(struct reader *r);

__attribute__((format(printf, 3, 4))) void katago_refuse(struct reader *r, pk_status status,
                                                         const char *format, ...);

/* The word lasts until the next call. `what` says in an error what was to be read. */
const char *katago_read_word(struct reader *r, const char *what);
void katago_read_layer_name(struct reader *r);
uint32_t katago_read_count(struct reader *r, const char *what, uint32_t least, uint32_t most);
float katago_read_positive(struct reader *r, const char *what);
/* All are finite. */
float *katago_read_floats(struct reader *r, uint64_t count);
/* Room for values that the file implies. */
float *katago_make_floats(struct reader *r, uint64_t count);

void katago_free_floats(struct floats *arrays);

#endif
