/* A machine description: what drivers say of their routes, and what trying them has shown. */
#ifndef PK_DESCRIPTION_H
#define PK_DESCRIPTION_H

#include "select/step_results.h"

#define MAX_ROUTES 512

struct description {
    char os[32];
    struct route_list routes;
    char missing[BACKEND_COUNT][ERROR_TEXT_SIZE]; /* why a backend that was looked for has none */
    struct step_results results;
};

/* Adds to an empty description, which is to be freed also after a failure. */
pk_status description_parse(const char *json, struct description *description);

/* `device_indexes` has one for each route, or is NULL. */
pk_status description_print(const struct description *description, const uint32_t *device_indexes,
                            char **json);
void description_free_json(char *json);
void description_free(struct description *description);

#endif
