/* What earlier processes on this host have found, and the journal of what one is about to try.
 * Nothing here can fail: a record that cannot be read or written costs only time. */
#ifndef PK_RECORD_H
#define PK_RECORD_H

#include "backend/cache.h"
#include "os/confinement.h"
#include "select/description.h"
#include "select/settings.h"

struct record {
    const struct settings *settings;
    struct cache entries, journal, marks;
    char boot[64];
    /* What sets this program apart: its limits, and having no helper. Mostly empty. */
    char circumstances[OS_LIMITS_SIZE + 16];
    uint64_t timeout_ms; /* see struct step_result */
    struct {
        /* Names the entry. It covers this build and all that os_survey_drivers() sees, so a change
         * to either starts an empty one. */
        struct cache_key fingerprint;
        /* The same with the circumstances. What passes without them may not pass with them, and
         * what is listed with them may not be all. */
        struct cache_key own;
        bool installed; /* there is a sign of a driver */
    } backends[BACKEND_COUNT];
};

/* ---- record.c ---- */

void record_open(struct record *record, const struct settings *settings);
/* Comes before anything else about that backend. */
void record_fingerprint_drivers(struct record *record, pk_backend backend);

/* The backend's routes and step results, less what has expired, with what the journal shows. */
void record_read(const struct record *record, pk_backend backend, struct description *known);

/* Gives the result its strikes and expiry, and keeps it. One about the listing comes with the
 * routes. OUTCOME_NONE erases what was known of the step. Every program obeys one that bars, so it
 * must come from a clean helper. */
void record_write(const struct record *record, struct step_result *result,
                  const struct route_list *routes);

/* Removes this host's entries, journal and marks. */
pk_status record_forget(const struct settings *settings);

/* ---- journal.c ---- */

/* What a step puts at risk, and so what it locks and is blamed on: a card, through any API, or the
 * drivers of an API as a whole. Stored intents call it "ward". */
struct journal_scope {
    char name[320];
    struct cache_key intent; /* the entry that this process writes for it */
    int lock, witness;
};

/* `route` is NULL for a listing. */
void journal_scope_init(struct journal_scope *scope, const struct record *record,
                        pk_backend backend, const struct route_info *route);

/* For contexts that test kernels on one card together, and would otherwise take turns to compile.
 * Those that this thread opens from now on wait only for others of that place. The default is 0. */
void journal_take_place(unsigned place);

/* One process at a time takes steps in a scope. After `seconds`, this one goes on regardless. */
void journal_lock(struct journal_scope *scope, const struct record *record, double seconds);
void journal_unlock(struct journal_scope *scope);

/* Between the two, the intent is on the disk itself. If it is still there after the next boot, the
 * machine went down or the program was killed. At the end, the step has its outcome. */
void journal_begin(const struct record *record, struct journal_scope *scope,
                   const struct step_result *step);
void journal_end(const struct record *record, struct journal_scope *scope,
                 const struct step_result *step);
void journal_remove_intent(const char *path);
/* Removes the intents that killed programs have left in this boot. */
void journal_tidy(const struct record *record);

/* Adds a result for each intent of an earlier boot about this backend and those routes. */
void journal_read(const struct record *record, pk_backend backend, struct description *known);
/* Tells the routes of a card about its outages through backends that have no route to it here. The
 * step of such a result is the name of that backend. */
void journal_read_unlisted(const struct record *record, struct description *known);

#endif
