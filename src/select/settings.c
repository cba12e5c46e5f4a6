#include "select/settings.h"

#include "base/text.h"
#include "os/process.h"
#include "os/thread_pool.h"

#include <string.h>

#define DEFAULT_TIMEOUT 10
#define LONGEST_TIMEOUT 86400

struct choice {
    const char *value; /* never NULL */
    const char *name;  /* of the variable or option that gave it */
    bool from_user;
};

static bool is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\r\n")];
}

static const char *variable(const pk_options *options, const char *name)
{
    const char *value = options->flags & PK_OPTION_IGNORE_ENVIRONMENT ? NULL : os_getenv(name);
    return is_blank(value) ? NULL : value;
}

static struct choice choose(const pk_options *options, const char *option, const char *option_name,
                            const char *variable_name)
{
    bool from_user = options->flags & PK_OPTION_FROM_USER;
    const char *value = variable(options, variable_name);
    if (value && !(from_user && option))
        return (struct choice){value, variable_name, true};
    return (struct choice){option ? option : "", option_name, from_user};
}

static pk_status parse_backends(struct choice choice, struct settings *settings)
{
    static const char *const names[] = {"cpu", "vulkan", "cuda", "opencl", "auto", NULL};
    char item[64];
    unsigned items = 0;
    bool automatic = false;
    for (const char *list = choice.value; text_next_item(&list, item, sizeof item); items++) {
        unsigned index = 0;
        TRY(text_choose(names, item, choice.name, &index));
        if (index == BACKEND_COUNT)
            automatic = true;
        else if (!settings->backend_count || settings_backend_place(settings, index) < 0)
            settings->backends[settings->backend_count++] = index;
    }
    if (automatic && items > 1)
        return FAIL(PK_ERROR_INVALID, "%s: 'auto' cannot be part of a list", choice.name);
    settings->forced = settings->backend_count && choice.from_user;
    return PK_OK;
}

static pk_status resolve_backends(const pk_options *options, struct settings *settings)
{
    struct choice choice = choose(options, options->backend, "backend", "PORTKERN_BACKEND");
    TRY(parse_backends(choice, settings));
    /* A user who leaves the choice open leaves it to the program. */
    if (!settings->backend_count && options->backend && choice.value != options->backend)
        return parse_backends((struct choice){options->backend, "backend", false}, settings);
    return PK_OK;
}

static pk_status keep(struct choice choice, char *to, size_t size)
{
    if (strlen(choice.value) >= size)
        return FAIL(PK_ERROR_INVALID, "%s is longer than %zu bytes", choice.name, size - 1);
    text_copy(to, size, choice.value);
    return PK_OK;
}

static pk_status resolve_log(const pk_options *options, struct log *log)
{
    if (options->log_level > PK_LOG_DEBUG)
        return FAIL(PK_ERROR_INVALID, "log_level %u is not a pk_log_level", options->log_level);
    unsigned level = options->log_level || !options->log ? options->log_level : PK_LOG_WARNING;
    const char *name = variable(options, "PORTKERN_LOG");
    char item[32];
    if (name && !(options->flags & PK_OPTION_FROM_USER && options->log_level) &&
        text_next_item(&name, item, sizeof item))
        TRY(text_choose(log_level_names, text_equal(item, "warn") ? "warning" : item,
                        "PORTKERN_LOG", &level));
    *log = (struct log){options->log, options->log_user, level};
    return PK_OK;
}

static pk_status resolve_number(const pk_options *options, uint32_t option, const char *option_name,
                                const char *variable_name, unsigned most, unsigned *number)
{
    char given[16], item[32];
    snprintf(given, sizeof given, "%u", option);
    struct choice choice = choose(options, option ? given : NULL, option_name, variable_name);
    TEXT_COPY(item, choice.value);
    text_clean(item);
    uint64_t value = *number;
    if (item[0] && (!text_to_number(item, &value) || !value || value > most))
        return FAIL(PK_ERROR_INVALID, "%s: '%s' is not a whole number from 1 to %u", choice.name,
                    item, most);
    *number = (unsigned)value;
    return PK_OK;
}

/* A blank choice leaves `index` as it is. */
static pk_status resolve_word(struct choice choice, const char *const *names, unsigned *index)
{
    char item[32];
    TEXT_COPY(item, choice.value);
    text_clean(item);
    return item[0] ? text_choose(names, item, choice.name, index) : PK_OK;
}

static pk_status resolve_isolation(const pk_options *options, struct settings *settings)
{
    static const char *const names[] = {"off", "on", NULL};
    const char *option = options->flags & PK_OPTION_NO_ISOLATION ? "off" : NULL;
    unsigned is_on = 1;
    TRY(resolve_word(choose(options, option, "flags", "PORTKERN_ISOLATE"), names, &is_on));
    settings->isolates = is_on;
    return PK_OK;
}

static pk_status resolve_safeguards(const pk_options *options, struct settings *settings)
{
    static const char *const verify_names[] = {"sample", "off", "always", NULL};
    unsigned verify = VERIFY_SAMPLE, timeout = DEFAULT_TIMEOUT;
    TRY(resolve_word(choose(options, options->verify, "verify", "PORTKERN_VERIFY"), verify_names,
                     &verify));
    settings->verify = verify;
    settings->duty = 100;
    TRY(resolve_number(options, options->duty, "duty", "PORTKERN_DUTY", 100, &settings->duty));
    TRY(resolve_number(options, options->timeout, "timeout", "PORTKERN_TIMEOUT", LONGEST_TIMEOUT,
                       &timeout));
    settings->timeout = timeout;

    TRY(keep((struct choice){options->helper ? options->helper : "", "helper", false},
             settings->helper, sizeof settings->helper));
    if (settings->helper[0] && !os_is_absolute(settings->helper))
        return FAIL(PK_ERROR_INVALID, "helper: '%s' is not an absolute path", settings->helper);
    if (options->flags & PK_OPTION_NO_HELPER && settings_require_helper(settings))
        return FAIL(PK_ERROR_INVALID, "options: a helper is both turned off and asked for");
    return PK_OK;
}

pk_status settings_resolve(const pk_options *options, struct settings *settings)
{
    const uint32_t known = PK_OPTION_IGNORE_ENVIRONMENT | PK_OPTION_FROM_USER | PK_OPTION_SPIN |
                           PK_OPTION_NO_CACHE | PK_OPTION_REQUIRE_HELPER | PK_OPTION_NO_HELPER |
                           PK_OPTION_RESCAN | PK_OPTION_NO_ISOLATION;
    if (options->flags & ~known)
        return FAIL(PK_ERROR_UNSUPPORTED, "options: flags 0x%x are unknown to this version",
                    options->flags & ~known);
    if (options->reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "options: reserved is not zero");
    memset(settings, 0, sizeof *settings);
    settings->flags = options->flags;
    TRY(resolve_log(options, &settings->log));
    TRY(resolve_backends(options, settings));
    TRY(resolve_safeguards(options, settings));
    TRY(resolve_isolation(options, settings));
    TRY(resolve_number(options, options->threads, "threads", "PORTKERN_THREADS", MOST_POOL_THREADS,
                       &settings->threads));
    TRY(keep(choose(options, options->device, "device", "PORTKERN_DEVICE"), settings->device,
             sizeof settings->device));
    text_clean(settings->device);
    TRY(keep(choose(options, options->quirks, "quirks", "PORTKERN_QUIRKS"), settings->quirks,
             sizeof settings->quirks));
    TRY(keep(choose(options, options->cache, "cache", "PORTKERN_CACHE"), settings->cache,
             sizeof settings->cache));

    const char *disable = variable(options, "PORTKERN_DISABLE");
    TRY(text_choose_set(feature_names, disable ? disable : "", "PORTKERN_DISABLE",
                        &settings->disabled));
    return text_choose_set(feature_names, options->disable ? options->disable : "", "disable",
                           &settings->disabled);
}

int settings_backend_place(const struct settings *settings, pk_backend backend)
{
    for (unsigned i = 0; i < settings->backend_count; i++)
        if (settings->backends[i] == backend)
            return (int)i;
    return settings->backend_count ? -1 : 0;
}

bool settings_require_helper(const struct settings *settings)
{
    return settings->flags & PK_OPTION_REQUIRE_HELPER || settings->helper[0];
}

bool settings_device_index(const struct settings *settings, uint64_t *index)
{
    return strlen(settings->device) <= 2 && text_to_number(settings->device, index);
}
