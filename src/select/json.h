/* Checked reading and brief writing of JSON. In reading, null counts as absent. In writing, cJSON
 * gives NULL when out of memory, and takes NULL as a parent. */
#ifndef PK_JSON_H
#define PK_JSON_H

#include "base/error.h"

#include <cjson/cJSON.h>
#include <stdbool.h>

unsigned json_line_of(const char *text, const char *place);
/* The error gives the line. */
pk_status json_parse(const char *text, cJSON **root);

const cJSON *json_member(const cJSON *object, const char *name);
/* What is absent reads as empty, or as 0. */
pk_status json_read_text(const cJSON *object, const char *name, char *to, size_t size);
pk_status json_read_number(const cJSON *object, const char *name, double most, uint64_t *to);
pk_status json_read_format(const cJSON *object, unsigned known);

/* These leave out what is empty or 0. */
bool json_add_text(cJSON *object, const char *name, const char *text);
bool json_add_number(cJSON *object, const char *name, uint64_t number);

cJSON *json_append_object(cJSON *array);

#endif
