/* The command line. */
#include "cryptonight.h"

#include "support/fail.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NONCES ((uint64_t)1 << 32)
#define MONERO_NONCE_AT 39
#define MONERO_BLOB_BYTES 76
#define HEX_DIGITS "0123456789abcdefABCDEF"

static const char usage[] =
    "Usage: cryptonight --variant 0|1|2|r [OPTION]... HEX...\n"
    "       cryptonight --variant 0|1|2|r [OPTION]... --target NUMBER --count N HEX\n"
    "       cryptonight --variant 0|1|2|r [OPTION]... --bench\n\n"
    "Prints the digest of each blob, or searches one for nonces, or times a search.\n\n"
    "  --height N      the block's height, which only variant r uses (default 0)\n"
    "  --target NUMBER print each nonce whose digest has its last eight bytes under this,\n"
    "                  read with the low byte first\n"
    "  --first N       the first nonce (default 0)\n"
    "  --count N       how many nonces to try\n"
    "  --nonce-at N    where its four bytes are in the blob (default 39)\n"
    "  --bench         print hashes a second, beside the ceiling of the device's memory\n"
    "  --seconds N     time each of the two for about so long (default 5)\n"
    "  --json          print the benchmark as JSON\n"
    "  --batch N       hash at most so many at once; each takes 2 MiB\n\n"
    "Numbers are decimal, or hexadecimal after 0x. PORTKERN_BACKEND and PORTKERN_DEVICE choose\n"
    "the route. The exit status is 1 for a wrong result, 2 for bad usage, and 3 if the backend\n"
    "cannot be used.\n";

enum option_id {
    VARIANT,
    HEIGHT,
    BATCH,
    TARGET,
    FIRST,
    COUNT,
    NONCE_AT,
    BENCH,
    SECONDS,
    JSON,
    HELP,
    OPTIONS
};
static const char *const names[OPTIONS] = {"variant", "height", "batch",    "target",
                                           "first",   "count",  "nonce-at", "bench",
                                           "seconds", "json",   "help"};
static const char *given[OPTIONS];

static void read_options(int argc, char **argv)
{
    struct option table[OPTIONS + 1] = {{0}};
    for (int id = 0; id < OPTIONS; id++)
        table[id] = (struct option){names[id], id != BENCH && id < JSON, NULL, id};
    for (int id; (id = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        if (id >= OPTIONS)
            fail(EXIT_BAD_INPUT, "see --help");
        given[id] = optarg ? optarg : "";
    }
}

/* The options from `first` to `last` go only with `needed`. */
static void require_with(enum option_id needed, enum option_id first, enum option_id last)
{
    for (enum option_id id = first; id <= last; id++)
        if (given[id] && !given[needed])
            fail(EXIT_BAD_INPUT, "--%s needs --%s", names[id], names[needed]);
}

static const char *skip_hex_mark(const char *text)
{
    return text[0] == '0' && (text[1] == 'x' || text[1] == 'X') ? text + 2 : text;
}

static uint64_t number_of(enum option_id id, uint64_t usual, uint64_t least, uint64_t most)
{
    if (!given[id])
        return usual;
    const char *digits = skip_hex_mark(given[id]);
    bool is_hex = digits != given[id];
    errno = 0;
    uint64_t value = strtoull(digits, NULL, is_hex ? 16 : 10);
    if (!*digits || digits[strspn(digits, is_hex ? HEX_DIGITS : "0123456789")] || errno ||
        value < least || value > most)
        fail(EXIT_BAD_INPUT, "--%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64,
             names[id], given[id], least, most);
    return value;
}

static unsigned read_variant(void)
{
    const char *name = given[VARIANT];
    if (!name || strlen(name) != 1 || !strchr("012rR", *name))
        fail(EXIT_BAD_INPUT, "--variant must be 0, 1, 2 or r; see --help");
    return *name <= '2' ? (unsigned)(*name - '0') : VARIANT_R;
}

static struct blob read_blob(const char *text, int number, unsigned variant)
{
    text = skip_hex_mark(text);
    size_t digits = strspn(text, HEX_DIGITS);
    if (text[digits])
        fail(EXIT_BAD_INPUT, "blob %d: character %zu is no hexadecimal digit", number, digits + 1);
    if (digits % 2)
        fail(EXIT_BAD_INPUT, "blob %d has an odd number of digits", number);
    if (variant == 1 && digits / 2 < SHORTEST_BLOB_OF_VARIANT_1)
        fail(EXIT_BAD_INPUT, "blob %d has %zu bytes, and variant 1 needs %d", number, digits / 2,
             SHORTEST_BLOB_OF_VARIANT_1);
    struct blob blob = {allocate(digits / 2, 1), digits / 2};
    for (size_t i = 0; i < blob.length; i++)
        blob.bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return blob;
}

static struct blob nth_blob(void *user, uint64_t index)
{
    return ((const struct blob *)user)[index];
}

static void print_next(void *user, uint64_t index, const uint8_t digest[DIGEST_BYTES])
{
    (void)user, (void)index;
    print_digest(digest);
}

static void hash_blobs(const struct search *s, struct blob *blobs, uint64_t count)
{
    struct hasher *hasher =
        hasher_open(NULL, s->variant, count < s->most_batch ? count : s->most_batch);
    hasher_run(hasher, &(struct work){count, s->height, nth_blob, print_next, blobs, NULL});
    hasher_close(hasher);
}

static void search_blob(struct search s, struct blob blob)
{
    s.blob = blob;
    s.target = number_of(TARGET, 0, 1, UINT64_MAX);
    s.first = number_of(FIRST, 0, 0, NONCES - 1);
    s.count = number_of(COUNT, 0, 1, NONCES - s.first);
    if (s.nonce_at + sizeof(uint32_t) > blob.length)
        fail(EXIT_BAD_INPUT, "the blob has %zu bytes, too few for a nonce at %" PRIu64, blob.length,
             s.nonce_at);
    search_nonces(&s);
}

int main(int argc, char **argv)
{
    int status = pk_helper_main(argc, argv);
    if (status >= 0)
        return status;
    read_options(argc, argv);
    if (given[HELP])
        return fputs(usage, stdout) < 0;
    require_with(TARGET, FIRST, NONCE_AT);
    require_with(COUNT, TARGET, TARGET);
    require_with(BENCH, SECONDS, JSON);
    struct search s = {.variant = read_variant(),
                       .height = number_of(HEIGHT, 0, 0, UINT64_MAX),
                       .most_batch = number_of(BATCH, NONCES, 1, NONCES),
                       .nonce_at = number_of(NONCE_AT, MONERO_NONCE_AT, 0, UINT32_MAX)};
    int count = argc - optind;
    if (given[BENCH] ? count || given[TARGET] : given[TARGET] ? count != 1 : !count)
        fail(EXIT_BAD_INPUT, "%s; see --help",
             given[BENCH]    ? "--bench takes no blob and no target"
             : given[TARGET] ? "a search takes one blob"
                             : "name at least one blob");
    struct blob *blobs = allocate((size_t)count, sizeof *blobs);
    for (int i = 0; i < count; i++)
        blobs[i] = read_blob(argv[optind + i], i + 1, s.variant);

    uint8_t zeros[MONERO_BLOB_BYTES] = {0};
    s.blob = (struct blob){zeros, sizeof zeros};
    if (given[BENCH])
        benchmark(s, (double)number_of(SECONDS, 5, 0, 3600), given[JSON]);
    else if (given[TARGET])
        search_blob(s, blobs[0]);
    else
        hash_blobs(&s, blobs, (uint64_t)count);
    for (int i = 0; i < count; i++)
        free(blobs[i].bytes);
    free(blobs);
    if (fflush(stdout) || ferror(stdout))
        fail(EXIT_BAD_INPUT, "cannot write the results: %s", strerror(errno));
    return 0;
}
