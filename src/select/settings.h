/* The options and the environment, merged and checked. */
#ifndef PK_SETTINGS_H
#define PK_SETTINGS_H

#include "backend/route_info.h"
#include "base/log.h"
#include "os/os.h"

enum verify {
    VERIFY_SAMPLE,
    VERIFY_OFF,
    VERIFY_ALWAYS,
};

struct settings {
    uint32_t flags;
    pk_backend backends[BACKEND_COUNT]; /* in the order asked for; none means auto */
    unsigned backend_count;
    bool forced;      /* the user asked for them, which beats the quirks */
    char device[256]; /* empty: any */
    uint32_t disabled;
    char quirks[OS_PATH_MAX];
    char cache[OS_PATH_MAX];
    char helper[OS_PATH_MAX];
    bool isolates; /* live work goes to the helper, if there is one */
    enum verify verify;
    unsigned duty;
    unsigned threads; /* 0: one for each core that the process may use */
    double timeout;
    struct log log;
};

pk_status settings_resolve(const pk_options *options, struct settings *settings);

/* A backend's place in the list asked for: 0 under auto, and -1 if it is not wanted. */
int settings_backend_place(const struct settings *settings, pk_backend backend);

/* A helper that is named is required too. */
bool settings_require_helper(const struct settings *settings);

/* One or two digits are an index. More are part of a name, such as "4090". */
bool settings_device_index(const struct settings *settings, uint64_t *index);

#endif
