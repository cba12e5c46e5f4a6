/* The helper process, which takes the risks with a driver in the caller's place. One tries steps
 * and soon leaves; another stays for live work, as proxy/README.md tells. */
#ifndef PK_HELPER_H
#define PK_HELPER_H

#include "os/process.h"
#include "select/start.h"
#include "select/step_results.h"
#include "select/tryout.h"

struct replay;

/* ---- The messages. Both sides are one build, so they are plain structs. ---- */

#define HELPER_FLAG "--portkern-helper"

/* The worker's first message, which is the same in every version: its build id. */
#define HELPER_GREETING_BYTES 128
/* The kernels' code follows a request to open or serve, and a replay or a bundle follows its
 * request. Each goes in messages of this size, and a shorter last one. */
#define HELPER_PIECE_BYTES (32 * KIB)

struct helper_request {
    enum {
        HELPER_SERVE, /* proxy_serve() */
        HELPER_LIST,
        HELPER_OPEN,
        HELPER_TEST,
        HELPER_RATE,   /* variants_rate_here() */
        HELPER_TRYOUT, /* a test, and then a tryout */
        HELPER_REPEAT  /* a test, and then variants_repeat() */
    } what;
    struct setup setup;  /* for a listing, only the route's backend */
    char row[STEP_SIZE]; /* the name of the one to test, after an open */
    struct tryout tryout;
    const struct replay *replay; /* in the caller; may be NULL */
    uint64_t replay_bytes;
    const void *bundle; /* likewise, that of a guest row */
    uint64_t bundle_bytes;
    unsigned repeats;
    bool is_rival; /* the row to rate */
    bool tuning;   /* more is to come, though perhaps not soon */
};

/* What a step that passed has found. */
struct helper_answer {
    struct limits limits;
    uint32_t features;
    struct tryout_result tryout;
    struct rating rating;
};

struct helper_reply {
    enum {
        HELPER_ROUTE,
        HELPER_DONE,
        HELPER_ENDED
    } what;
    pk_status status;
    char text[ERROR_TEXT_SIZE];
    struct route_info route;
    struct helper_answer answer;
    struct os_ending ending; /* from the supervisor */
};

/* ---- helper_client.c ---- */

/* Notes that this program hands its arguments to pk_helper_main(). */
void helper_use_this_program(void);

/* The helper's path, or a bare name for the copy that the library holds. If there is none, the
 * error says why. */
pk_status helper_find(const struct settings *settings, char path[OS_PATH_MAX]);

struct helper {
    const char *path;
    const char
        *intent;   /* a file that the supervisor removes, should the caller die; may be empty */
    bool is_named; /* by the program, so no other will do */
    bool audible;
    bool stays; /* for live work */
    /* It sheds what it can of the program's limits, and reads no kernel from the cache. Otherwise
     * it shows what would befall the program itself. */
    bool clean;
    struct os_child child;
    struct helper_answer answer; /* the latest */
};

/* Fails if the program cannot be run or is of another build. */
pk_status helper_start(struct helper *helper);
void helper_stop(struct helper *helper);

/* Has it run live work from now on. It then expects a board. */
bool helper_hand_over(const struct helper *helper, const struct setup *setup);
/* For one that does. It never waits. */
bool helper_has_ended(const struct helper *helper, struct os_ending *ending);

/* Sets the result's outcome, status and text. Unless the step passed, the helper is stopped.
 * `routes` receives a listing. */
void helper_ask(struct helper *helper, const struct helper_request *request, double seconds,
                struct step_result *result, struct route_list *routes);

/* The same for a step that ran in this process and gave `status`. */
void step_result_from_status(struct step_result *result, pk_status status, const char *text);

/* ---- helper_server.c ---- */

/* See pk_helper_main(). */
int helper_main(int argc, char *const *argv);

#endif
