/* A rule's `device`: a list of parts of names, which may be patterns, or of addresses and UUIDs. */
#include "select/quirks.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/os.h"

#include <string.h>

#define QUOTES "\"'"

/* ---- Reading ---- */

/* No device has these in its name, so the rule would silently match nothing. */
static const struct {
    const char *text, *advice;
} mistakes[] = {
    {";", "put commas between names, and # before a comment"},
    {"|", "put commas between names"},
    {" or ", "put commas between names"},
    {" and ", "put commas between names"},
    {"{", "put commas between whole names"},
    {"\"", "put commas between names"},
    {"//", "put # before a comment"},
    {"=", "write one = after the key"},
    {".*", "write * for any text, since this is no regular expression"},
    {"$", "leave it out, since this is no regular expression"},
    {"\xE2\x80\x9C", "use plain quotes"},
    {"\xE2\x80\x98", "use plain quotes"},
};

static pk_status check_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (strstr(name, mistakes[i].text))
            return FAIL(PK_ERROR_INVALID, "device: '%s' has '%s' in it; %s", name, mistakes[i].text,
                        mistakes[i].advice);
    if (strchr("!^", name[0]))
        return FAIL(PK_ERROR_INVALID, "device: '%s' begins with '%c'; write a part of the name",
                    name, name[0]);
    return PK_OK;
}

/* Drivers put commas in parentheses, as in "llvmpipe (LLVM 15.0.6, 256 bits)". A part of a name may
 * have only one of the two. */
static bool parts_names(const char *name, const char *comma)
{
    int open = 0;
    for (const char *at = name; at < comma; at++)
        open += *at == '(' ? 1 : *at == ')' && open ? -1 : 0;
    bool escaped = comma > name && comma[-1] == '\\';
    return !open && !escaped && comma[strcspn(comma, "()")] != ')';
}

static size_t name_length(const char *name)
{
    const char *at = name;
    while (*at && !(*at == ',' && parts_names(name, at)))
        at++;
    return (size_t)(at - name);
}

/* Blanks inside the quotes are kept. */
static const char *strip_name(char *name)
{
    text_clean(name);
    size_t length = strlen(name);
    if (length && strchr(QUOTES, name[length - 1]))
        name[length - 1] = '\0';
    return name + strspn(name, QUOTES);
}

pk_status quirk_add_devices(struct quirk *quirk, const char *list)
{
    size_t before = strlen(quirk->devices);
    for (const char *at = list; *at; at += *at == ',') {
        char text[sizeof quirk->devices];
        size_t length = name_length(at);
        text_copy(text, min_u64(length + 1, sizeof text), at);
        at += length;
        const char *name = strip_name(text), *bracket = strrchr(name, '[');
        if (!name[strspn(name, " ")])
            continue;
        if (*at && bracket && !strchr(bracket, ']'))
            return FAIL(PK_ERROR_INVALID,
                        "device: '%s' has a comma inside [ ]; leave it out, or "
                        "write the list without brackets",
                        list);
        TRY(check_name(name));
        if (strlen(quirk->devices) + strlen(name) + 1 >= sizeof quirk->devices)
            return FAIL(PK_ERROR_INVALID, "device is longer than %zu bytes in all",
                        sizeof quirk->devices - 1);
        TEXT_APPEND(quirk->devices, "%s\n", name);
    }
    return quirk->devices[before] ? PK_OK : FAIL(PK_ERROR_INVALID, "device has no value");
}

/* ---- Matching ---- */

/* Names have brackets too: "Intel(R) Graphics [0x56a0]", "Navi 21 [Radeon RX 6800]". */
static bool begins_set(const char *bracket)
{
    return !text_starts(bracket, "[0x") && bracket[strcspn(bracket, "] /")] == ']';
}

/* In lower case, and with one blank for several. A pattern's text may double in length. */
static void fold(const char *text, bool is_pattern, char *to)
{
    for (const char *at = text; *at; at++) {
        if (is_pattern && *at == '[' && !begins_set(at) && (at == text || at[-1] != '\\'))
            *to++ = '\\';
        if (at[0] != ' ' || at[1] != ' ')
            *to++ = text_lower(*at);
    }
    *to = '\0';
}

static bool names_route(const char *name, const struct route_info *route)
{
    struct route_info address;
    if (route_parse_pci(&address, name))
        return strcmp(address.pci, route->pci) == 0;
    /* nvidia-smi puts "GPU-" before a UUID. */
    if (route->uuid[0] && text_equal(route->uuid, name + (text_starts(name, "GPU-") ? 4 : 0)))
        return true;
    char pattern[2 * MAX_DEVICE_NAMES + 2] = "*", device[sizeof route->device];
    fold(name, true, pattern + 1);
    TEXT_APPEND(pattern, "*");
    fold(route->device, false, device);
    return text_find(route->device, name) || os_glob_match(pattern, device);
}

bool quirk_has_device(const struct quirk *quirk, const struct route_info *route)
{
    char name[sizeof quirk->devices];
    for (const char *at = quirk->devices; *at; at = strchr(at, '\n') + 1) {
        text_copy(name, strcspn(at, "\n") + 1, at);
        if (names_route(name, route))
            return true;
    }
    return !quirk->devices[0];
}
