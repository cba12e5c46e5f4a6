/* Feeds mutations of valid .npy files to their reader. Usage: fuzz_npy SEED ROUNDS. Best
 * built with sanitizers. */
#include "base/numbers.h"
#include "base/text.h"
#include "mutate.h"
#include "npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PICK(random, list) (list)[random_between(random, 0, COUNT_OF(list) - 1)]

/* Returns the size of the data that the header calls for. */
static size_t some_header(char *text, uint64_t *random)
{
    static const char *const dtypes[] = {"<f4", ">f4", "<f2", ">f2", "<f8", ">f8", "|i1", "<i4"};
    static const char *const orders[] = {"False", "True"};
    const char *dtype = PICK(random, dtypes);
    size_t bytes = (size_t)(dtype[2] - '0');
    snprintf(text, MOST_BYTES, "{'descr': '%s', 'fortran_order': %s, 'shape': (", dtype,
             PICK(random, orders));
    for (uint64_t rank = random_between(random, 0, 4); rank; rank--) {
        uint64_t extent = random_between(random, 0, 4);
        text_append(text, MOST_BYTES, "%" PRIu64 ", ", extent);
        bytes *= extent;
    }
    text_append(text, MOST_BYTES, "), }      \n");
    return bytes;
}

static size_t some_file(uint8_t *file, uint64_t *random)
{
    char header[MOST_BYTES];
    size_t data = some_header(header, random);
    if (random_between(random, 0, 3))
        mutate(header, random);
    uint8_t format = (uint8_t)random_between(random, 1, 3);
    size_t length = strlen(header), start = format == 1 ? 10 : 12;
    const uint8_t preamble[12] = {0x93, 'N',    'U', 'M',           'P',
                                  'Y',  format, 0,   length & 0xFF, length >> 8};
    memcpy(file, preamble, start);
    memcpy(file + start, header, length); /* NOLINT(bugprone-not-null-terminated-result) */
    random_bytes(random, file + start + length, data);
    if (!random_between(random, 0, 7))
        random_bytes(random, file + random_between(random, 0, start - 1), 1);
    size_t size = start + length + data;
    return random_between(random, 0, 7) ? size : random_between(random, 0, size);
}

/* What is accepted must be as large as its shape says, and have come from the file. */
static bool is_sound(const struct npy_array *array, const struct npy_header *header,
                     size_t file_size)
{
    uint64_t count = 1;
    for (unsigned i = 0; i < array->rank; i++)
        count = size_mul(count, array->shape[i]);
    return count == array->count && header->size <= file_size &&
           size_mul(count, header->element_bytes) == file_size - header->size &&
           npy_bytes(array) < file_size;
}

static bool try_file(const uint8_t *file, size_t size, uint64_t round)
{
    /* A copy of just that size, so that a sanitizer sees a read past its end. */
    char *copy = malloc(max_u64(size, 1));
    if (!copy)
        abort();
    memcpy(copy, file, size);
    struct npy_array array;
    struct npy_header header;
    bool accepted = npy_parse_header(copy, size, &header, &array);
    if (accepted ? !is_sound(&array, &header, size) : !header.why[0]) {
        fprintf(stderr, "round %" PRIu64 ": %s\n", round, accepted ? "unsound" : "no reason");
        abort();
    }
    if (accepted) {
        array.values = malloc(max_u64(npy_bytes(&array), 1));
        if (!array.values)
            abort();
        npy_read_values(copy + header.size, &header, &array);
        free(array.values);
    }
    free(copy);
    return accepted;
}

int main(int argc, char **argv)
{
    uint64_t random = 0, rounds = 0, accepted = 0;
    if (argc != 3 || !text_to_number(argv[1], &random) || !text_to_number(argv[2], &rounds))
        return 2;
    static uint8_t file[2 * MOST_BYTES];
    for (uint64_t round = 0; round < rounds; round++)
        accepted += try_file(file, some_file(file, &random), round);
    printf("of %" PRIu64 " files, %" PRIu64 " were accepted\n", rounds, accepted);
    /* Mutations that are all refused, or all accepted, would test little. */
    return accepted < rounds / 5 || accepted > rounds - rounds / 5;
}
