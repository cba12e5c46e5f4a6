/* Feeds mutations of a network's file to the reader, and evaluates those that load.
 * Usage: fuzz_katago MODEL SEED ROUNDS. Best built with sanitizers. */
#include "base/numbers.h"
#include "base/text.h"

#include <katago.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (1U << 18)
#define LONGEST_STRETCH 64
#define MUTATED "mutated.bin"

struct file {
    char bytes[2 * MOST_BYTES];
    size_t size;
};

static void replace(struct file *f, size_t at, size_t old_size, const char *with, size_t size)
{
    memmove(f->bytes + at + size, f->bytes + at + old_size, f->size - at - old_size);
    memcpy(f->bytes + at, with, size);
    f->size += size - old_size;
}

/* Most of a file is weights, so this looks for a short number on a line of its own. */
static void change_a_number(struct file *f, uint64_t *random)
{
    static const char *const words[] = {"0",   "1",   "2",  "3",     "4",     "5",
                                        "8",   "17",  "-1", "16384", "99999", "4294967296",
                                        "1e9", "nan", "",   "1 1"};
    const char *word = words[random_between(random, 0, COUNT_OF(words) - 1)];
    for (int tries = 0; tries < 100000; tries++) {
        size_t at = random_between(random, 1, f->size - 3);
        const char *c = f->bytes + at;
        size_t length = c[1] == '\n' ? 1 : c[2] == '\n' ? 2 : 0;
        if (c[-1] == '\n' && isdigit((unsigned char)*c) && length) {
            replace(f, at, length, word, strlen(word));
            return;
        }
    }
}

static void mutate(struct file *f, uint64_t *random)
{
    size_t at = random_between(random, 0, f->size - LONGEST_STRETCH),
           size = random_between(random, 1, LONGEST_STRETCH);
    char stretch[LONGEST_STRETCH];
    switch (random_between(random, 0, 7)) {
    case 0:
        f->bytes[at] = (char)random_next(random);
        break;
    case 1:
        replace(f, at, size, "", 0);
        break;
    case 2:
        memcpy(stretch, f->bytes + random_between(random, 0, f->size - size), size);
        replace(f, at, 0, stretch, size);
        break;
    case 3:
        f->size = max_u64(at, 2 * (uint64_t)LONGEST_STRETCH);
        break;
    default:
        change_a_number(f, random);
    }
}

static void require(bool holds, uint64_t round)
{
    if (holds)
        return;
    fprintf(stderr, "round %" PRIu64 ": %s\n", round, katago_last_error());
    abort();
}

static void evaluate(pk_context *ctx, const katago_model *model, uint64_t round)
{
    katago_evaluator *e = NULL;
    require(katago_evaluator_create(ctx, model, &(katago_options){3, 2, 1, round % 2}, &e) == PK_OK,
            round);
    katago_evaluator_batch(e)->spatial[0] = 1;
    require(katago_evaluate(e, 1) == PK_OK || strstr(katago_last_error(), "overflow f32"), round);
    katago_evaluator_free(e);
}

int main(int argc, char **argv)
{
    static struct file original, f;
    uint64_t random = 0, rounds = 0, accepted = 0;
    pk_context *ctx = NULL;
    if (argc != 4 || !text_to_number(argv[2], &random) || !text_to_number(argv[3], &rounds) ||
        pk_open(&(pk_options){sizeof(pk_options), .backend = "cpu"}, &ctx) != PK_OK)
        return 2;
    FILE *stream = fopen(argv[1], "rb");
    require(stream, 0);
    original.size = fread(original.bytes, 1, MOST_BYTES, stream);
    fclose(stream);
    for (uint64_t round = 0; round < rounds; round++) {
        memcpy(f.bytes, original.bytes, f.size = original.size);
        do
            mutate(&f, &random);
        while (!random_between(&random, 0, 3) && f.size > 4 * (size_t)LONGEST_STRETCH);
        stream = fopen(MUTATED, "wb");
        require(stream && fwrite(f.bytes, 1, f.size, stream) == f.size && !fclose(stream), round);
        katago_model *model = NULL;
        if (katago_model_load(MUTATED, &model) == PK_OK) {
            evaluate(ctx, model, round);
            accepted++;
        } else {
            require(!model && text_starts(katago_last_error(), MUTATED ": "), round);
        }
        katago_model_free(model);
    }
    pk_close(ctx);
    printf("of %" PRIu64 " files, %" PRIu64 " were accepted\n", rounds, accepted);
    /* Mutations that are all refused, or all accepted, would test little. */
    return accepted < rounds / 20 || accepted > rounds / 2;
}
