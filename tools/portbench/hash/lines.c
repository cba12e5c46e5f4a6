/* The lines of sha256sum, xxhsum and b3sum, written and read:
 *
 *     DIGEST  NAME        DIGEST *NAME        XXH3_DIGEST  NAME        TAG (NAME) = DIGEST
 *
 * A backslash in front of the line says that the name has the escapes \\, \n and \r. */
#include "hash.h"

#include "base/text.h"

#include <string.h>

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define ESCAPED "\\\n\r"
#define XXH3_PREFIX "XXH3_"
#define LITTLE_ENDIAN_SUFFIX "_LE"

/* ---- Writing ---- */

void digest_to_text(const struct algorithm *algorithm, const uint8_t *digest, bool little_endian,
                    char *text)
{
    size_t size = pk_digest_size(algorithm->id);
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = digest[little_endian ? size - 1 - i : i];
        *text++ = HEX_DIGITS[byte >> 4];
        *text++ = HEX_DIGITS[byte & 15];
    }
    *text = '\0';
}

static void print_name(const char *name, bool escaped)
{
    while (*name) {
        size_t plain = strcspn(name, escaped ? ESCAPED : "");
        fwrite(name, 1, plain, stdout);
        name += plain;
        if (*name) {
            printf("\\%c", *name == '\n' ? 'n' : *name == '\r' ? 'r' : '\\');
            name++;
        }
    }
}

void print_checksum(const struct checksum *checksum, const struct line_style *style)
{
    const struct algorithm *algorithm = checksum->algorithm;
    char digest[DIGEST_TEXT_SIZE];
    digest_to_text(algorithm, checksum->digest, style->little_endian, digest);
    const char *name = checksum->name;
    if (algorithm->tool == LIKE_XXHSUM && names_stdin(name))
        name = "stdin";
    bool escaped = !style->zero && strpbrk(name, ESCAPED);
    if (style->no_names) {
        fputs(digest, stdout);
    } else if (style->tag || algorithm->id == PK_HASH_XXH3_64) {
        /* xxhsum takes a bare XXH3 digest for XXH64, and knows the prefix only from 0.8.3 on. */
        printf("%s%s%s (", escaped ? "\\" : "", algorithm->tag,
               style->little_endian ? LITTLE_ENDIAN_SUFFIX : "");
        print_name(name, escaped);
        printf(") = %s", digest);
    } else {
        printf("%s%s %c", escaped ? "\\" : "", digest, style->binary ? '*' : ' ');
        print_name(name, escaped);
    }
    putchar(style->zero ? '\0' : '\n');
}

void print_verdict(const struct checksum *checksum, const char *verdict)
{
    /* Here sha256sum escapes a name only if it would break the line. */
    bool escaped =
        strpbrk(checksum->name, checksum->algorithm->tool == LIKE_SHA256SUM ? "\n" : ESCAPED);
    if (escaped)
        putchar('\\');
    print_name(checksum->name, escaped);
    printf(": %s\n", verdict);
}

/* ---- Reading ---- */

static unsigned digit_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10;
}

static const char *read_digest(const char *hex, size_t digits, bool little_endian,
                               struct checksum *checksum)
{
    size_t size = pk_digest_size(checksum->algorithm->id);
    if (digits != 2 * size)
        return "the digest has the wrong length for its algorithm";
    for (size_t i = 0; i < size; i++)
        checksum->digest[little_endian ? size - 1 - i : i] =
            (uint8_t)(digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]));
    return NULL;
}

static const char *read_name(char *name, bool escaped, struct checksum *checksum)
{
    checksum->name = name;
    if (!name[0])
        return "it names no file";
    if (!escaped)
        return NULL;
    char *to = name;
    for (const char *from = name; *from; from++) {
        if (*from != '\\')
            *to++ = *from;
        else if (*++from && strchr("\\nr", *from))
            *to++ = *from == 'n' ? '\n' : *from == 'r' ? '\r' : '\\';
        else
            return "the name has an unknown escape";
    }
    *to = '\0';
    return NULL;
}

/* The blanks are optional, as OpenSSL leaves some out. The name may hold brackets itself. */
static const char *parse_tagged(char *line, bool escaped, struct checksum *checksum)
{
    size_t length = strcspn(line, BLANKS "(");
    char *open = line + length + strspn(line + length, BLANKS), *close = strrchr(open, ')');
    const char *equals = close ? close + 1 + strspn(close + 1, BLANKS) : "";
    if (*open != '(' || !close || *equals != '=')
        return "it is neither 'DIGEST  NAME' nor 'TAG (NAME) = DIGEST'";
    line[length] = *close = '\0';

    size_t suffix = strlen(LITTLE_ENDIAN_SUFFIX);
    bool little_endian =
        length > suffix && text_equal(line + length - suffix, LITTLE_ENDIAN_SUFFIX);
    if (little_endian)
        line[length - suffix] = '\0';
    checksum->algorithm = algorithm_of_tag(line);
    if (!checksum->algorithm || (little_endian && checksum->algorithm->tool != LIKE_XXHSUM))
        return "its tag names an unknown algorithm";

    const char *hex = equals + 1 + strspn(equals + 1, BLANKS);
    size_t digits = strspn(hex, HEX_DIGITS);
    if (hex[digits + strspn(hex + digits, BLANKS)])
        return "the digest is not hexadecimal";
    const char *flaw = read_digest(hex, digits, little_endian, checksum);
    return flaw ? flaw : read_name(open + 1, escaped, checksum);
}

/* One list of xxhsum's may mix its algorithms, which the digests' lengths tell apart. */
static const struct algorithm *untagged_algorithm(const struct algorithm *assumed, size_t digits)
{
    if (!assumed || assumed->tool != LIKE_XXHSUM || digits == 2 * pk_digest_size(assumed->id))
        return assumed;
    return algorithm_of_id(digits == 8    ? PK_HASH_XXH32
                           : digits == 16 ? PK_HASH_XXH64
                                          : PK_HASH_XXH3_128);
}

const char *parse_checksum(char *line, struct list_form *form, struct checksum *checksum)
{
    line += strspn(line, BLANKS);
    bool escaped = *line == '\\';
    line += escaped;
    bool prefixed = text_starts(line, XXH3_PREFIX);
    char *hex = prefixed ? line + strlen(XXH3_PREFIX) : line;
    size_t digits = strspn(hex, HEX_DIGITS);
    if (digits < 2 * pk_digest_size(PK_HASH_XXH32) || !strspn(hex + digits, BLANKS))
        return parse_tagged(line, escaped, checksum);

    /* BSD's tools put one blank before the name, and no mark. */
    char *name = hex + digits + 1;
    bool marked = form->marks != MARKS_UNUSED && (name[0] == ' ' || (name[0] == '*' && name[1]));
    const struct algorithm *algorithm =
        prefixed ? algorithm_of_id(PK_HASH_XXH3_64) : untagged_algorithm(form->assumed, digits);
    checksum->algorithm = algorithm;
    const char *flaw = NULL;
    if (algorithm)
        flaw = read_digest(hex, digits, form->little_endian && algorithm->tool == LIKE_XXHSUM,
                           checksum);
    if (!flaw)
        flaw = read_name(name + marked, escaped, checksum);
    if (!flaw && form->marks == MARKS_UNKNOWN)
        form->marks = marked ? MARKS_USED : MARKS_UNUSED;
    return flaw;
}
