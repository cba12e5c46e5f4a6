/* The algorithms' names and tags, and the seed or key that goes with them. */
#include "hash.h"

#include "base/numbers.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_KEY 65536
#define BLAKE3_KEY_SIZE 32

/* A keyed algorithm has the name of its plain one, and --key-file chooses between them. The other
 * tags are OpenSSL's. */
static const struct algorithm algorithms[] = {
    {"xxh32", "XXH32", NULL, PK_HASH_XXH32, LIKE_XXHSUM, false},
    {"xxh64", "XXH64", NULL, PK_HASH_XXH64, LIKE_XXHSUM, false},
    {"xxh3", "XXH3", NULL, PK_HASH_XXH3_64, LIKE_XXHSUM, false},
    {"xxh128", "XXH128", NULL, PK_HASH_XXH3_128, LIKE_XXHSUM, false},
    {"sha256", "SHA256", "SHA2-256", PK_HASH_SHA256, LIKE_SHA256SUM, false},
    {"sha3-256", "SHA3-256", NULL, PK_HASH_SHA3_256, LIKE_SHA256SUM, false},
    {"sha3-512", "SHA3-512", NULL, PK_HASH_SHA3_512, LIKE_SHA256SUM, false},
    {"keccak256", "KECCAK256", "KECCAK-256", PK_HASH_KECCAK256, LIKE_SHA256SUM, false},
    {"blake3", "BLAKE3", NULL, PK_HASH_BLAKE3, LIKE_B3SUM, false},
    {"sha256", "HMAC-SHA256", "HMAC-SHA2-256", PK_HASH_HMAC_SHA256, LIKE_SHA256SUM, true},
    {"blake3", "BLAKE3-KEYED", NULL, PK_HASH_BLAKE3_KEYED, LIKE_B3SUM, true},
};

const struct algorithm *algorithm_of_id(pk_algorithm id)
{
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (algorithms[i].id == id)
            return &algorithms[i];
    return NULL;
}

const struct algorithm *algorithm_of_tag(const char *tag)
{
    for (const struct algorithm *a = algorithms; a < algorithms + COUNT_OF(algorithms); a++)
        if (text_equal(a->tag, tag) || (a->other_tag && text_equal(a->other_tag, tag)))
            return a;
    return NULL;
}

const char *algorithm_objection(const struct algorithm *algorithm,
                                const struct hash_settings *settings)
{
    if (settings->seeded && algorithm->tool != LIKE_XXHSUM)
        return "takes no --seed";
    if (algorithm->id == PK_HASH_XXH32 && settings->seed > UINT32_MAX)
        return "takes a --seed of at most 32 bits";
    /* Anyone can write a line that needs no key, so it must not pass for one that does. */
    if (settings->key && !algorithm->keyed)
        return "takes no --key-file";
    if (!settings->key && algorithm->keyed)
        return "needs --key-file";
    if (algorithm->id == PK_HASH_BLAKE3_KEYED && settings->key_size != BLAKE3_KEY_SIZE)
        return "needs a --key-file of exactly 32 raw bytes";
    return NULL;
}

static int choose_algorithm(const char *name, bool keyed, const struct algorithm **chosen)
{
    char choices[128] = "";
    for (const struct algorithm *a = algorithms; a < algorithms + COUNT_OF(algorithms); a++) {
        if (name && text_equal(a->name, name) && (keyed || !a->keyed))
            *chosen = a;
        if (!a->keyed)
            TEXT_APPEND(choices, "%s%s", choices[0] ? ", " : "", a->name);
    }
    if (!name)
        return complain(EXIT_USAGE, "name the algorithm with -a: %s", choices);
    if (!*chosen)
        return complain(EXIT_USAGE, "unknown algorithm '%s'; there are %s", name, choices);
    return EXIT_DONE;
}

static int read_seed(const char *text, uint64_t *seed)
{
    bool hex = text_starts(text, "0x");
    const char *digits = hex ? text + 2 : text;
    errno = 0;
    *seed = strtoull(digits, NULL, hex ? 16 : 10);
    if (errno || !digits[0] ||
        digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
        return complain(EXIT_USAGE, "--seed: '%s' is not a whole number of at most 64 bits", text);
    return EXIT_DONE;
}

static int read_key(const char *path, struct hash_settings *settings)
{
    settings->key_from_stdin = names_stdin(path);
    bool ok = settings->key_from_stdin
                  ? os_read_stream(stdin, LONGEST_KEY, &settings->key, &settings->key_size)
                  : os_read_file(path, LONGEST_KEY, &settings->key, &settings->key_size);
    if (!ok && errno == EFBIG)
        return complain(EXIT_USAGE, "the key in %s is longer than %d bytes", path, LONGEST_KEY);
    if (!ok)
        return complain(EXIT_USAGE, "cannot read the key in %s: %s", path, strerror(errno));
    if (!settings->key_size)
        return complain(EXIT_USAGE, "the key in %s is empty", path);
    return EXIT_DONE;
}

int read_hash_settings(const struct arguments *arguments, struct hash_settings *settings)
{
    const char *name = arguments->values[OPTION_ALGORITHM], *seed = arguments->values[OPTION_SEED],
               *key_file = arguments->values[OPTION_KEY_FILE];
    *settings = (struct hash_settings){.seeded = seed != NULL};
    if ((name || !arguments->values[OPTION_CHECK]) &&
        choose_algorithm(name, key_file != NULL, &settings->algorithm) != EXIT_DONE)
        return EXIT_USAGE;
    if (seed && read_seed(seed, &settings->seed) != EXIT_DONE)
        return EXIT_USAGE;
    if (key_file && read_key(key_file, settings) != EXIT_DONE)
        return EXIT_USAGE;
    const struct algorithm *algorithm = settings->algorithm;
    const char *objection = algorithm ? algorithm_objection(algorithm, settings) : NULL;
    return objection ? complain(EXIT_USAGE, "%s %s", algorithm->name, objection) : EXIT_DONE;
}
