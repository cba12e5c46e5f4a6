/* The contents of an example's buffers: an object with one key, which names their kind. */
#include "bundle/manifest.h"

#include "base/numbers.h"
#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define LARGEST_CONTENTS GIB
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define DIGEST_DIGITS 16

enum kind {
    ZEROS,
    NOISE,
    TEXT,
    HEX,
    WORDS,
    FLOATS,
    DIGEST,
    KIND_COUNT
};

static const char *const keys[] = {"zeros",  "noise", "text",      "hex", "words",
                                   "floats", "xxh3",  "tolerance", NULL};

static enum kind kind_of(const cJSON *contents, const cJSON **value)
{
    enum kind kind = 0;
    while (kind < KIND_COUNT && !(*value = json_member(contents, keys[kind])))
        kind++;
    return kind;
}

pk_status read_word(const cJSON *number, bool is_float, uint32_t *word)
{
    double value = cJSON_GetNumberValue(number);
    if (is_float && fabs(value) <= FLT_MAX)
        memcpy(word, &(float){(float)value}, sizeof *word);
    else if (!is_float && value >= 0 && value <= UINT32_MAX && value == floor(value))
        *word = (uint32_t)value;
    else
        return FAIL(PK_ERROR_INVALID, "it must be %s",
                    is_float ? "a number that a float can hold" : "a whole number below 2^32");
    return PK_OK;
}

static pk_status check_list(const cJSON *list, enum kind kind)
{
    if (!cJSON_IsArray(list))
        return FAIL(PK_ERROR_INVALID, "%s must be a list of numbers", keys[kind]);
    unsigned index = 0;
    for (const cJSON *item = list->child; item; item = item->next, index++)
        if (read_word(item, kind == FLOATS, &(uint32_t){0}) != PK_OK)
            return FAIL(PK_ERROR_INVALID, "%s[%u]: %s", keys[kind], index, pk_last_error());
    return PK_OK;
}

static pk_status check_value(const cJSON *contents, enum kind kind, const cJSON *value)
{
    if (kind == ZEROS || kind == NOISE)
        return json_read_number(contents, keys[kind], LARGEST_CONTENTS, &(uint64_t){0});
    if (kind == WORDS || kind == FLOATS)
        return check_list(value, kind);
    const char *text = cJSON_GetStringValue(value);
    if (!text)
        return FAIL(PK_ERROR_INVALID, "%s must be a string", keys[kind]);
    size_t digits = strspn(text, HEX_DIGITS);
    if (kind == HEX && (text[digits] || digits % 2))
        return FAIL(PK_ERROR_INVALID, "hex must have two hexadecimal digits for each byte");
    if (kind == DIGEST && (text[digits] || digits != DIGEST_DIGITS))
        return FAIL(PK_ERROR_INVALID, "xxh3 must have %d hexadecimal digits", DIGEST_DIGITS);
    return PK_OK;
}

static pk_status check_kind(const cJSON *contents, bool is_expected, enum kind *kind)
{
    TRY(check_keys(contents, keys));
    const cJSON *value = NULL, *tolerance = json_member(contents, "tolerance");
    *kind = kind_of(contents, &value);
    if (!value || cJSON_GetArraySize(contents) != 1 + !!tolerance ||
        (*kind == DIGEST && !is_expected))
        return FAIL(PK_ERROR_INVALID, "it must have one of zeros, noise, text, hex, words%s",
                    is_expected ? ", floats and xxh3" : " and floats");
    double limit = cJSON_GetNumberValue(tolerance);
    if (tolerance && !(is_expected && *kind == FLOATS && limit >= 0 && limit <= FLT_MAX))
        return FAIL(PK_ERROR_INVALID, "tolerance is a number from 0 on, for expected floats");
    return check_value(contents, *kind, value);
}

uint64_t contents_bytes(const cJSON *contents)
{
    const cJSON *value = NULL;
    enum kind kind = kind_of(contents, &value);
    if (kind == ZEROS || kind == NOISE)
        return (uint64_t)value->valuedouble;
    if (kind == TEXT || kind == HEX)
        return strlen(value->valuestring) / (kind == HEX ? 2 : 1);
    return (uint64_t)cJSON_GetArraySize(value) * sizeof(uint32_t);
}

pk_status contents_check(const cJSON *contents, uint64_t *bytes)
{
    TRY(check_kind(contents, false, &(enum kind){0}));
    *bytes = contents_bytes(contents);
    return *bytes ? PK_OK : FAIL(PK_ERROR_INVALID, "it is empty");
}

pk_status contents_check_expected(const cJSON *contents, uint64_t bytes)
{
    enum kind kind = 0;
    TRY(check_kind(contents, true, &kind));
    if (kind != DIGEST && contents_bytes(contents) != bytes)
        return FAIL(PK_ERROR_INVALID, "it has %" PRIu64 " bytes, but the buffer has %" PRIu64,
                    contents_bytes(contents), bytes);
    return PK_OK;
}

static void fill_with_noise(unsigned place, char *to, uint64_t bytes)
{
    uint32_t state = place;
    for (uint64_t at = 0; at < bytes; at += sizeof state) {
        state = state * 1664525U + 1013904223U;
        memcpy(to + at, &(uint32_t){state ^ state >> 16}, min_u64(sizeof state, bytes - at));
    }
}

void contents_fill(const cJSON *contents, unsigned place, void *to)
{
    const cJSON *value = NULL;
    enum kind kind = kind_of(contents, &value);
    uint64_t bytes = contents_bytes(contents);
    if (kind == ZEROS)
        memset(to, 0, bytes);
    else if (kind == NOISE)
        fill_with_noise(place, to, bytes);
    else if (kind == TEXT)
        memcpy(to, value->valuestring, bytes);
    for (uint64_t i = 0; kind == HEX && i < bytes; i++) {
        const char *digits = value->valuestring + 2 * i;
        ((uint8_t *)to)[i] = (uint8_t)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    }
    uint32_t *word = to;
    for (const cJSON *item = value->child; item; item = item->next)
        (void)read_word(item, kind == FLOATS, word++);
}

static pk_status judge_floats(const cJSON *expected, const float *found, const float *right,
                              uint64_t count)
{
    const cJSON *tolerance = json_member(expected, "tolerance");
    for (uint64_t i = 0; i < count; i++)
        if (!(fabs((double)found[i] - right[i]) <= (tolerance ? tolerance->valuedouble : 0)))
            return FAIL(PK_ERROR_WRONG_RESULT, "float %" PRIu64 " is %.9g, and not %.9g", i,
                        found[i], right[i]);
    return PK_OK;
}

static pk_status judge_words(const char *found, const char *right, uint64_t bytes)
{
    for (uint64_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        uint32_t is = 0, wanted = 0;
        memcpy(&is, found + at, min_u64(sizeof is, bytes - at));
        memcpy(&wanted, right + at, min_u64(sizeof is, bytes - at));
        if (is != wanted)
            return FAIL(PK_ERROR_WRONG_RESULT, "word %" PRIu64 " is %" PRIu32 ", and not %" PRIu32,
                        at / sizeof is, is, wanted);
    }
    return PK_OK;
}

pk_status contents_judge(const cJSON *expected, unsigned place, const void *found, uint64_t bytes)
{
    const cJSON *value = NULL;
    enum kind kind = kind_of(expected, &value);
    if (kind == DIGEST) {
        char digest[DIGEST_DIGITS + 1] = "";
        TEXT_APPEND(digest, "%016" PRIx64, (uint64_t)XXH3_64bits(found, bytes));
        return text_equal(digest, value->valuestring)
                   ? PK_OK
                   : FAIL(PK_ERROR_WRONG_RESULT, "its xxh3 is %s, and not %s", digest,
                          value->valuestring);
    }
    void *right = calloc(1, bytes);
    if (!right)
        return FAIL_HOST_MEMORY();
    contents_fill(expected, place, right);
    pk_status status = kind == FLOATS ? judge_floats(expected, found, right, bytes / sizeof(float))
                                      : judge_words(found, right, bytes);
    free(right);
    return status;
}
